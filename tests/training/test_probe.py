"""Tests of what changes a probe, and what does not."""

import numpy as np
import pytest
import torch
from torch import nn

from cnnrepro.data import augmentation, corruption
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.models import factorized_lenet, multiscale_fusion, recurrent_cnn
from cnnrepro.records.probes import PROBE_TOLERANCE, are_probes_close
from cnnrepro.training import batches, loop, online_search, pca, pca_templates, penalty, probe, state, weight_average
from tests.helpers import tiny


def compute_uncached_probe(recipe, shape=(3, 8, 8)):
    probe._run_probe_recipe.cache_clear()
    values = probe.compute_probe_for_shape(recipe, shape, 10)
    probe._run_probe_recipe.cache_clear()
    return values


BEHAVIOUR_CHANGES = {
    "activation": ("averaged", factorized_lenet, "build_relu", nn.Tanh),
    "scales": ("fusion", multiscale_fusion, "SCALES", ((3,), (2,), (3, 3))),
    "recurrence": (
        "searching",
        recurrent_cnn.RecurrentConv,
        "forward",
        lambda self, x: self.recurrent(self.feed_forward(x)),
    ),
    "colour": ("averaged", augmentation, "adjust_colour", lambda pixels, *_: pixels),
    "test crop": ("averaged", augmentation.Augmentation, "crop_centre", lambda _, pixels: pixels[:, :6, :6]),
    "standardisation": ("averaged", batches, "standardise_images", lambda pixels: pixels / 255),
    "noise": ("fusion", corruption, "NOISE_PATTERN_COUNT", 2),
    "schedule": ("averaged", loop, "compute_step_learning_rate", lambda recipe, *_: recipe.learning_rate),
    "penalty": ("averaged", penalty.ElasticNetPenalty, "add_gradient", lambda _: None),
    "average": ("averaged", weight_average.ExponentialMovingAverage, "update", lambda _: None),
    "loss decay": ("averaged", state, "LOSS_DECAY", 0.8),
    "rate search": ("searching", online_search, "LOG_RATE_RANGE", (-6.2, -0.7)),
    "penalty search": ("searching", online_search, "advance_and_retreat", lambda _, value, step: (value / 3, step)),
    "templates": ("pca", pca_templates, "MEAN_FILTER_WIDTH", 5),
    "step milestones": ("residual", state.TrainState, "set_learning_rate", lambda *_: None),
    "epoch milestones": ("decayed-adam", state.TrainState, "set_learning_rate", lambda *_: None),
    "mean image": ("residual", batches.BatchLoader, "_subtract_mean_image", lambda _, pixels: pixels),
    "warm-up": ("modern", loop, "compute_step_learning_rate", lambda recipe, *_: recipe.learning_rate),
    "cutout": ("modern", batches, "cut_out_squares", lambda images, *_: images),
    "mixup": ("modern", batches, "mix_up_batch", lambda images, labels, *_: (images, labels)),
    "truncation": ("pca", pca, "truncate_weights", lambda weights, *_: weights),
}


@pytest.mark.parametrize(("feature", "owner", "name", "replacement"), BEHAVIOUR_CHANGES.values(), ids=BEHAVIOUR_CHANGES)
def test_probe_changes_with_code_behaviour(monkeypatch, feature, owner, name, replacement):
    recipe = tiny.make_recipe(tiny.FEATURE_SETTINGS[feature])
    before = compute_uncached_probe(recipe)
    monkeypatch.setattr(owner, name, replacement)
    assert not are_probes_close(compute_uncached_probe(recipe), before)


@pytest.mark.parametrize(
    "change", [{"model.dropout": 0.2}, {"flip": True}, {"optimiser": "sgd"}, {"readout": "least-squares"}], ids=str
)
def test_probe_changes_with_recipe_setting(change):
    assert not are_probes_close(
        compute_uncached_probe(tiny.make_recipe(change)), compute_uncached_probe(tiny.make_recipe())
    )


def test_probe_is_independent_of_random_dropout_masks(monkeypatch):
    recipe = tiny.make_recipe(tiny.FEATURE_SETTINGS["fusion"])
    before, manual_seed = compute_uncached_probe(recipe), torch.manual_seed
    monkeypatch.setattr(torch, "manual_seed", lambda seed: manual_seed(seed + 1))
    assert compute_uncached_probe(recipe) == before


def test_probe_is_independent_of_thread_count():
    recipe = tiny.make_recipe(tiny.FEATURE_SETTINGS["pca"], dense_curves=False)
    original_thread_count, probes = torch.get_num_threads(), []
    try:
        for thread_count in (1, 2):
            torch.set_num_threads(thread_count)
            probes.append(compute_uncached_probe(recipe, (3, 32, 32)))
    finally:
        torch.set_num_threads(original_thread_count)
    np.testing.assert_allclose(*probes, rtol=PROBE_TOLERANCE / 100)


def mark_slow_unless_main(arm):
    return arm if arm.values[0].role == "main" else pytest.param(*arm.values, id=arm.id, marks=pytest.mark.slow)


@pytest.mark.parametrize("arm", [mark_slow_unless_main(arm) for arm in tiny.ARMS])
def test_probe_under_rounding_noise_stays_well_within_tolerance(monkeypatch, arm):
    recipe = arm.build_recipe("full")
    shape, results = get_dataset_info(recipe.dataset).shape, []
    build_initial_model, finish_training = loop.build_initial_model, loop.Trainer.finish_training

    @torch.no_grad()
    def build_perturbed_model(*arguments):
        model, generator = build_initial_model(*arguments), torch.Generator().manual_seed(0)
        for weight in model.parameters():
            weight.mul_(1 + 1e-14 * torch.randn(weight.shape, generator=generator).double())
        return model

    expected = compute_uncached_probe(recipe, shape)
    monkeypatch.setattr(loop, "build_initial_model", build_perturbed_model)
    monkeypatch.setattr(
        loop.Trainer, "finish_training", lambda self: results.append(finish_training(self)) or results[0]
    )
    np.testing.assert_allclose(compute_uncached_probe(recipe, shape), expected, rtol=PROBE_TOLERANCE / 100)
    assert not results[0].outcome.diverged  # a diverged probe has chance scores for any code


@pytest.mark.parametrize("feature", ["averaged", "fusion", "searching", "pca", "residual"])
def test_probe_on_the_tuned_path_equals_that_on_the_plain_path(monkeypatch, feature):
    recipe = tiny.make_recipe(tiny.FEATURE_SETTINGS[feature])
    tuned_probe = compute_uncached_probe(recipe)
    monkeypatch.setattr(probe, "Execution", lambda *_, **__: tiny.FLOAT64)
    np.testing.assert_allclose(tuned_probe, compute_uncached_probe(recipe), rtol=PROBE_TOLERANCE / 100)
