# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Factorised LeNet-5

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
from cnnrepro.report import (
    audits,
    claims,
    curves,
    gaps,
    image_grids,
    ledger,
    mistakes,
    networks,
    notes,
    prose,
    readings,
    scores,
)
from cnnrepro.report.chapter import open_chapter
from cnnrepro.report.prose import Guarded
from cnnrepro.reproductions.factorized_lenet import figures

selection = {"profile": profile, "seeds": seeds, "arms": arms, "overrides": overrides}
execution = {"device": device, "jobs": jobs, "scheduler": scheduler, "data_dir": data_dir, "results_dir": results_dir}
chapter = open_chapter("factorized-lenet", **selection, **execution)
claims.render_opening(
    chapter,
    Guarded(
        "F6=partly_reproduced",
        "Splitting LeNet-5's kernels into smaller ones raises its CIFAR-10 accuracy by {F6.magnitude}, far less than "
        "the claimed {F6.claimed}.",
    ),
    Guarded("F3=not_reproduced", "The factorised network reaches {F3}, where the paper reports {F3.claimed}."),
    Guarded(
        "F1=exceeded", "Our plain LeNet-5 already scores {F1}, against the paper's {F1.claimed}, leaving less to gain."
    ),
    Guarded(
        "F6.robustness=untested",
        "We had to assume the layer sizes and the number of epochs, and have tested few alternatives.",
    ),
)

# %% [markdown]
# ## The claim
#
# Two 3×3 convolutions have the same receptive field as one 5×5 convolution, with 18 weights instead of 25. A 3×3 can in
# turn be factorised into a 3×1 and a 1×3. The paper argues that fewer weights mean less overfitting, and compares three
# networks on CIFAR-10 (§3.2). **LeNet-5** has 5×5 kernels and scores 68%. **LeNet-5_1** has pairs of 3×3 kernels and
# scores 88.9%. **LeNet-5_2** also uses 3×1 and 1×3 kernels, and scores 91.2%.
#
# A second experiment (§2.4) mixes L1 and L2 weight penalties with a ratio ω. Accuracy is said to rise from 58.1% with
# pure L1 (ω = 1) to 85.1% with pure L2 (ω = 0).
#
# ## The method
#
# Our copy of the paper lacks its table of layer sizes. The paper preprocesses images as TensorFlow's CIFAR-10 tutorial
# does, so we follow that tutorial's outline: two stages of convolution and pooling, then dense layers. Each stage
# begins with a 1×1 convolution that sets its width, and LeNet-5_2 factorises one of its two 3×3 kernels. Those two
# choices give the weight counts that the paper states.
#
# Training follows the paper: random 24×24 crops, flips and colour jitter, SGD with a learning rate that decays every
# epoch, and a moving average of the weights for testing. We chose the learning rate and the penalty coefficient on a
# validation set, and assumed the number of epochs.

# %%
figures.render_weight_savings_note(chapter, "lenet5-2", "lenet5")

# %% [markdown]
# ## Results

# %%
lenet_arms = ("lenet5", "lenet5-1", "lenet5-2")
caption = "Test accuracy of the three networks. We assume that the paper's 85.1% (§2.4) refers to LeNet-5_2."
scores.figure(chapter, lenet_arms, caption)

# %%
prose.render_paragraph(
    chapter,
    Guarded(
        "F4=reproduced F5=not_reproduced",
        "The gain comes from the first step, which replaces each 5×5 kernel with two 3×3 kernels (F4). Factorising "
        "further changes accuracy by {F5} (F5).",
    ),
    Guarded("F11=reproduced", "The factorised network does overfit less, as the paper argues (F11)."),
    Guarded(
        "F8=not_reproduced",
        "We do not reproduce the accuracy with the mixed penalty (F8), but that depends on a coefficient which we had "
        "to assume.",
    ),
)

# %%
claims.render_claims(chapter, "F4", "F5", "F11", "F8")

# %% [markdown]
# We did not widen LeNet-5_1, so the wide variant compares a wide network with a narrow one, and does not test F4 or F5.

# %%
curves.figure(chapter, lenet_arms, curves.TEST_ACCURACY, curves.LOGGED_LOSS, caption="Learning curves.")

# %% [markdown]
# ## How far the results depend on our assumptions
#
# A [variant](../book/glossary.md) reruns the experiment with another plausible choice where the paper is silent. The
# figure shows both headline claims under each variant.

# %%
readings.figure(chapter)

# %%
prose.render_paragraph(
    chapter,
    "With networks four times as wide, LeNet-5_2 reaches {F3[wide]}, and its gain over LeNet-5 is {F6[wide].details}.",
    "With the tutorial's own layer sizes, the gain is {F6[tutorial].details}.",
    "With 1×1 bottleneck layers in the factorised networks only, it is {F6[bottleneck].details}.",
)

# %%
notes.compare_with_shortened_runs(chapter, "F6")

# %%
prose.render_paragraph(
    chapter,
    Guarded(
        "F6[omega-half]=holds",
        "A weakened baseline could explain a large gain. If only LeNet-5 has the mixed penalty (ω = 0.5), the gain is "
        "{F6[omega-half].details}, but that is not evidence for factorisation.",
    ),
)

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
# cnnrepro run factorized-lenet --profile smoke
# cnnrepro run factorized-lenet --profile cpu
# cnnrepro run factorized-lenet --profile cpu --arms lenet5 --set l1_share=0.5
# ```
#
# ## Appendix
#
# In the evidence below, each dot is a seed, the black bar is the mean with its 95% interval, the diamond is the claimed
# value, and the claim holds in the shaded region.
#
# ### Evidence on accuracy (F1 to F6)
#
# The differences between networks are paired by seed.

# %%
claims.evidence(chapter, "F1", "F2", "F3", "F4", "F5", "F6")

# %%
notes.render_undertraining_note(chapter, lenet_arms)

# %% [markdown]
# The paper evaluates on 20 random samples of 10,000 test images (§1.2). The test set has exactly that many, so we
# sample with replacement. The samples scatter around the accuracy on the whole test set, which is what we judge.

# %%
caption = "The learning rate schedule (compare the paper's Figure 2), and accuracy on the 20 samples."
curves.figure(chapter, lenet_arms, curves.RATE, figures.build_resampled_accuracy_series(chapter), caption=caption)

# %% [markdown]
# ### Evidence on overfitting (F11, F16)
#
# If factorisation works by reducing overfitting, the gap between training and test accuracy should narrow. That gap
# opens before the validation loss starts to rise. If training ends before that point, F11 and F16 compare only this
# early gap.

# %%
scores.table(chapter)

# %%
claims.evidence(chapter, "F16", "F11")

# %% [markdown]
# ### Evidence on the L1 and L2 penalties (F7 to F10)
#
# The formula of the penalty is missing from our copy, and we infer
#
# $$\alpha \left( \omega \sum |w| + \frac{1 - \omega}{2} \sum w^2 \right).$$
#
# The paper does not say which network this experiment uses. We use LeNet-5_2, so F9 is judged on the same runs as F3.
#
# The coefficient $\alpha$ is also missing. We chose it once, at $\omega = 0$, and **we expect that choice to decide F7
# and F8**. On weights much smaller than 1, an L1 penalty is far stronger than an L2 penalty with the same coefficient,
# and it can collapse a network so that it predicts one class for every image. These runs do not show how L1 would
# perform with a coefficient tuned for it. The coefficient may also affect F6, because the deeper networks have more
# layers to shrink.

# %%
omega_arms = ("lenet5-2", "omega-half", "omega-one")
caption = "LeNet-5_2 with ω = 0 (the first line), 0.5 and 1 (compare the paper's Figure 3)."
curves.figure(chapter, omega_arms, curves.TEST_ACCURACY, curves.LOGGED_LOSS, caption=caption)

# %%
claims.evidence(chapter, "F7", "F8", "F9", "F10")

# %% [markdown]
# Two variants weaken the penalty. One uses a tenth of the coefficient, and the other penalises only the hidden dense
# layers.

# %%
readings.under(chapter, "weak-penalty", "F7", "F8", "F9")

# %%
readings.under(chapter, "dense-penalty", "F7", "F8", "F9")

# %% [markdown]
# ### Evidence on the weight counts (F12 to F15)
#
# These claims need no training. The paper says that factorisation leaves 72% and then 60% of the convolutional weights.
# Those fractions hold if every kernel has as many input channels as output channels, and if only one of the two 3×3
# kernels is factorised again. We designed the networks that way, so F12 and F13 hold by construction, and only for the
# spatial kernels. The table also counts the tutorial's network, whose first kernel takes the image's three channels.

# %%
splits = {
    "5×5": [(5, 5)],
    "3×3, 3×3": [(3, 3), (3, 3)],
    "3×3, 3×1, 1×3": [(3, 3), (3, 1), (1, 3)],
    "3×1, 1×3, twice": [(3, 1), (1, 3)] * 2,
}
figures.render_kernel_weight_table(splits, main_channels=(3, 32, 64), tutorial_channels=(3, 64, 64))

# %% [markdown]
# The paper counts 128 augmented versions of an image from 8 crop positions along each side. A 24-pixel window has 9
# positions in a 32-pixel image.

# %%
claims.evidence(chapter, "F12", "F13", "F14", "F15")

# %% [markdown]
# ### The networks, the augmentation and the code
#
# The paper names no tutorial. It shares the tutorial's preprocessing, its stepwise learning rate decay and its weight
# averaging, with other constants. It mentions 1×1 layers as a way to change the width.

# %%
networks.diagram(chapter)

# %%
networks.code("models/factorized_lenet.py", "SPLITS", "build_stage", "FactorizedLeNet")

# %%
caption = "The augmentation steps, applied cumulatively (compare the paper's Figure 1). Half the images are flipped."
image_grids.render_image_versions(chapter, "augmentation", "steps", caption)

# %% [markdown]
# The network that is tested has a moving average $\bar w$ of the weights (§2.3). After $n$ updates,
#
# $$\begin{aligned} \bar w &\leftarrow d \, \bar w + (1 - d) \, w, \\
# d &= \min\left(0.999, \frac{1 + n}{10 + n}\right). \end{aligned}$$

# %%
networks.code("training/weight_average.py", "ExponentialMovingAverage")

# %% [markdown]
# ### Every variant and its effect

# %%
readings.render_declarations(chapter)

# %%
ledger.render_effects(chapter)

# %% [markdown]
# The tutorial variant changes all three networks alike, so its comparisons are fair, but it changes several settings at
# once. The wide variant also removes the 1×1 layers and changes the learning rate schedule. The bottleneck variant is
# designed to give LeNet-5_1 the paper's 72% of the convolutional weights, but it leaves LeNet-5_2 with 53%, where the
# paper has 60%.

# %%
readings.under(chapter, "tutorial", "F4", "F5", "F6")

# %%
readings.under(chapter, "bottleneck", "F3", "F4", "F5", "F6")

# %% [markdown]
# If the paper's 68% is that of LeNet-5 at $\omega = 0.5$, and its factorised networks had $\omega = 0$, its comparison
# mixes two changes. The sentence after the table makes the fair comparison, in which both networks have that penalty.

# %%
readings.under(chapter, "omega-half", "F1", "F4", "F6")

# %%
readings.between(chapter, "omega-half", "lenet5-omega-half")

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
# ### Are the paper's numbers consistent?
#
# If §2.4 used one of the three networks of §3.2, and §3.2 one of the three values of $\omega$, one accuracy should
# appear in both sections. The paper evaluates on random samples, so we allow for sampling error. Seed noise would add
# to it.

# %%
omegas = {"ω = 0": 85.1, "ω = 0.5": 69.2, "ω = 1": 58.1}
figures.render_accuracy_match_table(omegas, {"LeNet-5": 68, "LeNet-5_1": 88.9, "LeNet-5_2": 91.2}, image_count=10_000)

# %% [markdown]
# The next table asks whether each claimed gain could be noise, if it came from a single run.

# %%
audits.gains(chapter)

# %% [markdown]
# ### Misclassified images

# %%
mistakes.confusion(chapter, "lenet5", "lenet5-2")

# %%
mistakes.hardest(chapter)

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
# We do not test the paper's general remarks, such as that augmentation and dropout reduce overfitting. Its Table 2,
# which has the layer sizes, would do most to settle the accuracies, together with the training length and the $\omega$
# of its three networks. For F7 and F8, the table below says only what would decide them at our penalty coefficient.

# %%
claims.unsettled(chapter)
