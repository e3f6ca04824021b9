"""Read a user's notebook, module, page or YAML file."""

from pathlib import Path

from cnnrepro.errors import StudyError


def read_user_text(path: Path) -> str:
    """Return the text of `path` without any byte order mark, or raise `StudyError` if it is not UTF-8."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise StudyError(f"{path} is not UTF-8 text ({error}). Save it as UTF-8.") from None


def read_file_prefix(path: Path, byte_count: int) -> bytes:
    """Return up to `byte_count` bytes from the start of `path`, or raise `StudyError` if it cannot be read."""
    try:
        with path.open("rb") as file:
            return file.read(byte_count)
    except OSError as error:
        raise StudyError(f"Cannot read {path}: {error.strerror}.") from None
