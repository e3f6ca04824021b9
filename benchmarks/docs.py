"""Generate the marked blocks of the speed page and the README from the benchmarks' results.

A block lies between `<!-- benchmark NAME -->` and `<!-- end benchmark -->`. NAME is "headline" or a section's name.
"""

import re
from pathlib import Path
from statistics import geometric_mean

from benchmarks.results import Cell, Provenance, Results, Rows, load_results, merge_rows
from cnnrepro.papers.registry import PAPER_NAMES
from cnnrepro.paths import STUDY_DIRECTORY

DOCUMENT_PATHS = (Path("README.md"), Path("book/guide/speed.md"))
BLOCK_PATTERN = re.compile(r"(<!-- benchmark (\S+) -->\n).*?(<!-- end benchmark -->)", re.DOTALL)
RATIO_COLUMN = "ratio"
KERAS_LABEL = "factorized-lenet, against Keras"
UNTUNED_NETWORKS = {"resnet": "ResNet-20", "own-images": "torchvision's ResNet-18 on a directory of images"}
CPU_DESCRIPTIONS = {"training/cpu-float32": "in float32", "training/cpu-bfloat16": "with bfloat16 instructions"}


def format_table(rows: Rows) -> str:
    """Return `rows` as a Markdown table, with the columns in order of first appearance."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines: list[list[Cell]] = [["", *columns], ["---", *["--:"] * len(columns)]]
    lines += [[label, *(row.get(column, "") for column in columns)] for label, row in rows.items()]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _format_versions(provenance: Provenance) -> str:
    return ", ".join(f"{name} {version}" for name, version in provenance.versions.items())


def _format_provenance(provenance: Provenance) -> str:
    date = f" on {provenance.date}" if provenance.date else ""
    commit = f" at commit `{provenance.commit}`" if provenance.commit else " at an earlier commit"
    return f"Measured{date}{commit}: {provenance.hardware}, {_format_versions(provenance)}."


def _summarise_papers(rows: Rows) -> str:
    """Return the geometric mean and the minimum of the ratios of the papers in `rows`, or "" if it has none."""
    ratios = [float(rows[name][RATIO_COLUMN]) for name in PAPER_NAMES if name in rows]
    if not ratios:
        return ""
    return (
        f"**{geometric_mean(ratios):.1f}** times as fast as the usual script "
        f"(the geometric mean of {len(ratios)} papers; the least is {min(ratios):.1f})"
    )


def format_section(results: Results, name: str) -> str:
    """Return a table and its provenance for each measurement in the section `name`."""
    paragraphs = []
    for measurement in results.get(name, []):
        paragraphs += [format_table(measurement.rows), _format_provenance(measurement.provenance)]
    if name.startswith("training/") and (summary := _summarise_papers(merge_rows(results.get(name, [])))):
        paragraphs.append(f"Training is {summary}.")
    return "\n\n".join(paragraphs) or "This benchmark has not been run."


def format_headline(results: Results) -> str:
    """Return the README's list of speed-ups, with an item for each kind of machine in `results`."""
    items = []
    for name, description in CPU_DESCRIPTIONS.items():
        rows = merge_rows(results.get(name, []))
        if summary := _summarise_papers(rows):
            sentences = [f"On a CPU {description}, training is {summary}."]
            sentences += [
                f"For {network}, the ratio is {rows[label][RATIO_COLUMN]:.1f}."
                for label, network in UNTUNED_NETWORKS.items()
                if label in rows
            ]
            if KERAS_LABEL in rows:
                sentences.append(f"Against Keras on `factorized-lenet`, it is {rows[KERAS_LABEL][RATIO_COLUMN]:.1f}.")
            versions = dict.fromkeys(_format_versions(measurement.provenance) for measurement in results[name])
            items.append(" ".join([*sentences, f"({'; '.join(versions)})"]))
    if summary := _summarise_papers(merge_rows(results.get("training/gpu", []))):
        items.append(f"On a GPU, ten seeds are projected to train {summary}.")
    for measurement in results.get("steps/gpu", []):
        ratio = max(float(row.get(RATIO_COLUMN, 0)) for row in measurement.rows.values())
        items.append(
            f"On a GPU, the steps of ten concurrent `factorized-lenet` seeds were {ratio:.1f} times as fast as the "
            f"usual script's ({measurement.provenance.hardware}, {_format_versions(measurement.provenance)})."
        )
    return "\n".join(f"- {item}" for item in items)


def replace_blocks(text: str, results: Results) -> str:
    """Return the Markdown `text` with each marked block generated from `results`."""

    def format_block(match: re.Match[str]) -> str:
        start_marker, name, end_marker = match.groups()
        content = format_headline(results) if name == "headline" else format_section(results, name)
        return f"{start_marker}\n{content}\n\n{end_marker}"

    return BLOCK_PATTERN.sub(format_block, text)


def update_documents() -> None:
    """Rewrite the marked blocks of the README and the speed page from benchmarks/results.json."""
    results = load_results()
    for relative_path in DOCUMENT_PATHS:
        path = STUDY_DIRECTORY / relative_path
        path.write_text(replace_blocks(path.read_text(encoding="utf-8"), results), encoding="utf-8")
