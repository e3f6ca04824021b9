"""Grids of images, feature maps and kernels, embedded as PNG without resampling."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cnnrepro.records.derived import FigureData
from cnnrepro.report.chapter import Chapter, handle_missing_results
from cnnrepro.report.rendering import formatting, theme
from cnnrepro.report.rendering.markup import Html, render_tag

Pixels = NDArray[Any]  # uint8, with shape (H, W) or (H, W, C)


def format_figure_provenance(figure_data: FigureData) -> str:
    """Return the smoke-run warning if `figure_data` comes from a smoke run, and otherwise an empty string."""
    return formatting.SMOKE_WARNING if figure_data.profile == "smoke" else ""


def render_image(pixels: Pixels, alt: str) -> Html:
    """Render `pixels` as an `<img>` with an inline PNG and the alternative text `alt`."""
    buffer = io.BytesIO()
    Image.fromarray(pixels.squeeze()).save(buffer, "png")
    return render_tag("img", src=f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}", alt=alt)


def make_image_grid(images: Pixels, column_count: int) -> Pixels:
    """Tile `images` of shape (N, H, W[, C]) into one image, each with a white one-pixel border.

    N must be a multiple of `column_count`.
    """
    padded = np.pad(images, [(0, 0), (1, 1), (1, 1)] + [(0, 0)] * (images.ndim - 3), constant_values=255)
    return np.concatenate([np.concatenate(row, axis=1) for row in np.split(padded, len(images) // column_count)])


def render_labelled_grids(grids_by_label: Mapping[str, Pixels], alt_prefix: str) -> Html:
    """Render each image under its label, with the alternative text "`alt_prefix`: label"."""
    items = (
        render_tag("div", label, render_image(pixels, f"{alt_prefix}: {label}"))
        for label, pixels in grids_by_label.items()
    )
    return render_tag("div", *items, class_="image-grids")


@handle_missing_results
def render_image_versions(chapter: Chapter, figure_data_name: str, labels_key: str, caption: str) -> Html:
    """Render one row for each version of the same images, after a row of the `originals` if they are stored.

    Args:
        figure_data_name: The figure data whose array `images` has shape (versions, N, H, W[, C]).
        labels_key: The name of its array of version labels.
    """
    figure_data = chapter.get_figure_data(figure_data_name)
    arrays = figure_data.arrays
    images_by_label = {"original": arrays["originals"]} if "originals" in arrays else {}
    images_by_label |= dict(zip(map(str, arrays[labels_key]), arrays["images"], strict=True))
    grids = {label: make_image_grid(images, len(images)) for label, images in images_by_label.items()}
    return theme.render_figure(
        f"{caption} {format_figure_provenance(figure_data)}", render_labelled_grids(grids, "The same images")
    )
