"""The commands that present stored records: `report`, `export` and `book`."""

import atexit
import gc
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cnnrepro.cli.completion import complete_papers_and_claims
from cnnrepro.cli.options import PaperModulesOption, ResultsOption
from cnnrepro.cli.streams import print_as_utf8, print_to_stderr
from cnnrepro.cli.study_loading import find_config, load_study, print_source, select_results_directory
from cnnrepro.errors import validate_choice
from cnnrepro.paths import expand_user_path

OUTPUT_FORMATS = ("table", "json", "csv", "markdown")


def report_claims(
    selectors: Annotated[
        list[str] | None,
        Argument(
            metavar="PAPER|CLAIM",
            show_default="every claim",
            autocompletion=complete_papers_and_claims,
            help="Papers, or claim ids such as P4.",
        ),
    ] = None,
    results: ResultsOption = None,
    reasons: Annotated[
        bool, Option("--reasons", help="Add each claim's interval, seeds and variants, and its verdict's reason.")
    ] = False,
    output_format: Annotated[
        str, Option("--format", autocompletion=lambda: OUTPUT_FORMATS, help="table, json, csv or markdown.")
    ] = "table",
    papers: PaperModulesOption = None,
) -> None:
    """Print each claim with its measured value, verdict and robustness."""
    validate_choice("format", output_format, OUTPUT_FORMATS)

    from cnnrepro.report.claim_selection import select_claims
    from cnnrepro.report.claim_table import ClaimTable, build_study_report
    from cnnrepro.report.export import TEXT_FORMATTERS
    from cnnrepro.report.terminal import print_renderables

    config = find_config()
    selection = select_claims(selectors or (), papers or (), config)
    study = load_study(select_results_directory(results, config), selection.list_papers_to_evaluate())
    claim_results = selection.list_results(study)
    if output_format != "table":
        print_as_utf8(TEXT_FORMATTERS[output_format](claim_results))
    elif selectors:
        print_renderables([ClaimTable(claim_results, show_reasons=reasons)])
    else:
        print_renderables(build_study_report(claim_results, show_reasons=reasons))
    for line in selection.format_what_ifs(study):
        print_to_stderr(line)
    study.validate_files()


def export_tables(
    out: Annotated[Path, Option(metavar="DIR", help="The output directory for runs.csv and curves.csv.")],
    results: ResultsOption = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace existing files of those names.")] = False,
    papers: PaperModulesOption = None,
) -> None:
    """Write each run's scores and learning curves as CSV files."""
    from cnnrepro.report.tidy_tables import load_table_papers, write_tables

    config = find_config()
    study = load_study(select_results_directory(results, config), load_table_papers(papers or (), config))
    study.validate_files()
    for path in write_tables(study, expand_user_path(out), overwrite=overwrite):
        print(f"Wrote {path}")


def write_book(
    results: ResultsOption = None,
    out: Annotated[Path | None, Option(show_default="_build/html", help="The output directory for the HTML.")] = None,
    papers: PaperModulesOption = None,
) -> None:
    """Build the HTML book from stored records, without training."""
    from cnnrepro.publishing.book_builder import build_book

    config = find_config()
    results = select_results_directory(results, config)
    print_source(results)
    output_directory = expand_user_path(out) if out else Path(config.directory if config else "", "_build/html")
    print(build_book(results, output_directory, papers or (), config))
    if not (config or papers):  # a user's module may hold an open file, which only the final collection would flush
        atexit.register(gc.freeze)  # skips that collection, which takes a tenth of a build from the cache
