"""Find the study and the results directory on which a command acts, and say on stderr what is read."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from cnnrepro.cli.streams import print_to_stderr
from cnnrepro.errors import StudyError
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY, expand_user_path

if TYPE_CHECKING:
    from cnnrepro.analysis.study import Study
    from cnnrepro.papers.declaration import Paper
    from cnnrepro.papers.study_config import StudyConfig


def find_config() -> "StudyConfig | None":
    """Return the settings of the user's study that contains the working directory, or None."""
    from cnnrepro.papers.study_config import find_study_config

    return find_study_config()


def select_results_directory(results_directory: Path | None, config: "StudyConfig | None") -> Path:
    """Return the directory to read: `results_directory`, or else that of the study `config` or the published one."""
    if results_directory or config is None:
        return expand_user_path(results_directory) if results_directory else PUBLISHED_RESULTS_DIRECTORY
    if not config.results_directory.exists():
        raise StudyError(f"The study in {config.directory} has no records yet. Train it with `cnnrepro run`.")
    return config.results_directory


def print_source(results_directory: Path) -> None:
    """Print to stderr which results directory is read, and which of its entries are ignored."""
    from cnnrepro.records.store import Store

    if results_directory == PUBLISHED_RESULTS_DIRECTORY:
        print_to_stderr(f"Reading the published records in {results_directory}.")
        return
    unknown_entries = Store.open_existing(results_directory).list_unknown_entries()
    print_to_stderr(f"Reading the records in {results_directory}.")
    if unknown_entries:
        print_to_stderr(f"Ignored entries: {', '.join(path.name for path in unknown_entries)}.")


def load_study(results_directory: Path, papers: "Iterable[Paper]") -> "Study":
    """Return the study in `results_directory`, and print to stderr which of its records are not counted."""
    from cnnrepro.analysis.study import Study

    print_source(results_directory)
    study = Study(results_directory, papers)
    for path in study.superseded:
        print_to_stderr(f"Not counted: {path} is superseded.")
    for irregularity in (*study.seed_gaps, *study.conflicts):
        print_to_stderr(str(irregularity))
    for name in sorted({record.paper for record in study.undeclared.values()}):
        print_to_stderr(f"Not counted: the records of {name!r}. Name its module with --paper.")
    return study
