"""Formatting of claim results and verdicts as text, badges, links and tables."""

from collections import Counter
from collections.abc import Sequence

from cnnrepro.analysis.claim_results import ClaimResult, count_verdicts
from cnnrepro.analysis.claims import Vote
from cnnrepro.analysis.intervals import Interval
from cnnrepro.analysis.verdicts import Verdict
from cnnrepro.report.rendering import formatting, robustness_text
from cnnrepro.report.rendering.markup import Html, join_html, render_note, render_subtext, render_table, render_tag

VERDICT_SYMBOLS = {
    Verdict.REPRODUCED: "✓",
    Verdict.PARTLY_REPRODUCED: "◐",
    Verdict.EXCEEDED: "↑",
    Verdict.INCONCLUSIVE: "?",
    Verdict.NOT_REACHED: "↓",
    Verdict.NOT_REPRODUCED: "✗",
    Verdict.NOT_RUN: "–",
}
FULL_LENGTH_REQUIREMENT = "Runs at full length (profile full)."
GROUP_TITLES = {"headline": "Headline claims", "other": "Other results", "check": "Checks"}
VERDICT_COLUMNS = ("Verdict", "Robustness")
CLAIM_COLUMNS = ("Claim", "Claimed", "Measured", *VERDICT_COLUMNS)
SIZE_LABEL = "claimed size"
UNQUANTIFIED_CLAIM_LABELS = {"better": "size not stated", "same": "no difference"}  # by the target's relation
TABLE_LEGEND = (
    "Under each measured mean are its 95% interval and its sample size. In a comparison, a positive difference or a "
    "ratio above ×1 favours the claim. Each id links to the claim's evidence."
)


def format_verdict(verdict: Verdict) -> str:
    """Return `verdict` preceded by its symbol, as in "✓ reproduced"."""
    return f"{VERDICT_SYMBOLS[verdict]} {verdict}"


def render_badge(verdict: Verdict) -> Html:
    """Render `verdict` as a coloured label."""
    return render_tag("span", format_verdict(verdict), class_=f"verdict {verdict.replace(' ', '-')}")


def has_size_verdict(result: ClaimResult) -> bool:
    """Return whether the claim states the size of a gain and has been run."""
    return result.size_verdict not in {None, Verdict.NOT_RUN}


def format_qualifiers(result: ClaimResult) -> str:
    """Join the size verdict and the flags of `result`, which accompany its verdict wherever that is displayed."""
    size_qualifiers = [f"{SIZE_LABEL}: {result.size_verdict}"] if has_size_verdict(result) else []
    return "; ".join([*size_qualifiers, *result.flags])


def render_qualified_badge(result: ClaimResult) -> Html:
    """Render the verdict badge of `result` with its qualifiers as subtext."""
    return join_html(render_badge(result.verdict), " ", render_subtext(format_qualifiers(result)))


def render_verdict_cells(result: ClaimResult) -> tuple[Html, Html]:
    """Render the table cells of `result` for `VERDICT_COLUMNS`."""
    return render_qualified_badge(result), robustness_text.render_robustness(result)


def render_robustness_paragraph(result: ClaimResult) -> Html:
    """Render the robustness of `result` and its findings as a paragraph, or nothing if the claim is not run."""
    if result.robustness is None:
        return join_html()
    labels, findings = robustness_text.render_labels(result), robustness_text.format_findings(result)
    return render_tag("p", "Robustness: ", labels, f". {findings}", class_="robustness")


def format_verdict_counts(counts: Counter[Verdict]) -> str:
    """Return text such as "2 reproduced and 1 not run", omitting zero counts."""
    return formatting.join_with_and(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])


def render_verdict_counts(results: Sequence[ClaimResult]) -> Html:
    """Render a list of the verdict counts for each non-empty group in `GROUP_TITLES`, and the untallied claims."""
    groups = [(GROUP_TITLES[group], counts) for group, counts in count_verdicts(results).items() if counts]
    lines = (
        render_tag("li", render_tag("strong", f"{name} ({counts.total()}): "), f"{format_verdict_counts(counts)}.")
        for name, counts in groups
    )
    untallied_claims = [
        f"{result.claim.id} ({f'repeats {result.repeated_claim}' if result.repeated_claim else 'by construction'})"
        for result in results
        if not result.is_tallied
    ]
    note = render_note(f"These counts omit {formatting.join_with_and(untallied_claims)}.") if untallied_claims else ""
    return join_html(render_tag("ul", *lines), note)


def format_claimed(result: ClaimResult) -> str:
    """Format the claimed value with its unit, or return "" if the claim states none."""
    value = result.claim.claimed
    return "" if value is None else formatting.format_quantity(value, result.claim.unit, as_printed=True)


def format_measured(result: ClaimResult) -> str:
    """Format the measured value with its unit, or return "" if there is none."""
    value = result.evidence.measured
    return "" if value is None else formatting.format_quantity(value, result.claim.unit)


def format_interval(result: ClaimResult) -> str:
    """Format the 95% interval as "LOW to HIGH", or return "" if there is none or the check is exact."""
    interval, check = result.evidence.interval, result.claim.check
    if interval is None or (check and check.exact):
        return ""
    return " to ".join(formatting.format_value(bound, result.claim.unit) for bound in (interval.low, interval.high))


def format_sample_size(result: ClaimResult) -> str:
    """Return text such as "10 seeds", "3 seeds, shortened to 20 epochs" or "exact", or "" if nothing was run."""
    evidence, check = result.evidence, result.claim.check
    if not evidence.seed_count:
        return ""
    if check and check.exact:
        return "exact"
    if check and not check.arm:
        return formatting.format_count(evidence.seed_count, "repeat")
    if check:
        return formatting.format_count(evidence.seed_count, "seed")
    return formatting.format_sample_size(evidence.records, is_short="short" in result.flags)


def format_measurement(result: ClaimResult) -> str:
    """Return the measured value of `result`, followed by its interval and sample size in parentheses."""
    interval, sample_size = format_interval(result), format_sample_size(result)
    details = f"95% interval {interval}; {sample_size}" if interval else sample_size
    return f"{format_measured(result)} ({details})"


def format_explanation(result: ClaimResult) -> str:
    """Return the measured value with its interval and sample size, followed by the reason for the verdict."""
    if result.evidence.measured is None:
        return result.reason
    claimed_clause = f", against a claimed {format_claimed(result)}" if format_claimed(result) else ""
    return f"We measure {format_measurement(result)}{claimed_clause}. {result.reason}"


def format_required_evidence(result: ClaimResult) -> str | None:
    """Describe the evidence that would decide the claim, or return None if it is already decided."""
    if result.verdict == Verdict.NOT_RUN:
        return result.reason
    if result.is_shortened_miss:
        return FULL_LENGTH_REQUIREMENT
    if result.verdict != Verdict.INCONCLUSIVE:
        return None
    mean = result.evidence.measured or 0
    is_mean_inside = result.target.contains_interval(Interval(mean, mean))
    if result.required_seed_count:
        side, noun = "inside" if is_mean_inside else "outside", "repeat" if result.claim.check else "seed"
        return (
            f"About {result.required_seed_count:,} {noun}s in total, if the mean and the standard deviation "
            f"stayed the same. The mean is {side} the target."
        )
    if result.evidence.interval is None:
        return "More seeds, because one seed gives no interval."
    if "short" in result.flags and not is_mean_inside:
        return FULL_LENGTH_REQUIREMENT
    if result.evidence.sampling_error or isinstance(result.claim.measure, Vote):
        return "A larger test set, because more seeds would not reduce its sampling error."
    return "Very many seeds, because the mean is almost exactly at the target's threshold."


def get_chapter_path(paper: str) -> str:
    """Return the Sphinx document name of the chapter of the paper named `paper`."""
    return f"notebooks/{paper.replace('-', '_')}"


def get_chapter_url(paper: str) -> str:
    """Return the URL of the chapter of `paper`, relative to any page one directory below the book's root."""
    return f"../{get_chapter_path(paper)}.html"


def render_claim_link(result: ClaimResult, *, same_page: bool = False) -> Html:
    """Render the claim's id as a link to its evidence, in the current page if `same_page` is set."""
    return render_tag(
        "a", result.claim.id, href=f"{'' if same_page else get_chapter_url(result.paper)}#claim-{result.claim.id}"
    )


def render_measured_cell(result: ClaimResult) -> Html:
    """Render the measured value of `result`, with its interval and sample size as subtext."""
    if result.evidence.measured is None:
        return join_html()
    details = (join_html(" ", render_subtext(text)) for text in (format_interval(result), format_sample_size(result)))
    return join_html(format_measured(result), *details)


def build_claim_row(result: ClaimResult, *, same_page: bool = False) -> list[Html | str]:
    """Return the cells of `result` for `CLAIM_COLUMNS`. A headline claim is in bold."""
    claim = result.claim
    statement = render_tag("strong" if claim.headline else "span", claim.statement)
    name = join_html(render_claim_link(result, same_page=same_page), " ", statement, " ", render_subtext(claim.caveat))
    claimed = format_claimed(result) or UNQUANTIFIED_CLAIM_LABELS.get(
        claim.target.relation, f"{result.target} ({claim.unit})"
    )
    return [name, claimed, render_measured_cell(result), *render_verdict_cells(result)]


def render_claims_table(results: Sequence[ClaimResult], *, same_page: bool = False, caption: str = "") -> Html:
    """Render a row for each of `results`, with a link to its evidence, in the current page if `same_page` is set."""
    rows = (build_claim_row(result, same_page=same_page) for result in results)
    return render_table(CLAIM_COLUMNS, rows, caption, has_text_columns=True)
