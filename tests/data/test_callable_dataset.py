import random
import sys
from types import ModuleType

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import ChainDataset, DataLoader, IterableDataset, Subset, TensorDataset, random_split
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from cnnrepro.data import callable_dataset
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.data.loading import load
from cnnrepro.errors import StudyError
from tests.helpers.tiny import make_images
from tests.helpers.user_images import CLASS_NAMES, write_image_directory

NAME = "user_data:build"
TRAIN, TEST = make_images(40, (3, 6, 5)), make_images(12, (3, 6, 5))
TO_FLOAT = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])


@pytest.fixture
def declare_dataset(monkeypatch):
    """Return a function that makes `build` the callable of the dataset `NAME`, and returns its metadata."""
    module = ModuleType("user_data")
    monkeypatch.setitem(sys.modules, module.__name__, module)

    def declare_dataset(build):
        module.build = build
        callable_dataset.read_callable_dataset.cache_clear()
        return get_dataset_info(NAME)

    return declare_dataset


def make_pairs(convert_image=np.copy, convert_label=int):
    return [
        [
            (convert_image(pixels), convert_label(label))
            for pixels, label in zip(split.pixels, split.labels, strict=True)
        ]
        for split in (TRAIN, TEST)
    ]


def replace_item(item, split_index=0):
    splits = make_pairs()
    splits[split_index][3] = item
    return splits


class Stream(IterableDataset):
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return iter(self.items)


def make_tensor_dataset(split):
    return TensorDataset(torch.tensor(split.pixels).permute(0, 3, 1, 2), torch.tensor(split.labels))


@pytest.mark.parametrize(
    "build",
    [
        lambda: make_pairs(Image.fromarray),
        lambda: make_pairs(lambda pixels: Image.fromarray(pixels).convert("RGBA")),
        lambda: make_pairs(TO_FLOAT, torch.tensor),
        lambda: make_pairs(lambda pixels: pixels / 255, np.uint8),
        lambda: (make_tensor_dataset(TRAIN), make_tensor_dataset(TEST)),
        lambda: [ChainDataset([Stream(pairs)]) for pairs in make_pairs()],
    ],
    ids=["PIL", "RGBA", "float tensor", "float array", "TensorDataset", "IterableDataset"],
)
def test_every_representation_gives_the_same_pixels_and_fingerprint(declare_dataset, build):
    expected_info = declare_dataset(make_pairs)
    assert declare_dataset(build) == expected_info
    assert (expected_info.shape, expected_info.train_size, expected_info.test_size) == ((3, 6, 5), 40, 12)
    assert (expected_info.classes, expected_info.smoke_dataset) == (("0", "1", "2", "3"), "cifar10-sample")
    for split, expected in ((load(NAME).train, TRAIN), (load(NAME).test, TEST)):
        np.testing.assert_array_equal(split.pixels, expected.pixels, strict=True)
        np.testing.assert_array_equal(split.labels, expected.labels, strict=True)


@pytest.mark.parametrize("convert_image", [np.copy, torch.tensor, Image.fromarray])
def test_grey_images_have_one_channel_and_the_mnist_smoke_dataset(declare_dataset, convert_image):
    dataset_info = declare_dataset(lambda: make_pairs(lambda pixels: convert_image(pixels[..., 0])))
    assert (dataset_info.shape, dataset_info.smoke_dataset) == ((1, 6, 5), "mnist-sample")
    np.testing.assert_array_equal(load(NAME).train.pixels, TRAIN.pixels[..., :1])


def test_fingerprint_depends_on_every_pixel_and_label(declare_dataset):
    fingerprints = {declare_dataset(make_pairs).fingerprint}
    for split_index, split in enumerate((TRAIN, TEST)):
        changed_pixels = split.pixels[3].copy()
        changed_pixels[-1, -1, -1] ^= 1
        for item in ((changed_pixels, 3), (split.pixels[3], 0)):
            fingerprints.add(declare_dataset(lambda: replace_item(item, split_index)).fingerprint)  # noqa: B023
    assert len(fingerprints) == 5


@pytest.mark.parametrize(
    ("target_transform", "expected"), [(None, CLASS_NAMES), (lambda label: 3 - label, ("0", "1", "2", "3"))]
)
def test_class_names_are_kept_unless_labels_are_transformed(declare_dataset, tmp_path, target_transform, expected):
    write_image_directory(tmp_path)
    train, test = (ImageFolder(tmp_path / name, target_transform=target_transform) for name in ("train", "test"))
    assert declare_dataset(lambda: (Subset(train, range(0, 40, 2)), test)).classes == expected


def test_different_class_names_in_the_splits_are_rejected(declare_dataset, tmp_path):
    (write_image_directory(tmp_path) / "test" / "ant").rename(tmp_path / "test" / "elk")
    with pytest.raises(StudyError, match="differ from its test classes"):
        declare_dataset(lambda: (ImageFolder(tmp_path / "train"), ImageFolder(tmp_path / "test")))


def test_random_split_is_repeatable_and_leaves_the_global_generators_unchanged(declare_dataset):
    fingerprints = set()
    for seed in (1, 2):
        torch.manual_seed(seed)
        torch_state, python_state = torch.get_rng_state(), random.getstate()
        fingerprints.add(declare_dataset(lambda: random_split(make_pairs()[0], [20, 20])).fingerprint)
        assert torch.equal(torch.get_rng_state(), torch_state)
        assert random.getstate() == python_state
    assert len(fingerprints) == 1


def test_random_transform_is_rejected(declare_dataset, tmp_path):
    write_image_directory(tmp_path)
    with pytest.raises(StudyError, match=r"training item \d+ differs between two reads"):
        declare_dataset(lambda: [ImageFolder(tmp_path / name, v2.RandomHorizontalFlip()) for name in ("train", "test")])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: make_tensor_dataset(TRAIN), r"a pair \(train, test\) of datasets, but returned a TensorDataset"),
        (lambda: [DataLoader(pairs) for pairs in make_pairs()], "returned a DataLoader"),
        (lambda: (make_pairs()[0], []), "test set is empty"),
        (lambda: [make_pairs()[0]] * 2, "training and test images are identical"),
        (lambda: replace_item({"image": 0}), r"training item 3 is invalid: expected a pair \(image, label\)"),
        (lambda: replace_item(("a.png", 0)), "its image is a str"),
        (lambda: replace_item((TRAIN.pixels[0, :4], 0)), r"training item 3 has .* \(4, 5, 3\), but .* \(6, 5, 3\)"),
        (lambda: (make_pairs()[0], make_pairs(np.fliplr)[1][:1]), "no test image has the label 1"),
        (lambda: (make_pairs()[0], make_pairs(lambda pixels: pixels[1:])[1]), r"test item 0 has .* \(5, 5, 3\)"),
        (lambda: make_pairs(torch.tensor), r"shape \(6, 5, 3\), but a tensor must be \(C, H, W\)"),
        (lambda: make_pairs(lambda pixels: pixels / 128 - 1), "Remove any Normalize"),
        (lambda: make_pairs(lambda pixels: pixels * np.nan), "range from nan to nan"),
        (lambda: make_pairs(np.int64), "int64 pixels"),
        (lambda: replace_item((TRAIN.pixels[0], 256)), "label 256 .* at most 256 classes"),
        (lambda: replace_item((TRAIN.pixels[0], -1)), "label -1 is outside"),
        (lambda: replace_item((TRAIN.pixels[0], 1.5)), "label 1.5 is not an integer"),
        (lambda: make_pairs(convert_label=lambda label: label + 1), "no training image has the label 0"),
        (lambda: make_pairs(convert_label=lambda _: 0), "at least 2 classes"),
    ],
)
def test_invalid_dataset_is_rejected_with_its_name_and_cause(declare_dataset, build, message):
    with pytest.raises(StudyError, match=f"Cannot load the dataset '{NAME}': .*{message}"):
        declare_dataset(build)


def test_dataset_above_the_memory_limit_is_rejected(declare_dataset, monkeypatch):
    monkeypatch.setattr(callable_dataset, "MAX_PIXEL_BYTES", TRAIN.pixels.nbytes - 1)
    with pytest.raises(StudyError, match="more than 39 images"):
        declare_dataset(make_pairs)


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent_module:build", "No module named"), ("json:absent", "no attribute"), ("folder:build", "no directory")],
)
def test_unresolvable_name_is_rejected(name, message):
    with pytest.raises(StudyError, match=message):
        load(name)


@pytest.mark.parametrize("scale", [1, 16, 257])
def test_sixteen_bit_pil_images_are_scaled_by_the_bit_depth_of_the_dataset(declare_dataset, scale):
    grey = np.random.default_rng(0).integers(0, 256, (6, 4, 4), dtype=np.uint8)
    grey[1] //= 8  # a dark image must stay dark
    items = [(Image.fromarray(pixels.astype(np.uint16) * scale), index % 2) for index, pixels in enumerate(grey)]
    declare_dataset(lambda: (items[:4], items[4:]))
    np.testing.assert_array_equal(load(NAME).train.pixels, grey[:4, ..., None], strict=True)
