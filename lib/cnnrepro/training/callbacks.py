"""Callbacks that run at the start or end of each epoch. The recipe selects them, and the loop names none."""

from __future__ import annotations

from functools import cache, partial
from typing import TYPE_CHECKING

from cnnrepro.recipe import Recipe
from cnnrepro.seeding import RngDomain
from cnnrepro.training.online_search import search_hyperparameters
from cnnrepro.training.trial_loss import compute_trial_loss

if TYPE_CHECKING:
    from cnnrepro.training.loop import Trainer


class Callback:
    """Hooks into each epoch. A callback keeps its state in `trainer.progress`, which is checkpointed."""

    def on_epoch_start(self, trainer: Trainer) -> int:
        """Adjust the epoch's hyperparameters, and return how many trial steps that took."""
        return 0

    def on_epoch_end(self, trainer: Trainer) -> None:
        """Act after the epoch's last training step, and before its evaluation."""


class OnlineSearchCallback(Callback):
    """Searches for the epoch's learning rate and penalty strength by short trials."""

    def on_epoch_start(self, trainer: Trainer) -> int:
        step_count = min(trainer.recipe.trial_steps, trainer.schedule.steps_per_epoch)
        # The penalty search repeats the rate search's best trial. It counts as the method's cost, but runs once.
        run_cached_trial = cache(partial(run_trial, trainer, step_count=step_count))
        trial_count = search_hyperparameters(trainer.progress.knobs, trainer.recipe, run_cached_trial)
        return trial_count * step_count


class HeldOutStepsCallback(Callback):
    """Trains on a validation batch and on the whole test set: the data leakage that a control arm measures."""

    def on_epoch_end(self, trainer: Trainer) -> None:
        for images, labels in trainer.loader.iter_held_out_batches(trainer.progress.epoch):
            trainer.state.step(images, labels)


def run_trial(trainer: Trainer, learning_rate: float, penalty: float, step_count: int) -> float:
    """Return the search's loss after `step_count` steps with these hyperparameters, and roll those steps back."""
    with trainer.state.rollback_state():
        for images, labels in trainer.start_batches(RngDomain.TRIALS, learning_rate, penalty, step_count):
            trainer.step(images, labels)
        evaluation = compute_trial_loss(trainer.state, trainer.loader)
    return evaluation.read_score().loss


def build_callbacks(recipe: Recipe) -> list[Callback]:
    """Return the callbacks that `recipe` enables, in execution order."""
    callbacks: list[Callback] = []
    if recipe.rate_search or recipe.penalty_search:
        callbacks.append(OnlineSearchCallback())
    if recipe.steps_on_test:
        callbacks.append(HeldOutStepsCallback())
    return callbacks
