"""Declare the variants (readings) of the paper `recurrent-conv`."""

from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.papers.declaration import Arm, Paper
from cnnrepro.papers.readings import Variant, with_variants
from cnnrepro.papers.settings import Setting, assumed, inferred, stated
from cnnrepro.training.online_search import LEARNING_RATE_TRIAL_COUNT, PENALTY_TRIAL_COUNT
from cnnrepro.training.schedules import StepSchedule

PLAIN_ARM_BY_SEARCH_ARM = {"mnist-search": "mnist-sgd", "cifar-search": "cifar-sgd"}
SIGMOID = {"model.sigmoid": inferred(True, "the only unit that the text writes out, in §1.1")}
TRAINING_LOSS_SEARCH = {"search_cost": inferred("training", "§3.1 compares values of the cost that §2.2 defines")}
MNIST_ARMS = ("mnist-search", "mnist-sgd", "mnist-cnn")
CIFAR_ARMS = ("cifar-search", "cifar-sgd", "cifar-cnn")
SEARCH_ARMS = ("mnist-search", "mnist-cnn", "cifar-search", "cifar-cnn")
CARRIED_INTERVAL = {
    "rate_search_interval": inferred("carry", "§3.2 keeps shrinking the interval, and §3.1 iterates once an epoch")
}
NINE_KERNELS = {"model.width": inferred(9, "§4.3's only kernel count, given for its Figure 4")}


def _build_few_images_settings(mnist_arm: Arm) -> dict[str, Setting]:
    """Return the settings that train on 1,000 CIFAR-10 images, with the duration and the penalty of `mnist_arm`."""
    recipe = mnist_arm.build_recipe("full")
    return {
        "train_images": stated(1000, "§4.2"),
        "epochs": assumed(recipe.epochs, "as for the 1,000 MNIST images"),
        "penalty": assumed(recipe.penalty, "λ/n starts where the main arm's does"),
    }


def _build_all_images_settings(arm: Arm) -> dict[str, Setting]:
    """Return the settings that train `arm` on all non-validation images, with the same initial penalty per image."""
    recipe = arm.build_recipe("full")
    size_ratio = (get_dataset_info(recipe.dataset).train_size - recipe.validation_images) / (recipe.train_images or 0)
    return {
        "train_images": assumed(None, "all that the validation set leaves"),
        "epochs": assumed(10, "more steps than the main arm takes"),
        "penalty": assumed(recipe.penalty * size_ratio, "λ/n starts where the main arm's does"),
    }


def _build_same_compute_settings(search_arm: Arm) -> dict[str, Setting]:
    """Return the settings that give plain SGD as many steps as `search_arm` takes, including its trials."""
    recipe = search_arm.build_recipe("full")
    schedule = StepSchedule.from_recipe(recipe, recipe.train_images or 0)
    trial_steps = (
        schedule.epochs
        * (LEARNING_RATE_TRIAL_COUNT + PENALTY_TRIAL_COUNT)
        * min(recipe.trial_steps, schedule.steps_per_epoch)
    )
    epochs = round((schedule.steps + trial_steps) / schedule.steps_per_epoch)
    return {"epochs": assumed(epochs, "as many steps as SGD with search takes, with its trials")}


def add_variants(paper: Paper) -> Paper:
    """Return `paper` with its variant arms and readings added."""
    main_seeds = {arm.name: arm.cpu_seeds for arm in paper.arms}
    return with_variants(
        paper,
        Variant(
            "all-images",
            "All non-validation images",
            "§4.3 ranks its errors against published ones, which come from the whole training sets. We still hold out "
            "10,000 images for validation, which leaves 50,000 of MNIST and 40,000 of CIFAR-10.",
            {name: _build_all_images_settings(paper.get_arm(name)) for name in PLAIN_ARM_BY_SEARCH_ARM},
        ),
        Variant(
            "sigmoid",
            "Sigmoid activations",
            "The neuron of §1.1 is a sigmoid.",
            dict.fromkeys(PLAIN_ARM_BY_SEARCH_ARM, SIGMOID),
        ),
        Variant(
            "training-cost",
            "Search on the training loss",
            "§3.1 compares values of the cost function, which §2.2 defines for the training set. But §3.2 speaks of "
            "validation images too.",
            dict.fromkeys(PLAIN_ARM_BY_SEARCH_ARM, TRAINING_LOSS_SEARCH),
        ),
        Variant(
            "same-compute",
            "Plain SGD with as many steps as the search",
            "§4.3 compares the two optimisers without counting the cost of the search.",
            {
                plain: _build_same_compute_settings(paper.get_arm(name))
                for name, plain in PLAIN_ARM_BY_SEARCH_ARM.items()
            },
        ),
        Variant(
            "carried-interval",
            "Search interval carried across epochs",
            "§3.2 has the golden-section interval keep shrinking as training goes on, where ours restarts every epoch. "
            "Here each epoch takes one iteration of the search, as in §3.1.",
            dict.fromkeys(SEARCH_ARMS, CARRIED_INTERVAL),
            main_seeds,
        ),
        Variant(
            "1000-images",
            "1,000 training images",
            "§4.2 takes 1,000 CIFAR-10 images for training, although §4.3 has 10,000 for its Table 3.",
            dict.fromkeys(CIFAR_ARMS, _build_few_images_settings(paper.get_arm("mnist-search"))),
            main_seeds,
        ),
        Variant(
            "nine-kernels",
            "Nine kernels in each layer",
            "§4.3 draws its Figure 4 from nine 5×5 recurrent kernels, which may be the network's width.",
            dict.fromkeys((*MNIST_ARMS, *CIFAR_ARMS), NINE_KERNELS),
            main_seeds,
        ),
    )
