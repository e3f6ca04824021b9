"""Execute a worker's jobs: lock each run, validate its inputs, train it, and report its final event."""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import cached_property, partial

import torch
from filelock import Timeout

from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.errors import StudyError
from cnnrepro.records.probes import are_probes_close
from cnnrepro.records.store import Store, is_reusable
from cnnrepro.runs.executors.tasks import Event, EventCallback, Job, Task, report_failures
from cnnrepro.runs.tensorboard_logger import TensorBoardLogger
from cnnrepro.training.cuda_streams import StreamPool
from cnnrepro.training.execution import Execution, pick_device
from cnnrepro.training.loop import Trainer
from cnnrepro.training.probe import compute_probe
from cnnrepro.training.probe_cache import get_cached_probe
from cnnrepro.training.runner import execute_run, load_device_dataset


class TaskRunner:
    """Trains jobs on one device. Each job ends with exactly one event that is not "training", and never raises."""

    def __init__(self, device_name: str, on_event: EventCallback) -> None:
        self._device_name, self._on_event = device_name, on_event
        self._streams: StreamPool[Event] | None = None

    @property
    def is_idle(self) -> bool:
        return self._streams is None or self._streams.is_idle

    def submit_task(self, task: Task) -> None:
        """Queue the task's jobs, which `advance_runs` trains."""
        for train_job in self.prepare_jobs(task):
            self._streams = self._streams or StreamPool(self._device)
            self._streams.submit_job(train_job)

    def prepare_jobs(self, task: Task) -> Iterator[Callable[[], Event]]:
        """Lock and validate each job in turn, and yield a function that trains it and releases its lock."""
        for job in task.jobs:
            train_job = None
            with report_failures([job], self._on_event), ExitStack() as lock:
                if lock_job(job, task.store, lock, self._on_event):
                    self._prepare_job(job, task)
                    train_job = partial(self._train_job, job, task, lock.pop_all())
            if train_job:
                yield train_job

    def advance_runs(self) -> None:
        """Resume each run until it next yields to the scheduler. On a CPU, a run executes to its end."""
        assert self._streams
        for final_event in self._streams.advance_jobs():
            try:
                if self._device.type == "cuda":
                    gc.collect()  # freeing a graph frees its stream's cuBLAS workspace, so do it before the next run
                    torch.cuda.empty_cache()  # the scheduler may give this memory to another worker
            finally:  # after a fatal CUDA error, the event is what names its cause
                self._on_event(final_event)

    @cached_property
    def _device(self) -> torch.device:
        device = pick_device(self._device_name)
        if device.type == "cuda":
            torch.cuda.set_device(device)
        return device

    def _prepare_job(self, job: Job, task: Task) -> None:
        """Check the job's inputs, and cache its probe and its dataset, so that concurrent runs share them."""
        run = job.run
        if get_dataset_info(run.dataset).fingerprint != run.data:
            raise StudyError(f"The images in {run.dataset} differ from those that the command started with.")
        probe = compute_probe(run.recipe)
        if job.probe and not are_probes_close(probe, job.probe):
            raise StudyError("The worker's probe differs from the client's. Install the same version on every machine.")
        get_cached_probe(run.recipe, task.store)  # stores `probe`, so that the checks skip its replay
        load_device_dataset(run.dataset, task.data_dir, self._device)
        if self._device.type == "cuda":
            torch.cuda.current_stream().synchronize()  # the runs' streams do not wait for the dataset's

    def _train_job(self, job: Job, task: Task, lock: ExitStack) -> Event:
        """Train the job, release its `lock`, and return its final event."""

        def report_epoch(trainer: Trainer) -> None:
            self._on_event(Event(job.run.key, "training", trainer.progress.epoch / trainer.schedule.epochs))
            if logger:
                logger.write_curves(trainer.progress.curves)

        failures: list[Event] = []
        with report_failures([job], failures.append), lock, ExitStack() as stack:
            logger = stack.enter_context(closing(TensorBoardLogger(task.store, job.run))) if task.tensorboard else None
            execution = Execution.tuned(self._device, job.steps)
            execute_run(job.run, task.store, execution, task.data_dir, report_epoch, task.deadline)
        return failures[0] if failures else Event(job.run.key, "trained")


def run_task(task: Task, on_event: EventCallback, device_name: str) -> None:
    """Train the task's jobs in this process, one at a time, so that an interrupt leaves no run locked."""
    for train_job in TaskRunner(device_name, on_event).prepare_jobs(task):
        on_event(train_job())


def lock_job(job: Job, store: Store, locks: ExitStack, on_event: EventCallback) -> bool:
    """Add the run's lock to `locks`, and return whether it is still to be trained. If not, send its event."""
    try:
        locks.enter_context(store.acquire_lock(job.run.key, blocking=False))
    except Timeout:
        on_event(Event(job.run.key, "locked"))
        return False
    records = store.load_run_records(job.run)  # another command may have just finished it
    if records and is_reusable(job.run, records, get_cached_probe(job.run.recipe, store)):
        on_event(Event(job.run.key, "reused"))
        return False
    return True
