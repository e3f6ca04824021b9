"""Declare the paper `pca-init`: kernels initialised from the principal components of the training images."""

from functools import partial
from math import log

from cnnrepro.analysis.claims import Check, Claim
from cnnrepro.analysis.measures import accuracy, accuracy_gain, fewer_steps, lower_validation_loss, validation_loss
from cnnrepro.analysis.targets import above, below, better, same
from cnnrepro.papers.citation import Citation
from cnnrepro.papers.declaration import Arm, Paper, Tuning
from cnnrepro.papers.settings import assumed, inferred, stated
from cnnrepro.reproductions.pca_init.variants import add_variants

REPOSITORY_REASON = "as in a public repository that appears to be an author's"
LEARNING_RATE_REASON = "chosen on validation, over the three initialisations"
TUNED_REASON = "chosen on validation"
LEARNING_RATES = (0.0001, 0.0003, 0.001, 0.003)
GAUSSIAN_STDS = (0.01, 0.03, 0.1, 0.3)
TRUNCATION_THRESHOLDS = (1.0, 1.5, 2.0, 3.0)

SHARED = {
    "model": stated("plain-cnn", "§2.1"),
    "model.kernels": inferred((5, 3, 3), REPOSITORY_REASON),
    "model.hidden": assumed((256, 256), "the figure of the network is not in our copy"),
    "standardise": assumed("dataset", "the ordinary choice"),
    "initialised_layers": inferred(
        "convolutions", "the method concerns kernels; dense layers have He initialisation in all arms"
    ),
    "optimiser": inferred("adam", REPOSITORY_REASON),
    "batch_size": inferred(64, REPOSITORY_REASON),
    "dense_curves": assumed(True, "convergence is measured within epochs"),
}
CIFAR = SHARED | {
    "dataset": stated("cifar10", "§2.1"),
    "validation_images": assumed(5000, "§2.1 has a validation set, and its size is missing"),
    "model.widths": stated((32, 64, 128), "§2.1"),
    "learning_rate": assumed(0.001, LEARNING_RATE_REASON),
    "steps": inferred(4000, "§2.2 describes curves that run past step 3,100"),
}
COREL = SHARED | {
    "dataset": stated("corel1000", "§2.1"),
    "validation_images": inferred(160, REPOSITORY_REASON),
    "model.widths": stated((16, 32, 64), "§2.1"),
    "learning_rate": assumed(0.001, LEARNING_RATE_REASON),
    "steps": inferred(300, REPOSITORY_REASON),
}
PCA = {
    "initialiser": stated("pca", "§1"),
    "pca_templates": assumed(50, "training images in each set; the text's number is missing"),
    "pca_group": assumed(8, "feature maps in a random group; the text's number is missing"),
}
GAUSSIAN = {"initialiser": stated("gaussian", "§2.2")}
HE = {"initialiser": stated("he", "§2.2")}

CHECKS = "cnnrepro.reproductions.pca_init.checks"
COST_DESCRIPTION = "The initialisation's time, as a percentage of the training time."
CIFAR_COST = Check(f"{CHECKS}:measure_cifar_initialisation_cost", "%", COST_DESCRIPTION, timing=True)
COREL_COST = Check(f"{CHECKS}:measure_corel_initialisation_cost", "%", COST_DESCRIPTION, timing=True)
VARIANCE_RATIO = Check(
    f"{CHECKS}:measure_truncation_variance",
    "ratio",
    "The largest per-layer ratio of output variance with and without truncation.",
)
DISTINCT_KERNELS = Check(
    f"{CHECKS}:measure_distinct_kernels", "kernels", "Distinct kernels, minus the weights of one kernel.", exact=True
)
CIFAR_GAUSSIAN, CIFAR_HE = ("cifar-pca", "cifar-gaussian"), ("cifar-pca", "cifar-he")
COREL_GAUSSIAN, COREL_HE = ("corel-pca", "corel-gaussian"), ("corel-pca", "corel-he")
CIFAR_LOSSES = lower_validation_loss("cifar-pca", "cifar-gaussian", "cifar-he")
COREL_LOSSES = lower_validation_loss("corel-pca", "corel-gaussian", "corel-he")
DATASET_GAP = accuracy_gain("cifar-pca", "corel-pca")
IMPLEMENTATION_CAVEAT = "It can hardly fail, and only confirms that we built what the text describes."
LOSS_CAVEAT = "The paper names neither its loss nor a unit. We measure the cross-entropy."
fewer_loss_steps = partial(fewer_steps, metric="loss")  # §2.2 measures convergence on the validation loss
# The random draw alone has the kernels' groups and scale, and rescaled He their scale. Neither has a component.
declare_cifar_gain = partial(Claim, ablations=("cifar-pca-draw-alone", "cifar-pca-rescaled-he"))
declare_corel_gain = partial(Claim, ablations=("corel-pca-draw-alone", "corel-pca-rescaled-he"))

LOW_RATE_CAVEAT = "A public repository's learning rate for PCA is a fifth of He's, and may cause undertraining."

CLAIMS = (
    Claim(
        "P1",
        "2.2",
        "PCA initialisation gives over 94% on CIFAR-10",
        accuracy("cifar-pca"),
        above(94, claimed=94),
        headline=True,
        caveat="Our variants change the initialisation and the learning rate, but not the network.",
    ),
    Claim("P2", "2.2", "PCA initialisation gives over 94% on Corel-1000", accuracy("corel-pca"), above(94, claimed=94)),
    declare_cifar_gain(
        "P3", "2.2", "PCA beats Gaussian initialisation on CIFAR-10", accuracy_gain(*CIFAR_GAUSSIAN), better(by=2.0)
    ),
    declare_cifar_gain(
        "P4",
        "2.2",
        "PCA beats He initialisation on CIFAR-10",
        accuracy_gain(*CIFAR_HE),
        better(by=3.1),
        headline=True,
        caveat=f"Our PCA kernels also have smaller weights, and are partly random. {LOW_RATE_CAVEAT}",
    ),
    declare_corel_gain(
        "P5", "2.2", "PCA beats Gaussian initialisation on Corel-1000", accuracy_gain(*COREL_GAUSSIAN), better(by=8.5)
    ),
    declare_corel_gain(
        "P6", "2.2", "PCA beats He initialisation on Corel-1000", accuracy_gain(*COREL_HE), better(by=3.0)
    ),
    declare_cifar_gain(
        "P7",
        "2.2",
        "PCA converges before Gaussian initialisation on CIFAR-10",
        fewer_loss_steps(*CIFAR_GAUSSIAN),
        better(log(2000 / 1400)),
    ),
    declare_cifar_gain(
        "P8",
        "2.2",
        "PCA converges before He initialisation on CIFAR-10",
        fewer_loss_steps(*CIFAR_HE),
        better(log(3100 / 1400)),
        caveat=LOW_RATE_CAVEAT,
    ),
    declare_corel_gain(
        "P9",
        "2.2",
        "PCA converges before Gaussian initialisation on Corel-1000",
        fewer_loss_steps(*COREL_GAUSSIAN),
        better(log(180 / 150)),
        caveat="A public repository's learning rate for Gaussian initialisation is a tenth of PCA's.",
    ),
    declare_corel_gain(
        "P10",
        "2.2",
        "PCA converges before He initialisation on Corel-1000",
        fewer_loss_steps(*COREL_HE),
        better(log(200 / 150)),
    ),
    Claim(
        "P11",
        "2.2",
        "The final loss on CIFAR-10 is 0.010",
        validation_loss("cifar-pca"),
        below(0.02, claimed=0.01),
        caveat=LOSS_CAVEAT,
    ),
    Claim(
        "P12",
        "2.2",
        "The final loss on Corel-1000 is 0.019",
        validation_loss("corel-pca"),
        below(0.038, 0.019),
        caveat=LOSS_CAVEAT,
    ),
    Claim("P13", "2.2", "PCA adds under 5% to the training time on CIFAR-10", CIFAR_COST, below(5, claimed=0.3)),
    Claim("P14", "2.2", "PCA adds under 5% to the training time on Corel-1000", COREL_COST, below(5, claimed=4.9)),
    Claim("P15", "2.2", "Accuracy is about the same on both datasets", DATASET_GAP, same(margin=3, claimed=0.5)),
    Claim(
        "P16",
        "1.2",
        "Truncation lowers the variance of every layer's output",
        VARIANCE_RATIO,
        below(1),
        caveat=IMPLEMENTATION_CAVEAT,
    ),
    Claim(
        "P17",
        "introduction",
        "The method yields more distinct kernels than one kernel has weights",
        DISTINCT_KERNELS,
        above(0),
        caveat=IMPLEMENTATION_CAVEAT,
    ),
    declare_cifar_gain(
        "P18", "2.2", "PCA ends at the lowest loss on CIFAR-10", CIFAR_LOSSES, better(log(0.039 / 0.01))
    ),
    declare_corel_gain(
        "P19", "2.2", "PCA ends at the lowest loss on Corel-1000", COREL_LOSSES, better(log(0.031 / 0.019))
    ),
)

BASE_PAPER = Paper(
    name="pca-init",
    title="Initialisation by principal components",
    summary="The paper initialises every kernel by principal component analysis (PCA) of training images.",
    citation=Citation(
        key="li-pca",
        authors=(
            "Li Pengsong (李鹏松)",
            "Li Junda (李俊达)",
            "Ni Tianyu (倪天宇)",
            "Zhang Qi (张琦)",
            "Hu Jianping (胡建平)",
        ),
        title="Convolution Kernel Initialization Method Based on Image Features",
        published="Journal of Jilin University (Science Edition) 59(3), 587–594",
        year=2021,
        note="In Chinese. The English title, journal and year come from a citation, and not from our copy",
    ),
    claims=CLAIMS,
    exhibits={
        "layers": "cnnrepro.checks.exhibits.diagram:layers",
        "hardest": "cnnrepro.checks.exhibits.errors:hardest",
        "templates": "cnnrepro.reproductions.pca_init.figure_data:compute_templates",
        "kernels": "cnnrepro.reproductions.pca_init.figure_data:compute_initial_kernels",
    },
    arms=(
        Arm("cifar-pca", "PCA (CIFAR-10)", CIFAR | PCA | {"pca_truncation": assumed(1.0, TUNED_REASON)}, cpu_seeds=5),
        Arm(
            "cifar-gaussian", "Gaussian (CIFAR-10)", CIFAR | GAUSSIAN | {"gaussian_std": assumed(0.01, TUNED_REASON)}, 5
        ),
        Arm("cifar-he", "He (CIFAR-10)", CIFAR | HE, cpu_seeds=5),
        Arm(
            "corel-pca", "PCA (Corel-1000)", COREL | PCA | {"pca_truncation": assumed(2.0, TUNED_REASON)}, cpu_seeds=10
        ),
        Arm(
            "corel-gaussian",
            "Gaussian (Corel-1000)",
            COREL | GAUSSIAN | {"gaussian_std": assumed(0.1, TUNED_REASON)},
            10,
        ),
        Arm("corel-he", "He (Corel-1000)", COREL | HE, cpu_seeds=10),
    ),
    built_in={
        "template sets": stated("texture, colour (15-wide mean), edge (Sobel)", "§1.1"),
        "what the components are of": inferred("patches of the kernel's size", "a component must fill a kernel"),
        "grouping": inferred("a layer's input maps, grouped at random", "§1 combines feature maps at random"),
        "a later layer's kernel": assumed(
            "a unit component on its group's maps, zero elsewhere", "the formula is missing"
        ),
        "truncation": inferred("outliers are redrawn from a truncated normal", REPOSITORY_REASON),
        "unit of the threshold": assumed("the root mean square of a group's weights", "the formula is missing"),
        "stride of the patches": assumed(2, "neighbouring patches are much alike"),
        "pooling": inferred("2×2 max", REPOSITORY_REASON),
        "Corel-1000 images": inferred("64×96; the last 20 of each class are the test set", REPOSITORY_REASON),
    },
    tunings=(
        Tuning("learning_rate", LEARNING_RATES, ("cifar-pca", "cifar-gaussian", "cifar-he")),
        Tuning("learning_rate", LEARNING_RATES, ("corel-pca", "corel-gaussian", "corel-he"), seeds=2),
        Tuning("gaussian_std", GAUSSIAN_STDS, ("cifar-gaussian",)),
        Tuning("gaussian_std", GAUSSIAN_STDS, ("corel-gaussian",), seeds=4),
        Tuning("pca_truncation", TRUNCATION_THRESHOLDS, ("cifar-pca",)),
        Tuning("pca_truncation", TRUNCATION_THRESHOLDS, ("corel-pca",), seeds=4),
    ),
)
PAPER = add_variants(BASE_PAPER)
