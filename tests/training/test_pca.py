"""Tests of PCA initialisation."""

from itertools import combinations

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import RandomState
from scipy import stats
from torch import nn

from cnnrepro.errors import StudyError
from cnnrepro.training.pca import PATCH_STRIDE, compute_principal_components, pca_initialise, truncate_weights
from cnnrepro.training.pca_templates import compute_template_sets
from tests.helpers import tiny

IMAGES = torch.from_numpy(RandomState(0).standard_normal((8, 3, 18, 20)))


def assert_components(kernels, feature_maps):
    """Assert that `kernels` equal NumPy's SVD of the centred patches of `feature_maps`, up to sign."""
    windows = sliding_window_view(feature_maps.detach().numpy(), kernels.shape[1:], axis=(1, 2, 3))
    patches = windows[:, 0, ::PATCH_STRIDE, ::PATCH_STRIDE].reshape(-1, kernels[0].numel())
    expected = np.linalg.svd(patches - patches.mean(0), full_matrices=False).Vh[: len(kernels)]
    np.testing.assert_allclose(abs(kernels.detach().flatten(1).numpy() @ expected.T), np.eye(len(kernels)), atol=1e-7)


def build_initialised_model(seed=0, **options):
    model = nn.Sequential(nn.Conv2d(3, 6, 3), nn.ReLU(), nn.Conv2d(6, 9, 3), nn.BatchNorm2d(9)).double()
    nn.init.zeros_(model[0].bias)
    nn.init.zeros_(model[2].bias)
    pca_initialise(model, IMAGES, seed, group=2, **options)
    return model


def test_components_equal_numpy_svd_with_fixed_sign():
    kernels = compute_principal_components(IMAGES + 5, (3, 2), 7)
    assert_components(kernels, IMAGES)
    assert (kernels.flatten(1).amax(1) == kernels.flatten(1).abs().amax(1)).all()


def test_first_layer_takes_equal_kernel_counts_from_template_sets():
    for kernels, templates in zip(
        build_initialised_model(truncation=None)[0].weight.chunk(3), compute_template_sets(IMAGES), strict=True
    ):
        assert_components(kernels, templates)


def test_later_layer_uses_random_channel_groups_of_its_input():
    model, groups = build_initialised_model(truncation=None), []
    feature_maps = model[:2](compute_template_sets(IMAGES).flatten(0, 1))
    for kernels in model[2].weight.chunk(3):
        channels = kernels.abs().sum((0, 2, 3)).nonzero().flatten()
        assert_components(kernels[:, channels], feature_maps[:, channels])
        groups += channels.tolist()
    assert sorted(groups) == list(range(6)) != groups


def test_initialisation_is_seeded_and_preserves_other_state():
    model = build_initialised_model()
    tiny.assert_equal(model.state_dict(), build_initialised_model().state_dict())
    assert not torch.equal(model[2].weight, build_initialised_model(seed=1)[2].weight)
    assert model.training
    assert model[3].num_batches_tracked == 0
    assert not any(layer._forward_pre_hooks for layer in model)


def test_truncation_redraws_only_outliers_from_truncated_normal():
    weights = torch.from_numpy(RandomState(0).laplace(size=20_000))
    std = weights.square().mean().sqrt()
    is_outlier, truncated = weights.abs() > 1.5 * std, truncate_weights(weights, 1.5, RandomState(1))
    assert torch.equal(truncated != weights, is_outlier)
    assert stats.kstest(truncated[is_outlier] / std, stats.truncnorm(-1.5, 1.5).cdf).pvalue > 0.01


def test_redraw_all_is_independent_of_images():
    layer, other_layer = nn.Conv2d(3, 60, 5).double(), nn.Conv2d(3, 60, 5).double()
    pca_initialise(layer, IMAGES, truncation=1.5, redraw_all=True)
    pca_initialise(other_layer, IMAGES.cumsum(2), truncation=1.5, redraw_all=True)
    torch.testing.assert_close(layer.weight, other_layer.weight)
    assert stats.kstest(layer.weight.detach().flatten() * 75**0.5, stats.truncnorm(-1.5, 1.5).cdf).pvalue > 0.01


def test_recipe_pca_redraw_selects_redrawn_weights():
    recipes = (
        tiny.make_recipe(initialiser="pca", pca_truncation=1.5, pca_redraw=redraw) for redraw in ("outliers", "all")
    )
    outliers_redrawn, all_redrawn = (tiny.make_trainer(recipe).state.model.features[0].weight for recipe in recipes)
    assert 0 < (outliers_redrawn == all_redrawn).float().mean() < 0.3  # only the redrawn outliers are equal


def test_truncation_applies_to_every_layer():
    for index, weight_count in ((0, 27), (2, 18)):
        assert build_initialised_model(truncation=1.5)[index].weight.abs().max() <= 1.5 / weight_count**0.5
        assert build_initialised_model(truncation=None)[index].weight.abs().max() > 1.5 / weight_count**0.5


def test_wide_layer_gets_more_distinct_kernels_than_kernel_weights():
    layer = nn.Conv2d(1, 64, 3).double()
    pca_initialise(layer, IMAGES[:, :1], truncation=None)
    kernels = layer.weight.detach().flatten(1)
    assert len(kernels.round(decimals=6).unique(dim=0)) == 64
    torch.testing.assert_close(kernels.norm(dim=1), torch.ones(64).double())


@pytest.mark.parametrize("layer", [nn.Conv2d(3, 3, 3, groups=3), nn.Conv2d(3, 999, 3)], ids=["grouped", "too wide"])
def test_unsupported_layer_raises(layer):
    with pytest.raises(StudyError, match="Cannot initialise Conv2d"):
        pca_initialise(layer, IMAGES.float())


def test_dense_kernels_have_leading_components_on_every_group():
    model = build_initialised_model(truncation=None, dense=True)
    tiny.assert_equal(model[0].weight, build_initialised_model(truncation=None)[0].weight)
    feature_maps = model[:2](compute_template_sets(IMAGES).flatten(0, 1))
    for kernels in (model[2].weight * 3**0.5).chunk(3):  # a kernel of unit norm spans three groups
        groups = [
            channels
            for channels in map(list, combinations(range(6), 2))
            if (kernels[:, channels].flatten(1).norm(dim=1) - 1).abs().max() < 1e-9
        ]
        assert sorted(channel for channels in groups for channel in channels) == list(range(6))
        for channels in groups:
            assert_components(kernels[:, channels], feature_maps[:, channels])


@pytest.mark.parametrize("truncation", [None, 1.0])
def test_norms_only_gives_he_kernels_the_pca_norms(truncation):
    he_layers, pca_layers, rescaled_layers = (
        [layer for layer in tiny.make_trainer(recipe).state.model.modules() if isinstance(layer, nn.Conv2d)]
        for recipe in (
            tiny.make_recipe(),
            tiny.make_recipe(initialiser="pca", pca_truncation=truncation),
            tiny.make_recipe(initialiser="pca", pca_truncation=truncation, pca_norms_only=True),
        )
    )
    assert len(rescaled_layers) == 2
    for he, pca, rescaled in zip(he_layers, pca_layers, rescaled_layers, strict=True):
        expected_norm = pca.weight.norm() if truncation else pca.out_channels**0.5  # unit components
        torch.testing.assert_close(rescaled.weight, he.weight * expected_norm / he.weight.norm())
