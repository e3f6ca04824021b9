"""The command line. Commands defer their imports, so that `--help` is fast and `report` does not import torch."""

import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from cnnrepro import __version__
from cnnrepro.cli import preparing, reporting, training, verifying
from cnnrepro.cli.streams import configure_output_streams
from cnnrepro.errors import StudyError
from cnnrepro.runs.memory_management import reduce_collections

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "list": preparing.list_names,
    "run": training.run_papers,
    "report": reporting.report_claims,
    "export": reporting.export_tables,
    "book": reporting.write_book,
    "compare": verifying.compare_rerun,
    "verify": verifying.verify_records,
    "init": preparing.initialise_study,
    "data": preparing.download_datasets,
    "tune": training.tune_paper,
}
for name, command in COMMANDS.items():
    app.command(name)(command)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"cnnrepro {__version__}")
        raise typer.Exit


@app.callback()
def declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Test whether the results of CNN papers hold: five published papers, or a study of your own."""


def main() -> None:
    """Run the command line. A `StudyError` or an `OSError` exits with status 1 and no traceback."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind as for Ctrl-C
    reduce_collections()
    configure_output_streams()
    try:
        app(prog_name="cnnrepro")
    except (StudyError, OSError) as error:
        sys.exit(f"Error: {error}")
