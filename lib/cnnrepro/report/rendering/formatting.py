"""Formatting of numbers, quantities and lists as text for the book."""

import math
from collections.abc import Iterable, Sequence
from statistics import mean

from cnnrepro.analysis.claims import INDEX_GAIN, LOG_RATIO, PERCENT, POINTS
from cnnrepro.analysis.intervals import compute_t_interval
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.records.run import Record

SMOKE_WARNING = "A smoke run on the bundled sample, which says nothing about the paper."
SUPERSCRIPT_TABLE = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def format_number(value: float) -> str:
    """Format `value` with three significant digits, or two decimals if that is more, to distinguish 99.62 from 99.57.

    Integers below 1e9, and other values from 1,000 to 1e6, have no decimals.
    """
    if value == round(value) and abs(value) < 1e9:
        text = f"{value:,.0f}"
    elif 1 <= abs(value) < 1e6:
        text = f"{value:,.{2 if abs(value) < 1000 else 0}f}"
    else:
        mantissa, _, exponent = f"{value:.3g}".partition("e")
        text = f"{mantissa}×10{str(int(exponent)).translate(SUPERSCRIPT_TABLE)}" if exponent else mantissa
    return text.replace("-", "−")


def format_value(value: float, unit: str) -> str:
    """Format `value` as suits `unit`, without the unit's name. A log ratio is converted to the ratio."""
    if unit == LOG_RATIO:
        return f"×{format_number(math.exp(value))}"
    if unit == POINTS:
        return f"{value:+.{2 if abs(value) >= 0.1 else 3}f}".replace("-", "−")
    sign = "+" if unit == INDEX_GAIN and value > 0 else ""
    return sign + format_number(value)


def format_quantity(value: float, unit: str, *, as_printed: bool = False) -> str:
    """Format `value` with its unit. `as_printed` adds no trailing zeros, for a number quoted from a paper."""
    text = f"{value:g}" if as_printed and unit != LOG_RATIO else format_value(value, unit)
    unit_name = unit.removesuffix("s") if text == "1" else unit
    return text + {LOG_RATIO: "", PERCENT: "%", "ratio": "", INDEX_GAIN: ""}.get(unit, f" {unit_name}")


def format_mean_and_error(values: Sequence[float], decimals: int = 2) -> str:
    """Format the mean of `values` ± the half-width of its 95% interval, if there is one."""
    mean_value, interval = mean(values), compute_t_interval(values)
    error = f" ± {interval.high - mean_value:,.{decimals}f}" if interval else ""
    return f"{mean_value:,.{decimals}f}{error}".replace("-", "−")


def format_count(count: int, noun: str) -> str:
    """Format `count` followed by `noun`, pluralised with "s" unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def join_with_and(items: Iterable[str]) -> str:
    """Join one or more `items` as "a, b and c"."""
    *leading, last = items
    return f"{', '.join(leading)} and {last}" if leading else last


def format_provenance(*record_groups: Sequence[Record]) -> str:
    """Return caption text with the seeds of each group and the datasets, and warnings of diverged and smoke runs."""
    records = [record for group in record_groups for record in group]
    seed_counts = sorted({len(group) for group in record_groups})
    seed_text = " or ".join([*map(str, seed_counts[:-1]), format_count(seed_counts[-1], "seed")])
    dataset_titles = join_with_and(sorted({get_dataset_info(record.dataset).title for record in records}))
    sentences = [f"From {seed_text}{' each' if len(record_groups) > 1 else ''}, on {dataset_titles}."]
    if diverged_count := sum(record.outcome.diverged for record in records):
        sentences.append(f"{format_count(diverged_count, 'run')} diverged, and a diverged run scores chance.")
    if any(record.profile == "smoke" for record in records):
        sentences.append(SMOKE_WARNING)
    return " ".join(sentences)


def format_sample_size(records: Sequence[Record], *, is_short: bool) -> str:
    """Return text such as "10 seeds", or with `is_short` "3 seeds, shortened to 20 epochs"."""
    seed_text = format_count(len({record.seed for record in records}), "seed")
    recipes = (record.recipe for record in records)
    durations = dict.fromkeys(
        format_count(recipe.epochs, "epoch") if recipe.epochs else format_count(recipe.steps or 0, "step")
        for recipe in recipes
    )
    return f"{seed_text}, shortened to {join_with_and(durations)}" if is_short and records else seed_text
