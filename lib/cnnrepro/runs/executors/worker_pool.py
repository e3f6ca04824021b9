"""A pool of local worker processes.

The standard library's pools are unsuitable: they re-execute the caller's script, break when one worker dies, and
outlive a parent that is killed.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue
from threading import Thread

from cnnrepro.runs.executors.scheduler import Allocation, Scheduler
from cnnrepro.runs.executors.tasks import Event, EventCallback, Task, format_error

Worker = subprocess.Popen[bytes]
EventQueue = SimpleQueue[tuple[int, Event | None]]  # a worker's index with its event, or with None once it has exited

DEFAULT_ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # transparent huge pages, for fewer TLB misses
    "CUDA_DEVICE_MAX_CONNECTIONS": "32",  # hardware queues, so that each stream has its own
    "OPENBLAS_NUM_THREADS": "1",  # for numpy; torch's thread count is sent with each task
}


class WorkerPool:
    """Starts worker processes on demand and sends jobs to them. `close` kills them all."""

    def __init__(self, import_paths: Sequence[str] = ()) -> None:
        """Create an empty pool, whose workers search `import_paths` before this process's `sys.path`."""
        python_path = os.pathsep.join([*import_paths, *sys.path])  # includes the user's paper and model modules
        self._environment = DEFAULT_ENVIRONMENT | os.environ | {"PYTHONPATH": python_path}
        self._workers: list[Worker] = []
        self._idle_workers: list[Worker] = []

    def start_workers(self, count: int) -> None:
        """Start workers until `count` are idle, without waiting for them to import torch."""
        while len(self._idle_workers) < count:
            command = [sys.executable, "-P", "-m", "cnnrepro.runs.executors.worker"]
            self._workers.append(Worker(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment))
            self._idle_workers.append(self._workers[-1])

    def run_task(self, task: Task, on_event: EventCallback, allocation: Allocation) -> None:
        """Train the task's jobs, sending each when a stream is free. `on_event` is called in this thread."""
        scheduler, event_queue = Scheduler(task.jobs, allocation), EventQueue()
        workers: dict[int, Worker] = {}
        while not scheduler.is_finished:
            for index, job in scheduler.assign_jobs():
                try:
                    if index not in workers:
                        workers[index] = self._acquire_worker(index, event_queue)
                except OSError as error:
                    event_queue.put((index, Event(job.run.key, "failed", error_message=format_error(error))))
                else:
                    _send_task(workers[index], replace(task, jobs=[job]), allocation.devices[index], allocation)
            index, event = event_queue.get()
            if event is None:
                error_message = _format_exit_status(_stop_worker(workers.pop(index)))
                for job in scheduler.get_running_jobs(index):
                    scheduler.finish_job(index, job.run.key)
                    on_event(Event(job.run.key, "failed", error_message=error_message))
            elif not (event.is_out_of_memory and scheduler.retry_job(index, event.key)):
                if event.state != "training":
                    scheduler.finish_job(index, event.key)
                on_event(event)
        for worker in workers.values():
            _stop_worker(worker)

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()
        for worker in self._workers:
            _stop_worker(worker)

    def _acquire_worker(self, index: int, event_queue: EventQueue) -> Worker:
        """Return an idle or new worker, whose events are forwarded to `event_queue` under `index`."""
        self.start_workers(1)
        worker = self._idle_workers.pop(0)
        Thread(target=_forward_events, args=(worker, index, event_queue), daemon=True).start()
        return worker


def _send_task(worker: Worker, task: Task, device: str, allocation: Allocation) -> None:
    """Write `task` to the worker's input. It is pickled twice, so that the reader thread imports nothing."""
    assert worker.stdin
    with suppress(OSError):  # EPIPE, or EINVAL on Windows: the worker has died, which `_forward_events` reports
        pickle.dump(pickle.dumps((task, device, allocation.thread_count)), worker.stdin)
        worker.stdin.flush()


def _forward_events(worker: Worker, index: int, event_queue: EventQueue) -> None:
    """Put each of the worker's events on `event_queue`, and then None when its output closes."""
    assert worker.stdout
    with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
        while True:
            event_queue.put((index, pickle.load(worker.stdout)))
    event_queue.put((index, None))


def _stop_worker(worker: Worker) -> int:
    """Close the worker's input, which makes it exit, and return its exit status."""
    assert worker.stdin
    assert worker.stdout
    with suppress(OSError):
        worker.stdin.close()
    status = worker.wait()
    worker.stdout.close()
    return status


def _format_exit_status(status: int) -> str:
    reason = f"signal {-status}" if status < 0 else f"status {status}"
    hint = " Memory may have run out." if status == -9 else ""
    return f"Its worker died ({reason}).{hint}"
