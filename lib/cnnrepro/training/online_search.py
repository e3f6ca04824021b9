"""Search for the learning rate and penalty strength during training, by short trials that are rolled back."""

import math
from collections.abc import Callable

from cnnrepro.recipe import Recipe
from cnnrepro.training.hyperparameters import Hyperparameters
from cnnrepro.training.searches import CostFunction, advance_and_retreat, golden_section, shrink_interval

LEARNING_RATE_RANGE = (1e-3, 1.0)
LOG_RATE_RANGE = (math.log(LEARNING_RATE_RANGE[0]), math.log(LEARNING_RATE_RANGE[1]))
LEARNING_RATE_TRIAL_COUNT = 6  # of a search that restarts; a carried interval takes 2
PENALTY_TRIAL_COUNT = 3  # λ and λ ± h; one fewer while λ is 0
TRIAL_IMAGE_COUNT = 1000
TrialFunction = Callable[[float, float], float]  # (learning rate, penalty) -> the loss after a few steps


def search_learning_rate(cost: CostFunction) -> float:
    """Return the learning rate of lowest `cost` in `LEARNING_RATE_RANGE`, by golden-section search in log space."""
    low, high = LOG_RATE_RANGE
    return math.exp(golden_section(lambda log_rate: cost(math.exp(log_rate)), low, high, LEARNING_RATE_TRIAL_COUNT))


def compute_min_searched_learning_rate() -> float:
    """Return the lowest learning rate that the search can select: its result for an increasing cost."""
    return search_learning_rate(lambda rate: rate)


def search_hyperparameters(hyperparameters: Hyperparameters, recipe: Recipe, run_trial: TrialFunction) -> int:
    """Update `hyperparameters` in place by the searches that `recipe` enables, and return the trial count.

    The learning rate is searched first. A trial with a non-finite loss has an infinite cost.
    """
    trial_count = 0

    def compute_cost(learning_rate: float, penalty: float) -> float:
        nonlocal trial_count
        trial_count += 1
        loss = run_trial(learning_rate, penalty)
        return loss if math.isfinite(loss) else math.inf

    if recipe.rate_search and recipe.rate_search_interval == "carry":
        log_rate, hyperparameters.log_rate_interval = shrink_interval(
            lambda candidate: compute_cost(math.exp(candidate), hyperparameters.penalty),
            *(hyperparameters.log_rate_interval or LOG_RATE_RANGE),
        )
        hyperparameters.rate = math.exp(log_rate)
    elif recipe.rate_search:
        hyperparameters.rate = search_learning_rate(
            lambda learning_rate: compute_cost(learning_rate, hyperparameters.penalty)
        )
    if recipe.penalty_search:
        hyperparameters.penalty, hyperparameters.penalty_step = advance_and_retreat(
            lambda penalty: compute_cost(hyperparameters.rate, penalty),
            hyperparameters.penalty,
            hyperparameters.penalty_step,
        )
    return trial_count
