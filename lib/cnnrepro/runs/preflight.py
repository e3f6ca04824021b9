"""Validate the recipes, the disk and the datasets before any training starts."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile

from cnnrepro.data.catalogue import cache_directory_scans, get_dataset_info
from cnnrepro.data.loading import load
from cnnrepro.errors import StudyError
from cnnrepro.models import build_model
from cnnrepro.records.run import Run
from cnnrepro.records.store import Store
from cnnrepro.runs.executors.tasks import format_error
from cnnrepro.training.probe import validate_training

RECORD_BYTES = 100_000
CHECKPOINT_COPIES = 8  # weights, their average and Adam's two moments, twice while a checkpoint is replaced


def compute_weight_bytes(run: Run) -> int:
    """Return the size of the run's state dict, or raise `StudyError` if its model cannot be built.

    For a run with overrides or a callable besides its model, a few steps are trained too.
    """
    recipe, dataset_info = run.recipe, get_dataset_info(run.dataset)
    shape = dataset_info.get_input_shape(recipe.crop)
    try:
        if run.overrides or set(recipe.list_callables()) - {recipe.model}:
            validate_training(recipe)
        model = build_model(recipe.model, shape, len(dataset_info.classes), recipe.model_options)
    except Exception as error:
        raise StudyError(f"{run.label} cannot run. {format_error(error)}") from error
    return sum(tensor.nbytes for tensor in model.state_dict().values())


@cache_directory_scans()
def validate_disk_space(store: Store, runs_by_recipe: Sequence[Sequence[Run]], max_concurrent_runs: int) -> None:
    """Raise `StudyError` unless `store` is writable and has space for the runs' weights, records and checkpoints."""
    weight_sizes = [compute_weight_bytes(runs[0]) for runs in runs_by_recipe]
    for record_directory in {store.get_record_directory(runs[0]) for runs in runs_by_recipe}:
        validate_writable_directory(record_directory)
    required_bytes = sum(
        len(runs) * (size + RECORD_BYTES) for runs, size in zip(runs_by_recipe, weight_sizes, strict=True)
    )
    required_bytes += (
        min(max_concurrent_runs, sum(map(len, runs_by_recipe))) * CHECKPOINT_COPIES * max(weight_sizes, default=0)
    )
    if required_bytes > (free_bytes := shutil.disk_usage(store.directory).free):
        raise StudyError(
            f"{store.directory} has {free_bytes / 1e6:,.0f} MB free, "
            f"and these runs need {required_bytes / 1e6:,.0f} MB."
        )


def validate_writable_directory(directory: Path) -> None:
    """Create `directory` if necessary, and raise `StudyError` unless a file can be written in it."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=directory).close()
    except OSError as error:
        message = f"Cannot write in {directory} ({error.strerror}). Choose another results directory."
        raise StudyError(message) from None


def validate_datasets(runs_by_recipe: Sequence[Sequence[Run]], data_dir: Path | None) -> None:
    """Load the runs' datasets, which downloads missing ones and raises `StudyError` for invalid ones."""
    for dataset in sorted({runs[0].dataset for runs in runs_by_recipe}):
        load(dataset, data_dir)
