"""The paper's declared variant arms."""

import pytest

from cnnrepro.reproductions.recurrent_conv.paper import BASE_PAPER
from cnnrepro.reproductions.recurrent_conv.variants import add_variants
from tests.helpers.variant_papers import replace_settings


@pytest.mark.parametrize(("trial_steps", "mnist", "cifar"), [(10, 60 + 270, 30 + 13.5), (40, 60 + 540, 30 + 54)])
def test_same_compute_sgd_gets_the_steps_of_nine_trials_per_epoch(trial_steps, mnist, cifar):
    """An epoch has 20 steps on MNIST and 200 on CIFAR-10, and no trial is longer than one."""
    paper = add_variants(replace_settings(BASE_PAPER, trial_steps=trial_steps))
    epochs = [paper.get_arm(f"{dataset}-sgd-same-compute").build_recipe("cpu").epochs for dataset in ("mnist", "cifar")]
    assert epochs == pytest.approx([mnist, cifar], abs=0.5)


def test_all_images_variant_keeps_the_penalty_per_image():
    paper = add_variants(replace_settings(BASE_PAPER, penalty=2.0))
    assert paper.get_arm("mnist-search-all-images").build_recipe("cpu").penalty / 50_000 == 2 / 1000
    assert paper.get_arm("cifar-search-all-images").build_recipe("cpu").penalty / 40_000 == 2 / 10_000


@pytest.mark.parametrize("arm", ["cifar-search", "cifar-sgd", "cifar-cnn"])
def test_1000_images_variant_keeps_the_penalty_per_image(arm):
    paper = add_variants(BASE_PAPER)
    main, variant = (paper.get_arm(name).build_recipe("cpu") for name in (arm, f"{arm}-1000-images"))
    assert (variant.train_images, variant.penalty / 1000) == (1000, main.penalty / main.train_images)
