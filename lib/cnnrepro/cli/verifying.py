"""The commands that test stored records, and exit with status 1 if they fail: `verify` and `compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from cnnrepro.cli.options import PaperModulesOption, ResultsOption
from cnnrepro.cli.study_loading import find_config, load_study, print_source, select_results_directory
from cnnrepro.errors import StudyError


def verify_records(results: ResultsOption = None, papers: PaperModulesOption = None) -> None:
    """Check the records against their digests and the current code."""
    from cnnrepro.papers.registry import load_papers
    from cnnrepro.runs.memory_management import retain_freed_memory
    from cnnrepro.verification import integrity

    retain_freed_memory()  # this process replays probes too
    config = find_config()
    results = select_results_directory(results, config)
    print_source(results)
    result = integrity.verify_results(results, load_papers(papers or (), config))
    for note in result.notes:
        print(note)
    if result.errors:
        raise StudyError("\n".join([f"{results} fails verification.", *result.errors]))
    print(f"{result.verified_count} records are valid, and agree with the current code.")


def compare_rerun(
    rerun: Annotated[Path, Argument(metavar="DIR", help="The results directory of a rerun.")],
    against: ResultsOption = None,
    papers: PaperModulesOption = None,
) -> None:
    """Test a rerun against the reference records. If it differs by more than seed noise, exit with status 1."""
    from cnnrepro.compare import comparison, formatting
    from cnnrepro.papers.registry import load_papers

    config = find_config()
    if config and against is None and rerun.resolve() == config.results_directory.resolve():
        raise StudyError(
            f"{rerun} is the study's own results directory, and would be compared with itself. "
            "Train a rerun with `cnnrepro run --results DIR`, and compare that."
        )
    against = select_results_directory(against, config)
    declarations = load_papers(papers or (), config)
    studies = [load_study(directory, declarations) for directory in (rerun, against)]
    for study in studies:
        study.validate_files()
    result = comparison.compare_studies(*studies)
    for line in formatting.format_comparison(result):
        print(line, flush=True)
    if result.failures:
        raise StudyError("\n".join([f"{rerun} fails the comparison.", *result.failures]))
    print("\nThe other arms agree." if result.undecided else "\nThe rerun agrees.")
