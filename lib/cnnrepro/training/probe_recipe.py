"""Shorten a recipe to the few steps that its probe trains. This module does not import torch."""

from cnnrepro.recipe import WARMUP_FIELDS, Recipe, is_callable_reference

# Two epochs, each of a full batch and a partial one.
PROBE_OVERRIDES = {"train_images": 10, "validation_images": 4, "batch_size": 6, "epochs": 2, "trial_steps": 1}
# Of the probe's four steps, these milestones fall in the middle of each epoch, and between the two epochs.
PROBE_MILESTONES = {"milestone_steps": (1, 3), "milestone_epochs": (1,)}
# A warm-up takes the probe's first epoch.
PROBE_WARMUP = {"warmup_steps": 2, "warmup_epochs": 1}


def build_probe_recipe(recipe: Recipe) -> Recipe:
    """Return the recipe that the probe of `recipe` trains, with any milestones and warm-up moved inside its steps."""
    settings = recipe.to_settings()
    milestones = {name: values[: len(settings[name])] for name, values in PROBE_MILESTONES.items()}
    warmup = {name: PROBE_WARMUP[name] for name in WARMUP_FIELDS if settings[name]}
    # Over two epochs, no decay would follow a warm-up, and "linear" would equal "cosine".
    duration = {"epochs": 3} if warmup or recipe.schedule == "linear" else {}
    return recipe.with_changes(PROBE_OVERRIDES | milestones | warmup | duration)


def get_probe_key(recipe: Recipe) -> str:
    """Return a string that is equal for recipes with the same probe."""
    return (recipe if is_callable_reference(recipe.schedule) else build_probe_recipe(recipe)).model_dump_json()
