"""Compute convergence and overfitting steps from a record's learning curves."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.records.outcome import Curve
from cnnrepro.records.run import Record

Metric = Literal["accuracy", "loss"]
SMOOTHING_RADIUS = 2  # points on either side: a window of five
CONVERGENCE_FRACTION = 0.95  # of the worse arm's peak gain over chance


def smooth_curve(curve: Curve, metric: Metric) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return the steps of `curve` and the centred moving average of `metric`, with the window truncated at the ends.

    Step 0 is excluded, because the untrained value would dominate the average.
    """
    steps = np.array(curve.steps, np.int64)
    values = np.array(getattr(curve, metric), np.float64)[steps > 0]
    padded = np.pad([values, np.ones_like(values)], [(0, 0), (SMOOTHING_RADIUS, SMOOTHING_RADIUS)])
    sums, counts = np.sum([padded[:, start : start + len(values)] for start in range(2 * SMOOTHING_RADIUS + 1)], axis=0)
    return steps[steps > 0], sums / counts


def compute_convergence_steps(records: Sequence[Record], metric: Metric = "accuracy") -> list[int]:
    """Return, for each record, the first step at which its smoothed validation curve reaches a common threshold.

    The threshold is `CONVERGENCE_FRACTION` of the lowest peak gain over chance. A run that diverged or never beat
    chance does not affect the threshold, and gets the step count of the longest run, so it never ranks before another.
    """
    curves = [_compute_gain_over_chance(record, metric) for record in records]
    learnt_flags = [
        not record.outcome.diverged and bool((gains > 0).any())
        for record, (_, gains) in zip(records, curves, strict=True)
    ]
    peak_gains = [gains.max() for (_, gains), has_learnt in zip(curves, learnt_flags, strict=True) if has_learnt]
    max_steps = max(record.outcome.steps for record in records)
    return [
        int(steps[np.argmax(gains >= CONVERGENCE_FRACTION * min(peak_gains))]) if has_learnt else max_steps
        for (steps, gains), has_learnt in zip(curves, learnt_flags, strict=True)
    ]


def _compute_gain_over_chance(record: Record, metric: Metric) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return the steps, and the improvement of the smoothed validation `metric` over a uniform prediction."""
    class_count = len(get_dataset_info(record.dataset).classes)
    steps, values = smooth_curve(record.outcome.get_validation_curve(), metric)
    return steps, values - 100 / class_count if metric == "accuracy" else math.log(class_count) - values


def compute_overfitting_step(record: Record) -> int:
    """Return the step that minimises the smoothed validation loss, or the planned step count if the run diverged."""
    if record.outcome.diverged:
        return record.outcome.steps
    steps, loss = smooth_curve(record.outcome.get_validation_curve(), "loss")
    return int(steps[loss.argmin()])


def get_accuracy_at_epoch(record: Record, epoch: int, split: Literal["train", "validation", "test"]) -> float | None:
    """Return the accuracy on `split` at the end of `epoch`, or None if the curve has no point at that step."""
    curve: Curve = getattr(record.outcome.curves, split)
    return dict(zip(curve.steps, curve.accuracy, strict=True)).get(epoch * record.outcome.steps_per_epoch)
