"""Evaluate a run's final model on every split, and build its outcome."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import nn

from cnnrepro.data.corruption import CORRUPTIONS
from cnnrepro.models.third_party import is_third_party_model
from cnnrepro.records.outcome import Curves, Outcome, Score
from cnnrepro.training.batches import BatchLoader
from cnnrepro.training.evaluation import Evaluation, evaluate_model
from cnnrepro.training.model_builder import build_final_model
from cnnrepro.training.schedules import StepSchedule


@dataclass(frozen=True)
class TrainingResult:
    """The final model, its scores and curves, and its predicted class for each test image."""

    model: nn.Module
    outcome: Outcome
    predictions: NDArray[np.int64]


def evaluate_final_model(
    model: nn.Module,
    loader: BatchLoader,
    schedule: StepSchedule,
    curves: Curves,
    *,
    diverged: bool,
    curve_evaluations: Mapping[str, Evaluation],
) -> TrainingResult:
    """Score the final model on each split, and on the corrupted test sets if `recipe.robustness` is set.

    If `diverged`, nothing is evaluated: every score is chance level, and every prediction is class 0.
    `curve_evaluations` has earlier evaluations of `model` by split name. They are reused if they must give the same
    result: the readout is not replaced, and no user's code runs, apart from a network of torchvision or timm.
    """
    corruptions = CORRUPTIONS if loader.recipe.robustness else {}
    split_names = ("train", "validation", "test") if len(loader.validation) else ("train", "test")
    batches_by_name = {name: loader.iter_evaluation_batches(getattr(loader, name)) for name in split_names}
    for name, corruption in corruptions.items():
        batches_by_name[name] = loader.iter_evaluation_batches(loader.test, corruption)
    if diverged:
        scores = dict.fromkeys(
            batches_by_name, Score(loss=math.log(loader.class_count), accuracy=100 / loader.class_count)
        )
        predictions = np.zeros(len(loader.test), np.int64)
    else:
        final_model = build_final_model(model, loader)
        is_reusable = final_model is model and all(map(is_third_party_model, loader.recipe.list_callables()))
        model, evaluations = final_model, dict(curve_evaluations) if is_reusable else {}
        for name, batches in batches_by_name.items():
            if name not in evaluations:
                evaluations[name] = evaluate_model(model, batches, loader.execution)
        scores = {name: evaluation.read_score() for name, evaluation in evaluations.items()}
        predictions = evaluations["test"].predictions.cpu().numpy()
    outcome = Outcome(
        diverged=diverged,
        steps=schedule.steps,
        steps_per_epoch=schedule.steps_per_epoch,
        parameters=sum(weight.numel() for weight in model.parameters()),
        train=scores["train"],
        validation=scores.get("validation"),
        test=scores["test"],
        corrupted={name: scores[name] for name in corruptions},
        curves=curves,
    )
    return TrainingResult(model, outcome, predictions)
