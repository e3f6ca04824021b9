"""Notebook functions for a paper's claims: the summary, the evidence, conditional text and the undecided claims."""

from collections.abc import Sequence

from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.verdicts import Verdict
from cnnrepro.records.derived import CheckRecord
from cnnrepro.report import prose, verdict_guards, what_ifs
from cnnrepro.report.chapter import Chapter
from cnnrepro.report.rendering import formatting, label_key, provenance, strip_plots, verdicts
from cnnrepro.report.rendering.markup import (
    Html,
    join_html,
    render_details,
    render_note,
    render_subtext,
    render_table,
    render_tag,
)

SIZE_VERDICT_TEMPLATES = {
    Verdict.REPRODUCED: "The gain is at least half the claimed size ({}).",
    Verdict.INCONCLUSIVE: "These runs do not decide whether the gain reaches half the claimed size ({}).",
    Verdict.NOT_REPRODUCED: "A gain of half the claimed size ({}) is ruled out.",
}


def summary(chapter: Chapter) -> Html:
    """Render the opening of a chapter with a row for every claim. See `render_opening` for the other parts."""
    return _render_opening(chapter, sorted(chapter.get_claim_results(), key=lambda result: not result.claim.headline))


def render_opening(chapter: Chapter, *sentences: prose.Sentence) -> Html:
    """Render a conclusion made of `sentences`, and the headline claims with a key to their labels.

    Warnings about the records and any what-ifs follow the conclusion. The citation and the hardware come last.
    """
    headline_results = [result for result in chapter.get_claim_results() if result.claim.headline]
    return _render_opening(chapter, headline_results, prose.render_sentences(chapter, *sentences))


def render_claims(chapter: Chapter, *claims: str) -> Html:
    """Render a table row for each of the claim ids `claims` (default: all), with a link to its evidence."""
    return verdicts.render_claims_table(chapter.get_claim_results(claims), same_page=True)


def _render_opening(chapter: Chapter, results: Sequence[ClaimResult], conclusion_text: Html | None = None) -> Html:
    study, paper, all_results = chapter.study, chapter.paper, chapter.get_claim_results()
    return join_html(
        provenance.INLINE_STYLESHEET,
        render_tag("p", conclusion_text, class_="answer") if conclusion_text and conclusion_text.markup else "",
        provenance.render_results_warnings(study, paper.name, chapter.profile),
        what_ifs.render_section(chapter),
        verdicts.render_claims_table(results, same_page=True, caption=verdicts.TABLE_LEGEND),
        render_details("Key to the verdicts, flags and robustness labels", label_key.render_label_key(all_results)),
        render_details(f"Verdict counts of all {len(all_results)} claims", verdicts.render_verdict_counts(all_results)),
        render_tag("p", provenance.render_citation(paper.citation), class_="cited") if paper.citation else "",
        render_note(provenance.format_hardware_summary(study, [paper.name])),
    )


def evidence(chapter: Chapter, *claims: str) -> Html:
    """Render each claim's measured value, its per-seed values against the target and its check's detail rows.

    `claims` are claim ids, and default to all the paper's claims.
    """
    return join_html(*(_render_claim(chapter, result) for result in chapter.get_claim_results(claims)))


def conclusion(chapter: Chapter, claim: str, **by_verdict: str) -> Html:
    """Render the text passed for the verdict of `claim`, or nothing if none was passed.

    Each keyword is a verdict name in lower case, as in `not_reproduced="…"`. A claim that is partly reproduced takes
    the text of `reproduced`, unless `partly_reproduced` is passed.
    """
    (result,) = chapter.get_claim_results([claim])
    if result.verdict == Verdict.PARTLY_REPRODUCED and "partly_reproduced" in by_verdict:
        by_verdict.pop("reproduced", None)
    return join_html(*(when(chapter, f"{claim}={verdict}", text) for verdict, text in by_verdict.items()))


def when(chapter: Chapter, conditions: str, text: str) -> Html:
    """Render `text` only if all the space-separated `conditions` are met, as in "M2=reproduced M4=exceeded".

    See `verdict_guards.are_conditions_met` for the syntax.
    """
    is_met = verdict_guards.are_conditions_met(chapter.study, chapter.paper.name, conditions.split())
    return render_tag("p", text) if is_met else join_html()


def unsettled(chapter: Chapter) -> Html:
    """Render a table of the undecided claims and the evidence that would decide each."""
    rows = [
        (
            join_html(verdicts.render_claim_link(result, same_page=True), " ", result.claim.statement),
            *verdicts.render_verdict_cells(result),
            required_evidence,
        )
        for result in chapter.get_claim_results()
        if (required_evidence := verdicts.format_required_evidence(result))
    ]
    if not rows:
        return render_tag("p", "Under our assumptions, these records decide every claim of this chapter.")
    return render_table(("Open claim", *verdicts.VERDICT_COLUMNS, "What would decide it"), rows, has_text_columns=True)


def _render_claim(chapter: Chapter, result: ClaimResult) -> Html:
    """Render one claim's heading, explanation, plot and check details, with the anchor `claim-ID`."""
    claim, check = result.claim, result.claim.check
    section = f"§{claim.section}" if claim.section[:1].isdigit() else claim.section
    heading = render_tag(
        "p",
        render_tag("strong", f"{claim.id}. {claim.statement}"),
        f" ({section}) ",
        verdicts.render_qualified_badge(result),
    )
    half_size = formatting.format_quantity((claim.target.size or 0) / 2, claim.unit, as_printed=True)
    is_about_exceeded = claim.kind == "about" and result.verdict == Verdict.EXCEEDED
    size_sentence = (
        "The paper's figure is therefore lower than ours, and is not confirmed."
        if is_about_exceeded
        else SIZE_VERDICT_TEMPLATES.get(result.size_verdict or Verdict.NOT_RUN, "").format(half_size)
    )
    text = render_tag(
        "p",
        f"{verdicts.format_explanation(result)} {size_sentence} ",
        render_subtext(f"Metric: {claim.measure.description}"),
    )
    has_spread = result.evidence.seed_count and not (check and check.exact)
    body = render_tag("div", text, strip_plots.plot_against_target(result) if has_spread else "", class_="measured")
    check_record = chapter.study.get_check_record(result.paper, claim.id)
    return render_tag(
        "div",
        heading,
        render_note(claim.caveat) if claim.caveat else "",
        verdicts.render_robustness_paragraph(result),
        body,
        what_ifs.render_claim_notes(chapter, claim.id),
        _render_check_details(check_record, is_timing=bool(check and check.timing)) if check_record else "",
        class_="claim",
        id=f"claim-{claim.id}",
    )


def _render_check_details(check_record: CheckRecord, *, is_timing: bool) -> Html:
    """Render a check's detail rows as a collapsed table, or nothing if it has none."""
    if not check_record.working:
        return join_html()
    rows = [
        [cell if isinstance(cell, str) else formatting.format_number(cell) for cell in row.values()]
        for row in check_record.working
    ]
    caption = f"Timed on a machine with {check_record.environment.hardware}." if is_timing else ""
    if check_record.profile == "smoke":
        return render_details(
            "The measurements, from a smoke run",
            render_table(list(check_record.working[0]), rows, formatting.SMOKE_WARNING),
        )
    return render_details("The measurements", render_table(list(check_record.working[0]), rows, caption))
