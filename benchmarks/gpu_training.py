"""Benchmark GPU training: the time of ten seeds at the `full` profile, extrapolated from a few epochs.

Each paper and implementation has a worker process. All start and compile concurrently, and are timed one at a time.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import geometric_mean

import torch

from benchmarks.gpu_worker import IMPLEMENTATIONS, Timing, get_full_recipe
from benchmarks.processes import print_header, print_row
from benchmarks.results import Row, Rows, describe_machine, save_rows
from benchmarks.workloads import count_step_flops, measure_peak_flop_rate
from cnnrepro.paths import STUDY_DIRECTORY
from cnnrepro.runs.executors.worker_pool import DEFAULT_ENVIRONMENT

Processes = Mapping[tuple[str, str], subprocess.Popen[str]]  # keyed by paper and implementation


@contextmanager
def start_workers(papers: Sequence[str], device: torch.device) -> Iterator[Processes]:
    """Start a process for each paper and implementation, and wait until all are ready to be timed."""
    with ExitStack() as stack:
        processes = {}
        for paper in papers:
            for implementation in IMPLEMENTATIONS:
                command = [sys.executable, "-m", "benchmarks.gpu_worker", paper, implementation, str(device)]
                environment = DEFAULT_ENVIRONMENT | dict(os.environ) if implementation == "cnnrepro" else None
                pipe = subprocess.PIPE
                process = subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, text=True, cwd=STUDY_DIRECTORY, env=environment
                )
                processes[paper, implementation] = stack.enter_context(process)
        for process in processes.values():
            _read_line(process)
        yield processes


def _read_line(process: subprocess.Popen[str]) -> str:
    """Return the next output line of `process`, or raise `CalledProcessError` if it has exited."""
    assert process.stdout
    if not (line := process.stdout.readline()):
        raise subprocess.CalledProcessError(process.wait(), process.args)
    return line


def _request_timing(process: subprocess.Popen[str]) -> Timing:
    """Signal a ready worker to run, and return its timing."""
    assert process.stdin
    print(file=process.stdin, flush=True)
    return Timing(**json.loads(_read_line(process)))


def print_timings(processes: Processes, device: torch.device) -> Rows:
    """Time the workers one at a time, print a Markdown table, and return its rows."""
    peak_flop_rate, ratios = measure_peak_flop_rate(device), []
    print(f"A matrix product reaches {peak_flop_rate / 1e12:.0f} TFLOP/s.\n")
    rows: Rows = {}
    for paper in dict.fromkeys(paper for paper, _ in processes):
        cnnrepro_timing = _request_timing(processes[paper, "cnnrepro"])
        baseline_timing = _request_timing(processes[paper, "baseline"])
        ratios.append(baseline_timing.total_seconds / cnnrepro_timing.total_seconds)
        step_flops = count_step_flops(get_full_recipe(paper), device)
        row: Row = {
            "baseline (s)": round(baseline_timing.total_seconds),
            "its ms a step": round(1000 * baseline_timing.step_seconds, 2),
            "ours (s)": round(cnnrepro_timing.total_seconds),
            "of which start-up": round(cnnrepro_timing.start_up_seconds),
            "our ms a step": round(1000 * cnnrepro_timing.step_seconds, 2),
            "ratio": round(ratios[-1], 2),
            "share of the matrix-product rate": f"{step_flops / cnnrepro_timing.step_seconds / peak_flop_rate:.1%}",
        }
        if not rows:
            print_header("paper", *row)
        print_row(paper, *map(str, row.values()))
        rows[paper] = row
    print(f"\nGeometric mean: {geometric_mean(ratios):.1f}")
    return rows


def run_benchmark(papers: Sequence[str], device: torch.device, results_path: Path) -> None:
    """Time cnnrepro and the baseline script for each of `papers` on `device`, and save the rows in `results_path`."""
    with start_workers(papers, device) as processes:
        rows = print_timings(processes, device)
    machine_kind, provenance = describe_machine(str(device))
    save_rows(f"training/{machine_kind}", provenance, rows, results_path)
