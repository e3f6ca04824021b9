"""Select the sample values that become black and white when images with more than 8 bits are reduced to 8."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from cnnrepro.errors import StudyError

SampleType = Literal["uint16", "int32", "float32"]
ValueRanges = Mapping[SampleType, tuple[float, float]]
"""For each sample type, the interval that is divided into 256 equal bins."""

BIT_DEPTHS = (8, 10, 12, 14, 16)
EIGHT_BIT_RANGE = (0, 2**8)
DEFAULT_VALUE_RANGES: ValueRanges = {"uint16": (0, 2**16), "int32": EIGHT_BIT_RANGE, "float32": EIGHT_BIT_RANGE}
MIN_LEVEL_COUNT = 16  # of 256; an image that spans fewer levels is considered unusable


@dataclass(frozen=True)
class SampleStatistics:
    """The extreme sample values of one image with more than 8 bits per sample."""

    sample_type: SampleType
    minimum: float
    maximum: float
    is_integral: bool


def select_value_ranges(statistics_by_image: Mapping[str, SampleStatistics]) -> ValueRanges:
    """Return one range for each sample type in a dataset whose images do not fit `DEFAULT_VALUE_RANGES`.

    All images of a type share its range, so their relative brightness is preserved. `statistics_by_image` is keyed by
    the name that an error gives the image.

    Raises:
        StudyError: If a few extreme values would leave most images with under `MIN_LEVEL_COUNT` levels.
    """
    value_ranges = {}
    for sample_type, default_range in DEFAULT_VALUE_RANGES.items():
        images = {name: image for name, image in statistics_by_image.items() if image.sample_type == sample_type}
        if images:
            value_range = _select_range(list(images.values()))
            _validate_contrast(images, value_range)
            if value_range != default_range:
                value_ranges[sample_type] = value_range
    return value_ranges


def _select_range(images: list[SampleStatistics]) -> tuple[float, float]:
    """Return the smallest standard range that contains the samples of `images`, else their minimum and maximum."""
    minimum, maximum = min(image.minimum for image in images), max(image.maximum for image in images)
    upper_bounds = [1] if images[0].sample_type == "float32" and 0 < maximum <= 1 else []
    if all(image.is_integral for image in images):
        upper_bounds += [2**bit_depth for bit_depth in BIT_DEPTHS if maximum < 2**bit_depth]
    if minimum >= 0 and upper_bounds:
        standard_range = (0, upper_bounds[0])
        if minimum == maximum or _has_enough_levels(maximum - minimum, standard_range):
            return standard_range
    return minimum, maximum if maximum > minimum else minimum + 1


def _has_enough_levels(span: float, value_range: tuple[float, float]) -> bool:
    """Return whether `value_range` is lossless, or maps samples that differ by `span` to `MIN_LEVEL_COUNT` levels."""
    return value_range == EIGHT_BIT_RANGE or 256 * span >= MIN_LEVEL_COUNT * (value_range[1] - value_range[0])


def _validate_contrast(images: Mapping[str, SampleStatistics], value_range: tuple[float, float]) -> None:
    """Raise `StudyError` if `value_range` leaves most of the non-uniform `images` with too few levels."""
    spans = {name: image.maximum - image.minimum for name, image in images.items() if image.maximum > image.minimum}
    flattened_names = [name for name, span in spans.items() if not _has_enough_levels(span, value_range)]
    if 2 * len(flattened_names) > len(spans):
        first, widest = _format_ranges(images, [flattened_names[0], max(spans, key=spans.__getitem__)])
        raise StudyError(
            f"{len(flattened_names):,} images would keep under {MIN_LEVEL_COUNT} of 256 levels on the dataset's range "
            f"of {value_range[0]:g} to {value_range[1]:g}: {first}, and {widest}. "
            "Clip the outlying values, or convert the images to 8 bits."
        )


def _format_ranges(images: Mapping[str, SampleStatistics], names: Iterable[str]) -> list[str]:
    return [f"{name} ranges from {images[name].minimum:g} to {images[name].maximum:g}" for name in names]
