"""The input and output types of check functions and figure data builders."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import nn

from cnnrepro.analysis.study import Study
from cnnrepro.checks.weights_recovery import recover_damaged_weights
from cnnrepro.data.resident import DeviceSubset
from cnnrepro.papers.declaration import Paper
from cnnrepro.records.derived import Cell
from cnnrepro.records.run import Environment, Profile, Record
from cnnrepro.records.store import Store
from cnnrepro.training.batches import BatchLoader
from cnnrepro.training.environment import describe_environment, get_hardware_name
from cnnrepro.training.execution import Execution
from cnnrepro.training.model_builder import build_initial_model
from cnnrepro.training.probe_cache import get_cached_probe
from cnnrepro.training.runner import load_device_dataset, load_trained_model
from cnnrepro.training.state_files import DamagedFileError

CPU = torch.device("cpu")
REPEAT_COUNT = 10

Row = dict[str, Cell]
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class CheckContext:
    """Provides a paper's models, loaders and records at one profile, with untuned float32 execution."""

    paper: Paper
    profile: Profile
    store: Store
    device: torch.device
    data_dir: Path | None
    _recovery_errors: dict[str, DamagedFileError] = field(default_factory=dict, init=False)  # by run key

    def select_size(self, default: int, smoke: int) -> int:
        """Return `smoke` at the smoke profile and `default` at any other."""
        return smoke if self.profile == "smoke" else default

    @property
    def repeat_count(self) -> int:
        """The number of timing repeats, or of initialisation seeds, that a check measures."""
        return self.select_size(REPEAT_COUNT, smoke=2)

    def build_initial_model(
        self, arm: str, seed: int = 0, changes: Mapping[str, Any] | None = None
    ) -> tuple[nn.Module, BatchLoader]:
        """Return the untrained model of `arm`, in eval mode on the CPU, and its loader. See `build_loader`."""
        loader = self.build_loader(arm, seed, changes)
        return build_initial_model(loader, seed).eval(), loader

    def build_loader(self, arm: str, seed: int = 0, changes: Mapping[str, Any] | None = None) -> BatchLoader:
        """Return a CPU loader for the recipe of `arm`, with the settings in `changes` overridden."""
        recipe = self.paper.get_arm(arm).build_recipe(self.profile)
        recipe = recipe.with_changes(
            {"pca_templates": self.select_size(recipe.pca_templates, smoke=6), **(changes or {})}
        )
        return BatchLoader(recipe, load_device_dataset(recipe.dataset, self.data_dir, CPU), seed, Execution(CPU))

    def list_records(self, arm: str) -> list[Record]:
        """Return the records of `arm`, sorted by seed.

        Diverged runs are excluded, because neither their predictions nor their weights are meaningful.
        """
        return [
            record for record in self._study.records(self.paper.name, arm, self.profile) if not record.outcome.diverged
        ]

    def list_records_with_weights(self, arm: str) -> list[Record]:
        """Return the records from `list_records` whose weight files exist in the results directory."""
        return [record for record in self.list_records(arm) if self.store.get_weights_path(record).exists()]

    def recover_weights(self, record: Record) -> None:
        """Replace any damaged weights of `record`, or raise `DamagedFileError`. A run is retrained at most once."""
        if record.key in self._recovery_errors:
            raise self._recovery_errors[record.key]
        try:
            recover_damaged_weights(record, self.store, self.data_dir)
        except DamagedFileError as error:
            self._recovery_errors[record.key] = error
            raise

    def load_trained_model(self, record: Record, device: torch.device = CPU) -> tuple[nn.Module, BatchLoader]:
        """Return the trained model of `record` on `device`, with gradients disabled, and its loader."""
        model, loader = load_trained_model(record, self.store, Execution(device), self.data_dir)
        return model.requires_grad_(False), loader

    @cached_property
    def declared_run_keys(self) -> set[str]:
        """The keys of the runs that the paper declares."""
        paper, profile = self.paper, self.profile
        return {
            paper.build_run(arm, profile, seed).key for arm in paper.arms for seed in range(arm.get_seed_count(profile))
        }

    @cached_property
    def probes(self) -> dict[str, list[float]]:
        """The current code's probe of each main recipe, keyed as in `Paper.build_main_recipes`."""
        return {
            key: get_cached_probe(recipe, self.store)
            for key, recipe in self.paper.build_main_recipes(self.profile).items()
        }

    @cached_property
    def _study(self) -> Study:
        return Study(self.store.directory, [self.paper])


@dataclass(frozen=True)
class CheckResult:
    """The output of a check function.

    Attributes:
        values: The samples from which the claim's verdict is computed.
        detail_rows: The table of intermediate measurements, stored as `CheckRecord.working`.
        devices: The device on which `values` were measured, followed by any device used for comparison.
    """

    values: list[float]
    detail_rows: list[Row]
    devices: Sequence[torch.device] = (CPU,)

    def get_environment(self) -> Environment:
        """Return the environment of the first device, with the hardware names of all `devices`."""
        names = " and ".join(dict.fromkeys(map(get_hardware_name, self.devices)))
        return describe_environment(Execution(self.devices[0])).model_copy(update={"hardware": names})


@dataclass(frozen=True)
class FigureDataBuilder:
    """The object that an entry of `Paper.exhibits` refers to. The class also works as a function decorator.

    Attributes:
        compute_arrays: Called with the context, followed by the selected records.
        select_records: Returns the records that the figure needs, or None if they are not available yet.
    """

    compute_arrays: Callable[..., Arrays]
    select_records: Callable[[CheckContext], list[Record] | None] = lambda _: []


def with_first_seed_records(*arms: str) -> Callable[[Callable[..., Arrays]], FigureDataBuilder]:
    """Return a decorator for a figure data function that needs the trained weights of seed 0 of each of `arms`."""

    def select_records(context: CheckContext) -> list[Record] | None:
        records = [record for arm in arms for record in context.list_records_with_weights(arm) if record.seed == 0]
        return records if len(records) == len(arms) else None

    return partial(FigureDataBuilder, select_records=select_records)


def round_significant(value: float) -> float:
    """Round `value` to five significant digits, for a detail row."""
    return float(f"{value:.5g}")


def select_first_of_classes(subset: DeviceSubset, *classes: int) -> DeviceSubset:
    """Return the first image in `subset` of each class index in `classes`, in that order."""
    labels = subset.gather_labels().tolist()
    return subset[torch.tensor([labels.index(label) for label in classes])]
