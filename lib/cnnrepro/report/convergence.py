"""Tables of the steps and seconds that pairs of arms take to converge."""

import math
from collections.abc import Sequence
from statistics import geometric_mean, median

from cnnrepro.analysis.curves import Metric, compute_convergence_steps
from cnnrepro.records.run import Profile, Record
from cnnrepro.report import record_selection
from cnnrepro.report.chapter import Chapter, MissingResultsError, handle_missing_results
from cnnrepro.report.rendering import formatting, markup
from cnnrepro.report.rendering.markup import Content, Html, join_html, render_subtext

ConvergedRuns = Sequence[tuple[Record, int]]  # each seed's record and convergence step


@handle_missing_results
def table(chapter: Chapter, *pairs: tuple[str, str], metric: Metric = "accuracy") -> Html:
    """Render the steps, and seconds if comparable, that each arm of a pair takes to reach their common threshold.

    Args:
        pairs: Pairs of arm names. Only seeds that both arms have are used.
        metric: The validation metric, "accuracy" or "loss", on which the threshold is set.
    """
    return _render_table(chapter, pairs, metric)


def render_cpu_table(chapter: Chapter, pair: tuple[str, str], metric: Metric = "accuracy") -> Html:
    """Render the table of `pair` at profile cpu, if those runs have comparable timings and `table` shows full.

    GPU runs have no comparable timings, so this keeps the seconds on the page. Otherwise the result is empty.
    """
    records_by_arm = [chapter.study.records(chapter.paper.name, arm, "cpu") for arm in pair]
    shared_seeds = {record.seed for record in records_by_arm[0]} & {record.seed for record in records_by_arm[1]}
    records = [record for arm_records in records_by_arm for record in arm_records if record.seed in shared_seeds]
    if record_selection.select_profile(chapter, pair) != "full" or not _has_comparable_timings(records):
        return join_html()
    return _render_table(chapter, [pair], metric, "cpu")


def _render_table(
    chapter: Chapter, pairs: Sequence[tuple[str, str]], metric: Metric, fixed_profile: Profile | None = None
) -> Html:
    """Render two rows for each pair, at `fixed_profile` or else at the profile selected for the pair."""
    rows: list[tuple[Html, ConvergedRuns]] = []
    for pair in pairs:
        profile = fixed_profile or record_selection.select_profile(chapter, pair) or chapter.profile
        first_records, second_records = (chapter.study.records(chapter.paper.name, arm, profile) for arm in pair)
        record_pairs = [
            (first, second) for first in first_records for second in second_records if first.seed == second.seed
        ]
        steps = [compute_convergence_steps(record_pair, metric) for record_pair in record_pairs]
        for index in range(2 if record_pairs else 0):
            seed_text = formatting.format_count(len(record_pairs), "seed")
            comparison = f"{chapter.get_arm_title(pair[1 - index])}; {seed_text}"
            name = join_html(chapter.get_arm_title(pair[index]), " ", render_subtext(f"against {comparison}"))
            rows.append(
                (
                    name,
                    [
                        (record_pair[index], pair_steps[index])
                        for record_pair, pair_steps in zip(record_pairs, steps, strict=True)
                    ],
                )
            )
    if not rows:
        raise MissingResultsError("seed on which both arms of a comparison were run")
    records = list({record.key: record for _, runs in rows for record, _ in runs}.values())
    columns = {"Steps": _format_steps}
    if any(any(record.outcome.curves.epochs.trial_steps) for record in records):
        columns["Including search trials"] = _format_steps_with_trials
    timing_note = "Times are omitted, because these runs shared a GPU or come from different machines."
    if _has_comparable_timings(records):
        columns["Seconds"] = _format_seconds
        timing_note = "Seconds are estimated from the median time per step on one kind of CPU, including any search."
    caption = (
        f"Steps until the validation {metric} approaches the weaker arm's best value, as geometric means. {timing_note}"
    )
    cells: list[list[Content]] = [
        [name, *(format_column(runs) for format_column in columns.values())] for name, runs in rows
    ]
    provenance = formatting.format_provenance(*([record for record, _ in runs] for _, runs in rows))
    return markup.render_table(("Arm", *columns), cells, f"{caption} {provenance}")


def _has_comparable_timings(records: Sequence[Record]) -> bool:
    """Return whether all `records` ran on a CPU with the same hardware, precision and thread count.

    Concurrent runs share a GPU, so the duration of a GPU run depends on the other runs.
    """
    environments = (record.environment for record in records)
    configurations = {
        (environment.hardware, environment.precision, environment.threads) for environment in environments
    }
    return len(configurations) == 1 and records[0].environment.device == "cpu"


def _format_steps(runs: ConvergedRuns) -> str:
    """Format the geometric mean of the convergence steps."""
    return f"{geometric_mean([step for _, step in runs]):,.0f}"


def _format_steps_with_trials(runs: ConvergedRuns) -> str:
    """Format the geometric mean of the convergence steps plus the online search's trial steps up to that epoch."""

    def count_trial_steps(record: Record, step: int) -> int:
        return sum(record.outcome.curves.epochs.trial_steps[: math.ceil(step / record.outcome.steps_per_epoch)])

    return _format_steps([(record, step + count_trial_steps(record, step)) for record, step in runs])


def _format_seconds(runs: ConvergedRuns) -> str:
    """Format the geometric mean of the convergence steps times the median seconds per step."""

    def compute_step_seconds(record: Record) -> float:
        return sum(record.seconds.get(phase, 0) for phase in ("train", "search")) / record.outcome.steps

    step_seconds = median(compute_step_seconds(record) for record, _ in runs)  # robust to machine load
    return f"{step_seconds * geometric_mean([step for _, step in runs]):.1f}"
