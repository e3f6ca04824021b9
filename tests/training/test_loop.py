"""Tests of the training loop: determinism, resumption, divergence and isolation of the test set."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from cnnrepro.data.labelled_images import ImageDataset
from cnnrepro.data.resident import Resident
from cnnrepro.errors import StudyError
from cnnrepro.recipe import Recipe
from cnnrepro.records.outcome import Curve
from cnnrepro.runs.tuning import tune_settings
from cnnrepro.training.callbacks import run_trial
from cnnrepro.training.execution import Execution
from cnnrepro.training.loop import Trainer, train
from cnnrepro.training.model_builder import build_model_from_weights
from cnnrepro.training.trial_loss import compute_trial_loss
from tests.helpers import tiny
from tests.helpers.tiny_paper import make_tiny_paper

NO_VALIDATION = {"validation_images": 0, "train_images": None}
parametrize_features = pytest.mark.parametrize("settings", tiny.FEATURE_SETTINGS.values(), ids=tiny.FEATURE_SETTINGS)


def assert_same_run(first, second):
    """Assert that two trainers have equal tensors, outcomes and predictions, and have not diverged."""
    tiny.assert_equal(tiny.clone_state_tensors(first), tiny.clone_state_tensors(second))
    first, second = first.finish_training(), second.finish_training()
    assert not first.outcome.diverged
    assert first.outcome == second.outcome
    assert (first.predictions == second.predictions).all()


def collect_epoch_images(recipe, seed=0):
    """Return the images of each epoch's training steps, excluding those of search trials."""
    trainer, recorded_images = tiny.make_trainer(recipe, seed=seed), []
    step = trainer.step
    trainer.step = lambda images, labels: (recorded_images.append(images.clone()), step(images, labels))
    epochs = []
    while not trainer.is_done:
        trainer.run_epoch()
        epochs.append(torch.cat(recorded_images[-trainer.schedule.steps_per_epoch :]))
    return epochs


def test_feature_settings_cover_every_recipe_field():
    changed_fields = {
        key
        for settings in tiny.FEATURE_SETTINGS.values()
        for key in tiny.make_recipe(settings).model_dump(exclude_defaults=True)
    }
    assert changed_fields == set(Recipe.model_fields)


def test_trained_model_learns_and_scores_match_predictions():
    trainer = tiny.train_all_epochs(
        tiny.make_recipe({"model.widths": (8, 16), "model.hidden": (32,)}, learning_rate=0.01, epochs=10)
    )
    result, loader = trainer.finish_training(), trainer.loader
    logits, labels = result.model(loader.prepare_images(loader.test)), loader.test.gather_labels()
    assert result.outcome.test.accuracy > 90
    assert result.predictions.tolist() == logits.argmax(1).tolist()
    assert result.outcome.test.loss == pytest.approx(functional.cross_entropy(logits, labels).item(), rel=1e-4)
    assert result.outcome.curves.validation.steps == list(range(0, 41, 4))
    assert result.outcome.curves.test.accuracy[-1] == result.outcome.test.accuracy


@parametrize_features
def test_same_seed_gives_equal_run(settings):
    expected = tiny.train_all_epochs(tiny.make_recipe(settings))
    torch.manual_seed(123)
    assert_same_run(expected, tiny.train_all_epochs(tiny.make_recipe(settings)))


def test_different_seed_gives_different_run():
    first, second = (
        train(tiny.make_recipe(), tiny.make_device_dataset(), seed, tiny.FLOAT32).outcome for seed in (0, 1)
    )
    assert first.curves != second.curves


@parametrize_features
@pytest.mark.parametrize(
    "execution", [tiny.FLOAT32, Execution(tiny.CPU, fused=True, graphs=True)], ids=["plain", "static"]
)
def test_run_resumed_after_every_epoch_equals_uninterrupted_run(settings, execution):
    recipe = tiny.make_recipe(settings)
    assert_same_run(tiny.train_with_resumption(recipe, execution), tiny.train_all_epochs(recipe, execution))


def test_recipes_with_same_seed_share_split_and_batch_order():
    expected = collect_epoch_images(tiny.make_recipe())
    for feature in ("searching", "solved", "fusion"):
        tiny.assert_equal(collect_epoch_images(tiny.make_recipe(tiny.FEATURE_SETTINGS[feature])), expected)
    assert not torch.equal(expected[0], expected[1])
    assert not torch.equal(expected[0], collect_epoch_images(tiny.make_recipe(), seed=1)[0])


@parametrize_features
def test_run_trial_leaves_state_unchanged(settings):
    """Covers the weights, batch statistics, optimiser, moving average, batch order and dropout masks."""
    trainer = tiny.make_trainer(tiny.make_recipe(settings))
    while not trainer.is_done:
        before = tiny.clone_state_tensors(trainer)
        low_rate_loss, high_rate_loss, repeated_loss = (
            run_trial(trainer, learning_rate, 0.1, step_count=2) for learning_rate in (0.001, 0.05, 0.001)
        )
        run_trial(trainer, 1e30, 0.1, step_count=2)
        assert low_rate_loss == repeated_loss != high_rate_loss
        tiny.assert_equal(tiny.clone_state_tensors(trainer), before)
        trainer.run_epoch()
    assert_same_run(trainer, tiny.train_all_epochs(tiny.make_recipe(settings)))


def test_dense_curves_do_not_change_weights():
    sparse, dense = (
        tiny.train_all_epochs(tiny.make_recipe(tiny.FEATURE_SETTINGS["fusion"], batch_size=4, dense_curves=is_dense))
        for is_dense in (False, True)
    )
    assert len(dense.progress.curves.train.steps) > len(sparse.progress.curves.train.steps)
    tiny.assert_equal(tiny.clone_state_tensors(sparse), tiny.clone_state_tensors(dense))


def test_online_search_results_are_applied_to_training():
    trainer = tiny.train_all_epochs(tiny.make_recipe(tiny.FEATURE_SETTINGS["searching"]))
    epoch_log = trainer.progress.curves.epochs
    assert trainer.state.optimiser.param_groups[0]["lr"] == epoch_log.learning_rate[-1] != trainer.recipe.learning_rate
    assert trainer.state.penalty.strength.item() == pytest.approx(epoch_log.penalty[-1] / 28)
    assert min(epoch_log.trial_steps) > 0


def test_final_model_with_weight_average_is_moving_average():
    trainer = tiny.train_all_epochs(tiny.make_recipe(tiny.FEATURE_SETTINGS["averaged"]))
    averages = [average.clone() for average in trainer.state.moving_average.averages]
    assert not torch.equal(next(trainer.state.model.parameters()), averages[0])
    result = trainer.finish_training()
    tiny.assert_equal(list(result.model.parameters()), averages)
    assert result.outcome.curves.test.loss[-1] == pytest.approx(result.outcome.test.loss)


@parametrize_features
def test_model_from_saved_weights_equals_final_model(settings):
    trainer = tiny.train_all_epochs(tiny.make_recipe(settings, epochs=1, steps=None))
    model, loader = trainer.finish_training().model, trainer.loader
    rebuilt_model = build_model_from_weights(loader, model.state_dict())
    tiny.assert_equal(rebuilt_model(loader.prepare_images(loader.test)), model(loader.prepare_images(loader.test)))


def test_diverged_run_stops_with_chance_scores():
    trainer = tiny.train_all_epochs(tiny.make_recipe(tiny.SGD, learning_rate=1e30, robustness=True))
    outcome = trainer.finish_training().outcome
    assert outcome.diverged
    assert outcome.steps == 12
    assert outcome.curves.validation.steps == [0]
    assert outcome.curves.epochs.smoothed_loss == []
    for score in (outcome.train, outcome.validation, outcome.test, outcome.corrupted["blur 1"]):
        assert (score.loss, score.accuracy) == (math.log(4), 25)
    assert "null" not in outcome.model_dump_json()


def test_non_finite_weights_after_last_step_count_as_divergence():
    trainer = tiny.train_all_epochs(tiny.make_recipe(tiny.SGD, learning_rate=1e30, epochs=None, steps=1))
    assert trainer.state.smoothed_loss.isfinite()
    assert trainer.finish_training().outcome.diverged


def train_with_true_and_shifted_test_labels(arm):
    recipe, data = tiny.shrink_arm(arm)
    relabelled = ImageDataset(data.train, replace(data.test, labels=(data.test.labels + 1) % 4))
    return (train(recipe, Resident(dataset, tiny.CPU), 0, tiny.FLOAT32) for dataset in (data, relabelled))


@pytest.mark.parametrize("arm", [arm for arm in tiny.ARMS if arm.values[0].name.endswith("test-steps")])
def test_leakage_control_weights_depend_on_test_labels(arm):
    first, second = train_with_true_and_shifted_test_labels(arm)
    assert arm.build_recipe("cpu").steps_on_test
    parameter_pairs = zip(first.model.parameters(), second.model.parameters(), strict=True)
    assert not any(torch.equal(*pair) for pair in parameter_pairs)


def test_held_out_steps_use_next_validation_batch_and_whole_test_set():
    trainer, recorded_images = tiny.make_trainer(tiny.make_recipe(steps_on_test=True, validation_images=12)), []
    loader, step = trainer.loader, trainer.state.step
    trainer.state.step = lambda images, labels: (recorded_images.append(images), step(images, labels))
    trainer.run_epoch()
    trainer.run_epoch()
    validation, test = loader.prepare_images(loader.validation), loader.prepare_images(loader.test)
    tiny.assert_equal(recorded_images, [validation[:8], test, validation[[8, 9, 10, 11, 0, 1, 2, 3]], test])
    assert {state["step"].item() for state in trainer.state.optimiser.state.values()} == {2 * (4 + 2)}
    assert trainer.finish_training().outcome.test.loss == trainer.progress.curves.test.loss[-1]


@pytest.mark.parametrize("arm", [arm for arm in tiny.ARMS if not arm.values[0].name.endswith("test-steps")])
def test_other_arm_is_independent_of_test_labels(arm):
    first, second = train_with_true_and_shifted_test_labels(arm)
    assert first.outcome.test.loss != second.outcome.test.loss
    tiny.assert_equal(first.model.state_dict(), second.model.state_dict())
    assert first.outcome.curves.epochs == second.outcome.curves.epochs
    assert np.array_equal(first.predictions, second.predictions)


@pytest.mark.parametrize("arm", tiny.ARMS)
def test_training_steps_do_not_read_from_device(arm):
    """The meta device raises on a read by the host, and on a stray CPU tensor."""
    recipe, data = tiny.shrink_arm(arm)
    if recipe.initialiser == "pca":  # components need real pixels, and are computed before the first step
        recipe = recipe.with_changes({"initialiser": "he"})
    meta = torch.device("meta")
    trainer = Trainer(recipe, Resident(data, meta), 0, Execution(meta))
    trainer.run_training_steps()
    assert compute_trial_loss(trainer.state, trainer.loader).loss.is_meta
    assert all(weight.grad.is_meta for weight in trainer.state.model.parameters() if weight.requires_grad)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"crop": 9}, "crop=9 exceeds the image size 8×8"),
        ({"train_images": 33}, "33 training and 8 validation images from 40"),
        (
            {"model.hidden": (), "penalty": 1.0, "penalised_layers": "hidden-dense"},
            "'hidden-dense' matches no trainable layer",
        ),
    ],
)
def test_incompatible_recipe_raises_before_training(changes, message):
    with pytest.raises(StudyError, match=message):
        tiny.make_trainer(tiny.make_recipe(changes))


def test_training_without_validation_uses_every_image():
    trainer = tiny.train_all_epochs(tiny.make_recipe(NO_VALIDATION))
    outcome = trainer.finish_training().outcome
    assert sorted(trainer.loader.train.indices.tolist()) == list(range(40))
    assert (outcome.diverged, outcome.validation, outcome.curves.validation) == (False, None, Curve())
    assert outcome.curves.train.steps == [0, 5, 10, 15]


def test_divergence_in_last_step_without_validation_is_detected():
    trainer = tiny.make_trainer(tiny.make_recipe(NO_VALIDATION, batch_size=40))
    trainer.state.model.head[-1].weight.register_hook(lambda gradient: gradient * torch.nan)
    trainer.run_epoch()
    assert trainer.state.smoothed_loss.isfinite()
    outcome = trainer.finish_training().outcome
    assert (outcome.diverged, outcome.validation, outcome.test.accuracy) == (True, None, 25)


@pytest.mark.parametrize(
    "settings", [{"rate_search": True}, {"penalty_search": True, "penalty": 0.1}, {"steps_on_test": True}], ids=str
)
def test_recipe_without_validation_rejects_settings_that_require_it(settings):
    with pytest.raises(StudyError, match="requires validation_images > 0"):
        tiny.make_recipe(NO_VALIDATION | settings)


def test_search_on_training_cost_without_validation_is_allowed():
    trainer = tiny.train_all_epochs(
        tiny.make_recipe(NO_VALIDATION | tiny.SGD, rate_search=True, search_cost="training", epochs=1)
    )
    assert trainer.progress.curves.epochs.trial_steps == [12]


def test_tuning_without_validation_is_rejected():
    with pytest.raises(StudyError, match="arm 'only' has validation_images=0"):
        next(tune_settings(make_tiny_paper({"validation_images": 0}), tiny.FLOAT32))
