"""Read the samples of images with more than 8 bits per sample, at their full precision."""

import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, TiffImagePlugin

from cnnrepro.data.value_ranges import SampleStatistics, SampleType

SAMPLE_TYPE_BY_MODE: dict[str, SampleType] = {"I": "int32", "F": "float32"}
COLOUR_RAW_MODE_PATTERN = re.compile(r"(RGB[AX]?|LA);16([BLN])")  # the suffix is big-endian, little-endian or native
SEPARATE_PLANES = 2  # a value of the TIFF tag PlanarConfiguration


def get_sample_type(image: Image.Image) -> SampleType | None:
    """Return the type of the samples of `image`, or None if they have at most 8 bits. No pixel is decoded."""
    if image.mode.startswith("I;16") or _match_colour_raw_mode(image):
        return "uint16"
    return SAMPLE_TYPE_BY_MODE.get(image.mode)


def measure_samples(image: Image.Image) -> SampleStatistics | None:
    """Return the statistics of the samples of `image`, or None if they have at most 8 bits."""
    if not (sample_type := get_sample_type(image)):
        return None
    samples, _ = read_samples(image)
    is_integral = sample_type != "float32" or bool((samples == np.floor(samples)).all())
    return SampleStatistics(sample_type, float(samples.min()), float(samples.max()), is_integral)


def read_samples(image: Image.Image) -> tuple[NDArray[Any], Image.Image | None]:
    """Return the upright samples of `image`, (H, W) or (H, W, 3), and its alpha channel if it has one.

    Raise `ValueError` if a sample is not finite.
    """
    if not (match := _match_colour_raw_mode(image)):
        samples = np.asarray(ImageOps.exif_transpose(image))
        if not np.isfinite(samples).all():
            raise ValueError("it contains NaN or infinite values")
        return samples, None
    # Pillow keeps only the high byte of a 16-bit colour sample. Decoding in the other byte order gives the low byte.
    upright = _decode_with_raw_mode(image, match[0])
    if match[1] == "LA":  # it has no little-endian raw mode; read as RGBA, the second byte is the grey's low byte
        low_bytes = np.asarray(_decode_with_raw_mode(image, "RGBA"))[..., 1:2]
    else:
        is_big_endian = match[2] == "B" or (match[2] == "N" and sys.byteorder == "big")
        low_bytes = np.asarray(_decode_with_raw_mode(image, f"{match[1]};16{'L' if is_big_endian else 'B'}"))[..., :3]
    samples = np.asarray(upright)[..., :3].astype(np.uint16) * 256 + low_bytes
    return samples, upright.getchannel("A") if upright.mode == "RGBA" else None


def _match_colour_raw_mode(image: Image.Image) -> re.Match[str] | None:
    """Return the parsed raw mode if `image` is a 16-bit colour file that is not yet decoded, else None."""
    if not isinstance(image, ImageFile.ImageFile) or not image.tile:
        return None
    if (
        isinstance(image, TiffImagePlugin.TiffImageFile)
        and image.tag_v2.get(ExifTags.Base.PlanarConfiguration) == SEPARATE_PLANES
        and len(image.getbands()) > 1
        and 16 in image.tag_v2.get(ExifTags.Base.BitsPerSample, ())
    ):
        raise ValueError("Pillow cannot decode 16-bit colour in separate TIFF planes at full precision")
    arguments = image.tile[0].args
    return COLOUR_RAW_MODE_PATTERN.fullmatch(
        str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)
    )


def _decode_with_raw_mode(image: Image.Image, raw_mode: str) -> Image.Image:
    """Return the file of `image` decoded with `raw_mode`, and upright. `image` itself is not modified."""
    assert isinstance(image, ImageFile.ImageFile)
    assert image.fp
    reopened = Image.open(image.fp)
    reopened.tile = [
        tile._replace(args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode)
        for tile in reopened.tile
    ]
    return ImageOps.exif_transpose(reopened)
