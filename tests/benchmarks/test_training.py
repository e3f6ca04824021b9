"""Tests of the training benchmarks' baseline script and arithmetic."""

import json

import pytest
import torch
from PIL import Image

from benchmarks import cpu_training
from benchmarks.baseline_data import BaselineData
from benchmarks.baseline_script import BaselineReport, BaselineTrainer
from benchmarks.processes import TimedProcess
from tests.helpers import tiny


def test_usual_script_time_excludes_worker_selection_and_counts_start_up_once(monkeypatch):
    report = BaselineReport(accuracy=50, worker_count=1, selection_seconds=7, seed_seconds=20)
    monkeypatch.setattr(cpu_training, "time_python", lambda *_: TimedProcess(30, 1, json.dumps(report._asdict())))
    monkeypatch.setattr(cpu_training, "SEED_COUNT", 4)
    assert cpu_training._time_usual_script(tiny.make_recipe()).seconds == 3 + 4 * 20


def test_row_has_mean_seconds_and_geometric_mean_ratio():
    rounds = [(cpu_training.Timing(seconds, 50, {}), cpu_training.Timing(10, 51, {})) for seconds in (20, 80)]
    assert cpu_training.build_row(rounds) == {
        "baseline (s)": 50,
        "ours (s)": 10,
        "ratio": 4,
        "range": "2.00 to 8.00",
        "accuracy: its, ours": "50.0, 51.0",
    }


def test_baseline_learns_a_directory_of_images_without_a_validation_split(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)  # restores the flag that the baseline sets
    for split, image_count in (("train", 32), ("test", 12)):
        images = tiny.make_images(image_count)
        for index, (pixels, label) in enumerate(zip(images.pixels, images.labels, strict=True)):
            (tmp_path / split / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / split / str(label) / f"{index}.png")
    recipe = tiny.make_recipe(
        tiny.SGD, dataset=f"folder:{tmp_path}@8x8", validation_images=0, momentum=0.5, weight_decay=0.01
    )
    recipe = recipe.with_changes({"model.widths": (8,), "model.kernels": (3,), "epochs": 5})
    trainer = BaselineTrainer(recipe, BaselineData.from_name(recipe.dataset), 0, tiny.CPU, worker_count=0)
    assert trainer.run_training() > 70  # chance level is 25
    groups = trainer.optimiser.param_groups
    assert [(group["momentum"], group["weight_decay"]) for group in groups] == [pytest.approx((0.5, 0.01))] * 2
