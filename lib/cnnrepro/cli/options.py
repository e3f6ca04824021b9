"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

ResultsOption = Annotated[
    Path | None, Option(show_default="your study's runs, else the published records", help="A results directory.")
]
PaperModulesOption = Annotated[list[str] | None, Option("--paper", metavar="MODULE.py", help="A paper's module.")]
DataDirOption = Annotated[
    Path | None, Option(show_default="CNNREPRO_DATA, else the user cache", help="The dataset directory.")
]
