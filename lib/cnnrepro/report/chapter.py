"""The `Chapter` object that a notebook opens and passes to every table and figure function."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython

from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.study import Study
from cnnrepro.analysis.what_ifs import WhatIf, evaluate_what_ifs, load_published_study
from cnnrepro.errors import StudyError
from cnnrepro.papers.declaration import Paper
from cnnrepro.papers.registry import get_paper
from cnnrepro.papers.study_config import find_study_config
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY, expand_user_path
from cnnrepro.records.contents import load_shared_contents
from cnnrepro.records.derived import FigureData
from cnnrepro.records.run import Profile, Record
from cnnrepro.records.store import Store
from cnnrepro.report.rendering.markup import Html, render_note
from cnnrepro.runs.injected_parameters import resolve_parameters


class MissingResultsError(Exception):
    """The results directory lacks an input of a table or figure. The message is a noun phrase naming that input."""


def handle_missing_results[**Arguments](render: Callable[Arguments, Html]) -> Callable[Arguments, Html]:
    """Wrap `render` to return a note instead of raising `MissingResultsError`, so that the notebook continues."""

    @wraps(render)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Html:
        try:
            return render(*args, **kwargs)
        except MissingResultsError as error:
            return render_note(f"Not shown: these results have no {error}.")

    return wrapper


@dataclass(frozen=True)
class Chapter:
    """One paper's view of a results directory."""

    study: Study
    paper: Paper
    profile: Profile | None  # default profile for tables and figures; each verdict selects its own
    what_if_study: Study | None = (
        None  # set if the opened directory has only what-ifs, and `study` is the published one
    )

    @property
    def opened_study(self) -> Study:
        """The study of the directory that the chapter was opened on."""
        return self.what_if_study or self.study

    @cached_property
    def published_study(self) -> Study | None:
        """The published study, if the opened directory is another one and has what-ifs of a built-in paper."""
        return self.study if self.what_if_study else load_published_study(self.study)

    @cached_property
    def what_ifs(self) -> list[WhatIf]:
        """The claims' results on the opened directory's runs with changed settings or extra seeds."""
        return evaluate_what_ifs(self.opened_study, self.paper.name, self.published_study)

    def get_records_by_arm(self, arms: Iterable[str] = ()) -> dict[str, list[Record]]:
        """Return the records at `self.profile` of `arms` (default: all main arms), keyed by arm name.

        Arms without records are omitted. Raises `MissingResultsError` if no arm has any.
        """
        names = list(arms) or [arm.name for arm in self.paper.main_arms]
        records_by_arm = {
            name: records for name in names if (records := self.study.records(self.paper.name, name, self.profile))
        }
        if not records_by_arm:
            raise MissingResultsError(f"run of {' or '.join(names)}")
        return records_by_arm

    def get_figure_data(self, name: str) -> FigureData:
        """Return the stored figure data called `name`, or raise `MissingResultsError`."""
        if figure_data := self.study.get_figure_data(self.paper.name, name):
            return figure_data
        raise MissingResultsError(f"data for the figure “{name}”")

    def get_claim_results(self, claim_ids: Iterable[str] = ()) -> list[ClaimResult]:
        """Return the results of `claim_ids`, or of all the paper's claims if it is empty."""
        results = [self.study.get_result(self.paper.name, claim_id) for claim_id in claim_ids]
        return results or self.study.list_results(self.paper.name)

    def get_arm_title(self, arm: str) -> str:
        return self.paper.get_arm(arm).title


def open_chapter(
    paper: str, *, profile: Profile | None = None, results_dir: str | Path | None = None, **options: Any
) -> Chapter:
    """Return the `Chapter` of `paper`, after training the missing runs if `profile` is set.

    If the directory has only what-ifs of a built-in paper, the chapter displays them beside the published records.

    Args:
        paper: A built-in paper's name, or the path of a module that declares one.
        profile: The profile to train at and display. With None, nothing is trained.
        results_dir: The results directory. For a module inside a user's study, it defaults to that study's. Otherwise
            it defaults to `runs` with a profile, and to the published records without one.
        **options: The notebook's other parameters, which are forwarded to `run_study`.
    """
    shell = get_ipython()
    options = resolve_parameters(
        options | {"profile": profile, "results_dir": results_dir}, shell.user_ns["In"] if shell else []
    )
    profile, results_dir = options.pop("profile", None), options.pop("results_dir", None)
    if not results_dir and paper.endswith(".py") and (config := find_study_config(expand_user_path(paper).parent)):
        results_dir = config.results_directory
    declaration, results_directory = get_paper(paper), expand_user_path(results_dir or PUBLISHED_RESULTS_DIRECTORY)
    if profile is not None:
        from cnnrepro.runs.batch import run_study  # deferred: displaying results must not import the training code

        results_directory = run_study([paper], profile=profile, results_dir=results_dir, **options).results_directory
    elif unused_parameters := [name for name in ("seeds", "arms", "overrides", "scheduler") if options.get(name)]:
        raise StudyError(
            f"Parameter {unused_parameters[0]!r} requires profile to be set: nothing is trained without a profile."
        )
    elif results_dir and not results_directory.is_dir():
        raise StudyError(f"Results directory {results_directory} does not exist. Set profile to train into it.")
    study = Study(results_directory, [declaration], contents=load_shared_contents(Store(results_directory)))
    if _has_only_what_ifs(study, declaration.name) and (published := load_published_study(study)):
        return Chapter(published, declaration, published.select_profile(declaration.name), what_if_study=study)
    if options.get("overrides") and not study.records(declaration.name, profile=profile):
        profile = None  # the changed runs are this profile's only ones, and `claims.summary` displays them
    return Chapter(study, declaration, profile or study.select_profile(declaration.name))


def _has_only_what_ifs(study: Study, paper: str) -> bool:
    """Return whether all the paper's records have changed settings, ignoring smoke runs if there are others."""
    records = [record for _, record in study.list_records_with_status(paper)]
    displayed_records = [record for record in records if record.profile != "smoke"] or records
    return bool(displayed_records) and all(record.overrides for record in displayed_records)
