"""Tests of publishing a book into a directory that contains other files."""

import os

import pytest

from cnnrepro.errors import StudyError
from cnnrepro.publishing import output_manifest


def create_files(directory, *names):
    """Create the files `names` under `directory`, each containing the directory's name, and return `directory`."""
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(directory.name)
    return directory


def test_publish_replaces_or_deletes_only_files_in_manifest(tmp_path):
    output_directory = create_files(tmp_path / "mine", "pages/notes.txt")
    output_manifest.publish_book(create_files(tmp_path / "first", "index.html", "pages/gone.html"), output_directory)
    output_manifest.publish_book(create_files(tmp_path / "second", "index.html"), output_directory)
    assert {name: (output_directory / name).read_text() for name in output_manifest.list_files(output_directory)} == {
        "index.html": "second",
        "pages/notes.txt": "mine",
    }


def test_publish_neither_follows_symlinks_nor_deletes_outside_output_directory(tmp_path):
    external_directory = create_files(tmp_path / "elsewhere", "kept.txt")
    output_directory = create_files(tmp_path / "out", output_manifest.MANIFEST_NAME)
    (output_directory / output_manifest.MANIFEST_NAME).write_text(
        f"../elsewhere/kept.txt\n{external_directory}/kept.txt\npages/kept.txt\n"
    )
    (output_directory / "pages").symlink_to(external_directory)
    with pytest.raises(StudyError, match="conflicts with the book's output"):
        output_manifest.publish_book(create_files(tmp_path / "first", "pages/new.html"), output_directory)
    output_manifest.publish_book(create_files(tmp_path / "second", "index.html"), output_directory)
    assert output_manifest.list_files(external_directory) == {"kept.txt"}


def test_publishing_rewrites_only_changed_files(tmp_path):
    build_directory = create_files(tmp_path / "build", "same.html", "changed.html")
    (output_directory := tmp_path / "html").mkdir()
    (build_directory / "changed.html").write_text("old")
    output_manifest.publish_book(build_directory, output_directory)
    (build_directory / "changed.html").write_text("new")
    for path in tmp_path.glob("*/*.html"):  # equal sizes and times must not count as equal content
        os.utime(path, (1, 1))
    output_manifest.publish_book(build_directory, output_directory)
    assert (output_directory / "changed.html").read_text() == "new"
    assert (output_directory / "same.html").stat().st_mtime == 1
