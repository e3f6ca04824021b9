"""The file lock, with `flock` and on file systems that lack it."""

import errno
import os
import socket
import subprocess
import sys

import pytest
from filelock import Timeout

from cnnrepro import file_lock
from cnnrepro.file_lock import acquire_file_lock, wait_for_file_locks

fcntl = pytest.importorskip("fcntl")

LEASE_SECONDS, HEARTBEAT_SECONDS = 0.5, 0.1
KILLED_HOLDER_SCRIPT = f"""
import os, pathlib, signal, sys
from cnnrepro import file_lock
file_lock._supports_flock = lambda directory: False
file_lock.LEASE_SECONDS, file_lock.HEARTBEAT_SECONDS = {LEASE_SECONDS}, {HEARTBEAT_SECONDS}
with file_lock.acquire_file_lock(pathlib.Path(sys.argv[1])):
    os.kill(os.getpid(), signal.SIGKILL)
"""


def disable_flock(monkeypatch, error_number):
    def raise_error(*_):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(fcntl, "flock", raise_error)


@pytest.mark.parametrize("error_number", [None, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS])
def test_lock_is_exclusive_until_released(tmp_path, monkeypatch, error_number):
    if error_number:
        disable_flock(monkeypatch, error_number)
    path = tmp_path / "locks" / "run.lock"
    for _ in range(2):
        with acquire_file_lock(path, blocking=False), pytest.raises(Timeout), acquire_file_lock(path, blocking=False):
            pass


def test_other_flock_error_is_raised(tmp_path, monkeypatch):
    disable_flock(monkeypatch, errno.EIO)
    with pytest.raises(OSError, match=os.strerror(errno.EIO)), acquire_file_lock(tmp_path / "run.lock"):
        pass


@pytest.mark.parametrize("host", [socket.gethostname(), "another-node"], ids=["same host", "another host"])
@pytest.mark.parametrize("blocking", [True, False], ids=["blocking", "after waiting"])
def test_lease_of_a_killed_holder_is_taken_over(tmp_path, monkeypatch, host, blocking):
    path, lease_path = tmp_path / "run.lock", tmp_path / "run.lock.lease"
    subprocess.run([sys.executable, "-c", KILLED_HOLDER_SCRIPT, path], check=False)
    assert socket.gethostname() in lease_path.read_text()
    lease_path.write_text(lease_path.read_text().replace(socket.gethostname(), host))
    disable_flock(monkeypatch, errno.ENOLCK)
    monkeypatch.setattr(file_lock, "LEASE_SECONDS", LEASE_SECONDS)
    monkeypatch.setattr(file_lock, "HEARTBEAT_SECONDS", HEARTBEAT_SECONDS)
    if not blocking:
        wait_for_file_locks([path, tmp_path / "free.lock"])
    with acquire_file_lock(path, blocking=blocking):
        assert str(os.getpid()) in lease_path.read_text()
    assert not lease_path.exists()
