"""An inter-process lock that also works on network file systems without `flock`."""

import errno
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

# NFS without lockd gives ENOLCK, Lustre without its `flock` mount option ENOSYS, and SMB or FUSE EOPNOTSUPP.
FLOCK_UNSUPPORTED_ERRNOS = {errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP}
LEASE_SECONDS = 120.0  # NFS caches a file's modification time for up to 60 s
HEARTBEAT_SECONDS = 10.0
POLL_SECONDS = 0.25


@contextmanager
def acquire_file_lock(path: Path, *, blocking: bool = True) -> Iterator[None]:
    """Hold an exclusive lock for the duration of the `with` block.

    The operating system releases the lock when its process exits. Without `flock`, the lock is a lease file that a
    thread renews. If its holder is killed, a process on the same host takes it over at once, and a process on another
    host after blocking for `LEASE_SECONDS`.

    Args:
        path: The lock file. Its directory is created if necessary.
        blocking: Whether to wait for the current holder.

    Raises:
        filelock.Timeout: If `blocking` is false and the lock is held.
    """
    with _create_lock(path).acquire(blocking=blocking):
        yield


def wait_for_file_locks(paths: Iterable[Path]) -> None:
    """Return once each lock in `paths` has been free. They are polled together, so abandoned leases expire together."""
    locks = {path: _create_lock(path) for path in paths}
    while True:
        for path, lock in list(locks.items()):
            with suppress(filelock.Timeout), lock.acquire(blocking=False):
                del locks[path]
        if not locks:
            return
        time.sleep(POLL_SECONDS)


def _create_lock(path: Path) -> filelock.BaseFileLock:
    path.parent.mkdir(parents=True, exist_ok=True)
    if _supports_flock(path.parent):
        return filelock.FileLock(path)
    lease_path = path.with_name(f"{path.name}.lease")  # `path` itself outlives a native lock
    return filelock.SoftFileLease(lease_path, lease_duration=LEASE_SECONDS, heartbeat_interval=HEARTBEAT_SECONDS)


def _supports_flock(directory: Path) -> bool:
    """Return whether the file system of `directory` has native file locks."""
    if sys.platform != "win32":
        import fcntl

        with tempfile.TemporaryFile(dir=directory, prefix=".") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                if error.errno not in FLOCK_UNSUPPORTED_ERRNOS:
                    raise
                return False
    return True
