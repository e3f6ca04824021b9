"""Explanatory notes on verdicts. Each function returns empty HTML unless the records support its note."""

import math
from collections.abc import Sequence
from itertools import chain
from statistics import fmean, median

from cnnrepro.analysis.claim_results import evaluate_claim
from cnnrepro.analysis.claims import PerSeed
from cnnrepro.analysis.curves import compute_overfitting_step
from cnnrepro.analysis.sensitivity import VariantOutcome, VariantResult
from cnnrepro.analysis.verdicts import Verdict
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.report import record_selection
from cnnrepro.report.chapter import Chapter, handle_missing_results
from cnnrepro.report.rendering import formatting, variant_text
from cnnrepro.report.rendering.markup import Html, join_html, render_tag

FINAL_WINDOW_SIZE = 5  # number of test evaluations before the last, whose median is the baseline for a final drop
MIN_FINAL_DROP_POINTS = 5.0


def compare_with_shortened_runs(chapter: Chapter, claim: str) -> Html:
    """Render both results of `claim` if it is evaluated at full and the shortened cpu runs give another outcome."""
    (result,) = chapter.get_claim_results([claim])
    measure = result.claim.measure
    if result.evidence.profile != "full" or not isinstance(measure, PerSeed):
        return join_html()
    evidence = chapter.study.compute_evidence(chapter.paper.name, measure, "cpu")
    shortened = VariantResult(None, evaluate_claim(chapter.paper, result.claim, evidence))
    full = VariantResult(None, result)
    if not variant_text.is_shortened(shortened) or shortened.outcome in {full.outcome, VariantOutcome.TOO_FEW}:
        return join_html()
    return render_tag(
        "p",
        f"The claim “{result.claim.statement}” ({claim}) depends on the number of epochs. "
        f"The result is {variant_text.format_measurement(full)} at full length, "
        f"but {variant_text.format_measurement(shortened)} with less training.",
    )


def render_margin_note(chapter: Chapter, claim_id: str) -> Html:
    """Render a note if the equivalence claim `claim_id` is reproduced although its interval excludes zero."""
    (result,) = chapter.get_claim_results([claim_id])
    interval = result.evidence.interval
    if result.verdict != Verdict.REPRODUCED or interval is None or interval.low <= 0 <= interval.high:
        return join_html()
    better_arm_title = chapter.get_arm_title(result.claim.arms[interval.high < 0])
    return render_tag(
        "p", f"The interval of {claim_id} excludes zero: “{better_arm_title}” is ahead, but by less than our margin."
    )


@handle_missing_results
def render_undertraining_note(chapter: Chapter, arms: Sequence[str]) -> Html:
    """Render a count of the runs of `arms` whose validation loss is lowest at the last step, if there are any."""
    records = list(chain.from_iterable(record_selection.select_comparable_records(chapter, arms).values()))
    undertrained_count = sum(
        not record.outcome.diverged and compute_overfitting_step(record) == record.outcome.steps for record in records
    )
    if not undertrained_count:
        return join_html()
    return render_tag(
        "p",
        f"In {undertrained_count} of these {formatting.format_count(len(records), 'run')}, the validation loss is "
        "lowest at the last step. Those runs have not begun to overfit, and longer training could change the "
        "ranking of the networks.",
    )


def render_final_drop_note(chapter: Chapter, *arms: str) -> Html:
    """Render a note on each run whose final test accuracy is over `MIN_FINAL_DROP_POINTS` below its recent median.

    Such a result reflects the stopping point more than the arm. Diverged runs are excluded.
    """
    sentences = []
    record_groups = (record_selection.select_arm_records(chapter, arm) for arm in arms)
    for record in chain.from_iterable(record_groups):
        window = record.outcome.curves.test.accuracy[-FINAL_WINDOW_SIZE - 1 : -1]
        if (
            len(window) == FINAL_WINDOW_SIZE
            and not record.outcome.diverged
            and median(window) - record.test_accuracy > MIN_FINAL_DROP_POINTS
        ):
            sentences.append(
                f"Seed {record.seed} of {record.arm} ends in a drop: at "
                f"{record.test_accuracy:.1f}%, after a median of {median(window):.1f}% in the "
                f"{FINAL_WINDOW_SIZE} measurements before."
            )
    caution = "We still score the final weights, so a difference that depends on such a run is unreliable."
    return render_tag("p", " ".join([*sentences, caution])) if sentences else join_html()


@handle_missing_results
def render_test_set_gap_note(chapter: Chapter, arms: Sequence[str], consequence: str) -> Html:
    """Render a note if every arm's validation accuracy exceeds its test accuracy by more than the dataset's margin.

    `consequence` is appended to the note.
    """
    record_groups = record_selection.select_comparable_records(chapter, arms).values()
    drops = [
        fmean(record.outcome.get_validation_score().accuracy - record.test_accuracy for record in records)
        for records in record_groups
    ]
    dataset_info = get_dataset_info(next(iter(record_groups))[0].dataset)
    if min(drops) <= dataset_info.margin:
        return join_html()
    min_drop = math.floor(10 * min(drops)) / 10
    opening = f"Each {dataset_info.title} arm scores at least {min_drop:.1f} points less on its test images"
    return render_tag("p", f"{opening} than on its validation images. {consequence}")
