"""Benchmark CPU training: time whole commands, from Python's start to the last evaluation, on shortened recipes."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch

from benchmarks import own_images
from benchmarks.baseline_script import BaselineReport
from benchmarks.docs import KERAS_LABEL, RATIO_COLUMN, format_table
from benchmarks.processes import time_cnnrepro, time_python
from benchmarks.results import Row, Rows, describe_machine, save_rows
from benchmarks.workloads import MAIN_ARMS, count_step_flops, measure_peak_flop_rate
from cnnrepro import load_records
from cnnrepro.papers.registry import get_paper
from cnnrepro.recipe import Recipe
from cnnrepro.runs.executors.local import count_cpu_cores

ARMS = MAIN_ARMS | {"resnet": "resnet20", "own-images": "resnet18"}  # keyed by workload
# Most dense curve points are in the first epoch, so with them evaluation would dominate the timing.
OVERRIDES = {"epochs": 2, "train_images": 10_000, "dense_curves": False, "trial_steps": 10}
SEED_COUNT = max(2, count_cpu_cores())
CPU = torch.device("cpu")


class Timing(NamedTuple):
    """The seconds that one side needs for `SEED_COUNT` seeds, its test accuracy, and further columns of its row."""

    seconds: float
    accuracy: float
    columns: Row


@contextmanager
def _prepare_workload(name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the paper's name or module and the recipe's overrides for the workload `name`."""
    if name == "own-images":
        with TemporaryDirectory() as directory:
            yield own_images.__file__, {"dataset": own_images.create_image_directory(Path(directory))}
    else:
        yield name, OVERRIDES


def _time_cnnrepro(paper: str, arm: str, overrides: dict[str, Any], peak_flop_rate: float) -> Timing:
    """Time `cnnrepro run` on `arm` of `paper`."""
    override_options = [f"--set={key}={value}" for key, value in overrides.items()]
    options = ["--profile=cpu", "--device=cpu", f"--arms={arm}", f"--seeds={SEED_COUNT}", "--no-notebooks"]
    with TemporaryDirectory() as results_directory:
        process = time_cnnrepro("run", paper, *options, *override_options, f"--results={results_directory}")
        records = load_records(results_directory)
    steps_per_second = sum(record.outcome.steps / record.seconds["train"] for record in records)
    step_flops = count_step_flops(get_paper(paper).get_arm(arm).build_recipe("cpu").with_changes(overrides), CPU)
    columns: Row = {
        "share of the matrix-product rate": f"{steps_per_second * step_flops / peak_flop_rate:.0%}",
        "our largest process (GB)": round(process.gigabytes, 1),
    }
    return Timing(process.seconds, fmean(record.test_accuracy for record in records), columns)


def _time_usual_script(recipe: Recipe) -> Timing:
    """Time one seed of the baseline script, and add its training time once for each further seed."""
    process = time_python("-m", "benchmarks.baseline_script", recipe.model_dump_json())
    report = BaselineReport(**json.loads(process.output))
    seconds = process.seconds - report.selection_seconds + (SEED_COUNT - 1) * report.seed_seconds
    return Timing(seconds, report.accuracy, {"its loader workers": report.worker_count})


def _time_keras(recipe: Recipe) -> Timing:
    process = time_python("-m", "benchmarks.keras_lenet", recipe.model_dump_json(), SEED_COUNT)
    return Timing(process.seconds, fmean(json.loads(process.output)), {})


def build_row(rounds: Sequence[tuple[Timing, Timing]]) -> Row:
    """Return the table row for `rounds`, each of which has the baseline's timing and ours."""
    ratios = [baseline.seconds / ours.seconds for baseline, ours in rounds]
    first_baseline, first_ours = rounds[0]
    return {
        "baseline (s)": round(fmean(baseline.seconds for baseline, _ in rounds)),
        "ours (s)": round(fmean(ours.seconds for _, ours in rounds)),
        RATIO_COLUMN: round(geometric_mean(ratios), 2),
        **({"range": f"{min(ratios):.2f} to {max(ratios):.2f}"} if len(rounds) > 1 else {}),
        "accuracy: its, ours": f"{first_baseline.accuracy:.1f}, {first_ours.accuracy:.1f}",
        **first_baseline.columns,
        **first_ours.columns,
    }


def _time_workload(name: str, repeats: int, peak_flop_rate: float) -> Rows:
    """Time cnnrepro and each baseline alternately, `repeats` times, and return a row for each baseline."""
    baselines = {name: _time_usual_script}
    if name == "factorized-lenet" and find_spec("tensorflow"):
        baselines[KERAS_LABEL] = _time_keras
    rounds: dict[str, list[tuple[Timing, Timing]]] = {label: [] for label in baselines}
    with _prepare_workload(name) as (paper, overrides):
        recipe = get_paper(paper).get_arm(ARMS[name]).build_recipe("cpu").with_changes(overrides)
        for _ in range(repeats):
            ours = _time_cnnrepro(paper, ARMS[name], overrides, peak_flop_rate)
            for label, time_baseline in baselines.items():
                rounds[label].append((time_baseline(recipe), ours))
    return {label: build_row(label_rounds) for label, label_rounds in rounds.items()}


def run_benchmark(workloads: Sequence[str], repeats: int, results_path: Path) -> None:
    """Time each of `workloads`, save its rows in `results_path` as soon as it ends, and print a Markdown table."""
    (machine_kind, provenance), peak_flop_rate = describe_machine(), measure_peak_flop_rate(CPU)
    provenance.hardware += f" ({peak_flop_rate / 1e9:.0f} GFLOP/s in a matrix product)"
    print(f"{SEED_COUNT} seeds on {provenance.hardware}.\n")
    if not find_spec("tensorflow"):
        print("Keras is skipped: it needs the `keras` extra, on Python 3.12 to 3.14.\n")
    rows: Rows = {}
    for name in workloads:
        rows |= _time_workload(name, repeats, peak_flop_rate)
        save_rows(f"training/{machine_kind}", provenance, rows, results_path)
        print(f"{name}: {rows[name][RATIO_COLUMN]} times as fast as the usual script", flush=True)
    print(f"\n{format_table(rows)}")
