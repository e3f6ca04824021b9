"""The t-test and the divergence test between a rerun and its reference."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from cnnrepro.compare.significance import (
    FAMILYWISE_ALPHA,
    AccuracySample,
    Experiment,
    compute_agreements,
    estimate_dataset_variances,
)


def make_experiment(name, dataset="cifar10", margin=0.0):
    return Experiment("paper", name, "main", "recipe", "1 epoch", dataset, margin)


LOW_VARIANCE_SAMPLES = {make_experiment(f"stable-{index}"): AccuracySample((69.6, 70.0, 70.4)) for index in range(10)}


def compute_agreement(rerun, reference, others=LOW_VARIANCE_SAMPLES, margin=0.0):
    """Return the agreement of one experiment, whose reference also has the samples `others`."""
    experiment = make_experiment("tested", margin=margin)
    return compute_agreements({experiment: rerun}, others | {experiment: reference})[experiment]


def test_tolerance_without_prior_matches_students_t_test():
    rerun, reference = (71.0, 72.5, 71.8, 73.0), (70.0, 70.9, 69.5)
    low, high = stats.ttest_ind(rerun, reference).confidence_interval(1 - FAMILYWISE_ALPHA)
    agreement = compute_agreement(
        AccuracySample(rerun),
        AccuracySample(reference),
        others={make_experiment("other", "mnist"): AccuracySample((99.0, 99.1))},
    )
    assert (agreement.mean_difference, agreement.tolerance) == pytest.approx(((low + high) / 2, (high - low) / 2))


def test_tolerance_of_single_seeds_uses_the_dataset_variance():
    prior_variance = 0.4**2 / math.log(2)  # with two degrees of freedom, the median of χ²/2 is ln 2
    expected = stats.t.ppf(1 - FAMILYWISE_ALPHA / 2, 4) * math.sqrt(2 * prior_variance)
    assert compute_agreement(AccuracySample((60.0,)), AccuracySample((61.0,))).tolerance == pytest.approx(expected)
    assert compute_agreement(AccuracySample((60.0,)), AccuracySample((61.0,)), others={}).outcome == "cannot tell"


@pytest.mark.parametrize(
    ("rerun", "reference", "expected"),
    [
        ((60.0,), (61.0,), "agrees"),
        ((30.0,), (61.0,), "cannot tell"),
        ((30.0, 30.5), (61.0,), "DIFFERS"),
        ((30.0,), (61.0, 61.5), "DIFFERS"),
    ],
)
def test_large_difference_between_single_seeds_is_undecided(rerun, reference, expected):
    assert compute_agreement(AccuracySample(rerun), AccuracySample(reference)).outcome == expected


def test_familywise_alpha_is_divided_among_arms():
    experiment = make_experiment("stable-0")
    single_arm = compute_agreements({experiment: LOW_VARIANCE_SAMPLES[experiment]}, LOW_VARIANCE_SAMPLES)
    ten_arms = compute_agreements(LOW_VARIANCE_SAMPLES, LOW_VARIANCE_SAMPLES)
    ratio = stats.t.ppf(1 - FAMILYWISE_ALPHA / 20, 8) / stats.t.ppf(1 - FAMILYWISE_ALPHA / 2, 8)
    assert ten_arms[experiment].tolerance / single_arm[experiment].tolerance == pytest.approx(ratio)


def test_high_variance_arm_uses_its_own_variance_and_leaves_the_prior_unchanged():
    high_variance_sample = AccuracySample((50.0, 55.0, 60.0))
    assert compute_agreement(AccuracySample((56.0, 61.0, 66.0)), high_variance_sample).outcome == "agrees"
    priors = estimate_dataset_variances(LOW_VARIANCE_SAMPLES | {make_experiment("unstable"): high_variance_sample})
    assert priors["cifar10"].variance == estimate_dataset_variances(LOW_VARIANCE_SAMPLES)["cifar10"].variance


@pytest.mark.parametrize("expected_degrees", [0.8, 1.5, 3])
def test_prior_degrees_of_freedom_are_recovered_from_inverse_chi_squared_variances(expected_degrees):
    rng = np.random.default_rng(0)
    samples = {
        make_experiment(str(index)): AccuracySample(tuple(rng.normal(70, variance**0.5, 3 + index % 4).tolist()))
        for index, variance in enumerate(1 / rng.chisquare(expected_degrees, 5000))
    }
    assert estimate_dataset_variances(samples)["cifar10"].degrees_of_freedom == pytest.approx(expected_degrees, rel=0.1)


def test_constant_arm_leaves_the_prior_degrees_of_freedom_unchanged():
    samples = LOW_VARIANCE_SAMPLES | {make_experiment("constant"): AccuracySample((10.1, 10.1, 10.1 + 1e-14))}
    assert estimate_dataset_variances(samples)["cifar10"].degrees_of_freedom == 4


def test_large_difference_between_single_seeds_is_undecided_under_a_weak_prior():
    others = {make_experiment(str(power)): AccuracySample((70, 70 + 4.0**power)) for power in range(-4, 3)}
    assert estimate_dataset_variances(others)["cifar10"].degrees_of_freedom < 1
    assert compute_agreement(AccuracySample((60.0,)), AccuracySample((70.0,)), others).outcome == "cannot tell"


def test_high_variance_rerun_cannot_widen_its_own_tolerance():
    assert (
        compute_agreement(AccuracySample((70.0, 55.0, 40.0)), AccuracySample((69.6, 70.0, 70.4))).outcome == "DIFFERS"
    )


@pytest.mark.parametrize(("accuracy", "expected"), [(99.52, "agrees"), (99.51, "DIFFERS"), (99.73, "DIFFERS")])
def test_tolerance_with_zero_variance_is_the_margin(accuracy, expected):
    assert (
        compute_agreement(AccuracySample((accuracy,) * 3), AccuracySample((99.62,) * 3), others={}, margin=0.1).outcome
        == expected
    )


STABLE_ACCURACIES = (69.6, 70.0, 70.4)


@pytest.mark.parametrize(
    ("rerun", "reference", "expected"),
    [
        (AccuracySample(STABLE_ACCURACIES[:2], 1), AccuracySample(STABLE_ACCURACIES), "agrees"),
        (AccuracySample((65.0, 65.4), 1), AccuracySample(STABLE_ACCURACIES), "DIFFERS"),
        (AccuracySample((), 3), AccuracySample(STABLE_ACCURACIES), "DIFFERS"),
        (AccuracySample((), 1), AccuracySample(STABLE_ACCURACIES), "DIFFERS"),
        (AccuracySample(STABLE_ACCURACIES), AccuracySample((), 3), "DIFFERS"),
        (AccuracySample((), 3), AccuracySample((), 3), "agrees"),
        (AccuracySample((), 1), AccuracySample(STABLE_ACCURACIES[:2], 1), "cannot tell"),
        (AccuracySample((), 1), AccuracySample(STABLE_ACCURACIES[:1]), "cannot tell"),
        (AccuracySample(STABLE_ACCURACIES[:2], 8), AccuracySample(STABLE_ACCURACIES * 3), "DIFFERS"),
    ],
)
def test_diverged_runs_are_counted_and_excluded_from_means(rerun, reference, expected):
    assert compute_agreement(rerun, reference).outcome == expected


ACCURACIES = st.lists(st.integers(1000, 9000).map(lambda hundredths: hundredths / 100), min_size=1, max_size=6)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(ACCURACIES, ACCURACIES, st.floats(-9, 9))
def test_constant_shift_changes_mean_difference_but_not_tolerance(rerun, reference, shift):
    before, after = (
        compute_agreement(AccuracySample(tuple(np.add(rerun, offset))), AccuracySample(tuple(reference)))
        for offset in (0, shift)
    )
    assert (after.mean_difference, after.tolerance) == pytest.approx(
        (before.mean_difference + shift, before.tolerance), abs=1e-6
    )
