"""Expand papers, arms, seeds and a sweep into the list of requested runs."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from cnnrepro import limits
from cnnrepro.errors import StudyError, validate_choice
from cnnrepro.papers.declaration import Arm, Paper
from cnnrepro.parsing.values import format_settings
from cnnrepro.records.run import Profile, Run
from cnnrepro.runs.sweep import Sweep, list_sweep_values
from cnnrepro.training.schedules import build_schedule

VARIANT_ARMS_KEYWORD = "readings"  # in `arms`, selects every variant arm and control arm


def format_recipe_label(run: Run) -> str:
    """Return the label that all seeds of the run's recipe share, such as "pca-init/corel-he (cpu)"."""
    notes: list[str] = [run.profile]
    if run.role != "main":
        notes.append("variant" if run.role == "reading" else run.role)
    if run.overrides:
        notes.append(f"changed: {format_settings(run.overrides)}")
    return f"{run.paper}/{run.arm} ({', '.join(notes)})"


def plan_runs(
    papers: Sequence[Paper], profile: Profile, seeds: int | None, arms: Sequence[str], sweep: Sweep
) -> list[list[Run]]:
    """Return a list of runs, sorted by seed, for each arm and each point of the sweep.

    Args:
        papers: The papers, whose order is kept.
        profile: The profile of every run.
        seeds: The number of seeds, or None for each arm's default at `profile`.
        arms: Arm names or "readings", whose order is kept. If empty, the main arms are selected.
        sweep: The values of each changed setting. Their Cartesian product is run.
    """
    for name in arms:
        validate_choice("arm", name, {VARIANT_ARMS_KEYWORD, *(arm.name for paper in papers for arm in paper.arms)})
    if VARIANT_ARMS_KEYWORD in arms and all(arm.role == "main" for paper in papers for arm in paper.arms):
        raise StudyError(f"There are no variants or controls in {', '.join(paper.name for paper in papers)}.")
    selections = [
        (paper, arm, seeds or arm.get_seed_count(profile), _list_points(arm, profile, sweep))
        for paper, arm in _select_arms(papers, arms)
    ]
    run_count = sum(seed_count * len(points) for _, _, seed_count, points in selections)
    limits.validate_limit("The request", run_count, limits.MAX_RUNS, "runs")
    runs_by_first_key: dict[str, list[Run]] = {}
    for paper, arm, seed_count, points in selections:
        for overrides in points:
            try:
                first_run = paper.build_run(arm, profile, 0, overrides)
                schedule = build_schedule(first_run.recipe)  # raises for invalid split sizes
                limits.validate_limit("The run", schedule.epochs, limits.MAX_EPOCHS, "epochs")
                limits.validate_limit("The run", schedule.steps, limits.MAX_STEPS, "steps")
            except StudyError as error:
                raise StudyError(f"{paper.name}/{arm.name}: {error}") from None
            runs = [first_run.model_copy(update={"seed": seed}) for seed in range(seed_count)]
            runs_by_first_key[runs[0].key] = runs
    return list(runs_by_first_key.values())


def _list_points(arm: Arm, profile: Profile, sweep: Sweep) -> list[dict[str, Any]]:
    """Return the overrides of `arm` at each point of `sweep`, or one empty dictionary if `sweep` is empty."""
    sweep_values = list_sweep_values(sweep, arm.build_recipe(profile))
    limits.validate_limit("The sweep", math.prod(map(len, sweep_values)), limits.MAX_SWEEP_POINTS, "points")
    return [dict(zip(sweep, values, strict=True)) for values in product(*sweep_values)]


def _select_arms(papers: Sequence[Paper], names: Sequence[str]) -> Iterator[tuple[Paper, Arm]]:
    """Yield each paper with each of its arms that `names` selects, or with its main arms if `names` is empty."""
    for paper in papers:
        arms_by_name = {arm.name: [arm] for arm in paper.arms}
        arms_by_name[VARIANT_ARMS_KEYWORD] = [arm for arm in paper.arms if arm.role != "main"]
        main_arms = list(paper.main_arms)
        named_arms = [arm for name in names for arm in arms_by_name.get(name, [])]
        yield from ((paper, arm) for arm in (named_arms if names else main_arms))
