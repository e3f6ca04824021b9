# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Initialisation by principal components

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
from cnnrepro.reproductions.pca_init import figures

selection = {"profile": profile, "seeds": seeds, "arms": arms, "overrides": overrides}
execution = {"device": device, "jobs": jobs, "scheduler": scheduler, "data_dir": data_dir, "results_dir": results_dir}
chapter = open_chapter("pca-init", **selection, **execution)
claims.render_opening(
    chapter,
    Guarded(
        "P1=not_reproduced",
        "The claimed CIFAR-10 accuracy of over {P1.claimed} was not reproduced: our network reaches {P1}.",
    ),
    Guarded(
        "P4=reproduced",
        "Initialising its kernels by principal component analysis (PCA) does beat He initialisation, by "
        "{P4.magnitude} (claimed: {P4.claimed}).",
    ),
    Guarded(
        "P4=reproduced P4.robustness=confounded",
        "But random kernels of the same scale keep over half of that gain, so we cannot tell how much of it "
        "comes from the principal components.",
    ),
    Guarded(
        "P4=reproduced P4.robustness=sensitive",
        "The gain may also depend on the learning rate, which both initialisations share in our main experiment.",
    ),
)

# %% [markdown]
# ## The claim
#
# Trained convolution kernels tend to detect edges and colour patches. The paper proposes to give kernels such patterns
# from the start, by initialising them with the principal components of training images.
#
# With three convolutional layers, it reports over 94% on both CIFAR-10 and Corel-1000, a set of 1,000 stock photographs
# (§2.2). PCA initialisation is said to beat Gaussian and He initialisation by 2.0 and 3.1 points on CIFAR-10, and by
# 8.5 and 3.0 points on Corel-1000. It is also said to converge sooner and to a lower loss, while adding under 5% to the
# training time.
#
# ## The method
#
# Following the paper, we make three versions of some training images: unchanged, blurred and edge-filtered. The leading
# principal components of their patches become the first layer's kernels. Later layers are initialised in the same way,
# from random groups of the previous layer's feature maps. Finally, **truncation** replaces each kernel's largest
# weights with random values.
#
# Our copy lacks the formulas and the figure of the network. We took the kernel sizes, the optimiser and the Corel-1000
# split from [a public repository](../book/references.md#code), which appears to be an author's but may not be the
# paper's code. We chose the truncation threshold, the Gaussian standard deviation and the learning rate on a validation
# set. All three initialisations share the network, the learning rate and the batch order.
#
# ## Results

# %%
cifar, corel = ("cifar-pca", "cifar-gaussian", "cifar-he"), ("corel-pca", "corel-gaussian", "corel-he")
scores.figure(chapter, cifar + corel, "Test accuracy with each initialisation, with intervals over seeds only.")

# %%
prose.render_paragraph(
    chapter,
    Guarded(
        "P3=reproduced P7=reproduced P8=reproduced",
        "On CIFAR-10, PCA initialisation also beats the Gaussian one (P3), and converges sooner than both baselines "
        "(P7, P8).",
    ),
    Guarded(
        "P7.robustness=confounded P8.robustness=confounded", "Random kernels of the same scale also converge sooner."
    ),
    Guarded(
        "P5=inconclusive P6=inconclusive",
        "On Corel-1000, which has only 200 test images, we detect no difference in accuracy (P5, P6).",
    ),
    Guarded("P5.size=not_reproduced", "That rules out the claimed {P5.claimed} over Gaussian initialisation."),
    Guarded("P19=not_reproduced", "PCA initialisation does not end at the lowest validation loss there (P19)."),
    Guarded("P11=not_reproduced", "On CIFAR-10 our cross-entropy ends at {P11}, far above the paper's value (P11)."),
    Guarded("P13=reproduced P14=reproduced", "The initialisation is as cheap as claimed (P13, P14)."),
)

# %%
claims.render_claims(chapter, "P2", "P3", "P6")

# %%
caption = "Validation loss and accuracy (compare the paper's Figure 4A)."
curves.figure(chapter, cifar, curves.LOSS_BY_STEP, curves.ACCURACY_BY_STEP, caption=caption)

# %% [markdown]
# ## How far the results depend on our assumptions
#
# A [variant](../book/glossary.md) reruns the experiment with another plausible choice where the paper is silent. The
# figure shows both headline claims under each variant.

# %%
readings.figure(chapter)

# %% [markdown]
# **Is it the principal components that help?** Our PCA kernels also have a smaller norm and more zeros than
# He-initialised kernels, and truncation makes them partly random.

# %%
prose.render_paragraph(
    chapter,
    "With all their weights randomised, the PCA kernels gain {P4[draw-alone].details} over He initialisation.",
    "He initialisation that is only rescaled to the PCA kernels' norms gains {P4[rescaled-he].details}.",
    "The components without truncation gain {P4[untruncated].details}.",
    "With dense kernels in the later layers, they gain {P4[dense].details}.",
)

# %% [markdown]
# **Do the learning rates matter?** The repository gives each initialisation its own learning rate on Corel-1000, and
# one variant applies those rates to CIFAR-10. That variant is our own guess. It sets PCA's learning rate to a fifth of
# He's. Our validation trials rejected so low a learning rate, and it may leave the PCA network undertrained.

# %%
prose.render_paragraph(chapter, "PCA's gain over He initialisation is then {P4[own-rates].details}.")

# %% [markdown]
# **Does the Corel-1000 split matter?** Our test set is the last 20 images of each class, which is not a random sample.

# %%
prose.render_paragraph(
    chapter,
    "With a random split, we reach {P2[random-split].details} instead of {P2}.",
    Guarded("P2[random-split]=fails", "The claimed accuracy is missed with that split too."),
    Guarded("P2[random-split]=too_few", "We have not yet run a random split with three seeds."),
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
# cnnrepro run pca-init --profile smoke
# cnnrepro run pca-init --profile cpu
# cnnrepro run pca-init --profile cpu --arms corel-pca --set pca_truncation=none
# ```
#
# ## Appendix
#
# In the evidence below, each dot is a seed, the black bar is the mean with its 95% interval, the diamond is the claimed
# value, and the claim holds in the shaded region.
#
# ### Evidence on accuracy (P1 to P6, P15)
#
# One Corel-1000 test image is half a point, which widens those intervals. A fifth of its other images form the
# validation set. P15 uses only the seeds that both datasets have.

# %%
claims.evidence(chapter, "P1", "P2", "P3", "P4", "P5", "P6", "P15")

# %%
scores.table(
    chapter, columns=(scores.TRAIN_ACCURACY, scores.VALIDATION_ACCURACY, scores.TEST_ACCURACY, scores.VALIDATION_LOSS)
)

# %%
notes.render_test_set_gap_note(chapter, corel, "P2 and P15 therefore depend on our split.")

# %% [markdown]
# ### Evidence on convergence (P7 to P10)
#
# The paper judges convergence from the validation loss. On CIFAR-10 it reports about 1,400 steps for PCA, 2,000 for
# Gaussian and 3,100 for He initialisation. On Corel-1000 it reports 150, 180 and 200. It gives no criterion, so we
# apply [our own](../book/method.md#what-is-measured) and compare the ratios.

# %%
caption = "Validation loss and accuracy (compare the paper's Figure 4B)."
curves.figure(chapter, corel, curves.LOSS_BY_STEP, curves.ACCURACY_BY_STEP, caption=caption)

# %%
claims.evidence(chapter, "P7", "P8", "P9", "P10")

# %%
pairs = [(dataset_arms[0], baseline) for dataset_arms in (cifar, corel) for baseline in dataset_arms[1:]]
convergence.table(chapter, *pairs, metric="loss")

# %% [markdown]
# ### Evidence on the final loss (P11, P12, P18, P19)
#
# The paper does not name its loss function. We measure the usual cross-entropy at the last step, and allow twice the
# claimed value. P18 and P19 compare ratios, which do not depend on the scale of the loss. Where our loss curve has
# passed its minimum, this measures an overfitted network, whereas the paper describes curves that level off.

# %%
claims.evidence(chapter, "P11", "P12", "P18", "P19")

# %% [markdown]
# ### Evidence on the cost and the mechanism (P13, P14, P16, P17)
#
# The cost of the initialisation (P13, P14) grows with the number of images that it uses, which we assumed. Both times
# are measured on a CPU, and the training time is extrapolated from a few 32-bit steps. Faster training would raise the
# percentage.
#
# The paper says that plain PCA yields no more kernels than one kernel has weights, and that its random groups remove
# this limit. P17 tests that on a wide layer, and its value is the number of kernels beyond the limit. Kernels count as
# distinct unless their cosine similarity exceeds 0.99; no method can make more of them linearly independent. Truncation
# only shrinks weights, and different groups give different kernels, so P16 and P17 can hardly fail.

# %%
claims.evidence(chapter, "P13", "P14", "P16", "P17")

# %% [markdown]
# ### The initialisation, the network and the code
#
# The paper calls the three versions of the images *templates* (§1.1). The texture templates are unchanged, the colour
# templates are blurred by a 15-pixel mean filter, and the edge templates are $|G_x| + |G_y|$, from the Sobel gradients.

# %%
image_grids.render_image_versions(
    chapter, "templates", "sets", "Templates from CIFAR-10 (compare the paper's Figure 2)."
)

# %% [markdown]
# We infer that the templates are cut into patches $p$ of the kernel's size. The kernels are the leading eigenvectors
# $v$ of their covariance:
#
# $$\operatorname{Cov}(p) \, v = \lambda v.$$
#
# Truncation is meant to limit the variance of a layer's output (§1.2). We replace a weight if it exceeds
# `pca_truncation` times the root mean square of its group's weights. On CIFAR-10, validation chose the lowest threshold
# that we tried, which replaces every large weight. The Gaussian standard deviation on CIFAR-10 is also the lowest that
# we tried. For each later layer, the templates pass through the layers that are already initialised, and each random
# group of feature maps gives its own components (§1.3).

# %%
figures.render_truncation_note(chapter)

# %%
caption = "The first layer's kernels before training, each scaled to its largest weight."
figures.render_initial_kernels(chapter, caption)

# %%
networks.code(
    "training/pca.py",
    "compute_principal_components",
    "truncate_weights",
    "_iter_channel_groups",
    "_initialise_layer",
    "pca_initialise",
)

# %% [markdown]
# The paper states the widths of the three layers.

# %%
networks.diagram(chapter)

# %%
networks.code("models/plain_cnn.py", "PlainCNN")

# %% [markdown]
# ### Every variant and its effect

# %%
readings.render_declarations(chapter)

# %%
ledger.render_effects(chapter)

# %% [markdown]
# The random kernels keep only the sparsity pattern and the approximate norm of our PCA kernels. Without truncation, the
# kernels are the components themselves, and are also larger.

# %%
readings.under(chapter, "draw-alone", "P3", "P4", "P8")

# %%
readings.against_ours(chapter, "draw-alone", "cifar-pca")

# %%
readings.under(chapter, "rescaled-he", "P3", "P4", "P8")

# %%
readings.under(chapter, "dense", "P3", "P4", "P8")

# %%
readings.under(chapter, "untruncated", "P3", "P4", "P8")

# %%
readings.against_ours(chapter, "untruncated", "cifar-pca")

# %% [markdown]
# With the repository's learning rates, Gaussian initialisation has a tenth of PCA's rate, and He initialisation has
# five times PCA's. Applying them to CIFAR-10 is our guess. Each Gaussian initialisation keeps the standard deviation
# that we chose at our own learning rate.

# %%
readings.under(chapter, "own-rates", "P3", "P4", "P9", "P10")

# %%
readings.render_training_command(chapter)

# %%
scores.other_runs(chapter)

# %% [markdown]
# ### Could a methodological error explain a missed accuracy?
#
# For each accuracy that we miss, we give the closest variant, and the number that a deliberate error (a
# [control](../book/method.md#variants-and-controls)) would produce from our own runs.
#
# One control has its own runs, in which the optimiser takes a step on a validation batch and a step on the whole test
# set in every epoch. The idea comes from the [repository](../book/references.md#code), which may not be the paper's
# code. No other run trains on either. It shows what such steps can do, and is not evidence of how the paper's figures
# were obtained. On Corel-1000 it takes 30 such steps on 200 images, and on CIFAR-10 only six on 10,000. The paper's
# accuracies are near 95%, so a control that scores far higher passes the threshold without giving the paper's figure.

# %%
gaps.explained(chapter)

# %% [markdown]
# The control with optimiser steps on the test set also trains on the validation images, so it bears on the claimed
# losses.

# %%
readings.under(chapter, "test-steps", "P11", "P12")

# %% [markdown]
# ### Are the paper's numbers consistent?
#
# **The loss bounds the error rate.** A wrong prediction gives the true class a probability of at most one half, and so
# costs at least $\ln 2$ in cross-entropy. A mean loss $L$ therefore allows an error rate of at most $L / \ln 2$. The
# paper's test accuracies are near 95%, and an error rate of 5% is more than its losses allow, unless the validation
# images were far easier. If the loss was also averaged over the ten outputs, there is no conflict.

# %%
figures.render_error_bound_table({"CIFAR-10": 0.010, "Corel-1000": 0.019}, class_count=10)

# %% [markdown]
# **The differences do not add up.** PCA's accuracy is said to differ by 0.5 points between the datasets, in an unstated
# direction. With the claimed gains, that determines each baseline's difference between the datasets, which the paper
# also states. Neither direction fits both baselines.

# %%
# PCA's gain on CIFAR-10, its gain on Corel-1000, and the baseline's stated difference
baselines = {"Gaussian": (2.0, 8.5, 4.0), "He": (3.1, 3.0, 0.6)}
figures.render_baseline_difference_table(0.5, baselines, ("CIFAR-10", "Corel-1000"))

# %% [markdown]
# The next table asks whether each claimed gain could be noise, if it came from a single run.

# %%
audits.gains(chapter)

# %% [markdown]
# ### Misclassified images

# %%
mistakes.confusion(chapter, "cifar-pca", "corel-pca")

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
# We do not test the paper's comparison with human accuracy, or its general remarks on the instability of random
# initialisation. Its Figure 3 would give the network, its Table 1 the splits, and its equations 5 to 8 the exact
# initialisation. The script behind its CIFAR-10 figures would settle more than any of those.

# %%
claims.unsettled(chapter)
