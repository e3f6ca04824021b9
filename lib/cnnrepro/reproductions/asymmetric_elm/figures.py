"""Render the figures, tables and notes that only the `asymmetric-elm` chapter uses."""

from collections import defaultdict
from statistics import fmean

import numpy as np

from cnnrepro.report import curves
from cnnrepro.report.chapter import Chapter, MissingResultsError, handle_missing_results
from cnnrepro.report.image_grids import format_figure_provenance, make_image_grid, render_image, render_labelled_grids
from cnnrepro.report.rendering import formatting, theme
from cnnrepro.report.rendering.markup import Html, join_html, render_tag

RANDOM_FIT_COLUMN = "Random kernels (%)"  # a column of the check's detail rows

DEPTH_COLUMNS = ("Output variance", "Gradient size")


@handle_missing_results
def render_feature_maps(chapter: Chapter, caption: str) -> Html:
    """Render one digit and its feature maps after the 1×3, 3×1 and 3×3 convolutions."""
    figure_data = chapter.get_figure_data("feature-maps")
    arrays = figure_data.arrays
    titles = {"after_1x3": "After the 1×3", "after_3x1": "After the 3×1 that follows", "after_3x3": "After a 3×3"}
    digit = np.pad(arrays["image"][None, ..., 0], [(0, 7), (0, 0), (0, 0)], constant_values=255)
    image_grids = {"The digit": make_image_grid(digit, 8)} | {
        title: make_image_grid(arrays[name], 8) for name, title in titles.items()
    }
    return theme.render_figure(
        f"{caption} {format_figure_provenance(figure_data)}", render_labelled_grids(image_grids, "Feature maps")
    )


@handle_missing_results
def render_ambiguous_digit(chapter: Chapter, caption: str) -> Html:
    """Render the most ambiguous test image next to a bar plot of its predicted probabilities."""
    figure_data = chapter.get_figure_data("ambiguous-digit")
    arrays = figure_data.arrays
    description = (
        f"Test image {arrays['number']} is labelled {arrays['true']}, and is predicted as {arrays['predicted']}."
    )
    percentages = 100 * arrays["probabilities"]
    alt = "Probability of each digit. " + ", ".join(
        f"{digit}: {percentage:.0f}%" for digit, percentage in enumerate(percentages)
    )
    with theme.create_panel(alt, 2.1) as panel:
        panel.axes.bar(range(len(percentages)), percentages, color=theme.MEASURED_COLOUR)
        panel.axes.set(xlabel="Digit", ylabel="Probability (%)", xticks=range(len(percentages)))
    digit = render_tag("div", render_image(arrays["image"], description), class_="portrait")
    return theme.render_figure(f"{caption} {description} {format_figure_provenance(figure_data)}", digit, panel.image)


@handle_missing_results
def render_signal_by_depth(chapter: Chapter, *claim_ids: str, caption: str) -> Html:
    """Plot each layer's output variance and gradient size, from the detail rows of the checks `claim_ids`."""
    check_records = [
        check_record
        for claim_id in claim_ids
        if (check_record := chapter.study.get_check_record(chapter.paper.name, claim_id))
    ]
    rows = {
        (row["Start"], row["Depth"]): row
        for check_record in check_records
        for row in check_record.working
        if "Depth" in row
    }
    if not rows:
        raise MissingResultsError(f"measurements of {' or '.join(claim_ids)}")

    def group_by_initialisation(column: str) -> dict[str, list[curves.Points]]:
        pairs = defaultdict(list)
        for (initialisation, depth), row in rows.items():
            pairs[str(initialisation)].append((float(depth), float(row[column])))
        return {
            initialisation: [([x for x, _ in points], [y for _, y in points])]
            for initialisation, points in pairs.items()
        }

    panels = (curves.plot_curves(group_by_initialisation(name), "Layer", name, log_y=True) for name in DEPTH_COLUMNS)
    warning = formatting.SMOKE_WARNING if any(check_record.profile == "smoke" for check_record in check_records) else ""
    return theme.render_figure(f"{caption} {warning}", *panels)


def render_random_fit_note(chapter: Chapter, claim_id: str) -> Html:
    """Render the variance of random kernels that a pair explains, and a warning if that also meets the target."""
    (result,), check_record = (
        chapter.get_claim_results([claim_id]),
        chapter.study.get_check_record(chapter.paper.name, claim_id),
    )
    percentages = (
        [float(row[RANDOM_FIT_COLUMN]) for row in check_record.working if RANDOM_FIT_COLUMN in row]
        if check_record
        else []
    )
    if not (percentages and result.evidence.seed_count):
        return join_html()
    mean_percentage = fmean(percentages)
    warning = f"That also passes the threshold, so {claim_id} says more about the layer's inputs than its weights."
    summary = f"For random 3×3 kernels on the same inputs, a pair explains {mean_percentage:.1f}%. "
    return render_tag("p", summary, render_tag("strong", warning) if mean_percentage > result.target.low else "")
