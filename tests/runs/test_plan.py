"""Expanding arms and sweeps into runs."""

from dataclasses import replace

import pytest

from cnnrepro.errors import StudyError
from cnnrepro.papers.registry import get_paper
from tests.helpers.processes import PAPER_PATH, plan_test_runs


def test_readings_keyword_selects_every_variant_and_control_arm():
    assert [runs[0].arm for runs in plan_test_runs()] == ["adam", "sgd"]
    arms = [runs[0].arm for runs in plan_test_runs(arms="sgd,readings,high-lr")]
    assert arms == ["sgd", "raises", "allocates", "dies", "prints", "high-lr"]
    paper = get_paper(PAPER_PATH)
    with pytest.raises(StudyError, match="no variants or controls in instrumented"):
        plan_test_runs([replace(paper, arms=paper.arms[:2])], arms="readings")


@pytest.mark.parametrize(
    "overrides",
    [
        ["learning_rate=0.01,.5", "flip=True"],
        ["learning_rate=1e-2,0.5,0.50", "flip=true"],
        "learning_rate=0.01, 0.5 flip=true",
        {"learning_rate": ["1e-2", 0.5], "flip": True},
        "{'learning_rate': [0.01, 0.5], 'flip': true}",
    ],
)
def test_sweep_is_the_product_of_its_values_and_overrides_only_changed_settings(overrides):
    sweep = plan_test_runs(arms="adam", overrides=overrides)
    assert [runs[0].overrides for runs in sweep] == [{"flip": True}, {"learning_rate": 0.5, "flip": True}]
    assert len({run.key for runs in sweep for run in runs}) == 4


@pytest.mark.parametrize(("text", "widths"), [("4,8,8", [(4, 8, 8)]), ("[4,8,8],[2,2,2]", [(4, 8, 8), (2, 2, 2)])])
def test_flat_list_for_a_list_valued_setting_is_one_value(text, widths):
    sweep = plan_test_runs(["pca-init"], arms="corel-he", overrides=f"model.widths={text}")
    assert [runs[0].recipe.model_options["widths"] for runs in sweep] == widths
