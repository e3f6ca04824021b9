"""Tests of the tables of default settings, and of the effects of variants and controls."""

from cnnrepro.papers.declaration import Arm, Paper
from cnnrepro.papers.settings import stated
from cnnrepro.recipe import Recipe
from cnnrepro.report import ledger, readings
from tests.helpers.factories import make_record, make_run, store_documents
from tests.helpers.html_text import extract_rows
from tests.helpers.variant_papers import MAIN_ACCURACIES, PAPER, extract_text, open_test_chapter, store_accuracies


def make_arm(name, **values):
    values = {"dataset": "mnist", "model": "plain-cnn", "epochs": 1} | values
    return Arm(name, name, {key: stated(value, "§1") for key, value in values.items()}, 3)


def test_defaults_omit_declared_and_inactive_fields_and_name_their_arms():
    arms = make_arm("a", batch_size=8), make_arm("b", model="torchvision.models:resnet18", schedule="staircase")
    defaults = ledger.group_arms_by_default(Paper("mine", arms))
    expected = {
        ("learning_rate", "0.001"): ["a", "b"],
        ("train_images", "all"): ["a", "b"],
        ("batch_size", "128"): ["b"],
        ("total_decay", "0.1"): ["b"],
        ("initialiser", "he"): ["a"],
        ("initialiser", "keep"): ["b"],
    }
    assert {key: defaults[key] for key in expected} == expected
    assert not {name for name, _ in defaults} & {"dataset", "epochs", "steps", "momentum", "pca_group", "l1_share"}


def test_conditional_and_alternative_fields_are_recipe_fields():
    names = {name for names in ledger.CONDITION_BY_FIELDS for name in names} | ledger.ALTERNATIVE_FIELDS
    assert names <= Recipe.model_fields.keys()


def test_effects_list_each_change_and_omit_interval_below_three_seeds(tmp_path):
    chapter = open_test_chapter(
        store_accuracies(tmp_path, MAIN_ACCURACIES | {"new-flipped": (81, 83, 85), "old-flipped": (71, 72.5)})
    )
    effects = extract_text(ledger.render_effects(chapter))
    expected = (
        "flip no → yes new: +3.00 points +0.52 to +5.48; 3 seeds, shortened to 4 epochs old: +1.50 points 2 seeds"
    )
    assert expected in effects
    assert "Leaky a control steps_on_test no → yes new: not run" in effects
    assert [row for row in extract_rows(ledger.settings(chapter)) if "flip" in row[0]] == [["flip all arms", "no"]]


def test_effect_with_mixed_precisions_has_caveat(tmp_path):
    store_accuracies(tmp_path, MAIN_ACCURACIES | {"new-flipped": (81,)})
    assert "precision" not in extract_text(ledger.render_effects(open_test_chapter(tmp_path)))
    record = make_record(make_run(PAPER, "old-flipped", "cpu", 0), 71)
    environment = record.environment.model_copy(update={"precision": "mixed bfloat16"})
    store_documents(tmp_path, record.model_copy(update={"environment": environment}))
    expected = "runs differ in floating-point precision"
    assert expected in extract_text(ledger.render_effects(open_test_chapter(tmp_path)))
    assert expected in extract_text(readings.under(open_test_chapter(tmp_path), "flipped", "X2"))
