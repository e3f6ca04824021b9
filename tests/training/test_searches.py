"""Tests of the one-dimensional searches, against SciPy."""

import math

import pytest
from scipy.optimize import minimize_scalar

from cnnrepro.training.searches import advance_and_retreat, golden_section, shrink_interval

COSTS = [lambda x: (x - 1.3) ** 2, lambda x: math.exp(x) - 9 * x, lambda x: abs(x - 3.9), lambda x: x]


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("trials", [2, 6, 20])
def test_golden_section_converges_to_scipy_minimum(cost, trials):
    trial_points = []
    result = golden_section(lambda x: trial_points.append(x) or cost(x), 0, 4, trials)
    expected = minimize_scalar(cost, bounds=(0, 4), options={"xatol": 1e-8}).x
    assert result == pytest.approx(expected, abs=4 * 0.6181**trials)
    assert (len(trial_points), result) == (trials, min(trial_points, key=cost))


@pytest.mark.parametrize(
    ("minimum", "start", "expected"),
    [(9, (4, 1), (5, 2)), (0, (4, 1), (3, -1)), (4.2, (4, 1), (4, 1)), (0, (3, -1), (2, -2)), (-5, (1, 4), (0, -4))],
    ids=["advance", "retreat", "stay", "advance downwards", "stop at zero"],
)
def test_advance_and_retreat_matches_known_moves(minimum, start, expected):
    assert advance_and_retreat(lambda value: (value - minimum) ** 2, *start) == expected


@pytest.mark.parametrize("cost", COSTS)
def test_advance_and_retreat_repeated_brackets_scipy_minimum(cost):
    value, step = 0.5, 0.01
    for _ in range(20):
        value, step = advance_and_retreat(cost, value, step)
    assert abs(value - minimize_scalar(cost, bounds=(0, 10)).x) <= abs(step)
    assert cost(value) < cost(0.5)


@pytest.mark.parametrize("cost", COSTS)
def test_shrink_interval_repeated_converges_to_scipy_minimum(cost):
    interval = (0, 4)
    for _ in range(100):  # beyond the resolution of a float
        point, interval = shrink_interval(cost, *interval)
    assert point == pytest.approx(minimize_scalar(cost, bounds=(0, 4), options={"xatol": 1e-8}).x, abs=1e-6)
