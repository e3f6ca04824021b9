"""Read a dataset's files, and replace missing or corrupt ones from a local archive, its URL or a mirror."""

import gzip
import io
import sys
import tarfile
import zlib
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path, PurePosixPath

from cnnrepro.data import transfer
from cnnrepro.data.download_sources import DownloadSource
from cnnrepro.errors import StudyError
from cnnrepro.file_lock import acquire_file_lock


def read_source_files(source: DownloadSource, data_directory: Path) -> Iterator[bytes]:
    """Yield the verified content of each file of `source`, after fetching it if it is missing or corrupt.

    If every file in `data_directory` is intact, nothing is written.
    """
    for name in source.checksums:
        content = source.read_verified_file(data_directory, name)
        if content is None:
            _fetch_invalid_files(source, data_directory)
            content = source.read_verified_file(data_directory, name)
        if content is None:
            raise StudyError(f"{data_directory / name} is corrupt directly after a download. Check the disk.")
        yield content


def _fetch_invalid_files(source: DownloadSource, data_directory: Path) -> None:
    """Replace the missing and corrupt files of `source`, or raise `StudyError` with the cause of each failure."""
    for name in source.list_invalid_files(data_directory):
        if (data_directory / name).is_file():
            print(f"{data_directory / name} is corrupt: its checksum is wrong.", file=sys.stderr)
    with acquire_file_lock(data_directory / ".download.lock"):
        causes = []
        invalid_names = source.list_invalid_files(data_directory)  # the previous lock holder may have fetched them
        for url in source.urls:
            archive_name = PurePosixPath(url).name
            names = [
                name
                for name in invalid_names
                if _is_tar(archive_name) or PurePosixPath(name).name == archive_name.removesuffix(".gz")
            ]
            if names and (causes := _fetch_archive(source, url, data_directory, names)):
                break
    if invalid_names := source.list_invalid_files(data_directory):
        raise StudyError(
            f"Could not fetch {data_directory / invalid_names[0]} ({'; '.join(causes) or 'no archive contains it'}). "
            f"Try again, or download {' and '.join(source.urls)} manually into "
            f"{data_directory / source.archive_directory}, without unpacking."
        )


def _fetch_archive(source: DownloadSource, url: str, data_directory: Path, names: list[str]) -> list[str]:
    """Extract the files `names` from a local copy of the archive at `url`, else from `url`, else from a mirror.

    Returns:
        The cause of each origin's failure if all of them fail, and otherwise an empty list.
    """
    local_path = data_directory / source.archive_directory / PurePosixPath(url).name
    local_paths = dict.fromkeys([local_path, local_path.with_name(local_path.name.removesuffix(".gz"))])
    urls = [url, *source.mirrors.get(url, ())] if source.is_downloadable else []
    destinations = {data_directory / name for name in names}
    origins: list[Path | str] = [*(path for path in local_paths if path.is_file() and path not in destinations), *urls]
    causes = []
    for origin in origins:
        try:
            if isinstance(origin, Path):
                _extract_files(source, origin.name, origin.read_bytes(), data_directory, names)
            else:
                _download_and_extract(source, origin, data_directory, names)
        except (OSError, EOFError, ValueError, HTTPException) as error:
            causes.append(f"{origin}: {error}")
            if isinstance(origin, Path):
                print(f"Cannot use {causes[-1]}.", file=sys.stderr)
        else:
            _delete_partial_downloads(urls, data_directory)
            return []
    return causes


def _download_and_extract(source: DownloadSource, url: str, data_directory: Path, names: list[str]) -> None:
    """Extract the files `names` from the archive at `url`. If a resumed download is invalid, start it again."""
    is_resumed = any(path.stat().st_size for path in transfer.list_partial_downloads(url, data_directory))
    try:
        archive = transfer.download_url(url, data_directory)
        _extract_files(source, PurePosixPath(url).name, archive, data_directory, names)
    except ValueError:
        _delete_partial_downloads([url], data_directory)
        if not is_resumed:
            raise
        _download_and_extract(source, url, data_directory, names)


def _delete_partial_downloads(urls: list[str], data_directory: Path) -> None:
    for url in urls:
        for path in transfer.list_partial_downloads(url, data_directory):
            path.unlink(missing_ok=True)


def _extract_files(
    source: DownloadSource, archive_name: str, archive: bytes, data_directory: Path, names: list[str]
) -> None:
    """Write the files `names` from `archive` into `data_directory`, or raise `ValueError` if it is invalid."""
    names_by_base_name = {PurePosixPath(name).name: name for name in names}
    for member, content in _unpack_archive(archive_name, archive):
        if name := names_by_base_name.pop(member, None):  # the manifest sets the path, never the archive
            if not source.has_valid_checksum(name, content):
                raise ValueError(f"{member} has the wrong checksum")
            path = data_directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            partial_path = transfer.get_partial_path(path)
            partial_path.write_bytes(content)
            partial_path.replace(path)
    if names_by_base_name:
        raise ValueError("the archive does not contain it")


def _unpack_archive(archive_name: str, archive: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the base name and content of each file in `archive`, or raise `ValueError` if it is corrupt."""
    try:
        if _is_tar(archive_name):
            with tarfile.open(fileobj=io.BytesIO(archive), mode="r|*") as tar:
                for member in tar:
                    if member.isfile() and (file := tar.extractfile(member)):
                        yield PurePosixPath(member.name).name, file.read(min(member.size, transfer.MAX_BYTES))
        elif archive_name.endswith(".gz"):
            yield archive_name.removesuffix(".gz"), gzip.GzipFile(fileobj=io.BytesIO(archive)).read(transfer.MAX_BYTES)
        else:
            yield archive_name, archive
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        raise ValueError(f"the archive is corrupt: {error}") from error


def _is_tar(archive_name: str) -> bool:
    return ".tar" in PurePosixPath(archive_name).suffixes
