"""Declare the variants (readings) of the paper `multiscale-fusion`."""

from cnnrepro.analysis.measures import lower_logged_loss
from cnnrepro.papers.declaration import Paper
from cnnrepro.papers.readings import Variant, with_variants
from cnnrepro.papers.settings import assumed

AUGMENTATION_REASON = "the usual augmentation for CIFAR-10"
AUGMENTED = {"padding": assumed(4, AUGMENTATION_REASON), "flip": assumed(True, AUGMENTATION_REASON)}
SINGLE_SCALE = {"model.single_scale": assumed(True, "the multi-scale CNN with 3×3 kernels in all three branches")}
JOINED = {"model.joined": assumed(True, "each block takes the maps of all three scales, as in Inception")}
PLAIN_HEAD = {
    "model.normalised_head": assumed(False, "only the convolutions are normalised"),
    "learning_rate": assumed(0.0003, "lower than ours, on no recorded trial"),
}
WIDE = {
    "model.widths": assumed((64, 128, 256), "four times the main arms'"),
    "schedule": assumed("cosine", "a common schedule for CIFAR-10, not tuned"),
    "learning_rate": assumed(0.001, "Adam's default, not tuned"),
}


def add_variants(paper: Paper) -> Paper:
    """Return `paper` with its variant arms and readings added."""
    return with_variants(
        paper,
        Variant(
            "joined",
            "Scales merged after each block",
            "§2.1 stacks blocks of three scales, and the figure that shows how they connect is not in our copy.",
            {"fusion": JOINED},
        ),
        Variant(
            "equal-size",
            "Single-scale network of nearly equal size",
            "The baseline's sizes are not in our copy, and one with 3×3 kernels throughout nearly isolates the idea.",
            {"baseline": SINGLE_SCALE},
            base="fusion",
        ),
        Variant(
            "plain-head",
            "No batch norm in dense layers, lower learning rate",
            "§1.2 illustrates batch normalisation between a convolution and a pool, and §2.1 does not place it. "
            "The lower learning rate comes from no recorded trial, and may itself cause any loss of accuracy.",
            {"fusion": PLAIN_HEAD},
            seeds={"fusion": 1},
        ),
        Variant(
            "augmented",
            "Crops and flips",
            "The text mentions no augmentation, but its tables of settings are not in our copy.",
            {"fusion": AUGMENTED, "baseline": AUGMENTED},
        ),
        Variant(
            "wide",
            "Four times as wide, cosine schedule",
            "The widths and the learning rate schedule are not in our copy.",
            {"fusion": WIDE},
        ),
        Variant(
            "wide-augmented",
            "Four times as wide, with crops and flips",
            "Widths, schedule and augmentation may all differ from ours. The baseline is the same wide network with "
            "3×3 kernels throughout.",
            {"fusion": WIDE | AUGMENTED, "baseline": WIDE | AUGMENTED | SINGLE_SCALE},
            base="fusion",
            arm_names={"baseline": "baseline-equal-size-wide-augmented"},
            arm_titles={
                "fusion": "Multi-scale CNN: Four times as wide, with crops and flips",
                "baseline": "Single-scale CNN of nearly equal size: Four times as wide, with crops and flips",
            },
        ),
        Variant(
            "logged-loss",
            "The loss as logged during training",
            "Figure 6a probably plots the loss of the training batches, with dropout on. Ours is a moving average with "
            "a decay of 0.9, read at the last step.",
            {},
            measures={"M7": lower_logged_loss("fusion", "baseline")},
        ),
    )
