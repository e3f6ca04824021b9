# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Recurrent convolutions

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
    convergence,
    curves,
    gaps,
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
from cnnrepro.reproductions.recurrent_conv import figures

selection = {"profile": profile, "seeds": seeds, "arms": arms, "overrides": overrides}
execution = {"device": device, "jobs": jobs, "scheduler": scheduler, "data_dir": data_dir, "results_dir": results_dir}
chapter = open_chapter("recurrent-conv", **selection, **execution)
claims.render_opening(
    chapter,
    Guarded(
        "R1=not_reproduced R3=not_reproduced",
        "Neither claimed accuracy was reproduced. The recurrent CNN reaches {R1} from 1,000 MNIST images (claimed: "
        "{R1.claimed}), and {R3} from 10,000 CIFAR-10 images (claimed: {R3.claimed}).",
    ),
    Guarded(
        "R1=not_reproduced R1[all-images]=open|holds",
        "The MNIST figure is plausible if the paper used more images: with 50,000 we reach {R1[all-images]}.",
    ),
    Guarded("R3=not_reproduced R3.robustness=robust", "No variant that we tried comes near the CIFAR-10 figure."),
    Guarded(
        "R5=not_reproduced",
        "We had to reconstruct the paper's learning rate search, and our version leaves the CIFAR-10 network "
        "undertrained: plain SGD reaches {accuracy[cifar-sgd]}.",
    ),
)

# %% [markdown]
# ## The claim
#
# The paper combines two ideas. Its convolutional layers are **recurrent**: each processes its own output twice more
# before passing it on. Its SGD also **searches** for the learning rate and the L2 penalty during training.
#
# It reports 99.57% on MNIST from 1,000 training images, and 97.18% on CIFAR-10 from 10,000 (§4.1 to §4.3). Those
# results are said to beat conventional CNNs by 0.1 and about 2 points. SGD with search is said to converge sooner than
# plain SGD, and to reach a higher accuracy on CIFAR-10. For scale, the best earlier CIFAR-10 result that the paper
# cites is 96.53%, from five times as many images.
#
# ## The method
#
# Our network has one ordinary convolution and three recurrent layers, which follow Liang and Hu, the paper's first
# reference. We assumed the width, batch normalisation and ReLU. The paper describes no augmentation or dropout, so we
# use none.
#
# The flow chart of the search is missing from our copy. In our version, a golden-section search chooses the learning
# rate once per epoch, and an advance-and-retreat search adjusts the penalty. Each candidate is trained for a few steps,
# scored on validation images and rolled back.
#
# There are two baselines: the same network without recurrence, and the recurrent network trained by plain SGD with a
# tuned constant learning rate.
#
# ## Results

# %%
mnist, cifar = ("mnist-search", "mnist-sgd", "mnist-cnn"), ("cifar-search", "cifar-sgd", "cifar-cnn")
scores.figure(chapter, mnist + cifar, "Test accuracy of the recurrent CNN and its two baselines.")

# %%
prose.render_paragraph(
    chapter,
    Guarded(
        "R2=inconclusive|not_reproduced R4=inconclusive|not_reproduced",
        "We cannot confirm that recurrence helps on either dataset, with both networks trained by our search (R2, R4).",
    ),
    Guarded("R5=not_reproduced", "On CIFAR-10, our search scores {R5.magnitude} below plain SGD (R5)."),
    Guarded("R6=not_reproduced", "It does not converge sooner there (R6)."),
    Guarded("R7=reproduced", "On MNIST it needs fewer steps, but only if we exclude those that test candidates (R7)."),
)

# %%
claims.render_claims(chapter, "R4", "R5", "R7")

# %% [markdown]
# A variant that changes the data or the activations of only the proposed method is an unfair comparison. It can make
# one of these claims "sensitive" without supporting or refuting it.

# %%
caption = "SGD with search against plain SGD on CIFAR-10 (compare the paper's Figure 5)."
curves.figure(chapter, cifar[:2], curves.TEST_ACCURACY, curves.RATE, caption=caption)

# %%
consequence = "That leaves the network undertrained, and may be a fault of our version of the search."
figures.render_min_learning_rate_note(chapter, ("cifar-search",), consequence)

# %% [markdown]
# ## How far the results depend on our assumptions
#
# A [variant](../book/glossary.md) reruns the experiment with another plausible choice where the paper is silent. The
# figure shows both headline claims under each variant.

# %%
readings.figure(chapter)

# %% [markdown]
# **How many images did the paper use?** It gives its training set sizes and its error rates in different sections.

# %%
prose.render_paragraph(
    chapter,
    "With every image outside the validation set, we reach {R1[all-images].details} on MNIST and "
    "{R3[all-images]} on CIFAR-10.",
    "With the 1,000 CIFAR-10 images that §4.2 names, we reach {R3[1000-images]}.",
)

# %% [markdown]
# **Is our search to blame?** We reset the search range every epoch, but §3.2 may mean one range that shrinks across
# epochs.

# %%
prose.render_paragraph(
    chapter,
    "That version reaches {R1[carried-interval]} on MNIST.",
    "On CIFAR-10, that version reaches {R3[carried-interval]}, and differs from plain SGD by "
    "{R5[carried-interval].details}.",
    Guarded("R1[carried-interval]=too_few", "We have not yet run it on MNIST with three seeds."),
    Guarded("R3[carried-interval]=too_few", "We have not yet run that version on CIFAR-10 with three seeds."),
    "With no search at all, the network reaches {accuracy[mnist-sgd]} on MNIST and {accuracy[cifar-sgd]} on CIFAR-10.",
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
# cnnrepro run recurrent-conv --profile smoke
# cnnrepro run recurrent-conv --profile cpu
# cnnrepro run recurrent-conv --profile cpu --arms mnist-search --set train_images=50000
# ```
#
# ## Appendix
#
# In the evidence below, each dot is a seed, the black bar is the mean with its 95% interval, the diamond is the claimed
# value, and the claim holds in the shaded region.
#
# ### Evidence on accuracy and recurrence (R1 to R4)
#
# The paper names 1,000 MNIST images in §4.1, and reports an error of 0.43% in §4.3. If that error came from all 60,000
# training images, R1 does not test it. For CIFAR-10 it reports an error of 2.82%. It names 10,000 images in §4.3 and
# 1,000 in §4.2, and we take the number that favours the claim.

# %%
claims.evidence(chapter, "R1", "R3")

# %%
scores.table(chapter, mnist + cifar)

# %% [markdown]
# The paper's claimed gain on MNIST seems to be over a published figure: 0.43% plus 0.1 gives the 0.53% that it quotes
# for another network. Its CIFAR-10 baseline was in a missing table. Our plain CNN only stands in for those, so R2 and
# R4 are marked as our test. Both sides use the search, and we did not test recurrence without it.

# %%
claims.evidence(chapter, "R2", "R4")

# %%
caption = "An image of each class, and nine feature maps of a trained recurrent layer (compare the paper's Figure 4)."
figures.render_recurrent_maps(chapter, caption)

# %% [markdown]
# ### Evidence on the search (R5 to R8, R15)
#
# **Every result of SGD with search depends on our version of it.** A short trial may favour a low learning rate, which
# reduces the noise of SGD immediately and slows progress only later.

# %%
claims.evidence(chapter, "R5", "R8", "R15", "R6", "R7")

# %%
caption = "Validation accuracy on CIFAR-10, and the penalty that the search chose."
curves.figure(chapter, cifar[:2], curves.ACCURACY_BY_STEP, curves.PENALTY, caption=caption)

# %%
caption = "MNIST (compare the paper's Figure 6). The second panel has the steps on a logarithmic axis."
curves.figure(chapter, mnist[:2], curves.TEST_ACCURACY, curves.EARLY_ACCURACY, caption=caption)

# %%
caption = "The learning rate and the penalty that the search chose on MNIST."
curves.figure(chapter, mnist[:2], curves.RATE, curves.PENALTY, caption=caption)

# %%
figures.render_zero_penalty_note(chapter, "mnist-search", "mnist-cnn", "cifar-search", "cifar-cnn")

# %% [markdown]
# Plain SGD's learning rate was tuned for final accuracy and not for early progress, which may favour the search in R6
# and R7. Those two claims count only the steps that are kept, and the table adds the steps of the trials. Curves are
# evaluated only at some steps, so seeds can tie, which makes an interval look too narrow.

# %%
convergence.table(chapter, cifar[:2], mnist[:2])

# %% [markdown]
# ### Evidence on overfitting in a small CNN (R9 to R14)
#
# In §2.1 the paper varies the hidden units, the learning rate and the training set size of a small CNN on MNIST. The
# table of that experiment is missing, so apart from 100 and 200 units, the values are ours. §2.2 adds the L2 penalty
# without naming a network, and we use the same one. We define the onset of overfitting as the minimum of the smoothed
# validation loss.

# %%
small = ("small", "small-wide", "small-fast", "small-more", "small-l2")
caption = "The small CNN and four changes to it (compare the paper's Figure 2)."
curves.figure(chapter, small, curves.VALIDATION_LOSS, curves.TEST_ACCURACY, caption=caption)

# %%
scores.table(
    chapter, small, (scores.TRAIN_ACCURACY, scores.TEST_ACCURACY, scores.OVERFITTING_GAP, scores.OVERFITTING_STEP)
)

# %%
claims.evidence(chapter, "R9", "R10", "R11", "R12", "R14", "R13")

# %% [markdown]
# When a network classifies all its training images correctly, its overfitting gap equals its test error. R14 then
# repeats R12, and R13 is a gain in test accuracy. With more images, the network also takes more steps. A higher
# learning rate can bring the minimum of the loss forward just by learning faster, so R10 does not say that the network
# ends worse.
#
# ### The networks, the search and the code
#
# With input $x$, a feed-forward kernel $W$, and a recurrent kernel $R$ that all iterations share, a recurrent layer
# computes
#
# $$\begin{aligned} s_0 &= f_0(W * x), \\
# s_t &= f_t(W * x + R * s_{t-1}), \quad t = 1, 2. \end{aligned}$$
#
# Each $f_t$ is a separate batch normalisation followed by a ReLU. That is our assumption: the only activation that the
# paper writes out is the sigmoid with which §1.1 introduces the neuron. Max pooling and average pooling alternate
# (§4.3). The plain CNN is the same network without $R$. The diagram lists the layers in call order, and omits the sum
# with $W * x$.

# %%
networks.diagram(chapter, "cifar-search", "cifar-cnn", "small")

# %%
networks.code("models/recurrent_cnn.py", "RecurrentConv", "RecurrentCNN")

# %% [markdown]
# For $n$ training images, the objective is the cross-entropy plus
#
# $$\frac{\lambda}{2n} \sum w^2.$$
#
# The *advance-and-retreat* search (§3.1) tries $\lambda + h$ and $\lambda - h$. If the first lowers the loss, it moves
# there and doubles $h$. If the second does, it moves there and reverses $h$. The *golden-section* search (§3.2) narrows
# an interval of learning rates by a factor of 0.618 with each trial. The paper's conclusion (§5) pairs the searches
# with the settings the other way round, and we follow §3. On MNIST, a trial lasts a whole epoch.

# %%
networks.code("training/searches.py", "INVERSE_GOLDEN_RATIO", "golden_section", "advance_and_retreat")

# %% [markdown]
# ### Every variant and its effect

# %%
readings.render_declarations(chapter)

# %%
ledger.render_effects(chapter)

# %% [markdown]
# Some variants change only one side of a comparison. That is fair if the change concerns the search itself, or the
# number of steps that plain SGD gets. It is not fair with more images or with sigmoid activations, which the baseline
# lacks.

# %%
readings.under(chapter, "carried-interval", "R2", "R4", "R5", "R6", "R7", "R8", "R15")

# %%
readings.under(chapter, "training-cost", "R5", "R6", "R8")

# %%
figures.render_zero_penalty_note(chapter, "mnist-search-training-cost", "cifar-search-training-cost")

# %%
search_arms = ("cifar-cnn", "cifar-search-all-images", "cifar-search-sigmoid", "cifar-search-training-cost")
figures.render_min_learning_rate_note(chapter, search_arms, "Another search could train these networks further.")

# %% [markdown]
# The sigmoid networks get the same number of epochs as the main ones. Where their training accuracy is much lower, they
# are undertrained, and the table does not show where they would end.

# %%
scores.table(chapter, ("mnist-search", "mnist-search-sigmoid", "cifar-search", "cifar-search-sigmoid"))

# %% [markdown]
# The last table gives plain SGD as many steps as the search uses, including its trials. Its learning rate is not tuned
# again. Under this variant, R6 and R7 still count only the steps that the search keeps.

# %%
readings.under(chapter, "same-compute", "R5", "R8")

# %%
notes.render_final_drop_note(chapter, "mnist-sgd-same-compute", "cifar-sgd-same-compute")

# %%
readings.render_training_command(chapter)

# %%
scores.other_runs(chapter)

# %% [markdown]
# ### Could a methodological error explain a missed accuracy?
#
# For each accuracy that we miss, we give the closest variant, and the number that a deliberate error (a
# [control](../book/method.md#variants-and-controls)) would produce from our own runs. One run's training accuracy on
# 1,000 images is a multiple of 0.1, so it cannot itself be the 99.57% of R1.

# %%
gaps.explained(chapter)

# %% [markdown]
# ### Are the paper's numbers plausible?
#
# The paper's introduction quotes errors of 0.32% on MNIST and 3.47% on CIFAR-10 for fractional max-pooling, the best
# earlier results that it lists. The table sets its accuracies beside the best [published
# results](../book/references.md#published-results) that we found for so few labels.

# %%
audits.render_literature_comparison(chapter)

# %% [markdown]
# The next table asks whether each claimed gain could be noise, if it came from a single run.

# %%
audits.gains(chapter)

# %% [markdown]
# ### Misclassified images

# %%
mistakes.confusion(chapter, "mnist-search", "cifar-search")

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
# We do not test the paper's rankings against other published networks, or its remarks that the features are invariant
# to shifts and rotations. Its Figure 1 would give the network, its Figure 3 the search, and its Tables 2 and 3 perhaps
# the number of images behind each error rate.

# %%
claims.unsettled(chapter)
