"""Tests of the Fourier convolution against torch's direct one."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from cnnrepro.models.fourier_convolution import (
    FourierConv2d,
    convolve_transforming_both_axes,
    convolve_transforming_width,
    select_algorithm,
    set_fourier_convolution,
)

SIDES, KERNEL_SIDES, COUNTS = st.integers(1, 9), st.sampled_from([3, 5, 7]), st.integers(1, 4)


def compute_outputs_and_gradients(convolve, maps, weights):
    outputs = convolve(maps)
    output_gradient = torch.randn(outputs.shape, generator=torch.Generator().manual_seed(0)).to(outputs)
    return [outputs, *torch.autograd.grad(outputs, [maps, *weights], output_gradient)]


def assert_close_in_norm(actual_tensors, expected_tensors):
    for actual, expected in zip(actual_tensors, expected_tensors, strict=True):
        assert actual.shape == expected.shape
        assert (actual - expected).norm() <= 1e-5 * expected.norm()


def make_maps(*shape):
    return torch.randn(shape).clone(memory_format=torch.channels_last).requires_grad_()


@pytest.mark.parametrize("convolve", [convolve_transforming_both_axes, convolve_transforming_width])
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.tuples(COUNTS, COUNTS, SIDES, SIDES), COUNTS, st.tuples(KERNEL_SIDES, KERNEL_SIDES))
def test_convolution_and_gradients_match_torch_for_any_shape(convolve, shape, out_channels, kernel):
    maps, weight = make_maps(*shape), make_maps(out_channels, shape[1], *kernel)
    actual = compute_outputs_and_gradients(lambda maps: convolve(maps, weight), maps, [weight])
    expected = compute_outputs_and_gradients(
        lambda maps: functional.conv2d(maps.double(), weight.double(), padding="same"), maps, [weight]
    )
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4, check_dtype=False)


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize(("channels", "kernel", "size"), [(32, 5, (6, 16)), (256, 3, (2, 3))])
def test_layer_saves_arithmetic_and_preserves_outputs_gradients_and_layout(channels, kernel, size, bias):
    plain = nn.Sequential(nn.Conv2d(channels, channels, kernel, padding=kernel // 2, bias=bias), nn.ELU(inplace=True))
    fast, maps = copy.deepcopy(plain.to(memory_format=torch.channels_last)), make_maps(32, channels, *size)
    set_fourier_convolution(fast, enabled=True)
    results, flop_counts = [], []
    for model in (fast, plain):
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            model(maps.detach())
        results.append(compute_outputs_and_gradients(model, maps, list(model.parameters())))
        flop_counts.append(counter.get_total_flops())
    assert_close_in_norm(*results)
    assert results[0][0].stride() == results[1][0].stride()
    assert flop_counts[0] < 0.7 * flop_counts[1]
    set_fourier_convolution(fast, enabled=False)
    assert type(fast[0]) is nn.Conv2d


@pytest.mark.parametrize(
    "options",
    [{"stride": 2}, {"dilation": 2}, {"groups": 2}, {"padding_mode": "reflect"}, {"padding": 1}, {"kernel_size": 4}],
    ids=str,
)
def test_other_convolutions_are_not_transformed(options):
    layer = nn.Conv2d(32, 32, **{"kernel_size": 5, "padding": 2} | options)
    set_fourier_convolution(layer, enabled=True)
    assert type(layer) is nn.Conv2d


def test_layer_uses_direct_convolution_for_other_inputs_and_after_a_change_of_stride():
    layer, maps = nn.Conv2d(32, 32, 5, padding=2), make_maps(32, 32, 2, 16)
    set_fourier_convolution(layer, enabled=True)
    assert type(layer) is FourierConv2d
    for inputs in (maps[0], maps[:31], maps.contiguous()):
        assert torch.equal(layer(inputs), functional.conv2d(inputs, layer.weight, layer.bias, padding=2))
    layer.stride = (2, 2)
    assert torch.equal(layer(maps), functional.conv2d(maps, layer.weight, layer.bias, stride=2, padding=2))


def test_select_algorithm_limits_the_memory_of_the_spectrum():
    weight_shape = torch.Size((512, 512, 3, 3))
    assert select_algorithm(torch.Size((64, 512, 4, 4)), weight_shape) is convolve_transforming_both_axes
    assert select_algorithm(torch.Size((64, 512, 8, 8)), weight_shape) is None
