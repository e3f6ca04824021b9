"""Count the computation in a run, and estimate its duration on this machine."""

import time
from collections import defaultdict
from collections.abc import Iterable
from statistics import median
from typing import Literal

import numpy as np
import torch

from cnnrepro.checks.torch_settings import use_thread_count
from cnnrepro.data.catalogue import get_dataset_info, is_user_dataset
from cnnrepro.data.corruption import CORRUPTIONS
from cnnrepro.data.labelled_images import ImageDataset, LabelledImages
from cnnrepro.data.resident import Resident
from cnnrepro.data.splits import compute_split_sizes
from cnnrepro.recipe import Recipe
from cnnrepro.records.documents import compute_digest
from cnnrepro.records.run import Record
from cnnrepro.training.curve_recorder import CURVE_TRAIN_IMAGE_COUNT, CURVE_VALIDATION_IMAGE_COUNT
from cnnrepro.training.environment import get_hardware_name
from cnnrepro.training.execution import Execution
from cnnrepro.training.loop import Trainer
from cnnrepro.training.online_search import LEARNING_RATE_TRIAL_COUNT, PENALTY_TRIAL_COUNT, TRIAL_IMAGE_COUNT
from cnnrepro.training.optimisers import FORWARDED_FIELDS
from cnnrepro.training.schedules import build_schedule

EstimateSource = Literal["recorded", "timed"]

FORWARD_PASSES_PER_STEP = 3  # the backward pass costs about two forward ones
MAX_TIMED_CPU_BATCH_SIZE = 32  # keeps a dry run short, at the cost of a rougher estimate
TIMING_FIELDS = {"dataset", "model", "model_options", "crop", "batch_size"}  # the settings that decide a pass's time
STEP_FIELDS = {"padding", "optimiser", "loss", "mixup", "batch_transform"}  # a timed step needs these too


def _count_trials(recipe: Recipe) -> int:
    """Return the number of online search trials in a run."""
    trials_per_epoch = recipe.rate_search * LEARNING_RATE_TRIAL_COUNT + recipe.penalty_search * PENALTY_TRIAL_COUNT
    return build_schedule(recipe).epochs * trials_per_epoch


def count_steps(recipe: Recipe) -> int:
    """Return the number of optimiser steps in a run, including those of its online search trials."""
    schedule = build_schedule(recipe)
    return schedule.steps + _count_trials(recipe) * min(recipe.trial_steps, schedule.steps_per_epoch)


def count_forward_passes(recipe: Recipe) -> int:
    """Return the cost of a run in single-image forward passes."""
    dataset_info, schedule = get_dataset_info(recipe.dataset), build_schedule(recipe)
    train_count, validation_count = compute_split_sizes(
        dataset_info.train_size, recipe.train_images, recipe.validation_images
    )
    point_count = len(schedule.compute_curve_steps(dense=recipe.dense_curves)) + 1
    images_per_point = min(train_count, CURVE_TRAIN_IMAGE_COUNT) + min(validation_count, CURVE_VALIDATION_IMAGE_COUNT)
    test_evaluation_count = len(schedule.compute_test_steps()) + 1 + recipe.robustness * len(CORRUPTIONS)
    return (
        FORWARD_PASSES_PER_STEP * count_steps(recipe) * recipe.batch_size
        + point_count * images_per_point
        + test_evaluation_count * dataset_info.test_size
        + _count_trials(recipe) * min(validation_count, TRIAL_IMAGE_COUNT)
        + train_count
        + validation_count
    )


class RuntimeEstimator:
    """Estimates a run's duration from records of its network on this hardware, or else by timing a few steps."""

    def __init__(self, records: Iterable[Record], device: torch.device, thread_count: int) -> None:
        """Keep those of `records` that match `device` and, on a CPU, `thread_count`."""
        self.hardware, self._device, self._thread_count = get_hardware_name(device), device, thread_count
        self._records: dict[str, list[Record]] = defaultdict(list)  # by timing key
        self._measured_pass_seconds: dict[str, float] = {}  # by timing key
        # Cloud machines with and without bfloat16 share a name, and differ threefold in speed.
        platform = (self.hardware, device.type, Execution.tuned(device).precision)
        for record in records:
            environment = record.environment
            if (
                (environment.hardware, environment.device, environment.precision) == platform
                and (device.type != "cpu" or environment.threads == thread_count)
                and not record.outcome.diverged
                and not is_user_dataset(record.dataset)  # its images may have changed
            ):
                self._records[_compute_timing_key(record.recipe)].append(record)

    def estimate_seconds(self, recipe: Recipe) -> tuple[float, EstimateSource]:
        """Return the estimated seconds of one run of `recipe`, and the source of the estimate."""
        key = _compute_timing_key(recipe)
        if records := self._records[key]:
            pass_seconds = median(
                sum(record.seconds.values()) / count_forward_passes(record.recipe) for record in records
            )
            return count_forward_passes(recipe) * pass_seconds, "recorded"
        if key not in self._measured_pass_seconds:
            with use_thread_count(self._thread_count):
                self._measured_pass_seconds[key] = self._measure_pass_seconds(recipe)
        return count_forward_passes(recipe) * self._measured_pass_seconds[key], "timed"

    def _measure_pass_seconds(self, recipe: Recipe) -> float:
        """Return the seconds per single-image forward pass, timed on random images so that nothing is downloaded."""
        dataset_info = get_dataset_info(recipe.dataset)
        class_count, (channel_count, *image_size) = len(dataset_info.classes), dataset_info.shape
        max_batch_size = MAX_TIMED_CPU_BATCH_SIZE if self._device.type == "cpu" else recipe.batch_size
        batch_size = min(recipe.batch_size, max_batch_size, dataset_info.train_size - 1)
        settings = recipe.model_dump(include=TIMING_FIELDS | STEP_FIELDS | FORWARDED_FIELDS)
        settings |= {"batch_size": batch_size, "train_images": batch_size, "validation_images": 1}
        rng = np.random.default_rng(0)
        pixels = rng.integers(256, size=(batch_size + 1, *image_size, channel_count), dtype=np.uint8)
        images = LabelledImages(pixels, np.arange(batch_size + 1) % class_count)
        data = Resident(ImageDataset(images, LabelledImages(pixels[:1], images.labels[:1])), self._device)
        short_recipe = Recipe(**settings, initialiser="keep", learning_rate=1e-6, epochs=2)
        trainer = Trainer(short_recipe, data, 0, Execution.tuned(self._device))
        trainer.curve_recorder.split_names = ("validation",)
        trainer.run_epoch()  # a warm-up
        start_time = time.perf_counter()
        trainer.run_epoch()  # one step, and the evaluation of one image
        seconds = time.perf_counter() - start_time
        if trainer.execution.graphs:
            trainer.finish_training()  # releases the CUDA graph before the next one is captured
        return seconds / (FORWARD_PASSES_PER_STEP * batch_size + 1)


def _compute_timing_key(recipe: Recipe) -> str:
    """Return a digest that is equal for recipes whose forward passes take the same time."""
    return compute_digest(recipe.model_dump(mode="json", include=TIMING_FIELDS))
