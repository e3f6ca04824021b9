"""Evaluate a claim against its evidence, giving a verdict, flags and a reason."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import get_args

from cnnrepro.analysis.claims import LOG_RATIO, PERCENT, POINTS, Claim, ClaimGroup
from cnnrepro.analysis.evidence import Evidence
from cnnrepro.analysis.robustness import Robustness
from cnnrepro.analysis.targets import Region, is_greater
from cnnrepro.analysis.verdicts import MIN_SEEDS, Verdict, VerdictRule
from cnnrepro.papers.declaration import Arm, Paper
from cnnrepro.recipe import Recipe
from cnnrepro.records.run import Profile, Record


@dataclass(frozen=True)
class ClaimResult:
    """A claim's verdict, with the evidence and the target region that produced it."""

    paper: str
    claim: Claim
    evidence: Evidence
    target: Region
    verdict: Verdict
    size_verdict: Verdict | None  # None unless the paper states the size of a gain
    flags: tuple[str, ...]
    reason: str
    required_seed_count: int | None  # None unless the verdict is inconclusive and more seeds could decide it
    robustness: Robustness | None = None  # set by `Study` for a claim that is run on its main arms
    repeated_claim: str | None = None  # the id of the claim whose values and target this one repeats

    @property
    def is_tallied(self) -> bool:
        """Whether the claim is an independent test: it neither repeats another nor holds by construction."""
        return self.repeated_claim is None and not self.claim.by_construction

    @property
    def is_shortened_miss(self) -> bool:
        """Whether the verdict is undecided only because the runs that miss the target are shortened."""
        interval = self.evidence.interval
        return (
            self.verdict in {Verdict.NOT_REACHED, Verdict.INCONCLUSIVE}
            and self.evidence.seed_count >= MIN_SEEDS
            and interval is not None
            and not self.target.overlaps_interval(interval)
        )


def evaluate_claim(paper: Paper, claim: Claim, evidence: Evidence) -> ClaimResult:
    """Return the verdict that `evidence` gives for `claim`, with its flags and its reason."""
    margin, size = paper.get_margin(claim), claim.target.size
    interval, seed_count, is_short = evidence.interval, evidence.seed_count, _is_shortened(paper, claim, evidence)
    rule = VerdictRule(
        target=replace(claim.target.build_region(margin), logarithmic=claim.unit == LOG_RATIO),
        exceeded_above=claim.target.value + margin if claim.kind in {"reaches", "about"} else math.inf,
        is_short=is_short,
        is_accuracy=claim.kind != "check" and claim.unit == PERCENT,
        exact=claim.check is not None and claim.check.exact,
    )
    verdict, reason = rule.decide_verdict(interval, seed_count)
    size_verdict = None
    if size is not None:
        size_verdict, _ = VerdictRule(Region(low=size / 2), is_short=is_short).decide_verdict(interval, seed_count)
    if (verdict, size_verdict) == (Verdict.REPRODUCED, Verdict.NOT_REPRODUCED):
        verdict = Verdict.PARTLY_REPRODUCED
        reason = f"{reason.removesuffix('.')}, but under half the claimed size."
    reason += _format_collapse_note(evidence) + _format_sampling_note(evidence)
    required_seed_count = None
    if verdict == Verdict.INCONCLUSIVE:
        required_seed_count = rule.estimate_required_seeds(evidence.values, evidence.sampling_error)
    return ClaimResult(
        paper=paper.name,
        claim=claim,
        evidence=evidence,
        target=rule.target,
        verdict=verdict,
        size_verdict=size_verdict,
        flags=_list_flags(paper, claim, evidence, is_short),
        reason=_format_requirements(claim) if verdict == Verdict.NOT_RUN else reason,
        required_seed_count=required_seed_count,
    )


def get_planned_seed_count(paper: Paper, arms: Iterable[str], profile: Profile) -> int:
    """Return the number of seeds that all of `arms` plan at `profile`."""
    return min(paper.get_arm(arm).get_seed_count(profile) for arm in arms)


def count_verdicts(results: Iterable[ClaimResult]) -> dict[ClaimGroup, Counter[Verdict]]:
    """Return the number of tallied `results` with each verdict, keyed by claim group."""
    counts: dict[ClaimGroup, Counter[Verdict]] = {group: Counter() for group in get_args(ClaimGroup)}
    for result in results:
        if result.is_tallied:
            counts[result.claim.group][result.verdict] += 1
    return counts


def _is_shortened(paper: Paper, claim: Claim, evidence: Evidence) -> bool:
    """Return whether an arm of `claim` trained for less than at `full`, through its profile or an override."""

    def count_planned_steps(recipe: Recipe, record: Record) -> int:
        return recipe.steps or (recipe.epochs or 0) * record.outcome.steps_per_epoch

    def is_arm_shortened(arm: Arm, profile: Profile) -> bool:
        record = next((record for record in evidence.records if record.arm == arm.name and record.overrides), None)
        if record is None:
            return arm.is_short(profile)
        return count_planned_steps(record.recipe, record) < count_planned_steps(arm.build_recipe("full"), record)

    return any(is_arm_shortened(paper.get_arm(arm), evidence.profile) for arm in claim.arms if evidence.profile)


def _list_flags(paper: Paper, claim: Claim, evidence: Evidence, is_short: bool) -> tuple[str, ...]:
    """Return the flags that qualify the verdict, such as "short" and "diverged (1 of 3)"."""
    is_gain = claim.target.relation == "better" and claim.unit == POINTS
    diverged_count = sum(record.outcome.diverged for record in evidence.records)
    margin, planned_count = paper.get_margin(claim), 0
    if evidence.profile and claim.arms and not (claim.check and claim.check.exact):
        planned_count = get_planned_seed_count(paper, claim.arms, evidence.profile)
    flags = {
        "short": is_short,
        f"{evidence.seed_count} of {planned_count} seeds": evidence.seed_count < planned_count,
        "small": is_gain and evidence.measured is not None and not is_greater(abs(evidence.measured), margin),
        f"diverged ({diverged_count} of {len(evidence.records)})": diverged_count > 0,
        "by construction": claim.by_construction,
        "our test": claim.our_test,
    }
    return tuple(flag for flag, applies in flags.items() if applies)


def _format_requirements(claim: Claim) -> str:
    """Return the sentence that names the runs or the check that `claim` needs for a verdict."""
    if claim.check is None:
        seed_clause = ", on the same seeds" if len(claim.arms) > 1 else ""
        return f"Needs {' and '.join(claim.arms)} trained at cpu or full{seed_clause}."
    gpu_clause = " on a GPU" if claim.check.needs_gpu else ""
    weights_clause = f", with the trained weights of {claim.check.arm}" if claim.check.arm else ""
    return f"Needs its check made{gpu_clause} at profile cpu or full{weights_clause}."


def _format_collapse_note(evidence: Evidence) -> str:
    """Return a sentence that counts the runs that predict a single class, or "" if there are none."""
    collapsed_count, run_count = evidence.collapsed_count, len(evidence.records)
    return (
        f" In {collapsed_count} of its {run_count} runs, the network gives every test image the same class."
        if collapsed_count
        else ""
    )


def _format_sampling_note(evidence: Evidence) -> str:
    """Return a sentence that gives the test set's sampling error, or "" if it does not apply."""
    if not evidence.sampling_error:
        return ""
    return f" It includes a test set sampling error of ±{evidence.sampling_error:.2g}."
