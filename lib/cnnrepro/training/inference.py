"""Rebuild a record's trained model with its preprocessing, and classify PIL images with it."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from cnnrepro.data import image_directory
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.data.image_decoding import convert_image
from cnnrepro.data.labelled_images import LabelledImages
from cnnrepro.data.loading import load
from cnnrepro.data.resident import DeviceSubset, Resident
from cnnrepro.data.value_ranges import ValueRanges
from cnnrepro.errors import StudyError
from cnnrepro.models.layers import get_logits
from cnnrepro.records.run import Record
from cnnrepro.records.store import Store
from cnnrepro.training.batches import BatchLoader
from cnnrepro.training.execution import Execution
from cnnrepro.training.model_builder import build_model_from_weights
from cnnrepro.training.state_files import load_state

CPU = torch.device("cpu")
CHECKED_IMAGE_COUNT = 64
MIN_AGREEMENT = 0.9  # the fraction of the checked images whose stored prediction the model must reproduce
LOGIT_TOLERANCE = 0.05  # relative to an image's largest absolute logit; the record may have been evaluated in bfloat16


@dataclass(frozen=True)
class TrainedModel:
    """A trained network with its preprocessing and class names.

    Attributes:
        network: The module, on the CPU in evaluation mode. It maps preprocessed images (N, C, H, W) to logits.
        classes: The class name of each logit.
    """

    network: nn.Module = field(repr=False)
    classes: tuple[str, ...]
    _loader: BatchLoader = field(repr=False)
    _value_ranges: ValueRanges = field(repr=False)

    def preprocess_image(self, image: Image.Image) -> Tensor:
        """Return the network's input (C, H, W): `image` resized to the dataset's shape, cropped and standardised."""
        if not isinstance(image, Image.Image):
            raise StudyError(f"image must be a PIL image, such as PIL.Image.open(path), not a {type(image).__name__}.")
        height, width, channel_count = self._loader.test.pixels.shape[1:]
        try:
            pixels = convert_image(image, (channel_count, height, width), self._value_ranges)
        except (OSError, ValueError) as error:
            raise StudyError(f"Cannot read the image ({error}).") from error
        subset = DeviceSubset.from_images(LabelledImages(pixels[None], np.zeros(1, np.int64)), CPU)
        return self._loader.prepare_images(subset)[0]

    @torch.no_grad()
    def compute_logits(self, image: Image.Image) -> Tensor:
        """Return the network's output for `image`, with one value for each of `classes`."""
        logits = get_logits(self.network(self.preprocess_image(image)[None]))
        return logits[0, : len(self.classes)]

    def classify_image(self, image: Image.Image) -> str:
        """Return the name of the class that the network predicts for `image`."""
        return self.classes[int(self.compute_logits(image).argmax())]


def load_model(record: Record, results_directory: Path, data_dir: Path | None, dataset: str | None) -> TrainedModel:
    """Return the trained model of `record`. `cnnrepro.load_model` documents the parameters."""
    if not isinstance(record, Record):
        raise StudyError(f"record must be an item of load_records(results_dir), not a {type(record).__name__}.")
    if record.outcome.diverged:
        raise StudyError(f"{record.label} diverged, so it has no trained model.")
    weights_path = Store.open_existing(results_directory).get_weights_path(record)
    if not weights_path.is_file():
        raise StudyError(
            f"{record.label} has no weights at {weights_path}. Only the results directory that trained a run has "
            "them, and the published records have none. Train it with `cnnrepro run` into a new results directory."
        )
    weights = load_state(weights_path)
    dataset = dataset or _find_moved_dataset(record, results_directory) or record.dataset
    classes = _get_validated_classes(record, dataset)
    images = load(dataset, data_dir)
    loader = BatchLoader(record.recipe, Resident(images, CPU), record.seed, Execution(CPU))
    try:
        with torch.random.fork_rng(devices=[]):  # building the network must not advance the caller's generator
            network = build_model_from_weights(loader, weights)
    except (KeyError, RuntimeError) as error:
        raise StudyError(
            f"Cannot load {weights_path} into model={record.recipe.model!r}: the network has changed ({error})."
        ) from error
    if _compute_agreement(network, loader, record) < MIN_AGREEMENT:
        raise StudyError(
            f"{weights_path} does not reproduce the predictions of {record.label}: "
            "the network's code has changed, or a later run has replaced the weights."
        )
    return TrainedModel(network, classes, loader, images.value_ranges)


def _find_moved_dataset(record: Record, results_directory: Path) -> str | None:
    """Return the name of the record's image directory if it is beside `results_directory`, where a move leaves it."""
    if not record.dataset.startswith(image_directory.PREFIX):
        return None
    path_parts = Path(record.dataset.removeprefix(image_directory.PREFIX)).parts
    for start in reversed(range(len(path_parts))):
        name = f"{image_directory.PREFIX}{results_directory.resolve().parent.joinpath(*path_parts[start:])}"
        with suppress(StudyError):
            if get_dataset_info(name).fingerprint == record.data:
                return name
    return None


def _get_validated_classes(record: Record, dataset: str) -> tuple[str, ...]:
    """Return the class names of `dataset`, or raise `StudyError` unless it has the fingerprint of `record`."""
    advice = f"The preprocessing of {record.label} needs its original images: name them with dataset=."
    try:
        dataset_info = get_dataset_info(dataset)
    except StudyError as error:
        raise StudyError(f"{error} {advice}") from error
    if dataset_info.fingerprint != record.data:
        raise StudyError(f"The images in {dataset} differ from those that the run trained on. {advice}")
    return dataset_info.classes


@torch.no_grad()
def _compute_agreement(network: nn.Module, loader: BatchLoader, record: Record) -> float:
    """Return the fraction of evenly spaced test images whose stored prediction has the largest logit, or nearly."""
    selection = slice(None, None, max(1, len(loader.test) // CHECKED_IMAGE_COUNT))
    logits = get_logits(network(loader.prepare_images(loader.test[selection])))
    stored_logits = logits.gather(1, torch.from_numpy(record.test_predictions[selection, None]))[:, 0]
    return float((logits.amax(1) - stored_logits <= LOGIT_TOLERANCE * logits.abs().amax(1)).float().mean())
