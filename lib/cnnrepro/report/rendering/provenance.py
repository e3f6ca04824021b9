"""Provenance of the displayed results: citations, warnings about the results directory, and hardware."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from cnnrepro.analysis.study import Study
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.papers.citation import Citation
from cnnrepro.papers.registry import BUILT_IN_NAMES
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY
from cnnrepro.records.run import Profile, Record
from cnnrepro.report.rendering import formatting
from cnnrepro.report.rendering.markup import Html, join_html, render_note, render_subtext, render_table, render_tag

STYLESHEET_PATH = Path(__file__).with_name("style.css")
PROFILE_DESCRIPTIONS = {"full": "the study as planned", "cpu": "fewer seeds or epochs"}
# Styles a notebook that is viewed outside the book.
INLINE_STYLESHEET = render_tag("style", Html(STYLESHEET_PATH.read_text(encoding="utf-8")))


def render_citation(citation: Citation) -> Html:
    """Render the authors, title, venue, year and note of `citation`."""
    details = ", ".join(str(part) for part in (citation.published, citation.year) if part)
    ending = "".join(f" {part}." for part in (details, citation.note) if part)
    return join_html(
        f"{formatting.join_with_and(citation.authors)}. ", render_tag("cite", citation.title), f".{ending}"
    )


def render_results_warnings(study: Study, paper: str | None = None, profile: Profile | None = None) -> Html:
    """Render a warning for each way in which the displayed records differ from the published, eligible ones.

    Args:
        paper: The paper's name, or None for all the papers.
        profile: The profile at which `paper` is displayed.
    """
    names = [paper] if paper else list(study.papers)
    statuses = Counter(status for name in names for status, _ in study.list_records_with_status(name))
    superseded_count = sum(record.paper in names for record in study.superseded.values())
    superseded_text = formatting.format_count(superseded_count, "record")
    conflict_count = sum(conflict.counted_record.paper in names for conflict in study.conflicts)
    conditions_by_warning = {
        f"These are the records in the directory “{study.results_directory.resolve().name}”, not the published ones.": (
            study.results_directory.resolve() != PUBLISHED_RESULTS_DIRECTORY
            and any(name in BUILT_IN_NAMES for name in names)  # a user's paper has no published records
        ),
        "No run here is eligible for a verdict.": not statuses["eligible"],
        "Smoke runs train for seconds on a small bundled sample. They show only that the code works.": (
            profile == "smoke" if paper else statuses["smoke"]
        ),
        f"Left out of every verdict: {formatting.format_count(statuses['override'], 'run')} with changed settings.": (
            statuses["override"]
        ),
        f"Left out: {superseded_text} of a recipe or of code that has changed since.": superseded_count,
        f"Left out: {formatting.format_count(len(study.unreadable_files), 'file')} that cannot be read.": (
            study.unreadable_files
        ),
        f"Runs with more than one outcome, of which the earliest counts: {conflict_count}.": conflict_count,
    }
    sentences = [sentence for sentence, applies in conditions_by_warning.items() if applies]
    sentences += [str(gap) for gap in study.seed_gaps if gap.paper in names]
    if not paper and (undeclared_papers := sorted({record.paper for record in study.undeclared.values()})):
        paper_list = formatting.join_with_and(undeclared_papers)
        sentences.append(f"Left out: the records of {paper_list}. Name a paper's module with --paper.")
    if paper and profile == "smoke":
        sentences += _list_dataset_substitutions(study, paper)
    return render_tag("p", " ".join(sentences), class_="caution") if sentences else join_html()


def _list_dataset_substitutions(study: Study, paper: str) -> list[str]:
    """Return a sentence for each dataset of `paper` that smoke runs replace with a sample of another dataset."""
    dataset_infos = {get_dataset_info(arm.build_recipe("full").dataset) for arm in study.get_paper(paper).arms}
    return sorted(
        f"The {get_dataset_info(dataset_info.smoke_dataset).title} stands in for {dataset_info.title}."
        for dataset_info in dataset_infos
        if not dataset_info.smoke_dataset.startswith(dataset_info.name)
    )


def format_hardware_summary(study: Study, papers: Iterable[str]) -> str:
    """Return sentences with the hardware and precision of each profile of `papers`, and the verdicts' profile."""
    names, clauses = list(papers), []
    records = [record for name in names for _, record in study.list_records_with_status(name)]
    for profile, description in PROFILE_DESCRIPTIONS.items():
        if environments := [record.environment for record in records if record.profile == profile]:
            hardware = " or ".join(sorted({environment.hardware for environment in environments}))
            precisions = " or ".join(sorted({environment.precision for environment in environments}))
            clauses.append(f"“{profile}” profile ({description}) ran on {hardware} hardware, in {precisions}")
    if len(clauses) < 2:
        return "".join(f"The {clause}." for clause in clauses)
    cpu_titles = [
        study.get_paper(name).title or name
        for name in names
        if any(result.evidence.profile == "cpu" for result in study.list_results(name))
    ]
    exception = f", except in “{'”, “'.join(cpu_titles)}”" if cpu_titles else ""
    return f"The {'. The '.join(clauses)}. The verdicts use the “full” profile{exception}."


def render_hardware_table(study: Study) -> Html:
    """Render the run counts, hours and software versions of all but smoke runs, by hardware and precision."""
    records_by_hardware: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for paper in study.papers:
        for _, record in study.list_records_with_status(paper):
            if record.profile != "smoke":
                records_by_hardware[record.environment.hardware, record.environment.precision].append(record)
    if not records_by_hardware:
        return render_note("These results have no run on the complete data, and so no hardware to list.")

    def build_row(hardware: str, precision: str, records: list[Record]) -> tuple[Html | str, ...]:
        run_counts = Counter(record.profile for record in records)
        runs = formatting.join_with_and(f"{run_counts[profile]:,} at {profile}" for profile in sorted(run_counts))
        versions = [(record.environment.versions["torch"], record.environment.commit) for record in records]
        software = (", ".join(sorted(set(column))) for column in zip(*versions, strict=True))
        threads = formatting.join_with_and(map(str, sorted({record.environment.threads for record in records})))
        device_text = "GPU" if records[0].environment.device == "cuda" else f"CPU only; threads per run: {threads}"
        return (
            join_html(hardware, " ", render_subtext(device_text)),
            runs,
            formatting.format_number(compute_busy_hours(records)),
            precision,
            *software,
        )

    caption = (
        "Hours are wall-clock time during which at least one run was in progress, so concurrent runs count once. They "
        "include variants and controls, and exclude start-up, tuning and checks."
    )
    header = ("Hardware", "Runs", "Hours", "Precision", "PyTorch", "Commits")
    rows = (build_row(*key, records) for key, records in sorted(records_by_hardware.items()))
    return render_table(header, rows, caption, has_text_columns=True)


def compute_busy_hours(records: Iterable[Record]) -> float:
    """Return the length in hours of the union of the runs' time intervals, so that concurrent runs count once."""
    intervals = sorted(
        (record.finished.timestamp() - sum(record.seconds.values()), record.finished.timestamp()) for record in records
    )
    total_seconds, covered_until = 0.0, -math.inf
    for start, end in intervals:
        total_seconds += max(0.0, end - max(start, covered_until))
        covered_until = max(covered_until, end)
    return total_seconds / 3600
