"""Tests of the learning-curve figures."""

from cnnrepro.report import curves
from tests.helpers.html_text import extract_alt_texts, extract_visible_text


def test_figure_compares_arms_at_one_profile(lenet_chapter):
    html = curves.figure(lenet_chapter, ["lenet5", "lenet5-1"], curves.TEST_ACCURACY, caption="")
    assert extract_visible_text(html).startswith("Training is shortened.")
    assert "From 3 seeds each, on CIFAR-10." in extract_visible_text(html)
    assert "LeNet-5 ends at 79.98." in extract_alt_texts(html)[0]  # 80 − 70 / e⁸


def test_figure_draws_line_at_claimed_value(lenet_chapter):
    html = curves.figure(lenet_chapter, ["lenet5"], curves.TEST_ACCURACY, caption="", claimed=[68])
    assert extract_alt_texts(html)[0].endswith("A line marks the claimed 68.")
