"""Learning curves that show each seed and the mean over seeds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from cnnrepro.analysis.curves import Metric
from cnnrepro.records.run import Record
from cnnrepro.report import record_selection
from cnnrepro.report.chapter import Chapter, handle_missing_results
from cnnrepro.report.rendering import formatting, theme
from cnnrepro.report.rendering.markup import Html

Points = tuple[Sequence[float], Sequence[float]]  # x values, y values
LINE_STYLE_CAPTION = "Thin lines are seeds, and thick lines are means."


@dataclass(frozen=True)
class Series:
    """A quantity to plot: its y-axis label, how to extract it from a record, and its axis options."""

    label: str
    get_points: Callable[[Record], Points]
    x_label: str = "Epoch"
    log_y: bool = False
    stepwise: bool = False  # for a value that is constant within each epoch
    log_x: bool = False  # expands the first steps


def _build_evaluation_series(split: str, metric: Metric, label: str, *, by_step: bool = False) -> Series:
    """Return the series of `metric` on `split`. Step 0 is omitted because it would dominate the y range."""

    def get_points(record: Record) -> Points:
        curve, steps_per_unit = getattr(record.outcome.curves, split), 1 if by_step else record.outcome.steps_per_epoch
        after_step_zero = slice(curve.steps[:1] == [0], None)
        return [step / steps_per_unit for step in curve.steps[after_step_zero]], getattr(curve, metric)[after_step_zero]

    return Series(label, get_points, "Step" if by_step else "Epoch", log_y=metric == "loss")


def _build_epoch_log_series(field_name: str, label: str, *, log_y: bool = True, stepwise: bool = False) -> Series:
    """Return the series of the `EpochLog` field `field_name`."""

    def get_points(record: Record) -> Points:
        values = getattr(record.outcome.curves.epochs, field_name)
        return range(1, len(values) + 1), values

    return Series(label, get_points, log_y=log_y, stepwise=stepwise)


TRAIN_ACCURACY = _build_evaluation_series("train", "accuracy", "Training accuracy (%)")
TEST_ACCURACY = _build_evaluation_series("test", "accuracy", "Test accuracy (%)")
TRAIN_LOSS = _build_evaluation_series("train", "loss", "Training loss (nats)")
VALIDATION_LOSS = _build_evaluation_series("validation", "loss", "Validation loss (nats)")
ACCURACY_BY_STEP = _build_evaluation_series("validation", "accuracy", "Validation accuracy (%)", by_step=True)
EARLY_ACCURACY = replace(ACCURACY_BY_STEP, log_x=True)
LOSS_BY_STEP = _build_evaluation_series("validation", "loss", "Validation loss (nats)", by_step=True)
LOGGED_LOSS = _build_epoch_log_series("smoothed_loss", "Smoothed batch loss (nats)")
RATE = _build_epoch_log_series("learning_rate", "Learning rate", stepwise=True)
# The y axis is linear because the online search can set the penalty to 0.
PENALTY = _build_epoch_log_series("penalty", "L2 penalty coefficient, λ", log_y=False, stepwise=True)


def plot_curves(
    curves_by_label: Mapping[str, Sequence[Points]],
    x_label: str,
    y_label: str,
    *,
    log_y: bool,
    stepwise: bool = False,
    log_x: bool = False,
    claimed: Sequence[float] = (),
) -> Html:
    """Plot one panel with a thin line for each seed and a thick line for each mean, cut to the shortest seed.

    Args:
        curves_by_label: Each seed's points, keyed by legend label.
        log_y: Use a logarithmic y axis, provided that some value is positive.
        stepwise: Draw steps instead of interpolating between points.
        log_x: Use a logarithmic x axis.
        claimed: The y values at which to draw horizontal lines.
    """
    mean_lines, alt_sentences, draw_style = [], [], "steps-pre" if stepwise else "default"
    with theme.create_panel("", 2.5 + 0.17 * len(curves_by_label)) as panel:
        for (label, seed_curves), colour, line_style in zip(
            curves_by_label.items(), cycle(theme.COLOURS), cycle(theme.LINE_STYLES)
        ):
            for points in seed_curves:
                panel.axes.plot(*points, color=colour, linewidth=0.5, alpha=0.35, drawstyle=draw_style)
            point_count = min(len(values) for _, values in seed_curves)
            mean = np.mean([values[:point_count] for _, values in seed_curves], axis=0)
            steps, marker = seed_curves[0][0][:point_count], "o" if point_count < 12 else ""
            mean_lines += panel.axes.plot(
                steps, mean, marker=marker, ms=3, ls=line_style, color=colour, zorder=3, drawstyle=draw_style
            )
            alt_sentences += [f"{label} ends at {formatting.format_number(final_value)}." for final_value in mean[-1:]]
        for claimed_value in claimed:
            panel.axes.axhline(claimed_value, color=theme.FOREGROUND_COLOUR, linewidth=0.7)
            alt_sentences.append(f"A line marks the claimed {formatting.format_number(claimed_value)}.")
        panel.axes.set(xlabel=x_label, ylabel=y_label)
        panel.axes.locator_params("x", integer=True, nbins=5)
        if log_x:
            panel.axes.set_xscale("log")
            panel.axes.xaxis.set_major_formatter(lambda value, _: formatting.format_number(value))
            panel.axes.xaxis.set_minor_formatter("")
        if log_y and any(
            value > 0 for seed_curves in curves_by_label.values() for _, y_values in seed_curves for value in y_values
        ):
            theme.set_log_y_axis(panel.axes)
        panel.axes.figure.legend(
            mean_lines, list(curves_by_label), loc="outside upper left", handlelength=2.8, labelspacing=0.25
        )
        panel.alt = " ".join([f"{y_label} by {x_label.lower()}.", *alt_sentences])
    return panel.image


@handle_missing_results
def figure(chapter: Chapter, arms: Sequence[str], *series: Series, caption: str, claimed: Sequence[float] = ()) -> Html:
    """Render one panel for each of `series`, comparing `arms` at one profile.

    Args:
        series: The quantities to plot, such as `TEST_ACCURACY`.
        caption: The start of the caption, to which the line styles and the provenance are appended.
        claimed: The y values at which to draw horizontal lines in every panel.
    """
    records_by_arm = record_selection.select_comparable_records(chapter, arms)
    records_by_label = {chapter.get_arm_title(arm): records for arm, records in records_by_arm.items()}
    if any(
        records[0].profile == "cpu" and chapter.paper.get_arm(arm).is_short("cpu")
        for arm, records in records_by_arm.items()
    ):
        caption += " Training is shortened."
    return render_labelled_figure(records_by_label, series, caption, claimed)


def render_labelled_figure(
    records_by_label: Mapping[str, Sequence[Record]],
    series: Sequence[Series],
    caption: str,
    claimed: Sequence[float] = (),
) -> Html:
    """Render one panel for each of `series`, with a mean line for each legend label. See `figure` for the rest."""
    panels = []
    for panel_series in series:
        curves_by_label = {
            label: list(map(panel_series.get_points, records)) for label, records in records_by_label.items()
        }
        options = {"log_y": panel_series.log_y, "stepwise": panel_series.stepwise, "log_x": panel_series.log_x}
        panels.append(
            plot_curves(curves_by_label, panel_series.x_label, panel_series.label, claimed=claimed, **options)
        )
    provenance = formatting.format_provenance(*records_by_label.values())
    return theme.render_figure(f"{caption} {LINE_STYLE_CAPTION} {provenance}", *panels)
