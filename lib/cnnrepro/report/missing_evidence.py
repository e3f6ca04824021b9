"""Say what each undecided claim still needs: a command to run, or more than its paper plans."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from cnnrepro.analysis.claim_results import ClaimResult, get_planned_seed_count
from cnnrepro.analysis.study import Study
from cnnrepro.analysis.verdicts import MIN_SEEDS, Verdict
from cnnrepro.papers.declaration import Paper
from cnnrepro.records.run import Profile
from cnnrepro.report.rendering.formatting import join_with_and
from cnnrepro.report.rendering.verdicts import format_required_evidence

MAX_LISTED_CLAIMS = 6
UNDECIDED_VERDICTS = {Verdict.NOT_RUN, Verdict.INCONCLUSIVE, Verdict.NOT_REACHED}


def format_missing_evidence(
    study: Study, profile: Profile, paper_arguments: Mapping[str, str], options: Mapping[str, str]
) -> list[str]:
    """Return lines that say what the undecided claims of `study` need, or none if every claim is decided.

    Args:
        profile: The profile that was run, which a suggested command keeps if it can yield a verdict.
        paper_arguments: The argument that names each paper to `cnnrepro run`, keyed by paper name.
        options: The other options of a suggested command, with their values.
    """
    lines = list(_iterate_lines(study, profile, paper_arguments, options))
    smoke_notes = ["A smoke run is too small to yield a verdict."] if profile == "smoke" else []
    return ["", *smoke_notes, *lines] if lines else []


def _iterate_lines(
    study: Study, profile: Profile, paper_arguments: Mapping[str, str], options: Mapping[str, str]
) -> Iterator[str]:
    results_by_command: dict[tuple[Profile, bool], list[ClaimResult]] = defaultdict(list)
    results_by_requirement: dict[str, list[ClaimResult]] = defaultdict(list)
    for result in study.list_results():
        if result.verdict not in UNDECIDED_VERDICTS:
            continue
        if next_profile := _select_next_profile(study.papers[result.paper], result, profile):
            results_by_command[next_profile, bool(result.claim.check and result.claim.check.needs_gpu)].append(result)
        elif result.evidence.seed_count < MIN_SEEDS and result.claim.arms:
            requirement = f"At least {MIN_SEEDS} planned seeds: raise cpu_seeds or full_seeds in the paper's arms."
            results_by_requirement[requirement].append(result)
        elif evidence_text := format_required_evidence(result):
            results_by_requirement[evidence_text].append(result)
    for requirement, results in results_by_requirement.items():
        yield f"To decide {_format_claims(results)}: {requirement}"
    if any(result.required_seed_count for results in results_by_requirement.values() for result in results):
        yield "Seeds beyond the planned ones (--seeds N) give a what-if, which never replaces a verdict."
    for (next_profile, needs_gpu), results in results_by_command.items():
        arguments = dict.fromkeys(paper_arguments[result.paper] for result in results)
        command_options = {"--profile": next_profile, **options, **({"--device": "cuda"} if needs_gpu else {})}
        words = ["cnnrepro", "run", *arguments, *(word for option in command_options.items() for word in option)]
        yield f"For a verdict on {_format_claims(results)}, {_format_task(study, results, next_profile, needs_gpu)}:"
        yield f"  {shlex.join(words)}"


def _select_next_profile(paper: Paper, result: ClaimResult, requested_profile: Profile) -> Profile | None:
    """Return a profile whose planned runs add evidence for the undecided `result`, or None if there is none."""
    claim, evidence = result.claim, result.evidence
    profiles: tuple[Profile, ...] = ("cpu", "full")
    if requested_profile == "full" or result.is_shortened_miss:
        profiles = ("full",)
    elif evidence.profile == "full" and evidence.seed_count >= MIN_SEEDS:
        profiles = ("full",)  # runs at cpu would not replace these
    if not claim.arms or (claim.check and claim.check.exact):
        return None if evidence.seed_count else profiles[0]
    for profile in profiles:
        planned_count = get_planned_seed_count(paper, claim.arms, profile)
        if planned_count >= MIN_SEEDS and (profile != evidence.profile or evidence.seed_count < planned_count):
            return profile
    return None


def _format_claims(results: Sequence[ClaimResult]) -> str:
    if len(results) > MAX_LISTED_CLAIMS:
        return f"{len(results)} claims"
    return join_with_and(result.claim.id for result in results)


def _format_task(study: Study, results: Sequence[ClaimResult], profile: Profile, needs_gpu: bool) -> str:
    """Return what the command does for `results`, such as "train 3 to 10 seeds of each arm"."""
    counts = sorted(
        {
            get_planned_seed_count(study.papers[result.paper], result.claim.arms, profile)
            for result in results
            if not result.claim.check
        }
    )
    if not counts:
        return "run the checks on a GPU" if needs_gpu else "run the checks"
    count_text = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
    return f"train the planned {count_text} seeds of each arm"
