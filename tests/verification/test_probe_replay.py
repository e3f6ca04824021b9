"""Recomputing probes in worker processes."""

from concurrent.futures import ProcessPoolExecutor

import pytest

from cnnrepro.checks import torch_settings
from cnnrepro.papers.registry import get_paper
from cnnrepro.records.probes import are_probes_close
from cnnrepro.training.probe import compute_probe
from cnnrepro.verification import probe_replay
from tests.helpers.tiny_paper import make_tiny_run

RUN = make_tiny_run()


def test_probes_from_worker_processes_equal_those_of_this_process(monkeypatch):
    monkeypatch.setattr(probe_replay, "PROBES_PER_WORKER", 1)
    monkeypatch.setattr(probe_replay, "count_cpu_cores", lambda: 2)
    lenet = get_paper("factorized-lenet").get_arm("lenet5")
    recipes = [lenet.build_recipe("cpu"), RUN.recipe, lenet.build_recipe("full")]
    invalid_recipe = RUN.recipe.with_changes({"model": "missing:Network"})
    error_message, *probes = probe_replay.replay_probes([invalid_recipe, *recipes])  # a worker takes the first
    assert all(are_probes_close(probe, compute_probe(recipe)) for probe, recipe in zip(probes, recipes, strict=True))
    assert "missing:Network" in error_message


def test_interrupt_cancels_the_queued_probes(monkeypatch):
    futures = []

    class RecordingPool(ProcessPoolExecutor):
        def submit(self, *arguments):
            futures.append(super().submit(*arguments))
            return futures[-1]

    def raise_interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(probe_replay, "ProcessPoolExecutor", RecordingPool)
    monkeypatch.setattr(probe_replay, "count_cpu_cores", lambda: 2)
    monkeypatch.setattr(torch_settings, "use_single_thread", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        probe_replay.replay_probes([RUN.recipe.with_changes({"learning_rate": 1 / index}) for index in range(10, 30)])
    assert len(futures) == 20
    assert sum(future.cancelled() for future in futures) >= 17  # one is running, and the call queue holds two
