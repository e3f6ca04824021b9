"""Execute one run with checkpoints, and store its record and weights."""

import math
import pickle
import sys
import time
import warnings
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import nn

from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.data.loading import load
from cnnrepro.data.resident import Resident
from cnnrepro.records.probes import are_probes_close
from cnnrepro.records.run import Labels, Record, Run, pack_classes
from cnnrepro.records.store import Store
from cnnrepro.training.batches import BatchLoader
from cnnrepro.training.environment import describe_environment
from cnnrepro.training.execution import Execution
from cnnrepro.training.loop import Trainer
from cnnrepro.training.model_builder import build_model_from_weights
from cnnrepro.training.probe import compute_probe
from cnnrepro.training.state_files import DamagedFileError, load_state, save_state

CHECKPOINT_INTERVAL_SECONDS = 30.0
CHECKPOINT_KEYS = {"path", "probe", "progress", "tensors"}  # those that every version has written
DEADLINE_MARGIN_EPOCHS = 3  # an epoch can take longer than the one before it


@cache
def load_device_dataset(dataset: str, data_dir: Path | None, device: torch.device) -> Resident:
    """Load `dataset` onto `device`, once per process."""
    return Resident(load(dataset, data_dir), device)


def _load_checkpoint(path: Path, run: Run) -> dict[str, Any] | None:
    """Return the checkpoint of `run` at `path`, or None if there is none. A damaged one is reported and deleted."""
    if not path.exists():
        return None
    try:
        checkpoint = load_state(path)
        if not checkpoint.keys() >= CHECKPOINT_KEYS or checkpoint.get("key", run.key) != run.key:
            raise DamagedFileError(f"{path} is not a checkpoint of this run.")
    except DamagedFileError as error:
        print(f"{error} {run.label} restarts from its first epoch.", file=sys.stderr, flush=True)
        path.unlink()
        return None
    return checkpoint


def execute_run(
    run: Run,
    store: Store,
    execution: Execution,
    data_dir: Path | None = None,
    after_epoch: Callable[[Trainer], None] = lambda _: None,
    deadline: float = math.inf,
) -> Record:
    """Train `run`, store its weights and record, and return the record.

    Training resumes from the run's checkpoint if that is intact and has the same device type, precision and probe.

    Args:
        run: The recipe and seed to train.
        store: The results directory, which also holds the checkpoint.
        execution: The device, precision and speed optimisations.
        data_dir: The dataset directory, or None for the default.
        after_epoch: Called with the trainer after each epoch.
        deadline: The `time.time()` at which this process may be killed. The last epochs before it are checkpointed.
    """
    data = load_device_dataset(run.dataset, data_dir, execution.device)
    probe, checkpoint_path = compute_probe(run.recipe), store.get_checkpoint_path(run)
    device_and_precision = [execution.device.type, execution.precision]
    trainer = Trainer(run.recipe, data, run.seed, execution)
    checkpoint = _load_checkpoint(checkpoint_path, run)
    if checkpoint and checkpoint["path"] == device_and_precision and are_probes_close(checkpoint["probe"], probe):
        trainer.load_state_dict(checkpoint)
    header = {"key": run.key, "path": device_and_precision, "probe": probe}

    last_save_time = time.monotonic()
    while not trainer.is_done:
        epoch_start = time.monotonic()
        trainer.run_epoch()
        is_near_deadline = time.time() + DEADLINE_MARGIN_EPOCHS * (time.monotonic() - epoch_start) >= deadline
        if is_near_deadline or time.monotonic() - last_save_time >= CHECKPOINT_INTERVAL_SECONDS:
            try:
                save_state(checkpoint_path, trainer.state_dict() | header)
            except pickle.PicklingError as error:
                warnings.warn(f"{run.label} has no checkpoint, and restarts if interrupted: {error}.", stacklevel=1)
            last_save_time = time.monotonic()
        after_epoch(trainer)
    environment = describe_environment(trainer.execution)
    result = trainer.finish_training()

    record = Record(
        **run.model_dump(),
        outcome=result.outcome,
        predictions=pack_classes(result.predictions),
        probe=probe,
        seconds={phase: round(seconds, 2) for phase, seconds in trainer.progress.seconds.items()},
        environment=environment,
        finished=datetime.now(UTC),
    )
    packed_labels = pack_classes(data.test.labels.cpu().numpy())
    save_state(store.get_weights_path(run), result.model.state_dict())
    classes = get_dataset_info(run.dataset).classes
    store.add_record(record, Labels(dataset=run.dataset, data=run.data, classes=classes, labels=packed_labels))
    checkpoint_path.unlink(missing_ok=True)
    return record


def load_trained_model(
    run: Run, store: Store, execution: Execution, data_dir: Path | None = None
) -> tuple[nn.Module, BatchLoader]:
    """Return a finished run's final model and batch loader, so that a new measurement needs no training."""
    loader = BatchLoader(run.recipe, load_device_dataset(run.dataset, data_dir, execution.device), run.seed, execution)
    return build_model_from_weights(loader, load_state(store.get_weights_path(run))), loader
