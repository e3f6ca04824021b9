"""A user's paper module for the CPU benchmark: torchvision's ResNet-18, from scratch, on a directory of JPEG files."""

import shutil
from pathlib import Path

from cnnrepro.data.loading import get_data_directory, load
from cnnrepro.papers.declaration import Arm, Paper
from cnnrepro.papers.settings import assumed

IMAGE_COUNT = 1000
IMAGES_PER_CLASS = 100
TRAIN_IMAGES_PER_CLASS = 80
SETTINGS = {
    "dataset": "corel1000",  # the benchmark replaces it by the result of `create_image_directory`
    "validation_images": 0,
    "model": "torchvision.models:resnet18",
    "flip": True,
    "optimiser": "sgd",
    "learning_rate": 0.01,
    "momentum": 0.9,
    "batch_size": 64,
    "epochs": 4,
}
DECLARED_SETTINGS = {name: assumed(value, "a common choice") for name, value in SETTINGS.items()}
PAPER = Paper(name="own-images", arms=(Arm("resnet18", "ResNet-18", DECLARED_SETTINGS, cpu_seeds=2),))


def create_image_directory(root: Path) -> str:
    """Copy Corel-1000's photographs to `root/SPLIT/CLASS/`, and return the name of that dataset at 64 × 96 pixels."""
    load("corel1000")  # fetches and verifies the files
    for index in range(IMAGE_COUNT):
        label, index_in_class = divmod(index, IMAGES_PER_CLASS)
        class_directory = root / ("train" if index_in_class < TRAIN_IMAGES_PER_CLASS else "test") / str(label)
        class_directory.mkdir(parents=True, exist_ok=True)
        shutil.copy(get_data_directory() / "image.orig" / f"{index}.jpg", class_directory)
    return f"folder:{root}@64x96"
