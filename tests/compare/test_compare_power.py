"""The false-positive rate and power of `compare`, as simulated by `benchmarks/compare_power.py`."""

from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from scipy.stats import norm

from benchmarks import compare_power
from benchmarks.compare_power import RERUN_SCENARIOS, simulate_agreements, simulate_reruns
from cnnrepro.analysis.study import Study
from cnnrepro.compare import significance
from cnnrepro.compare.significance import AccuracySample, Experiment
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY
from tests.helpers.factories import populate_results


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study(populate_results(tmp_path_factory.mktemp("published")))


@pytest.mark.parametrize("scenario", RERUN_SCENARIOS, ids=lambda scenario: scenario.title)
def test_unshifted_reruns_pass_95_percent_and_five_point_drops_are_detected(study, scenario):
    power = simulate_reruns(study, scenario, trials=100)
    detection_rates = [power.compute_detection_rate(arm, 5) for arm in power.trials if arm.dataset == "cifar10"]
    assert power.pass_rate >= 0.95
    assert (min(detection_rates) if scenario.seeds is None else sum(detection_rates) / len(detection_rates)) >= 0.9
    assert all(
        power.compute_detection_rate(arm, 1.001 * power.compute_min_detectable_drop(arm)) >= 0.95
        for arm in power.trials
    )
    assert all(power.compute_detection_rate(arm, 0.5 * arm.margin) < 0.2 for arm in power.trials)


@pytest.mark.slow
def test_unshifted_reruns_of_the_published_study_pass_95_percent():
    """The published arms' variances differ far more than the synthetic ones."""
    assert simulate_reruns(Study(PUBLISHED_RESULTS_DIRECTORY), RERUN_SCENARIOS[0], trials=2000).pass_rate >= 0.95


@pytest.mark.parametrize("arm_count", [20, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.parametrize("scenario", RERUN_SCENARIOS[::2], ids=lambda scenario: scenario.title)
def test_false_positive_rate_is_controlled_when_the_arms_variances_differ(scenario, arm_count):
    """The standard deviations are log-normal, with about the spread of the published CIFAR-10 arms."""
    rng, experiment = np.random.default_rng(0), Experiment("paper", "", "reading", "", "1 epoch", "cifar10", 1.0)
    observed = {
        replace(experiment, arm=str(index)): AccuracySample((-deviation, 0.0, deviation))
        for index, deviation in enumerate(0.6 * np.exp(1.1 * norm.ppf((np.arange(arm_count) + 0.5) / arm_count)))
    }
    trials = simulate_agreements(observed, scenario, 1000, rng)
    assert fmean(any(agreement.outcome == "DIFFERS" for agreement in arms.values()) for arms in trials) <= 0.045


def test_excessive_alpha_lowers_the_simulated_pass_rate(study, monkeypatch):
    monkeypatch.setattr(significance, "FAMILYWISE_ALPHA", 5)
    assert simulate_reruns(study, RERUN_SCENARIOS[0], trials=20).pass_rate < 0.5


def test_command_prints_one_row_per_statistic(study, capsys):
    compare_power.main(study.results_directory, trials=2)
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    assert [len(row) for row in rows] == [4] * 7
