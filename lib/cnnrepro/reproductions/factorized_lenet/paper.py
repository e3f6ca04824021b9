"""Declare the paper `factorized-lenet`: factorised convolution kernels to reduce overfitting on CIFAR-10."""

from cnnrepro.analysis.claims import UNDERFITTING_CAVEAT, Check, Claim
from cnnrepro.analysis.measures import accuracy, accuracy_gain, smaller_gap
from cnnrepro.analysis.targets import about, at_least, better, exactly, reaches
from cnnrepro.papers.citation import Citation
from cnnrepro.papers.declaration import Arm, Paper, Tuning
from cnnrepro.papers.settings import ByProfile, assumed, inferred, stated
from cnnrepro.reproductions.factorized_lenet.variants import NETWORK_ARMS, add_variants

TUTORIAL_REASON = "as in TensorFlow's CIFAR-10 tutorial, whose preparation of the images the text shares"

SHARED = {
    "dataset": stated("cifar10", "§1.4"),
    "validation_images": assumed(2000, "held out of the 50,000 for the curves; the text has no validation set"),
    "model": stated("factorized-lenet", "§3.2"),
    "model.widths": assumed((32, 64), "the table of sizes is not in our copy"),
    "model.hidden": inferred((384, 192), TUTORIAL_REASON),
    "crop": stated(24, "§2.1"),
    "flip": stated(True, "§2.1"),
    "brightness": inferred(63, TUTORIAL_REASON),
    "contrast": inferred(0.8, TUTORIAL_REASON),
    "standardise": stated("image", "§2.1"),
    "initialiser": assumed(
        "xavier", "TensorFlow's default; with He initialisation, SGD at the tutorial's learning rate diverges"
    ),
    "optimiser": stated("sgd", "§2.2"),
    "learning_rate": assumed(0.2, "chosen on validation, over the three networks"),
    "schedule": stated("staircase", "§2.2"),
    "total_decay": assumed(0.03, "the total decay is the same for any number of epochs"),
    "batch_size": inferred(128, TUTORIAL_REASON),
    "epochs": assumed(ByProfile(cpu=20, full=128), "our copy gives no number of epochs"),
    "penalty": assumed(0.001, "chosen on validation at ω = 0; we expect it to decide ω > 0"),
    "penalised_layers": inferred("all", "§2.4 penalises weights and spares biases, and names no layer"),
    "l1_share": assumed(0.0, "§2.4 finds ω = 0 best; §3.2 does not say which ω it uses"),
    "weight_average": stated(0.999, "§2.3"),
}
LENET5 = SHARED | {"model.split": stated("none", "§3.2")}
LENET5_1 = SHARED | {"model.split": stated("square", "§3.2")}
LENET5_2 = SHARED | {"model.split": inferred("asymmetric", "splitting one of the two 3×3 kernels gives §3.2's 60%")}

CHECKS = "cnnrepro.reproductions.factorized_lenet.checks"
WEIGHTS_DESCRIPTION = "Weights in the spatial kernels, as a percentage of LeNet-5's."
SQUARE_WEIGHTS = Check(f"{CHECKS}:measure_square_split_weights", "%", WEIGHTS_DESCRIPTION, exact=True)
ASYMMETRIC_WEIGHTS = Check(f"{CHECKS}:measure_asymmetric_split_weights", "%", WEIGHTS_DESCRIPTION, exact=True)
RECEPTIVE_FIELD = Check(
    f"{CHECKS}:measure_receptive_field",
    "pixels",
    "The receptive field size, in the stage where it is furthest from 5.",
    exact=True,
)
CROP_COUNT = Check(
    f"{CHECKS}:measure_crop_count", "crops", "Distinct crops of one image, with their flips.", exact=True
)
OMEGA_GAIN = accuracy_gain("lenet5-2", "omega-half", "omega-one")

CLAIMS = (
    Claim("F1", "3.2", "LeNet-5 scores about 68% on CIFAR-10", accuracy("lenet5"), about(68)),
    Claim("F2", "3.2", "LeNet-5_1 (3×3 kernels) reaches 88.9% on CIFAR-10", accuracy("lenet5-1"), reaches(88.9)),
    Claim(
        "F3",
        "3.2",
        "The factorised LeNet-5_2 reaches 91.2% on CIFAR-10",
        accuracy("lenet5-2"),
        reaches(91.2),
        headline=True,
    ),
    Claim(
        "F4",
        "3.2",
        "Pairs of 3×3 kernels (LeNet-5_1) beat LeNet-5",
        accuracy_gain("lenet5-1", "lenet5"),
        better(by=20.9),
    ),
    Claim("F5", "3.2", "LeNet-5_2 beats LeNet-5_1", accuracy_gain("lenet5-2", "lenet5-1"), better(by=2.3)),
    Claim(
        "F6",
        "3.2",
        "The factorised LeNet-5_2 beats LeNet-5",
        accuracy_gain("lenet5-2", "lenet5"),
        better(by=23),
        headline=True,
        caveat="A baseline that is stronger than the paper's (see F1) leaves less to gain. Our shortened runs favour "
        "LeNet-5.",
    ),
    Claim("F7", "2.4", "The L1 penalty (ω = 1) gives about 58.1%", accuracy("omega-one"), about(58.1)),
    Claim(
        "F8",
        "2.4",
        "An equal mix of L1 and L2 (ω = 0.5) gives about 69.2%",
        accuracy("omega-half"),
        about(69.2),
        caveat="It depends on which layers are penalised. Our shortened runs that penalise only the dense layers "
        "have a mean inside the target.",
    ),
    Claim("F9", "2.4", "The L2 penalty (ω = 0) reaches 85.1%", accuracy("lenet5-2"), reaches(85.1)),
    Claim("F10", "2.4", "Accuracy rises at each step from ω = 1 to 0.5 to 0", OMEGA_GAIN, better()),
    Claim(
        "F11",
        "3.2",
        "LeNet-5_2 overfits less than LeNet-5",
        smaller_gap("lenet5-2", "lenet5"),
        better(),
        caveat=UNDERFITTING_CAVEAT,
    ),
    Claim(
        "F12", "3.2", "LeNet-5_1 keeps 72% of the kernels' weights", SQUARE_WEIGHTS, exactly(72), by_construction=True
    ),
    Claim(
        "F13",
        "3.2",
        "LeNet-5_2 keeps 60% of the kernels' weights",
        ASYMMETRIC_WEIGHTS,
        exactly(60),
        by_construction=True,
    ),
    Claim("F14", "3.2", "A stage's receptive field stays 5×5", RECEPTIVE_FIELD, exactly(5)),
    Claim("F15", "2.1", "Crops and flips give at least 128 versions of an image", CROP_COUNT, at_least(128)),
    Claim(
        "F16",
        "3.2",
        "LeNet-5_1 overfits less than LeNet-5",
        smaller_gap("lenet5-1", "lenet5"),
        better(),
        caveat=UNDERFITTING_CAVEAT,
    ),
)

BASE_PAPER = Paper(
    name="factorized-lenet",
    title="Factorised LeNet-5",
    summary="The paper splits LeNet-5's 5×5 kernels into 3×3, 3×1 and 1×3 ones (LeNet-5_2), to reduce overfitting.",
    citation=Citation(
        key="zhang-factorized",
        authors=("Zhang Zhanjun (张占军)", "Peng Yanbing (彭艳兵)", "Cheng Guang (程光)"),
        title="[A paper on splitting convolution kernels to curb overfitting]",
        note="In Chinese. The text available to this study has no title, journal or year",
    ),
    claims=CLAIMS,
    exhibits={
        "layers": "cnnrepro.checks.exhibits.diagram:layers",
        "hardest": "cnnrepro.checks.exhibits.errors:hardest",
        "augmentation": "cnnrepro.reproductions.factorized_lenet.figure_data:compute_augmentation_steps",
    },
    arms=(
        Arm("lenet5", "LeNet-5", LENET5, cpu_seeds=3),
        Arm("lenet5-1", "LeNet-5_1", LENET5_1, cpu_seeds=3),
        Arm("lenet5-2", "LeNet-5_2", LENET5_2, cpu_seeds=3),
        Arm("omega-half", "LeNet-5_2, ω = 0.5", LENET5_2 | {"l1_share": stated(0.5, "§2.4")}, cpu_seeds=3),
        Arm("omega-one", "LeNet-5_2, ω = 1", LENET5_2 | {"l1_share": stated(1.0, "§2.4")}, cpu_seeds=3),
    ),
    built_in={
        "1×1 layers": inferred("one, linear, before each stage", "§3.2 has them change the width"),
        "pooling": inferred("3×3 max, stride 2", TUTORIAL_REASON),
        "form of the penalty": inferred("ω·Σ|w| + (1 − ω)·Σw²/2", "§2.4 reads ω = 0 as L2 and ω = 1 as L1"),
        "network of the ω arms": assumed("LeNet-5_2", "§2.4 does not name it"),
        "decay of the logged loss": stated(0.9, "§2.3"),
        "test images": inferred("centre crop", TUTORIAL_REASON),
    },
    tunings=(
        Tuning("learning_rate", (0.1, 0.2, 0.4), NETWORK_ARMS, changes={"epochs": 6, "penalty": 0.002}),
        Tuning("penalty", (0.00025, 0.001, 0.004), ("lenet5", "lenet5-2")),
    ),
)
PAPER = add_variants(BASE_PAPER)
