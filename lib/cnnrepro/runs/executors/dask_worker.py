"""Execute a task on a Dask worker: train in a subprocess, and return the files that it wrote.

Dask's threads would share torch's random number generator, and a run that ran out of memory would kill the worker.
"""

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import get_worker

from cnnrepro.errors import StudyError
from cnnrepro.records.store import Store
from cnnrepro.runs.executors.local import allocate_workers
from cnnrepro.runs.executors.scheduler import Allocation
from cnnrepro.runs.executors.tasks import Event, Task
from cnnrepro.runs.executors.worker_pool import WorkerPool

# Records are written last, so that a record implies that the run's other files exist.
RETURNED_SUBDIRECTORIES = (".work/weights", ".work/tensorboard", "labels", "records")


@dataclass(frozen=True)
class RemoteResult:
    """The result that a Dask task returns to the client."""

    events: list[Event]  # the final event of each run
    files: dict[Path, bytes]  # by path relative to the results directory


def run_remote_task(task: Task, device: str, modules: Mapping[str, bytes], topic: str) -> RemoteResult:
    """Train the task's jobs in a temporary results directory, and return their final events and files.

    Args:
        task: The jobs to train. Its store and its deadline are replaced.
        device: The name of the worker's device.
        modules: The source of the user's modules, by file name.
        topic: The Dask event topic under which progress is published.
    """
    worker, final_events = get_worker(), []
    task_state = worker.state.tasks[worker.get_current_task()]

    def handle_event(event: Event) -> None:
        if task_state.state == "cancelled":  # Dask cannot stop a task itself
            raise StudyError("The client cancelled the task or disconnected.")
        if event.state == "training":
            worker.log_event(topic, (event.key, event.progress))
        else:
            final_events.append(event)

    with (
        TemporaryDirectory(dir=worker.local_directory) as scratch_directory,
        closing(WorkerPool([scratch_directory])) as pool,
    ):
        for name, source in modules.items():
            Path(scratch_directory, name).write_bytes(source)
        results_directory = Path(scratch_directory, "results.d")  # a name that Python cannot import
        allocation = Allocation([device])
        if device.startswith("cuda"):  # the Dask worker's threads share its GPU
            allocation = allocate_workers(device, jobs=1, max_workers=1, memory_fraction=1 / worker.state.nthreads)
        pool.run_task(replace(task, store=Store(results_directory), deadline=math.inf), handle_event, allocation)
        paths = (
            path
            for subdirectory in RETURNED_SUBDIRECTORIES
            for path in (results_directory / subdirectory).rglob("[!.]*")
            if path.is_file()
        )
        return RemoteResult(final_events, {path.relative_to(results_directory): path.read_bytes() for path in paths})
