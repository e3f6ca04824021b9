"""Read and atomically write JSON documents that contain a format version and a digest of their content."""

import hashlib
import json
import os
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from cnnrepro.errors import StudyError
from cnnrepro.records.number_types import iterate_original_candidates

FORMAT_VERSION = 1
FILE_NAME_DIGEST_LENGTH = 8  # hexadecimal digits
REPLACE_RETRY_DELAYS = (0.01, 0.1, 0.5, 2.0)  # seconds


class Document(BaseModel):
    """The base of every stored model: immutable, with no unknown fields and no non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def compute_digest(content: Any) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 of `content`, serialised as JSON with sorted keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def write_atomically(path: Path, content: bytes) -> None:
    """Write `content` to a temporary file and rename it to `path`, so that readers never see a partial file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        _replace_file(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _replace_file(source: Path, target: Path) -> None:
    """Rename `source` to `target`. Windows denies that while another process has `target` open, so retry."""
    for delay in REPLACE_RETRY_DELAYS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(delay)
    source.replace(target)


def write_document(directory: Path, stem: str, document: Document) -> Path:
    """Write `document` to `directory/STEM-DIGEST.json`, and return that path.

    The digest in the name means that different content never overwrites a file, so directories merge by copying.
    """
    # Adding 0.0 turns -0.0 into 0.0, because JavaScript's formatters drop that sign.
    content = json.loads(json.dumps(document.model_dump(mode="json")), parse_float=lambda text: float(text) + 0.0)
    payload = {"format": FORMAT_VERSION, "digest": compute_digest(content), **content}
    path = directory / f"{stem}-{payload['digest'][:FILE_NAME_DIGEST_LENGTH]}.json"
    serialised = json.dumps(payload, separators=(",", ":")).encode() + b"\n"
    if not path.is_file() or path.read_bytes() != serialised:  # every run writes its dataset's labels
        write_atomically(path, serialised)
    return path


def read_document[AnyDocument: Document](path: Path, document_type: type[AnyDocument]) -> AnyDocument:
    """Return the document at `path`, validated as `document_type`. A JSON formatter may have rewritten it.

    Raises:
        StudyError: If the file is unreadable or invalid, or its format version or digest does not match.
    """
    try:
        content = json.loads(path.read_bytes(), parse_int=lambda text: -0.0 if text == "-0" else int(text))
        if not isinstance(content, dict) or not {"format", "digest"} <= content.keys():
            raise ValueError("the key 'format' or 'digest' is missing")
        version, stored_digest = content.pop("format"), content.pop("digest")
        if version != FORMAT_VERSION:
            raise StudyError(
                f"{path} has format {version!r}, and this cnnrepro reads format {FORMAT_VERSION}. Upgrade it."
            )
        # The digest covers the stored JSON, not the validated model, so old files stay valid when fields are added.
        if compute_digest(content) != stored_digest:
            content = _find_original_content(content, stored_digest, document_type)
        if content is None:
            raise StudyError(f"{path} was changed after it was written. Restore it, or move it away to rerun it.")
        return document_type.model_validate(content)
    except (OSError, ValueError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        raise StudyError(f"{path} is truncated or was not written by this cnnrepro ({cause}). Move it away.") from None


def _find_original_content(content: dict[str, Any], digest: str, document_type: type[Document]) -> Any:
    """Return the content that has `digest` and the same values as `content`, or None if there is none."""
    with suppress(ValueError, LookupError, OverflowError):  # an edit has made it invalid
        for candidate in iterate_original_candidates(content, document_type):
            if compute_digest(candidate) == digest:
                return candidate
    return None


def validate_file_name(path: Path) -> None:
    """Raise `StudyError` unless the name of the valid document at `path` contains its digest.

    This detects a file that was edited and given a new digest, because its name still has the old one.
    """
    if json.loads(path.read_bytes())["digest"][:FILE_NAME_DIGEST_LENGTH] not in path.name.lower():
        raise StudyError(f"{path} was changed or renamed: its name does not contain its digest. Restore it.")
