"""Allocate this machine's cores and GPUs to worker processes."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from cnnrepro.records.run import Profile
from cnnrepro.runs.executors.scheduler import Allocation
from cnnrepro.runs.executors.tasks import Executor
from cnnrepro.runs.executors.worker_pool import WorkerPool

MAX_WORKERS_PER_GPU = 4  # some train while others compile, set up or evaluate
MAX_THREADS_PER_GPU_WORKER = 4
GPU_BYTES_PER_WORKER = 3 * 2**30  # with less, a worker's overhead would leave too little for its runs
USABLE_MEMORY_FRACTION = 0.875  # the rest is left to the driver, a display and other programs
WORKER_OVERHEAD_BYTES = 2**30  # its CUDA context, its kernels and its copy of the datasets
SMOKE_RUNS_PER_WORKER = 8  # fewer do not amortise a process's start-up time


def count_cpu_cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def create_local_executor(
    device: str,
    jobs: int | None,
    profile: Profile,
    run_count: int,
    unrecorded_count: int,
    *,
    has_deadline: bool = False,
) -> Iterator[Executor]:
    """Yield an executor for this machine, and stop its workers on exit. A small smoke batch trains in this process.

    Args:
        device: The device name, which may be "auto".
        jobs: The number of worker processes, or None for the default.
        profile: The batch's profile.
        run_count: The number of requested runs, including finished ones. It decides the thread count, which affects
            floating-point rounding, so a resumed batch must pass the same value.
        unrecorded_count: The number of runs without a record, which limits the workers that start in advance.
        has_deadline: Whether the batch has a time limit, which requires worker processes.
    """
    is_default_smoke = profile == "smoke" and jobs is None
    max_workers = max(1, run_count // SMOKE_RUNS_PER_WORKER) if is_default_smoke else run_count
    with closing(WorkerPool()) as pool:
        if is_default_smoke and max_workers == 1 and not has_deadline:  # only a worker can be killed mid-step
            yield _create_in_process_executor(device)
            return
        # Selecting the device imports torch. Start the workers that any device needs, so they import it in parallel.
        pool.start_workers(min(jobs or min(MAX_WORKERS_PER_GPU, count_cpu_cores()), unrecorded_count))
        allocation = allocate_workers(device, jobs, max_workers)
        worker_count, devices = len(allocation.devices), list(dict.fromkeys(allocation.devices))
        pool.start_workers(min(worker_count, unrecorded_count))
        description = f"on {', '.join(devices)} (jobs: {worker_count}, threads: {allocation.thread_count})"
        yield Executor(
            partial(pool.run_task, allocation=allocation),
            description,
            devices[0],
            worker_count,
            allocation.thread_count,
            allocation.stream_count,
            len(devices),
        )


def allocate_workers(device_name: str, jobs: int | None, max_workers: int, memory_fraction: float = 1.0) -> Allocation:
    """Allocate `jobs` workers, or by default as many as the cores and GPU memory allow, up to `max_workers`.

    The workers of a GPU share `memory_fraction` of its usable memory.
    """
    import torch

    from cnnrepro.training.cuda_streams import MAX_STREAMS
    from cnnrepro.training.devices import select_devices

    usable_devices = select_devices(device_name)
    device = torch.device(usable_devices[0])
    if device.type != "cuda":
        worker_count = min(max_workers, jobs or (count_cpu_cores() if device.type == "cpu" else 1))
        return Allocation([str(device)] * worker_count, max(1, count_cpu_cores() // worker_count))

    # Asking for the free memory would create a CUDA context here, and lock the workers out of an exclusive-mode GPU.
    usable_fraction = USABLE_MEMORY_FRACTION * memory_fraction
    usable_bytes = {
        gpu: int(usable_fraction * torch.cuda.get_device_properties(gpu).total_memory) for gpu in usable_devices
    }
    workers_per_gpu = min(
        MAX_WORKERS_PER_GPU,
        count_cpu_cores() // len(usable_devices),
        min(usable_bytes.values()) // GPU_BYTES_PER_WORKER,
    )
    worker_count = min(max_workers, jobs or max(1, workers_per_gpu) * len(usable_devices))
    devices = (usable_devices * worker_count)[:worker_count]
    memory_limits = {gpu: usable_bytes[gpu] - devices.count(gpu) * WORKER_OVERHEAD_BYTES for gpu in usable_devices}
    thread_count = max(1, min(count_cpu_cores() // worker_count, MAX_THREADS_PER_GPU_WORKER))
    return Allocation(devices, thread_count, MAX_STREAMS, memory_limits)


def _create_in_process_executor(device_name: str) -> Executor:
    """Return an executor that trains in this process."""
    import torch

    from cnnrepro.runs.executors.task_runner import run_task
    from cnnrepro.training.execution import pick_device

    device = str(pick_device(device_name))
    description = f"on {device}, in this process"
    return Executor(partial(run_task, device_name=device), description, device, thread_count=torch.get_num_threads())
