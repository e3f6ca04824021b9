"""A worker process. Tasks arrive pickled on its standard input, and events leave on its standard output."""

import gc
import os
import pickle
import signal
import traceback
from queue import SimpleQueue
from threading import Thread
from typing import BinaryIO

from cnnrepro.runs.memory_management import retain_freed_memory


def _read_tasks(task_pipe: BinaryIO, task_queue: SimpleQueue[bytes]) -> None:
    """Queue pickled tasks, and exit the process when the pipe closes, so that no worker outlives its parent."""
    try:
        while True:
            task_queue.put(pickle.load(task_pipe))
    finally:
        os._exit(0)


def detach_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Return the task pipe and the event pipe, and disconnect the standard input and output from them.

    A model that prints or reads input then cannot corrupt either. On Windows, loading NumPy's libraries would also
    hang while a thread reads the standard input.
    """
    task_pipe, event_pipe = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    null_descriptor = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null_descriptor, 0)
    os.close(null_descriptor)
    os.dup2(2, 1)
    return task_pipe, event_pipe


def main() -> None:
    """Train the tasks that arrive on standard input, until it closes."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):  # sent to the whole process group; the parent handles them
        signal.signal(signal_number, signal.SIG_IGN)
    task_queue: SimpleQueue[bytes] = SimpleQueue()
    task_pipe, event_pipe = detach_pipes()
    Thread(target=_read_tasks, args=(task_pipe, task_queue), daemon=True).start()

    retain_freed_memory()
    gc.disable()  # imports make many objects and no garbage
    import torch._dynamo  # the first optimiser imports it, so do that while the parent is still busy

    from cnnrepro.runs.executors.task_runner import TaskRunner

    gc.freeze()
    gc.enable()

    def send_event(event: object) -> None:
        try:
            pickle.dump(event, event_pipe)
            event_pipe.flush()
        except OSError:  # the parent has exited: EPIPE, or EINVAL on Windows
            os._exit(0)

    runner = None
    while True:
        while runner is None or runner.is_idle or not task_queue.empty():
            task, device, thread_count = pickle.loads(task_queue.get())
            torch.set_num_threads(thread_count)
            runner = runner or TaskRunner(device, send_event)
            runner.submit_task(task)
        runner.advance_runs()


if __name__ == "__main__":
    try:
        main()
    except Exception:  # such as a CUDA error, after which the context is unusable and its destructors can hang
        traceback.print_exc()
        os._exit(1)
