"""The candidates for shell completion. A user's module is never imported, because a key press must not run it."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING, get_args

from typer import Context

from cnnrepro.cli.study_loading import find_config
from cnnrepro.errors import StudyError

if TYPE_CHECKING:
    from cnnrepro.papers.declaration import Paper


def complete_papers() -> list[str]:
    """Return the paths of the modules of the user's study, and the names of the built-in papers."""
    from cnnrepro.papers.registry import BUILT_IN_NAMES

    with suppress(StudyError):  # the command itself reports an invalid _config.yml
        if config := find_config():
            return [*map(os.path.relpath, config.paper_modules), *BUILT_IN_NAMES]
    return list(BUILT_IN_NAMES)


def complete_papers_and_claims(context: Context, incomplete: str) -> list[str]:
    """Return the papers and, once the word `incomplete` is begun, the ids of the built-in claims."""
    claim_ids = [claim.id for paper in _list_named_papers(context) for claim in paper.claims] if incomplete else []
    return [*complete_papers(), *claim_ids]


def complete_arms(context: Context, incomplete: str) -> list[str]:
    """Return the arms of the built-in papers on the command line, each after the comma-separated ones typed so far."""
    typed_arms = incomplete[: incomplete.rfind(",") + 1]
    return sorted({typed_arms + arm.name for paper in _list_named_papers(context) for arm in paper.arms})


def complete_profiles() -> list[str]:
    from cnnrepro.records.run import Profile

    return list(get_args(Profile))


def _list_named_papers(context: Context) -> "list[Paper]":
    """Return the built-in papers that the command line names as `paper` or `papers`, or all of them if none."""
    from cnnrepro.papers.registry import BUILT_IN_NAMES, get_paper

    words = {str(context.params.get("paper")), *(context.params.get("papers") or ()), *context.args}
    return [get_paper(name) for name in words.intersection(BUILT_IN_NAMES) or BUILT_IN_NAMES]
