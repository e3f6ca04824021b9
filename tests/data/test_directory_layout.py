"""The classes and splits that are inferred from an image directory's paths."""

import random
from pathlib import Path

import pytest

from cnnrepro.data.directory_layout import infer_layout
from cnnrepro.data.image_directory import scan_directory
from cnnrepro.errors import StudyError

SPLIT_NAMES = [
    ("train", "test", "val"),
    ("Training", "Testing", "Validation"),
    ("seg_train", "seg_test", "seg_valid"),
    ("training_set", "test_set", "validation_set"),
    ("TrainData", "TestData", "DevData"),
    ("asl alphabet train", "asl alphabet test", "asl alphabet eval"),
]
CLASS_NAMES = ["cat", "Dog", "café", "猫", "007", "test_tube", "bullet_train", "sea lion"]


def infer_from_directories(directories):
    """Return the layout of a dataset with one image in each of the space-separated `directories`."""
    paths = [f"{directory}/0.png" for directory in directories.split()]
    return infer_layout(Path("root"), [(tuple(path.split("/")), path) for path in paths])


@pytest.mark.parametrize("seed", range(60))
def test_generated_layout_gives_its_classes_and_splits(tmp_path, seed):
    rng = random.Random(seed)
    classes = ["bird", *rng.sample(CLASS_NAMES, rng.randint(1, 3))]
    change_case = rng.choice([str, str.lower, str.upper]) if seed % 6 != 4 else str  # TrainData needs its capitals
    train_name, test_name, validation_name = map(change_case, SPLIT_NAMES[seed % 6])
    wrapper = rng.choice(["", "archive/", "archive/archive/"])
    template = wrapper + rng.choice(["{split}/{name}", "{split}/{split}/{name}", "{name}/{split}"])
    test_names = rng.choice([[test_name], [validation_name], [test_name, validation_name]])

    def write_file(relative_path):
        (path := tmp_path / relative_path).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(relative_path, encoding="utf-8")
        return path

    expected = {}
    for split in (train_name, *test_names):
        for label, name in enumerate(sorted(classes)):
            directory = template.format(split=split, name=name)
            for index in range(rng.randint(1, 3)):
                expected.setdefault(split, []).append((write_file(f"{directory}/{index}.jpg"), label))
            write_file(rng.choice([f"__MACOSX/{directory}/0.jpg", f"{directory}/._0.jpg", f"{directory}/Thumbs.db"]))
    write_file(rng.choice(["preview.png", f"{wrapper}.thumbnails/0.png", f"{wrapper}docs/README.txt"]))
    if template.endswith("{name}"):
        unlabelled_name = rng.choice(["seg_pred/seg_pred", f"{test_name}/images"])
        write_file(f"{wrapper}{'predict' if test_name in test_names else unlabelled_name}/0.jpg")

    listing = scan_directory(f"folder:{tmp_path}")

    assert listing.classes == tuple(sorted(classes))
    assert (listing.train, listing.test) == (expected[train_name], expected[test_names[0]])


@pytest.mark.parametrize(
    ("directories", "expected_train", "expected_test"),
    [
        ("car train", "car train", None),
        ("freight_train passenger_train", "freight_train passenger_train", None),
        ("test_negative test_positive", "test_negative test_positive", None),
        ("bullet_train car test_tube", "bullet_train car test_tube", None),
        ("cat/in cat/out dog/in dog/out", "cat/in cat/out dog/in dog/out", None),
        ("resting/a training/b", "resting/a training/b", None),
        ("PetImages/Cat PetImages/Dog", "PetImages/Cat PetImages/Dog", None),
        ("train/a train/b", "train/a train/b", None),
        ("train/a train/b test", "train/a train/b", None),
        ("train/a train/b test/unknown valid/a valid/b", "train/a train/b", "valid/a valid/b"),
        ("train/Cat train/Dog test/cat test/dog", "train/Cat train/Dog", "test/cat test/dog"),
        ("train/a train/b train_aug/a test/a test/b test_hard/a extra/c", "train/a train/b", "test/a test/b"),
        ("train/car train/train test/car test/train", "train/car train/train", "test/car test/train"),
    ],
)
def test_layout_selects_directories(directories, expected_train, expected_test):
    layout = infer_from_directories(directories)
    train, test = (
        split and " ".join(path.parent.as_posix() for paths in split.values() for path in paths)
        for split in (layout.train, layout.test)
    )
    assert (train, test) == (expected_train, expected_test)


@pytest.mark.parametrize(
    ("directories", "cause"),
    [
        ("train valid test", "test/, train/, valid/ are splits, and must each contain a directory per class"),
        ("seg_train seg_test", "but seg_train/ has none"),
        ("train/images test/images", "but train/images/ has none"),
        ("train/a train/b test/a", "only train/ has b"),
        ("train/a train/b test/a test/c", "only train/ has b, and only test/ has c"),
        ("Training/a Training/b Holdout/a Holdout/b", "no test split is beside it, only Holdout/"),
        ("Learn/a Learn/b Test/a Test/b", "Learn/, Test/ look like splits, but none is named train"),
        ("train_1/a train_1/b train_2/a train_2/b test/a test/b", "train_1/, train_2/ are all named as train splits"),
        ("pets/train/a pets/train/b pets/test/a pets/test/b samples", "If pets/ is the dataset, name it instead"),
        ("big/train/a big/train/b big/test/a small/train/a small/train/b small/test/a", "big/ contains splits"),
        ("cat/train cat/test dog/train", "not classes that each contain the same splits"),
        ("train/images train/masks test/images test/masks", "train/images/ beside train/masks/"),
        ("covid/images covid/masks normal/images normal/masks", "segmentation"),
    ],
)
def test_unsupported_layout_is_named(directories, cause):
    with pytest.raises(StudyError, match=f"Cannot use the layout of root: .*{cause}"):
        infer_from_directories(directories)
