"""Time the commands of a baseline commit and of the working tree side by side, on the baseline's records."""

import io
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.processes import print_header, print_row, time_cnnrepro, time_command, time_python
from benchmarks.results import RESULTS_PATH, Row, describe_machine, save_rows
from cnnrepro.errors import validate_choice
from cnnrepro.paths import STUDY_DIRECTORY

GROUPS = ("make", "book", "verify", "dry-run")
WORKING_TREE_NAMES = ("Makefile", "_config.yml", "_toc.yml", "book", "lib", "notebooks")
EDIT_COUNT = 3
COLUMNS = ("baseline", "now", "ratio", "target", "met")


@dataclass(frozen=True)
class Comparison:
    """One quantity at the baseline and in the working tree. `target` is the largest ratio that meets the target."""

    label: str
    baseline: float
    current: float
    target: float

    def to_row(self) -> Row:
        ratio = self.current / self.baseline
        numbers = (round(self.baseline, 1), round(self.current, 1), round(ratio, 2), round(self.target, 2))
        return dict(zip(COLUMNS, (*numbers, "yes" if ratio <= self.target else "no"), strict=True))


def create_checkouts(commit: str, directory: Path) -> tuple[Path, Path]:
    """Write `commit`, and the working tree with the records of `commit`, under `directory`; return both paths."""
    baseline, current = directory / "baseline", directory / "current"
    archive = subprocess.run(["git", "archive", commit], cwd=STUDY_DIRECTORY, stdout=subprocess.PIPE, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar_file:
        tar_file.extractall(baseline, filter="data")
    shutil.copytree(baseline / "results", current / "results")
    for name in WORKING_TREE_NAMES:
        copy = shutil.copytree if (STUDY_DIRECTORY / name).is_dir() else shutil.copyfile
        copy(STUDY_DIRECTORY / name, current / name)
    time_python("-m", "compileall", "-q", baseline / "lib", current / "lib")
    return baseline, current


def _time_seconds(checkout: Path, *arguments: str) -> float:
    return time_cnnrepro(*arguments, checkout=checkout).seconds


def _time_rebuild(checkout: Path, sentence: str) -> float:
    """Add `sentence` to a chapter, and return the seconds of the build that publishes it."""
    with (checkout / "notebooks/pca_init.py").open("a", encoding="utf-8") as notebook:
        notebook.write(f"\n# %% [markdown]\n# {sentence}\n")
    seconds = _time_seconds(checkout, "book", "--out=html")
    if sentence not in (checkout / "html/notebooks/pca_init.html").read_text(encoding="utf-8"):
        raise RuntimeError("The build after an edit did not update notebooks/pca_init.html.")
    return seconds


def _compare_book(baseline: Path, current: Path, baseline_seconds: float) -> Iterator[Comparison]:
    """Yield a first build, a build after an edit, and the chapter's size. The baseline always builds every page."""
    yield Comparison("`book` (s)", baseline_seconds, _time_seconds(current, "book", "--out=html"), 1 / 2)
    rebuild_seconds = median(
        _time_rebuild(current, f"The benchmark added sentence {index}.") for index in range(EDIT_COUNT)
    )
    yield Comparison("`book` after an edit to one page's text (s)", baseline_seconds, rebuild_seconds, 1 / 10)
    kilobytes = [
        (path.stat().st_size / 1000, (current / "html/notebooks" / path.name).stat().st_size / 1000)
        for path in baseline.glob("_build/html/notebooks/*.html")
    ]
    baseline_size, current_size = max(kilobytes, key=lambda pair: pair[1] / pair[0])
    yield Comparison("a chapter's HTML, the worst ratio of five (kB)", baseline_size, current_size, 1 / 3)


def _iterate_comparisons(baseline: Path, current: Path, groups: list[str]) -> Iterator[Comparison]:
    """Yield the comparisons of `groups`, each as soon as it is measured."""

    def compare_command(label: str, target: float, *arguments: str) -> Comparison:
        return Comparison(label, _time_seconds(baseline, *arguments), _time_seconds(current, *arguments), target)

    time_baseline = partial(_time_seconds, baseline)
    book_seconds = time_baseline("book") if {"make", "book"} & set(groups) else 0.0
    if "make" in groups:
        # The baseline's `make` runs these three commands in turn, so its book is built only once.
        baseline_seconds = time_baseline("run", "--profile=smoke") + book_seconds + time_baseline("report")
        make_process = time_command("make", "VENV=", f"PYTHON={sys.executable}", checkout=current)
        yield Comparison("`make` after the install (s)", baseline_seconds, make_process.seconds, 1 / 2)
        yield compare_command("`run pca-init` with nothing to train (s)", 1 / 2, "run", "pca-init", "--profile=smoke")
    if "book" in groups:
        yield from _compare_book(baseline, current, book_seconds)
    if "verify" in groups:
        yield compare_command("`verify` (s)", 1 / 2, "verify")
    if "dry-run" in groups:
        yield compare_command("`run --profile cpu --dry-run` (s)", 1 / 4, "run", "--profile=cpu", "--dry-run")


def run_benchmark(
    groups: Annotated[list[str] | None, typer.Argument(help=", ".join(GROUPS), show_default="all")] = None,
    baseline: Annotated[str, typer.Option(help="The commit to compare with.")] = "45c9a98",
    output: Annotated[Path, typer.Option(help="The JSON file whose rows are replaced.")] = RESULTS_PATH,
) -> None:
    """Time the commands against those of an earlier commit, and compare each ratio with its target."""
    for group in groups or ():
        validate_choice("group", group, GROUPS)
    machine_kind, provenance = describe_machine()
    with TemporaryDirectory() as directory:
        checkouts = create_checkouts(baseline, Path(directory))
        print_header("", *COLUMNS)
        for comparison in _iterate_comparisons(*checkouts, groups or list(GROUPS)):
            row = comparison.to_row()
            print_row(comparison.label, *map(str, row.values()))
            save_rows(f"interfaces/{machine_kind}", provenance, {comparison.label: row}, output)
