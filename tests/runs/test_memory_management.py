"""The allocator's settings, in a process of its own."""

import os
import platform
import subprocess
import sys

import pytest

PAGE_FAULT_SCRIPT = """
import resource, sys
from cnnrepro.runs.memory_management import retain_freed_memory
if sys.argv[1] == "True":
    retain_freed_memory()
b"x" * 2**24
first_count = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for size in [2**24] * 20:
    b"x" * size
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - first_count)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_freed_pages_are_retained_even_under_the_malloc_setting_of_dask():
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    default_count, tuned_count = (
        int(subprocess.check_output([sys.executable, "-c", PAGE_FAULT_SCRIPT, str(is_tuned)], env=environment))
        for is_tuned in (False, True)
    )
    assert 10 * tuned_count < default_count
