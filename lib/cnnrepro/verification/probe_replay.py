"""Recompute the probes of many recipes in parallel, without the probe cache on disk.

Modules that import torch are imported late, so that this process and its workers import it at the same time.
"""

import multiprocessing
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor

from cnnrepro.recipe import Recipe
from cnnrepro.runs.executors.local import count_cpu_cores
from cnnrepro.runs.executors.tasks import format_error
from cnnrepro.runs.memory_management import reduce_collections, retain_freed_memory
from cnnrepro.training.probe_recipe import get_probe_key

MAX_WORKERS = 61  # the limit of `ProcessPoolExecutor` on Windows
PROBES_PER_WORKER = 8  # fewer do not amortise a process's start-up time

ProbeOrError = list[float] | str  # a probe, or the message of the error that computing it raised


def replay_probes(recipes: Sequence[Recipe]) -> list[ProbeOrError]:
    """Return the probe or the error message of each recipe, in order.

    Recipes that differ only in training duration or in the number of images share a probe, which is computed once.
    """
    probe_keys = list(map(get_probe_key, recipes))
    recipes_by_key = dict(zip(probe_keys, recipes, strict=True))
    process_count = min(count_cpu_cores(), MAX_WORKERS, len(recipes_by_key) // PROBES_PER_WORKER)
    if process_count < 2:
        results = {key: _replay_probe(recipe) for key, recipe in recipes_by_key.items()}
    else:
        results = _replay_in_parallel(recipes_by_key, process_count)
    return [results[key] for key in probe_keys]


def _replay_in_parallel(recipes_by_key: Mapping[str, Recipe], process_count: int) -> dict[str, ProbeOrError]:
    """Replay the probes in `process_count` processes, of which this is one."""
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(process_count - 1, context, _initialise_worker)
    try:
        futures = {key: pool.submit(_replay_probe, recipe) for key, recipe in recipes_by_key.items()}

        from cnnrepro.checks.torch_settings import use_single_thread

        # The workers take probes from the front of the queue, and this process takes them from the back.
        with use_single_thread():
            return {
                key: _replay_probe(recipes_by_key[key]) if future.cancel() else future.result()
                for key, future in reversed(futures.items())
            }
    finally:
        pool.shutdown(cancel_futures=True)  # after an interrupt, the workers must not drain the queue


def _initialise_worker() -> None:
    reduce_collections()
    retain_freed_memory()

    import torch

    torch.set_num_threads(1)


def _replay_probe(recipe: Recipe) -> ProbeOrError:
    from cnnrepro.training.probe import compute_probe

    try:
        return compute_probe(recipe)
    except Exception as error:
        return format_error(error)
