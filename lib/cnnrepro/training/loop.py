"""The training loop, which every recipe uses."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel
from torch import Tensor

from cnnrepro.data.resident import Resident
from cnnrepro.global_rng import seed_global_rngs
from cnnrepro.recipe import Recipe
from cnnrepro.records.outcome import Curves
from cnnrepro.seeding import RngDomain, create_rng
from cnnrepro.training.batches import Batch, BatchLoader
from cnnrepro.training.callbacks import build_callbacks
from cnnrepro.training.cuda_graphs import CudaGraphStep
from cnnrepro.training.cuda_streams import yield_to_scheduler
from cnnrepro.training.curve_recorder import CurveRecorder
from cnnrepro.training.execution import Execution
from cnnrepro.training.fallbacks import ExecutionFallbacks
from cnnrepro.training.final_evaluation import TrainingResult, evaluate_final_model
from cnnrepro.training.hyperparameters import Hyperparameters
from cnnrepro.training.model_builder import build_initial_model, set_fast_paths
from cnnrepro.training.schedules import StepSchedule, compute_step_learning_rate
from cnnrepro.training.state import TrainState


class TrainerProgress(BaseModel):
    """The host-side part of a checkpoint. The rest is the tensors of `TrainState`."""

    knobs: Hyperparameters  # this field name is stored in checkpoints
    epoch: int = 0  # the number of completed epochs
    diverged: bool = False
    curves: Curves = Curves()
    seconds: dict[str, float] = {}  # the elapsed time, keyed by phase


class Trainer:
    """Trains one recipe with one seed: call `run_epoch` until `is_done`, then `finish_training`.

    Between epochs, `state_dict` and `load_state_dict` save and restore a checkpoint. If a user's code raises on a tuned
    path, the run restarts on a plainer one.
    """

    def __init__(self, recipe: Recipe, data: Resident, seed: int, execution: Execution) -> None:
        self.recipe, self.seed, self.callbacks = recipe, seed, build_callbacks(recipe)
        self._data, self._fallbacks = data, ExecutionFallbacks(recipe, execution)
        self._fallbacks.call_with_fallback(self._set_up_run)

    def _set_up_run(self) -> None:
        """Build the untrained state for the current execution."""
        recipe, data, seed, execution = self.recipe, self._data, self.seed, self._fallbacks.execution
        hyperparameters = Hyperparameters(
            rate=recipe.learning_rate, penalty=recipe.penalty, penalty_step=recipe.penalty / 2
        )
        self.progress = TrainerProgress(knobs=hyperparameters)
        with self._time_phase("setup"):
            self.loader = BatchLoader(recipe, data, seed, execution)
            self.schedule = StepSchedule.from_recipe(recipe, len(self.loader.train))
            self.curve_recorder = CurveRecorder(self.loader, self.schedule)
            model = build_initial_model(self.loader, seed)
            self.state = TrainState(model, recipe, execution, data.class_count, self.loader.batch_transform)
            self.step: Callable[[Tensor, Tensor], None] = self.state.step
            if execution.graphs:
                with self.state.rollback_state():  # a user's batch transform may have state
                    batch = next(self.loader.iter_training_batches(create_rng(seed, RngDomain.TRIALS), 1))
                self.step = CudaGraphStep(self.state, *batch)

    @property
    def execution(self) -> Execution:
        """The execution that the training steps use, after any fallback."""
        return self.step.execution if isinstance(self.step, CudaGraphStep) else self.state.execution

    @property
    def is_done(self) -> bool:
        return self.progress.diverged or self.progress.epoch == self.schedule.epochs

    def run_epoch(self) -> None:
        """Run the callbacks and steps of the next epoch, then log the epoch or mark the run as diverged."""
        self._fallbacks.call_with_fallback(self._train_epoch, restart=self._set_up_run)

    def _train_epoch(self) -> None:
        progress, hyperparameters = self.progress, self.progress.knobs
        hyperparameters.rate = self._compute_learning_rate(progress.epoch * self.schedule.steps_per_epoch)
        with self._time_phase("search"):
            trial_steps = sum(callback.on_epoch_start(self) for callback in self.callbacks)
        self.run_training_steps()
        if self.state.user_state:
            self.state.validate_parameters()
        self.curve_recorder.flush_scores(progress.curves)
        loss = self.state.smoothed_loss.item()
        # If the epoch's last step made the weights non-finite, `loss` is finite but the curve lacks that step.
        last_step = self.schedule.get_epoch_steps(progress.epoch)[-1]
        curve = progress.curves.validation if self.recipe.validation_images else progress.curves.train
        progress.diverged = not math.isfinite(loss) or last_step not in curve.steps
        if not progress.diverged:
            progress.curves.epochs.append_epoch(hyperparameters.rate, hyperparameters.penalty, loss, trial_steps)
            progress.epoch += 1

    def run_training_steps(self) -> None:
        """Run the epoch's training steps and curve evaluations, without reading from the device."""
        steps = self.schedule.get_epoch_steps(self.progress.epoch)
        if steps[0] == 1:
            self._seed_generators(RngDomain.EVALUATION)
            self._record_curve_point(0)
        hyperparameters = self.progress.knobs
        batches = self.start_batches(RngDomain.BATCHES, hyperparameters.rate, hyperparameters.penalty, len(steps))
        scheduled_rate = self._compute_learning_rate(steps[0] - 1)  # a callback's rate holds until this changes
        with self._time_phase("train"):
            for step, (images, labels) in zip(steps, batches, strict=True):
                if (learning_rate := self._compute_learning_rate(step - 1)) != scheduled_rate:
                    self.state.set_learning_rate(scheduled_rate := learning_rate)
                self.step(images, labels)
                if step == steps[-1]:
                    for callback in self.callbacks:
                        callback.on_epoch_end(self)
                if step in self.curve_recorder.steps:
                    self._record_curve_point(step)

    def finish_training(self) -> TrainingResult:
        """Release the CUDA graph, and return the final model with its scores."""
        # Free the graph before the next run uses this stream, because that also frees the stream's workspace.
        self.step = self.state.step
        with self._time_phase("evaluate"):
            curves, diverged = self.progress.curves, self.progress.diverged
            if self.state.moving_average:
                self.state.moving_average.copy_to_model()
            self._seed_generators(RngDomain.EVALUATION)
            evaluations = self.curve_recorder.final_evaluations
            result = evaluate_final_model(
                self.state.model, self.loader, self.schedule, curves, diverged=diverged, curve_evaluations=evaluations
            )
        set_fast_paths(result.model, Execution(self.loader.execution.device))  # so that a user's hooks see every layer
        return result

    def state_dict(self) -> dict[str, Any]:
        """Return a checkpoint, whose tensors share memory with the live state, or raise `pickle.PicklingError`."""
        return self.state.state_dict() | {"progress": self.progress.model_dump(), "fallback": self._fallbacks.index}

    def load_state_dict(self, checkpoint: dict[str, Any]) -> None:
        """Restore the tensors in place, and the progress, from `checkpoint`."""
        if (fallback_index := checkpoint.get("fallback", 0)) > self._fallbacks.index:
            self._fallbacks.index = fallback_index
            self._set_up_run()
        self.state.load_state_dict(checkpoint)
        self.curve_recorder.final_evaluations.clear()
        self.progress = TrainerProgress.model_validate(checkpoint["progress"])

    def _compute_learning_rate(self, completed_steps: int) -> float:
        return compute_step_learning_rate(self.recipe, self.schedule, completed_steps)

    def start_batches(
        self, rng_domain: RngDomain, learning_rate: float, penalty: float, step_count: int
    ) -> Iterator[Batch]:
        """Set the hyperparameters, seed the global generators for this epoch, and return `step_count` training batches.

        `rng_domain` selects the random stream for shuffling and augmentation, so trials do not use the epoch's order.
        """
        epoch = self.progress.epoch
        strength = penalty / len(self.loader.train) if self.recipe.penalty_per_image else penalty
        self.state.set_hyperparameters(learning_rate, strength)
        self._seed_generators(RngDomain.DROPOUT, epoch)
        return self.loader.iter_training_batches(create_rng(self.seed, rng_domain, epoch), step_count)

    def _seed_generators(self, domain: RngDomain, index: int = 0) -> None:
        # Seeding a GPU that is not initialised costs milliseconds, because torch queues the call with a traceback.
        seed_global_rngs(self.seed, domain, index, host_only=self.loader.execution.device.type == "cpu")

    def _record_curve_point(self, step: int) -> None:
        yield_to_scheduler()
        with self._time_phase("evaluate"), self.state.use_evaluation_model() as model:
            self.curve_recorder.evaluate_step(model, step)

    @contextmanager
    def _time_phase(self, phase: str) -> Iterator[None]:
        """Add the block's elapsed time to `progress.seconds[phase]`, excluding the time of nested phases."""
        seconds = self.progress.seconds
        start, recorded_seconds = time.perf_counter(), sum(seconds.values())
        yield
        yield_to_scheduler()
        nested_seconds = sum(seconds.values()) - recorded_seconds
        seconds[phase] = seconds.get(phase, 0.0) + time.perf_counter() - start - nested_seconds


def train(recipe: Recipe, data: Resident, seed: int, execution: Execution) -> TrainingResult:
    """Train `recipe` to completion, and return the final model, its outcome and its test predictions.

    Nothing is written to disk. The global generators of torch, NumPy and Python are reseeded at each epoch.

    Args:
        recipe: The model, optimiser and other settings.
        data: The dataset, on `execution.device`.
        seed: Determines the validation split, initial weights, batch order, augmentation and dropout masks.
        execution: The device, precision and speed optimisations.
    """
    trainer = Trainer(recipe, data, seed, execution)
    while not trainer.is_done:
        trainer.run_epoch()
    return trainer.finish_training()
