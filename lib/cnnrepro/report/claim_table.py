"""The terminal table of claims, with values in the book's units."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.claims import PERCENT
from cnnrepro.analysis.robustness import RobustnessLabel
from cnnrepro.analysis.verdicts import Verdict
from cnnrepro.report.rendering import formatting, robustness_text, verdicts

COLUMNS = ("id", "claim", "claimed", "measured", "verdict", "robustness")
NARROW_COLUMNS = tuple(name for name in COLUMNS if name != "claimed")  # most statements include that value
MAX_WIDTHS = {"claimed": 13, "measured": 13, "robustness": 10}  # a longer cell wraps
COLUMN_GAP = 2
MIN_WIDE_STATEMENT_WIDTH = 36  # below this, `NARROW_COLUMNS` are used
MIN_STATEMENT_WIDTH = 12
VERDICT_STYLES = {
    Verdict.REPRODUCED: "green",
    Verdict.EXCEEDED: "green",
    Verdict.PARTLY_REPRODUCED: "yellow",
    Verdict.NOT_REPRODUCED: "red",
}


@dataclass(frozen=True)
class ClaimTable:
    """A rich renderable with each paper's headline claims, and then each paper's other claims."""

    results: Sequence[ClaimResult]
    show_reasons: bool = False

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widths = self._compute_widths(COLUMNS, options.max_width)
        if widths["claim"] < min(MIN_WIDE_STATEMENT_WIDTH, self._measure_column("claim")):
            widths = self._compute_widths(NARROW_COLUMNS, options.max_width)
        yield _build_row({name: Text(name, "bold") for name in widths}, widths)
        for title, results in self._group_results().items():
            yield Text(f"\n{title}", "bold")
            for result in results:
                yield _build_row(_build_cells(result), widths)
                for note in _list_notes(result, is_wide="claimed" in widths, show_reasons=self.show_reasons):
                    yield Padding.indent(_build_text(note, "dim"), widths["id"] + COLUMN_GAP)

    def _group_results(self) -> dict[str, list[ClaimResult]]:
        """Return the results keyed by section title."""
        sections: dict[str, list[ClaimResult]] = {}
        for result in sorted(self.results, key=lambda result: not result.claim.headline):
            title = f"{'Headline' if result.claim.headline else 'Other'} claims of {result.paper}"
            sections.setdefault(title, []).append(result)
        return sections

    def _measure_column(self, name: str) -> int:
        return max([cell_len(name), *(_build_cells(result)[name].cell_len for result in self.results)])

    def _compute_widths(self, columns: Sequence[str], total_width: int) -> dict[str, int]:
        """Return the width of each of `columns`. Only the statement's column shrinks to fit `total_width`."""
        widths = {name: min(self._measure_column(name), MAX_WIDTHS.get(name, total_width)) for name in columns}
        fixed_width = sum(width + COLUMN_GAP for name, width in widths.items() if name != "claim")
        return widths | {"claim": min(widths["claim"], max(total_width - fixed_width, MIN_STATEMENT_WIDTH))}


def build_study_report(results: Sequence[ClaimResult], *, show_reasons: bool) -> list[RenderableType]:
    """Return the table of `results`, with one line in place of the papers that have no evaluated claim."""
    evaluated_papers = {result.paper for result in results if result.verdict != Verdict.NOT_RUN}
    other_papers = dict.fromkeys(result.paper for result in results if result.paper not in evaluated_papers)
    renderables: list[RenderableType] = []
    if evaluated_papers:
        renderables.append(ClaimTable([result for result in results if result.paper in evaluated_papers], show_reasons))
    if other_papers:
        separator = "\n" if evaluated_papers else ""
        renderables.append(
            f"{separator}Not run: {', '.join(other_papers)}. A verdict needs `cnnrepro run` with --profile cpu or full."
        )
    return renderables


def _build_text(text: str, style: str = "") -> Text:
    """Return `text` as literal text, with the ASCII minus sign that every encoding has and `grep` matches."""
    return Text(text.replace("−", "-"), style)


def _build_cells(result: ClaimResult) -> dict[str, Text]:
    return {
        "id": Text(result.claim.id),
        "claim": _build_text(result.claim.statement),
        "claimed": _build_text(verdicts.format_claimed(result)),
        "measured": _build_text(verdicts.format_measured(result)),
        "verdict": Text(result.verdict, VERDICT_STYLES.get(result.verdict, "")),
        "robustness": Text(robustness_text.format_labels(result)),
    }


def _build_row(cells: dict[str, Text], widths: dict[str, int]) -> Table:
    columns = (
        Column(width=width, justify="right" if name in {"claimed", "measured"} else "left", overflow="fold")
        for name, width in widths.items()
    )
    row = Table.grid(*columns, padding=(0, COLUMN_GAP, 0, 0))
    row.add_row(*(cells[name] for name in widths))
    return row


def _list_robustness_values(result: ClaimResult) -> list[str]:
    """Return a phrase with the value behind each robustness label of `result`, or none if it is untested."""
    robustness, unit = result.robustness, result.claim.unit
    if robustness is None:
        return []
    values = {}
    if robustness.opposing:
        two_sided_variants = [variant for variant in robustness.opposing if not variant.is_one_sided]
        values["a variant gives"] = (two_sided_variants or robustness.opposing)[-1].mean
    elif RobustnessLabel.OPEN in robustness.labels and (interval := robustness.crossing[0].evidence.interval):
        values[f"a variant's interval is {formatting.format_value(interval.low, unit)} to"] = interval.high
    elif RobustnessLabel.ROBUST in robustness.labels:
        values["the most marginal variant gives"] = robustness.variants[0].mean
    if robustness.ablations:
        values["an ablation keeps"] = max(ablation.variant.mean for ablation in robustness.ablations)
    phrases = [f"{subject} {formatting.format_quantity(value, unit)}" for subject, value in values.items()]
    if robustness.underfitting:
        accuracies = (formatting.format_quantity(value, PERCENT) for value in robustness.underfitting.test_accuracies)
        phrases.append(f"test accuracy {' against '.join(accuracies)}")
    return phrases


def _list_notes(result: ClaimResult, *, is_wide: bool, show_reasons: bool) -> list[str]:
    """Return the paragraphs below the row of `result`. Only a headline claim names its variants by default."""
    claim, claimed = result.claim, verdicts.format_claimed(result)
    phrases = [] if is_wide or claimed in claim.statement else [f"claimed {claimed}"]
    phrases.append(verdicts.format_qualifiers(result))
    robustness_values = _list_robustness_values(result)
    has_findings = show_reasons or (claim.headline and bool(robustness_values))
    notes = [
        "; ".join(filter(None, phrases if has_findings else phrases + robustness_values)),
        robustness_text.format_findings(result) if has_findings else "",
    ]
    if claim.caveat:
        notes.append(f"Caveat: {claim.caveat}")
    if show_reasons:
        notes.append(verdicts.format_explanation(result))
        if result.verdict != Verdict.NOT_RUN and (requirement := verdicts.format_required_evidence(result)):
            notes.append(f"To decide it: {requirement}")
    return list(filter(None, notes))
