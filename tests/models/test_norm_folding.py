"""Tests that folding batch normalisation preserves a model's outputs, and is skipped where it might not."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils import parametrizations
from torch.overrides import TorchFunctionMode

from cnnrepro.models import build_model
from cnnrepro.models.norm_folding import fold_batch_norms


class BatchNormCounter(TorchFunctionMode):
    call_count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.call_count += function is nn.functional.batch_norm
        return function(*args, **(kwargs or {}))


class ClampedNorm(nn.BatchNorm2d):
    def forward(self, maps):
        return super().forward(maps).clamp(max=0.1)


@torch.no_grad()
def prepare_model(model):
    """Return `model` in evaluation mode, with random statistics, shifts and scales of either sign."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d) and layer.affine and layer.track_running_stats:
            for tensor in (layer.weight, layer.bias, layer.running_mean):
                tensor.normal_()
            layer.running_var.uniform_(0.5, 2)
    return model.eval().to(memory_format=torch.channels_last)


@torch.no_grad()
def count_unfolded_norms(model, channels=4):
    """Assert that folding preserves the outputs and the classes of `model`, and return the normalisations left."""
    images = torch.randn(3, channels, 16, 16).clone(memory_format=torch.channels_last)
    expected, description = model(images), repr(model)
    with fold_batch_norms(model), BatchNormCounter() as counter:
        actual = model(images)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
    assert repr(model) == description
    return counter.call_count


@pytest.mark.parametrize(
    ("name", "options", "expected_count"),
    [
        ("multiscale-fusion", {"widths": (4,), "hidden": (8,)}, 1),  # the dense layer's
        ("cifar-resnet", {"depth": 8}, 0),
        ("recurrent-cnn", {"width": 4}, 9),  # those of the recurrent layers, whose convolutions are shared
    ],
)
def test_folding_preserves_built_in_networks(name, options, expected_count):
    assert count_unfolded_norms(prepare_model(build_model(name, (4, 16, 16), 5, options))) == expected_count


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.fixed_dictionaries(
        {
            "kernel_size": st.tuples(st.integers(1, 5), st.integers(1, 5)),
            "groups": st.sampled_from([1, 2, 32]),
            "stride": st.integers(1, 2),
            "dilation": st.integers(1, 2),
            "padding": st.integers(0, 2),
            "padding_mode": st.sampled_from(["zeros", "reflect"]),
            "bias": st.booleans(),
        }
    )
)
def test_folding_preserves_any_convolution(options):
    model = prepare_model(nn.Sequential(nn.Conv2d(32, 32, **options), nn.BatchNorm2d(32, eps=0.1)))
    assert count_unfolded_norms(model, channels=32) == 0


MODIFICATIONS = {
    "convolution hook": lambda model: model[0][0].register_forward_hook(lambda _layer, _inputs, maps: maps.abs()),
    "nested sequence hook": lambda model: model[0].register_forward_hook(lambda _layer, _inputs, maps: maps.abs()),
    "norm pre-hook": lambda model: model[1].register_forward_pre_hook(lambda _layer, inputs: inputs[0].abs()),
    "patched forward": lambda model: setattr(model[0][0], "forward", torch.abs),
    "parametrisation": lambda model: parametrizations.weight_norm(model[0][0]),
    "training mode": lambda model: model[1].train(),
    "subclass": lambda model: model.__setitem__(1, ClampedNorm(4).eval()),
    "batch statistics": lambda model: model.__setitem__(1, nn.BatchNorm2d(4, track_running_stats=False).eval()),
    "no affine map": lambda model: model.__setitem__(1, nn.BatchNorm2d(4, affine=False).eval()),
    "activation between": lambda model: model.insert(1, nn.ReLU()),
}


@pytest.mark.parametrize("modify", MODIFICATIONS.values(), ids=MODIFICATIONS)
def test_folding_skips_modified_layers(modify):
    model = prepare_model(nn.Sequential(nn.Sequential(nn.Conv2d(4, 4, 3)), nn.BatchNorm2d(4)))
    assert count_unfolded_norms(model) == 0
    modify(model)
    assert count_unfolded_norms(model) == 1


def test_folding_skips_layers_under_a_global_hook():
    model = prepare_model(nn.Sequential(nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4)))
    with nn.modules.module.register_module_forward_hook(lambda _layer, _inputs, maps: maps.abs()):
        assert count_unfolded_norms(model) == 1
