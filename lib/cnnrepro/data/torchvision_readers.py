"""Readers for Fashion-MNIST, CIFAR-100 and SVHN, which torchvision parses from its own directory layout.

`read_source_files` downloads the files, because torchvision's downloader has no timeout and no lock, and leaves a
truncated file in place when it is interrupted.
"""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cnnrepro.data import download_sources
from cnnrepro.data.download import read_source_files
from cnnrepro.data.labelled_images import ImageDataset, LabelledImages


def read_fashion_mnist(data_directory: Path) -> ImageDataset:
    """Return Fashion-MNIST from `data_directory`, downloading it if necessary."""
    _prepare_files(download_sources.FASHION_MNIST, data_directory)
    from torchvision.datasets import FashionMNIST

    splits = (FashionMNIST(data_directory, train=is_train) for is_train in (True, False))
    return ImageDataset(*(_build_images(split.data.numpy()[..., None], split.targets.numpy()) for split in splits))


def read_cifar100(data_directory: Path) -> ImageDataset:
    """Return CIFAR-100 with its 100 fine labels from `data_directory`, downloading it if necessary."""
    _prepare_files(download_sources.CIFAR100, data_directory)
    from torchvision.datasets import CIFAR100

    splits = (CIFAR100(data_directory, train=is_train) for is_train in (True, False))
    return ImageDataset(*(_build_images(split.data, split.targets) for split in splits))


def read_svhn(data_directory: Path) -> ImageDataset:
    """Return SVHN's cropped digits, without the `extra` split, from `data_directory`, downloading them if necessary."""
    _prepare_files(download_sources.SVHN, data_directory)
    from torchvision.datasets import SVHN

    splits = (SVHN(data_directory, split=split_name) for split_name in ("train", "test"))
    return ImageDataset(*(_build_images(split.data.transpose(0, 2, 3, 1), split.labels) for split in splits))


def _prepare_files(source: download_sources.DownloadSource, data_directory: Path) -> None:
    """Verify the files of `source`, and fetch those that are missing or corrupt."""
    for _content in read_source_files(source, data_directory):
        pass


def _build_images(pixels: ArrayLike, labels: ArrayLike) -> LabelledImages:
    """Return `pixels`, of shape (N, H, W, C), and `labels` as contiguous arrays."""
    return LabelledImages(np.ascontiguousarray(pixels, np.uint8), np.asarray(labels, np.int64))
