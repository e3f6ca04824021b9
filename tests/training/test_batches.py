"""Tests of shuffling, augmentation and standardisation in `BatchLoader`."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.random import RandomState

from cnnrepro.data import resident
from cnnrepro.data.labelled_images import ImageDataset, LabelledImages
from cnnrepro.data.resident import Resident
from cnnrepro.training.batches import BatchLoader
from cnnrepro.training.execution import Execution
from tests.helpers import tiny


def collect_epoch(loader, step_count):
    images, labels = zip(*loader.iter_training_batches(RandomState(0), step_count), strict=True)
    return torch.cat(images), torch.cat(labels)


def test_training_batches_contain_each_image_once_with_its_label():
    loader = BatchLoader(tiny.make_recipe(batch_size=3, train_images=29), tiny.make_device_dataset(), 0, tiny.FLOAT32)
    images, labels = collect_epoch(loader, 10)
    batch_indices, train_indices = (
        (images[:, None] == loader.prepare_images(loader.train)).flatten(2).all(2).nonzero().T
    )
    assert batch_indices.tolist() == sorted(train_indices.tolist()) == list(range(29)) != train_indices.tolist()
    assert torch.equal(labels, loader.train.gather_labels()[train_indices])


def test_training_batches_are_independent_of_chunk_size(monkeypatch):
    loader = BatchLoader(tiny.make_recipe(tiny.AUGMENTED, batch_size=4), tiny.make_device_dataset(), 0, tiny.FLOAT64)
    expected = collect_epoch(loader, 7)
    monkeypatch.setattr(Execution, "batches_per_chunk", 64)
    torch.testing.assert_close(collect_epoch(loader, 7), expected)
    assert expected[0].shape == (28, 3, 6, 6)


def test_channel_standardisation_uses_only_training_images():
    test = tiny.make_images(12)
    data = Resident(ImageDataset(tiny.make_images(40), replace(test, pixels=test.pixels * 0)), tiny.CPU)
    loader = BatchLoader(tiny.make_recipe(), data, 0, tiny.FLOAT64)
    std, mean = torch.std_mean(loader.prepare_images(loader.train), dim=(0, 2, 3))
    assert [*std.tolist(), *mean.tolist()] == pytest.approx([1, 1, 1, 0, 0, 0], abs=1e-9)
    assert loader.prepare_images(loader.test).max() < -1


def build_pixel_mean_loader(**settings):
    return BatchLoader(
        tiny.make_recipe(settings, standardise="pixel-mean"), tiny.make_device_dataset(), 0, tiny.FLOAT64
    )


def compute_expected_images(loader, subset):
    """Return the images of `subset` as (N, H, W, C), minus the training split's mean image and divided by 255."""
    return (subset.gather_pixels().numpy() - loader.train.gather_pixels().numpy().mean(0)) / 255


@pytest.mark.parametrize("chunk_elements", [1, 1000, resident.MEAN_CHUNK_ELEMENTS])
def test_pixel_mean_in_evaluation_is_subtracted_before_centre_crop(monkeypatch, chunk_elements):
    monkeypatch.setattr(resident, "MEAN_CHUNK_ELEMENTS", chunk_elements)
    loader = build_pixel_mean_loader(crop=6)
    expected = compute_expected_images(loader, loader.test)[:, 1:7, 1:7]
    np.testing.assert_allclose(loader.prepare_images(loader.test).permute(0, 2, 3, 1), expected, atol=1e-14)


@pytest.mark.parametrize(("padding", "flip"), [(0, False), (2, True)])
def test_pixel_mean_in_training_is_subtracted_before_augmentation(padding, flip):
    loader = build_pixel_mean_loader(padding=padding, flip=flip)
    images = torch.cat([images for images, _ in loader.iter_training_batches(np.random.RandomState(0), 4)])
    rng = np.random.RandomState(0)
    centred = compute_expected_images(loader, loader.train)[rng.permutation(len(loader.train))]
    padded = np.pad(centred, [(0, 0), (padding, padding), (padding, padding), (0, 0)])
    parameters = loader.augmentation.sample_parameters(rng, len(loader.train))[:, :3].astype(int)
    expected = [
        image[top : top + 8, left : left + 8][:, :: -1 if is_flipped else 1]
        for image, (top, left, is_flipped) in zip(padded, parameters, strict=True)
    ]
    np.testing.assert_allclose(images.permute(0, 2, 3, 1), expected, atol=1e-14)


def test_single_channel_batches_on_mps_have_contiguous_strides():
    pixels = np.random.default_rng(0).integers(256, size=(8, 6, 6, 1), dtype=np.uint8)
    images = LabelledImages(pixels, np.arange(8) % 2)
    recipe = tiny.make_recipe(train_images=6, validation_images=2, crop=None)
    loader = BatchLoader(recipe, Resident(ImageDataset(images, images), tiny.CPU), 0, tiny.FLOAT32)
    loader.execution = Execution(torch.device("mps"))  # the images stay on the CPU
    assert loader.prepare_images(loader.test).stride() == (36, 36, 6, 1)
