"""Compute a recipe's probe: the losses and hyperparameters of a few training steps on synthetic images.

The probe changes if the behaviour of the code changes, and not if the code is only refactored.
"""

from contextlib import suppress
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.data.labelled_images import ImageDataset, LabelledImages
from cnnrepro.data.resident import Resident
from cnnrepro.global_rng import preserve_host_rngs
from cnnrepro.models.layers import Shape
from cnnrepro.recipe import Recipe, is_callable_reference
from cnnrepro.seeding import RngDomain, create_rng
from cnnrepro.training.execution import Execution
from cnnrepro.training.fallbacks import FORMAT_ERRORS
from cnnrepro.training.float64_mode import Float64Mode
from cnnrepro.training.loop import Trainer
from cnnrepro.training.probe_recipe import PROBE_OVERRIDES, build_probe_recipe
from cnnrepro.training.schedules import build_schedule, compute_step_learning_rate
from cnnrepro.training.searches import INVERSE_GOLDEN_RATIO

TEST_IMAGE_COUNT = 4
CPU = torch.device("cpu")


def _generate_images(shape: Shape, class_count: int, image_count: int) -> LabelledImages:
    """Return seeded random images, so that a probe needs no download. The last class always occurs."""
    channels, height, width = shape
    pixels = create_rng(image_count, RngDomain.PROBE).randint(
        256, size=(image_count, height, width, channels), dtype=np.uint8
    )
    return LabelledImages(pixels, (class_count - 1 - np.arange(image_count, dtype=np.int64)) % class_count)


def _use_fixed_dropout_mask(dropout: nn.Dropout) -> None:
    """Make `dropout` drop the same fraction at fixed indices, because random masks differ between platforms."""
    drop_probability, dropout.p = dropout.p, 0.0

    def apply_mask(_layer: nn.Module, _inputs: object, outputs: Tensor) -> Tensor:
        indices = torch.arange(outputs.numel(), dtype=outputs.dtype).view(outputs.shape)
        mask = indices * INVERSE_GOLDEN_RATIO % 1 >= drop_probability
        return outputs * mask / (1 - drop_probability) if dropout.training else outputs

    dropout.register_forward_hook(apply_mask)


@cache
def _run_probe_recipe(recipe_json: str, shape: Shape, class_count: int) -> tuple[float, ...]:
    """Train the probe recipe, and return its losses, hyperparameters and parameter count.

    A user's code that raises in float64 is run with its float32 values widened, and failing that in float32.
    """
    recipe = Recipe.model_validate_json(recipe_json)
    with preserve_host_rngs():
        if not recipe.list_callables():
            return _train_probe_recipe(recipe, shape, class_count, torch.float64)
        with suppress(*FORMAT_ERRORS):
            return _train_probe_recipe(recipe, shape, class_count, torch.float64)
        with suppress(Exception), Float64Mode():
            return _train_probe_recipe(recipe, shape, class_count, torch.float64)
        return _train_probe_recipe(recipe, shape, class_count, torch.float32)


def _train_probe_recipe(recipe: Recipe, shape: Shape, class_count: int, dtype: torch.dtype) -> tuple[float, ...]:
    image_count = PROBE_OVERRIDES["train_images"] + PROBE_OVERRIDES["validation_images"]
    train = _generate_images(shape, class_count, image_count)
    data = Resident(ImageDataset(train, _generate_images(shape, class_count, TEST_IMAGE_COUNT)), CPU)
    # Built-in code takes the tuned path, which changes only rounding. A user's code may be unable to take it.
    trainer = Trainer(recipe, data, seed=0, execution=Execution(CPU, dtype, fused=not recipe.list_callables()))
    trainer.curve_recorder.split_names = ("validation",)  # the only curve in a probe
    for layer in trainer.state.model.modules():
        if isinstance(layer, nn.Dropout) and layer.p:
            _use_fixed_dropout_mask(layer)
    while not trainer.is_done:
        trainer.run_epoch()
    outcome = trainer.finish_training().outcome
    epoch_log = outcome.curves.epochs
    scores = (outcome.train, outcome.get_validation_score(), outcome.test, *outcome.corrupted.values())
    values = (*outcome.curves.validation.loss, *epoch_log.learning_rate, *epoch_log.penalty, *epoch_log.smoothed_loss)
    return (*values, *(score.loss for score in scores), float(outcome.parameters))


def _summarise_user_schedule(recipe: Recipe) -> list[float]:
    """Return two weighted means of the whole run's learning rates, which a few training steps would not reveal."""
    schedule = build_schedule(recipe)
    rates = np.array([compute_step_learning_rate(recipe, schedule, step) for step in range(schedule.steps)])
    return [float(rates.mean()), float((rates * np.linspace(0, 1, len(rates))).mean())]


def compute_probe_for_shape(recipe: Recipe, shape: Shape, class_count: int) -> list[float]:
    """Return the probe of `recipe` for images of `shape` (C, H, W), computed on the CPU in float64."""
    return list(_run_probe_recipe(build_probe_recipe(recipe).model_dump_json(), shape, class_count))


def validate_training(recipe: Recipe) -> None:
    """Train the probe recipe of `recipe` in float32, as a CPU run would, so that any error is raised early."""
    dataset_info = get_dataset_info(recipe.dataset)
    with preserve_host_rngs():
        _train_probe_recipe(build_probe_recipe(recipe), dataset_info.shape, len(dataset_info.classes), torch.float32)
    if is_callable_reference(recipe.schedule):
        _summarise_user_schedule(recipe)


def compute_probe(recipe: Recipe) -> list[float]:
    """Return the probe of `recipe` for the image shape and class count of its dataset."""
    dataset_info = get_dataset_info(recipe.dataset)
    probe = compute_probe_for_shape(recipe, dataset_info.shape, len(dataset_info.classes))
    return probe + _summarise_user_schedule(recipe) if is_callable_reference(recipe.schedule) else probe
