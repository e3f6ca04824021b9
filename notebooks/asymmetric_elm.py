# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Asymmetric convolutions with an ELM

# %% tags=["parameters"]
profile = None  # smoke, cpu or full trains the missing runs; None only displays stored results
seeds = None  # number of seeds; by default the profile's
arms = None  # by default the main arms
overrides = None  # settings to change, such as {"learning_rate": 0.01}
device = "auto"
jobs = None  # number of worker processes
scheduler = None  # the address of a Dask scheduler
data_dir = None
results_dir = None  # by default "runs" with a profile, and the published results without one

# %%
from cnnrepro.report import claims, curves, gaps, ledger, mistakes, networks, notes, prose, readings, scores
from cnnrepro.report.chapter import open_chapter
from cnnrepro.report.prose import Guarded
from cnnrepro.reproductions.asymmetric_elm import figures

selection = {"profile": profile, "seeds": seeds, "arms": arms, "overrides": overrides}
execution = {"device": device, "jobs": jobs, "scheduler": scheduler, "data_dir": data_dir, "results_dir": results_dir}
chapter = open_chapter("asymmetric-elm", **selection, **execution)
claims.render_opening(
    chapter,
    Guarded(
        "A1=reproduced A3=reproduced",
        "Both headline claims were reproduced. A network with 1×3 and 3×1 convolutions in two of its three blocks "
        "reaches {A1} on MNIST (claimed: {A1.claimed}), and is as accurate as the same network with 3×3 kernels.",
    ),
    Guarded(
        "A6=inconclusive|not_reproduced", "We find no evidence that its frozen random layer (the ELM) adds accuracy."
    ),
    Guarded(
        "A5=not_reproduced",
        "The paper reports faster inference than LeNet-5, but on our CPU the network takes {A5.magnitude} as long.",
    ),
    Guarded(
        "A1.robustness=untested",
        "We had to assume the training settings, and have not trained enough variants at full length to test them.",
    ),
)

# %% [markdown]
# ## The claim
#
# A 1×*n* convolution followed by an *n*×1 convolution has the receptive field of an *n*×*n* kernel, with 2*n* weights
# instead of *n*². The paper builds a network from such **asymmetric** pairs. It also adds an **extreme learning
# machine** (ELM), a hidden layer whose weights are random and never trained.
#
# It reports 99.62% on MNIST (§5). The network is said to be more accurate and faster than LeNet-5, and to match the
# accuracy of a symmetric version with square kernels while being faster (§4.3). Secondary claims concern weight
# initialisation, feature map sizes and GPUs.
#
# ## The method
#
# The network has three blocks of two convolutions, with 32, 64 and 128 channels (§1.1). The first two blocks are
# asymmetric pairs. The ELM and two dense layers follow, with batch normalisation and dropout as the paper states.
#
# The paper describes solving an ELM's output weights in closed form, but it also puts trained layers after the ELM. We
# therefore implement the ELM as a frozen random layer, and test the closed-form solution as a variant. Our copy lacks
# the table of settings, so we assumed the optimiser, the schedule and the number of epochs, and chose the learning rate
# on a validation set.
#
# The **symmetric network** has a 3×3 kernel in place of each 1×3 and each 3×1. Our LeNet-5 is the version in Caffe,
# which the paper used.
#
# ## Results

# %%
compared_arms = ("asymmetric", "symmetric", "lenet5", "no-elm")
scores.figure(chapter, compared_arms, "Test accuracy. A tenth of a point is ten test images.")

# %%
prose.render_paragraph(
    chapter,
    Guarded("A2=reproduced", "The network is more accurate than LeNet-5 (A2)."),
    "Adding the ELM changes its accuracy by {A6} (A6).",
    Guarded("A4=reproduced", "Inference is {A4.magnitude} as fast as in our symmetric network (A4)."),
    Guarded("A4=reproduced A4.robustness=sensitive", "That depends on the baseline, as the next section shows."),
    Guarded("A5=not_reproduced", "The asymmetric network is slower than LeNet-5, which does far less arithmetic (A5)."),
    Guarded(
        "A7=inconclusive A8=inconclusive",
        "The paper prefers He initialisation, but with batch normalisation we cannot tell it from the alternatives "
        "(A7, A8).",
    ),
)

# %%
claims.render_claims(chapter, "A2", "A6", "A4", "A5", "A8")

# %%
curves.figure(chapter, compared_arms, curves.TEST_ACCURACY, curves.VALIDATION_LOSS, caption="Learning curves.")

# %% [markdown]
# ## How far the results depend on our assumptions
#
# A [variant](../book/glossary.md) reruns the experiment with another plausible choice where the paper is silent. The
# figure shows both headline claims under each variant.

# %%
readings.figure(chapter)

# %% [markdown]
# **Does it matter how the ELM is implemented?** One variant replaces the two dense layers with the closed-form
# least-squares solution after training.

# %%
readings.against_ours(chapter, "solved", "asymmetric")

# %% [markdown]
# **Is the symmetric network a fair baseline?** Ours has two 3×3 kernels for each asymmetric pair, which favours the
# pair on speed. Section 1.1 of the paper compares a pair with a single 3×3 kernel.

# %%
prose.render_paragraph(
    chapter,
    "Against that smaller baseline, the difference in accuracy is {A3[single-kernel].details}.",
    Guarded("A3[single-kernel]=too_few", "We have not yet trained that smaller baseline with three seeds."),
    Guarded("A4=reproduced A4.robustness=sensitive", "That baseline is faster than the asymmetric network (A4)."),
)

# %% [markdown]
# The timings describe our machine's CPU. The paper used Caffe on a Core i5-4570 and a GTX 1050 Ti, and we cannot tell
# which device it used for the comparison with LeNet-5.

# %%
readings.render_untested_note(chapter)

# %% [markdown]
# ## How to rerun it
#
# The first command checks the installation in seconds. The second trains on the complete data on a CPU. The third
# changes one setting and retests the claims. The [guide](../book/guide/index.md) covers installation, and running this
# notebook with other parameters.
#
# ```bash
# cnnrepro run asymmetric-elm --profile smoke
# cnnrepro run asymmetric-elm --profile cpu
# cnnrepro run asymmetric-elm --profile cpu --arms asymmetric --set model.elm_units=256
# ```
#
# ## Appendix
#
# In the evidence below, each dot is a seed, the black bar is the mean with its 95% interval, the diamond is the claimed
# value, and the claim holds in the shaded region.
#
# ### Evidence on accuracy (A1 to A3, A6)
#
# The paper credits its accuracy to the ELM, dropout and the initialisation together. We test the ELM by removing it.
# Our parameter counts include its frozen weights, which are most of the network's.

# %%
claims.evidence(chapter, "A1", "A2", "A3", "A6")

# %%
notes.render_margin_note(chapter, "A3")

# %%
scores.table(chapter)

# %% [markdown]
# ### Evidence on speed and GPUs (A4, A5, A13, A14, A17)
#
# A4 times each pair against two 3×3 kernels. A13 times a pair against one, where the pair saves multiplications but
# makes a second pass through memory. The networks are timed alternately on one machine. A4, A5 and A13 are judged on
# its CPU. Their measurements also list its GPU's times, which can point the other way. Without the paper's Table 3, we
# cannot tell on which devices it compared its network with LeNet-5. A17 concerns cuDNN, NVIDIA's convolution library.

# %%
claims.evidence(chapter, "A4", "A5", "A13", "A17")

# %% [markdown]
# The paper also says that a GPU computes more precisely, and so makes the same network more accurate (§4.3). It may
# mean a network trained on each device. A14 asks the narrower question of whether the same weights score differently on
# the two devices, in 32-bit arithmetic.

# %%
claims.evidence(chapter, "A14")

# %% [markdown]
# ### Evidence on pairs against square kernels (A11, A12, A16)
#
# The paper compares feature maps visually, and finds them almost the same (§1.1). It says that pairs suit maps from
# about 10×10 to 30×30: on smaller maps they gain little speed (A13), and on larger ones they lose information (A16).

# %%
caption = "First-layer feature maps of one digit in both networks (compare the paper's Figures 1 and 2)."
figures.render_feature_maps(chapter, caption)

# %% [markdown]
# Two separately trained networks need not learn the same feature maps in the same order. So we fit a linear pair to
# imitate a trained layer of the symmetric network, and measure the fraction of that layer's output variance that it
# explains. This shows what a pair can represent, and not what ours learnt. The paper examines the first layer, but that
# has one input channel and a pair copies it exactly, so we judge the second. The threshold of 90% is ours. Each pair is
# fitted and scored on the same few test images, without their labels.

# %%
claims.evidence(chapter, "A12")

# %%
figures.render_random_fit_note(chapter, "A12")

# %% [markdown]
# For A16 we repeat the fit on digits enlarged to twice their size. Enlarging adds no detail, and smoother maps are
# easier to fit, so **this test is biased against the claim**. It says nothing about images with finer detail.
#
# A11 is arithmetic, for one input and one output channel. Both of our pairs increase the number of channels, and
# neither has fewer weights than a single 3×3 convolution with the same inputs and outputs.

# %%
claims.evidence(chapter, "A16", "A11")

# %% [markdown]
# ### Evidence on initialisation (A7 to A10)
#
# The paper discusses three initialisations (§2.2): a standard normal distribution, N(0, 1); Xavier initialisation; and
# He initialisation, which it calls MSRA and prefers. With fan-in $m$ and fan-out $k$, the last two have the variances
#
# $$\text{Xavier: } \frac{2}{m + k}, \qquad \text{He: } \frac{2}{m}.$$
#
# The paper allows that normal weights may make gradients vanish or explode, but in its N(0, 1) example the variance
# falls to zero, and that is A9. A miss there contradicts the example, and not the warning about exploding gradients.
# For Xavier initialisation it speaks of vanishing gradients and a decaying variance, which we take to be the variance
# of the activations (A10). We say that they vanish if the last layer has under a tenth of the first layer's variance.
# Batch normalisation would hide the effect, so we measure without it.
#
# Two choices about the frozen layer affect A10. It keeps He-initialised weights in every case. Xavier weights there
# would roughly halve the ratio, so **our choice makes A10 harder to meet**. We also set its random biases to zero,
# which we decided after a first measurement: they add a variance of 1/3 for any input, which would hide any decay. The
# verdicts use the arithmetic mean of the seeds' ratios, which one large ratio raises more than it raises the geometric
# mean in the figure.

# %%
caption = "Activations and gradients of the untrained network without batch normalisation, as geometric means."
figures.render_signal_by_depth(chapter, "A9", "A10", caption=caption)

# %%
claims.evidence(chapter, "A9", "A10")

# %% [markdown]
# The paper reports no accuracies for the three initialisations, so we train the network from each. Batch normalisation
# cancels the scale of the weights, so the main effect of large initial weights is a smaller effective learning rate.
# N(0, 1) therefore has its own learning rate, chosen from as many candidates as that for He initialisation. Xavier
# initialisation shares He's learning rate, so A8 also compares effective learning rates.

# %%
initialisation_arms = ("asymmetric", "gaussian", "xavier")
caption = "The same network with He (the first line), N(0, 1) and Xavier initialisation."
curves.figure(chapter, initialisation_arms, curves.TEST_ACCURACY, curves.VALIDATION_LOSS, caption=caption)

# %%
claims.evidence(chapter, "A7", "A8")

# %% [markdown]
# ### Evidence on ensembles (A15), and misclassified images
#
# The paper shows a digit that its network misreads as a 4, with 6 close behind, and suggests that a vote among several
# networks could settle such cases (§4.3). We test that with a majority-vote ensemble of our seeds.

# %%
figures.render_ambiguous_digit(chapter, "Our most ambiguous digit (compare the paper's Figure 6 and Table 5).")

# %%
claims.evidence(chapter, "A15")

# %%
mistakes.hardest(chapter)

# %%
mistakes.confusion(chapter, "asymmetric", "lenet5")

# %% [markdown]
# ### The networks and the code

# %%
networks.diagram(chapter, "asymmetric", "symmetric", "lenet5")

# %%
networks.code("models/asymmetric_elm.py", "build_block", "AsymmetricELM")

# %% [markdown]
# An ELM passes its inputs $X$ through random weights $W$ and biases $b$. Its output weights $\beta$ are the
# least-squares solution for the targets $T$:
#
# $$\begin{aligned} H &= \operatorname{ReLU}(XW + b), \\
# \beta &= \arg\min_\beta \lVert H\beta - T \rVert^2. \end{aligned}$$
#
# The paper describes such a linear system (§1.2). Its equations are missing from our copy, so ReLU and least squares
# are our interpretation.

# %%
networks.code("models/elm.py", "build_random_layer", "solve_readout")

# %% [markdown]
# ### Every variant and its effect

# %%
readings.render_declarations(chapter)

# %%
ledger.render_effects(chapter)

# %%
readings.under(chapter, "solved", "A1", "A3")

# %% [markdown]
# Without batch normalisation, all three initialisations use the learning rate that was chosen with it. A learning rate
# tuned for each might change the result.

# %%
readings.under(chapter, "no-norm", "A7", "A8")

# %%
readings.render_training_command(chapter)

# %%
scores.other_runs(chapter)

# %% [markdown]
# ### Could a methodological error explain a missed accuracy?
#
# For each accuracy that we miss, we give the closest variant, and the number that a deliberate error (a
# [control](../book/method.md#variants-and-controls)) would produce from our own runs.

# %%
gaps.explained(chapter)

# %% [markdown]
# ### Every setting and its source
#
# These tables are generated from the declarations that train the networks. The printed paper may well state what we had
# to assume.

# %%
ledger.settings(chapter)

# %% [markdown]
# The settings marked as chosen on validation come from these trials.

# %%
ledger.trials(chapter)

# %% [markdown]
# ### What remains open
#
# We do not test the paper's ranking against three other published methods, its general remarks on dropout and batch
# normalisation, or its remark that the ELM makes features sparse. Its Tables 1 and 2 would give the layers and perhaps
# the training settings, and its Table 3 the times.

# %%
claims.unsettled(chapter)
