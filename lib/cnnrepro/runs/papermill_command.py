"""Read the parameters of the `papermill` command that started this kernel, as they were written.

papermill reads `064` in YAML as 52, and keeps the last value of a repeated key. The injected cell shows neither.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from cnnrepro.errors import StudyError
from cnnrepro.limits import MAX_TEXT_LENGTH
from cnnrepro.parsing.source_files import read_file_prefix
from cnnrepro.parsing.values import validate_no_leading_zero


def read_papermill_parameters() -> dict[str, Any]:
    """Return `parse_papermill_arguments` for the parent process, or no parameters unless that is papermill."""
    try:
        parent = psutil.Process(os.getppid())
        command, directory = parent.cmdline(), Path(parent.cwd())
    except psutil.Error:
        return {}
    for index, word in enumerate(command[:3]):  # an interpreter, and then a script or `-m` and a module
        if Path(word).stem == "papermill":
            return parse_papermill_arguments(command[index + 1 :], directory)
    return {}


def parse_papermill_arguments(arguments: Sequence[str], directory: Path) -> dict[str, Any]:
    """Return the parameters that papermill's `arguments` set with -f, -y, -p or -r, with every scalar as text.

    Args:
        arguments: The command line after the program's name.
        directory: papermill's working directory. A file that is not local is skipped.

    Raises:
        StudyError: If a number has a leading zero, or a key is repeated.
    """
    from papermill.cli import papermill

    from cnnrepro.parsing.yaml_documents import parse_yaml

    options = papermill.make_context("papermill", list(arguments), resilient_parsing=True).params
    if options["cwd"]:  # papermill has left the directory in which it read its files
        directory = Path(os.environ.get("PWD", directory))
    paths = filter(Path.is_file, map(directory.joinpath, options["parameters_file"]))
    documents: list[tuple[str | bytes, str]] = [
        *((read_file_prefix(path, MAX_TEXT_LENGTH + 1), str(path)) for path in paths),
        *((text, "papermill's -y") for text in options["parameters_yaml"]),
    ]
    parameters: dict[str, Any] = {}
    for content, source in documents:
        parameters |= parse_yaml(content, source, validate_no_leading_zero) or {}
    pairs = [(name, validate_no_leading_zero(text)) for name, text in options["parameters"]]
    pairs += options["parameters_raw"]
    names = [name for name, _ in pairs]
    if repeated_names := [name for name in names if names.count(name) > 1]:
        raise StudyError(f"The parameter {repeated_names[0]!r} is repeated in papermill's command.")
    return parameters | dict(pairs)
