"""Time commands in subprocesses, and print Markdown tables."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from cnnrepro.paths import STUDY_DIRECTORY


@dataclass(frozen=True)
class TimedProcess:
    """The wall-clock time, peak memory and standard output of a finished command."""

    seconds: float
    gigabytes: float  # the peak resident memory of its largest process
    output: str
    cpu_seconds: float = 0.0  # user and system time, with that of its child processes


def time_command(*command: object, checkout: Path = STUDY_DIRECTORY, quiet: bool = False) -> TimedProcess:
    """Run `command` in `checkout` with that directory's cnnrepro, and raise `CalledProcessError` if it fails.

    If `quiet` is true, standard error is added to the output, which is printed only if the command fails.
    """
    environment = os.environ | {"PYTHONPATH": str(checkout / "lib")}
    stderr, start = subprocess.STDOUT if quiet else None, time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=stderr, text=True, cwd=checkout, env=environment
    ) as child:
        output = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        print(output, file=sys.stderr)
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), child.args)
    return TimedProcess(time.perf_counter() - start, usage.ru_maxrss / 1e6, output, usage.ru_utime + usage.ru_stime)


def time_python(*arguments: object, checkout: Path = STUDY_DIRECTORY) -> TimedProcess:
    return time_command(sys.executable, *arguments, checkout=checkout)


def time_cnnrepro(*arguments: object, checkout: Path = STUDY_DIRECTORY) -> TimedProcess:
    return time_python("-m", "cnnrepro", *arguments, checkout=checkout)


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*cells: str) -> None:
    """Print a Markdown table's header row and its separator."""
    print_row(*cells)
    print_row(*["---"] * len(cells))
