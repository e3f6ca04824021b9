"""Initialise convolution kernels from the principal components of image patches."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from numpy.random import RandomState
from torch import Tensor, nn
from torch.nn import functional

from cnnrepro.errors import StudyError
from cnnrepro.seeding import RngDomain, create_rng
from cnnrepro.training.pca_templates import compute_template_sets

PATCH_STRIDE = 2


def compute_principal_components(feature_maps: Tensor, kernel_size: tuple[int, ...], count: int) -> Tensor:
    """Return the patches' leading unit components as kernels: (N, C, H, W) -> (count, C, *kernel_size)."""
    patches = functional.unfold(feature_maps.double(), kernel_size, stride=PATCH_STRIDE).transpose(0, 1).flatten(1)
    _, eigenvectors = torch.linalg.eigh(torch.cov(patches))
    components: Tensor = eigenvectors.T.flip(0)[:count]
    # An eigenvector's sign depends on the solver, so make the entry of largest magnitude positive.
    signs = components.gather(1, components.abs().argmax(1, keepdim=True)).sign()
    return (components * signs).view(count, feature_maps.shape[1], *kernel_size)


def truncate_weights(weights: Tensor, threshold: float, rng: RandomState, redraw_all: bool = False) -> Tensor:
    """Redraw each weight beyond `threshold` standard deviations, from a normal distribution truncated there.

    With `redraw_all`, every weight is redrawn.
    """
    std = weights.square().mean().sqrt()
    uniform = torch.from_numpy(rng.uniform(-1, 1, weights.shape))
    redrawn = std * math.sqrt(2) * torch.erfinv(uniform * math.erf(threshold / math.sqrt(2)))
    return redrawn if redraw_all else torch.where(weights.abs() > threshold * std, redrawn, weights)


def _iter_channel_groups(
    template_sets: Tensor, group_size: int | None, rng: RandomState
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield each group's channel indices and feature maps, from `template_sets` (3, N, C, H, W).

    If `group_size` is None, each template set is one group. Otherwise the channels are partitioned at random.
    """
    channel_count = template_sets.shape[2]
    if group_size is None:
        yield from ((torch.arange(channel_count), feature_maps) for feature_maps in template_sets)
    else:
        for channel_indices in torch.from_numpy(rng.permutation(channel_count)).tensor_split(
            math.ceil(channel_count / group_size)
        ):
            yield channel_indices, template_sets.flatten(0, 1)[:, channel_indices]


def _initialise_layer(
    layer: nn.Conv2d,
    template_sets: Tensor,
    group_size: int | None,
    truncation: float | None,
    redraw_all: bool,
    rng: RandomState,
    *,
    dense: bool,
) -> None:
    """Set each kernel of `layer` to a principal component on one group's channels, and to zero on the others.

    With `dense`, each block of kernels instead has its own partition of the channels, and a component on every group.
    The number of components taken from a group, and a kernel's norm before truncation, are the same in both cases.
    """
    kernel_count, channel_count, height, width = layer.weight.shape
    group_count = len(template_sets) if group_size is None else math.ceil(channel_count / group_size)
    min_group_size = channel_count if group_size is None else channel_count // group_count
    # A group has only as many components as weights, so a wider layer repeats the partition on other templates.
    partition_count = math.ceil(kernel_count / (group_count * min_group_size * height * width))
    if layer.groups != 1 or partition_count > template_sets.shape[1]:
        raise StudyError(
            f"Cannot initialise {layer} by PCA: it requires groups=1 and at least {partition_count} images."
        )
    chunks = template_sets.tensor_split(partition_count, dim=1)
    groups_by_block: list[Iterable[tuple[Tensor, Tensor]]]
    if dense:
        groups_by_block = [_iter_channel_groups(chunk, group_size, rng) for chunk in chunks for _ in range(group_count)]
    else:
        groups_by_block = [[group] for chunk in chunks for group in _iter_channel_groups(chunk, group_size, rng)]
    layer.weight.zero_()
    blocks = np.array_split(np.arange(kernel_count), len(groups_by_block))
    for kernel_indices, groups in zip(blocks, groups_by_block, strict=True):
        for channel_indices, feature_maps in groups:
            weights = compute_principal_components(feature_maps, layer.kernel_size, len(kernel_indices))
            if truncation is not None:
                weights = truncate_weights(weights, truncation, rng, redraw_all)
            layer.weight[torch.from_numpy(kernel_indices)[:, None], channel_indices] = weights.to(layer.weight.dtype)
    if dense:
        layer.weight.div_(math.sqrt(group_count))


@torch.no_grad()
def pca_initialise(
    model: nn.Module,
    images: Tensor,
    seed: int = 0,
    *,
    group: int = 8,
    truncation: float | None = 2.0,
    redraw_all: bool = False,
    dense: bool = False,
    norms_only: bool = False,
) -> None:
    """Initialise every convolution of `model` in place from the principal components of its input patches.

    The templates of `images` pass through the model once, and each layer uses the feature maps that reach it.

    Args:
        model: A model on the CPU. Its other layers and its biases are unchanged.
        images: Training images (N, C, H, W).
        seed: Determines the channel groups and the redrawn weights.
        group: The maximum number of input channels in a kernel's group, in every layer after the first.
        truncation: Weights beyond this many standard deviations are redrawn. None keeps all weights.
        redraw_all: Whether truncation redraws every weight, which keeps only the components' scale.
        dense: Whether a kernel after the first layer has a component on every group, instead of zeros outside one.
        norms_only: Whether each layer keeps its current kernels, rescaled to the Frobenius norm of its PCA kernels.
    """
    template_sets = compute_template_sets(images)
    initialised_layers: list[nn.Module] = []

    def initialise_on_first_call(layer: nn.Conv2d, inputs: tuple[Tensor, ...]) -> None:
        if layer not in initialised_layers:  # a recurrent layer is called more than once
            rng = create_rng(seed, RngDomain.COMPONENTS, len(initialised_layers))
            feature_maps = inputs[0].unflatten(0, template_sets.shape[:2])
            group_size = group if initialised_layers else None
            is_dense = dense and group_size is not None
            _initialise_layer(layer, feature_maps, group_size, truncation, redraw_all, rng, dense=is_dense)
            initialised_layers.append(layer)

    convolutions = [layer for layer in model.modules() if isinstance(layer, nn.Conv2d)]
    original_weights = {layer: layer.weight.clone() for layer in convolutions if norms_only}
    hooks = [layer.register_forward_pre_hook(initialise_on_first_call) for layer in convolutions]
    was_training = model.training
    try:
        model.eval()(template_sets.flatten(0, 1))
    finally:
        model.train(was_training)
        for hook in hooks:
            hook.remove()
    for layer, weight in original_weights.items():
        layer.weight.copy_(functional.normalize(weight.flatten(), dim=0).view(weight.shape) * layer.weight.norm())
