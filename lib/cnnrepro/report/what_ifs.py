"""The table and curves of a chapter's what-ifs: its runs with changed settings or extra seeds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched, groupby
from statistics import fmean

from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.what_ifs import WhatIf, list_reference_results, list_what_if_records
from cnnrepro.parsing.values import format_settings
from cnnrepro.records.run import Profile, Record
from cnnrepro.report import curves
from cnnrepro.report.chapter import Chapter
from cnnrepro.report.rendering import formatting, theme, verdicts, what_if_text
from cnnrepro.report.rendering.markup import Html, join_html, render_table, render_tag

MAX_CHANGES_PER_FIGURE = len(theme.COLOURS) - 1  # one colour is for the declared recipe


def render_section(chapter: Chapter) -> Html:
    """Render each what-if beside its claim's verdict, and the runs' curves, or nothing if there is no such run."""
    records = list_what_if_records(chapter.opened_study, chapter.paper.name)
    if not records:
        return join_html()
    introduction = (
        f"The directory “{chapter.opened_study.results_directory.resolve().name}” has "
        f"{formatting.format_count(len(records), 'run')} with changed settings or extra seeds. They are judged by the "
        "same rules, unless they are smoke runs, and replace no verdict."
    )
    if chapter.opened_study is not chapter.study:
        introduction += " The rest of this chapter shows the published records."
    rows = [
        row
        for _, claim_what_ifs in groupby(chapter.what_ifs, lambda what_if: what_if.result.claim.id)
        for row in _iterate_rows(chapter, list(claim_what_ifs))
    ]
    header = ("Claim", "Runs", "Measured", "Profile", *verdicts.VERDICT_COLUMNS)
    return render_tag(
        "div",
        render_tag("p", render_tag("strong", "What-ifs. "), introduction),
        render_table(header, rows, has_text_columns=True) if rows else "",
        *_iterate_figures(chapter, records),
        class_="claim",
        id="what-ifs",
    )


def render_claim_notes(chapter: Chapter, claim: str) -> Html:
    """Render a paragraph for each what-if of the claim whose id is `claim`."""
    return join_html(
        *(
            render_tag(
                "p",
                render_tag("strong", f"What-if ({what_if.label}): "),
                f"{what_if_text.format_outcome(what_if.result)}.",
            )
            for what_if in chapter.what_ifs
            if what_if.result.claim.id == claim
        )
    )


def _iterate_rows(chapter: Chapter, what_ifs: Sequence[WhatIf]) -> Iterator[list[Html | str]]:
    """Yield the table rows of one claim: its verdicts, then its `what_ifs`."""

    def build_row(label: str, result: ClaimResult) -> list[Html | str]:
        name = join_html(verdicts.render_claim_link(result, same_page=True), " ", result.claim.statement)
        measured, profile = verdicts.render_measured_cell(result), result.evidence.profile or ""
        return [name, label, measured, profile, *verdicts.render_verdict_cells(result)]

    for label, result in list_reference_results(chapter.opened_study, chapter.published_study, what_ifs[0]).items():
        yield build_row(label, result)
    for what_if in what_ifs:
        yield build_row(f"What-if: {what_if.label}", what_if.result)


def _iterate_figures(chapter: Chapter, records: Sequence[Record]) -> Iterator[Html]:
    """Yield the curves of each arm and profile among `records`, beside those of the arm as declared or published."""
    groups: dict[tuple[str, Profile], dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        label = f"changed: {format_settings(record.overrides)}" if record.overrides else "extra seeds"
        groups[record.arm, record.profile][label].append(record)
    for (arm, profile), records_by_change in groups.items():
        reference = {"as declared": chapter.opened_study.records(chapter.paper.name, arm, profile)}
        if chapter.published_study and not reference["as declared"]:
            reference = {"published": chapter.published_study.records(chapter.paper.name, arm, profile)}
        for changes in batched(records_by_change.items(), MAX_CHANGES_PER_FIGURE):
            records_by_label = {label: group for label, group in (*reference.items(), *changes) if group}
            accuracies = "; ".join(
                f"{label}, {fmean(record.test_accuracy for record in group):.2f}%"
                for label, group in records_by_label.items()
            )
            caption = f"{chapter.get_arm_title(arm)}. Mean test accuracy: {accuracies}."
            yield curves.render_labelled_figure(records_by_label, (curves.TEST_ACCURACY, curves.TRAIN_LOSS), caption)
