"""Tests of the conditions under which each explanatory note appears."""

import pytest

from cnnrepro.records.outcome import Curve
from cnnrepro.report import notes
from tests.helpers.factories import make_score, store_documents
from tests.helpers.html_text import extract_visible_text, make_seed_records, open_stored_chapter
from tests.helpers.report_records import FULL_ACCURACIES, NEGATIVE_GAIN_ACCURACIES, replace_curves
from tests.helpers.variant_papers import MAIN_ACCURACIES, extract_text, open_test_chapter, store_accuracies

LENET_ARMS = ("lenet5", "lenet5-2")


@pytest.mark.parametrize(
    ("cpu_accuracies", "full_accuracies", "is_shown"),
    [
        (NEGATIVE_GAIN_ACCURACIES, FULL_ACCURACIES, True),
        (MAIN_ACCURACIES, FULL_ACCURACIES, False),
        (NEGATIVE_GAIN_ACCURACIES, {}, False),
        ({}, FULL_ACCURACIES, False),
    ],
)
def test_shortened_runs_note_appears_only_if_their_outcome_differs(tmp_path, cpu_accuracies, full_accuracies, is_shown):
    text = extract_text(
        notes.compare_with_shortened_runs(
            open_test_chapter(store_accuracies(store_accuracies(tmp_path, full_accuracies, "full"), cpu_accuracies)),
            "X2",
        )
    )
    assert ("but −9.83 points" in text and "result is +14.67 points" in text) if is_shown else not text


@pytest.mark.parametrize(
    ("accuracies", "expected"),
    [
        ((99.44, 99.45, 99.46), "“Symmetric (3×3 kernels)” is ahead"),  # −0.05 ± 0.025
        ((99.54, 99.55, 99.56), "“Asymmetric with ELM” is ahead"),
        ((99.49, 99.50, 99.51), ""),
        ((99.04, 99.05, 99.06), ""),  # not within the margin
    ],
)
def test_margin_note_names_better_arm_if_interval_excludes_zero(tmp_path, accuracies, expected):
    paper = "asymmetric-elm"
    store_documents(
        tmp_path,
        *make_seed_records("asymmetric", *accuracies, paper=paper),
        *make_seed_records("symmetric", *[99.5] * 3, paper=paper),
    )
    text = extract_visible_text(notes.render_margin_note(open_stored_chapter(tmp_path, paper), "A3"))
    assert expected in text if expected else not text


@pytest.mark.parametrize(
    ("previous_accuracies", "diverged", "is_shown"),
    [
        ([20, 86, 60, 86, 87, 88], False, True),
        ([99, 84, 84, 84, 99, 99], False, False),  # the median is 4 points above
        ([90, 90, 90], False, False),  # fewer evaluations than the window
        ([90] * 6, True, False),
    ],
)
def test_final_drop_note_reports_run_that_ends_below_recent_median(tmp_path, previous_accuracies, diverged, is_shown):
    (record,) = make_seed_records("lenet5", 80, diverged=diverged)
    curve = Curve(
        steps=range(len(previous_accuracies) + 1),
        accuracy=[*previous_accuracies, 80],
        loss=[1] * (len(previous_accuracies) + 1),
    )
    store_documents(tmp_path, replace_curves(record, test=curve))
    text = extract_visible_text(notes.render_final_drop_note(open_stored_chapter(tmp_path), *LENET_ARMS))
    assert "at 80.0%, after a median of 86.0%" in text if is_shown else not text


def test_undertraining_note_counts_only_runs_with_decreasing_validation_loss(tmp_path):
    improving_record, overfitting_record = make_seed_records("lenet5", 80, 80)
    curve = overfitting_record.outcome.curves.validation
    convex_curve = Curve(
        steps=curve.steps, accuracy=curve.accuracy, loss=[abs(index - 8) for index in range(len(curve.steps))]
    )
    store_documents(
        tmp_path,
        replace_curves(overfitting_record, validation=convex_curve),
        *make_seed_records("lenet5-2", 0, diverged=True),
    )
    assert extract_visible_text(notes.render_undertraining_note(open_stored_chapter(tmp_path), LENET_ARMS)) == ""
    store_documents(tmp_path, improving_record)
    assert extract_visible_text(notes.render_undertraining_note(open_stored_chapter(tmp_path), LENET_ARMS)).startswith(
        "In 1 of these 3 runs"
    )


@pytest.mark.parametrize(("validation_accuracy", "expected"), [(69, "at least 4.0 points less"), (67, "")])
def test_test_set_gap_note_requires_gap_in_every_arm(tmp_path, validation_accuracy, expected):
    accuracy_by_arm = {"corel-pca": 75, "corel-he": validation_accuracy}
    for arm, accuracy in accuracy_by_arm.items():
        store_documents(tmp_path, *make_seed_records(arm, 65, paper="pca-init", validation=make_score(accuracy)))
    text = extract_visible_text(
        notes.render_test_set_gap_note(open_stored_chapter(tmp_path, "pca-init"), list(accuracy_by_arm), "")
    )
    assert expected in text if expected else not text
