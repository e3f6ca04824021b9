"""The types that declare a paper's experiments, and build its recipes and runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.errors import StudyError, validate_choice
from cnnrepro.limits import MAX_SEEDS, validate_limit
from cnnrepro.papers.citation import Citation
from cnnrepro.papers.settings import Setting
from cnnrepro.recipe import Recipe, get_default_initialiser
from cnnrepro.records.run import Profile, Role, Run

if TYPE_CHECKING:
    from cnnrepro.analysis.claims import Claim

FULL_SEEDS = 10
SMOKE_OVERRIDES = {"train_images": 200, "validation_images": 50, "epochs": 2, "trial_steps": 1}


@dataclass(frozen=True)
class Arm:
    """One model with one recipe on one dataset, and the number of seeds to train at each profile."""

    name: str
    title: str
    settings: Mapping[str, Setting]  # keyed by the names that `Recipe.from_settings` accepts
    cpu_seeds: int
    role: Role = "main"  # readings and controls run only when named, and affect no verdict
    full_seeds: int = FULL_SEEDS

    def __post_init__(self) -> None:
        validate_limit(f"Arm {self.name!r}", max(self.cpu_seeds, self.full_seeds), MAX_SEEDS, "seeds")

    def get_seed_count(self, profile: Profile) -> int:
        """Return the number of seeds planned at `profile`."""
        return {"smoke": 1, "cpu": self.cpu_seeds, "full": self.full_seeds}[profile]

    def build_recipe(self, profile: Profile) -> Recipe:
        """Return the recipe at `profile`. For `smoke`, apply `SMOKE_OVERRIDES` and use the smoke dataset."""
        recipe = Recipe.from_settings({key: setting.get_value(profile) for key, setting in self.settings.items()})
        if profile != "smoke":
            return recipe
        validation_images = SMOKE_OVERRIDES["validation_images"] if recipe.validation_images else 0
        smoke_dataset = get_dataset_info(recipe.dataset).smoke_dataset
        return recipe.with_changes(SMOKE_OVERRIDES | {"dataset": smoke_dataset, "validation_images": validation_images})

    def is_short(self, profile: Profile) -> bool:
        """Return whether the arm trains for fewer epochs or steps at `profile` than at `full`."""
        recipe, full_recipe = self.build_recipe(profile), self.build_recipe("full")
        return (recipe.epochs, recipe.steps) != (full_recipe.epochs, full_recipe.steps)


def _validate_steps_on_test(arm: Arm, recipe: Recipe) -> None:
    """Raise `StudyError` if `recipe` trains on the test set and `arm` is not a control."""
    if recipe.steps_on_test and arm.role != "control":
        raise StudyError(
            f"steps_on_test=True trains on the test set and requires role='control', "
            f"but arm {arm.name!r} has role={arm.role!r}."
        )


@dataclass(frozen=True)
class Tuning:
    """A grid search for an assumed `setting`, which maximises the mean validation accuracy over `arms`."""

    setting: str
    candidates: tuple[float, ...]
    arms: tuple[str, ...]
    seeds: int = 1
    changes: Mapping[str, Any] = field(default_factory=dict)  # overrides of the `cpu` recipe, such as fewer epochs


@dataclass(frozen=True)
class Reading:
    """A variant: another interpretation of the paper or, for a control, an error that could inflate a score."""

    name: str
    title: str  # short, for a figure's axis
    reason: str  # one sentence that says where the paper permits this interpretation
    arms: Mapping[str, str]  # main arm name -> name of the variant arm that replaces it


@dataclass(frozen=True)
class Paper:
    """A paper's arms, claims and variants. Construction raises `StudyError` if they are inconsistent."""

    name: str
    arms: tuple[Arm, ...]
    built_in: Mapping[str, Setting] = field(default_factory=dict)  # hard-coded choices, for the settings table
    tunings: tuple[Tuning, ...] = ()
    readings: tuple[Reading, ...] = ()
    controls: tuple[Reading, ...] = ()
    title: str = ""  # of the chapter; the paper's own title is in `citation`
    summary: str = ""
    citation: Citation | None = None
    claims: tuple[Claim, ...] = ()
    exhibits: Mapping[str, str] = field(default_factory=dict)  # figure data name -> "module:function" that builds it

    def __post_init__(self) -> None:
        claim_ids = [claim.id for claim in self.claims]
        for claim in self.claims:
            if claim_ids.count(claim.id) > 1:
                raise StudyError(f"Paper {self.name!r} has a duplicate claim id {claim.id!r}.")
            for arm in map(self.get_arm, claim.arms):
                if arm.role != "main":
                    raise StudyError(
                        f"Claim {claim.id} requires main arms, but arm {arm.name!r} has role={arm.role!r}."
                    )
        for readings, role in ((self.readings, "reading"), (self.controls, "control")):
            for reading in readings:
                for main_arm, variant_arm in reading.arms.items():
                    if (self.get_arm(main_arm).role, self.get_arm(variant_arm).role) != ("main", role):
                        raise StudyError(
                            f"Variant {reading.name!r} requires arm {main_arm!r} to have role='main' "
                            f"and arm {variant_arm!r} to have role={role!r}."
                        )
        for arm in self.arms:
            _validate_steps_on_test(arm, arm.build_recipe("full"))

    @property
    def main_arms(self) -> tuple[Arm, ...]:
        """The arms with `role="main"`, in declaration order. Only these contribute to verdicts."""
        return tuple(arm for arm in self.arms if arm.role == "main")

    def get_margin(self, claim: Claim) -> float:
        """Return the margin δ of `claim`: its target's, or else the largest among its arms' datasets."""
        if claim.target.margin is not None:
            return claim.target.margin
        datasets = (self.get_arm(arm).build_recipe("full").dataset for arm in claim.arms)
        return max((get_dataset_info(dataset).margin for dataset in datasets), default=0.0)

    def get_arm(self, name: str) -> Arm:
        """Return the arm called `name`, or raise `StudyError`."""
        arms = {arm.name: arm for arm in self.arms}
        validate_choice(f"arm of {self.name}", name, arms)
        return arms[name]

    def build_main_recipes(self, profile: Profile) -> dict[str, Recipe]:
        """Return each main arm's recipe at `profile`, keyed by the run key of its seed 0."""
        runs = (self.build_run(arm, profile, 0) for arm in self.main_arms)
        return {run.key: run.recipe for run in runs}

    def build_run(self, arm: Arm, profile: Profile, seed: int, overrides: Mapping[str, Any] | None = None) -> Run:
        """Return the run of `arm` for `profile` and `seed`, with `overrides` applied to its recipe.

        An override that equals the declared value is omitted from `Run.overrides`.
        """
        declared_recipe = arm.build_recipe(profile)
        changes = dict(overrides or {})
        if "model" in changes and "initialiser" not in arm.settings:
            changes.setdefault("initialiser", get_default_initialiser(changes["model"]))
        recipe = declared_recipe.with_changes(changes) if changes else declared_recipe
        _validate_steps_on_test(arm, recipe)
        declared_settings, settings = (declared_recipe.to_settings(), recipe.to_settings()) if changes else ({}, {})
        return Run(
            paper=self.name,
            arm=arm.name,
            profile=profile,
            seed=seed,
            role=arm.role,
            overrides={
                key: settings[key] for key in overrides or {} if (key, settings[key]) not in declared_settings.items()
            },
            recipe=recipe,
            data=get_dataset_info(recipe.dataset).fingerprint,
        )
