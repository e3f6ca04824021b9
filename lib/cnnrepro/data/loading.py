"""Load a dataset by name."""

import hashlib
import io
import os
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from cnnrepro.data import image_directory, readers, torchvision_readers
from cnnrepro.data.catalogue import COREL1000_SPLIT_SEED, DatasetInfo, get_dataset_info, is_user_dataset
from cnnrepro.data.image_decoding import decode_image
from cnnrepro.data.labelled_images import ImageDataset, LabelledImages
from cnnrepro.data.splits import resplit_dataset
from cnnrepro.errors import StudyError
from cnnrepro.paths import expand_user_path

SAMPLE_DIRECTORY = Path(__file__).with_name("sample")
READERS = {"cifar10": readers.read_cifar10, "mnist": readers.read_mnist, "corel1000": readers.read_corel1000}
"""The datasets of the five papers, which `cnnrepro data` fetches by default."""
ALL_READERS = READERS | {
    "corel1000-random": lambda directory: resplit_dataset(readers.read_corel1000(directory), COREL1000_SPLIT_SEED),
    "fashion-mnist": torchvision_readers.read_fashion_mnist,
    "cifar100": torchvision_readers.read_cifar100,
    "svhn": torchvision_readers.read_svhn,
}


def get_data_directory(data_dir: Path | None = None) -> Path:
    """Return `data_dir` if set, else `CNNREPRO_DATA`, else the user's cache directory."""
    return expand_user_path(data_dir or os.environ.get("CNNREPRO_DATA") or user_cache_path("cnnrepro"))


def load(name: str, data_dir: Path | None = None) -> ImageDataset:
    """Return a dataset's images and labels, downloading any missing files and verifying their checksums.

    Args:
        name: A key of `catalogue.DATASETS`, `folder:PATH` for a directory of images, or `MODULE:CALLABLE`.
        data_dir: The download directory. The default is `CNNREPRO_DATA`, else the user's cache directory.
    """
    if name.startswith(image_directory.PREFIX):
        return _read_directory(image_directory.scan_directory(name))
    if is_user_dataset(name):
        from cnnrepro.data.callable_dataset import read_callable_dataset  # deferred, because it imports torch

        return read_callable_dataset(name).images
    if name not in ALL_READERS:
        return _read_sample(get_dataset_info(name))
    data_directory = get_data_directory(data_dir)
    try:
        return ALL_READERS[name](data_directory)
    except OSError as error:
        raise StudyError(f"Cannot store {name} in {data_directory} ({error}). Choose another --data-dir.") from error


def _read_sample(dataset_info: DatasetInfo) -> ImageDataset:
    """Return a bundled sample dataset, after verifying its file against its fingerprint."""
    path = SAMPLE_DIRECTORY / f"{dataset_info.name}.npz"
    content = path.read_bytes() if path.is_file() else b""
    if not hashlib.sha256(content).hexdigest().startswith(dataset_info.fingerprint):
        raise StudyError(f"{path} is missing or corrupt. Reinstall cnnrepro.")
    arrays = np.load(io.BytesIO(content))
    return ImageDataset(
        *(LabelledImages(arrays[f"{split}_pixels"], arrays[f"{split}_labels"]) for split in ("train", "test"))
    )


def _read_directory(listing: image_directory.DirectoryListing) -> ImageDataset:
    """Decode every image in `listing`, and return them as a dataset."""
    train, test = (
        LabelledImages(
            np.stack([decode_image(path, listing.size) for path, _ in split]),
            np.array([label for _, label in split], np.int64),
        )
        for split in (listing.train, listing.test)
    )
    return ImageDataset(train, test)
