"""Tests that a run skips only work whose result it already has, and that its fast paths keep its outcome."""

from unittest import mock

import pytest

from cnnrepro.data.labelled_images import ImageDataset
from cnnrepro.data.resident import Resident
from cnnrepro.models import fourier_convolution, norm_folding
from cnnrepro.training import callbacks, curve_recorder, final_evaluation
from cnnrepro.training.execution import Execution
from cnnrepro.training.loop import train
from tests.helpers import tiny


def spy_on(module, name):
    return mock.patch.object(module, name, wraps=getattr(module, name))


def test_search_runs_its_repeated_trial_once_and_has_the_same_outcome():
    recipe, outcomes, trial_counts = tiny.make_recipe(tiny.FEATURE_SETTINGS["searching"], epochs=2), [], []
    for cache in (callbacks.cache, lambda function: function):
        with mock.patch.object(callbacks, "cache", cache), spy_on(callbacks, "run_trial") as run_trial:
            outcomes.append(tiny.train_all_epochs(recipe).finish_training().outcome)
        trial_counts.append(run_trial.call_count)
    assert outcomes[0] == outcomes[1]
    assert trial_counts[0] == trial_counts[1] - recipe.epochs


@pytest.mark.parametrize(
    ("settings", "curve_image_count", "expected_count"),
    [
        (tiny.FEATURE_SETTINGS["averaged"], 1000, 0),
        (tiny.FEATURE_SETTINGS["averaged"], 5, 1),  # the training curve covers only a part of its split
        (tiny.FEATURE_SETTINGS["control"], 1000, 0),
        ({"model": "torchvision.models:shufflenet_v2_x0_5"}, 1000, 0),
        (tiny.FEATURE_SETTINGS["solved"], 1000, 3),
        (tiny.FEATURE_SETTINGS["user-step"], 1000, 3),
    ],
)
def test_last_curve_point_is_reused_only_if_equal(monkeypatch, settings, curve_image_count, expected_count):
    monkeypatch.setattr(curve_recorder, "CURVE_TRAIN_IMAGE_COUNT", curve_image_count)
    recipe, results, evaluation_counts = tiny.make_recipe(settings, epochs=2), [], []
    for train_epochs in (tiny.train_all_epochs, tiny.train_with_resumption):  # a checkpoint has no evaluation
        trainer = train_epochs(recipe)
        with spy_on(final_evaluation, "evaluate_model") as evaluate_model:
            results.append(trainer.finish_training())
        evaluation_counts.append(evaluate_model.call_count)
    assert results[0].outcome == results[1].outcome
    assert (results[0].predictions == results[1].predictions).all()
    assert evaluation_counts == [expected_count, 3]


def test_tuned_cpu_run_with_fourier_convolution_and_folding_matches_plain_run():
    recipe = tiny.make_recipe({"model": "recurrent-cnn"} | tiny.SGD, train_images=32, batch_size=32, epochs=2)
    data = Resident(ImageDataset(*(tiny.make_images(count, (3, 4, 32)) for count in (40, 32))), tiny.CPU)
    tuned_execution, losses = Execution(tiny.CPU, fused=True), []
    for execution in (tiny.FLOAT32, tuned_execution):
        with (
            spy_on(fourier_convolution, "convolve_transforming_width") as convolve,
            spy_on(norm_folding, "_apply_folded") as apply_folded,
        ):
            losses.append(train(recipe, data, 0, execution).outcome.curves.test.loss)
        assert (convolve.called, apply_folded.called) == (execution.uses_fourier_convolution, execution.fused)
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)
