"""In evaluation, fold batch normalisation into the convolution before it, which saves a pass over the activations."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.modules import module as torch_module

from cnnrepro.models.fourier_convolution import FourierConv2d


def _is_unmodified(layer: nn.Module, *classes: type) -> bool:
    """Return whether calling `layer` runs only the `forward` of one of `classes`: no subclass, hook or patch."""
    has_hooks = layer._forward_hooks or layer._forward_pre_hooks
    has_global_hooks = torch_module._global_forward_hooks or torch_module._global_forward_pre_hooks
    return type(layer) in classes and not (has_hooks or has_global_hooks or "forward" in vars(layer))


def _iter_layers(sequence: nn.Sequential) -> Iterator[nn.Module]:
    """Yield the layers of `sequence` in execution order, with nested sequences expanded."""
    for layer in sequence:
        if _is_unmodified(layer, nn.Sequential, FoldingSequential):
            yield from _iter_layers(cast(nn.Sequential, layer))
        else:
            yield layer


def _can_fold(convolution: nn.Module, norm: nn.Module) -> bool:
    """Return whether `norm` is a fixed affine map of the outputs of a plain `convolution`."""
    return (
        _is_unmodified(convolution, nn.Conv2d, FourierConv2d)
        and _is_unmodified(norm, nn.BatchNorm2d)
        and not norm.training
        and all(tensor is not None for tensor in (norm.running_mean, norm.running_var, norm.weight, norm.bias))
    )


def _apply_folded(convolution: nn.Conv2d, norm: Any, maps: Tensor) -> Tensor:
    """Return `norm(convolution(maps))`, computed as one convolution."""
    scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
    mean = norm.running_mean if convolution.bias is None else norm.running_mean - convolution.bias
    # A product could have other strides in a dimension of size 1, which torch's grouped CPU convolution misreads.
    weight = convolution.weight.clone().mul_(scale.view(-1, 1, 1, 1))
    outputs: Tensor = convolution._conv_forward(maps, weight, norm.bias - mean * scale)
    return outputs


class FoldingSequential(nn.Sequential):
    """An equivalent of `nn.Sequential` that folds from the current weights at each call, so nothing can go stale."""

    def forward(self, maps: Any) -> Any:
        layers = list(_iter_layers(self))
        while layers:
            layer = layers.pop(0)
            if layers and _can_fold(layer, layers[0]):
                maps = _apply_folded(cast(nn.Conv2d, layer), layers.pop(0), maps)
            else:
                maps = layer(maps)
        return maps


@contextmanager
def fold_batch_norms(model: nn.Module) -> Iterator[None]:
    """Within the block, fold each `BatchNorm2d` that directly follows a `Conv2d` in an `nn.Sequential` of `model`.

    Only there is it certain that nothing else reads the convolution's outputs.
    """
    sequences = [
        module
        for module in model.modules()
        if type(module) is nn.Sequential and any(type(layer) is nn.BatchNorm2d for layer in module)
    ]
    for sequence in sequences:
        sequence.__class__ = FoldingSequential
    try:
        yield
    finally:
        for sequence in sequences:
            sequence.__class__ = nn.Sequential
