"""Replace a damaged weights file by training its run again."""

import shutil
import sys
from pathlib import Path

import torch

from cnnrepro.analysis.record_irregularities import have_same_outcome
from cnnrepro.checks.torch_settings import use_thread_count
from cnnrepro.records.run import Record, Run
from cnnrepro.records.store import Store
from cnnrepro.training.execution import Execution
from cnnrepro.training.runner import execute_run
from cnnrepro.training.state_files import DamagedFileError, load_state


def recover_damaged_weights(record: Record, store: Store, data_dir: Path | None) -> None:
    """Retrain `record` if its weights file is damaged, and keep the new weights if the outcome is the same.

    No record is added to `store`. Only training on a CPU is repeatable, so no other run is retrained.

    Raises:
        DamagedFileError: If the file is damaged and cannot be reproduced.
    """
    path = store.get_weights_path(record)
    try:
        if path.exists():
            load_state(path)
    except DamagedFileError as error:
        if record.environment.device == "cpu":
            print(f"{error} Training {record.label} again to replace it.", file=sys.stderr, flush=True)
            if _retrain_weights(record, store, data_dir):
                return
        raise DamagedFileError(
            f"{error} Training here does not reproduce {record.label} exactly. "
            "Restore the file, or delete it to leave that seed out of the checks."
        ) from error


def _retrain_weights(record: Record, store: Store, data_dir: Path | None) -> bool:
    """Train the run of `record`, and return whether it had the same outcome and so replaced the stored weights."""
    run = Run(**record.model_dump(include=set(Run.model_fields)))
    scratch_store = Store(store.work_directory / "retraining" / run.key)  # kept if interrupted, for its checkpoint
    with use_thread_count(record.environment.threads):
        new_record = execute_run(run, scratch_store, Execution.tuned(torch.device("cpu")), data_dir)
    if is_reproduced := have_same_outcome(new_record, record):
        scratch_store.get_weights_path(run).replace(store.get_weights_path(record))
    shutil.rmtree(scratch_store.directory)
    return is_reproduced
