"""Copy a built book into a directory that may contain unrelated files, using a manifest of the book's files."""

import filecmp
import shutil
from pathlib import Path

from cnnrepro.errors import StudyError
from cnnrepro.records.documents import write_atomically

MANIFEST_NAME = ".cnnrepro-book"  # lists the book's files; no other file is replaced or deleted


def list_files(directory: Path) -> set[str]:
    """Return the relative POSIX paths of all files under `directory`, except the manifest."""
    return {path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()} - {MANIFEST_NAME}


def read_manifest(directory: Path) -> set[str]:
    """Return the manifest's paths, except any that passes through a symlink or lies outside `directory`."""
    path = directory / MANIFEST_NAME
    names = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {name for name in names if _is_contained_path(directory, name)}


def write_manifest(directory: Path, names: set[str]) -> None:
    """Atomically replace the manifest in `directory` with the relative paths `names`."""
    write_atomically(directory / MANIFEST_NAME, "".join(f"{name}\n" for name in sorted(names)).encode())


def check_output_conflicts(directory: Path, names: set[str]) -> None:
    """Raise `StudyError` if a path in `names` is not in the manifest, and exists or is not contained in `directory`."""
    for name in sorted(names - read_manifest(directory)):
        if (directory / name).exists() or not _is_contained_path(directory, name):
            raise StudyError(
                f"{directory / name} conflicts with the book's output, and no previous build wrote it. "
                "Choose another output directory."
            )


def publish_book(build_directory: Path, output_directory: Path) -> None:
    """Copy the changed files of `build_directory` into `output_directory`, and delete the obsolete ones."""
    old_names, new_names = read_manifest(output_directory), list_files(build_directory)
    check_output_conflicts(output_directory, new_names)
    write_manifest(output_directory, old_names | new_names)  # first, so that an interrupted copy can be retried
    for name in new_names:
        source, destination = build_directory / name, output_directory / name
        if not (destination.is_file() and filecmp.cmp(source, destination, shallow=False)):
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, destination)
    for name in old_names - new_names:
        (output_directory / name).unlink(missing_ok=True)
    write_manifest(output_directory, new_names)


def _is_contained_path(directory: Path, name: str) -> bool:
    """Return whether the relative path `name` lies inside `directory` and passes through no symlink."""
    path = directory.resolve() / name
    return path.resolve() == path and directory.resolve() in path.parents
