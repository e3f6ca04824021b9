"""Strip plots that show each seed as a dot, with the mean, its interval and the claimed value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.claims import LOG_RATIO, PERCENT, PerSeed
from cnnrepro.analysis.intervals import Interval
from cnnrepro.report.rendering import robustness_text, theme, verdicts
from cnnrepro.report.rendering.markup import Html, render_tag

WIDE_PANEL_WIDTH = 7.4  # inches
# A wide axis that reaches above this accuracy is logarithmic in the error rate, so that 99.5 and 99.6 are distinct.
LOG_ERROR_THRESHOLD = 99.0
MIN_LOG_ERROR_RANGE = 10.0  # points; a narrower axis shows tenths of a point on a linear scale
LOG_ERROR_TICKS = (0, 50, 70, 80, 90, 95, 98, 99, 99.5, 99.7, 99.9, 100)
LOG_ERROR_OFFSET = 0.03  # points added to the error rate, which keeps 100% on the axis
BEST_VARIANT_STYLE: dict[str, Any] = {
    "marker": "^",
    "linestyle": "none",
    "markersize": 7,
    "markerfacecolor": "none",
    "markeredgecolor": theme.COLOURS[2],
    "markeredgewidth": 1.3,
}


@dataclass(frozen=True)
class Strip:
    """One row of a strip plot: per-seed values, their mean's interval, claimed values and an annotation."""

    label: str
    values: Sequence[float]
    interval: Interval | None
    claimed: Sequence[float] = ()
    remark: str = ""
    best_variant: float | None = None


def is_claimed_accuracy(result: ClaimResult) -> bool:
    """Return whether the claim of `result` states a test accuracy in percent."""
    measure, value = result.claim.measure, result.claim.claimed
    return isinstance(measure, PerSeed) and measure.test_accuracy and measure.unit == PERCENT and value is not None


def find_best_variant_mean(result: ClaimResult) -> float | None:
    """Return the variant mean that best supports a claimed accuracy, among those that its robustness draws on.

    That is the nearest to an "about" claim, the lowest for a "below" claim, and otherwise the highest.
    """
    means = [variant.mean for variant in result.robustness.variants] if result.robustness else []
    if result.claim.kind == "about":
        return min(means, key=lambda mean: abs(mean - result.claim.target.value), default=None)
    return (min if result.claim.kind == "below" else max)(means, default=None)


def _plot_strips(axes: Axes, strips: Sequence[Strip], spread: float) -> None:
    """Plot strip i at y = i. Seeds are offset in order over a height of `spread`, so that equal values stay visible."""
    y_positions = [
        row_index + spread * (np.arange(len(strip.values)) + 0.5) / len(strip.values)
        for row_index, strip in enumerate(strips)
    ]
    if values := [value for strip in strips for value in strip.values]:
        axes.scatter(values, np.concatenate(y_positions), color=theme.MEASURED_COLOUR, s=13, alpha=0.7, linewidth=0)
    for row_index, strip in enumerate(strips):
        marker_y = row_index - 0.45 * spread
        if strip.interval:
            axes.plot(
                [strip.interval.low, strip.interval.high],
                [marker_y] * 2,
                color=theme.FOREGROUND_COLOUR,
                solid_capstyle="butt",
            )
        if centre_values := (strip.interval.low, strip.interval.high) if strip.interval else strip.values:
            axes.plot(
                fmean(centre_values), marker_y, "|", color=theme.FOREGROUND_COLOUR, markersize=7, markeredgewidth=1.5
            )
        axes.plot(
            strip.claimed,
            [marker_y] * len(strip.claimed),
            "D",
            color=theme.CLAIMED_COLOUR,
            markersize=5.5,
            clip_on=False,
        )
        if strip.best_variant is not None:
            axes.plot(strip.best_variant, marker_y, **BEST_VARIANT_STYLE)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def plot_accuracies(strips: Sequence[Strip], width: float = theme.PANEL_WIDTH) -> theme.Panel:
    """Plot `strips` of test accuracies in a panel `width` inches wide. Labels are above the strips to fit any width."""
    alt = "Test accuracy of every seed. " + " ".join(f"{strip.label}: {strip.remark}." for strip in strips)
    is_narrow = width < WIDE_PANEL_WIDTH
    with theme.create_panel(alt, 0.9 + (0.62 if is_narrow else 0.46) * len(strips), width, bottom_margin=0.85) as panel:
        axes = panel.axes
        _plot_strips(axes, strips, spread=0.2)
        draw_text = partial(
            axes.text, transform=axes.get_yaxis_transform(), size=8.5, bbox={"color": "white", "pad": 0.6}
        )
        for row_index, strip in enumerate(strips):
            axes.axhline(row_index + 0.29, color="#cccccc", linewidth=0.6)
            draw_text(0, row_index - (0.48 if is_narrow else 0.34), strip.label)
            alignment = "left" if is_narrow else "right"
            draw_text(
                int(not is_narrow), row_index - (0.26 if is_narrow else 0.34), strip.remark, ha=alignment, color="#555"
            )
        _set_accuracy_axis(axes, is_narrow=is_narrow)
        axes.set_ylim(len(strips) - 0.71, -0.71)
        legend_handles = [
            *axes.plot([], [], "o", color=theme.MEASURED_COLOUR, markersize=3.5, label="one seed"),
            *axes.plot([], [], "-|", color=theme.FOREGROUND_COLOUR, label="mean, 95% interval"),
            *axes.plot([], [], "D", color=theme.CLAIMED_COLOUR, markersize=5.5, label="claimed"),
        ]
        if any(strip.best_variant is not None for strip in strips):
            legend_handles += axes.plot([], [], label="best variant", **BEST_VARIANT_STYLE)
        column_count = 2 if is_narrow and len(legend_handles) > 3 else 4
        axes.figure.legend(
            handles=legend_handles,
            loc="lower center",
            ncols=column_count,
            columnspacing=1,
            handletextpad=0.4,
            borderpad=0,
        )
    return panel


def _set_accuracy_axis(axes: Axes, *, is_narrow: bool) -> None:
    """Limit the x axis to 0 to 100%, and make it logarithmic in the error rate if the plotted values require that."""
    low, high = np.clip(axes.dataLim.intervalx, 0, 100) if np.isfinite(axes.dataLim.x0) else (0, 100)
    if high <= LOG_ERROR_THRESHOLD or 100 - low < MIN_LOG_ERROR_RANGE:
        axes.set(xlabel="Test accuracy (%)", xlim=np.clip(axes.get_xlim(), 0, 100) if axes.has_data() else (0, 100))
        return
    ceiling = 100 + LOG_ERROR_OFFSET
    axes.set_xscale(
        "function", functions=(lambda x: -np.log(ceiling - np.minimum(x, 100)), lambda y: ceiling - np.exp(-y))
    )
    ticks = LOG_ERROR_TICKS[1::2] if is_narrow else LOG_ERROR_TICKS
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    limits = (max(100 - 1.15 * (100 - low), 0), 100 - 0.8 * (100 - high))
    axes.set(xlabel="Test accuracy (%), on a log scale of the error rate", xlim=limits)


def render_responsive_plot(strips: Sequence[Strip]) -> Html:
    """Render a `<picture>` with a wide plot of `strips` for viewports from 700 pixels, and a narrow one otherwise."""
    wide_source = render_tag(
        "source", media="(min-width: 700px)", srcset=plot_accuracies(strips, WIDE_PANEL_WIDTH).data_url
    )
    return render_tag("picture", wide_source, plot_accuracies(strips).image)


def build_claim_strips(results: Sequence[ClaimResult]) -> list[Strip]:
    """Return a strip for each of `results` whose claim states a test accuracy."""

    def build_strip(result: ClaimResult) -> Strip:
        claim, evidence = result.claim, result.evidence
        measured = f"ours {verdicts.format_measured(result)}: " if evidence.measured is not None else ""
        flags = f" ({', '.join(result.flags)})" if result.flags else ""
        remark = f"{measured}{verdicts.format_verdict(result.verdict)}{flags}"
        remark = "; ".join(filter(None, (remark, robustness_text.format_labels(result))))
        label, best_variant = f"{claim.id} {claim.statement}", find_best_variant_mean(result)
        return Strip(label, evidence.values, evidence.interval, [claim.claimed or 0], remark, best_variant)

    return [build_strip(result) for result in results if is_claimed_accuracy(result)]


def plot_against_target(result: ClaimResult) -> Html:
    """Plot the per-seed values of `result` over its shaded target region."""
    claim, evidence, target = result.claim, result.evidence, result.target
    alt = f"{claim.id}: every seed against the target, {target}. The mean is {verdicts.format_measured(result)}."
    strip = Strip("", evidence.values, evidence.interval, [] if claim.claimed is None else [claim.claimed])
    with theme.create_panel(alt, 0.95, 3.2, bottom_margin=0.42) as panel:
        axes = panel.axes
        _plot_strips(axes, [strip], spread=0.5)
        for bound in filter(np.isfinite, (target.low, target.high)):
            axes.axvline(bound, color=theme.COLOURS[2], linestyle="--", linewidth=1)
        axes.margins(x=0.1)
        low, high = axes.get_xlim()
        axes.axvspan(max(target.low, low), min(target.high, high), color=theme.TARGET_COLOUR, zorder=0)
        axes.set(xlabel=claim.unit, xlim=(low, high), ylim=(0.7, -0.55))
        axes.locator_params("x", nbins=5)
        if claim.unit == LOG_RATIO:
            set_ratio_ticks(axes, low, high)
    return panel.image


def set_ratio_ticks(axes: Axes, low: float, high: float) -> None:
    """Label a log-ratio x axis from `low` to `high` with round ratios.

    The ratios are evenly spaced over a short range, and are powers of 2 or 10 over a long one.
    """
    if high - low < np.log(4):
        ratios = np.asarray(MaxNLocator(4).tick_values(np.exp(low), np.exp(high)))
    else:
        base = 2.0 if high - low < np.log(50) else 10.0
        ratios = base ** np.asarray(MaxNLocator(4, integer=True).tick_values(low / np.log(base), high / np.log(base)))
    ratios = ratios[(ratios >= np.exp(low)) & (ratios <= np.exp(high))]
    axes.set_xticks(np.log(ratios), [f"×{ratio:g}" for ratio in ratios])
    axes.set_xlabel("ratio")
