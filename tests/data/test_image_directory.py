import hashlib
import json
import os
import shutil

import pytest
from PIL import Image

from cnnrepro.data import image_directory, image_files
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.data.description import describe_dataset
from cnnrepro.data.loading import load
from cnnrepro.errors import StudyError


def write_images(directory, shades):
    """Write one uniform image for each of `shades`, so that any pixel identifies its file."""
    directory.mkdir(parents=True, exist_ok=True)
    for shade in shades:
        image = Image.new("L", (5 + shade, 40), shade).convert(("L", "RGB", "RGBA")[shade % 3])
        image.save(directory / f"{shade:03}.{('png', 'PNG', 'tif')[shade % 3]}")


def load_shades_and_labels(name):
    """Return the shades and labels of the training split, and of the test split, of the dataset `name`."""
    data = load(name)
    return [(split.pixels[:, 0, 0, 0].tolist(), split.labels.tolist()) for split in (data.train, data.test)]


@pytest.fixture
def root(tmp_path):
    write_images(tmp_path / "my 照片/caf\u00e9", range(5))
    write_images(tmp_path / "my 照片/train", range(10, 20))
    return tmp_path / "my 照片"


def test_last_fifth_of_each_class_is_test_split(root):
    dataset_info = get_dataset_info(f"folder:{root}")
    assert (dataset_info.title, dataset_info.classes, dataset_info.train_size, dataset_info.test_size) == (
        "my 照片",
        ("café", "train"),
        12,
        3,
    )
    assert load_shades_and_labels(dataset_info.name) == [
        ([0, 1, 2, 3, *range(10, 18)], [0] * 4 + [1] * 8),
        ([4, 18, 19], [0, 1, 1]),
    ]


@pytest.mark.parametrize(("suffix", "size"), [("", (32, 32)), ("@8x12", (8, 12))])
def test_dataset_name_suffix_sets_image_size(root, suffix, size):
    assert get_dataset_info(f"folder:{root}{suffix}").shape == (3, *size)
    assert load(f"folder:{root}{suffix}").test.pixels.shape == (3, *size, 3)


def test_train_and_test_directories_define_splits(tmp_path):
    for directory, shade in {"Train/a": 1, "Train/b/more": 2, "test/a": 3, "test/b": 4, "val/a": 5}.items():
        write_images(tmp_path / directory, [shade])
    assert load_shades_and_labels(f"folder:{tmp_path}") == [([1, 2], [0, 1]), ([3, 4], [0, 1])]


def test_unrelated_files_duplicates_and_unicode_form_do_not_change_dataset(root, tmp_path):
    copied_root = shutil.copytree(root, tmp_path / "copy")
    (copied_root / "caf\u00e9").rename(copied_root / "cafe\u0301")
    for ignored_name in (".DS_Store", "train/._010.png", "train/Thumbs.db", "notes/a.txt", "__MACOSX/train/a.png"):
        (copied_root / ignored_name).parent.mkdir(parents=True, exist_ok=True)
        (copied_root / ignored_name).write_text("not an image")
    write_images(copied_root, [99])
    shutil.copyfile(copied_root / "train/012.png", copied_root / "train/copy of 012.png")
    assert load_shades_and_labels(f"folder:{copied_root}") == load_shades_and_labels(f"folder:{root}")
    assert get_dataset_info(f"folder:{copied_root}").fingerprint == get_dataset_info(f"folder:{root}").fingerprint


def test_fingerprint_depends_on_content_labels_and_size(root):
    fingerprints = [get_dataset_info(f"folder:{root}").fingerprint, get_dataset_info(f"folder:{root}@8x8").fingerprint]
    Image.new("L", (3, 3), 200).save(root / "train/012.png")
    fingerprints.append(get_dataset_info(f"folder:{root}").fingerprint)
    (root / "train/012.png").rename(root / "café/012.png")
    fingerprints.append(get_dataset_info(f"folder:{root}").fingerprint)
    assert len(set(fingerprints)) == 4


@pytest.mark.parametrize(
    ("suffix", "cause"),
    [
        ("/absent", "names no directory"),
        ("/train", "one per class"),
        ("@0x5", "size 0×5; both sides must be positive"),
        ("@9999x9999", "than 7 images"),
    ],
)
def test_invalid_dataset_name_is_rejected(root, suffix, cause):
    with pytest.raises(StudyError, match=cause):
        get_dataset_info(f"folder:{root}{suffix}")


@pytest.mark.parametrize(
    ("invalidate", "cause"),
    [
        (lambda root: write_images(root / "single", [50]), "'single' .* needs an image to train on"),
        (lambda root: write_images(root / "café", [12]), r"train/012\.png is a copy of .*café/012\.png"),
        (lambda root: (root / "café").rename(root / "test"), "must each contain a directory per class"),
        (lambda root: (root / "train/phone.HEIC").write_text("?"), r"Cannot read the image .*phone\.HEIC"),
        (lambda root: (root / "train/link.png").symlink_to("gone"), r"Cannot read .*link\.png"),
    ],
)
def test_invalid_directory_content_is_rejected(root, invalidate, cause):
    invalidate(root)
    with pytest.raises(StudyError, match=cause):
        load(f"folder:{root}")


def test_image_count_limit_is_exact(root, monkeypatch):
    monkeypatch.setattr(image_directory, "MAX_IMAGES", 15)
    assert get_dataset_info(f"folder:{root}").train_size == 12
    write_images(root / "train", [20])
    with pytest.raises(StudyError, match="more than 15 images"):
        get_dataset_info(f"folder:{root}")


def test_fingerprint_of_eight_bit_images_has_the_released_definition(root):
    first_class, second_class = (
        [[hashlib.sha256(path.read_bytes()).hexdigest(), label] for path in sorted((root / name).iterdir())]
        for label, name in enumerate(["café", "train"])
    )
    splits = [first_class[:4] + second_class[:8], first_class[4:] + second_class[8:]]
    expected = hashlib.sha256(json.dumps([[32, 32], ["café", "train"], splits]).encode()).hexdigest()[:16]
    assert get_dataset_info(f"folder:{root}").fingerprint == expected


def test_description_gives_counts_classes_and_layout(tmp_path):
    for shade, directory in enumerate(["train/a", "train/a", "train/b", "val/a", "val/b", "test"]):
        write_images(tmp_path / "pets" / directory, [shade])
    assert describe_dataset(f"folder:{tmp_path}") == (
        f"folder:{tmp_path}: 3 training and 2 test images in 2 classes (a, b); layout pets/train/CLASS/ for training "
        "and pets/val/CLASS/ for test; 1 left out as duplicates or outside that layout"
    )
    assert describe_dataset("mnist") == (
        "mnist: 60,000 training and 10,000 test images in 10 classes (0, 1, 2, 3, 4, 5, 6, 7, 8, 9)"
    )


@pytest.mark.parametrize(
    ("invalidate", "cause"),
    [
        (lambda root: (root / "train/again").symlink_to(root), "again is a symbolic link loop"),
        (lambda root: (root / "train/up").symlink_to(root.parent), "symbolic link loop"),
        (lambda root: root.joinpath(*["a"] * 33).mkdir(parents=True), "more than 32 directories deep"),
        (lambda root: os.mkfifo(root / "train/pipe.png"), r"pipe\.png: it is a broken link or a special file"),
        (lambda root: (root / "train/big.pgm").write_bytes(b"P5 20000 20000 255 "), "too large.*limit of 178956970"),
    ],
)
def test_directory_beyond_a_limit_is_rejected_before_decoding(root, invalidate, cause):
    invalidate(root)
    with pytest.raises(StudyError, match=cause):
        get_dataset_info(f"folder:{root}")


def test_linked_directories_are_followed_without_exponential_work(root, tmp_path, monkeypatch):
    expected = get_dataset_info(f"folder:{root}").fingerprint
    (root / "train").symlink_to((root / "train").rename(tmp_path / "elsewhere"))
    directory = root / "empty"
    for depth in range(25):
        directory.mkdir()
        for name in "ab":
            (directory / name).symlink_to(tmp_path / str(depth))
        directory = tmp_path / str(depth)
    directory.mkdir()
    monkeypatch.setattr(image_files, "MAX_ENTRIES", 68)  # 15 images, 3 directories and 50 links
    assert get_dataset_info(f"folder:{root}").fingerprint == expected
    (root / "notes.txt").touch()
    with pytest.raises(StudyError, match="more than 68 files and directories"):
        get_dataset_info(f"folder:{root}")
