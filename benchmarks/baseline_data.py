"""The baseline script's input pipeline: `DataLoader`s over per-image torchvision transforms."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms
from torchvision.datasets import ImageFolder

from cnnrepro.data import image_directory
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.data.labelled_images import LabelledImages
from cnnrepro.data.loading import load
from cnnrepro.data.splits import compute_split_indices
from cnnrepro.recipe import Recipe
from cnnrepro.training.batches import STATISTICS_IMAGE_COUNT, Batch
from cnnrepro.training.curve_recorder import CURVE_TRAIN_IMAGE_COUNT, CURVE_VALIDATION_IMAGE_COUNT
from cnnrepro.training.online_search import TRIAL_IMAGE_COUNT

EVALUATION_BATCH_SIZE = 256
IMAGENET_STATISTICS = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
CORRUPTIONS = [
    lambda image: (image + 0.05 * torch.randn_like(image)).clamp(0, 1),
    lambda image: (image + 0.1 * torch.randn_like(image)).clamp(0, 1),
    transforms.GaussianBlur(5, 0.5),
    transforms.GaussianBlur(7, 1.0),
]


class InMemoryImages:
    """Converts one of `images` to PIL on each access, as torchvision's CIFAR-10 and MNIST do."""

    def __init__(self, images: LabelledImages) -> None:
        self.pixels, self.targets = images.pixels, images.labels

    def __getitem__(self, index: int) -> tuple[Image.Image, int]:
        return Image.fromarray(self.pixels[index].squeeze()), int(self.targets[index])


class BaselineData(NamedTuple):
    """The training and the test images, each an `InMemoryImages` or an `ImageFolder`."""

    train: Any
    test: Any

    @classmethod
    def from_name(cls, name: str) -> Self:
        """Return the dataset `name`. A directory must have `train` and `test` subdirectories."""
        if name.startswith(image_directory.PREFIX):
            root = Path(name.removeprefix(image_directory.PREFIX).rpartition("@")[0])
            resize = transforms.Resize(get_dataset_info(name).shape[1:])
            return cls(ImageFolder(root / "train", resize), ImageFolder(root / "test", resize))
        dataset = load(name)
        return cls(InMemoryImages(dataset.train), InMemoryImages(dataset.test))


class TransformedImages(Dataset[tuple[Tensor, int]]):
    """The `images` at `indices`, each transformed on access."""

    def __init__(self, images: Any, indices: NDArray[Any] | range, image_transforms: list[Callable[..., Any]]) -> None:
        self.images, self.indices, self.transform = images, indices, transforms.Compose(image_transforms)

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        image, label = self.images[self.indices[index]]
        return self.transform(image), label


def standardise_image(image: Tensor) -> Tensor:
    """Scale one image to zero mean and unit variance, with a lower bound on the divisor."""
    return (image - image.mean()) / image.std().clamp(min=image.numel() ** -0.5)


class BaselineLoaders:
    """The loaders for training, search trials, curve points and the final evaluation of one seed."""

    def __init__(self, recipe: Recipe, data: BaselineData, seed: int, worker_count: int, *, pin_memory: bool) -> None:
        train, validation = compute_split_indices(
            np.asarray(data.train.targets), seed, recipe.train_images, recipe.validation_images
        )
        statistics = IMAGENET_STATISTICS  # a script does not decode a directory only to compute these
        if isinstance(data.train, InMemoryImages):
            sample = data.train.pixels[train[:STATISTICS_IMAGE_COUNT]] / 255
            statistics = (sample.mean((0, 1, 2)).tolist(), sample.std((0, 1, 2)).tolist())
        standardise_channels = transforms.Normalize(*statistics)
        standardise = standardise_image if recipe.standardise == "image" else standardise_channels
        augmentations = [transforms.RandomCrop(recipe.crop, recipe.padding or None)] if recipe.crop else []
        augmentations += [transforms.RandomHorizontalFlip()] if recipe.flip else []
        augmentations += [transforms.ColorJitter(recipe.brightness / 255, recipe.contrast)] if recipe.contrast else []
        evaluation_transforms = [*([transforms.CenterCrop(recipe.crop)] if recipe.crop else []), transforms.ToTensor()]
        options: dict[str, Any] = {
            "num_workers": worker_count,
            "persistent_workers": worker_count > 0,
            "pin_memory": pin_memory,
        }
        if worker_count:  # Python's default start method is slower, which would inflate the baseline's time
            options["multiprocessing_context"] = "fork"

        def build_loader(images: Any, indices: NDArray[Any] | range, *corruptions: Any) -> DataLoader[Any]:
            dataset = TransformedImages(images, indices, [*evaluation_transforms, *corruptions, standardise])
            return DataLoader(dataset, EVALUATION_BATCH_SIZE, **options)

        augmented = TransformedImages(data.train, train, [*augmentations, transforms.ToTensor(), standardise])
        test_indices = range(len(data.test.targets))
        self.train_image_count = len(train)
        self.train: DataLoader[Any] = DataLoader(augmented, recipe.batch_size, shuffle=True, **options)
        self.test = build_loader(data.test, test_indices)
        self.trial = build_loader(data.train, validation[-TRIAL_IMAGE_COUNT:])
        self.curves = [build_loader(data.train, train[:CURVE_TRAIN_IMAGE_COUNT])]
        self.final = [self.test, build_loader(data.train, train)]
        if len(validation):
            self.curves.append(build_loader(data.train, validation[:CURVE_VALIDATION_IMAGE_COUNT]))
            self.final.append(build_loader(data.train, validation))
        self.final += [
            build_loader(data.test, test_indices, corruption) for corruption in CORRUPTIONS if recipe.robustness
        ]


def move_batch(device: torch.device, batch: Batch) -> Batch:
    return batch[0].to(device, non_blocking=True), batch[1].to(device, non_blocking=True)
