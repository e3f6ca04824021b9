"""Decide the order in which a batch's runs start."""

from collections.abc import Iterable, Sequence

from cnnrepro.data.catalogue import cache_directory_scans
from cnnrepro.papers.declaration import Paper
from cnnrepro.records.run import Run
from cnnrepro.runs.executors.tasks import Job
from cnnrepro.runs.gpu_memory import estimate_gpu_memory
from cnnrepro.runs.runtime_estimate import count_steps


@cache_directory_scans()
def order_jobs(runs_by_recipe: Sequence[Sequence[Run]], papers: Iterable[Paper], *, on_gpu: bool) -> list[Job]:
    """Return a job for each run, with the arms of the papers' headline claims first.

    On a CPU, early seeds come next, so that a stopped batch leaves complete comparisons. On a GPU, a recipe's seeds
    stay together, because they share a compiled step, and long recipes come first, so that none ends the batch alone.
    """
    headline_arms = {
        (paper.name, arm) for paper in papers for claim in paper.claims if claim.headline for arm in claim.arms
    }
    prioritised_jobs: list[tuple[tuple[bool, int], Job]] = []
    for runs in runs_by_recipe:
        first_run, step_count = runs[0], count_steps(runs[0].recipe)
        is_secondary = (first_run.paper, first_run.arm) not in headline_arms
        group, memory_bytes = (first_run.key, estimate_gpu_memory(first_run.recipe)) if on_gpu else ("", 0)
        for run in runs:
            priority = (is_secondary, -step_count if on_gpu else run.seed)
            prioritised_jobs.append(
                (priority, Job(run, len(runs) * step_count, group, memory_bytes, int(is_secondary)))
            )
    return [job for _, job in sorted(prioritised_jobs, key=lambda pair: pair[0])]
