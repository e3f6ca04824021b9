"""Comparisons of a paper's claims with the measured noise and with other published results."""

import math

from cnnrepro.analysis import intervals
from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.claims import PERCENT, POINTS, PerSeed
from cnnrepro.analysis.literature import BEST_PUBLISHED_RESULTS, PublishedResult
from cnnrepro.analysis.verdicts import MIN_SEEDS
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.report.chapter import Chapter
from cnnrepro.report.rendering import formatting, strip_plots, verdicts
from cnnrepro.report.rendering.markup import Html, join_html, render_note, render_subtext, render_table


def gains(chapter: Chapter) -> Html:
    """Render whether each claimed accuracy gain exceeds the seed noise and test-set sampling error combined."""

    def build_row(result: ClaimResult, claimed_gain: float) -> list[Html | str]:
        noise_levels = {
            "seed noise": intervals.compute_seed_noise(result.evidence.values),
            "sampling error": result.evidence.sampling_error,
        }
        dominant_sources = [name for name, noise in noise_levels.items() if claimed_gain <= noise]
        name = join_html(
            verdicts.render_claim_link(result, same_page=True),
            f" {result.claim.statement} ",
            render_subtext(verdicts.format_sample_size(result)),
        )
        exceeds_noise_text = (
            f"no: within {formatting.join_with_and(dominant_sources or ['the two combined'])}"
            if claimed_gain <= math.hypot(*noise_levels.values())
            else "yes"
        )
        return [
            name,
            verdicts.format_claimed(result),
            *(f"±{noise:.2f}" for noise in noise_levels.values()),
            exceeds_noise_text,
        ]

    rows = [
        build_row(result, claimed_gain)
        for result in chapter.get_claim_results()
        if result.claim.unit == POINTS and result.evidence.seed_count >= MIN_SEEDS
        if isinstance(result.claim.measure, PerSeed) and result.claim.measure.test_accuracy
        if (claimed_gain := result.claim.target.size)
    ]
    if not rows:
        return render_note(
            "These results have no gain of a stated size with three seeds, so there is no noise to compare it with."
        )
    caption = (
        "Seed noise is 1.96 standard deviations of our paired differences, and sampling error is the 95% half-width "
        "due to the finite test set. Both are rough estimates in points, and they are combined in quadrature. They "
        "come from our runs, and more accurate networks may have less of both."
    )
    return render_table(
        ("Claim", "Claimed", "Seed noise", "Sampling error", "Exceeds the noise"), rows, caption, has_text_columns=True
    )


def render_literature_comparison(chapter: Chapter) -> Html:
    """Render each headline accuracy beside the best published results for its dataset and training-set size."""

    def build_row(result: ClaimResult, dataset_label: str, best: PublishedResult) -> list[Html | str]:
        name = join_html(
            verdicts.render_claim_link(result, same_page=True),
            f" claims {verdicts.format_claimed(result)} ",
            render_subtext(dataset_label),
        )
        relation = "above" if (result.claim.claimed or 0) > best.accuracy else "not above"
        best_accuracy = join_html(
            formatting.format_quantity(best.accuracy, PERCENT, as_printed=True),
            " ",
            render_subtext(f"the claim is {relation} it"),
        )
        return [name, best_accuracy, join_html(f"{best.method} ({best.source}). ", render_subtext(best.differences))]

    rows = []
    for result in chapter.get_claim_results():
        if result.claim.headline and strip_plots.is_claimed_accuracy(result):
            recipe = chapter.paper.get_arm(result.claim.arms[0]).build_recipe("full")
            dataset_info = get_dataset_info(recipe.dataset)
            dataset_label = f"{dataset_info.title}, {recipe.train_images or dataset_info.train_size:,} images"
            rows += [
                build_row(result, dataset_label, best)
                for best in BEST_PUBLISHED_RESULTS.get((recipe.dataset, recipe.train_images), ())
            ]
    caption = "The best that we found in a short search, which may have missed better. We did not rerun them."
    return (
        render_table(("Claim", "Best found", "Method"), rows, caption, has_text_columns=True) if rows else join_html()
    )
