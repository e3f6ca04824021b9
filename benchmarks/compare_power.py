"""Estimate by simulation how often `cnnrepro compare` passes an unchanged rerun, and the smallest drop it detects.

Each arm's variance, seed count and divergence rate come from a results directory. Each trial samples both the reference
and the rerun, and compares them with the command's own rules.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, median
from typing import Annotated

import numpy as np
import typer

from cnnrepro.analysis.claim_results import ClaimResult, evaluate_claim
from cnnrepro.analysis.intervals import Interval, compute_interval_from_moments
from cnnrepro.analysis.study import Study
from cnnrepro.analysis.verdicts import MIN_SEEDS
from cnnrepro.compare.comparison import build_accuracy_samples, group_by_experiment
from cnnrepro.compare.significance import AccuracySample, Agreement, Experiment, compute_agreements
from cnnrepro.compare.verdict_changes import find_verdict_changes
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY

DETECTION_PROBABILITY = 0.95
ACCURACY_DROP = 5.0  # points, in one CIFAR-10 arm


@dataclass(frozen=True)
class RerunScenario:
    """How the seeds of a simulated rerun relate to those of the reference."""

    title: str
    correlation: float = 0.0  # between two runs of one seed
    seeds: int | None = None  # by default, as many as the reference has


RERUN_SCENARIOS = (
    RerunScenario("independent"),
    RerunScenario("tied seeds", correlation=0.7),
    RerunScenario("one seed", seeds=1),
)


@dataclass(frozen=True)
class PowerEstimate:
    """The results of all simulated trials of one scenario."""

    pass_rate: float  # the fraction of unchanged reruns that pass
    arm_failure_rate: float  # the fraction in which an arm differs
    reversal_rate: float  # the fraction in which a verdict is reversed
    trials: dict[Experiment, list[Agreement]]  # each main arm's comparison in every trial

    def compute_detection_rate(self, experiment: Experiment, accuracy_drop: float) -> float:
        """Return the fraction of trials in which `experiment` would be flagged after losing `accuracy_drop` points."""
        return fmean(threshold < accuracy_drop for threshold in map(_compute_drop_threshold, self.trials[experiment]))

    def compute_min_detectable_drop(self, experiment: Experiment) -> float:
        """Return the smallest accuracy drop that is flagged in `DETECTION_PROBABILITY` of the trials."""
        return float(
            np.quantile(
                list(map(_compute_drop_threshold, self.trials[experiment])), DETECTION_PROBABILITY, method="higher"
            )
        )


def _compute_drop_threshold(agreement: Agreement) -> float:
    """Return the accuracy drop above which this comparison fails. A drop in all seeds does not change the tolerance."""
    if agreement.mean_difference is None or agreement.tolerance is None:
        return math.inf
    return agreement.tolerance + agreement.mean_difference


def simulate_reruns(study: Study, scenario: RerunScenario, trials: int, seed: int = 0) -> PowerEstimate:
    """Simulate `trials` comparisons of `study` with a rerun that differs only by seed noise."""
    rng, observed = np.random.default_rng(seed), build_accuracy_samples(group_by_experiment(study))
    agreements: dict[Experiment, list[Agreement]] = {}
    has_differing_arm, has_reversal = np.zeros((2, trials), bool)
    for trial, arms in enumerate(simulate_agreements(observed, scenario, trials, rng)):
        for experiment, agreement in arms.items():
            if experiment.role == "main" and observed[experiment].accuracies:
                agreements.setdefault(experiment, []).append(agreement)
        has_differing_arm[trial] = any(agreement.outcome == "DIFFERS" for agreement in arms.values())
    for result in study.list_results():
        if len(result.evidence.values) >= MIN_SEEDS:
            has_reversal |= _simulate_verdict_reversals(study, result, scenario, trials, rng)
    pass_rate = fmean(~(has_differing_arm | has_reversal))
    return PowerEstimate(pass_rate, fmean(has_differing_arm), fmean(has_reversal), agreements)


def simulate_agreements(
    observed: Mapping[Experiment, AccuracySample], scenario: RerunScenario, trials: int, rng: np.random.Generator
) -> Iterator[dict[Experiment, Agreement]]:
    """Yield each trial's comparison of every arm, whose true variance and seed count are those in `observed`."""
    deviations = _sample_deviations(observed, trials, rng)
    for trial in range(trials):
        rerun_samples, reference_samples = {}, {}
        for experiment, arm_deviations in deviations.items():
            rerun_samples[experiment], reference_samples[experiment] = _sample_arm(
                observed[experiment], arm_deviations[trial], scenario, rng
            )
        yield compute_agreements(rerun_samples, reference_samples)


def _sample_deviations(
    observed: Mapping[Experiment, AccuracySample], trials: int, rng: np.random.Generator
) -> dict[Experiment, np.ndarray]:
    """Return each arm's standard deviation per trial. An arm with one seed uses that of a random arm on its dataset."""
    deviations = {}
    for experiment, sample in observed.items():
        variances = [
            other_sample.variance
            for other, other_sample in observed.items()
            if other.dataset == experiment.dataset and other_sample.degrees_of_freedom
        ]
        if variances:
            candidates = [sample.variance] if sample.degrees_of_freedom else variances
            deviations[experiment] = np.sqrt(rng.choice(candidates, trials))
    return deviations


def _sample_noise(
    shape: tuple[int, ...], scenario: RerunScenario, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return standard normal noise for the rerun, and for the reference. The last axis of `shape` is the seed."""
    reference_noise, independent_noise = rng.standard_normal((2, *shape))
    rerun_noise = scenario.correlation * reference_noise + math.sqrt(1 - scenario.correlation**2) * independent_noise
    return rerun_noise[..., : scenario.seeds], reference_noise


def _sample_arm(
    observed: AccuracySample, deviation: float, scenario: RerunScenario, rng: np.random.Generator
) -> Iterator[AccuracySample]:
    """Yield an arm's simulated rerun sample, then its simulated reference sample."""
    for noise in _sample_noise((observed.run_count,), scenario, rng):
        diverged_count = int(rng.binomial(len(noise), observed.diverged_count / observed.run_count))
        yield AccuracySample(tuple((deviation * noise[diverged_count:]).tolist()), diverged_count)


def _simulate_verdict_reversals(
    study: Study, observed: ClaimResult, scenario: RerunScenario, trials: int, rng: np.random.Generator
) -> list[bool]:
    """Resample a claim's values, independently of the arms, and return whether each trial's verdict fails `compare`."""
    evidence, paper = observed.evidence, study.get_paper(observed.paper)
    sampled_values = [
        np.mean(evidence.values) + np.std(evidence.values, ddof=1) * noise
        for noise in _sample_noise((trials, len(evidence.values)), scenario, rng)
    ]
    seed_counts = [values.shape[1] for values in sampled_values]
    if min(seed_counts) < MIN_SEEDS:
        return [False] * trials

    def compute_intervals(values: np.ndarray) -> Iterator[Interval]:
        for mean, deviation in zip(values.mean(axis=1).tolist(), values.std(axis=1, ddof=1).tolist(), strict=True):
            yield compute_interval_from_moments(mean, deviation, values.shape[1], evidence.sampling_error)

    def is_reversed(*intervals: Interval) -> bool:
        if max(interval.low for interval in intervals) < min(interval.high for interval in intervals):
            return False  # opposite verdicts need disjoint intervals, and evaluating a claim is slow
        results = (
            evaluate_claim(paper, observed.claim, replace(evidence, seed_count=count, interval=interval, values=()))
            for count, interval in zip(seed_counts, intervals, strict=True)
        )
        return any(not change.exemption_reason for change in find_verdict_changes(*results))

    return list(map(is_reversed, *map(compute_intervals, sampled_values)))


def _format_rows(powers: list[PowerEstimate]) -> Iterator[list[str]]:
    """Yield the cells of each table row, with one column per scenario."""
    yield ["an honest rerun passes", *(f"{power.pass_rate:.1%}" for power in powers)]
    for dataset in sorted({experiment.dataset for experiment in powers[0].trials}):
        arms, title = [arm for arm in powers[0].trials if arm.dataset == dataset], get_dataset_info(dataset).title
        drops = [[power.compute_min_detectable_drop(arm) for arm in arms] for power in powers]
        yield [
            f"smallest shift caught, {title}",
            *(f"{median(arm_drops):.2f} ({max(arm_drops):.2f})" for arm_drops in drops),
        ]
        if dataset == "cifar10":
            rates = [[power.compute_detection_rate(arm, ACCURACY_DROP) for arm in arms] for power in powers]
            yield [
                f"{ACCURACY_DROP:g} points caught, {title}",
                *(f"{median(arm_rates):.1%} ({min(arm_rates):.1%})" for arm_rates in rates),
            ]


def main(results: Annotated[Path, typer.Argument()] = PUBLISHED_RESULTS_DIRECTORY, trials: int = 1000) -> None:
    """Print a Markdown table. A cell gives the median main arm, and in brackets the worst."""
    study = Study(results)
    powers = [simulate_reruns(study, scenario, trials) for scenario in RERUN_SCENARIOS]
    if not powers[0].trials:
        raise typer.BadParameter(f"{results} has no arm with two seeds at cpu or full.")
    for cells in (
        ["rerun", *(scenario.title for scenario in RERUN_SCENARIOS)],
        ["---"] * (len(RERUN_SCENARIOS) + 1),
        *_format_rows(powers),
    ):
        print(f"| {' | '.join(cells)} |")
    worst = max(powers[0].trials, key=lambda arm: powers[0].compute_min_detectable_drop(arm) / arm.margin)
    print(
        f"\nFrom {trials:,} trials. Of the independent reruns, {powers[0].arm_failure_rate:.1%} fail through an arm "
        f"and {powers[0].reversal_rate:.1%} through a reversed verdict. "
        f"For its margin, the noisiest arm is {worst.paper}/{worst.arm} ({worst.duration})."
    )


if __name__ == "__main__":
    typer.run(main)
