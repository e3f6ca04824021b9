"""Tests of the accuracy axis of strip plots."""

import pytest

from cnnrepro.report.rendering.strip_plots import WIDE_PANEL_WIDTH, Strip, plot_accuracies


def measure_axis_fractions(accuracies, *positions):
    """Plot a strip for each of `accuracies`, and return each of `positions` as a fraction of the axis's width."""
    axes = plot_accuracies([Strip("", [accuracy], None) for accuracy in accuracies], WIDE_PANEL_WIDTH).axes
    transform = axes.transData + axes.transAxes.inverted()
    return [transform.transform((position, 0))[0] for position in positions]


def test_wide_axis_gives_a_tenth_of_a_point_on_mnist_about_the_width_of_ten_points_on_cifar10():
    cifar_low, cifar_high, mnist_low, mnist_high = measure_axis_fractions((59, 99.62), 60, 70, 99.5, 99.6)
    assert 0.5 < (mnist_high - mnist_low) / (cifar_high - cifar_low) < 2


@pytest.mark.parametrize("accuracies", [(0, 100), (99.1, 99.6), (60, 90), (100,)])
def test_every_accuracy_lies_on_the_axis(accuracies):
    assert all(-1e-9 <= fraction <= 1 + 1e-9 for fraction in measure_axis_fractions(accuracies, *accuracies))
