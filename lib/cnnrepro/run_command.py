"""The body of `cnnrepro run`: train, execute the notebooks, and print the results."""

from collections.abc import Mapping, Sequence
from typing import Any

from cnnrepro.analysis.study import Study
from cnnrepro.analysis.verdicts import Verdict
from cnnrepro.papers.registry import POSITIVE_CONTROLS, get_notebook_path, get_paper
from cnnrepro.publishing.executed_notebooks import update_notebooks
from cnnrepro.records.run import Run
from cnnrepro.report.accuracy_table import format_accuracy_table
from cnnrepro.report.claim_table import ClaimTable
from cnnrepro.report.missing_evidence import format_missing_evidence
from cnnrepro.report.rendering.what_if_text import format_what_ifs
from cnnrepro.report.terminal import print_renderables
from cnnrepro.runs.batch import BatchError, run_until_deadline
from cnnrepro.runs.deadline import stop_at_deadline
from cnnrepro.runs.request import Request


def train_and_report(
    papers: Sequence[str],
    parameters: Mapping[str, Any],
    deadline: float,
    rerun_options: Mapping[str, str],
    *,
    tensorboard: bool,
    checks: bool,
    notebooks: bool,
) -> None:
    """Train the missing runs, execute the notebooks and print the results, then raise `BatchError` if any failed.

    Args:
        papers: Paper names, or paths of paper modules.
        parameters: The notebook parameters, as `Request.from_parameters` takes them.
        deadline: The `time.time()` at which to stop, or infinity.
        rerun_options: The options that a suggested command repeats, such as `{"--results": "rerun"}`.
        tensorboard: Whether to write TensorBoard logs.
        checks: Whether to compute the checks and the figure data.
        notebooks: Whether to execute the notebooks. A positive control has none.
    """
    declarations = {name: get_paper(name) for name in papers}
    notebook_paths = {name: get_notebook_path(name) for name in papers if notebooks and name not in POSITIVE_CONTROLS}
    request = Request.from_parameters(papers, **parameters)
    try:
        summary = run_until_deadline(request, deadline, tensorboard=tensorboard, checks=checks)
    except BatchError as error:
        summary = error.summary

    with stop_at_deadline(deadline) as timer:
        if not summary.timed_out:
            update_notebooks(
                notebook_paths,
                request.store,
                on_error=lambda name, error: summary.failures.append(f"{declarations[name].name}: {error}"),
            )
            study = Study(summary.results_directory, declarations.values())
            finished_keys = {run.key for run in summary.reused + summary.trained}
            _print_results(study, [run for run in request.runs if run.key in finished_keys])
            paper_arguments = {paper.name: argument for argument, paper in declarations.items()}
            for line in format_missing_evidence(study, request.profile, paper_arguments, rerun_options):
                print(line)
    if summary.timed_out or timer.has_expired:
        print("The time limit was reached. The same command continues from the records and checkpoints.")
    if summary.failures:
        raise BatchError(summary)


def _print_results(study: Study, runs: Sequence[Run]) -> None:
    """Print the evaluated claims and the what-ifs of `study`, then the mean accuracies of `runs`."""
    if evaluated_results := [result for result in study.list_results() if result.verdict != Verdict.NOT_RUN]:
        print()
        print_renderables([ClaimTable(evaluated_results)])
    for line in (*study.seed_gaps, *study.conflicts, *format_what_ifs(study), *format_accuracy_table(study, runs)):
        print(line)
