# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Multi-scale fusion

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
    claims,
    convergence,
    curves,
    gaps,
    image_grids,
    ledger,
    mistakes,
    networks,
    prose,
    readings,
    scores,
)
from cnnrepro.report.chapter import open_chapter
from cnnrepro.report.prose import Guarded

selection = {"profile": profile, "seeds": seeds, "arms": arms, "overrides": overrides}
execution = {"device": device, "jobs": jobs, "scheduler": scheduler, "data_dir": data_dir, "results_dir": results_dir}
chapter = open_chapter("multiscale-fusion", **selection, **execution)
claims.render_opening(
    chapter,
    Guarded(
        "M5=reproduced M5.robustness=confounded",
        "The multi-scale CNN beats a plain CNN on CIFAR-10 by {M5.magnitude}, but the multiple scales explain "
        "little of that: against the same architecture with 3×3 kernels throughout, it gains {M5[equal-size]}.",
    ),
    Guarded("M1=not_reproduced", "Its test accuracy is {M1}, short of the claimed {M1.claimed}."),
    Guarded("M1=not_reproduced M2=reproduced", "The paper may mean training accuracy, where we do exceed 90%."),
    Guarded(
        "M1=not_reproduced M1.robustness=sensitive",
        "A much wider network, with data augmentation that the paper does not mention, reaches {M1[wide-augmented]} on "
        "the test set.",
    ),
)

# %% [markdown]
# ## The claim
#
# The paper's network applies 2×2, 3×3 and 5×5 kernels in parallel and concatenates their features. The paper calls it
# DCNN-MSFF, and we call it the **multi-scale CNN**. On CIFAR-10 it is said to exceed 90% from the twentieth epoch,
# while a single-scale baseline is only near 80% after 100 epochs (§3.2). It is also said to converge sooner, reach a
# far lower training loss, generalise better and be robust.
#
# The paper gives those accuracies while describing a figure of *training results*, so they may be training accuracies.
# We test both interpretations.
#
# ## The method
#
# One 3×3 convolution feeds three branches, one for each kernel size. Each branch has three blocks of a convolution, a
# 1×1 convolution and max pooling. The branches' outputs are concatenated and classified by two dense layers. Batch
# normalisation follows every hidden layer, as the paper proposes.
#
# The baseline has three blocks of one convolution and one pooling layer (§3.1). The paper lists no batch normalisation
# for it, so ours has none. **The two networks therefore differ in depth, size and normalisation, as well as in their
# scales.**
#
# As in the paper, the multi-scale CNN trains for 30 epochs and the baseline for 100. Our copy lacks the tables of
# settings, so we assumed the widths and the optimiser, and chose each learning rate on a validation set. The paper
# mentions no data augmentation, so we use none.
#
# ## Results

# %%
main_arms = ("fusion", "baseline")
caption = "Learning curves (compare the paper's Figure 6b). The horizontal lines are the claimed 90% and 80%."
curves.figure(chapter, main_arms, curves.TRAIN_ACCURACY, curves.TEST_ACCURACY, caption=caption, claimed=(90, 80))

# %%
prose.render_paragraph(
    chapter,
    Guarded("M1=not_reproduced M3=not_reproduced", "If 90% and 80% are test accuracies, we miss both (M1, M3)."),
    Guarded("M2=reproduced", "If they are training accuracies, the 90% holds (M2)."),
    Guarded(
        "M2=reproduced M4=exceeded",
        "But our baseline then scores {M4}, not 80% (M4), so neither interpretation gives the paper's pair of numbers.",
    ),
    Guarded(
        "M10=reproduced M10.robustness=confounded",
        "The multi-scale CNN converges in fewer steps (M10), but each step is slower, and a single-scale network of "
        "nearly equal size needs as few steps.",
    ),
)

# %%
claims.render_claims(chapter, "M2", "M3", "M7", "M10")

# %% [markdown]
# ## How far the results depend on our assumptions
#
# A [variant](../book/glossary.md) reruns the experiment with another plausible choice where the paper is silent. The
# figure shows both headline claims under each variant.

# %%
readings.figure(chapter)

# %% [markdown]
# **Does the gain come from the multiple kernel sizes?** To find out, we replace the baseline with a copy of the
# multi-scale CNN that has 3×3 kernels in all three branches.

# %%
prose.render_paragraph(
    chapter,
    "The gain is then {M5[equal-size].details}.",
    "With both networks four times as wide and trained with augmentation, it is {M5[wide-augmented].details}.",
)

# %% [markdown]
# **Would a larger network pass 90%?** We made the network four times as wide, with a cosine learning rate schedule, and
# then added random crops and flips. We declared these variants after seeing the main results, and did not tune them.

# %%
prose.render_paragraph(
    chapter, "The wide network reaches {M1[wide]}.", "With augmentation it reaches {M1[wide-augmented].details}."
)

# %% [markdown]
# **Which training loss does the paper plot?** We measure the loss with dropout off, but the paper probably plots the
# loss that is logged during training.

# %%
prose.render_paragraph(
    chapter, "As logged, the ratio of the baseline's loss to the multi-scale CNN's is {M7[logged-loss].details}."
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
# cnnrepro run multiscale-fusion --profile smoke
# cnnrepro run multiscale-fusion --profile cpu
# cnnrepro run multiscale-fusion --profile cpu --arms fusion --set flip=true
# ```
#
# ## Appendix
#
# In the evidence below, each dot is a seed, the black bar is the mean with its 95% interval, the diamond is the claimed
# value, and the claim holds in the shaded region.
#
# ### Evidence on accuracy (M1 to M6)
#
# The paper counts training in rounds, which we take to be epochs. M1 judges the last epoch. The table also gives the
# twentieth, from which the paper says that 90% is exceeded.
#
# We evaluate the training images with dropout off. A curve that is logged during training has dropout on, and looks
# worse. The paper does not say which its Figure 6 shows, and M2, M4, M6 and M7 depend on that.

# %%
scores.figure(chapter, main_arms, "Test accuracy at the end of training.")

# %%
scores.table(chapter, main_arms, (*scores.build_epoch_columns(20), scores.TRAIN_ACCURACY, scores.TEST_ACCURACY))

# %%
claims.evidence(chapter, "M1", "M2", "M3", "M4", "M5", "M6")

# %% [markdown]
# ### Evidence on loss and convergence (M7, M10)
#
# The paper says that the multi-scale CNN's training loss after 30 epochs is *far below* the baseline's after 100, and
# gives no number. We interpret that as a ratio of 2. The verdict asks only whether the loss is lower. The verdict on
# the claimed size requires half of that effect on a logarithmic scale, which is a ratio of 1.41.

# %%
caption = "Training loss (compare the paper's Figure 6a), with dropout off and as logged with dropout on."
curves.figure(chapter, main_arms, curves.TRAIN_LOSS, curves.LOGGED_LOSS, caption=caption)

# %%
claims.evidence(chapter, "M7")

# %% [markdown]
# For convergence, we count the steps until each network approaches the weaker network's best validation accuracy. A
# more accurate network gets there while it is still improving, so M10 partly repeats M5.

# %%
caption = "Validation accuracy, with the steps on a logarithmic axis."
curves.figure(chapter, main_arms, curves.EARLY_ACCURACY, caption=caption)

# %%
claims.evidence(chapter, "M10")

# %% [markdown]
# The paper also calls its network fast. Fewer steps need not mean less time, because a step through three branches
# costs more than a step through one. Times are comparable only between runs on one kind of CPU, so only the second
# table has them.

# %%
convergence.table(chapter, main_arms)

# %%
convergence.render_cpu_table(chapter, main_arms)

# %% [markdown]
# ### Evidence on generalisation and corrupted images (M8, M9)
#
# The paper measures generalisation by an index, for which lower is better:
#
# $$\frac{\lvert \text{test accuracy} - \text{training accuracy} \rvert}{\text{training accuracy}}.$$
#
# A network that has learnt nothing also scores close to 0, so read the index together with the accuracies.

# %%
scores.table(
    chapter, main_arms, (scores.TRAIN_ACCURACY, scores.TEST_ACCURACY, scores.GENERALISATION_INDEX, scores.TRAIN_LOSS)
)

# %%
claims.evidence(chapter, "M8")

# %% [markdown]
# The paper calls its network robust, but describes no experiment on that. Ours adds Gaussian noise to the test images,
# with a standard deviation of 0.05 or 0.1 of the pixel range, or blurs them with a standard deviation of 0.5 or 1
# pixel. M9 compares the mean accuracy over those four corruptions, none of which is used in training. The network that
# is more accurate on clean images has an advantage, so the table also gives the points that each network loses.

# %%
image_grids.render_image_versions(chapter, "corruptions", "names", "The four corruptions.")

# %%
corruptions = ("noise 0.05", "noise 0.1", "blur 0.5", "blur 1")
scores.table(chapter, main_arms, (*map(scores.build_corruption_column, corruptions), scores.CORRUPTION_DROP))

# %%
claims.evidence(chapter, "M9")

# %% [markdown]
# ### The networks and the code
#
# The 5×5 scale consists of two 3×3 convolutions (§2.2). After each convolution the paper has a perceptron that mixes
# the channels, which we take to be a 1×1 convolution. The branches' final feature maps $A$, $B$ and $C$ are flattened
# and concatenated,
#
# $$z = [\operatorname{vec} A, \; \operatorname{vec} B, \; \operatorname{vec} C],$$
#
# and two dense layers of 256 units classify $z$. The paper would also allow the scales to be merged after every block,
# which is one of our variants. It calls its network shallow, but as we read it, that network is the deeper of the two.
#
# The paper proposes batch normalisation for every layer (§1.2). We extended it to the dense layers after a trial
# without it, in which most units of the first dense layer became inactive on the validation images within an epoch.
# That network is also a variant. Both learning rates were chosen from the same candidates.

# %%
networks.diagram(chapter)

# %%
networks.code("models/multiscale_fusion.py", "SCALES", "build_branch", "Fusion", "MultiscaleFusion")

# %% [markdown]
# ### Every variant and its effect

# %%
readings.render_declarations(chapter)

# %%
ledger.render_effects(chapter)

# %% [markdown]
# A gain over the baseline of nearly equal size comes either from the scales, or from the extra layers and weights of
# the 5×5 branch. What that baseline gains over our main baseline is the part of M5 that needs only one scale.

# %%
readings.under(chapter, "equal-size", "M5", "M8", "M10")

# %%
readings.against_ours(chapter, "equal-size", "baseline")

# %% [markdown]
# The wide networks also have a lower initial learning rate. The table gives their accuracy at the twentieth epoch too.

# %%
wide_arms = ("fusion-wide", "fusion-wide-augmented", "baseline-equal-size-wide-augmented")
scores.table(chapter, wide_arms, (scores.build_epoch_columns(20)[1], scores.TRAIN_ACCURACY, scores.TEST_ACCURACY))

# %%
readings.render_training_command(chapter)

# %%
scores.other_runs(chapter)

# %% [markdown]
# ### Could a methodological error explain a missed accuracy?
#
# For each accuracy that we miss, we give the closest variant, and the number that a deliberate error (a
# [control](../book/method.md#variants-and-controls)) would produce from our own runs. Reporting the training accuracy
# is not an error here, if that is what the paper means.

# %%
gaps.explained(chapter)

# %% [markdown]
# ### Misclassified images

# %%
mistakes.confusion(chapter, *main_arms)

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
# We do not test the paper's general remarks on dropout, batch normalisation and vanishing gradients. Its Table 7 would
# settle whether 90% is a training or a test accuracy, and its Tables 1 to 6 would replace most of our assumptions.

# %%
claims.unsettled(chapter)
