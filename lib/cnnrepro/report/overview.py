"""Generated sections of the book's Markdown pages, and text that they share with the README.

The directive `{study} NAME ARGUMENT…` calls `NAME(study, *arguments)`, so the names of the functions that return `Html`
are public.
"""

from collections.abc import Sequence
from itertools import starmap

from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.claims import NATS, PERCENT
from cnnrepro.analysis.study import Study
from cnnrepro.analysis.verdicts import Verdict
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.papers.declaration import Paper
from cnnrepro.report import headline_summary, ledger, notes, positive_control, readings, sensitivity_summary
from cnnrepro.report.chapter import Chapter
from cnnrepro.report.rendering import (
    formatting,
    label_key,
    provenance,
    strip_plots,
    theme,
    verdicts,
)
from cnnrepro.report.rendering.markup import (
    Html,
    TableCell,
    join_html,
    render_details,
    render_note,
    render_subtext,
    render_table,
    render_tag,
)


def format_full_coverage(study: Study) -> str:
    """Return how many of the main arms' planned `full` runs have a record, and which papers have none."""
    run_counts = {name: len(study.records(name, profile="full")) for name in study.papers}
    planned_count = sum(arm.get_seed_count("full") for paper in study.papers.values() for arm in paper.main_arms)
    missing_papers = [name for name, run_count in run_counts.items() if not run_count]
    missing = f", and none for {formatting.join_with_and(missing_papers)}" if missing_papers else ""
    return (
        f"The records include {sum(run_counts.values())} of the {planned_count} runs planned at profile full{missing}."
    )


def answer(study: Study) -> Html:
    """Render the result of the headline claims in a few sentences, and any warnings about the records."""
    summary = render_tag("p", " ".join(headline_summary.list_answer_sentences(study)), class_="answer")
    return join_html(summary, provenance.render_results_warnings(study))


def papers(study: Study) -> Html:
    """Render each paper's title and summary with a table of its headline claims, and then a key to their labels."""
    results = headline_summary.list_headline_results(study)

    def render_paper(paper: Paper) -> Html:
        paper_results = [result for result in results if result.paper == paper.name]
        table = verdicts.render_claims_table(paper_results) if paper_results else ""
        return render_tag(
            "div", render_tag("p", _render_paper_link(paper), f". {paper.summary}"), table, class_="paper"
        )

    key = join_html(
        render_tag("p", render_tag("strong", "Key. "), verdicts.TABLE_LEGEND), label_key.render_label_key(results)
    )
    return join_html(*map(render_paper, study.papers.values()), key if results else "")


def labels(_study: Study) -> Html:
    """Render the key to every verdict, flag and robustness label."""
    return label_key.render_label_key()


def hardware_line(study: Study) -> Html:
    """Render a note with the hardware and precision of each profile's runs."""
    return render_note(provenance.format_hardware_summary(study, study.papers))


def front_figure(study: Study) -> Html:
    """Render a plot of the headline test accuracies, claimed against measured, or of all if none is a headline."""
    results = list(filter(strip_plots.is_claimed_accuracy, headline_summary.list_headline_results(study)))
    return _render_accuracy_figure(results, "The headline accuracies") if results else all_accuracies(study)


def all_accuracies(study: Study) -> Html:
    """Render a plot of every claimed test accuracy against the measured values."""
    results = list(filter(strip_plots.is_claimed_accuracy, study.list_results()))
    return _render_accuracy_figure(results, "All the test accuracies") if results else join_html()


def _render_accuracy_figure(results: Sequence[ClaimResult], subject: str) -> Html:
    caption = f"{subject}, as claimed and as we measure them."
    if any(map(strip_plots.find_best_variant_mean, results)):
        caption += (
            " The best variant is the alternative choice of settings that most favours the claim. We do not use "
            "it for a verdict, because it is selected on the test set."
        )
    return theme.render_figure(caption, strip_plots.render_responsive_plot(strip_plots.build_claim_strips(results)))


def tallies(study: Study) -> Html:
    """Render the verdict counts of headline claims, other claims and checks, over all the papers."""
    return verdicts.render_verdict_counts(study.list_results())


def all_claims(study: Study) -> Html:
    """Render one table of all the claims, which the book's script can filter and sort, after any warnings."""

    def build_row(index: int, result: ClaimResult) -> list[Html | str | TableCell]:
        name, claimed, measured, verdict, robustness = verdicts.build_claim_row(result)
        paper = study.get_paper(result.paper)
        paper_title, labels = paper.title or paper.name, result.robustness.labels if result.robustness else ()
        groups = [paper_title, *(["Headline claims"] if result.claim.headline else [])]
        return [
            TableCell(join_html(name, " ", render_subtext(paper_title)), index, groups),
            TableCell(claimed, "" if result.claim.claimed is None else result.claim.claimed),
            TableCell(measured, "" if result.evidence.measured is None else result.evidence.measured),
            TableCell(verdict, list(Verdict).index(result.verdict), [result.verdict]),
            TableCell(robustness, filter_values=labels),
        ]

    rows = starmap(build_row, enumerate(study.list_results()))
    filter_columns = ("Claim", *verdicts.VERDICT_COLUMNS)
    table = render_table(verdicts.CLAIM_COLUMNS, rows, has_text_columns=True, filter_columns=filter_columns)
    key = render_details("Key to the labels", label_key.render_label_key(study.list_results()))
    return join_html(provenance.render_results_warnings(study), render_note(verdicts.TABLE_LEGEND), key, table)


def claims(study: Study, paper: str, *claim_ids: str) -> Html:
    """Render a table of the claims `claim_ids` of the paper named `paper`."""
    return verdicts.render_claims_table([study.get_result(paper, claim_id) for claim_id in claim_ids])


def selected_claims(study: Study, *references: str) -> Html:
    """Render one table of claims from several papers. Each of `references` has the form PAPER:CLAIM."""
    return verdicts.render_claims_table([study.get_result(*reference.split(":")) for reference in references])


def pattern(study: Study) -> Html:
    """Render a table of verdict counts by kind of claim: level, direction, size, equivalence and check."""
    results = [result for result in study.list_results() if result.is_tallied]
    levels = [result for result in results if result.claim.unit == PERCENT and result.claim.kind != "check"]
    test_levels = [result for result in levels if strip_plots.is_claimed_accuracy(result)]
    train_levels = [result for result in levels if not strip_plots.is_claimed_accuracy(result)]
    comparisons = [result for result in results if result.claim.kind == "better"]
    verdicts_by_kind = {
        "A test accuracy": [result.verdict for result in test_levels],
        "A training accuracy": [result.verdict for result in train_levels],
        "A final loss": [result.verdict for result in results if result.claim.unit == NATS],
        "A gain over a baseline": [result.verdict for result in comparisons],
        "… of at least half the claimed size": [result.size_verdict for result in comparisons if result.size_verdict],
        "No difference": [result.verdict for result in results if result.claim.kind == "same"],
        "A count, timing or other check": [result.verdict for result in results if result.claim.kind == "check"],
    }
    used_verdicts = [
        verdict for verdict in Verdict if any(verdict in kind_verdicts for kind_verdicts in verdicts_by_kind.values())
    ]
    rows = (
        [kind, *(str(kind_verdicts.count(verdict)) for verdict in used_verdicts)]
        for kind, kind_verdicts in verdicts_by_kind.items()
    )
    return render_table(
        ("What is claimed", *map(verdicts.format_verdict, used_verdicts)),
        rows,
        "The number of claims of each kind with each verdict.",
    )


def assumptions(study: Study) -> Html:
    """Render each paper's numbers of stated, inferred and assumed settings."""

    def build_row(paper: Paper) -> list[Html | str]:
        sources = [setting.source for _, setting in ledger.group_arms_by_setting(paper)]
        return [
            _render_paper_link(paper),
            *(str(sources.count(source)) for source in ("stated", "inferred", "assumed")),
        ]

    caption = "The number of settings that each paper states, that we inferred from it, and that we assumed."
    return render_table(("Paper", "Stated", "Inferred", "Assumed"), map(build_row, study.papers.values()), caption)


def other_readings(study: Study) -> Html:
    """Render the summary of claims whose outcome changes under a variant."""
    return sensitivity_summary.render_variant_summary(study)


def under(study: Study, paper: str, reading: str, *claim_ids: str) -> Html:
    """Render `readings.under` for the variant or control named `reading` of the paper named `paper`."""
    return readings.under(_build_chapter(study, paper), reading, *claim_ids, same_page=False)


def against_ours(study: Study, paper: str, reading: str, arm: str) -> Html:
    """Render `readings.against_ours` for the variant named `reading` of the paper named `paper`."""
    return readings.against_ours(_build_chapter(study, paper), reading, arm)


def compare_with_shortened_runs(study: Study, paper: str, claim: str) -> Html:
    """Render `notes.compare_with_shortened_runs` for `claim` of the paper named `paper`."""
    return notes.compare_with_shortened_runs(_build_chapter(study, paper), claim)


def controls(study: Study) -> Html:
    """Render the summary of the missed accuracies that a control reaches."""
    return sensitivity_summary.render_control_summary(study)


def positive_control_line(study: Study) -> Html:
    """Render one sentence on the positive control, with a link to its section of the method page."""
    link = render_tag("a", "Positive control", href="method.html#the-positive-control")
    summary = positive_control.format_summary(positive_control.open_control_chapter(study))
    return render_tag("p", render_tag("strong", link, ":"), f" {summary}")


def positive_control_section(study: Study) -> Html:
    """Render the positive control's verdict, evidence and settings."""
    return positive_control.render_section(positive_control.open_control_chapter(study))


def plan(study: Study) -> Html:
    """Render each paper's datasets, claim count, and recorded and planned main runs at profiles cpu and full."""

    def build_row(paper: Paper) -> list[Html | str]:
        arms = list(paper.main_arms)
        dataset_titles = dict.fromkeys(get_dataset_info(arm.build_recipe("full").dataset).title for arm in arms)
        cells: list[Html | str] = [_render_paper_link(paper), ", ".join(dataset_titles), str(len(paper.claims))]
        for profile in ("cpu", "full"):
            seed_counts = " or ".join(map(str, sorted({arm.get_seed_count(profile) for arm in arms})))
            recorded_count = len(study.records(paper.name, profile=profile))
            planned_count = sum(arm.get_seed_count(profile) for arm in arms)
            cells.append(
                join_html(f"{recorded_count} of {planned_count} ", render_subtext(f"{seed_counts} seeds per arm"))
            )
        return cells

    header = ("Paper", "Data", "Claims", "Runs at cpu", "Runs at full")
    return render_table(
        header,
        map(build_row, study.papers.values()),
        "Recorded and planned runs of the main experiments.",
        has_text_columns=True,
    )


def machines(study: Study) -> Html:
    """Render the table of hardware, hours and software versions behind the records."""
    return provenance.render_hardware_table(study)


def references(study: Study) -> Html:
    """Render a numbered list of the papers' citations, each with a link to its chapter."""
    citations = [(paper, paper.citation) for paper in study.papers.values() if paper.citation]
    return render_tag(
        "ol",
        *(
            render_tag("li", provenance.render_citation(citation), " See ", _render_paper_link(paper), ".")
            for paper, citation in citations
        ),
    )


def _build_chapter(study: Study, paper: str) -> Chapter:
    """Return the `Chapter` of the paper named `paper`, at the profile that `study` selects for it."""
    return Chapter(study, study.get_paper(paper), study.select_profile(paper))


def _render_paper_link(paper: Paper) -> Html:
    return render_tag("a", render_tag("strong", paper.title or paper.name), href=verdicts.get_chapter_url(paper.name))
