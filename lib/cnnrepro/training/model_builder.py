"""Build a recipe's model: before training, after training, or from stored weights."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import torch
from torch import Tensor, nn

from cnnrepro.errors import StudyError
from cnnrepro.global_rng import preserve_host_rngs, seed_global_rngs
from cnnrepro.models import build_model
from cnnrepro.models.channel_padding import set_channel_padding
from cnnrepro.models.elm import solve_readout
from cnnrepro.models.fourier_convolution import set_fourier_convolution
from cnnrepro.models.layers import Classifier, Shape, get_logits
from cnnrepro.recipe import Recipe, is_callable_reference
from cnnrepro.seeding import RngDomain
from cnnrepro.training.batches import BatchLoader
from cnnrepro.training.execution import Execution
from cnnrepro.training.host_state import preserve_model_state
from cnnrepro.training.initialisers import has_computed_weight, initialise, list_weighted_layers
from cnnrepro.training.pca import pca_initialise

SAMPLE_IMAGE_COUNT = 2
LAYOUT_TOLERANCE = 1e-2  # above the rounding of a GPU's TF32 convolutions


def set_fast_paths(model: nn.Module, execution: Execution) -> None:
    """Switch the equivalent, faster forms of `model`'s layers on or off, as `execution` specifies.

    A module opts into convolution fusion by defining `set_convolution_fusion(enabled=...)`.
    """
    for module in model.modules():
        if set_fusion := getattr(module, "set_convolution_fusion", None):
            set_fusion(enabled=execution.fuses_convolutions)
    set_channel_padding(model, enabled=execution.pads_channels)
    set_fourier_convolution(model, enabled=execution.uses_fourier_convolution)


def build_seeded_model(recipe: Recipe, shape: Shape, class_count: int, seed: int) -> nn.Module:
    """Return the model of `recipe` as its constructor builds it for `seed`, for images of `shape` (C, H, W)."""
    with preserve_host_rngs():
        seed_global_rngs(seed, RngDomain.CONSTRUCTOR, host_only=True)
        model = build_model(recipe.model, shape, class_count, recipe.model_options)
        if is_callable_reference(recipe.model):
            # A first forward pass may create parameters. If it raises, training reports the error.
            with suppress(Exception):
                _compute_logits(model, torch.zeros(SAMPLE_IMAGE_COUNT, *shape))
    return model


def _compute_logits(model: nn.Module, images: Tensor) -> Tensor:
    """Return `model`'s logits in evaluation mode, and revert any effect on its state."""
    with preserve_model_state(model), torch.no_grad():
        try:
            return get_logits(model.eval()(images))
        finally:
            model.train()


def _cast_model(model: nn.Module, dtype: torch.dtype) -> nn.Module:
    """Return `model` in float64 if `dtype` is that, and otherwise with the dtypes that its constructor chose."""
    return model.double() if dtype == torch.float64 else model


def _place_model(model: nn.Module, loader: BatchLoader) -> nn.Module:
    """Move `model` to the run's device and memory format.

    Raises:
        RuntimeError: A user's model computes other logits in the channels-last format, as `as_strided` can.
    """
    execution = loader.execution
    move_model = partial(model.to, execution.device, memory_format=execution.memory_format)
    if not (execution.fused and is_callable_reference(loader.recipe.model)):
        return move_model()
    images = loader.prepare_images(loader.train[:SAMPLE_IMAGE_COUNT])
    gpus = [execution.device] if execution.device.type == "cuda" else []  # a model may sample in evaluation mode
    with preserve_host_rngs(), torch.random.fork_rng(gpus):
        expected = _compute_logits(model.to(execution.device), images.clone(memory_format=torch.contiguous_format))
    with preserve_host_rngs(), torch.random.fork_rng(gpus):
        actual = _compute_logits(move_model(), images)
    if (actual - expected).norm() > LAYOUT_TOLERANCE * expected.norm():
        raise RuntimeError("its logits depend on the memory format")
    return model


def build_initial_model(loader: BatchLoader, seed: int) -> nn.Module:
    """Return the initialised model on the run's device. It is initialised on the CPU, so all devices agree."""
    recipe, execution = loader.recipe, loader.execution
    model = _cast_model(build_seeded_model(recipe, loader.shape, loader.class_count, seed), execution.dtype)
    if recipe.readout == "least-squares" and not isinstance(model, Classifier):
        raise StudyError(f"readout='least-squares' requires a Classifier, which model={recipe.model!r} is not.")
    if recipe.initialiser != "keep":
        scheme = "he" if recipe.initialiser == "pca" else recipe.initialiser
        initialise(model, scheme, seed, layers=recipe.initialised_layers, gaussian_std=recipe.gaussian_std)
    if recipe.initialiser == "pca":
        if any(map(has_computed_weight, list_weighted_layers(model, "convolutions"))):
            raise StudyError(f"initialiser='pca' cannot set the parametrised weights of model={recipe.model!r}.")
        templates = loader.prepare_images(loader.train[: recipe.pca_templates]).cpu()
        pca_initialise(
            model,
            templates,
            seed,
            group=recipe.pca_group,
            truncation=recipe.pca_truncation,
            redraw_all=recipe.pca_redraw == "all",
            dense=recipe.pca_dense,
            norms_only=recipe.pca_norms_only,
        )
    set_fast_paths(model, execution)
    return _place_model(model, loader)


@torch.no_grad()
def build_final_model(model: nn.Module, loader: BatchLoader) -> nn.Module:
    """Return the trained `model` in evaluation mode, with a solved head if `recipe.readout` is "least-squares"."""
    model.eval()
    if loader.recipe.readout == "least-squares" and isinstance(model, Classifier):
        hidden = ((model.features(images), labels) for images, labels in loader.iter_evaluation_batches(loader.train))
        readout = solve_readout(hidden, loader.class_count).to(loader.execution.device, loader.execution.dtype)
        return Classifier(model.features, readout).eval()
    return model


def build_model_from_weights(loader: BatchLoader, weights: Mapping[str, Tensor]) -> nn.Module:
    """Rebuild the final model from its state dict `weights`, in evaluation mode."""
    model = build_seeded_model(loader.recipe, loader.shape, loader.class_count, loader.seed)
    if loader.recipe.readout == "least-squares":
        model.head = nn.Linear(weights["head.weight"].shape[1], loader.class_count, bias=False)
    for prefix, module in model.named_modules():
        for name, buffer in module._buffers.items():  # training may have filled or resized a buffer
            saved = weights.get(f"{prefix}.{name}".removeprefix("."))
            if saved is not None and (buffer is None or buffer.shape != saved.shape):
                module._buffers[name] = torch.empty_like(saved, device="cpu")
    model.load_state_dict(weights)
    return _cast_model(model, loader.execution.dtype).to(loader.execution.device).eval()
