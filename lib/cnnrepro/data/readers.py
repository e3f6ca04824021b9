"""Readers for CIFAR-10, MNIST and Corel-1000 in the formats that their authors distribute."""

import io
import pickle
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cnnrepro.data import catalogue, download_sources
from cnnrepro.data.download import read_source_files
from cnnrepro.data.image_decoding import decode_image
from cnnrepro.data.labelled_images import ImageDataset, LabelledImages
from cnnrepro.errors import StudyError


def read_cifar10(data_directory: Path) -> ImageDataset:
    """Return CIFAR-10 from `data_directory`, downloading it if necessary."""
    train_size = catalogue.CIFAR10.train_size
    image_count = train_size + catalogue.CIFAR10.test_size
    pixels, labels = np.empty((image_count, 32, 32, 3), np.uint8), np.empty(image_count, np.int64)
    for rows, batch_pixels, batch_labels in zip(
        _read_cifar_batches(data_directory), np.split(pixels, 6), np.split(labels, 6), strict=True
    ):
        batch_labels[:] = rows[:, 0]
        np.stack(np.split(rows[:, 1:], 3, axis=1), axis=-1, out=batch_pixels.reshape(len(rows), -1, 3))
    return ImageDataset(
        LabelledImages(pixels[:train_size], labels[:train_size]),
        LabelledImages(pixels[train_size:], labels[train_size:]),
    )


def read_mnist(data_directory: Path) -> ImageDataset:
    """Return MNIST from the IDX files in `data_directory`, downloading them if necessary."""
    files = list(read_source_files(download_sources.MNIST, data_directory))
    train, test = (
        LabelledImages(
            np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 28, 28, 1).copy(),
            np.frombuffer(labels, np.uint8, offset=8).astype(np.int64),
        )
        for pixels, labels in (files[:2], files[2:])
    )
    return ImageDataset(train, test)


def read_corel1000(data_directory: Path) -> ImageDataset:
    """Return Corel-1000 from `data_directory`, downloading it if necessary.

    Each 100 consecutive images form a class, and the last 20 of them are its test images.
    """
    size = catalogue.COREL1000.shape[1:]
    pixels = np.stack(
        [decode_image(io.BytesIO(jpeg), size) for jpeg in read_source_files(download_sources.COREL1000, data_directory)]
    )
    labels, index_in_class = np.divmod(np.arange(len(pixels), dtype=np.int64), 100)
    is_test = index_in_class >= 80
    return ImageDataset(
        LabelledImages(pixels[~is_test], labels[~is_test]), LabelledImages(pixels[is_test], labels[is_test])
    )


def _read_cifar_batches(data_directory: Path) -> Iterator[NDArray[np.uint8]]:
    """Yield CIFAR-10's six batches. Each row is a label followed by the red, green and blue planes."""
    binary_source, pickled_files = download_sources.CIFAR10, []
    if binary_source.list_missing_files(data_directory):
        with suppress(StudyError):  # torchvision's files and archive are absent or corrupt
            pickled_files = list(read_source_files(download_sources.CIFAR10_PICKLED, data_directory))
    if pickled_files:
        for content in pickled_files:
            batch = pickle.loads(content, encoding="latin1")  # safe: the checksum matches the official file
            yield np.column_stack([np.array(batch["labels"], np.uint8), batch["data"]])
    else:
        for content in read_source_files(binary_source, data_directory):
            yield np.frombuffer(content, np.uint8).reshape(-1, 3073)
