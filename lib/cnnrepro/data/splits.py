"""Draw stratified splits of a dataset: training and validation sets, or another test set."""

import numpy as np
from numpy.typing import NDArray

from cnnrepro.data.labelled_images import ImageDataset, LabelledImages
from cnnrepro.errors import StudyError
from cnnrepro.seeding import RngDomain, create_rng


def compute_split_sizes(image_count: int, train_size: int | None, validation_size: int) -> tuple[int, int]:
    """Return the training and validation sizes, or raise `StudyError` if `image_count` images are too few.

    A `train_size` of None means every image outside the validation split.
    """
    train_size = image_count - validation_size if train_size is None else train_size
    if train_size < 2 or train_size + validation_size > image_count:
        raise StudyError(
            f"Cannot take {max(train_size, 2)} training and {validation_size} validation images from {image_count}."
        )
    return train_size, validation_size


def compute_split_indices(
    labels: NDArray[np.int64], seed: int, train_size: int | None, validation_size: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the indices of the training and the validation images, shuffled by `seed`.

    Both arrays, and every prefix of each, are stratified by `labels`. A smaller training split is a prefix of a
    larger one. The sizes are as in `compute_split_sizes`.
    """
    train_size, validation_size = compute_split_sizes(len(labels), train_size, validation_size)
    shuffled = create_rng(seed, RngDomain.SPLIT).permutation(len(labels))
    class_quantiles = np.empty(len(labels))
    for label in np.unique(labels):
        is_in_class = labels[shuffled] == label
        class_quantiles[is_in_class] = (np.arange(is_in_class.sum()) + 0.5) / is_in_class.sum()
    order = shuffled[np.argsort(class_quantiles, kind="stable")].astype(np.int64)
    return order[validation_size : validation_size + train_size], order[:validation_size]


def resplit_dataset(dataset: ImageDataset, seed: int) -> ImageDataset:
    """Return the images of `dataset` in training and test sets of the same sizes, stratified and shuffled by `seed`."""
    pixels = np.concatenate([dataset.train.pixels, dataset.test.pixels])
    labels = np.concatenate([dataset.train.labels, dataset.test.labels])
    train, test = (
        LabelledImages(pixels[indices], labels[indices])
        for indices in compute_split_indices(labels, seed, None, len(dataset.test.labels))
    )
    return ImageDataset(train, test)
