"""Declare the paper `recurrent-conv`: a recurrent CNN, trained by SGD with online hyperparameter searches."""

from cnnrepro.analysis.claims import UNDERFITTING_CAVEAT, Claim
from cnnrepro.analysis.measures import accuracy, accuracy_gain, earlier_overfitting, fewer_steps, smaller_gap
from cnnrepro.analysis.targets import better, reaches, same
from cnnrepro.papers.citation import Citation
from cnnrepro.papers.declaration import Arm, Paper, Tuning
from cnnrepro.papers.settings import assumed, inferred, stated
from cnnrepro.reproductions.recurrent_conv.variants import add_variants
from cnnrepro.training.online_search import TRIAL_IMAGE_COUNT

NO_EPOCHS_REASON = "our copy gives no number of epochs"
TUNED_REASON = "chosen on validation"
TRIAL_STEPS_CAVEAT = "The steps of the search's trials are not counted."

SHARED = {
    "validation_images": stated(10_000, "§4.1, §4.2"),
    "standardise": assumed("dataset", "the ordinary choice"),
    "initialiser": assumed("he", "the usual choice for a network with ReLU"),
    "optimiser": stated("sgd", "§3"),
    "batch_size": assumed(50, "20 steps an epoch on 1,000 images"),
    "penalty_per_image": stated(True, "§2.2"),
    "dense_curves": assumed(True, "convergence and the onset of overfitting are measured within epochs"),
}
MNIST = SHARED | {
    "dataset": stated("mnist", "§4.1"),
    "train_images": stated(1000, "§4.1"),
    "epochs": assumed(60, NO_EPOCHS_REASON),
}
CIFAR = SHARED | {
    "dataset": stated("cifar10", "§4.2"),
    "train_images": stated(10_000, "§4.3, for its Table 3; §4.2 has 1,000"),
    "epochs": assumed(30, NO_EPOCHS_REASON),
}
RECURRENT = {
    "model": stated("recurrent-cnn", "§4.3"),
    "model.recurrences": stated(2, "§1.3"),
    "model.kernel": inferred(5, "the only size in the text, given for its Figure 4"),
    "model.width": assumed(32, "the figure of the network is not in our copy"),
}
ON_MNIST = MNIST | RECURRENT | {"penalty": assumed(1.0, "λ/n starts at 0.001, an ordinary weight decay")}
ON_CIFAR = CIFAR | RECURRENT | {"penalty": assumed(10.0, "λ/n starts at 0.001, an ordinary weight decay")}
SEARCHES = {"rate_search": stated(True, "§3.2"), "penalty_search": stated(True, "§3.1")}
SEARCH_MNIST = ON_MNIST | SEARCHES | {"trial_steps": assumed(20, f"{TUNED_REASON}; it is a whole epoch")}
SEARCH_CIFAR = ON_CIFAR | SEARCHES | {"trial_steps": assumed(20, TUNED_REASON)}
NO_RECURRENCE = {"model.recurrences": assumed(0, "the same network and searches, standing in for published CNNs")}

SMALL = MNIST | {
    "train_images": assumed(1000, "as in §4.1; §2.1's table is not in our copy"),
    "model": inferred("plain-cnn", "§2.1 has a CNN with one hidden layer"),
    "model.widths": assumed((20,), "the smallest ordinary CNN"),
    "model.kernels": assumed((5,), "the smallest ordinary CNN"),
    "model.hidden": stated((100,), "§2.1"),
    "learning_rate": assumed(0.03, "low enough to be tripled"),
}
MORE_IMAGES = {
    "train_images": assumed(10_000, "§2.1's table is not in our copy"),
    "epochs": assumed(30, NO_EPOCHS_REASON),
}

MNIST_SGDS, CIFAR_SGDS = ("mnist-search", "mnist-sgd"), ("cifar-search", "cifar-sgd")
MNIST_GAIN, CIFAR_GAIN = accuracy_gain("mnist-search", "mnist-cnn"), accuracy_gain("cifar-search", "cifar-cnn")

CLAIMS = (
    Claim(
        "R1",
        "4.3",
        "Training on 1,000 MNIST images gives 99.57%",
        accuracy("mnist-search"),
        reaches(99.57),
        headline=True,
    ),
    Claim("R2", "4.3", "The recurrent CNN beats a plain one on MNIST", MNIST_GAIN, better(by=0.1), our_test=True),
    Claim(
        "R3",
        "4.3",
        "Training on 10,000 CIFAR-10 images gives 97.18%",
        accuracy("cifar-search"),
        reaches(97.18),
        headline=True,
        caveat="Our reconstruction of the learning rate search may leave this network undertrained.",
    ),
    Claim("R4", "4.3", "The recurrent CNN beats a plain one on CIFAR-10", CIFAR_GAIN, better(by=2), our_test=True),
    Claim(
        "R5", "4.3", "SGD with learning rate search beats plain SGD on CIFAR-10", accuracy_gain(*CIFAR_SGDS), better()
    ),
    Claim(
        "R6",
        "4.3",
        "SGD with search converges in fewer steps on CIFAR-10",
        fewer_steps(*CIFAR_SGDS),
        better(),
        caveat=TRIAL_STEPS_CAVEAT,
    ),
    Claim(
        "R7",
        "4.3",
        "SGD with search converges in fewer steps on MNIST",
        fewer_steps(*MNIST_SGDS),
        better(),
        caveat=TRIAL_STEPS_CAVEAT,
    ),
    Claim(
        "R8",
        "4.3",
        "SGD with and without search end about equal on MNIST",
        accuracy_gain(*MNIST_SGDS),
        same(margin=0.5),
    ),
    Claim(
        "R9", "2.1", "200 hidden units overfit earlier than 100", earlier_overfitting("small-wide", "small"), better()
    ),
    Claim(
        "R10",
        "2.1",
        "Tripling the learning rate brings overfitting forward",
        earlier_overfitting("small-fast", "small"),
        better(),
    ),
    Claim("R11", "2.1", "With 1,000 images, 100 hidden units beat 200", accuracy_gain("small", "small-wide"), better()),
    Claim("R12", "2.1", "10,000 training images beat 1,000", accuracy_gain("small-more", "small"), better()),
    Claim("R13", "2.2", "An L2 penalty reduces overfitting", smaller_gap("small-l2", "small"), better()),
    Claim(
        "R14",
        "2.1",
        "10,000 training images overfit less than 1,000",
        smaller_gap("small-more", "small"),
        better(),
        caveat="It repeats R12 if both arms classify every training image correctly.",
    ),
    Claim(
        "R15",
        "5",
        "SGD with search overfits less on CIFAR-10",
        smaller_gap(*CIFAR_SGDS),
        better(),
        our_test=True,
        caveat=UNDERFITTING_CAVEAT,
    ),
)

BASE_PAPER = Paper(
    name="recurrent-conv",
    title="Recurrent convolutions",
    summary="The paper trains a recurrent CNN on few images, and searches for the learning rate during training.",
    citation=Citation(
        key="ai-recurrent",
        authors=("Ai Lingmei (艾玲梅)", "Ye Xuena (叶雪娜)"),
        title="基于循环卷积神经网络的目标检测与分类 [Object detection and classification with a recurrent CNN]",
        note="In Chinese. The text available to this study has no journal or year",
    ),
    claims=CLAIMS,
    exhibits={
        "layers": "cnnrepro.checks.exhibits.diagram:layers",
        "hardest": "cnnrepro.checks.exhibits.errors:hardest",
        "recurrent-maps": "cnnrepro.reproductions.recurrent_conv.figure_data:compute_recurrent_maps",
    },
    arms=(
        Arm("mnist-search", "Recurrent CNN, SGD with search (MNIST)", SEARCH_MNIST, cpu_seeds=5),
        Arm(
            "mnist-sgd", "Recurrent CNN, plain SGD (MNIST)", ON_MNIST | {"learning_rate": assumed(0.3, TUNED_REASON)}, 5
        ),
        Arm("mnist-cnn", "Plain CNN, SGD with search (MNIST)", SEARCH_MNIST | NO_RECURRENCE, cpu_seeds=5),
        Arm("cifar-search", "Recurrent CNN, SGD with search (CIFAR-10)", SEARCH_CIFAR, cpu_seeds=5),
        Arm(
            "cifar-sgd",
            "Recurrent CNN, plain SGD (CIFAR-10)",
            ON_CIFAR | {"learning_rate": assumed(0.3, TUNED_REASON)},
            5,
        ),
        Arm("cifar-cnn", "Plain CNN, SGD with search (CIFAR-10)", SEARCH_CIFAR | NO_RECURRENCE, cpu_seeds=5),
        Arm("small", "Small CNN, 100 units", SMALL, cpu_seeds=5),
        Arm("small-wide", "Small CNN, 200 units", SMALL | {"model.hidden": stated((200,), "§2.1")}, cpu_seeds=5),
        Arm(
            "small-fast",
            "Small CNN, 3× learning rate",
            SMALL | {"learning_rate": assumed(0.09, "three times the learning rate")},
            5,
        ),
        Arm("small-more", "Small CNN, 10,000 images", SMALL | MORE_IMAGES, cpu_seeds=5),
        Arm(
            "small-l2",
            "Small CNN, L2 penalty",
            SMALL | {"penalty": assumed(10.0, "strong enough to act in 60 epochs")},
            5,
        ),
    ),
    built_in={
        "pooling": stated("max, average, max, average", "§4.3"),
        "depth": inferred(
            "three recurrent layers", "§4.3 states a depth of three, and four pooling layers leave room for it"
        ),
        "recurrent layer": inferred("Liang and Hu's", "the paper's reference 1"),
        "augmentation and dropout": inferred("none", "the text gives its own network neither"),
        "activation": assumed("ReLU", "§1.1's sigmoid introduces the perceptron, and may not be the network's"),
        "batch normalisation": assumed("one for each recurrence", "the state's statistics differ from pass to pass"),
        "what the searches minimise": assumed(
            f"the loss on {TRIAL_IMAGE_COUNT:,} validation images after a short trial", "the flow chart is missing"
        ),
        "golden section": assumed("6 trials an epoch, on a log scale from 0.001 to 1", "the flow chart is missing"),
        "when λ + h and λ − h both help": assumed("the better one, never below 0", "§3.1 tests them in turn"),
        "first step h of λ": assumed("λ/2", "§3.1 gives no value"),
    },
    tunings=(
        Tuning("learning_rate", (0.03, 0.1, 0.3, 1.0), ("mnist-sgd",), changes={"epochs": 30}),
        Tuning("learning_rate", (0.03, 0.1, 0.3, 1.0), ("cifar-sgd",), changes={"epochs": 12}),
        Tuning("trial_steps", (2, 5, 10, 20), ("mnist-search", "mnist-cnn"), changes={"epochs": 30}),
        Tuning("trial_steps", (5, 10, 20, 40), ("cifar-search", "cifar-cnn"), changes={"epochs": 12}),
    ),
)
PAPER = add_variants(BASE_PAPER)
