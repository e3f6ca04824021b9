"""Declare the variants (readings) of the paper `asymmetric-elm`."""

from dataclasses import replace

from cnnrepro.analysis.claims import LOG_RATIO, Check
from cnnrepro.papers.declaration import Arm, Paper, Reading
from cnnrepro.papers.readings import HEADLINE_SEEDS, Variant, with_variants
from cnnrepro.papers.settings import assumed, inferred

LEAST_SQUARES_READOUT = {"readout": inferred("least-squares", "equations 3 to 5 solve the output weights")}
CLOSED_FORM_READING = Reading(
    "solved",
    "ELM solved in closed form",
    "Equations 3 to 5 solve the ELM's output weights as a linear system.",
    {"asymmetric": "solved-elm", "symmetric": "solved-symmetric"},
)
UNNORMALISED_ARMS = ("asymmetric", "symmetric", "gaussian", "xavier")
NO_BATCH_NORM = {"model.normalised": assumed(False, "batch normalisation hides what a start does")}
SINGLE_KERNEL_SPEEDUP = Check(
    "cnnrepro.reproductions.asymmetric_elm.checks:measure_speedup_over_single_kernel",
    LOG_RATIO,
    "Inference time: symmetric-single-kernel divided by asymmetric.",
    timing=True,
)


def add_variants(paper: Paper) -> Paper:
    """Return `paper` with its variant arms and readings added."""
    closed_form_arms = (
        Arm(
            name,
            f"{main_arm.title}: {CLOSED_FORM_READING.title}",
            {**main_arm.settings, **LEAST_SQUARES_READOUT},
            HEADLINE_SEEDS,
            "reading",
        )
        for main_arm in paper.arms
        if (name := CLOSED_FORM_READING.arms.get(main_arm.name))
    )
    # The Gaussian arm's learning rate is suitable only if batch normalisation cancels the scale of the weights.
    unnormalised = NO_BATCH_NORM | {"learning_rate": paper.get_arm("asymmetric").settings["learning_rate"]}
    return with_variants(
        replace(paper, arms=(*paper.arms, *closed_form_arms), readings=(CLOSED_FORM_READING,)),
        Variant(
            "no-norm",
            "No batch normalisation",
            "This one is a test of ours: §2.1 states the normalisation, but §2.2 argues for MSRA's start by how a "
            "signal passes through layers without it.",
            dict.fromkeys(UNNORMALISED_ARMS, unnormalised),
            seeds=dict.fromkeys(UNNORMALISED_ARMS, HEADLINE_SEEDS),
        ),
        Variant(
            "single-kernel",
            "One 3×3 for each pair",
            "§1.1 compares a 1×3 and 3×1 pair with one 3×3 convolution, where our twin has two.",
            {"symmetric": {"model.single_kernel": inferred(True, "§1.1 sets a pair's 2n weights against n²")}},
            seeds={"symmetric": HEADLINE_SEEDS},
            full_seeds=HEADLINE_SEEDS,
            measures={"A4": SINGLE_KERNEL_SPEEDUP},
        ),
    )
