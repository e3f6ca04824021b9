"""The paper's declared variant arms."""

import math

import pytest

from cnnrepro.analysis.sensitivity import evaluate_readings
from cnnrepro.analysis.study import Study
from cnnrepro.models import build_model
from cnnrepro.papers.registry import get_paper
from tests.helpers.factories import make_arm_records, make_record, make_run, make_score, store_documents


def test_single_scale_baseline_matches_fusion_size_and_training():
    paper = get_paper("multiscale-fusion")
    fusion, single_scale = (paper.get_arm(name).build_recipe("cpu") for name in ("fusion", "baseline-equal-size"))
    models = (build_model(recipe.model, (3, 32, 32), 10, recipe.model_options) for recipe in (fusion, single_scale))
    parameter_count, single_scale_parameter_count = (
        sum(weight.numel() for weight in model.parameters()) for model in models
    )
    assert single_scale_parameter_count == pytest.approx(parameter_count, rel=0.04)
    assert single_scale.model_dump(exclude={"model_options"}) == fusion.model_dump(exclude={"model_options"})


def test_logged_loss_variant_retests_only_m7_on_the_main_arms(tmp_path):
    paper = get_paper("multiscale-fusion")
    for arm, accuracy, logged_loss in (("fusion", 80, 0.4), ("baseline", 70, 0.1)):
        for record in make_arm_records(arm, [accuracy] * 3, paper=paper):
            record.outcome.curves.epochs.smoothed_loss[-1] = logged_loss
            store_documents(tmp_path, record)
    study = Study(tmp_path, [paper])
    result = study.get_result(paper.name, "M7")
    (variant,) = evaluate_readings(study, result)
    assert (variant.mean, variant.is_one_sided) == (pytest.approx(math.log(0.1 / 0.4)), False)
    (opposing,) = result.robustness.opposing
    assert (opposing.title, opposing.mean, opposing.is_one_sided) == (variant.reading.title, variant.mean, False)
    assert (result.verdict, result.robustness.labels) == ("reproduced", ("sensitive",))
    assert evaluate_readings(study, study.get_result(paper.name, "M6")) == []


def test_logged_loss_of_a_diverged_run_is_at_chance_level():
    measure = get_paper("multiscale-fusion").readings[-1].measures["M7"]
    diverged = make_record(make_run("multiscale-fusion", "fusion"), diverged=True)
    baseline = make_record(make_run("multiscale-fusion", "baseline"))
    baseline.outcome.curves.epochs.smoothed_loss[-1] = 0.5
    assert measure.function(diverged, baseline) == pytest.approx(math.log(0.5 / make_score(10).loss))
