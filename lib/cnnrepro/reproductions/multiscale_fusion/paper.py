"""Declare the paper `multiscale-fusion`: three kernel sizes, fused before the dense layers, on CIFAR-10."""

from functools import partial
from math import log

from cnnrepro.analysis import measures
from cnnrepro.analysis.claims import Claim
from cnnrepro.analysis.measures import accuracy, train_accuracy
from cnnrepro.analysis.targets import about, above, better
from cnnrepro.papers.citation import Citation
from cnnrepro.papers.declaration import Arm, Paper, Tuning
from cnnrepro.papers.settings import assumed, inferred, stated
from cnnrepro.reproductions.multiscale_fusion.variants import add_variants

MISSING_TABLE_REASON = "the tables of settings are not in our copy"
TUNED_REASON = "chosen on validation for each network, as §3.1 has a table of settings for each"

SHARED = {
    "dataset": stated("cifar10", "§3.1"),
    "validation_images": assumed(2000, "held out of the 50,000 for the curves; the text has no validation set"),
    "model.widths": assumed((16, 32, 64), f"{MISSING_TABLE_REASON}; the same for both networks"),
    "model.dropout": assumed(0.3, "§2.1 names dropout without a probability; the baseline gets it too"),
    "flip": inferred(False, "the text mentions no augmentation"),
    "standardise": assumed("dataset", "the ordinary choice"),
    "initialiser": assumed("he", "the usual choice for a network with ReLU"),
    "optimiser": assumed("adam", MISSING_TABLE_REASON),
    "schedule": assumed("constant", "a decay over 30 epochs against 100 would blur the claim about convergence"),
    "batch_size": assumed(128, MISSING_TABLE_REASON),
    "dense_curves": assumed(True, "convergence is measured within epochs"),
    "robustness": assumed(True, "our test of the robustness that §3.2 asserts"),
}
FUSION = SHARED | {
    "model": stated("multiscale-fusion", "§2.1"),
    "model.hidden": stated((256, 256), "§3.1"),
    "model.normalised_head": inferred(True, "§1.2 normalises the input of every layer"),
    "learning_rate": assumed(0.01, TUNED_REASON),
    "epochs": inferred(30, "§3.2 has 30 rounds, and 30 batches could not reach 90%"),
}
BASELINE = SHARED | {
    "model": stated("plain-cnn", "§3.1"),
    "model.kernels": assumed((3, 3, 3), "the middle one of the three scales"),
    "model.hidden": inferred(
        (256, 256), "§3.1 has two dense layers, built to be compared with those of the multi-scale CNN"
    ),
    "learning_rate": assumed(0.001, TUNED_REASON),
    "epochs": inferred(100, "§3.1 has 100 rounds, read as epochs"),
}

MAIN_ARMS = ("fusion", "baseline")
LEARNING_RATES = (0.0003, 0.001, 0.003, 0.01, 0.03)
ABOVE_90 = above(90, claimed=90)  # the paper claims this from epoch 20 onwards; the verdict uses the final epoch
HALVED = better(by=log(2))  # our interpretation of "far below"

declare_gain = partial(Claim, ablations=("baseline-equal-size",))  # the multi-scale CNN with a single scale

CLAIMS = (
    Claim(
        "M1",
        "3.2",
        "The multi-scale CNN exceeds 90% on CIFAR-10",
        accuracy("fusion"),
        ABOVE_90,
        headline=True,
        caveat="The paper may mean training accuracy, which is claim M2.",
    ),
    Claim("M2", "3.2", "The multi-scale CNN exceeds 90% training accuracy", train_accuracy("fusion"), ABOVE_90),
    Claim("M3", "3.2", "The baseline's test accuracy is near 80%", accuracy("baseline"), about(80, margin=3)),
    Claim(
        "M4",
        "3.2",
        "The baseline's training accuracy is near 80%",
        train_accuracy("baseline"),
        about(80, margin=3),
        caveat="Every variant measures it without dropout or augmentation. The paper may report the accuracy logged "
        "during training, which we do not record.",
    ),
    declare_gain(
        "M5",
        "3.2",
        "The multi-scale CNN beats a single-scale CNN",
        measures.accuracy_gain(*MAIN_ARMS),
        better(),
        headline=True,
        caveat="Our baseline is also smaller, and has no batch normalisation.",
    ),
    declare_gain(
        "M6",
        "3.2",
        "The multi-scale CNN has the higher training accuracy",
        measures.train_accuracy_gain(*MAIN_ARMS),
        better(),
    ),
    declare_gain(
        "M7",
        "3.2",
        "The multi-scale CNN ends at a far lower training loss",
        measures.lower_train_loss(*MAIN_ARMS),
        HALVED,
        caveat="The paper says only “far below”, which we take to mean half the loss. We measure it without "
        "dropout. On the loss that our runs logged during training, the claim holds and its size is undecided.",
    ),
    declare_gain(
        "M8",
        "3.2",
        "The multi-scale CNN has the smaller relative train–test gap",
        measures.lower_index(*MAIN_ARMS),
        better(),
    ),
    declare_gain(
        "M9",
        "3.2",
        "The multi-scale CNN is more robust to noise and blur",
        measures.robustness_gain(*MAIN_ARMS),
        better(),
        our_test=True,
        caveat="The measure includes the advantage on clean images. In our runs, corruption costs the multi-scale CNN "
        "more accuracy than the baseline.",
    ),
    declare_gain(
        "M10", "3.2", "The multi-scale CNN converges in fewer steps", measures.fewer_steps(*MAIN_ARMS), better()
    ),
)

BASE_PAPER = Paper(
    name="multiscale-fusion",
    title="Multi-scale fusion",
    summary="The paper applies kernels of three sizes in parallel and concatenates their features.",
    citation=Citation(
        key="xu-multiscale",
        authors=("Xu Chunyu (徐春雨)", "Jia Rui"),
        title="Research on image classification algorithm based on multi-scale fusion features of "
        "convolutional neural network",
        note="In Chinese. The text available to this study has no journal or year",
    ),
    claims=CLAIMS,
    exhibits={
        "layers": "cnnrepro.checks.exhibits.diagram:layers",
        "hardest": "cnnrepro.checks.exhibits.errors:hardest",
        "corruptions": "cnnrepro.reproductions.multiscale_fusion.figure_data:compute_corrupted_images",
    },
    arms=(
        Arm("fusion", "Multi-scale CNN", FUSION, cpu_seeds=3),
        Arm("baseline", "Single-scale CNN", BASELINE, cpu_seeds=3),
    ),
    built_in={
        "scales": stated("2×2, 3×3, and 5×5 as two 3×3", "§2.2"),
        "perceptron": inferred("one 1×1 convolution after each scale", "§2.1 has it mix the channels"),
        "branches": inferred("separate until the fusion layer", "§2.1 fuses three results, A, B and C"),
        "batch normalisation": inferred(
            "in the multi-scale CNN only, before each ReLU", "§3.1 lists none for the baseline"
        ),
        "position of dropout": assumed("before each dense layer", MISSING_TABLE_REASON),
    },
    tunings=tuple(Tuning("learning_rate", LEARNING_RATES, (arm,), changes={"epochs": 6}) for arm in MAIN_ARMS),
)
PAPER = add_variants(BASE_PAPER)
