"""Sensitivity analysis: evaluate a claim with variant arms (readings or controls) substituted for its main arms.

Variants are evaluated by the verdict rules, and never change a verdict.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Literal

from cnnrepro.analysis.claim_results import ClaimResult, evaluate_claim
from cnnrepro.analysis.claims import PerSeed
from cnnrepro.analysis.evidence import Evidence
from cnnrepro.analysis.measures import accuracy_gain
from cnnrepro.analysis.study import Study
from cnnrepro.analysis.variant_measures import list_variant_measures
from cnnrepro.analysis.verdicts import MIN_SEEDS, Verdict
from cnnrepro.papers.declaration import Paper, Reading


class VariantOutcome(StrEnum):
    """Whether a claim holds under one variant. The values differ from `Verdict`'s because they are not verdicts."""

    HOLDS = "holds"
    FAILS = "fails"
    OPEN = "open"
    SHORT = "outside the target, after a short run"
    TOO_FEW = "too few seeds"


OUTCOME_BY_VERDICT = {
    Verdict.REPRODUCED: VariantOutcome.HOLDS,
    Verdict.PARTLY_REPRODUCED: VariantOutcome.HOLDS,
    Verdict.EXCEEDED: VariantOutcome.HOLDS,
    Verdict.INCONCLUSIVE: VariantOutcome.OPEN,
    Verdict.NOT_REPRODUCED: VariantOutcome.FAILS,
}


@dataclass(frozen=True)
class VariantResult:
    """The result of a claim under one variant, or on the main arms."""

    reading: Reading | None  # None for the main arms
    result: ClaimResult  # the claim evaluated with the reading's arms substituted for the main arms

    @property
    def mean(self) -> float:
        assert self.result.evidence.measured is not None
        return self.result.evidence.measured

    @property
    def outcome(self) -> VariantOutcome:
        """The outcome that the verdict maps to. A result above the range of an `about` claim fails."""
        if self.result.evidence.seed_count < MIN_SEEDS:
            return VariantOutcome.TOO_FEW
        if self.result.is_shortened_miss:
            return VariantOutcome.SHORT
        is_above_range = self.result.verdict == Verdict.EXCEEDED and self.result.claim.kind == "about"
        return VariantOutcome.FAILS if is_above_range else OUTCOME_BY_VERDICT[self.result.verdict]

    @property
    def is_one_sided(self) -> bool:
        """Whether the variant replaces some of the compared arms and leaves another unchanged."""
        arms, variant_arms = set(self.result.claim.arms), set(self.reading.arms.values() if self.reading else ())
        return bool(arms & variant_arms and arms - variant_arms)

    @property
    def size_outcome(self) -> VariantOutcome | None:
        """Whether a gain is at least half its stated size. None without a stated size or `MIN_SEEDS` seeds."""
        verdict = self.result.size_verdict
        return OUTCOME_BY_VERDICT[verdict] if verdict and self.outcome != VariantOutcome.TOO_FEW else None


def evaluate_variants(study: Study, main_result: ClaimResult, readings: Iterable[Reading]) -> list[VariantResult]:
    """Return the claim's result under each of `readings` that replaces an arm or the measure, and has records.

    Of several readings that substitute the same arms, only the first is evaluated.
    """
    paper, claim = study.get_paper(main_result.paper), main_result.claim
    return [
        VariantResult(reading, evaluate_claim(paper, replace(claim, measure=measure), evidence))
        for reading, measure in list_variant_measures(claim, readings)
        if isinstance(measure, PerSeed) and (evidence := study.compute_evidence(paper.name, measure)).seed_count
    ]


def evaluate_readings(study: Study, main_result: ClaimResult) -> list[VariantResult]:
    """Return the claim's result under each of its paper's readings that applies and has records."""
    return evaluate_variants(study, main_result, study.get_paper(main_result.paper).readings)


def list_main_results(main_result: ClaimResult) -> list[VariantResult]:
    """Return `main_result` as a list of one `VariantResult`, or an empty list if it has no seeds."""
    return [VariantResult(None, main_result)] if main_result.evidence.seed_count else []


def evaluate_references(
    study: Study, main_result: ClaimResult, variants: Sequence[VariantResult]
) -> list[VariantResult]:
    """Return the claim's result on the main arms at each profile of `variants` other than that of `main_result`."""
    paper, measure = study.get_paper(main_result.paper), main_result.claim.measure
    if not isinstance(measure, PerSeed):
        return []
    profiles = dict.fromkeys(variant.result.evidence.profile for variant in variants)
    evidences = (
        study.compute_evidence(paper.name, measure, profile)
        for profile in profiles
        if profile != main_result.evidence.profile
    )
    return [
        VariantResult(None, evaluate_claim(paper, main_result.claim, evidence))
        for evidence in evidences
        if evidence.seed_count
    ]


def get_reference(study: Study, main_result: ClaimResult, variant: VariantResult) -> VariantResult | None:
    """Return the claim on the main arms at the profile of `variant`.

    Returns None if `main_result` is at that profile already, or if the main arms have no run there.
    """
    return next(iter(evaluate_references(study, main_result, [variant])), None)


def classify_support(variants: Sequence[VariantResult]) -> Literal["all", "some", "none"]:
    """Return whether the claim holds under all, some or none of `variants`. An open outcome does not hold."""
    holding_count = count_outcomes(variants)[VariantOutcome.HOLDS]
    return "none" if not holding_count else "all" if holding_count == len(variants) else "some"


def count_outcomes(variants: Sequence[VariantResult]) -> Counter[VariantOutcome]:
    """Return the number of `variants` with each outcome."""
    return Counter(variant.outcome for variant in variants)


def select_nearest_result(variants: Sequence[VariantResult]) -> VariantResult:
    """Return the variant nearest to the value of an `about` claim, or the highest for a lower bound.

    This is selection on the test set.
    """

    def compute_distance(variant: VariantResult) -> float:
        claim = variant.result.claim
        return abs(variant.mean - claim.target.value) if claim.kind == "about" else -variant.mean

    return min(variants, key=compute_distance)


def compute_variant_effect(study: Study, paper: str, main_arm: str, variant_arm: str) -> Evidence:
    """Return the test accuracy of `variant_arm` minus that of `main_arm`, paired by seed at one profile."""
    return study.compute_evidence(paper, accuracy_gain(variant_arm, main_arm))


def get_changed_settings(paper: Paper, main_arm: str, variant_arm: str) -> dict[str, tuple[Any, Any]]:
    """Return `(main value, variant value)` for each setting that differs between the two arms' `cpu` recipes.

    A model option that an arm does not set has the value `...`.
    """
    before, after = (paper.get_arm(arm).build_recipe("cpu").to_settings() for arm in (main_arm, variant_arm))
    pairs = {key: (before.get(key, ...), after.get(key, ...)) for key in before | after}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
