"""A worker process of the GPU benchmark: it prepares, prints a line, waits for a line, and prints its timing."""

import json
import math
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch

from benchmarks.baseline_data import BaselineData
from benchmarks.baseline_script import BaselineTrainer
from benchmarks.workloads import MAIN_ARMS
from cnnrepro.checks.timing import get_synchronised_time
from cnnrepro.papers.declaration import FULL_SEEDS
from cnnrepro.papers.registry import get_paper
from cnnrepro.recipe import Recipe
from cnnrepro.runs.executors.local import MAX_THREADS_PER_GPU_WORKER, count_cpu_cores
from cnnrepro.runs.memory_management import retain_freed_memory
from cnnrepro.runs.runtime_estimate import count_steps
from cnnrepro.training.cuda_streams import run_on_streams, yield_to_scheduler
from cnnrepro.training.execution import Execution
from cnnrepro.training.loop import Trainer
from cnnrepro.training.probe import compute_probe
from cnnrepro.training.runner import load_device_dataset
from cnnrepro.training.schedules import MAX_TEST_POINT_COUNT, build_schedule


class Timing(NamedTuple):
    """The times of one implementation on one paper."""

    start_up_seconds: float  # before the first run, apart from imports
    total_seconds: float  # projected for all seeds, with the start-up
    step_seconds: float  # an epoch's time, with its evaluation and searches, per training step of one run


def get_full_recipe(paper: str) -> Recipe:
    """Return the recipe of the main arm of `paper` at the `full` profile."""
    return get_paper(paper).get_arm(MAIN_ARMS[paper]).build_recipe("full")


def _select_epochs(recipe: Recipe) -> range:
    """Return the fewest middle epochs that contain test-set evaluations at the full run's frequency."""
    epoch_count = build_schedule(recipe).epochs
    sample_count = math.ceil(epoch_count / MAX_TEST_POINT_COUNT)
    return range((epoch_count - sample_count) // 2, (epoch_count + sample_count) // 2)


def prepare_cnnrepro(recipe: Recipe, device: torch.device) -> Callable[[], Timing]:
    """Load and compile, which is timed, and return the function that times all seeds on concurrent streams."""
    retain_freed_memory()
    torch.set_num_threads(min(count_cpu_cores(), MAX_THREADS_PER_GPU_WORKER))
    start, schedule, epochs = time.perf_counter(), build_schedule(recipe), _select_epochs(recipe)
    compute_probe(recipe)
    data = load_device_dataset(recipe.dataset, None, device)
    execution = Execution.tuned(device, FULL_SEEDS * count_steps(recipe))
    Trainer(recipe, data, 0, execution).finish_training()
    start_up_seconds = get_synchronised_time(device) - start

    def run_epochs(trainer: Trainer) -> None:
        trainer.progress.epoch = epochs.start
        for _ in epochs:
            trainer.run_epoch()
        if trainer.progress.diverged:
            raise RuntimeError(f"Seed {trainer.seed} diverged, so its timing is invalid.")

    def time_runs() -> Timing:
        # Every seed ends a phase before any starts the next, so that the sampled epochs overlap nothing else.
        phase_ends: list[float] = []
        arrival_counts = [0, 0]

        def wait_for_all_seeds(phase: int) -> None:
            arrival_counts[phase] += 1
            if arrival_counts[phase] == FULL_SEEDS:
                phase_ends.append(get_synchronised_time(device))
            while arrival_counts[phase] < FULL_SEEDS:
                yield_to_scheduler()

        def run_seed(seed: int) -> None:
            trainer = Trainer(recipe, data, seed, execution)
            trainer.run_epoch()
            wait_for_all_seeds(0)
            run_epochs(trainer)
            wait_for_all_seeds(1)
            trainer.finish_training()

        timing_start = get_synchronised_time(device)
        list(run_on_streams([partial(run_seed, seed) for seed in range(FULL_SEEDS)], device))
        epoch_seconds = (phase_ends[1] - phase_ends[0]) / len(epochs)
        skipped_epochs = schedule.steps / schedule.steps_per_epoch - 1 - len(epochs)
        total_seconds = start_up_seconds + get_synchronised_time(device) - timing_start + skipped_epochs * epoch_seconds
        return Timing(start_up_seconds, total_seconds, epoch_seconds / FULL_SEEDS / schedule.steps_per_epoch)

    return time_runs


def prepare_baseline(recipe: Recipe, device: torch.device) -> Callable[[], Timing]:
    """Warm up the baseline script, untimed, and return the function that times one seed and extrapolates to all."""
    schedule, epochs = build_schedule(recipe), _select_epochs(recipe)
    baseline = BaselineTrainer(
        recipe, BaselineData.from_name(recipe.dataset), 0, device, worker_count=count_cpu_cores() - 1
    )
    for loader in [*baseline.loaders.curves, *baseline.loaders.final, baseline.loaders.trial]:
        baseline.evaluate_model(baseline.model, [next(iter(loader))])  # starts its workers, and cuDNN's benchmark
    baseline.time_training_steps()

    def time_run() -> Timing:
        start = get_synchronised_time(device)
        for epoch in epochs:
            baseline.run_epoch(epoch)
        training_end = get_synchronised_time(device)
        baseline.compute_accuracies(baseline.loaders.final)
        step_seconds = (training_end - start) / len(epochs) / schedule.steps_per_epoch
        seed_seconds = schedule.steps * step_seconds + get_synchronised_time(device) - training_end
        return Timing(0.0, FULL_SEEDS * seed_seconds, step_seconds)

    return time_run


IMPLEMENTATIONS = {"cnnrepro": prepare_cnnrepro, "baseline": prepare_baseline}


def main(paper: str, implementation: str, device_name: str) -> None:
    measure_timing = IMPLEMENTATIONS[implementation](get_full_recipe(paper), torch.device(device_name))
    print("ready", flush=True)
    if sys.stdin.readline():
        print(json.dumps(measure_timing()._asdict()), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
