"""Derive the measure that tests a claim under a variant."""

from collections.abc import Iterable
from dataclasses import replace

from cnnrepro.analysis.claims import Check, Claim, PerSeed
from cnnrepro.papers.declaration import Paper, Reading
from cnnrepro.papers.readings import MeasureReading


def get_variant_measure(claim: Claim, reading: Reading) -> PerSeed | Check | None:
    """Return the measure of `claim` with the substitutions of `reading`, or None if they do not affect it."""
    replacement = reading.measures.get(claim.id) if isinstance(reading, MeasureReading) else None
    measure = replacement or claim.measure
    if isinstance(measure, PerSeed) and not reading.arms.keys().isdisjoint(measure.arms):
        return replace(measure, arms=tuple(reading.arms.get(arm, arm) for arm in measure.arms))
    return replacement


def list_variant_measures(claim: Claim, readings: Iterable[Reading]) -> list[tuple[Reading, PerSeed | Check]]:
    """Return each of `readings` that affects `claim`, with its measure. Of equal measures, only the first is kept."""
    readings_by_measure: dict[PerSeed | Check, Reading] = {}
    for reading in readings:
        if measure := get_variant_measure(claim, reading):
            readings_by_measure.setdefault(measure, reading)
    return [(reading, measure) for measure, reading in readings_by_measure.items()]


def format_check_id(claim: Claim, reading: Reading) -> str:
    """Return the id of the stored `CheckRecord` of `claim` under `reading`, such as "A4-single-kernel"."""
    return f"{claim.id}-{reading.name}"


def list_checks(paper: Paper) -> list[tuple[str, Check]]:
    """Return the id and the `Check` of every check of `paper`: those of its claims, each followed by its variants."""
    checks = []
    for claim in paper.claims:
        if claim.check:
            variants = list_variant_measures(claim, paper.readings)
            checks.append((claim.id, claim.check))
            checks += [
                (format_check_id(claim, reading), check) for reading, check in variants if isinstance(check, Check)
            ]
    return checks
