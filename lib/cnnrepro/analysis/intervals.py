"""Compute 95% confidence intervals, and the p-values that correspond to them.

scipy.special is imported where it is called, because every paper's declaration imports this module.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

BISECTION_STEPS = 40
UPPER_QUANTILE = 0.975
NORMAL_QUANTILE = statistics.NormalDist().inv_cdf(UPPER_QUANTILE)


@dataclass(frozen=True)
class Interval:
    """A closed interval of real numbers."""

    low: float
    high: float


def compute_interval_from_moments(
    mean: float, standard_deviation: float, sample_size: int, sampling_error: float = 0.0
) -> Interval:
    """Return the 95% t-interval of `mean`. `sampling_error` is a 95% half-width, which is added in quadrature."""
    from scipy.special import stdtrit  # scipy.stats has the same quantiles, and takes a second longer to import

    quantile = float(stdtrit(sample_size - 1, UPPER_QUANTILE))
    half_width = math.hypot(quantile * standard_deviation / math.sqrt(sample_size), sampling_error)
    return Interval(mean - half_width, mean + half_width)


def compute_t_interval(values: Sequence[float], sampling_error: float = 0.0) -> Interval | None:
    """Return the 95% t-interval of the mean of `values`, widened in quadrature by `sampling_error`.

    Equal values give an interval of zero width. Fewer than two values give None.
    """
    if len(values) < 2:
        return None
    return compute_interval_from_moments(statistics.mean(values), statistics.stdev(values), len(values), sampling_error)


def compute_seed_noise(values: Sequence[float]) -> float:
    """Return the half-width around the mean that contains 95% of single seeds, assuming a normal distribution."""
    return NORMAL_QUANTILE * statistics.stdev(values)


def compute_p_value(values: Sequence[float], sampling_error: float = 0.0) -> float:
    """Return the two-sided p-value of a zero mean: the level at which the interval of `values` just reaches 0.

    `sampling_error` is a 95% half-width, as in `compute_t_interval`. There must be at least two values.
    """
    from scipy.special import ndtri, stdtrit

    mean, seed_error = abs(statistics.mean(values)), statistics.stdev(values) / math.sqrt(len(values))
    low, high = 0.0, 1.0
    for _ in range(BISECTION_STEPS):
        level = (low + high) / 2
        half_width = math.hypot(
            stdtrit(len(values) - 1, level / 2) * seed_error, ndtri(level / 2) * sampling_error / NORMAL_QUANTILE
        )
        low, high = (low, level) if half_width < mean else (level, high)
    return high
