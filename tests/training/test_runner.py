"""Tests of `execute_run`, with and without an interruption."""

import math
import time

import pytest
import torch

from cnnrepro import load_records
from cnnrepro.records.store import Store
from cnnrepro.training import runner
from cnnrepro.training.evaluation import evaluate_model
from cnnrepro.training.runner import execute_run, load_trained_model
from tests.helpers.tiny import FLOAT32, FLOAT64
from tests.helpers.tiny_paper import make_tiny_run

SEARCH_SETTINGS = {"optimiser": "sgd", "rate_search": True, "trial_steps": 1, "penalty": 0.01, "penalty_search": True}
RUN = make_tiny_run()


@pytest.fixture
def interrupted_store(tmp_path, monkeypatch):
    """Return a function that gives a store with a run's checkpoint after two of its three epochs."""
    monkeypatch.setattr(runner, "CHECKPOINT_INTERVAL_SECONDS", 0)

    def interrupt_after_two_epochs(trainer):
        if trainer.progress.epoch == 2:
            raise KeyboardInterrupt

    def run_until_interrupt(run):
        with pytest.raises(KeyboardInterrupt):
            execute_run(run, Store(tmp_path), FLOAT32, after_epoch=interrupt_after_two_epochs)
        assert load_records(tmp_path) == []
        return Store(tmp_path)

    return run_until_interrupt


def execute_and_list_epochs(run, store, execution=FLOAT32):
    """Execute `run`, and return its record and the numbers of the epochs that were trained."""
    epochs = []
    return execute_run(run, store, execution, after_epoch=lambda trainer: epochs.append(trainer.progress.epoch)), epochs


@pytest.mark.parametrize(
    "changes", [{"weight_average": 0.9, "schedule": "cosine"}, SEARCH_SETTINGS], ids=["adam", "search"]
)
def test_resumed_run_equals_uninterrupted_run(interrupted_store, tmp_path, changes):
    run = make_tiny_run(changes)
    store = interrupted_store(run)
    (resumed, epochs), (uninterrupted, _) = (
        execute_and_list_epochs(run, store),
        execute_and_list_epochs(run, Store(tmp_path / "uninterrupted")),
    )
    assert epochs == [3]
    assert (resumed.outcome, resumed.predictions) == (uninterrupted.outcome, uninterrupted.predictions)
    assert not store.get_checkpoint_path(run).exists()


@pytest.mark.parametrize(("seconds_left", "is_saved"), [(0, True), (math.inf, False)])
def test_epochs_near_deadline_are_checkpointed(tmp_path, monkeypatch, seconds_left, is_saved):
    monkeypatch.setattr(runner, "CHECKPOINT_INTERVAL_SECONDS", math.inf)
    store, checkpoint_flags = Store(tmp_path), []
    deadline = time.time() + seconds_left
    execute_run(
        RUN, store, FLOAT32, None, lambda _: checkpoint_flags.append(store.get_checkpoint_path(RUN).exists()), deadline
    )
    assert checkpoint_flags == [is_saved] * 3


@pytest.mark.parametrize("damage", ["zeroed tensor", "truncated", "empty", "weights", "other seed"])
def test_damaged_checkpoint_is_named_and_the_run_restarts(interrupted_store, tmp_path, capsys, damage):
    store, expected = interrupted_store(RUN), execute_run(RUN, Store(tmp_path / ".uninterrupted"), FLOAT32)
    path, other_run = store.get_checkpoint_path(RUN), make_tiny_run(seed=1)
    content, tensor_bytes = path.read_bytes(), torch.load(path)["tensors"][1].numpy().tobytes()
    contents = {
        "zeroed tensor": lambda: content.replace(tensor_bytes, bytes(len(tensor_bytes))),
        "truncated": lambda: content[:5000],
        "empty": bytes,
        "weights": Store(tmp_path / ".uninterrupted").get_weights_path(RUN).read_bytes,
        "other seed": lambda: interrupted_store(other_run).get_checkpoint_path(other_run).read_bytes(),
    }
    path.write_bytes(contents[damage]())
    record, epochs = execute_and_list_epochs(RUN, store)
    assert (epochs, record.outcome, record.predictions) == ([1, 2, 3], expected.outcome, expected.predictions)
    assert capsys.readouterr().err.startswith(f"{path} is ")


def test_checkpoint_with_different_precision_is_not_resumed(interrupted_store):
    assert execute_and_list_epochs(RUN, interrupted_store(RUN), FLOAT64)[1] == [1, 2, 3]


def test_checkpoint_with_different_probe_is_not_resumed(interrupted_store, monkeypatch):
    store = interrupted_store(RUN)
    monkeypatch.setattr(runner, "compute_probe", lambda _: [1.0])
    assert execute_and_list_epochs(RUN, store)[1] == [1, 2, 3]


def test_stored_weights_reproduce_stored_predictions(tmp_path):
    execute_run(RUN, Store(tmp_path), FLOAT32)
    model, loader = load_trained_model(RUN, Store(tmp_path), FLOAT32)
    predictions = evaluate_model(model, loader.iter_evaluation_batches(loader.test), FLOAT32).predictions
    assert torch.equal(predictions, torch.tensor(load_records(tmp_path)[0].test_predictions))


def test_diverged_run_is_recorded_with_chance_accuracy(tmp_path):
    execute_run(make_tiny_run({"optimiser": "sgd", "learning_rate": 1e30}), Store(tmp_path), FLOAT32)
    assert [(record.outcome.diverged, record.test_accuracy) for record in load_records(tmp_path)] == [(True, 10)]
