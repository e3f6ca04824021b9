"""The specification curve: a plot of one claim's result under every variant, sorted by mean."""

from collections.abc import Sequence
from functools import partial
from textwrap import shorten

import numpy as np

from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.claims import LOG_RATIO
from cnnrepro.analysis.sensitivity import VariantOutcome, VariantResult
from cnnrepro.report.rendering import strip_plots, theme, variant_text, verdicts
from cnnrepro.report.rendering.markup import Html

ROW_HEIGHT, BOTTOM_MARGIN = 0.5, 0.45  # inches


def plot_specification_curve(main_result: ClaimResult, variants: Sequence[VariantResult]) -> Html:
    """Plot each of `variants` as a row against the target of `main_result`.

    Labels are above the rows, so that the panel fits a phone screen.
    """
    claim, target = main_result.claim, main_result.target
    sorted_variants = sorted(variants, key=lambda variant: -variant.mean)
    has_mixed_profiles = len({variant.result.evidence.profile for variant in variants}) > 1
    alt = f"{claim.id}, whose target is {target}, under each variant. "
    alt += " ".join(
        f"{variant_text.format_title(variant)}: {variant_text.format_measurement(variant)}."
        for variant in sorted_variants
    )
    with theme.create_panel(
        alt, BOTTOM_MARGIN + ROW_HEIGHT * (len(sorted_variants) + 0.7), bottom_margin=BOTTOM_MARGIN
    ) as panel:
        axes = panel.axes
        draw_text = partial(
            axes.text, 0, transform=axes.get_yaxis_transform(), size=8, bbox={"color": "white", "pad": 0.6}
        )
        for row_index, variant in enumerate(sorted_variants):
            evidence, is_main = variant.result.evidence, variant.reading is None
            draw_text(row_index - 0.3, variant_text.format_title(variant), weight="bold" if is_main else "normal")
            subtitle = f"{verdicts.format_measured(variant.result)}; {verdicts.format_sample_size(variant.result)}"
            subtitle += f"; {evidence.profile}" if has_mixed_profiles else ""
            subtitle += "; one side changed" if variant.is_one_sided else ""
            draw_text(row_index - 0.05, subtitle, color="#555", size=7)
            y_positions = row_index + 0.22 + 0.16 * (np.arange(evidence.seed_count) + 0.5) / evidence.seed_count
            axes.plot(
                evidence.values,
                y_positions,
                "o",
                color=theme.MEASURED_COLOUR,
                markersize=3.5,
                alpha=0.7,
                markeredgewidth=0,
            )
            if evidence.interval and variant.outcome != VariantOutcome.TOO_FEW:
                error_bar = [evidence.interval.low, variant.mean, evidence.interval.high]
                axes.plot(
                    error_bar,
                    [row_index + 0.13] * 3,
                    "-|",
                    color=theme.FOREGROUND_COLOUR,
                    markevery=[1],
                    solid_capstyle="butt",
                )
            axes.axhline(row_index + 0.46, color="#cccccc", linewidth=0.6)
        for bound in filter(np.isfinite, (target.low, target.high)):
            axes.axvline(bound, color=theme.COLOURS[2], linestyle="--", linewidth=1)
        if claim.claimed is not None:
            axes.axvline(claim.claimed, color=theme.CLAIMED_COLOUR, linewidth=1.5)
        axes.margins(x=0.08)
        low, high = axes.get_xlim()
        axes.axvspan(max(target.low, low), min(target.high, high), color=theme.TARGET_COLOUR, zorder=0)
        heading = (
            f"{claim.id}: claimed {verdicts.format_claimed(main_result)}" if claim.claimed is not None else claim.id
        )
        draw_text(-0.98, heading, weight="bold", color=theme.CLAIMED_COLOUR, size=9)
        draw_text(-0.7, shorten(claim.statement, 54, placeholder="…"), style="italic")
        axes.set(xlabel=claim.unit, xlim=(low, high), ylim=(len(sorted_variants) - 0.54, -1.24), yticks=[])
        axes.locator_params("x", nbins=6)
        if claim.unit == LOG_RATIO:
            strip_plots.set_ratio_ticks(axes, low, high)
        axes.spines["left"].set_visible(False)
    return panel.image
