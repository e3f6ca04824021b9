"""Declare variants (readings and controls) as changes to a paper's main arms. Settings are fixed before any run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from cnnrepro.errors import StudyError, validate_choice
from cnnrepro.papers.declaration import FULL_SEEDS, Arm, Paper, Reading
from cnnrepro.papers.settings import Setting
from cnnrepro.records.run import Role

if TYPE_CHECKING:
    from cnnrepro.analysis.claims import Check, PerSeed

HEADLINE_SEEDS = 3  # the minimum for a verdict


@dataclass(frozen=True)
class Variant:
    """A reading or a control. It generates one arm per key of `changes`, named MAIN-NAME unless `arm_names` has it."""

    name: str
    title: str
    reason: str
    changes: Mapping[str, Mapping[str, Setting]]  # the changed settings, by main arm
    seeds: Mapping[str, int] = field(default_factory=dict)  # by main arm; default 3 in a headline claim, else 1
    role: Role = "reading"
    base: str | None = None  # the arm to which `changes` apply; default: the main arm that is replaced
    arm_names: Mapping[str, str] = field(default_factory=dict)  # by main arm
    arm_titles: Mapping[str, str] = field(default_factory=dict)  # by main arm; default "MAIN TITLE: TITLE"
    full_seeds: int = FULL_SEEDS  # every arm's seed count at `full`; `seeds` applies to `cpu`
    measures: Mapping[str, PerSeed | Check] = field(default_factory=dict)  # by claim id; replaces the claim's measure


@dataclass(frozen=True)
class MeasureReading(Reading):
    """A `Reading` that also replaces the measure of some claims, with one of the same type and unit."""

    measures: Mapping[str, PerSeed | Check] = field(default_factory=dict)  # by claim id


def _validate_measures(paper: Paper, variant: Variant) -> None:
    """Raise `StudyError` unless each of `variant.measures` has the type and unit of the measure that it replaces."""
    claims = {claim.id: claim for claim in paper.claims}
    for claim_id, measure in variant.measures.items():
        validate_choice(f"claim of {paper.name}", claim_id, claims)
        expected = claims[claim_id].measure
        if (type(measure), measure.unit) != (type(expected), expected.unit):
            raise StudyError(
                f"Variant {variant.name!r} must measure {claim_id} by a {type(expected).__name__} in {expected.unit!r}."
            )


def with_variants(paper: Paper, *variants: Variant) -> Paper:
    """Return a copy of `paper` with the arms and the `Reading` of each of `variants` appended."""
    headline_arms = {arm for claim in paper.claims if claim.headline for arm in claim.arms}
    arms, readings_by_role = list(paper.arms), {"reading": list(paper.readings), "control": list(paper.controls)}
    for variant in variants:
        _validate_measures(paper, variant)
        arm_names = {
            main_arm: variant.arm_names.get(main_arm, f"{main_arm}-{variant.name}") for main_arm in variant.changes
        }
        for main_arm in map(paper.get_arm, arm_names):
            settings = {**paper.get_arm(variant.base or main_arm.name).settings, **variant.changes[main_arm.name]}
            seed_count = variant.seeds.get(main_arm.name, HEADLINE_SEEDS if main_arm.name in headline_arms else 1)
            title = variant.title if variant.title.startswith(main_arm.title) else f"{main_arm.title}: {variant.title}"
            title = variant.arm_titles.get(main_arm.name, title)
            arms.append(Arm(arm_names[main_arm.name], title, settings, seed_count, variant.role, variant.full_seeds))
        reading = MeasureReading(variant.name, variant.title, variant.reason, arm_names, variant.measures)
        readings_by_role[variant.role].append(reading)
    return replace(
        paper,
        arms=tuple(arms),
        readings=tuple(readings_by_role["reading"]),
        controls=tuple(readings_by_role["control"]),
    )
