import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnnrepro.data.labelled_images import ImageDataset, LabelledImages
from cnnrepro.data.splits import compute_split_indices, resplit_dataset
from cnnrepro.errors import StudyError

LABELS = np.repeat([0, 1, 2], [100, 60, 40])


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 1000), st.integers(2, 100), st.integers(1, 100))
def test_splits_are_disjoint_and_stratified(seed, train_size, validation_size):
    train, validation = compute_split_indices(LABELS, seed, train_size, validation_size)
    assert (len(train), len(validation), len({*train, *validation})) == (
        train_size,
        validation_size,
        len(train) + len(validation),
    )
    for indices in (train, validation, train[: train_size // 2]):
        assert np.bincount(LABELS[indices], minlength=3) == pytest.approx(
            len(indices) * np.array([0.5, 0.3, 0.2]), abs=2
        )


def test_default_training_split_is_all_images_outside_validation():
    assert sorted(np.concatenate(compute_split_indices(LABELS, 0, None, 30))) == list(range(200))


def test_smaller_training_split_is_prefix_of_larger_with_same_validation():
    small, validation = compute_split_indices(LABELS, 3, 20, 30)
    large, same_validation = compute_split_indices(LABELS, 3, 100, 30)
    assert small.tolist() == large[:20].tolist()
    assert validation.tolist() == same_validation.tolist()


def test_different_seeds_give_different_splits():
    assert set(compute_split_indices(LABELS, 0, 20, 30)[0]) != set(compute_split_indices(LABELS, 1, 20, 30)[0])


@pytest.mark.parametrize(("train", "validation"), [(171, 30), (None, 199), (None, 500)])
def test_split_sizes_exceeding_image_count_are_rejected(train, validation):
    with pytest.raises(StudyError, match=f"{validation} validation images from 200"):
        compute_split_indices(LABELS, 0, train, validation)


def test_resplit_dataset_is_a_seeded_stratified_partition_that_keeps_labels():
    pixels = np.arange(200, dtype=np.uint8).reshape(-1, 1, 1, 1)
    dataset = ImageDataset(LabelledImages(pixels[:150], LABELS[:150]), LabelledImages(pixels[150:], LABELS[150:]))
    resplit, repeated, reseeded = (resplit_dataset(dataset, seed) for seed in (0, 0, 1))
    assert sorted([*resplit.train.pixels.flat, *resplit.test.pixels.flat]) == list(range(200))
    assert np.bincount(resplit.test.labels).tolist() == [25, 15, 10]
    for split in (resplit.train, resplit.test):
        assert split.labels.tolist() == LABELS[split.pixels.ravel()].tolist()
    assert set(repeated.test.pixels.flat) == set(resplit.test.pixels.flat) != set(reseeded.test.pixels.flat)
