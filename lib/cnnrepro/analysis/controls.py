"""Compute the accuracies that methodological errors, such as selection on the test set, would report.

No verdict depends on this module.
"""

from dataclasses import dataclass
from statistics import fmean

from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.claims import PERCENT, PerSeed
from cnnrepro.analysis.intervals import Interval
from cnnrepro.analysis.sensitivity import VariantOutcome, VariantResult, evaluate_variants
from cnnrepro.analysis.study import Study
from cnnrepro.analysis.verdicts import Verdict
from cnnrepro.papers.declaration import Paper, Reading
from cnnrepro.records.run import Record


@dataclass(frozen=True)
class ControlResult:
    """The accuracy that one methodological error gives, and the records from which it is computed."""

    title: str
    value: float
    records: tuple[Record, ...]


def is_missed_accuracy(result: ClaimResult) -> bool:
    """Return whether the claim is of a test or training accuracy, and the interval lies outside its target."""
    claim = result.claim
    is_accuracy = claim.unit == PERCENT and claim.kind in {"reaches", "about", "above"}
    return is_accuracy and VariantResult(None, result).outcome in {VariantOutcome.FAILS, VariantOutcome.SHORT}


def is_below_target(result: ClaimResult) -> bool:
    """Return whether a claimed accuracy is missed from below. Controls inflate accuracy, so apply only then."""
    return is_missed_accuracy(result) and result.verdict != Verdict.EXCEEDED


def is_within_target(result: ClaimResult, value: float) -> bool:
    """Return whether `value` lies in the target region of `result`."""
    return result.target.contains_interval(Interval(value, value))


def get_best_test_accuracy(record: Record) -> float:
    """Return the maximum of the record's test curve and its final test accuracy."""
    return max([record.test_accuracy, *record.outcome.curves.test.accuracy])


def compute_controls(study: Study, result: ClaimResult) -> list[ControlResult]:
    """Return the controls derived from the records of `result`, then the paper's declared controls that have records.

    `result` must be of an accuracy claim that has at least one run.
    """
    measure, records = result.claim.measure, result.evidence.records
    values = {"Best seed": max(result.evidence.values)}
    if isinstance(measure, PerSeed) and measure.test_accuracy:
        values = {
            "Training accuracy in place of test": fmean(record.outcome.train.accuracy for record in records),
            "Best epoch on the test set": fmean(map(get_best_test_accuracy, records)),
            "Best seed on the test set": max(result.evidence.values),
            "Best epoch and seed on the test set": max(map(get_best_test_accuracy, records)),
        }
    variants = evaluate_variants(study, result, _list_error_controls(study.get_paper(result.paper)))
    return [
        *(ControlResult(title, value, records) for title, value in values.items()),
        *(
            ControlResult(variant.reading.title, variant.mean, variant.result.evidence.records)
            for variant in variants
            if variant.reading
        ),
    ]


def list_unrun_controls(study: Study, result: ClaimResult) -> list[str]:
    """Return the titles of the declared controls that replace an arm of this claim and have no record."""
    paper = study.get_paper(result.paper)
    controls = [control for control in _list_error_controls(paper) if set(control.arms) & set(result.claim.arms)]
    return [control.title for control in controls if not evaluate_variants(study, result, [control])]


def _list_error_controls(paper: Paper) -> list[Reading]:
    """Return the controls of `paper` that commit a methodological error: those that are not ablations."""
    ablation_arms = {arm for claim in paper.claims for arm in claim.ablations}
    return [control for control in paper.controls if ablation_arms.isdisjoint(control.arms.values())]
