import hashlib
import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnnrepro.errors import StudyError
from cnnrepro.records.documents import Document, read_document, write_atomically, write_document


class Note(Document):
    text: str = "卷积"
    values: list[float] = [1.0, 1e-7]  # noqa: RUF012


def test_digest_hashes_sorted_content_and_ends_file_name(tmp_path):
    path = write_document(tmp_path, "note", Note(text="a", values=[0.5]))
    expected = hashlib.sha256(b'{"text": "a", "values": [0.5]}').hexdigest()[:16]
    assert json.loads(path.read_bytes()) == {"format": 1, "digest": expected, "text": "a", "values": [0.5]}
    assert list(tmp_path.iterdir()) == [tmp_path / f"note-{expected[:8]}.json"]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.text(), st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_any_document_round_trips(text, values):
    note = Note(text=text, values=values)
    with TemporaryDirectory() as directory:
        assert read_document(write_document(Path(directory), "note", note), Note) == note


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reformatted_or_reencoded_file_reads_as_same_document(tmp_path, encoding):
    path = write_document(tmp_path, "note", Note())
    text = json.dumps(json.loads(path.read_bytes()), indent=2, sort_keys=True, ensure_ascii=False)
    path.write_text(text + "\n", encoding=encoding, newline="\r\n")
    assert read_document(path, Note) == Note()


def test_truncated_file_raises_with_its_name(tmp_path):
    path = write_document(tmp_path, "note", Note())
    full_content = path.read_bytes().rstrip()
    for size in range(len(full_content)):
        path.write_bytes(full_content[:size])
        with pytest.raises(StudyError, match=f"{path.name} is truncated"):
            read_document(path, Note)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b'"format":1', b'"format":2', "has format 2.*Upgrade"), (b"1.0", b"1.5", "was changed after it was written")],
)
def test_newer_format_and_edited_content_raise_distinct_errors(tmp_path, old, new, message):
    path = write_document(tmp_path, "note", Note())
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(StudyError, match=f"{path.name} {message}"):
        read_document(path, Note)


@pytest.mark.parametrize("content", [b"[]", b"null", b"{}", b'{"format": 1}', b"\x89PNG\xff", b"version https://lfs"])
def test_unrelated_file_raises_with_its_name(tmp_path, content):
    (tmp_path / "stray.json").write_bytes(content)
    with pytest.raises(StudyError, match=r"stray\.json is truncated or was not written by"):
        read_document(tmp_path / "stray.json", Note)


def test_old_file_is_readable_after_field_is_added(tmp_path):
    class Later(Note):
        added: int = 7

    assert read_document(write_document(tmp_path, "note", Note()), Later).added == 7


def test_failed_write_keeps_old_content_and_leaves_no_temporary_file(tmp_path, monkeypatch):
    def raise_disk_full(_descriptor):
        raise OSError("No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "file", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"old"}


def test_rename_that_is_denied_while_a_reader_has_the_file_open_is_retried(tmp_path, monkeypatch):
    errors, replace = [PermissionError("Access is denied")], Path.replace

    def replace_after_errors(source, target):
        if errors:
            raise errors.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_after_errors)
    write_atomically(tmp_path / "file", b"new")
    assert (errors, (tmp_path / "file").read_bytes()) == ([], b"new")
