"""Checkpoints, weights and cached probes after damage."""

import json
import random

import pytest
import torch

from cnnrepro.checks.context import CPU, CheckContext
from cnnrepro.records.store import Store
from cnnrepro.runs.executors.task_runner import run_task
from cnnrepro.runs.executors.tasks import Job, Task
from cnnrepro.training.execution import Execution
from cnnrepro.training.probe import compute_probe
from cnnrepro.training.probe_cache import get_cached_probe
from cnnrepro.training.runner import execute_run
from cnnrepro.training.state_files import DamagedFileError, load_state, save_state
from tests.helpers.tiny_paper import make_tiny_paper, make_tiny_run

RUN = make_tiny_run()


def test_damage_to_any_byte_raises_or_leaves_the_state_unchanged(tmp_path):
    path, rng, error_count = tmp_path / "state.pt", random.Random(0), 0
    save_state(path, {"weight": torch.arange(1.0, 9.0), "epoch": 3})
    content = path.read_bytes()
    for index in range(len(content)):
        for mask in (0x10, rng.randrange(1, 256)):
            path.write_bytes(content[:index] + bytes([content[index] ^ mask]) + content[index + 1 :])
            try:
                state = load_state(path)
            except DamagedFileError:
                error_count += 1
            else:
                assert (state["weight"].tolist(), state["epoch"]) == (list(range(1, 9)), 3), (index, mask)
    assert error_count > len(content) / 2


def test_state_has_checksums_even_if_a_user_disables_them(tmp_path):
    torch.serialization.set_crc32_options(False)
    try:
        save_state(tmp_path / "state.pt", {"weight": torch.ones(2)})
    finally:
        torch.serialization.set_crc32_options(True)
    assert load_state(tmp_path / "state.pt")["weight"].tolist() == [1, 1]


@pytest.mark.parametrize("damage", ["", "\0" * 9, "7", "[1.0, 2.0]", "changed digit"])
def test_damaged_probe_cache_is_rebuilt(tmp_path, damage):
    get_cached_probe(RUN.recipe, Store(tmp_path))
    (path,) = tmp_path.glob(".work/probes/*")
    content = path.read_text()
    probe, digest = json.loads(content)
    path.write_text(json.dumps([[probe[0] + 1, *probe[1:]], digest]) if damage == "changed digit" else damage)
    assert get_cached_probe(RUN.recipe, Store(tmp_path)) == compute_probe(RUN.recipe)
    assert path.read_text() == content


@pytest.fixture
def context(tmp_path):
    return CheckContext(make_tiny_paper(), "cpu", Store(tmp_path), CPU, None)


def test_damaged_weights_are_retrained_to_the_same_values_without_a_new_record(context, capsys):
    record = execute_run(RUN, context.store, Execution.tuned(CPU))
    path = context.store.get_weights_path(record)
    expected = load_state(path)
    path.write_bytes(path.read_bytes()[:500])
    context.recover_weights(record)
    torch.testing.assert_close(load_state(path), expected, rtol=0, atol=0)
    assert f"{path} is damaged" in capsys.readouterr().err
    assert len(context.store.load_record_files()) == 1


@pytest.mark.parametrize(("device", "retraining_count"), [("cpu", 1), ("cuda", 0)])
def test_damaged_weights_that_cannot_be_reproduced_are_named_and_kept(context, capsys, device, retraining_count):
    record = execute_run(RUN, context.store, Execution(CPU, torch.float64))
    record = record.model_copy(update={"environment": record.environment.model_copy(update={"device": device})})
    path = context.store.get_weights_path(record)
    path.write_bytes(b"truncated")
    for _ in range(2):
        with pytest.raises(DamagedFileError, match=f"{path.name} is damaged.*does not reproduce"):
            context.recover_weights(record)
    assert (path.read_bytes(), capsys.readouterr().err.count("again")) == (b"truncated", retraining_count)


def test_trained_run_leaves_its_probe_in_the_cache(tmp_path, monkeypatch):
    store = Store(tmp_path)
    monkeypatch.setattr("cnnrepro.runs.executors.task_runner.execute_run", lambda *_: None)
    monkeypatch.setattr("cnnrepro.runs.executors.task_runner.load_device_dataset", lambda *_: None)
    run_task(Task([Job(RUN, 1)], store, None, False), lambda _: None, "cpu")
    monkeypatch.setattr("cnnrepro.training.probe_cache.compute_probe", lambda _: pytest.fail("replayed"))
    assert get_cached_probe(RUN.recipe, store, read_only=True) == compute_probe(RUN.recipe)
