"""Compute a size-preserving convolution through the discrete Fourier transform, where that is faster on a CPU.

Along one axis, the convolution of `signal` and `kernel` is `inverse @ ((forward @ signal) * (spectrum @ kernel))`, for
three real matrices. Each row of `forward` gives a plane, and the channels are mixed within each plane. The transforms
are matrix products, which are faster than an FFT at these sizes, and which autograd differentiates.
"""

from collections.abc import Callable
from functools import cache
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

# The transforms add passes over memory. These limits keep the shapes for which they were measured to save time.
MIN_BATCH_SIZE = 32
MIN_CHANNELS = 32
MIN_WIDE_CHANNELS = 256
MAX_SMALL_MAP_AREA = 64
MAX_SPECTRUM_ELEMENTS = 2**24
MIN_LARGE_KERNEL_SIDE = 5
MAX_LARGE_KERNEL_CHANNELS = 96
LARGE_KERNEL_MAP_WIDTHS = range(14, 33)


@cache
def _compute_transforms(signal_length: int, kernel_length: int) -> tuple[NDArray[np.float64], ...]:
    """Return the matrices (forward, spectrum, inverse) for an odd `kernel_length` and size-preserving zero padding.

    A complex product takes three real ones: with p = (a + b)u, q = a(v − u) and r = b(u + v),
    (a + ib)(u + iv) = (p − r) + i(p + q). A real frequency has b = v = 0, and needs only p.
    """
    padding = kernel_length // 2
    period = signal_length + padding  # one run of zeros pads both ends of a periodic signal
    frequencies = 2 * np.pi / period * np.arange(period // 2 + 1)[:, None]
    signal_angles = frequencies * np.arange(signal_length)
    kernel_angles = frequencies * (padding - np.arange(kernel_length))
    a, b, u, v = np.cos(signal_angles), np.sin(signal_angles), np.cos(kernel_angles), np.sin(kernel_angles)
    complex_rows = slice(1, (period + 1) // 2)
    scale = np.full_like(frequencies, 1 / period)
    scale[complex_rows] *= 2  # for the conjugate frequency
    return (
        np.concatenate([a + b, a[complex_rows], b[complex_rows]]),
        np.concatenate([u, (v - u)[complex_rows], (u + v)[complex_rows]]),
        np.concatenate([scale * (a + b), (scale * b)[complex_rows], -(scale * a)[complex_rows]]).T.copy(),
    )


def _get_transforms(maps: Tensor, weight: Tensor, axis: int) -> list[Tensor]:
    """Return `_compute_transforms` for dimension `axis` of `maps` and `weight`, in the dtype of `maps`."""
    return [torch.from_numpy(matrix).to(maps) for matrix in _compute_transforms(maps.shape[axis], weight.shape[axis])]


def _multiply_each(matrix: Tensor, batch: Tensor) -> Tensor:
    """Return `matrix @ batch`, without the transposed copy that `matmul` makes of a 3-dimensional `batch`."""
    return torch.bmm(matrix.expand(len(batch), -1, -1), batch)


def convolve_transforming_both_axes(maps: Tensor, weight: Tensor) -> Tensor:
    """Return the size-preserving convolution of `maps` (N, C, H, W), with one matrix product for each plane."""
    (batch_size, channels, height, width), out_channels = maps.shape, len(weight)
    row_forward, row_spectrum, row_inverse = _get_transforms(maps, weight, 2)
    column_forward, column_spectrum, column_inverse = _get_transforms(maps, weight, 3)
    row_count, column_count = len(row_forward), len(column_forward)
    # The batch is the last dimension, so that neither the large spectrum nor its gradient is transposed in memory.
    spectrum = _multiply_each(torch.kron(row_spectrum, column_spectrum), weight.permute(0, 2, 3, 1).flatten(1, 2))
    planes = row_forward @ maps.permute(2, 3, 1, 0).reshape(height, -1)
    planes = _multiply_each(column_forward, planes.view(row_count, width, -1))
    planes = torch.bmm(spectrum.transpose(0, 1), planes.view(-1, channels, batch_size))
    planes = _multiply_each(column_inverse, planes.view(row_count, column_count, -1))
    outputs = (row_inverse @ planes.view(row_count, -1)).view(height, width, out_channels, batch_size)
    return outputs.permute(3, 2, 0, 1).clone(memory_format=torch.channels_last)


def convolve_transforming_width(maps: Tensor, weight: Tensor) -> Tensor:
    """Return the size-preserving convolution of `maps` (N, C, H, W), with a 1-D convolution in each plane."""
    (batch_size, channels, height, width), (out_channels, _, kernel_height, kernel_width) = maps.shape, weight.shape
    forward, spectrum, inverse = _get_transforms(maps, weight, 3)
    kernels = (spectrum @ weight.permute(3, 0, 2, 1).reshape(kernel_width, -1)).view(-1, 1, kernel_height, channels)
    planes = _multiply_each(forward, maps.permute(0, 2, 3, 1).reshape(-1, width, channels))
    planes = functional.conv2d(  # of one image of N rows and H columns, with a group of channels for each plane
        planes.view(1, batch_size, height, -1).permute(0, 3, 1, 2),
        kernels.permute(0, 3, 1, 2),
        padding=(0, kernel_height // 2),
        groups=len(forward),
    )
    outputs = _multiply_each(inverse, planes.permute(0, 2, 3, 1).reshape(batch_size * height, -1, out_channels))
    return outputs.view(batch_size, height, width, out_channels).permute(0, 3, 1, 2)


def select_algorithm(maps_shape: torch.Size, weight_shape: torch.Size) -> Callable[[Tensor, Tensor], Tensor] | None:
    """Return the faster convolution for these shapes, or None for torch's own. A timing would not be repeatable."""
    (batch_size, _, height, width), (channels, kernel) = maps_shape, (weight_shape[:2], weight_shape[2:])
    if batch_size < MIN_BATCH_SIZE:
        return None
    if min(channels) >= MIN_WIDE_CHANNELS and height * width <= MAX_SMALL_MAP_AREA:
        plane_count = len(_compute_transforms(height, kernel[0])[0]) * len(_compute_transforms(width, kernel[1])[0])
        return convolve_transforming_both_axes if plane_count * channels.numel() <= MAX_SPECTRUM_ELEMENTS else None
    if min(kernel) >= MIN_LARGE_KERNEL_SIDE and max(channels) <= MAX_LARGE_KERNEL_CHANNELS:
        return convolve_transforming_width if width in LARGE_KERNEL_MAP_WIDTHS else None
    return None


class FourierConv2d(nn.Conv2d):
    """An equivalent of a size-preserving `nn.Conv2d`, which transforms channels-last float32 batches on a CPU."""

    def _conv_forward(self, maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if (
            maps.is_cpu
            and maps.is_contiguous(memory_format=torch.channels_last)
            and weight.shape[1:] == (maps.shape[1], *self.kernel_size)
            and maps.dtype == weight.dtype == torch.float32
            and not torch.is_autocast_enabled("cpu")
            and _is_transformable(self)  # a user's network may change a layer's stride or padding
            and (convolve := select_algorithm(maps.shape, weight.shape))
        ):
            outputs = convolve(maps, weight)
            return outputs if bias is None else outputs + bias[:, None, None]
        return cast(Tensor, super()._conv_forward(maps, weight, bias))


def _is_transformable(layer: nn.Conv2d) -> bool:
    """Return whether `layer` is a dense, zero-padded, size-preserving convolution with enough channels and taps."""
    return (
        (layer.stride, layer.dilation, layer.groups, layer.padding_mode) == ((1, 1), (1, 1), 1, "zeros")
        and all(side > 1 and side % 2 for side in layer.kernel_size)
        and layer.padding in ("same", tuple(side // 2 for side in layer.kernel_size))
        and min(layer.in_channels, layer.out_channels) >= MIN_CHANNELS
    )


def set_fourier_convolution(model: nn.Module, *, enabled: bool) -> None:
    """Let each plain convolution of `model` use the Fourier transform where it applies, or restore `nn.Conv2d`."""
    for layer in model.modules():
        if type(layer) in {nn.Conv2d, FourierConv2d}:
            layer.__class__ = FourierConv2d if enabled and _is_transformable(cast(nn.Conv2d, layer)) else nn.Conv2d
