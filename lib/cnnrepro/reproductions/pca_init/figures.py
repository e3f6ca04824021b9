"""Render the figures, tables and notes that only the `pca-init` chapter uses."""

from collections.abc import Mapping, Sequence

import numpy as np

from cnnrepro.report.chapter import Chapter, handle_missing_results
from cnnrepro.report.image_grids import format_figure_provenance, make_image_grid, render_labelled_grids
from cnnrepro.report.rendering import theme
from cnnrepro.report.rendering.markup import Html, render_table, render_tag
from cnnrepro.reproductions.pca_init import arithmetic

COMPARED_INITIALISATIONS = ("PCA, truncated", "PCA, not truncated", "He")  # labels in the "kernels" figure data


def render_error_bound_table(losses: Mapping[str, float], class_count: int) -> Html:
    """Render the highest error rate that each of `losses` allows, also if averaged over `class_count` outputs."""
    rows = (
        [
            name,
            f"{loss:.3f}",
            f"{arithmetic.compute_max_error_rate(loss):.2f}%",
            f"{arithmetic.compute_max_error_rate(class_count * loss):.1f}%",
        ]
        for name, loss in losses.items()
    )
    header = ("Dataset", "Claimed loss", "Highest error rate", f"If averaged over {class_count} outputs")
    return render_table(header, rows, "The highest error rate on the validation images that each loss allows.")


def render_baseline_difference_table(
    difference: float, baselines: Mapping[str, tuple[float, float, float]], datasets: Sequence[str]
) -> Html:
    """Render each baseline's stated accuracy difference between two datasets next to the implied difference.

    Args:
        difference: The method's absolute accuracy difference between the datasets. Both signs are tried.
        baselines: For each baseline's name, the method's gain on each dataset and the baseline's stated difference.
        datasets: The names of the two datasets.
    """

    def build_row(name: str, first_gain: float, second_gain: float, stated: float) -> list[str]:
        implied = [
            abs(arithmetic.compute_baseline_difference(sign * difference, first_gain, second_gain)) for sign in (-1, 1)
        ]
        cells = (f"{value:.1f} {'✓' if round(value, 1) == stated else '✗'}" for value in implied)
        return [name, f"{stated:.1f}", *cells]

    header = ("Baseline", "Stated", *(f"If higher on {dataset}" for dataset in datasets))
    caption = "Each baseline's accuracy difference between the datasets, in points: as stated, and as implied."
    return render_table(header, (build_row(name, *values) for name, values in baselines.items()), caption)


@handle_missing_results
def render_truncation_note(chapter: Chapter) -> Html:
    """Render the similarity of the first layer's kernels before and after truncation, and their scale against He's."""
    arrays = chapter.get_figure_data("kernels").arrays
    kernels = dict(zip(arrays["starts"], arrays["kernels"].astype(float), strict=True))
    truncated, untruncated, he = (kernels[name].reshape(len(kernels[name]), -1) for name in COMPARED_INITIALISATIONS)
    norm_products = np.linalg.norm(truncated, axis=1) * np.linalg.norm(untruncated, axis=1)
    cosine = np.mean((truncated * untruncated).sum(1) / norm_products)
    scale = np.linalg.norm(truncated) / np.linalg.norm(he)
    return render_tag(
        "p",
        f"On CIFAR-10, a truncated first-layer kernel has a mean cosine similarity of {cosine:.2f} with its principal "
        f"component, and {scale:.2f} times the norm of a He-initialised kernel.",
    )


@handle_missing_results
def render_initial_kernels(chapter: Chapter, caption: str) -> Html:
    """Render the first layer's kernels under each initialisation, each scaled to its largest absolute weight."""
    figure_data = chapter.get_figure_data("kernels")
    kernels = figure_data.arrays["kernels"].astype(float)
    pixels = 127.5 * (1 + kernels / np.abs(kernels).max(axis=(2, 3, 4), keepdims=True))
    labelled_images = zip(figure_data.arrays["starts"], pixels.astype(np.uint8), strict=True)
    image_grids = {str(initialisation): make_image_grid(images, 8) for initialisation, images in labelled_images}
    return theme.render_figure(
        f"{caption} {format_figure_provenance(figure_data)}",
        render_labelled_grids(image_grids, "The first layer's kernels"),
    )
