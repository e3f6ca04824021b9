"""Download one URL to a partial file, and resume an interrupted download with an HTTP Range request."""

import glob
import hashlib
import shutil
import socket
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from rich.console import Console
from rich.markup import escape
from rich.progress import DownloadColumn, Progress

READ_TIMEOUT_SECONDS = 20.0
MAX_BYTES = 256 * 2**20  # for an archive, and for a file in it; the largest official archive has 182 MB
MAX_REQUESTS = 10  # for one URL


def get_partial_path(path: Path) -> Path:
    """Return this host's hidden temporary path for `path`. Some network file systems lock only within one host."""
    return path.with_name(f".{path.name}.{_compute_short_digest(socket.gethostname())}.partial")


def list_partial_downloads(url: str, directory: Path) -> list[Path]:
    """Return every host's partial download of `url` in `directory`."""
    return list(directory.glob(f".{glob.escape(_get_download_name(url))}.*.partial"))


def download_url(url: str, directory: Path) -> bytes:
    """Return the content at `url`, continuing from the largest partial download in `directory`.

    A failed request is repeated if it made progress. The partial file remains, for the caller to delete.

    Raises:
        OSError, EOFError, HTTPException: If the transfer fails.
        ValueError: If the content exceeds `MAX_BYTES`.
    """
    partial_path = get_partial_path(directory / _get_download_name(url))
    partial_path.touch()
    with suppress(FileNotFoundError):  # another host has finished, and deleted its file
        largest_path = max(list_partial_downloads(url, directory), key=lambda path: path.stat().st_size)
        if largest_path != partial_path:
            shutil.copyfile(largest_path, partial_path)
    for remaining_count in reversed(range(MAX_REQUESTS)):
        offset = partial_path.stat().st_size
        try:
            _request_remainder(url, partial_path, offset)
            break
        except (OSError, EOFError, HTTPException):
            if not remaining_count or partial_path.stat().st_size <= offset:
                raise
    return partial_path.read_bytes()


def _request_remainder(url: str, partial_path: Path, offset: int) -> None:
    """Append the bytes of `url` from `offset` to `partial_path`, or overwrite it if the server ignores the range."""
    request = Request(url, headers={"Range": f"bytes={offset}-"} if offset else {})
    try:
        response = urlopen(request, timeout=READ_TIMEOUT_SECONDS)
    except HTTPError as error:
        error.close()
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # the partial file is complete
            return
        raise
    progress = Progress(*Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True))
    is_resumed = response.status == HTTPStatus.PARTIAL_CONTENT
    with response, partial_path.open("ab" if is_resumed else "wb") as file, progress:
        expected_size = None if response.length is None else file.tell() + response.length
        task_id = progress.add_task(escape(PurePosixPath(url).name), total=expected_size, completed=file.tell())
        while chunk := response.read1(2**20):
            progress.advance(task_id, file.write(chunk))
            file.flush()
            if file.tell() > MAX_BYTES:
                raise ValueError(f"larger than {MAX_BYTES:,} bytes")
        if expected_size and file.tell() < expected_size:
            raise EOFError(f"truncated after {file.tell():,} of {expected_size:,} bytes")


def _get_download_name(url: str) -> str:
    """Return a file name that is unique to `url`: a mirror may serve a repacked archive under the same base name."""
    return f"{PurePosixPath(url).name}.{_compute_short_digest(url)}"


def _compute_short_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
