"""Reduce the time that a process spends in the cyclic garbage collector and in page faults."""

import ctypes
import gc
import platform

# Importing a library and loading records allocate many objects and no garbage, which the default traverses repeatedly.
ALLOCATIONS_PER_COLLECTION = 50_000
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # parameters of `mallopt`, from glibc's malloc.h


def reduce_collections() -> None:
    """Collect less often for the rest of the process."""
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)


def retain_freed_memory() -> None:
    """Make glibc keep the pages of freed tensors, which it would otherwise fault in again at every training step."""
    if platform.libc_ver()[0] == "glibc":
        set_malloc_option = ctypes.CDLL(None).mallopt
        set_malloc_option(M_TRIM_THRESHOLD, 2**31 - 1)
        set_malloc_option(M_MMAP_THRESHOLD, 2**30)
