"""Export of claim results, one row per claim, as JSON, CSV or Markdown."""

import csv
import io
import json
import re
from collections.abc import Iterable

from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.report.rendering.robustness_text import format_robustness
from cnnrepro.report.spreadsheet import escape_spreadsheet_text

CellValue = str | int | float | list[str] | None

COLUMNS = (
    *("paper", "claim", "kind", "unit", "claimed", "measured", "low", "high"),
    *("seeds", "profile", "verdict", "size_verdict", "flags", "reason"),
    *("statement", "headline", "caveat", "robustness"),
)
NUMERIC_COLUMNS = {"claimed", "measured", "low", "high", "seeds"}


def build_row(result: ClaimResult) -> dict[str, CellValue]:
    """Return the values of `result`, keyed by the names in `COLUMNS`."""
    claim, evidence = result.claim, result.evidence
    low, high = (evidence.interval.low, evidence.interval.high) if evidence.interval else (None, None)
    values: tuple[CellValue, ...] = (
        *(result.paper, claim.id, claim.kind, claim.unit, claim.claimed, evidence.measured, low, high),
        *(evidence.seed_count, evidence.profile, result.verdict, result.size_verdict),
        *(list(result.flags), result.reason),
        *(claim.statement, claim.headline, claim.caveat, format_robustness(result)),
    )
    return dict(zip(COLUMNS, values, strict=True))


def format_cell(value: CellValue) -> str:
    """Format `value` for display. Floats get four significant digits, which distinguish 99.62 from 99.57."""
    if isinstance(value, list):
        return ", ".join(value)
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def format_json(results: Iterable[ClaimResult]) -> str:
    """Format `results` as a JSON array of objects."""
    return json.dumps([build_row(result) for result in results], indent=2) + "\n"


def format_csv(results: Iterable[ClaimResult]) -> str:
    """Format `results` as CSV, with numbers at full precision and spreadsheet formulas escaped."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(COLUMNS)
    for result in results:
        writer.writerow(
            escape_spreadsheet_text(format_cell(value)) if isinstance(value, str | list) else value
            for value in build_row(result).values()
        )
    return buffer.getvalue()


def format_markdown(results: Iterable[ClaimResult]) -> str:
    """Format `results` as a Markdown table, with markup in the cells escaped."""
    alignments = ["--:" if column in NUMERIC_COLUMNS else ":--" for column in COLUMNS]
    rows = [[escape_markdown(format_cell(value)) for value in build_row(result).values()] for result in results]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (COLUMNS, alignments, *rows))


TEXT_FORMATTERS = {"json": format_json, "csv": format_csv, "markdown": format_markdown}


def escape_markdown(text: str) -> str:
    """Collapse whitespace, and backslash-escape Markdown and HTML syntax."""
    return re.sub(r"[\\`*_\[\]{}<>|&$~]", r"\\\g<0>", " ".join(text.split()))
