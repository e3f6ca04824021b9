"""Render the figures, tables and notes that only the `recurrent-conv` chapter uses."""

import math
from collections.abc import Sequence

import numpy as np

from cnnrepro.report import record_selection
from cnnrepro.report.chapter import Chapter, handle_missing_results
from cnnrepro.report.image_grids import format_figure_provenance, make_image_grid, render_labelled_grids
from cnnrepro.report.rendering import formatting, theme
from cnnrepro.report.rendering.markup import Html, join_html, render_tag
from cnnrepro.training.online_search import compute_min_searched_learning_rate


@handle_missing_results
def render_recurrent_maps(chapter: Chapter, caption: str) -> Html:
    """Render one image of each class, followed by its feature maps upscaled to the image's size."""
    figure_data = chapter.get_figure_data("recurrent-maps")
    arrays, image_grids = figure_data.arrays, {}
    for name, image, maps in zip(arrays["classes"], arrays["images"], arrays["maps"], strict=True):
        scale_factor = len(image) // maps.shape[1]
        upscaled = maps.repeat(scale_factor, axis=1).repeat(scale_factor, axis=2)[..., None].repeat(3, axis=3)
        image_grids[str(name)] = make_image_grid(np.concatenate([image[None], upscaled]), len(maps) + 1)
    return theme.render_figure(
        f"{caption} {format_figure_provenance(figure_data)}",
        render_labelled_grids(image_grids, "An image and its maps"),
    )


@handle_missing_results
def render_min_learning_rate_note(chapter: Chapter, arms: Sequence[str], consequence: str) -> Html:
    """Render the number of epochs in which each arm's search chose its minimum learning rate.

    The text `consequence` is appended if that is more than half of the epochs of any arm.
    """
    minimum = compute_min_searched_learning_rate()
    clauses, is_mostly_minimum = [], False
    for arm, records in record_selection.select_comparable_records(chapter, arms).items():
        learning_rates = [rate for record in records for rate in record.outcome.curves.epochs.learning_rate]
        minimum_count = sum(math.isclose(rate, minimum, rel_tol=0.01) for rate in learning_rates)
        clauses.append(f"{minimum_count} of {len(learning_rates)} epochs of “{chapter.get_arm_title(arm)}”")
        is_mostly_minimum |= 2 * minimum_count > len(learning_rates)
    summary = (
        f"Over all seeds, the search chose its minimum reachable learning rate, {minimum:.2g}, "
        f"in {formatting.join_with_and(clauses)}. "
    )
    return render_tag("p", summary, render_tag("strong", consequence) if is_mostly_minimum else "")


def render_zero_penalty_note(chapter: Chapter, *arms: str) -> Html:
    """Render a note that lists those `arms` whose search set the penalty to 0 in more than half of the epochs."""
    phrases = []
    for arm in arms:
        records = record_selection.select_arm_records(chapter, arm)
        penalties = [penalty for record in records for penalty in record.outcome.curves.epochs.penalty]
        if 2 * (zero_count := penalties.count(0)) > len(penalties):
            phrases.append(f"in {zero_count} of {len(penalties)} epochs of {arm}")
    if not phrases:
        return join_html()
    summary = f"The search set the L2 penalty to zero {formatting.join_with_and(phrases)}."
    return render_tag("p", f"{summary} Those runs mostly test the learning rate search alone.")
