"""Build torchvision's and timm's architectures by name. Nothing is downloaded unless an option requests weights."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from cnnrepro.errors import StudyError
from cnnrepro.models.layers import Shape

IMAGENET_CLASS_COUNT = 1000
RGB_CHANNEL_COUNT = 3
TIMM_PREFIX = "timm:"
TORCHVISION_PREFIXES = ("torchvision.models:", "torchvision.models.")


def is_third_party_model(reference: str) -> bool:
    """Return whether the "module:name" `reference` is an architecture of torchvision or timm."""
    return reference.startswith((TIMM_PREFIX, *TORCHVISION_PREFIXES))


def build_torchvision_model(name: str, shape: Shape, class_count: int, options: Mapping[str, Any]) -> nn.Module:
    """Return torchvision's architecture `name` with `class_count` logits, for images of `shape` (C, H, W).

    `options` are passed to its builder. A greyscale image is repeated on three channels, so every layer but the
    output layer is torchvision's own, and can take pretrained weights.
    """
    from torchvision import models

    if name not in models.list_models(models):
        raise StudyError(f"torchvision has no classifier {name!r}. torchvision.models.list_models() lists its names.")
    model: nn.Module
    if options.get("weights") or options.get("pretrained"):
        model = models.get_model(name, **options)
        _replace_output_layers(model, class_count)
    else:
        model = models.get_model(name, num_classes=class_count, **options)
    if shape[0] == 1:
        model.register_forward_pre_hook(_repeat_channel)
    return model


def build_timm_model(name: str, shape: Shape, class_count: int, options: Mapping[str, Any]) -> nn.Module:
    """Return timm's architecture `name` with `class_count` logits, for images of `shape` (C, H, W).

    `options` are passed to `timm.create_model`. An architecture with a fixed input size is built for `shape`.
    """
    try:
        import timm
    except ImportError as error:
        raise StudyError(f"model='timm:{name}' requires timm ({error}): pip install timm") from None

    if not timm.is_model(name):  # also rejects "hf-hub:" names, whose configuration would be downloaded
        raise StudyError(f"timm has no architecture {name!r}. timm.list_models() lists its names.")
    arguments: dict[str, Any] = {"in_chans": shape[0]}
    if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
        arguments["img_size"] = shape[1:]
    return timm.create_model(name, num_classes=class_count, **(arguments | dict(options)))


def _repeat_channel(_model: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """Return the one-channel images in `inputs` with three equal channels."""
    return inputs[0].expand(-1, RGB_CHANNEL_COUNT, -1, -1)


def _replace_output_layers(model: nn.Module, class_count: int) -> None:
    """Replace each layer that outputs ImageNet's logits by a new one with `class_count` outputs."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear) and layer.out_features == IMAGENET_CLASS_COUNT:
            model.set_submodule(name, nn.Linear(layer.in_features, class_count))
        elif isinstance(layer, nn.Conv2d) and layer.out_channels == IMAGENET_CLASS_COUNT:  # SqueezeNet's
            model.set_submodule(name, nn.Conv2d(layer.in_channels, class_count, kernel_size=1))
