"""The terminal table of a batch's accuracies, beside those of the papers and of the published records."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from cnnrepro.analysis.claims import PERCENT, PerSeed
from cnnrepro.analysis.study import PROFILE_PRIORITY, Study
from cnnrepro.papers.declaration import Paper
from cnnrepro.papers.registry import BUILT_IN_NAMES
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY
from cnnrepro.records.run import Run
from cnnrepro.runs.plan import format_recipe_label

MISSING_VALUE = "-"
HEADER = ("seeds", "validation", "test", "published", "paper")
REFERENCE_LEGENDS = {
    "published": "published: the test accuracy of the arm as declared, in the published records.",
    "paper": "paper: the test accuracy that the paper claims for the arm.",
}


def format_accuracy_table(study: Study, runs: Sequence[Run]) -> list[str]:
    """Return the lines of a table with the mean accuracies of each recipe among `runs`, or none without a record."""
    records = {record.key: record for paper in study.papers for _, record in study.list_records_with_status(paper)}
    runs_by_label = defaultdict(list)
    for run in runs:
        if run.key in records:
            runs_by_label[format_recipe_label(run)].append(run)
    if not runs_by_label:
        return []
    built_in_papers = [paper for name, paper in study.papers.items() if name in BUILT_IN_NAMES]
    published = Study(PUBLISHED_RESULTS_DIRECTORY, built_in_papers) if built_in_papers else None
    rows, labels = [HEADER], ["runs"]
    for label, recipe_runs in runs_by_label.items():
        run, outcomes = recipe_runs[0], [records[run.key].outcome for run in recipe_runs]
        rows.append(
            (
                str(len(outcomes)),
                _format_mean([outcome.validation.accuracy for outcome in outcomes if outcome.validation]),
                _format_mean([outcome.test.accuracy for outcome in outcomes]),
                _format_published_accuracy(published, run),
                _format_claimed_accuracy(study.papers[run.paper], run.arm),
            )
        )
        diverged_count = sum(outcome.diverged for outcome in outcomes)
        labels.append(f"{label}, {diverged_count} diverged" if diverged_count else label)
    columns = {
        name: [cell.rjust(max(map(len, (name, *cells)))) for cell in (name, *cells)]
        for name, *cells in zip(*rows, strict=True)
        if name not in REFERENCE_LEGENDS or set(cells) != {MISSING_VALUE}
    }
    lines = ("  ".join(cells) for cells in zip(*columns.values(), labels, strict=True))
    return ["", "Mean accuracies:", *lines, *(text for name, text in REFERENCE_LEGENDS.items() if name in columns)]


def _format_mean(accuracies: Sequence[float]) -> str:
    return f"{fmean(accuracies):.2f}%" if accuracies else MISSING_VALUE


def _format_published_accuracy(published: Study | None, run: Run) -> str:
    """Return the published mean test accuracy of the run's arm at the run's profile, or else at another, named one."""
    if published and run.paper in published.papers:
        for profile in (run.profile, *PROFILE_PRIORITY):
            if records := published.records(run.paper, run.arm, profile):
                mean = _format_mean([record.test_accuracy for record in records])
                return mean if profile == run.profile else f"({profile}) {mean}"
    return MISSING_VALUE


def _format_claimed_accuracy(paper: Paper, arm: str) -> str:
    """Return the test accuracy that `paper` claims for `arm`, from a headline claim if there are several."""
    for claim in sorted(paper.claims, key=lambda claim: not claim.headline):
        is_test_accuracy = isinstance(claim.measure, PerSeed) and claim.measure.test_accuracy and claim.unit == PERCENT
        if is_test_accuracy and claim.arms == (arm,) and claim.claimed is not None:
            is_bound = claim.claimed == claim.target.value
            prefix = {"above": ">", "below": "<"}.get(claim.kind, "") if is_bound else ""
            return f"{prefix}{claim.claimed:g}%"
    return MISSING_VALUE
