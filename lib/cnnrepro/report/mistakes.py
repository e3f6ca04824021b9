"""Confusion matrices, and the test images that every seed misclassifies."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.records.run import Record
from cnnrepro.report import image_grids, record_selection
from cnnrepro.report.chapter import Chapter, handle_missing_results
from cnnrepro.report.rendering import formatting, theme
from cnnrepro.report.rendering.markup import Html, render_note, render_subtext, render_tag


def compute_confusion_percentages(
    records: Sequence[Record], labels: NDArray[np.int64], class_count: int
) -> NDArray[np.float64]:
    """Return the confusion matrix [true, predicted] pooled over `records`, as percentages of each true class."""
    counts = np.zeros((class_count, class_count))
    for record in records:
        np.add.at(counts, (labels, record.test_predictions), 1)
    return np.asarray(100 * counts / counts.sum(axis=1, keepdims=True).clip(min=1), np.float64)


@handle_missing_results
def confusion(chapter: Chapter, *arms: str) -> Html:
    """Render a confusion matrix, without its diagonal, for each of `arms` (default: all main arms)."""
    records_by_arm = record_selection.select_comparable_records(chapter, arms)
    caption = "Confusion matrices, as percentages of each true class. The diagonal of correct predictions is blank."
    provenance = formatting.format_provenance(*records_by_arm.values())
    errors = [(records[0], _compute_error_percentages(chapter, records)) for records in records_by_arm.values()]
    matrices = (
        _plot_confusion_matrix(
            chapter,
            record,
            percentages,
            max(
                other_percentages.max()
                for other_record, other_percentages in errors
                if other_record.data == record.data
            ),
        )
        for record, percentages in errors
    )
    return theme.render_figure(f"{caption} {provenance}", *matrices)


def _compute_error_percentages(chapter: Chapter, records: Sequence[Record]) -> NDArray[np.float64]:
    """Return the confusion percentages of one arm's `records`, with the diagonal set to 0."""
    class_count = len(get_dataset_info(records[0].dataset).classes)
    percentages = compute_confusion_percentages(records, chapter.study.labels[records[0].data], class_count)
    return percentages * ~np.eye(class_count, dtype=bool)


def _plot_confusion_matrix(chapter: Chapter, record: Record, errors: NDArray[np.float64], colour_max: float) -> Html:
    """Plot `errors` as a heat map. Matrices of one dataset share `colour_max`, so that their colours are comparable."""
    title, classes = chapter.get_arm_title(record.arm), get_dataset_info(record.dataset).classes
    diagonal = np.eye(len(classes), dtype=bool)
    true_index, predicted_index = np.unravel_index(errors.argmax(), errors.shape)
    percentage = formatting.format_number(errors.max())
    largest_error = f"{percentage}% of class {classes[true_index]} is predicted as {classes[predicted_index]}"
    with theme.create_panel(f"Confusion matrix of {title}. The largest error: {largest_error}.", 3.3) as panel:
        axes, ticks = panel.axes, np.arange(len(classes)) + 0.5
        mesh = axes.pcolormesh(np.ma.array(errors, mask=diagonal), cmap="Blues", vmin=0, vmax=colour_max, linewidth=0)
        axes.figure.colorbar(mesh, label="%").ax.spines["outline"].set_visible(False)
        axes.spines[:].set_visible(False)
        axes.invert_yaxis()
        axes.set_xticks(ticks, classes, rotation=90 if max(map(len, classes)) > 2 else 0)
        axes.set_yticks(ticks, classes)
        axes.set(xlabel="Predicted", ylabel="True class")
        axes.grid(visible=False)
        axes.figure.suptitle(title, size=9)
    return panel.image


@handle_missing_results
def hardest(chapter: Chapter) -> Html:
    """Render the test images that every seed misclassifies, with their true and most frequently predicted classes."""
    figure_data = chapter.get_figure_data("hardest")
    arrays = figure_data.arrays
    arm_title = chapter.get_arm_title(str(arrays["arm"]))
    description = (
        f"{formatting.format_count(int(arrays['total']), 'test image')} that every seed of “{arm_title}” "
        f"gets wrong ({formatting.format_count(int(arrays['seeds']), 'seed')})"
    )
    if not len(arrays["images"]):
        return render_note(f"There are {description}. {image_grids.format_figure_provenance(figure_data)}")
    tiles = (
        render_tag(
            "div",
            image_grids.render_image(image, f"Class {true_class}, predicted as {predicted_class}"),
            str(true_class),
            render_subtext(f"→ {predicted_class}"),
        )
        for image, true_class, predicted_class in zip(arrays["images"], arrays["true"], arrays["wrong"], strict=True)
    )
    caption = (
        f"The first {len(arrays['images'])} of the {description}: the true class, then the most frequent prediction."
    )
    return theme.render_figure(
        f"{caption} {image_grids.format_figure_provenance(figure_data)}", render_tag("div", *tiles, class_="tiles")
    )
