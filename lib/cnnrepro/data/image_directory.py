"""Scan an image dataset with one directory per class, named `folder:PATH` or `folder:PATH@HEIGHTxWIDTH`."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

from cnnrepro.data.directory_layout import Layout, PathsByClass, infer_layout
from cnnrepro.data.image_files import iterate_image_files
from cnnrepro.data.value_ranges import SampleStatistics, ValueRanges, select_value_ranges
from cnnrepro.errors import StudyError
from cnnrepro.paths import expand_user_path

PREFIX = "folder:"
MAX_CLASSES = 256
MAX_IMAGES = 100_000
MAX_PIXEL_BYTES = 2 * 2**30  # the images are held in memory, and then on the device

LabelledPaths = list[tuple[Path, int]]


@dataclass(frozen=True)
class DirectoryListing:
    """The class names of an image directory, and the path and label of each training and test image."""

    root: Path
    size: tuple[int, int]  # (height, width)
    classes: tuple[str, ...]
    train: LabelledPaths
    test: LabelledPaths
    layout: str  # a description of the directories that define the classes and the splits
    unused_count: int  # duplicates, and images outside those directories

    @cached_property
    def value_ranges(self) -> ValueRanges:
        """The ranges by which samples of more than 8 bits are scaled, where they differ from the defaults."""
        statistics = {str(path): _measure_file(path, _get_file_digest(path)) for path, _ in self.train + self.test}
        return select_value_ranges({name: image for name, image in statistics.items() if image})

    @property
    def fingerprint(self) -> str:
        """A digest of the images' size, content, labels, order and scaling. It does not depend on `root`."""
        digests = [[(_get_file_digest(path), label) for path, label in split] for split in (self.train, self.test)]
        scaling = [self.value_ranges] if self.value_ranges else []
        return hashlib.sha256(json.dumps([self.size, self.classes, digests, *scaling]).encode()).hexdigest()[:16]


def scan_directory(name: str) -> DirectoryListing:
    """Return the listing of the dataset `name`, or raise `StudyError` if the name or the layout is invalid."""
    match = re.fullmatch(rf"{PREFIX}(.+?)(?:@(\d{{1,9}})x(\d{{1,9}}))?", name)
    if not match or not (root := expand_user_path(match[1])).is_dir():
        raise StudyError(f"The dataset {name!r} names no directory. Write {PREFIX}PATH or {PREFIX}PATH@HEIGHTxWIDTH.")
    size = int(match[2] or 32), int(match[3] or 32)
    if 0 in size:
        raise StudyError(f"The dataset {name!r} has image size {size[0]}×{size[1]}; both sides must be positive.")
    max_image_count = min(MAX_IMAGES, MAX_PIXEL_BYTES // (3 * size[0] * size[1]))
    try:
        image_files = list(islice(iterate_image_files(root), max_image_count + 1))
        if len(image_files) > max_image_count:
            raise StudyError(f"{root} contains more than {max_image_count:,} images, the limit at this image size.")
        layout = infer_layout(root, image_files)
        classes = tuple(sorted(layout.train))
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise StudyError(
                f"{root} must contain 2 to {MAX_CLASSES} image directories, one per class, not {len(classes)}."
            )
        train, test = _split_image_paths(layout)
    except OSError as error:
        raise StudyError(f"Cannot read the images in {root}: {error}") from error
    for class_name in classes:
        if not (train.get(class_name) and test.get(class_name)):
            raise StudyError(f"The class {class_name!r} in {root} needs an image to train on and another to test on.")
    train_paths, test_paths = (
        [(path, label) for label, class_name in enumerate(classes) for path in split[class_name]]
        for split in (train, test)
    )
    unused_count = len(image_files) - len(train_paths) - len(test_paths)
    return DirectoryListing(root, size, classes, train_paths, test_paths, layout.description, unused_count)


def _split_image_paths(layout: Layout) -> tuple[PathsByClass, PathsByClass]:
    """Return the training and the test image paths by class, without duplicates.

    If `layout` has no test images, they are the last fifth of each class.
    """
    train: PathsByClass = {}
    test: PathsByClass = {}
    first_by_digest: dict[str, tuple[list[Path], Path]] = {}
    for split, paths_by_class in ((train, layout.train), (test, layout.test or {})):
        for class_name, paths in paths_by_class.items():
            unique_paths = split[class_name] = []
            for path in paths:
                original_group, original_path = first_by_digest.setdefault(_get_file_digest(path), (paths, path))
                if original_group is not paths:
                    raise StudyError(
                        f"{path} is a copy of {original_path}, in another class or split. Remove one of them."
                    )
                if original_path is path:  # skip duplicates, which could leak into the test split
                    unique_paths.append(path)
    if layout.test is None:
        for class_name, paths in train.items():
            train_count = len(paths) * 4 // 5
            train[class_name], test[class_name] = paths[:train_count], paths[train_count:]
    return train, test


@cache
def _measure_file(path: Path, _digest: str) -> SampleStatistics | None:
    """Return `measure_samples` of the image at `path`. `_digest` serves only as part of the cache key."""
    from cnnrepro.data.image_decoding import open_image  # deferred, because both import numpy
    from cnnrepro.data.image_samples import measure_samples

    with open_image(path) as image:
        return measure_samples(image)


def _get_file_digest(path: Path) -> str:
    """Return the SHA-256 of the file at `path`, cached until its size or timestamps change."""
    status = path.stat()
    return _compute_file_digest(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@cache
def _compute_file_digest(path: Path, _version: tuple[int, ...]) -> str:
    """Return the SHA-256 of the file at `path`. `_version` serves only as part of the cache key."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
