"""Reproduce five published CNN papers, and evaluate each of their claims."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY, expand_user_path

if TYPE_CHECKING:
    import pandas as pd

    from cnnrepro.analysis.study import Study
    from cnnrepro.records.run import Record
    from cnnrepro.training.inference import TrainedModel

__version__ = "0.1.0"


def load_records(folder: str | Path) -> "list[Record]":
    """Return one record for each run key in the results directory `folder`.

    Smoke runs and runs with overridden settings are included.
    """
    from cnnrepro.records.store import Store  # deferred, so that `cnnrepro --help` skips NumPy and pydantic

    return Store.open_existing(expand_user_path(folder)).load_records()


def load_model(
    record: "Record", results_dir: str | Path, *, data_dir: str | Path | None = None, dataset: str | None = None
) -> "TrainedModel":
    """Return the trained model of `record` on the CPU, with its preprocessing and class names.

    The record's dataset is loaded too, because the preprocessing uses statistics of its training split.

    Args:
        record: An item of `load_records(results_dir)`.
        results_dir: The results directory in which the run was trained.
        data_dir: The download directory. The default is `CNNREPRO_DATA`, else the user's cache directory.
        dataset: The dataset's current name, such as "folder:PATH", if it is no longer where the record says.

    Raises:
        StudyError: If the weights or the dataset are missing, or do not reproduce the record's predictions.
    """
    from cnnrepro.training import inference  # deferred, so that `import cnnrepro` skips torch

    data_directory = expand_user_path(data_dir) if data_dir else None
    return inference.load_model(record, expand_user_path(results_dir), data_directory, dataset)


def load_run_table(results_dir: str | Path | None = None, *, papers: Iterable[str | Path] = ()) -> "pd.DataFrame":
    """Return one row for each run, with its scores and settings: the `runs.csv` of `cnnrepro export`.

    Args:
        results_dir: The results directory. The default is the published records.
        papers: The paths of paper modules, besides those of the study that contains the working directory.
    """
    from cnnrepro.report.tidy_tables import build_run_table

    return build_run_table(_load_study(results_dir, papers))


def load_curve_table(results_dir: str | Path | None = None, *, papers: Iterable[str | Path] = ()) -> "pd.DataFrame":
    """Return one row for each run, split and evaluated step: the `curves.csv` of `cnnrepro export`.

    The arguments are those of `load_run_table`.
    """
    from cnnrepro.report.tidy_tables import build_curve_table

    return build_curve_table(_load_study(results_dir, papers))


def _load_study(results_dir: str | Path | None, papers: Iterable[str | Path]) -> "Study":
    """Return the study in `results_dir`, or raise `StudyError` if it is missing or has an unreadable file."""
    from cnnrepro.analysis.study import Study
    from cnnrepro.papers.study_config import find_study_config
    from cnnrepro.records.store import Store
    from cnnrepro.report.tidy_tables import load_table_papers

    store = Store.open_existing(expand_user_path(results_dir or PUBLISHED_RESULTS_DIRECTORY))
    modules = [papers] if isinstance(papers, str | Path) else papers
    study = Study(store.directory, load_table_papers(map(str, modules), find_study_config()))
    study.validate_files()
    return study
