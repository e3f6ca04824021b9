"""Declare the variants (readings) of the paper `pca-init`, and its controls: an ablation, and test set leakage."""

from cnnrepro.papers.declaration import Paper
from cnnrepro.papers.readings import HEADLINE_SEEDS, Variant, with_variants
from cnnrepro.papers.settings import assumed, inferred

REPOSITORY = "a public repository that appears to be an author's"
REPOSITORY_REASON = f"as for Corel-1000 in {REPOSITORY}"
PCA_ARMS = ("cifar-pca", "corel-pca")
LEARNING_RATES = {"pca": 1e-4, "gaussian": 1e-5, "he": 5e-4}  # by initialiser
UNTRUNCATED = {"pca_truncation": assumed(None, "the components as they are")}
RESAMPLE_ALL = {"pca_redraw": inferred("all", f"{REPOSITORY_REASON}, but at the scale of our truncation's draw")}
DENSE_KERNELS = {"pca_dense": assumed(True, "a component on every group of maps, at the main arm's unit norm")}
RESCALED_HE = {"pca_norms_only": assumed(True, "our ablation: the PCA kernels' scale, without their directions")}
RANDOM_SPLIT = {"dataset": assumed("corel1000-random", "20 test images of each class, drawn once for all seeds")}
TEST_STEPS = {"steps_on_test": inferred(True, REPOSITORY_REASON)}


def add_variants(paper: Paper) -> Paper:
    """Return `paper` with its variant and control arms and their readings added."""
    recipes = {arm.name: arm.build_recipe("full") for arm in paper.arms}
    # Corel-1000 keeps all its seeds, because its runs are short and its small test set makes the accuracy noisy.
    seeds = {arm.name: arm.cpu_seeds if arm.name.startswith("corel") else HEADLINE_SEEDS for arm in paper.arms}
    main_seeds = {arm.name: arm.cpu_seeds for arm in paper.arms}
    return with_variants(
        paper,
        Variant(
            "untruncated",
            "No truncation",
            "The threshold of §1.2 is not in our copy, and a high one would leave the components as they are.",
            dict.fromkeys(PCA_ARMS, UNTRUNCATED),
            seeds,
        ),
        Variant(
            "draw-alone",
            "Random kernels of the same scale and sparsity",
            f"In {REPOSITORY}, the truncation returns its random draw without the components.",
            dict.fromkeys(PCA_ARMS, RESAMPLE_ALL),
            seeds,
        ),
        Variant(
            "own-rates",
            "A public repository's learning rates",
            f"In {REPOSITORY}, each initialisation has a learning rate of its own.",
            {
                name: {"learning_rate": inferred(LEARNING_RATES[recipe.initialiser], REPOSITORY_REASON)}
                for name, recipe in recipes.items()
            },
            seeds,
        ),
        Variant(
            "dense",
            "Dense kernels in the later layers",
            "The formula of §1.3 is not in our copy, and the text does not say that a kernel is zero outside one group "
            "of feature maps, as ours are.",
            dict.fromkeys(PCA_ARMS, DENSE_KERNELS),
            main_seeds,
        ),
        Variant(
            "random-split",
            "A random split of Corel-1000",
            "§2.1 does not say how the test images are chosen, and the last 20 of a class may differ from the rest.",
            {name: RANDOM_SPLIT for name, recipe in recipes.items() if recipe.dataset == "corel1000"},
            main_seeds,
        ),
        # It is a control because the text does not permit it: as a reading, a lost gain would count against the claim.
        Variant(
            "rescaled-he",
            "He initialisation at the PCA kernels' norms",
            "Each layer has He's random kernels, rescaled to the norm of its PCA kernels, which separates the effect "
            "of the principal components from that of the scale.",
            dict.fromkeys(PCA_ARMS, RESCALED_HE),
            main_seeds,
            role="control",
        ),
        Variant(
            "test-steps",
            "Optimiser steps on the test set",
            f"In {REPOSITORY}, the optimiser also steps on a validation batch and on the whole test set every epoch. "
            "The steps look unintended, its He baseline takes them too, and it may not be the paper's code.",
            dict.fromkeys(PCA_ARMS, TEST_STEPS),
            seeds,
            role="control",
        ),
    )
