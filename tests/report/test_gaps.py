"""Tests of the analysis of missed accuracy claims."""

import pytest

from cnnrepro.report import gaps, overview
from tests.helpers.variant_papers import MAIN_ACCURACIES, extract_text, open_test_chapter, store_accuracies


def extract_gap_text(results_directory, claim_id):
    """Return the text of the section on `claim_id` in `gaps.explained`."""
    return extract_text(gaps.explained(open_test_chapter(results_directory))).split(f"{claim_id}. ")[1].split(" X")[0]


@pytest.mark.parametrize(
    ("variant_accuracies", "expected", "unexpected"),
    [
        ({}, "No variant of this claim", "closest variant is “"),
        ({"new-flipped": (91, 91, 91)}, "the claim holds under “Flipped”", "No variant that we tried"),
        ({"new-flipped": (84, 85, 86)}, "main experiment, is 5 points from it", "holds"),
        ({"new-flipped": (88, 90, 92)}, "The claim is undecided under “Flipped”", "holds"),
        ({"new-flipped": (95,)}, "no conclusion from 1 variant with fewer than three seeds", "holds"),
        ({"new-flipped": (95,)}, "the result under “Flipped” is inside the target", "holds"),
        ({"new-flipped": (85,)}, "no conclusion from 1 variant with fewer than three seeds", "inside the target"),
        ({"new-fast": (70, 71, 72)}, "shortened for the main experiment and 1 variant", "holds"),
        ({"new-leaky": (99, 99, 99)}, "and “Leaky” would give a number that meets", "holds"),
        ({"new-leaky": (99, 99, 99)}, "But “Leaky” would overshoot it", "holds"),
        ({"new-leaky": (90, 90, 90)}, "and “Leaky” would give a number that meets", "overshoot"),
    ],
)
def test_conclusion_depends_on_variant_and_control_results(tmp_path, variant_accuracies, expected, unexpected):
    text = extract_gap_text(store_accuracies(tmp_path, MAIN_ACCURACIES | variant_accuracies), "X1")
    assert expected in text
    assert unexpected not in text


def test_controls_are_omitted_when_result_exceeds_claim(tmp_path):
    store_accuracies(tmp_path, MAIN_ACCURACIES)
    assert "Our accuracy is above the claimed one" in extract_gap_text(tmp_path, "X3")
    assert "Best seed" not in extract_gap_text(tmp_path, "X3")
    assert "No control gives a number" in extract_gap_text(tmp_path, "X4")
    assert (
        "by a control: X1 (“Training accuracy in place of test” gives 90%). Reached by no control: X4 ."
        in extract_text(overview.controls(open_test_chapter(tmp_path).study))
    )


@pytest.mark.parametrize("control_accuracies", [{}, {"new-leaky": (70, 70, 70)}])
def test_control_without_runs_is_reported_as_not_run(tmp_path, control_accuracies):
    store_accuracies(tmp_path, {"new": (60, 60, 60)} | control_accuracies)
    assert ("no run of the control “Leaky”" in extract_gap_text(tmp_path, "X1")) != bool(control_accuracies)
    heading = "Reached by no control" if control_accuracies else "with a control yet to run"
    assert f"{heading}: X1" in extract_text(overview.controls(open_test_chapter(tmp_path).study))


def test_control_above_two_sided_target_does_not_meet_claim(tmp_path):
    text = extract_gap_text(store_accuracies(tmp_path, {"old": (50, 50.5, 51)}), "X3")
    assert "in place of test 75.25% no" in text
    assert "No control gives a number" in text


def test_nearest_mean_includes_main_arm_at_variant_profile(tmp_path):
    store_accuracies(
        store_accuracies(tmp_path, {"old": (65, 65, 65), "old-flipped": (68,)}), {"old": (70, 70, 70)}, "full"
    )
    text = extract_gap_text(tmp_path, "X3")
    assert "profile, the main experiment gives 65%" in text
    assert "is 5 points from it" in text


@pytest.mark.parametrize(("accuracies", "is_inside"), [((88, 90.5, 93), True), ((84, 87, 90), False)])
def test_conclusion_states_whether_nearest_mean_is_inside_target(tmp_path, accuracies, is_inside):
    text = extract_text(
        gaps.explained(open_test_chapter(store_accuracies(tmp_path, MAIN_ACCURACIES | {"new-flipped": accuracies})))
    )
    assert (" from it, and inside the target." in text) == is_inside
