"""Declare the variants (readings) of the paper `factorized-lenet`."""

from cnnrepro.papers.declaration import Paper
from cnnrepro.papers.readings import HEADLINE_SEEDS, Variant, with_variants
from cnnrepro.papers.settings import assumed, inferred

NETWORK_ARMS = ("lenet5", "lenet5-1", "lenet5-2")
OMEGA_ARMS = ("lenet5-2", "omega-half", "omega-one")
TUTORIAL_REASON = "as in the network of TensorFlow's CIFAR-10 tutorial"
HIDDEN_DENSE_PENALTY = {"penalised_layers": inferred("hidden-dense", TUTORIAL_REASON)}
TUTORIAL = HIDDEN_DENSE_PENALTY | {
    "model.widths": inferred((64, 64), TUTORIAL_REASON),
    "model.lift": inferred(False, TUTORIAL_REASON),
    "model.response_norm": inferred(True, TUTORIAL_REASON),
    "penalty": inferred(0.004, TUTORIAL_REASON),
}
WIDE = {
    "model.widths": assumed((128, 256), "four times the main arms'"),
    "model.lift": assumed(False, "no 1×1 layer before a stage"),
    "learning_rate": assumed(0.1, "half the main arms', not tuned"),
    "total_decay": assumed(0.01, "a deeper decay than the main arms', not tuned"),
}
BOTTLENECK_WIDTHS = {"model.widths": inferred((64, 64), f"{TUTORIAL_REASON}; 32 channels leave little to reduce")}
NO_POINTWISE = BOTTLENECK_WIDTHS | {"model.lift": inferred(False, "§3.2 mentions 1×1 layers only with the split")}
BOTTLENECK = BOTTLENECK_WIDTHS | {
    "model.bottleneck_width": inferred(40, "it gives LeNet-5_1 §3.2's 72% of LeNet-5's convolutional weights"),
}


def add_variants(paper: Paper) -> Paper:
    """Return `paper` with its variant arms and readings added."""
    reduced_penalty = paper.get_arm("lenet5-2").build_recipe("full").penalty / 10
    weak_penalty = {
        "penalty": assumed(reduced_penalty, "a tenth of the main arms': on small weights, L1 is far stronger than L2")
    }
    return with_variants(
        paper,
        Variant(
            "tutorial",
            "The tutorial's network",
            "The text prepares its images as TensorFlow's CIFAR-10 tutorial does, so its LeNet-5 may be that network.",
            dict.fromkeys(NETWORK_ARMS, TUTORIAL),
        ),
        Variant(
            "both-split",
            "Both 3×3 kernels factorised",
            "§3.2 splits 3×3 kernels into 3×1 and 1×3, and only its 60% suggests that one stays whole.",
            {"lenet5-2": {"model.split": assumed("both-asymmetric", "it leaves 48% of the weights, not 60%")}},
        ),
        Variant(
            "omega-half",
            "LeNet-5 with the mixed penalty",
            "§3.2 does not give its ω, and its 68% for LeNet-5 is near the 69.2% that §2.4 has at ω = 0.5.",
            {"lenet5": {"l1_share": inferred(0.5, "§3.2's 68% is near §2.4's 69.2%")}},
        ),
        Variant(
            "weak-penalty",
            "A tenth of the penalty coefficient",
            "The penalty coefficient is not in our copy.",
            dict.fromkeys(OMEGA_ARMS, weak_penalty),
        ),
        Variant(
            "dense-penalty",
            "Penalty on hidden dense layers only",
            "§2.4 names no layer, and the tutorial penalises only the hidden dense ones.",
            dict.fromkeys(OMEGA_ARMS, HIDDEN_DENSE_PENALTY),
            seeds={"omega-half": HEADLINE_SEEDS},  # its first seed is inside F8's target
        ),
        Variant(
            "wide",
            "Four times as wide",
            "The table of sizes is not in our copy, so the networks may be much wider than ours.",
            dict.fromkeys(("lenet5", "lenet5-2"), WIDE),
        ),
        Variant(
            "bottleneck",
            "1×1 bottlenecks in the factorised networks",
            "§3.2 has the 1×1 layers both raise and reduce the width, and says that splitting adds nonlinearity.",
            {"lenet5": NO_POINTWISE, "lenet5-1": BOTTLENECK, "lenet5-2": BOTTLENECK},
            seeds=dict.fromkeys(NETWORK_ARMS, HEADLINE_SEEDS),
            full_seeds=HEADLINE_SEEDS,
        ),
    )
