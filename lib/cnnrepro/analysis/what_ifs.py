"""Evaluate claims on runs with changed settings or extra seeds. Such a what-if never replaces a verdict."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import StatisticsError
from typing import Any

from cnnrepro.analysis.claim_results import ClaimResult, evaluate_claim, get_planned_seed_count
from cnnrepro.analysis.claims import Claim, PerSeed
from cnnrepro.analysis.evidence import compute_seed_evidence, compute_vote_evidence
from cnnrepro.analysis.record_irregularities import find_first_missing_seed
from cnnrepro.analysis.study import Study
from cnnrepro.data.catalogue import cache_directory_scans
from cnnrepro.errors import StudyError
from cnnrepro.papers.declaration import Paper
from cnnrepro.papers.registry import BUILT_IN_NAMES, get_paper
from cnnrepro.parsing.values import format_settings
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY
from cnnrepro.records.documents import compute_digest
from cnnrepro.records.run import Profile, Record, Run

Overrides = Mapping[str, Any]
RecipeKey = tuple[str, Profile, str]  # the arm, the profile and a digest of the recipe
RecordsByRecipe = dict[RecipeKey | None, list[Record]]


@dataclass(frozen=True)
class WhatIf:
    """A claim's result on runs that feed no verdict, with a label that says how they differ from the plan."""

    label: str
    result: ClaimResult


def list_what_if_records(study: Study, paper: str) -> list[Record]:
    """Return the records of the paper named `paper` that have changed settings or extra seeds."""
    return [record for status, record in study.list_records_with_status(paper) if status in {"override", "extra seed"}]


def list_reference_results(study: Study, published: Study | None, what_if: WhatIf) -> dict[str, ClaimResult]:
    """Return the verdicts to show beside `what_if`, keyed by label: the published one and that of `study`, if run."""
    paper, claim = what_if.result.paper, what_if.result.claim.id
    studies = {"Published": published, "As declared": study}
    results = {
        label: source.get_result(paper, claim) for label, source in studies.items() if source and paper in source.papers
    }
    return {label: result for label, result in results.items() if result.evidence.seed_count}


def load_published_study(study: Study) -> Study | None:
    """Return the published study if `study` is another directory that has a what-if of a built-in paper."""
    has_what_ifs = any(list_what_if_records(study, paper) for paper in study.papers if paper in BUILT_IN_NAMES)
    if not has_what_ifs or study.results_directory.resolve() == PUBLISHED_RESULTS_DIRECTORY.resolve():
        return None
    return Study(PUBLISHED_RESULTS_DIRECTORY, map(get_paper, BUILT_IN_NAMES))


@cache_directory_scans()
def evaluate_what_ifs(study: Study, paper: str, published: Study | None = None) -> list[WhatIf]:
    """Return the what-ifs in `study` of the paper named `paper`, in the order of its claims.

    Smoke runs give none, and neither do checks. An arm without the changed settings contributes its declared runs at
    the same profile, which come from `published` if `study` has none.
    """
    declaration, what_if_records = study.get_paper(paper), list_what_if_records(study, paper)
    records: RecordsByRecipe = {}
    for _, record in study.list_records_with_status(paper) if what_if_records else ():
        records.setdefault(_compute_recipe_key(record), []).append(record)
    published = published if published and paper in published.papers else None
    labels = (published.labels if published else {}) | study.labels
    what_ifs = []
    for claim in declaration.claims:
        for label, records_by_arm in _iterate_samples(declaration, claim, what_if_records, records, published):
            # An override can remove what a measure reads, such as the validation set or the corrupted scores.
            with suppress(StudyError, StatisticsError):
                evidence = (
                    compute_seed_evidence(claim.measure, records_by_arm, labels)
                    if isinstance(claim.measure, PerSeed)
                    else compute_vote_evidence(records_by_arm[0], labels)
                )
                what_ifs.append(WhatIf(label, evaluate_claim(declaration, claim, evidence)))
    return what_ifs


def _iterate_samples(
    paper: Paper, claim: Claim, what_if_records: Sequence[Record], records: RecordsByRecipe, published: Study | None
) -> Iterator[tuple[str, list[list[Record]]]]:
    """Yield the label of each what-if of `claim`, and each arm's records for the seeds that all its arms have."""
    changes: list[tuple[Profile, Overrides]] = []
    selected_keys: set[tuple[RecipeKey | None, bool]] = set()
    for record in sorted(what_if_records, key=lambda record: -len(record.overrides)):
        is_relevant = record.arm in claim.arms and record.profile != "smoke" and not claim.check
        # An arm's overrides omit the values that it declares, so a longer change may already select this record.
        if is_relevant and (_compute_recipe_key(record), bool(record.overrides)) not in selected_keys:
            changes.append((record.profile, record.overrides))
            selected_keys |= {
                (_build_recipe_key(paper, arm, record.profile, record.overrides), bool(record.overrides))
                for arm in claim.arms
            }
    for profile, overrides in changes:
        records_by_arm, notes = [], []
        for arm in claim.arms:
            arm_records = records.get(_build_recipe_key(paper, arm, profile, overrides), [])
            if not arm_records and (arm_records := records.get(_build_recipe_key(paper, arm, profile, {}), [])):
                notes.append(f"{arm} unchanged")
            if not arm_records and published and overrides:
                arm_records = published.records(paper.name, arm, profile)
                notes.append(f"{arm} as published")
            records_by_arm.append(arm_records)
        seed_count = min(map(find_first_missing_seed, records_by_arm))
        if seed_count > (0 if overrides else get_planned_seed_count(paper, claim.arms, profile)):
            label = "; ".join([format_settings(overrides) or "extra seeds", *notes])
            yield label, [arm_records[:seed_count] for arm_records in records_by_arm]


def _compute_recipe_key(run: Run) -> RecipeKey:
    return run.arm, run.profile, compute_digest(run.recipe.model_dump(mode="json"))


def _build_recipe_key(paper: Paper, arm: str, profile: Profile, overrides: Overrides) -> RecipeKey | None:
    """Return the key of `arm` at `profile` with `overrides` applied, or None if the arm does not accept them."""
    try:
        return _compute_recipe_key(paper.build_run(paper.get_arm(arm), profile, 0, overrides))
    except StudyError:
        return None
