"""Record a run's loss and accuracy curves. The recorded values do not affect training."""

import math

from torch import nn

from cnnrepro.records.outcome import Curve, Curves
from cnnrepro.training.batches import BatchLoader
from cnnrepro.training.evaluation import Evaluation, evaluate_model
from cnnrepro.training.schedules import StepSchedule

CURVE_TRAIN_IMAGE_COUNT = 1000
CURVE_VALIDATION_IMAGE_COUNT = 2000


class CurveRecorder:
    """Evaluates the model at `steps`, and keeps the results on the device until `flush_scores`.

    `split_names` selects the curves. `final_evaluations` has, by split name, each evaluation of a whole split after
    the run's last step.
    """

    def __init__(self, loader: BatchLoader, schedule: StepSchedule) -> None:
        self._loader = loader
        self.steps = {0} | schedule.compute_curve_steps(dense=loader.recipe.dense_curves)
        self.split_names: tuple[str, ...] = ("train", "validation", "test")
        self._test_steps = schedule.compute_test_steps()
        self._last_step = schedule.steps
        self.final_evaluations: dict[str, Evaluation] = {}
        self._pending_evaluations: list[tuple[str, int, Evaluation]] = []

    def evaluate_step(self, model: nn.Module, step: int) -> None:
        """Evaluate `model` on the first training and validation images, and at a test step on the test set."""
        loader = self._loader
        subsets = {"train": loader.train[:CURVE_TRAIN_IMAGE_COUNT]}
        if len(loader.validation):
            subsets["validation"] = loader.validation[:CURVE_VALIDATION_IMAGE_COUNT]
        if step in self._test_steps:
            subsets["test"] = loader.test
        for split_name in filter(subsets.__contains__, self.split_names):
            evaluation = evaluate_model(model, loader.iter_evaluation_batches(subsets[split_name]), loader.execution)
            self._pending_evaluations.append((split_name, step, evaluation))
            if step == self._last_step and len(subsets[split_name]) == len(getattr(loader, split_name)):
                self.final_evaluations[split_name] = evaluation

    def flush_scores(self, curves: Curves) -> None:
        """Copy the pending evaluations to the host, and append those with a finite loss to `curves`."""
        for split_name, step, evaluation in self._pending_evaluations:
            score = evaluation.read_score()
            if math.isfinite(score.loss):
                curve: Curve = getattr(curves, split_name)
                curve.steps.append(step)
                curve.loss.append(score.loss)
                curve.accuracy.append(score.accuracy)
        self._pending_evaluations.clear()
