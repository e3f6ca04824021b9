"""Test whether two samples of test accuracies differ by more than the variation between seeds.

The test is an unpaired moderated t-test: each arm's variance is shrunk towards that of the other arms on its dataset,
with a weight that is estimated from how much those variances differ.

A rerun uses the reference's seeds, so on other hardware the samples are correlated by an unknown amount. Positive
correlation brings the means closer, so ignoring it cannot raise the false-positive rate.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtri, digamma, polygamma, stdtrit
from scipy.stats import fisher_exact

from cnnrepro.analysis.targets import is_greater
from cnnrepro.analysis.verdicts import MIN_SEEDS

# Divided among the arms. The rest of the 5% false-positive rate covers reversed verdicts, and is a safety margin.
FAMILYWISE_ALPHA = 0.03
# These two bound the shrinkage, which would otherwise fail an arm that is far noisier than all the others.
MAX_PRIOR_DEGREES_OF_FREEDOM = 4
MIN_VARIANCE_FRACTION = 0.75  # of the arm's own variance
# Caps the rerun's variance relative to the reference's, so that an unstable rerun cannot widen its own tolerance.
MAX_VARIANCE_RATIO = 5**2


@dataclass(frozen=True)
class Experiment:
    """An arm with one recipe. Two profiles that give it the same recipe are one experiment."""

    paper: str
    arm: str
    role: str
    recipe: str  # the recipe's digest
    duration: str  # such as "30 epochs"
    dataset: str
    margin: float


@dataclass(frozen=True)
class AccuracySample:
    """One experiment's test accuracies over seeds, and its number of diverged runs."""

    accuracies: tuple[float, ...]  # of the runs that did not diverge
    diverged_count: int = 0

    @property
    def run_count(self) -> int:
        return len(self.accuracies) + self.diverged_count

    @property
    def degrees_of_freedom(self) -> int:
        return max(len(self.accuracies) - 1, 0)

    @cached_property
    def mean(self) -> float:
        return fmean(self.accuracies)

    @cached_property
    def variance(self) -> float:
        """The unbiased sample variance, or 0 for fewer than two accuracies."""
        return sum((accuracy - self.mean) ** 2 for accuracy in self.accuracies) / (self.degrees_of_freedom or 1)


@dataclass(frozen=True)
class VarianceEstimate:
    """The typical variance between seeds on a dataset, and how well it predicts the variance of one arm."""

    variance: float
    degrees_of_freedom: float  # its weight as a prior: the more the arms' variances differ, the fewer
    arm_count: int


@dataclass(frozen=True)
class Agreement:
    """The result of testing one experiment's rerun against its reference."""

    rerun: AccuracySample
    reference: AccuracySample
    mean_difference: float | None  # rerun minus reference; None if either has only diverged runs
    tolerance: float | None  # also None if the reference has no variance estimate for the dataset
    has_different_divergence_rate: bool

    @property
    def outcome(self) -> Literal["agrees", "DIFFERS", "cannot tell"]:
        """The result of the test. Two samples in which every run diverged agree."""
        if self.has_different_divergence_rate:
            return "DIFFERS"
        if self.mean_difference is None or self.tolerance is None:
            return "cannot tell" if self.rerun.accuracies or self.reference.accuracies else "agrees"
        if not is_greater(abs(self.mean_difference), self.tolerance):
            return "agrees"
        # With one seed per sample, there is no evidence that the arm's variance is as low as the dataset's prior.
        return "DIFFERS" if self.rerun.degrees_of_freedom or self.reference.degrees_of_freedom else "cannot tell"


def compute_agreements(
    rerun: Mapping[Experiment, AccuracySample], reference: Mapping[Experiment, AccuracySample]
) -> dict[Experiment, Agreement]:
    """Return the agreement of each experiment in both mappings, with a Bonferroni correction over them."""
    shared_experiments = [experiment for experiment in reference if experiment in rerun]
    priors = estimate_dataset_variances(reference)
    agreements = {}
    for experiment in shared_experiments:
        rerun_sample, reference_sample = rerun[experiment], reference[experiment]
        alpha = FAMILYWISE_ALPHA / len(shared_experiments)
        mean_difference: float | None = None
        tolerance: float | None = None
        if rerun_sample.accuracies and reference_sample.accuracies:
            mean_difference = rerun_sample.mean - reference_sample.mean
            if prior := priors.get(experiment.dataset):
                critical_difference = _compute_critical_difference(rerun_sample, reference_sample, prior, alpha)
                tolerance = max(experiment.margin, critical_difference)
        rates_differ = _has_different_divergence_rate(rerun_sample, reference_sample, alpha)
        agreements[experiment] = Agreement(rerun_sample, reference_sample, mean_difference, tolerance, rates_differ)
    return agreements


def estimate_dataset_variances(samples: Mapping[Experiment, AccuracySample]) -> dict[str, VarianceEstimate]:
    """Return the median variance of each dataset's arms, which is robust to one unstable arm."""
    samples_by_dataset = defaultdict(list)
    for experiment, sample in samples.items():
        if sample.degrees_of_freedom:
            samples_by_dataset[experiment.dataset].append(sample)
    return {
        dataset: VarianceEstimate(
            median(map(_compute_median_unbiased_variance, dataset_samples)),
            _estimate_prior_degrees_of_freedom(dataset_samples),
            len(dataset_samples),
        )
        for dataset, dataset_samples in samples_by_dataset.items()
    }


def _estimate_prior_degrees_of_freedom(samples: Sequence[AccuracySample]) -> float:
    """Return the degrees of freedom d of a scaled inverse χ² distribution fitted to the true variances of `samples`.

    The fit matches moments: the logarithm of a χ² variable with d degrees of freedom has variance trigamma(d / 2), so
    the log sample variances vary by that much more than their own degrees of freedom explain.
    """
    varying_samples = [sample for sample in samples if is_greater(sample.variance, 0)]
    if len(varying_samples) < 2:
        return MAX_PRIOR_DEGREES_OF_FREEDOM
    half_degrees = np.array([sample.degrees_of_freedom / 2 for sample in varying_samples])
    log_variances = np.log([sample.variance for sample in varying_samples] * half_degrees) - digamma(half_degrees)
    excess_variance = float(log_variances.var(ddof=1) - polygamma(1, half_degrees).mean())

    def compute_residual(degrees_of_freedom: float) -> float:
        return float(polygamma(1, degrees_of_freedom / 2)) - excess_variance

    if compute_residual(MAX_PRIOR_DEGREES_OF_FREEDOM) >= 0:
        return MAX_PRIOR_DEGREES_OF_FREEDOM
    return float(brentq(compute_residual, 1e-3, MAX_PRIOR_DEGREES_OF_FREEDOM))


def _compute_median_unbiased_variance(sample: AccuracySample) -> float:
    """Return the sample variance, corrected for its skew: with few seeds it usually underestimates."""
    return sample.variance * sample.degrees_of_freedom / float(chdtri(sample.degrees_of_freedom, 0.5))


def _compute_critical_difference(
    rerun: AccuracySample, reference: AccuracySample, prior: VarianceEstimate, alpha: float
) -> float:
    """Return the difference of means that a two-sided pooled t-test rejects at level `alpha`.

    Three seeds estimate an arm's variance poorly, so the dataset's `prior` adds degrees of freedom: at most one for
    each other arm. One seed on each side can never fail the comparison, so there the prior has its maximum weight,
    which reports a large difference as undecided instead of as an agreement.
    """
    capped_variance = min(rerun.variance, MAX_VARIANCE_RATIO * max(reference.variance, prior.variance))
    sum_of_squares = reference.degrees_of_freedom * reference.variance + rerun.degrees_of_freedom * capped_variance
    sample_degrees = reference.degrees_of_freedom + rerun.degrees_of_freedom
    other_arm_count = prior.arm_count - bool(reference.degrees_of_freedom)
    prior_degrees = min(prior.degrees_of_freedom if sample_degrees else MAX_PRIOR_DEGREES_OF_FREEDOM, other_arm_count)
    total_degrees = sample_degrees + prior_degrees
    variance = max(
        MIN_VARIANCE_FRACTION * sum_of_squares / (sample_degrees or 1),
        (sum_of_squares + prior_degrees * prior.variance) / total_degrees,
    )
    standard_error = math.sqrt(variance / len(rerun.accuracies) + variance / len(reference.accuracies))
    return float(stdtrit(total_degrees, 1 - alpha / 2)) * standard_error


def _has_different_divergence_rate(rerun: AccuracySample, reference: AccuracySample, alpha: float) -> bool:
    """Return whether Fisher's exact test finds different divergence rates at level `alpha`.

    Rates of 0 and 1 always differ if `reference` has `MIN_SEEDS` runs: the test has no power on such small samples.
    """
    divergence_rates = {sample.diverged_count / sample.run_count for sample in (rerun, reference)}
    if divergence_rates == {0, 1} and reference.run_count >= MIN_SEEDS:
        return True
    counts = np.array([[sample.diverged_count, len(sample.accuracies)] for sample in (rerun, reference)])
    return len(divergence_rates) > 1 and bool(fisher_exact(counts).pvalue < alpha)
