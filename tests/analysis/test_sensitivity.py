"""Claims evaluated under variants."""

from dataclasses import replace

import numpy as np
import pytest

from cnnrepro.analysis import sensitivity
from cnnrepro.analysis.sensitivity import VariantOutcome
from cnnrepro.analysis.study import Study
from cnnrepro.report import export
from tests.helpers.variant_papers import MAIN_ACCURACIES, PAPER, open_test_chapter, store_accuracies


def evaluate_with_readings(results_directory, claim, paper=PAPER):
    """Return the claim's result on the main arms, if they have records, and then under each reading."""
    study = open_test_chapter(results_directory, paper).study
    main_result = study.get_result(paper.name, claim)
    return [*sensitivity.list_main_results(main_result), *sensitivity.evaluate_readings(study, main_result)]


def test_reading_replaces_only_its_own_arms(tmp_path):
    store_accuracies(
        tmp_path, MAIN_ACCURACIES | {"new-flipped": (85, 87, 86), "old-flipped": (80, 81, 79), "new-fast": (75, 77, 76)}
    )
    _, flipped, fast = evaluate_with_readings(tmp_path, "X2")
    for variant, pair in ((flipped, ([85, 87, 86], [80, 81, 79])), (fast, ([75, 77, 76], MAIN_ACCURACIES["old"]))):
        assert variant.result.evidence.values == pytest.approx(np.subtract(*pair))
    assert (flipped.is_one_sided, fast.is_one_sided) == (False, True)
    assert [variant.reading and variant.reading.name for variant in evaluate_with_readings(tmp_path, "X3")] == [
        None,
        "flipped",
    ]


@pytest.mark.parametrize(
    ("claim", "arm", "accuracies", "expected"),
    [
        ("X1", "new-flipped", (90, 90.1, 90.2), VariantOutcome.HOLDS),
        ("X1", "new-flipped", (95, 95.1, 95.2), VariantOutcome.HOLDS),
        ("X1", "new-flipped", (88, 89, 90), VariantOutcome.OPEN),
        ("X1", "new-flipped", (80, 81, 82), VariantOutcome.FAILS),
        ("X1", "new-fast", (80, 81, 82), VariantOutcome.SHORT),
        ("X1", "new-flipped", (95, 95.1), VariantOutcome.TOO_FEW),
        ("X3", "old-flipped", (70, 70.1, 70.2), VariantOutcome.FAILS),
    ],
)
def test_variant_outcome_follows_verdict_and_seed_count(tmp_path, claim, arm, accuracies, expected):
    (variant,) = evaluate_with_readings(store_accuracies(tmp_path, {arm: accuracies}), claim)
    assert variant.outcome == expected


def test_readings_with_identical_arms_count_once(tmp_path):
    paper_with_duplicate = replace(PAPER, readings=(*PAPER.readings, replace(PAPER.readings[0], name="again")))
    assert (
        len(evaluate_with_readings(store_accuracies(tmp_path, {"new-flipped": (80,)}), "X1", paper_with_duplicate)) == 1
    )


def test_nearest_result_is_highest_for_lower_bound_and_closest_for_about(tmp_path):
    store_accuracies(tmp_path, MAIN_ACCURACIES | {"new-flipped": (89.5,), "new-fast": (95,), "old-flipped": (55,)})
    assert sensitivity.select_nearest_result(evaluate_with_readings(tmp_path, "X1")).mean == 95
    assert sensitivity.select_nearest_result(evaluate_with_readings(tmp_path, "X3")).mean == 55


def test_reference_uses_the_profile_of_the_variant(tmp_path):
    store_accuracies(
        store_accuracies(tmp_path, MAIN_ACCURACIES | {"new-fast": (82, 84, 83)}), {"new": (88, 88, 88)}, "full"
    )
    study, (main_result, fast) = open_test_chapter(tmp_path).study, evaluate_with_readings(tmp_path, "X1")
    (reference,) = sensitivity.evaluate_references(study, main_result.result, [fast])
    assert (main_result.mean, reference.mean) == (88, 80)
    assert sensitivity.compute_variant_effect(study, PAPER.name, "new", "new-fast").values == (3, 4, 2)
    assert sensitivity.get_changed_settings(PAPER, "new", "new-fast") == {"learning_rate": (0.001, 0.01)}


def test_smoke_runs_and_controls_are_excluded_from_readings(tmp_path):
    store_accuracies(
        store_accuracies(tmp_path, MAIN_ACCURACIES | {"new-leaky": (99, 99, 99)}), {"new-flipped": (99,)}, "smoke"
    )
    assert [variant.reading for variant in evaluate_with_readings(tmp_path, "X1")] == [None]


@pytest.mark.parametrize("main_accuracies", [{}, MAIN_ACCURACIES])
@pytest.mark.parametrize("role", ["control", "reading"])
def test_variant_arms_change_only_the_robustness(tmp_path, main_accuracies, role):
    def export_rows():
        rows = list(map(export.build_row, Study(tmp_path, [PAPER]).list_results()))
        return rows, [row.pop("robustness") for row in rows]

    store_accuracies(tmp_path, main_accuracies)
    rows_before, robustness_before = export_rows()
    perfect_accuracies = {arm.name: (100, 100, 100) for arm in PAPER.arms if arm.role == role}
    store_accuracies(store_accuracies(tmp_path, perfect_accuracies), perfect_accuracies, "full")
    rows, robustness = export_rows()
    assert rows == rows_before
    assert (robustness != robustness_before) == (bool(main_accuracies) and role == "reading")
