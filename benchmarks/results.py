"""Read and update `results.json`, from which `python -m benchmarks docs` generates the documented figures.

The file has a section for each benchmark and kind of machine, named as "training/cpu-float32". A section is a list of
measurements, so that the rows which a partial run does not replace keep their own provenance.
"""

from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from cnnrepro.records.documents import write_atomically

RESULTS_PATH = Path(__file__).with_name("results.json")
Cell = str | int | float
Row = dict[str, Cell]  # keyed by column heading; a row may omit a column
Rows = dict[str, Row]  # keyed by the label in the first column


class Provenance(BaseModel):
    """Where and when a benchmark ran. `date` and `commit` are None if they were not recorded."""

    hardware: str
    versions: dict[str, str]
    date: str | None = None
    commit: str | None = None


class Measurement(BaseModel):
    """The rows that were measured under one `provenance`."""

    provenance: Provenance
    rows: Rows


Results = dict[str, list[Measurement]]  # keyed by section name
_RESULTS_ADAPTER = TypeAdapter(Results)


def load_results(path: Path = RESULTS_PATH) -> Results:
    """Return the sections in `path`, or none if it does not exist."""
    return _RESULTS_ADAPTER.validate_json(path.read_bytes()) if path.exists() else {}


def merge_rows(section: list[Measurement]) -> Rows:
    """Return the rows of all measurements of `section`."""
    return {label: row for measurement in section for label, row in measurement.rows.items()}


def save_rows(section_name: str, provenance: Provenance, rows: Rows, path: Path = RESULTS_PATH) -> None:
    """Add `rows` to the section `section_name` in `path`. They replace only that section's rows of the same label."""
    results = load_results(path)
    section = results.get(section_name, [])
    for measurement in section:
        measurement.rows = {label: row for label, row in measurement.rows.items() if label not in rows}
    if not section or section[-1].provenance != provenance:
        section.append(Measurement(provenance=provenance, rows={}))
    section[-1].rows |= rows
    results[section_name] = [measurement for measurement in section if measurement.rows]
    write_atomically(path, _RESULTS_ADAPTER.dump_json(results, indent=2) + b"\n")


def describe_machine(device_name: str = "cpu") -> tuple[str, Provenance]:
    """Return the kind of machine ("gpu", "cpu-float32" or "cpu-bfloat16") and the provenance of a run on this one.

    This imports torch, whose peak memory a child process inherits, so call it after measuring a small command's memory.
    """
    import torch

    from cnnrepro.runs.executors.local import count_cpu_cores
    from cnnrepro.training.environment import describe_environment
    from cnnrepro.training.execution import Execution

    execution = Execution.tuned(torch.device(device_name))
    environment = describe_environment(execution)
    provenance = Provenance(
        hardware=f"{environment.hardware}, {count_cpu_cores()} CPU cores",
        versions={"Python": environment.versions["python"], "torch": environment.versions["torch"]},
        date=datetime.now(UTC).date().isoformat(),
        commit=environment.commit,
    )
    cpu_kind = "cpu-bfloat16" if execution.mixed else "cpu-float32"
    return "gpu" if environment.device == "cuda" else cpu_kind, provenance
