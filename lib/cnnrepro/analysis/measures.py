"""Factories of the `PerSeed` measures that claims use.

In a comparison, `arm` is the arm that the claim favours and `other` is its baseline, so a positive value supports it.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

from cnnrepro.analysis.claims import INDEX_GAIN, LOG_RATIO, NATS, PERCENT, POINTS, PerSeed
from cnnrepro.analysis.curves import Metric, compute_convergence_steps, compute_overfitting_step
from cnnrepro.records.run import Record

MIN_LOSS = 1e-7  # float32 rounds a smaller cross-entropy to 0, which has no logarithm


def compute_overfitting_gap(record: Record) -> float:
    """Return training accuracy minus test accuracy, in percentage points."""
    return record.outcome.train.accuracy - record.test_accuracy


def compute_generalisation_index(record: Record) -> float:
    """Return |test accuracy − training accuracy| / training accuracy."""
    return abs(compute_overfitting_gap(record)) / record.outcome.train.accuracy


def compute_corrupted_accuracy(record: Record) -> float:
    """Return the mean test accuracy over the noise and blur corruptions."""
    if record.outcome.diverged:
        return record.test_accuracy  # chance level
    return fmean(score.accuracy for score in record.outcome.corrupted.values())


def accuracy(arm: str) -> PerSeed:
    """Return the measure of the test accuracy of `arm`, in percent."""
    return PerSeed((arm,), lambda record: record.test_accuracy, PERCENT, "Test accuracy.", test_accuracy=True)


def train_accuracy(arm: str) -> PerSeed:
    """Return the measure of the training accuracy of `arm`, in percent."""
    return PerSeed((arm,), lambda record: record.outcome.train.accuracy, PERCENT, "Training accuracy.")


def validation_loss(arm: str) -> PerSeed:
    """Return the measure of the final validation cross-entropy of `arm`, in nats."""
    return PerSeed((arm,), _get_validation_loss, NATS, "Final validation cross-entropy.")


def accuracy_gain(*arms: str) -> PerSeed:
    """Return the measure of the first arm's test accuracy minus the second's.

    With more than two `arms`, the value is the minimum gain of an arm over the next.
    """

    def compute_min_gain(*records: Record) -> float:
        return min(first.test_accuracy - second.test_accuracy for first, second in pairwise(records))

    gains = "; ".join(f"{first} minus {second}" for first, second in pairwise(arms))
    description = f"Test accuracy: {gains}{' (the smaller of these gains)' if len(arms) > 2 else ''}."
    return PerSeed(arms, compute_min_gain, POINTS, description, test_accuracy=True)


def train_accuracy_gain(arm: str, other: str) -> PerSeed:
    """Return the measure of the training accuracy of `arm` minus that of `other`."""
    return _build_difference_measure(
        arm, other, lambda record: record.outcome.train.accuracy, POINTS, "Training accuracy"
    )


def robustness_gain(arm: str, other: str) -> PerSeed:
    """Return the measure of the mean accuracy on corrupted test images of `arm` minus that of `other`."""
    return _build_difference_measure(
        arm, other, compute_corrupted_accuracy, POINTS, "Mean test accuracy under noise and blur"
    )


def smaller_gap(arm: str, other: str) -> PerSeed:
    """Return the measure of the overfitting gap of `other` minus that of `arm`."""
    reduction = _build_reduction_measure(
        arm, other, compute_overfitting_gap, POINTS, "The gap between training and test accuracy"
    )
    return replace(reduction, test_accuracy=True, overfitting_gap=True)


def lower_index(arm: str, other: str) -> PerSeed:
    """Return the measure of the generalisation index of `other` minus that of `arm`."""
    reduction = _build_reduction_measure(
        arm, other, compute_generalisation_index, INDEX_GAIN, "Generalisation index, |test − train| / train"
    )
    return replace(reduction, overfitting_gap=True)


def lower_train_loss(arm: str, other: str) -> PerSeed:
    """Return the measure of log(training loss of `other` / training loss of `arm`)."""
    return _build_log_ratio_measure(
        arm, (other,), lambda record: max(record.outcome.train.loss, MIN_LOSS), "Training loss"
    )


def lower_logged_loss(arm: str, other: str) -> PerSeed:
    """Return the measure of log(logged loss of `other` / logged loss of `arm`), at the end of training.

    The logged loss is the moving average of the training batches' loss, with dropout and augmentation active.
    """
    return _build_log_ratio_measure(arm, (other,), _get_logged_loss, "Logged training loss")


def lower_validation_loss(arm: str, *others: str) -> PerSeed:
    """Return the measure of log(lowest validation loss among `others` / validation loss of `arm`)."""
    return _build_log_ratio_measure(
        arm, others, lambda record: max(_get_validation_loss(record), MIN_LOSS), "Validation loss"
    )


def earlier_overfitting(arm: str, other: str) -> PerSeed:
    """Return the measure of log(overfitting step of `other` / overfitting step of `arm`)."""
    return _build_log_ratio_measure(
        arm, (other,), compute_overfitting_step, "Step of the lowest smoothed validation loss"
    )


def fewer_steps(arm: str, other: str, metric: Metric = "accuracy") -> PerSeed:
    """Return the measure of log(convergence step of `other` / convergence step of `arm`) on the validation `metric`."""

    def compute_log_ratio(*records: Record) -> float:
        steps, other_steps = compute_convergence_steps(records, metric)
        return math.log(other_steps / steps)

    description = f"Steps until the smoothed validation {metric} converges: {other} divided by {arm}."
    return PerSeed((arm, other), compute_log_ratio, LOG_RATIO, description)


def _get_logged_loss(record: Record) -> float:
    outcome = record.outcome  # a diverged run's log ends early, and its `train` score is at chance level
    return max(outcome.train.loss if outcome.diverged else outcome.curves.epochs.smoothed_loss[-1], MIN_LOSS)


def _get_validation_loss(record: Record) -> float:
    return record.outcome.get_validation_score().loss


def _build_difference_measure(
    arm: str, other: str, get_value: Callable[[Record], float], unit: str, name: str
) -> PerSeed:
    """Return the measure of `get_value` for `arm` minus `get_value` for `other`."""
    return PerSeed(
        (arm, other),
        lambda record, other_record: get_value(record) - get_value(other_record),
        unit,
        f"{name}: {arm} minus {other}.",
    )


def _build_reduction_measure(
    arm: str, other: str, get_value: Callable[[Record], float], unit: str, name: str
) -> PerSeed:
    """Return the measure of `get_value` for `other` minus `get_value` for `arm`."""
    return PerSeed(
        (arm, other),
        lambda record, other_record: get_value(other_record) - get_value(record),
        unit,
        f"{name}: {other} minus {arm}.",
    )


def _build_log_ratio_measure(
    arm: str, others: tuple[str, ...], get_value: Callable[[Record], float], name: str
) -> PerSeed:
    """Return a log-ratio measure that is positive if `get_value` is lower for `arm` than for all `others`."""

    def compute_log_ratio(record: Record, *baseline_records: Record) -> float:
        return math.log(min(map(get_value, baseline_records)) / get_value(record))

    baseline_label = others[0] if len(others) == 1 else f"the lower of {' and '.join(others)}"
    return PerSeed((arm, *others), compute_log_ratio, LOG_RATIO, f"{name}: {baseline_label} divided by {arm}.")
