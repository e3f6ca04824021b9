"""The torch thread and precision settings under which every check is measured."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

import torch

from cnnrepro.training.backend_flags import override_flags

MAX_THREADS = 16


def use_single_thread() -> AbstractContextManager[None]:
    """Limit torch to one thread, so that timing ratios do not depend on the CPU core count."""
    return use_thread_count(1)


@contextmanager
def use_thread_count(thread_count: int) -> Iterator[None]:
    """Give torch `thread_count` threads within the block."""
    previous_thread_count = torch.get_num_threads()
    torch.set_num_threads(thread_count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_thread_count)


@contextmanager
def disable_tf32(*, cudnn: bool = True) -> Iterator[None]:
    """Use full float32 precision, with cuDNN enabled only if `cudnn` is true.

    By default a recent GPU runs convolutions in TF32, which keeps 10 of float32's 23 mantissa bits.
    """
    backends: Any = torch.backends  # its `fp32_precision` attributes have no annotations
    operations = (backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul)
    # torch has legacy flags beside `fp32_precision`. Setting one overwrites the other, and reading a legacy flag
    # raises if they disagree. So set both, and restore the legacy flags first.
    matmul_precision = _read_legacy_flag(torch.get_float32_matmul_precision, default="highest")
    allows_tf32 = _read_legacy_flag(partial(getattr, backends.cudnn, "allow_tf32"), default=True)
    with ExitStack() as stack:
        for operation in operations:
            stack.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
        stack.callback(torch.set_float32_matmul_precision, matmul_precision)
        stack.callback(setattr, backends.cudnn, "allow_tf32", allows_tf32)
        torch.set_float32_matmul_precision("highest")
        backends.cudnn.allow_tf32 = False
        for operation in operations:
            operation.fp32_precision = "ieee"
        with override_flags(backends.cudnn, enabled=cudnn, benchmark=False):
            yield


def _read_legacy_flag[Value](get_flag: Callable[[], Value], default: Value) -> Value:
    """Return the flag's value, or its `default` if a user's code has set an `fp32_precision` that contradicts it."""
    try:
        return get_flag()
    except RuntimeError:
        return default


def map_in_threads[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to `items` in a pool of threads, in each of which torch is single-threaded.

    The results equal those of a sequential single-threaded run. Do not use this for work that is being timed.
    """
    worker_count = min(os.cpu_count() or 1, MAX_THREADS)
    with (
        use_single_thread(),
        ThreadPoolExecutor(worker_count, initializer=torch.set_num_threads, initargs=(1,)) as pool,
    ):
        return list(pool.map(function, items))
