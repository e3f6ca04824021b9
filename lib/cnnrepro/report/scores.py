"""Tables and plots of each arm's accuracies and other per-run metrics."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import mean

from cnnrepro.analysis import measures
from cnnrepro.analysis.curves import compute_overfitting_step, get_accuracy_at_epoch
from cnnrepro.analysis.intervals import compute_t_interval
from cnnrepro.parsing.values import format_settings
from cnnrepro.records.run import Record
from cnnrepro.report import record_selection
from cnnrepro.report.chapter import Chapter, MissingResultsError, handle_missing_results
from cnnrepro.report.rendering import formatting, markup, strip_plots, theme
from cnnrepro.report.rendering.markup import Html, join_html, render_details, render_subtext, render_tag

MEANS_CAPTION = "Means over seeds, ± the half-width of the 95% interval."


@dataclass(frozen=True)
class Column:
    """A table column: its title, and how to extract its value from a record."""

    title: str
    get_value: Callable[[Record], float | None]
    decimals: int = 2

    def format_cell(self, records: Sequence[Record]) -> str:
        """Format the mean ± error over `records`, or a dash if any lacks the value: a partial mean is biased."""
        values = [value for record in records if (value := self.get_value(record)) is not None]
        return formatting.format_mean_and_error(values, self.decimals) if len(values) == len(records) else "–"


TRAIN_ACCURACY = Column("Training (%)", lambda record: record.outcome.train.accuracy)
VALIDATION_ACCURACY = Column(
    "Validation (%)", lambda record: score.accuracy if (score := record.outcome.validation) else None
)
TEST_ACCURACY = Column("Test (%)", lambda record: record.test_accuracy)
OVERFITTING_GAP = Column("Gap (points)", measures.compute_overfitting_gap)
OVERFITTING_STEP = Column("Overfitting onset (step)", compute_overfitting_step, 0)
CORRUPTION_DROP = Column(
    "Mean points lost", lambda record: record.test_accuracy - measures.compute_corrupted_accuracy(record)
)
GENERALISATION_INDEX = Column("Generalisation index", measures.compute_generalisation_index, 3)
TRAIN_LOSS = Column("Training loss", lambda record: record.outcome.train.loss, 3)
VALIDATION_LOSS = Column(
    "Validation loss", lambda record: score.loss if (score := record.outcome.validation) else None, 3
)


def build_epoch_columns(epoch: int) -> tuple[Column, Column]:
    """Return the columns of training-subset accuracy and test accuracy at `epoch`."""
    return (
        Column(f"Training subset, epoch {epoch} (%)", lambda record: get_accuracy_at_epoch(record, epoch, "train")),
        Column(f"Test, epoch {epoch} (%)", lambda record: get_accuracy_at_epoch(record, epoch, "test")),
    )


def build_corruption_column(corruption: str) -> Column:
    """Return the column of test accuracy under the corruption named `corruption`."""
    return Column(f"{corruption.capitalize()} (%)", lambda record: record.outcome.corrupted[corruption].accuracy)


@handle_missing_results
def table(
    chapter: Chapter,
    arms: Sequence[str] = (),
    columns: Sequence[Column] = (TRAIN_ACCURACY, TEST_ACCURACY, OVERFITTING_GAP),
) -> Html:
    """Render the mean over seeds of each of `columns`, for each of `arms` (default: all main arms)."""
    record_groups = record_selection.select_record_groups(chapter, arms)

    def build_row(records: list[Record]) -> list[Html | str]:
        size = f"{records[0].arm}: {records[0].outcome.parameters:,} parameters"
        name = join_html(_format_group_title(chapter, records, record_groups), " ", render_subtext(size))
        return [name, str(len(records)), *(column.format_cell(records) for column in columns)]

    header = ("Arm", "Seeds", *(column.title for column in columns))
    return markup.render_table(
        header, map(build_row, record_groups), f"{MEANS_CAPTION} {formatting.format_provenance(*record_groups)}"
    )


@handle_missing_results
def figure(chapter: Chapter, arms: Sequence[str] = (), caption: str = "Test accuracy.") -> Html:
    """Render the test accuracy of every seed of `arms` (default: all main arms).

    Claimed accuracies are marked, except at profile smoke. The provenance is appended to `caption`.
    """
    record_groups = record_selection.select_record_groups(chapter, arms)
    claims = [
        result.claim
        for result in chapter.get_claim_results()
        if strip_plots.is_claimed_accuracy(result) and chapter.profile != "smoke"
    ]

    def build_strip(records: list[Record]) -> strip_plots.Strip:
        values = [record.test_accuracy for record in records]
        claimed = [claim.claimed or 0 for claim in claims if claim.arms == (records[0].arm,)]
        claimed_text = f"; claimed {formatting.join_with_and(f'{value:g}%' for value in claimed)}" if claimed else ""
        remark = f"{mean(values):.2f}%{claimed_text}"
        return strip_plots.Strip(
            _format_group_title(chapter, records, record_groups), values, compute_t_interval(values), claimed, remark
        )

    return theme.render_figure(
        f"{caption} {formatting.format_provenance(*record_groups)}",
        strip_plots.render_responsive_plot(list(map(build_strip, record_groups))),
    )


def other_runs(chapter: Chapter) -> Html:
    """Render the paper's runs that `table` omits by default. The table is collapsed unless a run has overrides."""
    displayed_keys: set[str] = set()
    with suppress(MissingResultsError):
        displayed_keys = {
            record.key for records in record_selection.select_record_groups(chapter) for record in records
        }
    groups: dict[tuple[str, ...], list[Record]] = defaultdict(list)
    for status, record in chapter.study.list_records_with_status(chapter.paper.name):
        if record.key not in displayed_keys:
            changes = format_settings(record.overrides)
            kind = {"eligible": "as declared", "reading": "variant", "override": f"changed: {changes}"}.get(
                status, status
            )
            groups[chapter.get_arm_title(record.arm), record.profile, kind].append(record)
    if not groups:
        return join_html()
    rows = [(*key, str(len(records)), TEST_ACCURACY.format_cell(records)) for key, records in groups.items()]
    caption = (
        f"{MEANS_CAPTION} Profiles are never pooled. No variant, control, smoke run, extra seed or run with "
        "changed settings counts towards a verdict."
    )
    runs_table = markup.render_table(
        ("Arm", "Profile", "Kind", "Seeds", TEST_ACCURACY.title), rows, caption, has_text_columns=True
    )
    title = f"These results also have {formatting.format_count(sum(map(len, groups.values())), 'other run')}"
    if any(records[0].overrides for records in groups.values()):
        return join_html(render_tag("p", f"{title}."), runs_table)
    return render_details(title, runs_table)


def _format_group_title(chapter: Chapter, records: Sequence[Record], record_groups: Sequence[Sequence[Record]]) -> str:
    """Return the arm title of `records`, with its profile if `record_groups` spans several, and if it is shortened."""
    has_mixed_profiles = any(group[0].profile != records[0].profile for group in record_groups)
    arm, profile = chapter.paper.get_arm(records[0].arm), records[0].profile
    profile_text = f", at {profile}" if has_mixed_profiles else ""
    return arm.title + profile_text + (", shortened" if profile == "cpu" and arm.is_short(profile) else "")
