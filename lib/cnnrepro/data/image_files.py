"""Find the image files under a directory, within limits on its size and depth."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from cnnrepro.errors import StudyError

MAX_DEPTH = 32
MAX_ENTRIES = 500_000  # files of any type, and directories
METADATA_DIRECTORIES = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
# Formats that Pillow may not read are listed too, so that they raise an error instead of being skipped.
IMAGE_SUFFIX_PATTERN = re.compile(
    r"\.(avif|bmp|gif|hei[cf]|jfif|jp2|jpe?g|jxl|p[bgnp]m|png|tiff?|webp)$", re.IGNORECASE
)

ImageFile = tuple[tuple[str, ...], str]
"""The parts of a file's relative path in Unicode NFC, which undoes macOS's decomposed accents, and its real path."""


def iterate_image_files(root: Path) -> Iterator[ImageFile]:
    """Yield the image files under `root`, skipping hidden entries and system metadata. Symbolic links are followed.

    Raise `StudyError` at a symbolic link loop, or beyond `MAX_DEPTH` or `MAX_ENTRIES`.
    """
    entry_count = 0
    imageless_directories: set[str] = set()  # skipped on a second visit: links can reach one exponentially often

    def iterate_directory(directory: str, parts: tuple[str, ...], real_paths: tuple[str, ...]) -> Iterator[ImageFile]:
        nonlocal entry_count
        if len(parts) > MAX_DEPTH:
            raise StudyError(f"{directory} is nested more than {MAX_DEPTH} directories deep, which is the limit.")
        has_images = False
        with os.scandir(directory) as entries:
            for entry in entries:
                if (entry_count := entry_count + 1) > MAX_ENTRIES:
                    raise StudyError(f"{root} contains more than {MAX_ENTRIES:,} files and directories, the limit.")
                if entry.name.startswith(".") or entry.name in METADATA_DIRECTORIES:
                    continue
                if entry.is_dir():
                    real_path = os.path.join(real_paths[-1], entry.name)  # noqa: PTH118 (pathlib is several times slower)
                    real_path = os.path.realpath(real_path) if entry.is_symlink() else real_path
                    if real_path in real_paths:
                        raise StudyError(f"{entry.path} is a symbolic link loop: it leads back to {real_path}.")
                    if real_path not in imageless_directories:
                        entry_parts = (*parts, unicodedata.normalize("NFC", entry.name))
                        for image_file in iterate_directory(entry.path, entry_parts, (*real_paths, real_path)):
                            has_images = True
                            yield image_file
                elif IMAGE_SUFFIX_PATTERN.search(entry.name):
                    if not entry.is_file():
                        raise StudyError(f"Cannot read the image {entry.path}: it is a broken link or a special file.")
                    has_images = True
                    yield (*parts, unicodedata.normalize("NFC", entry.name)), entry.path
        if not has_images:
            imageless_directories.add(real_paths[-1])

    return iterate_directory(str(root), (), (os.path.realpath(root),))
