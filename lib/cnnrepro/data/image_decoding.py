"""Decode an image of any size and mode to 8-bit pixels."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from cnnrepro.data.image_samples import get_sample_type, read_samples
from cnnrepro.data.value_ranges import DEFAULT_VALUE_RANGES, ValueRanges
from cnnrepro.errors import StudyError


@contextmanager
def open_image(file: Path | BinaryIO) -> Iterator[Image.Image]:
    """Open `file`, and turn a decoding error in the `with` block into a `StudyError` that names it."""
    try:
        with Image.open(file) as image:
            yield image
    except Image.DecompressionBombError as error:
        raise StudyError(f"The image {file} is too large. Remove or downscale it. {error}") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise StudyError(f"Cannot read the image {file} ({error}). Remove it, or save it as PNG or JPEG.") from error


def decode_image(
    file: Path | BinaryIO, size: tuple[int, int], value_ranges: ValueRanges | None = None
) -> NDArray[np.uint8]:
    """Return the RGB pixels (H, W, 3) of `file`, stretched to `size` (H, W), as `convert_image` gives them."""
    with open_image(file) as image:
        return convert_image(image, (3, *size), value_ranges)


def convert_image(
    image: Image.Image, shape: tuple[int, int, int], value_ranges: ValueRanges | None = None
) -> NDArray[np.uint8]:
    """Return the pixels (H, W, C) that `convert_to_rgb` gives, stretched to `shape` (C, H, W). C is 1 or 3."""
    channel_count, height, width = shape
    resized = convert_to_rgb(image, value_ranges).resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(resized) if channel_count == 3 else np.asarray(resized.convert("L"))[..., None]


def convert_to_rgb(image: Image.Image, value_ranges: ValueRanges | None = None) -> Image.Image:
    """Return `image` as 8-bit RGB, with EXIF orientation applied and any transparency composited over white.

    Samples of more than 8 bits are scaled by the dataset's `value_ranges`, else by `DEFAULT_VALUE_RANGES`. Raise
    `ValueError` for 32-bit samples that fit neither.
    """
    if sample_type := get_sample_type(image):
        samples, alpha = read_samples(image)
        value_range = (value_ranges or {}).get(sample_type)
        if not value_range and sample_type != "uint16" and not np.isin(samples, np.arange(256)).all():
            raise ValueError("32-bit pixels have no standard value range, unless they are integers from 0 to 255")
        low, high = value_range or DEFAULT_VALUE_RANGES[sample_type]
        levels = (samples.astype(np.float64) - low) * (256 / (high - low))
        image = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
        if alpha:
            image.putalpha(alpha)
    else:
        image = ImageOps.exif_transpose(image)
    if image.mode == "La":  # Pillow converts premultiplied grey only to LA
        image = image.convert("LA")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
