"""Recipes and synthetic datasets small enough to train in a fraction of a second."""

import io

import numpy as np
import pytest
import torch

from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.data.labelled_images import ImageDataset, LabelledImages
from cnnrepro.data.resident import Resident
from cnnrepro.papers.registry import PAPER_NAMES, get_paper
from cnnrepro.recipe import Recipe
from cnnrepro.training.execution import Execution
from cnnrepro.training.loop import Trainer

CPU = torch.device("cpu")
FLOAT32 = Execution(CPU)
FLOAT64 = Execution(CPU, torch.float64)
ARMS = [pytest.param(arm, id=f"{name}/{arm.name}") for name in PAPER_NAMES for arm in get_paper(name).arms]

BASE_SETTINGS = {
    "dataset": "tiny",
    "train_images": 28,  # three full batches and a partial one
    "validation_images": 8,
    "batch_size": 8,
    "epochs": 3,
    "trial_steps": 2,
}
PLAIN_CNN = {"model": "plain-cnn", "model.widths": (4, 6), "model.kernels": (3, 3), "model.hidden": (12,)}
SGD = {"optimiser": "sgd", "learning_rate": 0.02}
AUGMENTED = {"padding": 1, "crop": 6, "flip": True, "brightness": 30, "contrast": 0.5, "standardise": "image"}
SEARCHES = {"rate_search": True, "penalty_search": True, "penalty": 1.0, "penalty_per_image": True}
USER_CODE = "tests.helpers.tiny_callables"

# Together, these set every `Recipe` field to a non-default value.
FEATURE_SETTINGS = {
    "averaged": SGD
    | AUGMENTED
    | {"model": "factorized-lenet", "model.widths": (4,), "model.hidden": (12,)}
    | {"schedule": "staircase", "total_decay": 0.2, "penalty": 0.01, "l1_share": 0.5, "weight_average": 0.99},
    "searching": SGD | SEARCHES | {"model": "recurrent-cnn", "model.width": 4, "model.kernel": 3},
    "carried": PLAIN_CNN | SGD | SEARCHES | {"rate_search_interval": "carry"},
    "solved": {"model": "asymmetric-elm", "model.elm_units": 8, "model.hidden": 8, "readout": "least-squares"}
    | {"schedule": "cosine", "initialiser": "xavier"},
    "pca": PLAIN_CNN
    | {"initialiser": "pca", "initialised_layers": "convolutions", "pca_templates": 9, "pca_group": 2}
    | {"pca_truncation": 1.5, "epochs": None, "steps": 20, "batch_size": 4, "dense_curves": True},
    "fusion": {"model": "multiscale-fusion", "model.widths": (4,), "model.hidden": (8,), "robustness": True}
    | {"initialiser": "gaussian", "gaussian_std": 0.1, "penalised_layers": "hidden-dense", "weight_average": 0.5}
    | {"penalty": 0.1, "penalty_search": True, "search_cost": "training"},
    "control": PLAIN_CNN
    | {"initialiser": "pca", "pca_redraw": "all", "steps_on_test": True}
    | {"pca_group": 2, "pca_dense": True, "pca_norms_only": True},
    "residual": SGD
    | {"model": "cifar-resnet", "model.depth": 8, "standardise": "pixel-mean", "padding": 1, "flip": True}
    | {"momentum": 0.9, "nesterov": True, "weight_decay": 0.01, "validation_images": 0, "search_cost": "training"}
    | {"schedule": "multistep", "milestone_steps": (3, 6), "milestone_decay": 0.5},
    "decayed-adam": PLAIN_CNN | {"weight_decay": 0.01, "schedule": "multistep", "milestone_epochs": (1,)},
    "modern": PLAIN_CNN
    | {"optimiser": "adamw", "weight_decay": 0.1, "schedule": "cosine", "schedule_interval": "step", "warmup_steps": 3}
    | {"label_smoothing": 0.1, "cutout": 3, "mixup": 0.4},
    "user-data": PLAIN_CNN
    | {"schedule": f"{USER_CODE}:decay_inversely", "warmup_epochs": 1, "batch_transform": f"{USER_CODE}:DecayingNoise"},
    "user-step": PLAIN_CNN
    | {"optimiser": f"{USER_CODE}:build_grouped_optimiser", "loss": f"{USER_CODE}:AnnealedLoss", "schedule": "linear"}
    | {"initialiser": "keep"},
}


def make_recipe(settings=None, **changes):
    """Return `BASE_SETTINGS` updated by `settings` and `changes`. The default model is `PLAIN_CNN`."""
    settings = settings or {}
    return Recipe.from_settings(BASE_SETTINGS | ({} if "model" in settings else PLAIN_CNN) | settings | changes)


def make_images(image_count, shape=(3, 8, 8), classes=4):
    """Return images of noise added to one pattern per class, so that the classes are learnable."""
    channels, height, width = shape
    patterns = np.random.default_rng(0).integers(128, size=(classes, height, width, channels))
    labels = np.arange(image_count) % classes
    noise = np.random.default_rng(image_count).integers(128, size=(image_count, height, width, channels))
    return LabelledImages((patterns[labels] + noise).astype(np.uint8), labels)


def make_device_dataset(device=CPU):
    """Return 40 training and 12 test images on `device`."""
    return Resident(ImageDataset(make_images(40), make_images(12)), device)


def shrink_arm(arm):
    """Return the arm's recipe reduced to one full and one partial batch, and images of its dataset's shape."""
    full_recipe = arm.build_recipe("full")
    shape = get_dataset_info(full_recipe.dataset).shape
    overrides = {"train_images": 5, "validation_images": 2, "batch_size": 3, "epochs": 1, "trial_steps": 1}
    return full_recipe.with_changes(overrides), ImageDataset(make_images(7, shape), make_images(3, shape))


def make_trainer(recipe, execution=FLOAT32, seed=0):
    """Return an untrained `Trainer` on the synthetic dataset."""
    return Trainer(recipe, make_device_dataset(), seed, execution)


def train_all_epochs(recipe, execution=FLOAT32, seed=0):
    """Return a `Trainer` that has run every epoch, but not `finish_training`."""
    trainer = make_trainer(recipe, execution, seed)
    while not trainer.is_done:
        trainer.run_epoch()
    return trainer


def train_with_resumption(recipe, execution=FLOAT32):
    """Return a `Trainer` that has run every epoch, and was rebuilt from a serialised checkpoint after each."""
    trainer = make_trainer(recipe, execution)
    while not trainer.is_done:
        trainer.run_epoch()
        buffer = io.BytesIO()
        torch.save(trainer.state_dict(), buffer)
        trainer = make_trainer(recipe, execution)
        trainer.load_state_dict(torch.load(io.BytesIO(buffer.getvalue())))
    return trainer


def clone_state_tensors(trainer):
    return [tensor.clone() for tensor in trainer.state.list_tensors()]


def assert_equal(actual, expected):
    """Assert that two tensors, or collections of tensors, are exactly equal."""
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
