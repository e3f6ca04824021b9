"""The published records, checked against the current declarations."""

import inspect
from pathlib import Path
from statistics import fmean

from cnnrepro import load_records
from cnnrepro.analysis import measures
from cnnrepro.analysis.sensitivity import evaluate_named_variant, evaluate_readings
from cnnrepro.analysis.study import Study
from cnnrepro.papers.registry import get_paper
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY
from cnnrepro.records.derived import TuningRecord
from cnnrepro.records.store import Store
from cnnrepro.report import overview, readme
from cnnrepro.report.rendering import formatting
from cnnrepro.report.rendering.robustness_text import format_robustness

PINNED_KEYS_PATH = Path(__file__).parents[1] / "published_keys.txt"  # paper, arm, profile and the key of seed 0


def test_load_records_signature_is_inspectable():
    assert list(inspect.signature(load_records).parameters) == ["folder"]


def test_published_keys_equal_the_pinned_keys():
    """If a key changed, users' records of that arm would no longer be counted."""
    pinned_keys = {tuple(line.split()) for line in PINNED_KEYS_PATH.read_text().splitlines()}
    records = load_records(PUBLISHED_RESULTS_DIRECTORY)
    assert pinned_keys == {
        (record.paper, record.arm, record.profile, record.key) for record in records if record.seed == 0
    }
    for name, arm, profile, key in pinned_keys:
        paper = get_paper(name)
        assert paper.build_run(paper.get_arm(arm), profile, 0).key == key


def test_wide_augmented_variant_compares_networks_of_equal_width():
    study = Study(PUBLISHED_RESULTS_DIRECTORY)
    variants = evaluate_readings(study, study.get_result("multiscale-fusion", "M5"))
    (variant,) = (candidate for candidate in variants if candidate.reading.name == "wide-augmented")
    assert variant.result.claim.arms == ("fusion-wide-augmented", "baseline-equal-size-wide-augmented")
    assert variant.result.evidence.profile == "full"


def test_front_page_and_readme_qualify_m1_and_f6():
    study = Study(PUBLISHED_RESULTS_DIRECTORY)
    wide_accuracy = fmean(
        record.test_accuracy for record in study.records("multiscale-fusion", "fusion-wide-augmented", "full")
    )
    for entries in (overview.papers(study).markup.split("<tr>"), readme.format_results_block(study).splitlines()):
        (m1_entry,) = (entry for entry in entries if "exceeds 90% on CIFAR-10" in entry)
        (f6_entry,) = (entry for entry in entries if "LeNet-5_2 beats LeNet-5" in entry)
        assert f"gives {formatting.format_number(wide_accuracy)}%" in m1_entry
        assert ("23 points" in f6_entry, "+1.50 points" in f6_entry) == (True, True)


def test_known_confounds_are_reported_with_their_numbers():
    study = Study(PUBLISHED_RESULTS_DIRECTORY)
    for paper, claim, expected in (
        ("multiscale-fusion", "M5", "for the ablation “Single-scale network of nearly equal size”."),
        ("pca-init", "P4", "for the ablation “He initialisation at the PCA kernels' norms”."),
    ):
        text = format_robustness(study.get_result(paper, claim))
        assert ("confounded" in text, expected in text) == (True, True)


def test_caveats_that_cite_our_runs_agree_with_the_published_records():
    study = Study(PUBLISHED_RESULTS_DIRECTORY)

    def evaluate_variant(paper, claim, name):
        return evaluate_named_variant(study, study.get_result(paper, claim), name).result

    assert study.compute_evidence("factorized-lenet", measures.accuracy_gain("lenet5-2", "lenet5"), "cpu").measured < 0
    assert 68.2 < evaluate_variant("factorized-lenet", "F8", "dense-penalty").evidence.measured < 70.2
    logged_loss = evaluate_variant("multiscale-fusion", "M7", "logged-loss")
    assert (logged_loss.verdict, logged_loss.size_verdict) == ("reproduced", "inconclusive")
    clean_gain, corrupted_gain = (study.get_result("multiscale-fusion", claim).evidence for claim in ("M5", "M9"))
    assert corrupted_gain.interval.high < clean_gain.interval.low
    for name in ("solved", "no-norm"):
        assert 99.4 < evaluate_variant("asymmetric-elm", "A1", name).evidence.measured < 99.52
    assert -0.12 < evaluate_variant("asymmetric-elm", "A3", "solved").evidence.measured < -0.1


def test_tuned_settings_equal_the_best_values_of_their_trials():
    tuning_records = Store(PUBLISHED_RESULTS_DIRECTORY).load_documents("tuning", TuningRecord).values()
    assert tuning_records
    for tuning_record in tuning_records:
        for arm in map(get_paper(tuning_record.paper).get_arm, tuning_record.arms):
            value = arm.build_recipe("full").to_settings()[tuning_record.setting]
            assert value == tuning_record.best_value, (arm.name, tuning_record.setting)
