"""Validate a command's parameters without importing torch, so that a misspelling is rejected immediately."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Self, cast, get_args

from cnnrepro.data.catalogue import cache_directory_scans
from cnnrepro.errors import StudyError, validate_choice
from cnnrepro.limits import MAX_JOBS, MAX_SEEDS, validate_structure
from cnnrepro.papers.declaration import Paper
from cnnrepro.papers.registry import get_paper
from cnnrepro.records.run import Profile, Run
from cnnrepro.records.store import Store
from cnnrepro.runs import parameters
from cnnrepro.runs.plan import plan_runs
from cnnrepro.runs.sweep import Overrides, format_sweep, parse_sweep

DEFAULT_RESULTS_DIRECTORY = "runs"


@dataclass(frozen=True)
class Request:
    """The validated parameters of a batch, with the runs that they select."""

    papers: list[Paper]
    profile: Profile
    runs_by_recipe: list[list[Run]]  # each list is sorted by seed
    is_as_declared: bool  # neither `arms` nor `overrides` is set
    sweep_description: str  # one line for each changed setting, with its values; empty without `overrides`
    device: str
    jobs: int | None
    scheduler: str | None
    data_dir: Path | None
    store: Store

    @classmethod
    @cache_directory_scans()
    def from_parameters(
        cls,
        papers: Sequence[str | Paper],
        *,
        profile: str,
        seeds: int | str | None = None,
        arms: parameters.Names = None,
        overrides: Overrides = None,
        device: str | None = "auto",
        jobs: int | str | None = None,
        scheduler: str | None = None,
        data_dir: str | Path | None = None,
        results_dir: str | Path | None = None,
    ) -> Self:
        """Return the request for a notebook's parameters, or raise `StudyError` for an invalid one.

        Args:
            papers: Paper names, paths of paper modules, or `Paper` objects.
            profile: "smoke", "cpu" or "full".
            seeds: The number of seeds per arm. The default depends on the arm and the profile.
            arms: Arm names or "readings", as a list or comma-separated. The default is the main arms.
            overrides: Changed settings, as a mapping or `KEY=VALUE` texts. Several values make a sweep.
            device: "auto", "cpu", "mps", "cuda" or "cuda:N".
            jobs: The number of local worker processes. It cannot be combined with `scheduler`.
            scheduler: The address of a Dask scheduler.
            data_dir: The dataset directory.
            results_dir: The results directory. The default is `runs`.
        """
        values = (profile, seeds, arms, overrides, device, jobs, scheduler, data_dir, results_dir)
        for name, value in zip(parameters.PARAMETER_NAMES, values, strict=True):
            validate_structure(name, value)
        declarations = [paper if isinstance(paper, Paper) else get_paper(paper) for paper in papers]
        validate_choice("profile", str(profile), get_args(Profile))
        profile = cast(Profile, profile)
        arms = parameters.parse_arms(arms, {arm.name for paper in declarations for arm in paper.arms})
        sweep = parse_sweep(overrides)
        jobs = parameters.parse_count("jobs", jobs, MAX_JOBS)
        scheduler = parameters.parse_text("scheduler", scheduler)
        if scheduler and jobs:
            raise StudyError(
                f"Set jobs={jobs!r} or scheduler={scheduler!r}, not both: a Dask worker's --nthreads sets its jobs."
            )
        if scheduler and not find_spec("distributed"):
            raise StudyError(f"scheduler={scheduler!r} requires the extra `dask`: pip install distributed")
        seeds = parameters.parse_count("seeds", seeds, MAX_SEEDS)
        runs_by_recipe = plan_runs(declarations, profile, seeds, arms, sweep)
        results_directory = parameters.parse_directory("results_dir", results_dir)
        return cls(
            papers=declarations,
            profile=profile,
            runs_by_recipe=runs_by_recipe,
            is_as_declared=not arms and not sweep,
            sweep_description=format_sweep(sweep, [runs[0].recipe for runs in runs_by_recipe]),
            device=parameters.parse_device(device),
            jobs=jobs,
            scheduler=scheduler,
            data_dir=parameters.parse_directory("data_dir", data_dir),
            store=Store(results_directory or Path(DEFAULT_RESULTS_DIRECTORY).absolute()),
        )

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.runs_by_recipe for run in runs]
