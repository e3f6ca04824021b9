import subprocess
import sys

import pytest

from cnnrepro.errors import StudyError
from cnnrepro.recipe import Recipe

SETTINGS = {"dataset": "mnist", "model": "plain-cnn", "epochs": 2, "model.widths": (4, 8), "model.dropout": 0.5}
RECIPE = Recipe.from_settings(SETTINGS)


def test_flat_settings_round_trip():
    assert RECIPE.model_options == {"widths": (4, 8), "dropout": 0.5}
    assert Recipe.from_settings(RECIPE.to_settings()) == RECIPE


def test_model_options_keep_their_types_through_json():
    options = {"on": True, "count": 1, "ratio": 1.0, "name": "1", "sizes": (1,), "weights": None}
    options |= {"rates": (0.5, 1.0), "stages": ((1, "M"), (True,)), "block": {"size": 2}}
    recipe = Recipe(dataset="mnist", model="own:network", steps=1, model_options=options)
    assert repr(Recipe.model_validate_json(recipe.model_dump_json()).model_options) == repr(options)


def test_with_changes_replaces_duration_in_epochs_or_steps():
    by_steps = RECIPE.with_changes({"steps": 7})
    assert (by_steps.epochs, by_steps.steps) == (None, 7)
    assert by_steps.with_changes({"epochs": 2}) == RECIPE


def test_with_changes_replaces_warmup_in_epochs_or_steps():
    recipe = RECIPE.with_changes({"warmup_epochs": 1}).with_changes({"warmup_steps": 7})
    assert (recipe.warmup_epochs, recipe.warmup_steps) == (0, 7)


def test_list_callables_includes_dataset_and_excludes_image_directory():
    references = {
        name: f"own:{name}" for name in ("dataset", "model", "optimiser", "schedule", "loss", "batch_transform")
    }
    assert RECIPE.with_changes(references).list_callables() == list(references.values())
    assert RECIPE.with_changes({"dataset": "folder:images"}).list_callables() == []


def test_misspelt_setting_suggests_closest_name():
    with pytest.raises(StudyError, match="Did you mean 'learning_rate'"):
        RECIPE.with_changes({"learnig_rate": 0.1})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"learning_rate": 0}, "learning_rate = 0"),
        ({"learning_rate": float("inf")}, "learning_rate = inf"),
        ({"batch_size": 1}, "batch_size = 1"),
        ({"mixup": True}, "mixup = True: expected a number"),
        ({"l1_share": 1.5}, "l1_share = 1.5"),
        ({"optimiser": "lion"}, "'sgd' or 'adam' or 'adamw' or 'module:callable'"),
        ({"loss": "focal"}, "expected 'module:callable'"),
        ({"loss": "own:loss", "label_smoothing": 0.1}, "only to the built-in loss"),
        ({"warmup_steps": 5, "warmup_epochs": 1}, "not both"),
        ({"warmup_steps": 5, "rate_search": True}, "requires warmup_steps=0"),
        ({"momentum": 0.9}, "momentum"),
        ({"steps": 5}, "either epochs or steps"),
        ({"epochs": None}, "either epochs or steps"),
        ({"rate_search": True, "schedule": "cosine"}, "must be constant"),
        ({"penalty_search": True}, "penalty > 0"),
        ({"pca_redraw": "all", "pca_truncation": None}, "requires a pca_truncation"),
    ],
)
def test_invalid_recipe_raises_with_cause(changes, message):
    with pytest.raises(StudyError, match=message):
        Recipe.from_settings(SETTINGS | changes)


def test_recipe_and_outcome_modules_do_not_import_torch():
    script = "import sys, cnnrepro.recipe, cnnrepro.records.outcome; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
