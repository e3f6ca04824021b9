"""Labelled images in host memory."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cnnrepro.data.value_ranges import ValueRanges


@dataclass(frozen=True)
class LabelledImages:
    """Images and their class indices."""

    pixels: NDArray[np.uint8]  # (N, H, W, C)
    labels: NDArray[np.int64]  # (N,)


@dataclass(frozen=True)
class ImageDataset:
    """The training and the test images of a dataset."""

    train: LabelledImages
    test: LabelledImages
    value_ranges: ValueRanges = field(default_factory=dict, kw_only=True)  # used to reduce its samples to 8 bits
