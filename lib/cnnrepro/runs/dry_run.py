"""The output of `--dry-run`: the finished runs, the missing runs and their estimated duration."""

import heapq
import math
from collections.abc import Iterable, Sequence

from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY
from cnnrepro.records.documents import read_document
from cnnrepro.records.run import Record, Run
from cnnrepro.records.store import Store
from cnnrepro.runs.executors.tasks import Executor, Job
from cnnrepro.runs.plan import format_recipe_label
from cnnrepro.runs.progress import format_duration
from cnnrepro.runs.runtime_estimate import EstimateSource, RuntimeEstimator
from cnnrepro.training.environment import get_hardware_name
from cnnrepro.training.execution import pick_device

SOURCE_DESCRIPTIONS: dict[EstimateSource, str] = {
    "recorded": "from the seconds that the same network took on {hardware}, in these or the published records",
    "timed": "from a few steps measured now on {hardware}",
}


def print_dry_run(
    runs_by_recipe: Sequence[Sequence[Run]], jobs: Sequence[Job], records: Iterable[Record], executor: Executor
) -> None:
    """Print each recipe's counts of finished and missing runs, and the estimated duration of the batch.

    Args:
        runs_by_recipe: All requested runs.
        jobs: The missing runs, in the order in which they would start.
        records: The records of the results directory. Their times, and the published ones, give the estimates.
        executor: The executor that would train the jobs.
    """
    device = pick_device(executor.device)
    timing_records = [*records, *_load_published_records(get_hardware_name(device))] if jobs else []
    estimator = RuntimeEstimator(timing_records, device, executor.thread_count)
    slot_count = min(len(jobs), executor.worker_count * executor.stream_count)
    job_keys = {job.run.key for job in jobs}
    seconds_by_key: dict[str, float] = {}
    sources: set[EstimateSource] = set()
    print(f"done  left  {'each':>8}  {'estimate':8}  runs")
    for runs in runs_by_recipe:
        duration_text = source = ""
        if missing_keys := [run.key for run in runs if run.key in job_keys]:
            seconds, source = estimator.estimate_seconds(runs[0].recipe)
            if source == "timed" and device.type == "cuda":  # timed alone on the GPU, whereas recorded runs shared it
                seconds *= math.ceil(slot_count / executor.gpu_count)
            seconds_by_key |= dict.fromkeys(missing_keys, seconds)
            duration_text = format_duration(seconds)
            sources.add(source)
        counts_text = f"{len(runs) - len(missing_keys):4}  {len(missing_keys):4}"
        print(f"{counts_text}  {duration_text:>8}  {source:8}  {format_recipe_label(runs[0])}", flush=True)

    run_count = sum(map(len, runs_by_recipe))
    makespan = estimate_makespan([seconds_by_key[job.run.key] for job in jobs], slot_count)
    estimate_text = f": about {format_duration(makespan)} {executor.description}" if job_keys else ""
    print(f"{run_count - len(job_keys)} of {run_count} runs done, {len(job_keys)} left{estimate_text}.")
    for source in sorted(sources):
        print(f"{source}: {SOURCE_DESCRIPTIONS[source].format(hardware=estimator.hardware)}.")
    caveat = "The estimate excludes start-up, checks and notebooks. " if job_keys else ""
    print(f"{caveat}Nothing was written.")


def _load_published_records(hardware: str) -> list[Record]:
    """Return the published records that name `hardware`, without parsing the others."""
    paths = Store(PUBLISHED_RESULTS_DIRECTORY).list_files("records")
    return [read_document(path, Record) for path in paths if hardware.encode() in path.read_bytes()]


def estimate_makespan(durations: Iterable[float], slot_count: int) -> float:
    """Return when the last run ends, if each run in order starts in the first free one of `slot_count` slots."""
    end_times = [0.0] * slot_count
    for duration in durations:
        heapq.heapreplace(end_times, end_times[0] + duration)
    return max(end_times, default=0.0)
