"""Text that describes a claim's result under one variant."""

from collections import Counter
from collections.abc import Sequence

from cnnrepro.analysis.evidence import Evidence, has_collapsed
from cnnrepro.analysis.sensitivity import VariantOutcome, VariantResult
from cnnrepro.analysis.verdicts import MIN_SEEDS, Verdict
from cnnrepro.papers.declaration import Paper
from cnnrepro.records.run import Record
from cnnrepro.report.rendering import formatting, verdicts

MAIN_TITLE = "Main experiment"
ONE_SIDED_LABEL = "only one side of the comparison is changed"
OUTCOME_LABELS = {
    VariantOutcome.HOLDS: "holds",
    VariantOutcome.FAILS: "fails",
    VariantOutcome.OPEN: "undecided",
    VariantOutcome.SHORT: "misses, but training is shortened",
    VariantOutcome.TOO_FEW: "too few seeds",
}
SIZE_SENTENCES = {
    VariantOutcome.HOLDS: "the gain is at least half the claimed size",
    VariantOutcome.FAILS: "any gain is under half the claimed size",
}


def format_title(variant: VariantResult) -> str:
    """Return the variant's title, or `MAIN_TITLE` if `variant` holds the main arms' result."""
    return variant.reading.title if variant.reading else MAIN_TITLE


def format_sample_size(paper: Paper, records: Sequence[Record]) -> str:
    """Return text such as "3 seeds, shortened to 20 epochs" for `records` of any arms of `paper`."""
    is_short = any(paper.get_arm(record.arm).is_short(record.profile) for record in records)
    return formatting.format_sample_size(records, is_short=is_short)


def format_interval(evidence: Evidence, unit: str) -> str:
    """Format the 95% interval as "LOW to HIGH", or return "" if there is none or fewer than `MIN_SEEDS` seeds."""
    if evidence.interval is None or evidence.seed_count < MIN_SEEDS:
        return ""
    return " to ".join(
        formatting.format_value(bound, unit) for bound in (evidence.interval.low, evidence.interval.high)
    )


def format_measurement(variant: VariantResult) -> str:
    """Return text such as "81.20% (95% interval 80.90 to 81.50; 3 seeds)"."""
    result = variant.result
    bounds = format_interval(result.evidence, result.claim.unit)
    terms = (bounds and f"95% interval {bounds}", verdicts.format_sample_size(result))
    return f"{verdicts.format_measured(result)} ({'; '.join(filter(None, terms))})"


def is_shortened(variant: VariantResult) -> bool:
    """Return whether the runs of `variant` trained for less than the duration at profile full."""
    return "short" in variant.result.flags


def format_collapsed_runs(evidence: Evidence) -> str:
    """Describe how many runs of each arm predict a single class, or return "" if none does."""
    counts_by_arm = Counter(record.arm for record in evidence.records if has_collapsed(record))
    clauses = [f"{count} of {evidence.seed_count} runs of {arm}" for arm, count in counts_by_arm.items()]
    return f"{formatting.join_with_and(clauses)} predict a single class" if clauses else ""


def format_mixed_precisions(evidence: Evidence) -> str:
    """Return a clause on runs that differ in numeric precision, or "" if they all have the same."""
    is_mixed = len({record.environment.precision for record in evidence.records}) > 1
    return "the runs differ in floating-point precision" if is_mixed else ""


def format_caveats(variant: VariantResult) -> str:
    """Return a sentence for each of: the size of the gain, the seeds required, and flaws of the comparison."""
    result = variant.result
    is_above_range = variant.outcome == VariantOutcome.FAILS and result.verdict == Verdict.EXCEEDED
    needs_seeds = variant.outcome == VariantOutcome.OPEN and result.required_seed_count
    clauses = (
        "the result is above the claimed range" if is_above_range else "",
        SIZE_SENTENCES.get(variant.size_outcome or VariantOutcome.OPEN, ""),
        f"an estimated {result.required_seed_count:,} seeds in total would decide it" if needs_seeds else "",
        *(flag for flag in result.flags if flag.startswith("diverged")),
        format_collapsed_runs(result.evidence),
        format_mixed_precisions(result.evidence),
        ONE_SIDED_LABEL if variant.is_one_sided else "",
    )
    return " ".join(f"{clause[0].upper()}{clause[1:]}." for clause in clauses if clause)
