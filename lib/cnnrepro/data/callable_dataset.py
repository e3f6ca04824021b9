"""Read the dataset `MODULE:CALLABLE`, whose callable returns a training and a test dataset of (image, label) pairs."""

import hashlib
import json
import operator
import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset, Subset

from cnnrepro.data.image_decoding import convert_to_rgb
from cnnrepro.data.image_directory import MAX_CLASSES, MAX_PIXEL_BYTES
from cnnrepro.data.image_samples import measure_samples
from cnnrepro.data.labelled_images import ImageDataset, LabelledImages
from cnnrepro.data.value_ranges import SampleStatistics, ValueRanges, select_value_ranges
from cnnrepro.errors import StudyError
from cnnrepro.global_rng import preserve_host_rngs, seed_host_rngs

MAX_SPLIT_IMAGES = 1_000_000
REREAD_IMAGE_COUNT = 32  # a random flip leaves this many images unchanged with probability 2⁻³²
ROUNDING_TOLERANCE = 0.5 / 255  # interpolation can leave a float pixel slightly outside the range 0 to 1
SPLIT_NAMES = ("training", "test")


@dataclass(frozen=True)
class CallableDataset:
    """The images and the class names of a dataset, and a digest of both."""

    images: ImageDataset
    classes: tuple[str, ...]
    fingerprint: str


@dataclass
class _ImageConverter:
    """Converts PIL images, and collects the statistics of those with more than 8 bits per sample."""

    value_ranges: ValueRanges | None = None  # None until the dataset has been measured
    statistics: dict[str, SampleStatistics] = field(default_factory=dict)

    def convert_image(self, image: Image.Image, item_name: str) -> NDArray[np.uint8]:
        """Return the 8-bit pixels of `image`. They are provisional if it is added to `statistics`."""
        value_ranges = self.value_ranges
        if value_ranges is None and (statistics := measure_samples(image)):
            self.statistics[item_name] = statistics
            value_ranges = select_value_ranges({item_name: statistics})
        is_grey = Image.getmodebase(image.mode) == "L" and image.mode not in ("P", "PA")
        return np.asarray(convert_to_rgb(image, value_ranges).convert("L" if is_grey else "RGB"))


@cache
def read_callable_dataset(name: str) -> CallableDataset:
    """Return the dataset `name`, which is read once per process, or raise `StudyError` if it is invalid."""
    try:
        with preserve_host_rngs():
            converter = _ImageConverter()
            train, test, classes = _read_splits(name, converter)
            converter.value_ranges = select_value_ranges(converter.statistics)
            if converter.statistics:
                train, test, classes = _read_splits(name, converter)
            _validate_repeatable(name, converter, train, test)
    except Exception as error:  # the user's code may raise anything
        cause = str(error) if isinstance(error, StudyError) else f"{type(error).__name__}: {error}"
        raise StudyError(f"Cannot load the dataset {name!r}: {cause}") from error
    digest = hashlib.sha256(json.dumps([classes, train.pixels.shape, test.pixels.shape]).encode())
    for split in (train, test):
        digest.update(split.pixels.data)
        digest.update(split.labels.astype(np.uint8).data)
    return CallableDataset(
        ImageDataset(train, test, value_ranges=converter.value_ranges), classes, digest.hexdigest()[:16]
    )


def _build_splits(name: str) -> tuple[Any, Any]:
    """Return the two datasets of the callable `name`. It runs with seed 0, so that `random_split` is repeatable."""
    build_datasets = pkgutil.resolve_name(name)
    seed_host_rngs(0)
    splits = build_datasets()
    if not isinstance(splits, tuple | list) or len(splits) != 2:
        raise StudyError(f"it must return a pair (train, test) of datasets, but returned a {type(splits).__name__}.")
    if any(isinstance(split, DataLoader) for split in splits):
        raise StudyError("it returned a DataLoader. Return the loader's `dataset` instead.")
    return splits[0], splits[1]


def _read_splits(name: str, converter: _ImageConverter) -> tuple[LabelledImages, LabelledImages, tuple[str, ...]]:
    """Return the validated training images, test images and class names of the callable `name`."""
    splits = _build_splits(name)
    train, test = map(_read_split, splits, SPLIT_NAMES, [converter] * 2)
    _validate_same_shape(test.pixels[0], train.pixels[0], "test item 0")
    if np.array_equal(train.pixels, test.pixels):
        raise StudyError("its training and test images are identical. Return a separate test set.")
    class_count = int(max(train.labels.max(), test.labels.max())) + 1
    if class_count < 2:
        raise StudyError("every label is 0, and at least 2 classes are required.")
    for images, split_name in zip((train, test), SPLIT_NAMES, strict=True):
        if missing_labels := set(range(class_count)) - set(images.labels.tolist()):
            raise StudyError(
                f"no {split_name} image has the label {min(missing_labels)}. "
                f"Both splits must contain every label from 0 to {class_count - 1}."
            )
    train_classes, test_classes = map(_get_class_names, splits)
    if train_classes and test_classes and train_classes != test_classes:
        raise StudyError(f"its training classes {train_classes} differ from its test classes {test_classes}.")
    return train, test, train_classes if len(train_classes) == class_count else tuple(map(str, range(class_count)))


def _get_class_names(dataset: Any) -> tuple[str, ...]:
    """Return the `classes` of `dataset`, or () if it has none or a `target_transform` may have renumbered them."""
    if isinstance(dataset, Subset) and not hasattr(dataset, "classes"):
        return _get_class_names(dataset.dataset)
    return () if getattr(dataset, "target_transform", None) else tuple(map(str, getattr(dataset, "classes", ())))


def _validate_repeatable(name: str, converter: _ImageConverter, *expected_splits: LabelledImages) -> None:
    """Raise `StudyError` unless a second call of `name` gives the same first items under another seed."""
    splits = _build_splits(name)
    seed_host_rngs(1)
    for split, split_name, expected in zip(splits, SPLIT_NAMES, expected_splits, strict=True):
        items = islice(_iterate_items(split, split_name, converter), REREAD_IMAGE_COUNT)
        for index, (pixels, label) in enumerate(items):
            if label != expected.labels[index] or not np.array_equal(pixels, expected.pixels[index]):
                raise StudyError(
                    f"{split_name} item {index} differs between two reads. Seed any generator, and remove random "
                    "transforms: the recipe's settings, such as padding and flip, augment the images."
                )


def _read_split(dataset: Any, split_name: str, converter: _ImageConverter) -> LabelledImages:
    """Return every item of `dataset`, or raise `StudyError` if it is empty, too large or of mixed shapes."""
    images: list[NDArray[np.uint8]] = []
    labels = []
    for pixels, label in _iterate_items(dataset, split_name, converter):
        images.append(pixels)
        labels.append(label)
        _validate_same_shape(pixels, images[0], f"{split_name} item {len(images) - 1}")
        if len(images) > (max_image_count := min(MAX_SPLIT_IMAGES, MAX_PIXEL_BYTES // pixels.size)):
            raise StudyError(f"its {split_name} set has more than {max_image_count:,} images, the limit at this size.")
    if not images:
        raise StudyError(f"its {split_name} set is empty.")
    return LabelledImages(np.ascontiguousarray(np.stack(images)), np.array(labels, np.int64))


def _validate_same_shape(pixels: NDArray[np.uint8], first_pixels: NDArray[np.uint8], item_name: str) -> None:
    if pixels.shape != first_pixels.shape:
        raise StudyError(
            f"{item_name} has (height, width, channels) = {pixels.shape}, but the first image has "
            f"{first_pixels.shape}. Give every image one shape, with a transform such as Resize((32, 32))."
        )


def _iterate_items(
    dataset: Any, split_name: str, converter: _ImageConverter
) -> Iterator[tuple[NDArray[np.uint8], int]]:
    """Yield the pixels (H, W, C) and the label of each item of a map-style or an iterable `dataset`."""
    is_map_style = hasattr(dataset, "__len__") and not isinstance(dataset, IterableDataset)
    items = (dataset[index] for index in range(len(dataset))) if is_map_style else dataset
    for index, item in enumerate(items):
        try:
            if not isinstance(item, tuple | list) or len(item) != 2:
                raise ValueError(f"expected a pair (image, label), not this {type(item).__name__}")
            image, label = item
            if isinstance(image, Image.Image):
                image = converter.convert_image(image, f"{split_name} item {index}")
            converted_item = _convert_pixels(image), _convert_label(label)
        except ValueError as error:
            raise StudyError(f"{split_name} item {index} is invalid: {error}.") from None
        yield converted_item


def _convert_label(label: Any) -> int:
    """Return `label` as an `int`, or raise `ValueError` unless it is a class index that a record can store."""
    try:
        class_index = operator.index(label)
    except TypeError:
        raise ValueError(f"its label {label!r:.60} is not an integer") from None
    if not 0 <= class_index < MAX_CLASSES:
        raise ValueError(
            f"its label {class_index} is outside 0 to {MAX_CLASSES - 1}; a record stores at most {MAX_CLASSES} classes"
        )
    return class_index


def _convert_pixels(image: object) -> NDArray[np.uint8]:
    """Return a copy, as uint8 (H, W, C), of a tensor (C, H, W), an array (H, W, C) or a 2-D grey image."""
    pixels: NDArray[Any]
    if isinstance(image, torch.Tensor):
        tensor = image.movedim(0, -1) if image.ndim == 3 else image
        pixels = (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)
    elif isinstance(image, np.ndarray):
        pixels = image
    else:
        raise ValueError(f"its image is a {type(image).__name__}, not a PIL image, a tensor or an array")
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3) or not pixels.size:
        raise ValueError(
            f"its image has shape {tuple(getattr(image, 'shape', pixels.shape))}, "
            "but a tensor must be (C, H, W) and an array (H, W, C), with C = 1 or 3"
        )
    if pixels.dtype == np.uint8:
        return pixels.copy()
    if pixels.dtype.kind != "f" or not -ROUNDING_TOLERANCE < pixels.min() <= pixels.max() < 1 + ROUNDING_TOLERANCE:
        raise ValueError(
            f"its {pixels.dtype} pixels range from {pixels.min():g} to {pixels.max():g}, but must be uint8, or floats "
            "from 0 to 1. Remove any Normalize transform: the recipe's `standardise` normalises the images"
        )
    return np.asarray(np.rint(pixels * 255.0), np.uint8)
