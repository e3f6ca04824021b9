"""The networks, as plain `nn.Module`s that map images (N, C, H, W) to logits (N, classes).

Each constructor takes the image `shape` (C, H, W) and the number of `classes`, then keyword options.
"""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

from torch import nn

from cnnrepro.errors import StudyError, validate_choice
from cnnrepro.models.asymmetric_elm import AsymmetricELM
from cnnrepro.models.caffe_lenet import CaffeLeNet
from cnnrepro.models.cifar_resnet import CifarResNet
from cnnrepro.models.factorized_lenet import FactorizedLeNet
from cnnrepro.models.layers import Shape
from cnnrepro.models.lazy_layers import materialise_lazy_layers
from cnnrepro.models.multiscale_fusion import MultiscaleFusion
from cnnrepro.models.plain_cnn import PlainCNN
from cnnrepro.models.recurrent_cnn import RecurrentCNN
from cnnrepro.models.size_limit import SizeLimitMode
from cnnrepro.models.third_party import TIMM_PREFIX, TORCHVISION_PREFIXES, build_timm_model, build_torchvision_model
from cnnrepro.recipe import MODEL_PREFIX

MODELS: dict[str, Callable[..., nn.Module]] = {
    "asymmetric-elm": AsymmetricELM,
    "caffe-lenet": CaffeLeNet,
    "cifar-resnet": CifarResNet,
    "factorized-lenet": FactorizedLeNet,
    "multiscale-fusion": MultiscaleFusion,
    "plain-cnn": PlainCNN,
    "recurrent-cnn": RecurrentCNN,
}


def build_model(name: str, shape: Shape, class_count: int, options: Mapping[str, Any]) -> nn.Module:
    """Return a new model in training mode, or raise `StudyError` if it cannot be built.

    Args:
        name: A key of `MODELS`, "torchvision.models:NAME", "timm:NAME" or "module:callable".
        shape: The input shape (C, H, W).
        class_count: The number of logits.
        options: Keyword arguments of the model's constructor.
    """
    if ":" not in name:
        validate_choice("model", name, MODELS)
    try:
        with SizeLimitMode(f"{name} with {dict(options)}"):
            model = _call_constructor(name, shape, class_count, options)
        if not isinstance(model, nn.Module):
            raise TypeError(f"it must return a torch.nn.Module, not {type(model).__name__}")
        materialise_lazy_layers(model, shape)
    except (ImportError, AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise StudyError(f"Cannot build {name} with {dict(options)}: {error}") from error
    return model


def _call_constructor(name: str, shape: Shape, class_count: int, options: Mapping[str, Any]) -> object:
    attribute = name.partition(":")[2]
    if name.startswith(TIMM_PREFIX):
        return build_timm_model(attribute, shape, class_count, options)
    if name.startswith(TORCHVISION_PREFIXES):
        return build_torchvision_model(attribute, shape, class_count, options)
    constructor = MODELS.get(name) or pkgutil.resolve_name(name)
    parameters = inspect.signature(constructor).parameters
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in options:
            validate_choice("setting", MODEL_PREFIX + key, (MODEL_PREFIX + key for key in list(parameters)[2:]))
    return constructor(shape, class_count, **options)
