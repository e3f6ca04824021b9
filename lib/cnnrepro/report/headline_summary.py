"""The study's answer in plain sentences, generated from the results of its headline claims."""

from collections import Counter
from collections.abc import Iterator, Sequence

from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.robustness import RobustnessLabel
from cnnrepro.analysis.study import Study
from cnnrepro.analysis.verdicts import REPRODUCED_VERDICTS, Verdict
from cnnrepro.report.rendering import formatting, strip_plots, verdicts


def list_headline_results(study: Study) -> list[ClaimResult]:
    """Return the results of all the papers' headline claims."""
    return [result for result in study.list_results() if result.claim.headline]


def list_answer_sentences(study: Study) -> list[str]:
    """Return up to four sentences: on the headline verdicts, the accuracies, the gains and the robustness."""
    results = list_headline_results(study)
    if not results:
        return ["No claim is marked as a headline claim."]
    counts = Counter(result.verdict for result in results)
    clauses = (
        f"{counts[verdict]} {'is' if counts[verdict] == 1 else 'are'} {verdict}"
        for verdict in Verdict
        if counts[verdict]
    )
    claim_count = formatting.format_count(len(results), "headline claim")
    paper_count = formatting.format_count(len({result.paper for result in results}), "paper")
    opening = f"Of {claim_count} in {paper_count}, {formatting.join_with_and(clauses)}."
    return [opening, *_describe_accuracies(results), *_describe_gains(results), *_describe_reversals(results)]


def _describe_accuracies(results: Sequence[ClaimResult]) -> Iterator[str]:
    """Yield a sentence on how far the measured accuracies fall below the claimed ones, if any is not reproduced."""
    accuracies = list(filter(strip_plots.is_claimed_accuracy, results))
    differences = (
        (result.claim.claimed or 0) - (result.evidence.measured or 0)
        for result in accuracies
        if result.verdict == Verdict.NOT_REPRODUCED
    )
    if shortfalls := sorted(difference for difference in differences if difference > 0):
        bounds = dict.fromkeys(f"{shortfall:.1f}" for shortfall in (shortfalls[0], shortfalls[-1]))
        subject = "the headline accuracy"
        if len(accuracies) > 1:
            subject = f"{len(shortfalls)} of the {len(accuracies)} headline accuracies"
        yield f"We fall short of {subject}, by {' to '.join(bounds)} percentage points."


def _describe_gains(results: Sequence[ClaimResult]) -> Iterator[str]:
    """Yield a sentence that counts the gains that hold, with those that are too small or confounded."""
    comparisons = [result for result in results if result.claim.kind == "better"]
    gains = [result for result in comparisons if result.verdict in REPRODUCED_VERDICTS]
    if not gains:
        return
    caveats = [
        f"one is only {verdicts.format_measured(result).removeprefix('+')} where {verdicts.format_claimed(result)} "
        "are claimed"
        for result in gains
        if result.verdict == Verdict.PARTLY_REPRODUCED
    ]
    if confounded_count := len(_select_labelled(gains, RobustnessLabel.CONFOUNDED)):
        caveats.append(f"{formatting.format_count(confounded_count, 'gain')} may not come from the proposed idea")
    ending = f", but {', and '.join(caveats)}" if caveats else ""
    claimed_gains = formatting.format_count(len(comparisons), "headline gain")
    quantifier = "all" if len(gains) == len(comparisons) > 1 else f"{len(gains)} of the"
    yield f"We confirm {quantifier} {claimed_gains} over a baseline{ending}."


def _describe_reversals(results: Sequence[ClaimResult]) -> Iterator[str]:
    """Yield a sentence that counts the claims whose mean crosses the target under a variant, if there are any."""
    if sensitive_results := _select_labelled(results, RobustnessLabel.SENSITIVE):
        doubt = "" if any(map(_has_decisive_variant, sensitive_results)) else ", though with too few seeds to be sure"
        claim_count = formatting.format_count(len(sensitive_results), "headline claim")
        yield f"We had to assume many settings, and other plausible ones change the outcome of {claim_count}{doubt}."


def _has_decisive_variant(result: ClaimResult) -> bool:
    """Return whether the whole interval of some variant lies on another side of the target than the verdict's mean."""
    main_side = result.target.locate_value(result.evidence.measured or 0)
    intervals = (variant.evidence.interval for variant in (result.robustness.opposing if result.robustness else ()))
    return any(
        interval and main_side not in map(result.target.locate_value, (interval.low, interval.high))
        for interval in intervals
    )


def _select_labelled(results: Sequence[ClaimResult], label: RobustnessLabel) -> list[ClaimResult]:
    return [result for result in results if result.robustness and label in result.robustness.labels]
