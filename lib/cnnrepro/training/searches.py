"""Golden-section and advance-and-retreat search, which minimise any cost function of one variable."""

import math
from collections.abc import Callable

CostFunction = Callable[[float], float]
INVERSE_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def _compute_interior_points(low: float, high: float) -> tuple[float, float]:
    """Return the two points that divide the interval from `low` to `high` in the golden ratio, in ascending order."""
    return high - INVERSE_GOLDEN_RATIO * (high - low), low + INVERSE_GOLDEN_RATIO * (high - low)


def golden_section(cost: CostFunction, low: float, high: float, trials: int) -> float:
    """Return the point of lowest `cost` that a golden-section search finds between `low` and `high`.

    `cost` is evaluated `trials` times (at least 2). Each trial shrinks the interval by the golden ratio.
    """
    left, right = _compute_interior_points(low, high)
    left_cost, right_cost = cost(left), cost(right)
    for _ in range(trials - 2):
        if left_cost <= right_cost:  # if both costs are infinite, the search moves towards `low`
            high, right, right_cost = right, left, left_cost
            left = high - INVERSE_GOLDEN_RATIO * (high - low)
            left_cost = cost(left)
        else:
            low, left, left_cost = left, right, right_cost
            right = low + INVERSE_GOLDEN_RATIO * (high - low)
            right_cost = cost(right)
    return left if left_cost <= right_cost else right


def shrink_interval(cost: CostFunction, low: float, high: float) -> tuple[float, tuple[float, float]]:
    """Return the better interior point and the next (low, high), after one iteration of golden-section search.

    Both interior points are evaluated, so `cost` may change between calls. A tie moves the interval towards `low`.
    """
    left, right = _compute_interior_points(low, high)
    return (left, (low, right)) if cost(left) <= cost(right) else (right, (left, high))


def advance_and_retreat(cost: CostFunction, value: float, step: float) -> tuple[float, float]:
    """Return the next (value, step): whichever of `value` and `value ± step`, clamped at 0, has the lowest `cost`.

    An advance to `value + step` doubles the step, and a retreat to `value - step` negates it.
    """
    moves = [(max(value + step, 0.0), 2 * step), (max(value - step, 0.0), -step)]
    return min([(value, step), *(move for move in moves if move[0] != value)], key=lambda move: cost(move[0]))
