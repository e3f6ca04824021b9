"""Classify how far a claim's result depends on our assumptions, from its variants and ablations."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from statistics import fmean

from cnnrepro.analysis.claims import Check, Claim, PerSeed
from cnnrepro.analysis.evidence import Evidence
from cnnrepro.analysis.targets import Region, is_greater
from cnnrepro.analysis.variant_measures import format_check_id, list_variant_measures
from cnnrepro.analysis.verdicts import MIN_SEEDS
from cnnrepro.papers.declaration import Paper, Reading
from cnnrepro.records.run import Profile

MIN_ROBUST_VARIANTS = 2
EvidenceSource = Callable[[PerSeed, Profile], Evidence]


class RobustnessLabel(StrEnum):
    """A value of the robustness column. `book/method.md` defines each."""

    SENSITIVE = "sensitive"
    CONFOUNDED = "confounded"
    OPEN = "open"
    ROBUST = "robust"
    UNTESTED = "untested"


@dataclass(frozen=True)
class VariantEvidence:
    """A claim's evidence under one variant, from at least `MIN_SEEDS` seeds that are not shortened."""

    arms: tuple[str, ...]  # the claim's arms after substitution
    title: str
    mean: float
    evidence: Evidence
    is_one_sided: bool = False  # the variant leaves one of the compared arms unchanged
    opposing_main_mean: float | None = None  # the main arms' at this profile, if it too is on the other side


@dataclass(frozen=True)
class Ablation:
    """The gain that remains without the paper's idea, and the main arms' gain at the same profile and seeds."""

    variant: VariantEvidence
    main_gain: float


@dataclass(frozen=True)
class Underfitting:
    """The mean accuracies of the favoured arm and its baseline, where the favoured arm has the lower test accuracy."""

    train_accuracies: tuple[float, ...]
    test_accuracies: tuple[float, ...]


@dataclass(frozen=True)
class Robustness:
    """The findings that decide a claim's robustness labels."""

    variants: tuple[VariantEvidence, ...] = ()  # sorted by the distance of their means from the target's boundary
    opposing: tuple[VariantEvidence, ...] = ()  # those whose mean is on another side of the target than the main arms'
    crossing: tuple[VariantEvidence, ...] = ()  # those whose interval reaches another side
    ablations: tuple[Ablation, ...] = ()  # those that keep over half of a gain that holds
    underfitting: Underfitting | None = None

    @property
    def variant_count(self) -> int:
        """The number of distinct variants. One that has runs at both profiles counts once."""
        return len({(variant.arms, variant.title) for variant in self.variants})

    @property
    def labels(self) -> tuple[RobustnessLabel, ...]:
        """The label, or both of "sensitive" and "confounded"."""
        findings = {
            RobustnessLabel.SENSITIVE: self.opposing,
            RobustnessLabel.CONFOUNDED: self.ablations or self.underfitting,
        }
        if labels := tuple(label for label, finding in findings.items() if finding):
            return labels
        if self.crossing:
            return (RobustnessLabel.OPEN,)
        return (RobustnessLabel.ROBUST if self.variant_count >= MIN_ROBUST_VARIANTS else RobustnessLabel.UNTESTED,)


def assess_robustness(
    paper: Paper, claim: Claim, evidence: Evidence, target: Region, compute_evidence: EvidenceSource
) -> Robustness | None:
    """Return the robustness of `claim`, or None if it is not run.

    Args:
        evidence: The main arms' evidence.
        target: The values for which the claim holds.
        compute_evidence: Returns the evidence for a measure on any arms of `paper` at a profile.
    """
    ablation_titles = {arm: _get_variant_title(paper, arm) for arm in claim.ablations}  # raises for an unknown arm
    measure = claim.measure
    if evidence.measured is None:
        return None
    if not isinstance(measure, PerSeed):
        return Robustness()

    def iterate_evidence(variant_measure: PerSeed, title: str) -> Iterator[VariantEvidence]:
        arms = variant_measure.arms
        is_one_sided = arms != measure.arms and bool(set(arms) & set(measure.arms))
        for profile in ("full", "cpu"):
            variant = compute_evidence(variant_measure, profile)
            is_usable = variant.seed_count >= MIN_SEEDS and not any(
                paper.get_arm(arm).is_short(profile) for arm in arms
            )
            if is_usable and variant.measured is not None:
                yield VariantEvidence(arms, title, variant.measured, variant, is_one_sided)

    main_side = target.locate_value(evidence.measured)

    def add_opposing_main_mean(variant: VariantEvidence) -> VariantEvidence:
        main_mean = compute_evidence(measure, variant.evidence.profile or "full").measured
        is_opposing = main_mean is not None and target.locate_value(main_mean) != main_side
        return replace(variant, opposing_main_mean=main_mean) if is_opposing else variant

    variants = (
        variant
        for reading, variant_measure in list_variant_measures(claim, paper.readings)
        if isinstance(variant_measure, PerSeed)
        for variant in iterate_evidence(variant_measure, _get_reading_title(paper, reading, variant_measure))
    )
    robustness = _classify_variants(variants, evidence.measured, target)
    robustness = replace(robustness, opposing=tuple(map(add_opposing_main_mean, robustness.opposing)))
    holds = evidence.seed_count >= MIN_SEEDS and evidence.interval and target.contains_interval(evidence.interval)
    if claim.kind != "better" or not holds:
        return robustness
    ablations = (
        _find_remaining_gain(variant, measure, evidence.measured, compute_evidence)
        for arm, title in ablation_titles.items()
        for variant in iterate_evidence(replace(measure, arms=(arm, *measure.arms[1:])), title)
    )
    underfitting = _find_underfitting(measure, evidence) if measure.overfitting_gap else None
    return replace(robustness, ablations=tuple(filter(None, ablations)), underfitting=underfitting)


def assess_check_robustness(
    paper: Paper, claim: Claim, evidence: Evidence, target: Region, get_evidence: Callable[[str, Check], Evidence]
) -> Robustness | None:
    """Return the robustness of a `claim` that a `Check` measures, or None if it is not run.

    Args:
        evidence: The evidence of the claim's own check.
        target: The values for which the claim holds.
        get_evidence: Returns the stored evidence of a check of `paper`, from its id and its declaration.
    """
    if evidence.measured is None:
        return None
    variants = []
    for reading, check in list_variant_measures(claim, paper.readings):
        if isinstance(check, Check):
            variant = get_evidence(format_check_id(claim, reading), check)
            if variant.measured is not None and (check.exact or variant.seed_count >= MIN_SEEDS):
                variants.append(VariantEvidence(claim.arms, reading.title, variant.measured, variant))
    return _classify_variants(variants, evidence.measured, target)


def _classify_variants(variants: Iterable[VariantEvidence], main_mean: float, target: Region) -> Robustness:
    """Return `variants`, with those whose mean or interval is on another side of `target` than `main_mean`."""
    main_side = target.locate_value(main_mean)

    def crosses_boundary(variant: VariantEvidence) -> bool:
        interval = variant.evidence.interval
        return interval is not None and set(map(target.locate_value, (interval.low, interval.high))) != {main_side}

    sorted_variants = sorted(variants, key=lambda variant: target.compute_boundary_distance(variant.mean))
    return Robustness(
        variants=tuple(sorted_variants),
        opposing=tuple(variant for variant in sorted_variants if target.locate_value(variant.mean) != main_side),
        crossing=tuple(filter(crosses_boundary, sorted_variants)),
    )


def _get_reading_title(paper: Paper, reading: Reading, measure: PerSeed) -> str:
    """Return the title of `reading`, or that of its arm if `measure` reads only that one."""
    arm, *other_arms = measure.arms
    return _get_variant_title(paper, arm) if arm in reading.arms.values() and not other_arms else reading.title


def _get_variant_title(paper: Paper, arm: str) -> str:
    """Return the title of the variant arm `arm`, without the "MAIN ARM: " that usually starts it."""
    title = paper.get_arm(arm).title
    return title.partition(": ")[2] or title


def _find_remaining_gain(
    variant: VariantEvidence, measure: PerSeed, verdict_gain: float, compute_evidence: EvidenceSource
) -> Ablation | None:
    """Return the ablation `variant` with the main arms' gain if it keeps over half of that, or else None.

    The main gain is that of the same profile and seeds, or `verdict_gain` if the main arms lack those.
    """
    assert variant.evidence.profile is not None
    main_values = compute_evidence(measure, variant.evidence.profile).values[: variant.evidence.seed_count]
    is_paired = len(main_values) == variant.evidence.seed_count and fmean(main_values) > 0
    main_gain = fmean(main_values) if is_paired else verdict_gain
    return Ablation(variant, main_gain) if is_greater(variant.mean, main_gain / 2) else None


def _find_underfitting(measure: PerSeed, evidence: Evidence) -> Underfitting | None:
    """Return both arms' accuracies if the arm with the smaller overfitting gap has the lower test accuracy."""
    outcomes_by_arm = [[record.outcome for record in evidence.records if record.arm == arm] for arm in measure.arms]
    train_accuracies = tuple(fmean(outcome.train.accuracy for outcome in outcomes) for outcomes in outcomes_by_arm)
    test_accuracies = tuple(fmean(outcome.test.accuracy for outcome in outcomes) for outcomes in outcomes_by_arm)
    return Underfitting(train_accuracies, test_accuracies) if test_accuracies[0] < test_accuracies[1] else None
