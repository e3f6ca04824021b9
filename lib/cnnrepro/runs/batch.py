"""Train the runs that a results directory lacks. `cnnrepro run` and every notebook start here.

Modules that import torch are imported late, after the input has been validated and the workers have started.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from cnnrepro.data.catalogue import cache_directory_scans, is_user_dataset
from cnnrepro.data.description import describe_dataset
from cnnrepro.errors import StudyError
from cnnrepro.file_lock import wait_for_file_locks
from cnnrepro.papers.declaration import Paper
from cnnrepro.recipe import Recipe
from cnnrepro.records.contents import StoreContents
from cnnrepro.records.run import Record, Run
from cnnrepro.records.store import is_reusable
from cnnrepro.runs.deadline import compute_deadline, stop_at_deadline
from cnnrepro.runs.executors.local import create_local_executor
from cnnrepro.runs.executors.tasks import Executor, Task, format_error
from cnnrepro.runs.progress import ProgressTracker, format_duration
from cnnrepro.runs.request import Request


@dataclass
class Summary:
    """The runs of a batch by outcome, and its failures."""

    results_directory: Path
    trained: list[Run] = field(default_factory=list)
    reused: list[Run] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # one message per failed run or check, or unreadable file
    unfinished: list[Run] = field(default_factory=list)  # queued or training when the time limit was reached
    timed_out: bool = False

    def __repr__(self) -> str:
        counts = f"{len(self.trained)} trained, {len(self.reused)} reused, {len(self.failures)} failed"
        unfinished = f", {len(self.unfinished)} unfinished" if self.unfinished else ""
        return f"{counts}{unfinished}, in {self.results_directory}"


class BatchError(StudyError):
    """Raised after all other runs have finished, so that a notebook with a failed run fails too."""

    def __init__(self, summary: Summary) -> None:
        super().__init__("\n".join([f"{summary}. The same command retries:", *summary.failures]))
        self.summary = summary


def run_study(
    papers: Sequence[str | Paper],
    *,
    tensorboard: bool = False,
    checks: bool = True,
    time_limit: str | None = None,
    **parameters: Any,
) -> Summary:
    """Train the runs of `papers` that the results directory lacks, and return a summary.

    Args:
        papers: Paper names, paths of paper modules, or `Paper` objects.
        tensorboard: Whether to write TensorBoard logs under `.work/tensorboard` in the results directory.
        checks: Whether to compute the missing checks and figure data. Ignored with `arms` or `overrides`.
        time_limit: A duration such as "25m". The call returns by then, and `Summary.timed_out` says whether work
            is left.
        **parameters: The notebook parameters, as `Request.from_parameters` takes them.

    Raises:
        StudyError: If the input is invalid, before any training.
        BatchError: If a run or a check failed or a stored file is unreadable, after the others have finished.
    """
    deadline = compute_deadline(time_limit)
    request = Request.from_parameters(papers, **parameters)
    return run_until_deadline(request, deadline, tensorboard=tensorboard, checks=checks)


def run_until_deadline(request: Request, deadline: float, *, tensorboard: bool, checks: bool) -> Summary:
    """Execute `request` as `run_study` does, and stop at `deadline`, a `time.time()` or infinity."""
    _print_inputs(request)
    start_time, summary = time.monotonic(), Summary(request.store.directory)
    with stop_at_deadline(deadline) as timer:
        empty_task = Task((), request.store, request.data_dir, tensorboard, deadline)
        device = _train_missing_runs(request, empty_task, summary)
        for paper in request.papers if checks and request.is_as_declared else ():
            _run_checks(paper, request, device, summary)
    summary.timed_out = timer.has_expired
    prefix = "Stopped at the time limit, after" if summary.timed_out else "Done in"
    print(f"{prefix} {format_duration(time.monotonic() - start_time)}: {summary}.", flush=True)
    if summary.failures:
        raise BatchError(summary)
    return summary


def _print_inputs(request: Request) -> None:
    """Print how the user's datasets and any sweep of `request` were read."""
    datasets = sorted(filter(is_user_dataset, {run.dataset for run in request.runs}))
    for line in filter(None, (*map(describe_dataset, datasets), request.sweep_description)):
        print(line, flush=True)


def _train_missing_runs(request: Request, empty_task: Task, summary: Summary) -> str:
    """Train the missing runs with the options of `empty_task`, update `summary`, and return the local device."""
    store, contents = request.store, StoreContents.load_from(request.store)
    records = list(contents.records.values())
    summary.failures += contents.unreadable_files.values()
    with _create_executor(request, records, has_deadline=empty_task.deadline < math.inf) as executor:
        from cnnrepro.runs import preflight
        from cnnrepro.runs.job_order import order_jobs
        from cnnrepro.training.probe_cache import get_cached_probe

        preflight.validate_writable_directory(store.work_directory)
        missing_by_recipe, summary.reused = _partition_runs(
            request.runs_by_recipe, contents, partial(get_cached_probe, store=store)
        )
        preflight.validate_disk_space(store, missing_by_recipe, executor.worker_count * executor.stream_count)
        if not request.scheduler:
            preflight.validate_datasets(missing_by_recipe, request.data_dir)
        if missing_by_recipe:
            jobs = order_jobs(missing_by_recipe, request.papers, on_gpu=executor.stream_count > 1)
            print(f"Training {len(jobs)} of {len(request.runs)} runs {executor.description}.", flush=True)
            _train_jobs(missing_by_recipe, executor, replace(empty_task, jobs=jobs), summary)
        return executor.device


@cache_directory_scans()
def preview_study(papers: Sequence[str | Paper], **parameters: Any) -> None:
    """Print what `run_study` would do, and write nothing. Times are for this machine, even with a `scheduler`."""
    request = Request.from_parameters(papers, **parameters)
    _print_inputs(request)
    contents = StoreContents.load_from(request.store)
    records, device = list(contents.records.values()), "auto" if request.scheduler else request.device

    from cnnrepro.runs import preflight
    from cnnrepro.runs.dry_run import print_dry_run
    from cnnrepro.runs.job_order import order_jobs
    from cnnrepro.training.probe_cache import get_cached_probe

    run_count, get_probe = len(request.runs), partial(get_cached_probe, store=request.store, read_only=True)
    with create_local_executor(device, request.jobs, request.profile, run_count, unrecorded_count=0) as executor:
        missing_by_recipe, _ = _partition_runs(request.runs_by_recipe, contents, get_probe)
        for runs in missing_by_recipe:
            preflight.compute_weight_bytes(runs[0])  # raises for a recipe that cannot run
        jobs = order_jobs(missing_by_recipe, request.papers, on_gpu=executor.stream_count > 1)
        print_dry_run(request.runs_by_recipe, jobs, records, executor)
    if request.scheduler:
        print("The estimate is for this machine: the scheduler was not contacted.")
    contents.validate_files()


def _create_executor(
    request: Request, records: Sequence[Record], *, has_deadline: bool
) -> AbstractContextManager[Executor]:
    """Return the context manager of a Dask executor if the request has a scheduler, else of a local one."""
    if request.scheduler:
        from cnnrepro.runs.executors.dask_client import create_dask_executor

        return create_dask_executor(request.scheduler, request.device)
    unrecorded_keys = {run.key for run in request.runs} - {record.key for record in records}
    return create_local_executor(
        request.device,
        request.jobs,
        request.profile,
        len(request.runs),
        len(unrecorded_keys),
        has_deadline=has_deadline,
    )


@cache_directory_scans()
def _partition_runs(
    runs_by_recipe: list[list[Run]], contents: StoreContents, get_probe: Callable[[Recipe], list[float]]
) -> tuple[list[list[Run]], list[Run]]:
    """Return the runs to train, grouped by recipe, and the runs that have a reusable record.

    A run whose record may be a damaged file is in neither list, because the earlier run counts if it is restored.
    """
    records_by_key = defaultdict(list)
    for record in contents.records.values():
        records_by_key[record.key].append(record)
    missing_by_recipe: list[list[Run]] = []
    reusable_runs: list[Run] = []
    for runs in runs_by_recipe:
        probe = get_probe(runs[0].recipe) if any(records_by_key[run.key] for run in runs) else []
        missing_runs: list[Run] = []
        for run in runs:
            if is_reusable(run, records_by_key[run.key], probe):
                reusable_runs.append(run)
            elif not contents.find_damaged_records(run.paper, run.arm, run.profile, run.seed):
                missing_runs.append(run)
        if missing_runs:
            missing_by_recipe.append(missing_runs)
    return missing_by_recipe, reusable_runs


def _train_jobs(missing_by_recipe: list[list[Run]], executor: Executor, task: Task, summary: Summary) -> None:
    """Execute the task's jobs, wait for those that another command has locked, and add each run to `summary`."""
    from cnnrepro.runs.runtime_estimate import count_forward_passes

    tracker = ProgressTracker(
        missing_by_recipe, [count_forward_passes(runs[0].recipe) for runs in missing_by_recipe], task.store
    )
    try:
        with tracker:
            while task.jobs:
                executor.run_task(task, tracker.handle_event)
                task = replace(task, jobs=[job for job in task.jobs if job.run.key not in tracker.final_events])
                if task.jobs:
                    print(f"Waiting for another command, which had locked {len(task.jobs)} of these runs.", flush=True)
                    wait_for_file_locks(task.store.get_lock_path(job.run.key) for job in task.jobs)
    finally:  # also at the time limit
        for key, run in tracker.runs.items():
            if (event := tracker.final_events.get(key)) is None:
                summary.unfinished.append(run)
            elif event.state == "failed":
                summary.failures.append(f"{run.label}: {event.error_message}")
            else:
                (summary.trained if event.state == "trained" else summary.reused).append(run)


def _run_checks(paper: Paper, request: Request, device: str, summary: Summary) -> None:
    """Compute the paper's missing checks and figure data, and add any failure to `summary`."""
    from cnnrepro.checks.runner import compute_missing_records
    from cnnrepro.training.execution import pick_device

    try:
        with request.store.acquire_lock(f"checks-{paper.name}"):
            compute_missing_records(paper, request.profile, request.store, pick_device(device), request.data_dir)
    except Exception as error:
        summary.failures.append(f"The checks of {paper.name}: {format_error(error)}")
