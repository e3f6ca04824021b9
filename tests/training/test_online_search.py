"""Tests of the learning-rate and penalty search, on analytic cost functions."""

import math

import pytest

from cnnrepro.training.hyperparameters import Hyperparameters
from cnnrepro.training.online_search import (
    LEARNING_RATE_RANGE,
    LEARNING_RATE_TRIAL_COUNT,
    PENALTY_TRIAL_COUNT,
    search_hyperparameters,
)
from tests.helpers import tiny


def test_search_selects_learning_rate_in_log_space_then_penalty():
    hyperparameters, trial_points = Hyperparameters(rate=1, penalty=2, penalty_step=1), []
    trial_count = search_hyperparameters(
        hyperparameters,
        tiny.make_recipe(tiny.SEARCHES),
        lambda *point: trial_points.append(point) or math.log(point[0] / 0.01) ** 2 - point[1],
    )
    assert hyperparameters.rate == pytest.approx(0.01, rel=0.4)
    assert (hyperparameters.penalty, hyperparameters.penalty_step) == (3, 2)
    assert trial_points[LEARNING_RATE_TRIAL_COUNT:] == [
        (hyperparameters.rate, 2),
        (hyperparameters.rate, 3),
        (hyperparameters.rate, 1),
    ]
    assert trial_count == len(trial_points) == LEARNING_RATE_TRIAL_COUNT + PENALTY_TRIAL_COUNT


def test_search_with_diverging_trials_lowers_learning_rate():
    hyperparameters, limit = Hyperparameters(rate=1, penalty=2, penalty_step=1), 5 * LEARNING_RATE_RANGE[0]
    search_hyperparameters(
        hyperparameters, tiny.make_recipe(tiny.SEARCHES), lambda rate, _: math.nan if rate > limit else 1 - rate
    )
    assert LEARNING_RATE_RANGE[0] < hyperparameters.rate <= limit


def test_carried_interval_shrinks_once_per_epoch_and_excludes_discarded_rates():
    """In log10, [-3, 0] has the interior points -1.8541 and -1.1459; then [-1.8541, 0], then [-1.8541, -0.7082]."""
    recipe = tiny.make_recipe(rate_search=True, rate_search_interval="carry")
    hyperparameters, log_rates = Hyperparameters(rate=1, penalty=0, penalty_step=0), []
    for cost in (lambda rate, _: -rate, lambda rate, _: rate, lambda *_: math.nan):
        assert search_hyperparameters(hyperparameters, recipe, cost) == 2
        log_rates.append(math.log10(hyperparameters.rate))
    assert log_rates == pytest.approx([-1.1459, -1.1459, -1.4164], abs=1e-4)
    assert [bound / math.log(10) for bound in hyperparameters.log_rate_interval] == pytest.approx(
        [-1.8541, -1.1459], abs=1e-4
    )


def test_carried_interval_survives_trials_and_checkpoints():
    recipe = tiny.make_recipe(tiny.FEATURE_SETTINGS["carried"])
    trainer, resumed = tiny.train_all_epochs(recipe), tiny.train_with_resumption(recipe)
    low, high = resumed.progress.knobs.log_rate_interval
    assert high - low == pytest.approx(math.log(1000) * 0.618034**recipe.epochs, rel=1e-5)
    assert resumed.progress.knobs == trainer.progress.knobs
    tiny.assert_equal(resumed.state.list_tensors(), trainer.state.list_tensors())
