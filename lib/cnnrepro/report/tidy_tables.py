"""The runs and learning curves of a study as tidy tables: DataFrames, and CSV files for a spreadsheet."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC
from pathlib import Path
from typing import Any

import pandas as pd

from cnnrepro.analysis.study import Study
from cnnrepro.errors import StudyError
from cnnrepro.papers.declaration import Paper
from cnnrepro.papers.registry import PAPER_NAMES, POSITIVE_CONTROLS, get_paper, load_papers
from cnnrepro.papers.study_config import StudyConfig
from cnnrepro.records.documents import write_atomically
from cnnrepro.records.outcome import Curve
from cnnrepro.records.run import Record
from cnnrepro.records.store import Store, select_canonical_record
from cnnrepro.report.spreadsheet import escape_spreadsheet_text

SPLITS = ("train", "validation", "test")
IDENTITY_COLUMNS = ("run_id", "paper", "arm", "profile", "seed", "status", "overrides")
RUN_COLUMNS = (
    *IDENTITY_COLUMNS,
    *(f"{split}_{metric}" for split in reversed(SPLITS) for metric in ("accuracy", "loss")),
    *("diverged", "steps", "steps_per_epoch", "parameters", "seconds"),
    *("device", "hardware", "precision", "finished_utc"),
)
CURVE_COLUMNS = (*IDENTITY_COLUMNS, "split", "step", "epoch", "accuracy", "loss", "learning_rate", "penalty")


def load_table_papers(modules: Iterable[str], config: StudyConfig | None) -> list[Paper]:
    """Return the papers that give runs their `status`: the study's, the built-in ones and those of `modules`."""
    return load_papers([*PAPER_NAMES, *modules], config)


def build_run_table(study: Study) -> pd.DataFrame:
    """Return one row for each run in the results directory of `study`, without the superseded ones.

    The columns are `RUN_COLUMNS`, then `corrupted_accuracy.NAME` for each corruption, and `recipe.NAME` for each
    setting. Accuracies are in percent. Only runs whose `status` is "eligible" count toward a verdict.
    """
    return _build_run_table(_list_records(study))


def build_curve_table(study: Study) -> pd.DataFrame:
    """Return one row, with `CURVE_COLUMNS`, for each split and evaluated step of each run in `build_run_table`.

    `learning_rate` and `penalty` are the values at the start of the epoch that contains the step.
    """
    return _build_curve_table(_list_records(study))


def write_tables(study: Study, output_directory: Path, *, overwrite: bool = False) -> list[Path]:
    """Write the tables of `study` as `runs.csv` and `curves.csv` in `output_directory`, and return their paths.

    Raises:
        StudyError: Before writing anything, if either file exists with other content and `overwrite` is false.
    """
    records = _list_records(study)
    contents = {
        output_directory / "runs.csv": _encode_csv(_build_run_table(records)),
        output_directory / "curves.csv": _encode_csv(_build_curve_table(records)),
    }
    for path, content in contents.items():
        if path.is_dir():
            raise StudyError(f"{path} is a directory. Choose another output directory.")
        if not overwrite and path.exists() and path.read_bytes() != content:
            raise StudyError(f"{path} exists with other content. Choose another directory, or pass --overwrite.")
    for path, content in contents.items():
        write_atomically(path, content)
    return list(contents)


def _list_records(study: Study) -> list[tuple[str, Record]]:
    """Return `(status, record)` for the study's papers, then the positive controls, then the undeclared papers."""
    records: list[tuple[str, Record]] = [pair for name in study.papers for pair in study.list_records_with_status(name)]
    store = Store(study.results_directory)
    for name in POSITIVE_CONTROLS:
        if name not in study.papers and store.list_files(f"records/{name}"):
            records += study.select_papers([get_paper(name)]).list_records_with_status(name)
    undeclared_records = defaultdict(list)
    for record in study.undeclared.values():
        undeclared_records[record.key].append(record)
    return records + [("undeclared", select_canonical_record(group)) for group in undeclared_records.values()]


def _build_run_table(records: Sequence[tuple[str, Record]]) -> pd.DataFrame:
    rows = [_build_run_row(status, record) for status, record in records]
    names = dict.fromkeys([*RUN_COLUMNS, *sorted({name for row in rows for name in row})])
    return pd.DataFrame({name: _build_column([row.get(name) for row in rows]) for name in names})


def _build_curve_table(records: Sequence[tuple[str, Record]]) -> pd.DataFrame:
    rows = [row for status, record in records for row in _iterate_curve_rows(status, record)]
    return pd.DataFrame(rows, columns=list(CURVE_COLUMNS))


def _build_column(values: list[Any]) -> "pd.Series[Any]":
    """Return `values` as a column in which integers stay integers beside missing values."""
    value_types = set(map(type, values))
    dtypes = {frozenset({int, type(None)}): "Int64", frozenset({type(None)}): "float64"}
    return pd.Series(values, dtype=dtypes.get(frozenset(value_types)))


def _get_identity(status: str, record: Record) -> tuple[str | int, ...]:
    """Return the values of `IDENTITY_COLUMNS`. The id has a prefix, because the key 12e45678 reads as a number."""
    overrides = json.dumps(record.overrides, ensure_ascii=False)
    return f"run-{record.key}", record.paper, record.arm, record.profile, record.seed, status, overrides


def _build_run_row(status: str, record: Record) -> dict[str, Any]:
    outcome, environment = record.outcome, record.environment
    row: dict[str, Any] = dict(zip(IDENTITY_COLUMNS, _get_identity(status, record), strict=True))
    for split in SPLITS:
        if score := getattr(outcome, split):
            row |= {f"{split}_accuracy": score.accuracy, f"{split}_loss": score.loss}
    row |= outcome.model_dump(include={"diverged", "steps", "steps_per_epoch", "parameters"})
    row |= environment.model_dump(include={"device", "hardware", "precision"})
    row |= {"seconds": round(sum(record.seconds.values()), 3), "finished_utc": record.finished.astimezone(UTC)}
    row |= {f"corrupted_accuracy.{name}": score.accuracy for name, score in outcome.corrupted.items()}
    for name, value in record.recipe.to_settings().items():
        # JSON, because `--set` accepts it, and because a spreadsheet reads a number in parentheses as negative.
        row[f"recipe.{name}"] = json.dumps(value, ensure_ascii=False) if isinstance(value, tuple | dict) else value
    return row


def _iterate_curve_rows(status: str, record: Record) -> Iterator[tuple[Any, ...]]:
    identity, steps_per_epoch = _get_identity(status, record), record.outcome.steps_per_epoch
    epoch_log = record.outcome.curves.epochs
    hyperparameters = dict(enumerate(zip(epoch_log.learning_rate, epoch_log.penalty, strict=True)))
    for split in SPLITS:
        curve: Curve = getattr(record.outcome.curves, split)
        for step, accuracy, loss in zip(curve.steps, curve.accuracy, curve.loss, strict=True):
            epoch_values = hyperparameters.get((step - 1) // steps_per_epoch, (None, None))
            yield *identity, split, step, round(step / steps_per_epoch, 5), accuracy, loss, *epoch_values


def _encode_csv(table: pd.DataFrame) -> bytes:
    """Return `table` as CSV with its text escaped, in UTF-8 with the byte-order mark by which Excel recognises it."""
    escaped_table = table.copy()
    for name in table.select_dtypes(["object", "string"]):
        texts = (value for value in table[name].unique() if isinstance(value, str))
        replacements = {text: escaped for text in texts if (escaped := escape_spreadsheet_text(text)) != text}
        if replacements:
            escaped_table[name] = table[name].replace(replacements)
    text = escaped_table.to_csv(index=False, lineterminator="\n", date_format="%Y-%m-%d %H:%M:%S")
    return text.encode("utf-8-sig", "backslashreplace")
