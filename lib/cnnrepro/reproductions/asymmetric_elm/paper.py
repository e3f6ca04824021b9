"""Declare the paper `asymmetric-elm`: 1×3 and 3×1 convolutions with an extreme learning machine (ELM), on MNIST."""

from functools import partial

from cnnrepro.analysis.claims import LOG_RATIO, POINTS, Check, Claim, Vote
from cnnrepro.analysis.measures import accuracy, accuracy_gain
from cnnrepro.analysis.targets import above, below, better, exactly, reaches, same
from cnnrepro.papers.citation import Citation
from cnnrepro.papers.declaration import Arm, Paper, Tuning
from cnnrepro.papers.settings import ByProfile, assumed, inferred, stated
from cnnrepro.reproductions.asymmetric_elm.variants import add_variants

MISSING_TABLE_REASON = "the table of settings is not in our copy"

SHARED = {
    "dataset": stated("mnist", "§4.2"),
    "validation_images": assumed(2400, "held out of the 60,000 for the curves; it leaves 450 whole batches"),
    "crop": inferred(None, "the text mentions no augmentation"),
    "standardise": assumed("dataset", "the ordinary choice"),
    "initialiser": stated("he", "§2.2"),
    "optimiser": assumed("adam", MISSING_TABLE_REASON),
    "learning_rate": assumed(0.003, "chosen on validation, over the three networks"),
    "schedule": assumed("cosine", "the learning rate reaches zero for any number of epochs"),
    "batch_size": assumed(128, MISSING_TABLE_REASON),
    "epochs": assumed(ByProfile(cpu=10, full=40), "our copy gives no number of epochs"),
}
ASYMMETRIC = SHARED | {
    "model": stated("asymmetric-elm", "§1"),
    "model.asymmetric": stated(True, "§1.1"),
    "model.elm_units": assumed(1024, MISSING_TABLE_REASON),
    "model.hidden": assumed(256, MISSING_TABLE_REASON),
}
SYMMETRIC = {
    "model.asymmetric": inferred(False, "3×3 for each 1×3 and 3×1: §4.3 names it as §1.1 names the third group")
}
LENET = {
    "model": inferred("caffe-lenet", "§4.1 uses Caffe, which ships this LeNet-5"),
    "initialiser": assumed("he", "as for the networks that it is compared with"),
}
NO_ELM = {"model.elm_units": assumed(0, "our test of what §5 credits to the ELM")}
GAUSSIAN = {
    "initialiser": stated("gaussian", "§2.2"),
    "gaussian_std": stated(1.0, "§2.2"),
    "learning_rate": assumed(
        0.03, "chosen on validation for this initialisation, whose far larger weights need larger steps"
    ),
}
# The validation set is large enough to distinguish 99.2% from 99.4%, and leaves only full training batches.
TUNING_OVERRIDES = {"epochs": 5, "validation_images": 9952}

CHECKS = "cnnrepro.reproductions.asymmetric_elm.checks"
VARIANCE_DESCRIPTION = (
    "The last layer's output variance over the first's, untrained, without batch normalisation or biases."
)
FIT_DESCRIPTION = "The percentage of a trained 3×3 layer's output variance that the best pair explains"
SYMMETRIC_SPEEDUP = Check(
    f"{CHECKS}:measure_speedup_over_symmetric",
    LOG_RATIO,
    "Inference time: symmetric divided by asymmetric.",
    timing=True,
)
LENET_SPEEDUP = Check(
    f"{CHECKS}:measure_speedup_over_lenet", LOG_RATIO, "Inference time: lenet5 divided by asymmetric.", timing=True
)
GAUSSIAN_VARIANCE = Check(f"{CHECKS}:measure_gaussian_variance", "ratio", VARIANCE_DESCRIPTION)
XAVIER_VARIANCE = Check(f"{CHECKS}:measure_xavier_variance", "ratio", VARIANCE_DESCRIPTION)
PAIR_WEIGHTS = Check(
    f"{CHECKS}:measure_pair_weights",
    "weights",
    "The weights of a 1×3 and a 3×1, for one input and one output channel.",
    exact=True,
)
PAIR_FIT = Check(f"{CHECKS}:measure_pair_fit", "%", f"{FIT_DESCRIPTION}.", arm="symmetric")
FIT_BY_SIZE = Check(
    f"{CHECKS}:measure_pair_fit_by_map_size",
    "percentage points",
    f"{FIT_DESCRIPTION}: 28×28 minus 56×56.",
    arm="symmetric",
)
SPEED_BY_SIZE = Check(
    f"{CHECKS}:measure_speedup_by_map_size",
    LOG_RATIO,
    "The minimum of the pair's speed-up over a 3×3 at 28×28, and the ratio of that to its speed-up at 7×7.",
    timing=True,
)
GPU_ACCURACY_GAIN = Check(
    f"{CHECKS}:measure_gpu_accuracy_gain", POINTS, "Test accuracy: GPU minus CPU.", arm="asymmetric", needs_gpu=True
)
CUDNN_SPEEDUP = Check(
    f"{CHECKS}:measure_cudnn_speedup",
    LOG_RATIO,
    "Inference time: without cuDNN divided by with it.",
    needs_gpu=True,
    timing=True,
)
gain_over = partial(accuracy_gain, "asymmetric")

CLAIMS = (
    Claim(
        "A1",
        "5",
        "The asymmetric network reaches 99.62% on MNIST",
        accuracy("asymmetric"),
        reaches(99.62),
        headline=True,
        caveat="Our shortened runs of two variants have means just below the target.",
    ),
    Claim("A2", "4.3", "The asymmetric network beats LeNet-5", gain_over("lenet5"), better()),
    Claim(
        "A3",
        "4.3",
        "Asymmetric kernels are as accurate as 3×3 kernels",
        gain_over("symmetric"),
        same(),
        headline=True,
        caveat="“As accurate” means within a tenth of a point. One shortened variant has a mean just outside that.",
    ),
    Claim("A4", "4.3", "Inference is faster than the symmetric network's", SYMMETRIC_SPEEDUP, better()),
    Claim("A5", "4.3", "Inference is faster than LeNet-5's", LENET_SPEEDUP, better()),
    Claim("A6", "5", "The frozen random layer (ELM) raises accuracy", gain_over("no-elm"), better(), our_test=True),
    Claim("A7", "2.2", "He initialisation beats N(0, 1) weights", gain_over("gaussian"), better(), our_test=True),
    Claim("A8", "2.2", "He initialisation beats Xavier initialisation", gain_over("xavier"), better(), our_test=True),
    Claim("A9", "2.2", "With N(0, 1) weights, activations vanish with depth", GAUSSIAN_VARIANCE, below(0.1)),
    Claim(
        "A10",
        "2.2",
        "With Xavier initialisation and ReLU, activations vanish with depth",
        XAVIER_VARIANCE,
        below(0.1),
        caveat="We changed its measurement after a first result.",
    ),
    Claim("A11", "1.1", "An asymmetric pair has 2n weights where a square kernel has n²", PAIR_WEIGHTS, exactly(6)),
    Claim(
        "A12",
        "1.1",
        "A pair's feature maps nearly equal a 3×3 kernel's",
        PAIR_FIT,
        above(90),
        caveat="The threshold is ours, and it is easy to meet.",
    ),
    Claim(
        "A13",
        "1.1",
        "A pair's speed advantage shrinks on maps below 10×10",
        SPEED_BY_SIZE,
        better(),
        caveat="We judge it on a CPU. The published GPU timings show the opposite.",
    ),
    Claim(
        "A14",
        "4.3",
        "The same weights are more accurate on a GPU",
        GPU_ACCURACY_GAIN,
        better(),
        caveat="Our test is narrower than the paper's, which may mean a network trained on each device.",
    ),
    Claim("A15", "4.3", "An ensemble corrects ambiguous digits", Vote("asymmetric"), better(), our_test=True),
    Claim(
        "A16",
        "1.1",
        "A pair loses information on maps above 30×30",
        FIT_BY_SIZE,
        better(),
        our_test=True,
        caveat="Our test, on enlarged digits, is biased against the claim.",
    ),
    Claim("A17", "3", "cuDNN shortens the forward pass", CUDNN_SPEEDUP, better()),
)

BASE_PAPER = Paper(
    name="asymmetric-elm",
    title="Asymmetric convolutions with an ELM",
    summary="The paper uses 1×3 and 3×1 kernels, and adds a frozen random layer (an extreme learning machine).",
    citation=Citation(
        key="zhang-asymmetric",
        authors=(
            "Zhang Zhijia (张志佳)",
            "Wu Tianshu (吴天舒)",
            "Liu Yunpeng (刘云鹏)",
            "Fang Jingzhe (方景哲)",
            "Li Yahong (李雅红)",
        ),
        title="基于连续非对称卷积结构的手写体数字识别 "
        "[Handwritten digit recognition with consecutive asymmetric convolutions]",
        note="In Chinese. The text available to this study has no journal or year",
    ),
    claims=CLAIMS,
    exhibits={
        "layers": "cnnrepro.checks.exhibits.diagram:layers",
        "hardest": "cnnrepro.checks.exhibits.errors:hardest",
        "feature-maps": "cnnrepro.reproductions.asymmetric_elm.figure_data:compute_feature_maps",
        "ambiguous-digit": "cnnrepro.reproductions.asymmetric_elm.figure_data:compute_ambiguous_digit",
    },
    arms=(
        Arm("asymmetric", "Asymmetric with ELM", ASYMMETRIC, cpu_seeds=5),
        Arm("symmetric", "Symmetric (3×3 kernels)", ASYMMETRIC | SYMMETRIC, cpu_seeds=5),
        Arm("lenet5", "LeNet-5", SHARED | LENET, cpu_seeds=5),
        Arm("no-elm", "Without the ELM", ASYMMETRIC | NO_ELM, cpu_seeds=5),
        Arm("gaussian", "N(0, 1) initialisation", ASYMMETRIC | GAUSSIAN, cpu_seeds=5),
        Arm("xavier", "Xavier initialisation", ASYMMETRIC | {"initialiser": stated("xavier", "§2.2")}, cpu_seeds=5),
    ),
    built_in={
        "widths": stated("32, 64, 128", "§1.1"),
        "dropout": stated("0.2 after the second group, 0.4 after the third", "§1.1"),
        "batch normalisation": stated("after every convolution and dense layer", "§2.1"),
        "third group's kernels": assumed("3×3", "§1.1 calls them small and symmetric"),
        "pooling": assumed("2×2 max after each group", "§1.1 states the kind, and not the positions"),
        "ELM": inferred("a frozen random layer with ReLU", "§1.2 puts trained layers after it"),
        "the ELM's weights": assumed("He initialisation in every arm", "§1.2 only calls them random"),
        "inside a pair": assumed("a ReLU, and padding that keeps the maps' size", "the ordinary choice"),
        "a solved readout's losses": inferred(
            "not comparable with the other arms'", "least squares fits scores of 0 and 1, which are not logits"
        ),
    },
    tunings=(
        Tuning(
            "learning_rate",
            (0.0003, 0.001, 0.003, 0.01),
            ("asymmetric", "symmetric", "lenet5"),
            changes=TUNING_OVERRIDES,
        ),
        Tuning("learning_rate", (0.003, 0.01, 0.03, 0.1), ("gaussian",), changes=TUNING_OVERRIDES),
    ),
)
PAPER = add_variants(BASE_PAPER)
