"""The baseline: a conventional eager float32 PyTorch script with the same model, recipe and evaluations.

It trains one seed at a time. book/guide/speed.md calls it "the usual script".
"""

import json
import sys
import time
from collections.abc import Iterable
from copy import deepcopy
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader

from benchmarks.baseline_data import BaselineData, BaselineLoaders, move_batch
from cnnrepro.checks.timing import get_synchronised_time
from cnnrepro.models import build_model
from cnnrepro.recipe import Recipe
from cnnrepro.runs.executors.local import count_cpu_cores
from cnnrepro.training.batches import Batch
from cnnrepro.training.hyperparameters import Hyperparameters
from cnnrepro.training.initialisers import initialise
from cnnrepro.training.online_search import search_hyperparameters
from cnnrepro.training.pca import pca_initialise
from cnnrepro.training.schedules import StepSchedule, compute_learning_rate

WORKER_TRIAL_STEPS = {"cpu": 8, "cuda": 100}
WARM_UP_STEPS = {"cpu": 2, "cuda": 5}


class BaselineReport(NamedTuple):
    """What the script prints after it has trained one seed."""

    accuracy: float
    worker_count: int
    selection_seconds: float  # of the search for `worker_count`, which a user's script would not contain
    seed_seconds: float  # of the training and the evaluations, without start-up and set-up


class BaselineTrainer:
    """Trains one seed of `recipe` with `DataLoader`s of `worker_count` workers each."""

    def __init__(self, recipe: Recipe, data: BaselineData, seed: int, device: torch.device, worker_count: int) -> None:
        torch.manual_seed(seed)
        torch.backends.cudnn.benchmark = True
        self.recipe, self.device = recipe, device
        self.loaders = BaselineLoaders(recipe, data, seed, worker_count, pin_memory=device.type == "cuda")
        self.schedule = StepSchedule.from_recipe(recipe, self.loaders.train_image_count)
        self.hyperparameters = Hyperparameters(
            rate=recipe.learning_rate, penalty=recipe.penalty, penalty_step=recipe.penalty / 2
        )
        template_count = recipe.pca_templates if recipe.initialiser == "pca" else 1
        templates = torch.stack([self.loaders.curves[0].dataset[index][0] for index in range(template_count)])
        _, channels, height, width = templates.shape
        self.model = build_model(recipe.model, (channels, height, width), 10, recipe.model_options)
        if recipe.initialiser != "keep":
            initialise(self.model, "he" if recipe.initialiser == "pca" else recipe.initialiser, seed)
        if recipe.initialiser == "pca":
            pca_initialise(self.model, templates, seed)
        self.model.to(device)
        self.optimiser = self.build_optimiser(self.model, self.hyperparameters.rate, self.hyperparameters.penalty)
        self.moving_average = (
            AveragedModel(self.model, multi_avg_fn=self.update_averages) if recipe.weight_average else None
        )

    @torch.no_grad()
    def update_averages(self, averages: Any, weights: Any, update_count: Any) -> None:
        """Update the moving averages, with the same decay warm-up as `ExponentialMovingAverage`."""
        decay = min(self.recipe.weight_average or 0, (1 + int(update_count)) / (10 + int(update_count)))
        torch._foreach_lerp_(averages, weights, 1 - decay)

    def compute_weight_decay(self, penalty: float) -> float:
        strength = penalty / self.loaders.train_image_count if self.recipe.penalty_per_image else penalty
        return strength + self.recipe.weight_decay

    def build_optimiser(self, model: nn.Module, learning_rate: float, penalty: float) -> torch.optim.Optimizer:
        """Return the recipe's optimiser, with `penalty` as weight decay on the weights but not on the biases."""
        groups: list[dict[str, Any]] = [
            {
                "params": [weight for weight in model.parameters() if weight.ndim > 1],
                "weight_decay": self.compute_weight_decay(penalty),
            },
            {
                "params": [weight for weight in model.parameters() if weight.ndim == 1],
                "weight_decay": self.recipe.weight_decay,
            },
        ]
        return (
            torch.optim.SGD(groups, learning_rate, self.recipe.momentum)
            if self.recipe.optimiser == "sgd"
            else torch.optim.Adam(groups, learning_rate)
        )

    def run_step(self, model: nn.Module, optimiser: torch.optim.Optimizer, batch: Batch) -> None:
        images, labels = move_batch(self.device, batch)
        optimiser.zero_grad()
        functional.cross_entropy(model(images), labels).backward()
        optimiser.step()
        if self.moving_average:
            self.moving_average.update_parameters(model)

    @torch.no_grad()
    def evaluate_model(self, model: nn.Module, loader: Iterable[Batch]) -> tuple[float, float]:
        """Return the mean loss and the accuracy in percent."""
        model.eval()
        loss = correct_count = image_count = 0.0
        for images, labels in (move_batch(self.device, batch) for batch in loader):
            logits = model(images)
            loss += functional.cross_entropy(logits, labels, reduction="sum").item()
            correct_count += (logits.argmax(1) == labels).sum().item()
            image_count += len(labels)
        model.train()
        return loss / image_count, 100 * correct_count / image_count

    def run_trial(self, learning_rate: float, penalty: float) -> float:
        """Return the validation loss of a copy of the model after `recipe.trial_steps` steps."""
        model = deepcopy(self.model)
        optimiser = self.build_optimiser(model, learning_rate, penalty)
        for batch in islice(self.loaders.train, self.recipe.trial_steps):
            self.run_step(model, optimiser, batch)
        return self.evaluate_model(model, self.loaders.trial)[0]

    def compute_accuracies(self, loaders: list[DataLoader[Any]]) -> list[float]:
        return [self.evaluate_model(self.moving_average or self.model, loader)[1] for loader in loaders]

    def run_epoch(self, epoch: int) -> None:
        """Run the searches, training steps and curve evaluations of the zero-based `epoch`."""
        self.hyperparameters.rate = compute_learning_rate(self.recipe, epoch, self.schedule.epochs)
        search_hyperparameters(self.hyperparameters, self.recipe, self.run_trial)
        weight_group, bias_group = self.optimiser.param_groups
        weight_group["lr"] = bias_group["lr"] = self.hyperparameters.rate
        weight_group["weight_decay"] = self.compute_weight_decay(self.hyperparameters.penalty)
        curve_steps = self.schedule.compute_curve_steps(dense=self.recipe.dense_curves)
        test_steps = self.schedule.compute_test_steps()
        for step, batch in zip(self.schedule.get_epoch_steps(epoch), self.loaders.train, strict=False):
            self.run_step(self.model, self.optimiser, batch)
            if step in curve_steps:
                self.compute_accuracies(self.loaders.curves + ([self.loaders.test] if step in test_steps else []))

    def run_training(self) -> float:
        """Train every epoch, and return the final test accuracy."""
        self.compute_accuracies(self.loaders.curves)
        for epoch in range(self.schedule.epochs):
            self.run_epoch(epoch)
        return self.compute_accuracies(self.loaders.final)[0]

    def time_training_steps(self) -> float:
        """Return the seconds that `WORKER_TRIAL_STEPS` training steps take after a warm-up."""
        batches = chain.from_iterable(repeat(self.loaders.train))  # an epoch may have too few
        times = []
        # The first iteration is a warm-up, which also consumes the batches that the workers have prefetched.
        warm_up_steps = WARM_UP_STEPS[self.device.type] + 2 * self.loaders.train.num_workers
        for step_count in (warm_up_steps, WORKER_TRIAL_STEPS[self.device.type]):
            for batch in islice(batches, step_count):
                self.run_step(self.model, self.optimiser, batch)
            times.append(get_synchronised_time(self.device))
        return times[1] - times[0]


def select_worker_count(recipe: Recipe, data: BaselineData, device: torch.device) -> int:
    """Return the `DataLoader` worker count with the fastest training steps."""
    core_count = count_cpu_cores()
    candidate_counts = {0, core_count // 2, core_count - 1, core_count}
    return min(
        candidate_counts, key=lambda count: BaselineTrainer(recipe, data, 0, device, count).time_training_steps()
    )


def main(recipe_json: str) -> BaselineReport:
    """Select the fastest worker count, and train seed 0 with it on the CPU."""
    recipe, device = Recipe.model_validate_json(recipe_json), torch.device("cpu")
    data = BaselineData.from_name(recipe.dataset)
    selection_start = time.perf_counter()
    worker_count = select_worker_count(recipe, data, device)
    selection_seconds = time.perf_counter() - selection_start
    trainer = BaselineTrainer(recipe, data, 0, device, worker_count)
    training_start = time.perf_counter()
    accuracy = trainer.run_training()
    return BaselineReport(accuracy, worker_count, selection_seconds, time.perf_counter() - training_start)


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])._asdict()))
