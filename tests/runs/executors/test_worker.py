"""The standard streams of a worker process."""

import subprocess
import sys

SCRIPT = """
import sys
from cnnrepro.runs.executors.worker import detach_pipes
task_pipe, event_pipe = detach_pipes()
print("input:", sys.stdin.read())
event_pipe.write(task_pipe.read())
event_pipe.flush()
"""


def test_standard_streams_are_detached_from_the_pipes():
    process = subprocess.run([sys.executable, "-c", SCRIPT], input=b"task\r\n\x1a", capture_output=True, check=True)
    assert (process.stdout, process.stderr.strip()) == (b"task\r\n\x1a", b"input:")
