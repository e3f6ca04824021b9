"""Tests of the text, tables and figures on variants, including variants that have runs only at profile cpu."""

import shlex
from dataclasses import replace

import numpy as np
import pytest

from cnnrepro.papers.registry import PAPER_NAMES, get_paper
from cnnrepro.report import audits, gaps, ledger, overview, readings
from cnnrepro.runs.plan import plan_runs
from tests.helpers.factories import make_arm_records, make_classes, make_record, make_run, store_documents
from tests.helpers.html_text import extract_rows
from tests.helpers.report_records import FULL_ACCURACIES, NEGATIVE_GAIN_ACCURACIES, NEGATIVE_GAIN_VARIANT_ACCURACIES
from tests.helpers.variant_papers import MAIN_ACCURACIES, PAPER, extract_text, open_test_chapter, store_accuracies

RENDERERS = (
    *(readings.render_declarations, readings.figure, readings.headlines, readings.render_training_command),
    *(gaps.explained, ledger.render_effects, audits.gains, audits.render_literature_comparison),
    lambda chapter: overview.other_readings(chapter.study),
    lambda chapter: overview.controls(chapter.study),
)


def test_support_table_and_summary_report_variants_that_change_outcome(tmp_path):
    chapter = open_test_chapter(
        store_accuracies(tmp_path, MAIN_ACCURACIES | {"new-flipped": (91, 91, 91), "new-fast": (60, 61, 62)})
    )
    support_text = extract_text(readings.headlines(chapter))
    assert "holds: 1 misses, but training is shortened: 1" in support_text
    discussion = extract_text(overview.other_readings(chapter.study))
    assert "holds under a variant: X1 (“Flipped”)." in discussion
    assert "fails under a variant: none." in discussion
    chapter = open_test_chapter(store_accuracies(tmp_path, MAIN_ACCURACIES | {"new-fast": (60, 61, 62)}, "full"))
    discussion = extract_text(overview.other_readings(chapter.study))
    assert "fails under a variant: X2 (“<b>Fast</b>”, where only one side of the comparison is changed)." in discussion
    assert "measures that change as well" in discussion
    assert not any("<b>" in render(chapter).markup for render in RENDERERS)


@pytest.mark.parametrize(
    ("name", "accuracies", "expected"),
    [
        ("flipped", {}, "no run of the variant “Flipped” for these claims"),
        (
            "flipped",
            {"new-flipped": (91, 91, 91)},
            "91% 91 to 91 3 seeds holds",
        ),
        ("flipped", {"new-flipped": (70, 70, 70)}, "70% 70 to 70 3 seeds fails"),
        ("flipped", {"new-flipped": (95,)}, "95% 1 seed too few seeds"),
        (
            "leaky",
            {"new-leaky": (99, 99, 99)},
            "99% 99 to 99 3 seeds holds Means and 95% intervals under the control “Leaky”",
        ),
    ],
)
def test_under_describes_variant_outcome(tmp_path, name, accuracies, expected):
    assert expected in extract_text(
        overview.under(
            open_test_chapter(store_accuracies(tmp_path, MAIN_ACCURACIES | accuracies)).study, "reread", name, "X1"
        )
    )


def test_gain_over_collapsed_runs_has_caveat(tmp_path):
    store_accuracies(tmp_path, {"new": (60, 61, 62), "old": (70, 70, 70), "new-flipped": (80, 81, 82)})
    runs = (make_run(PAPER, "old-flipped", "cpu", seed) for seed in range(3))
    store_documents(tmp_path, *(make_record(run, predictions=np.full(10_000, 3)) for run in runs))
    chapter = open_test_chapter(tmp_path)
    caveat = "3 of 3 runs of old-flipped predict a single class"
    assert f"{caveat}." in extract_text(readings.under(chapter, "flipped", "X2"))
    assert f"X2 (“Flipped”, where {caveat})" in extract_text(overview.other_readings(chapter.study))
    assert "single class" not in extract_text(readings.under(chapter, "flipped", "X1"))


def test_between_gives_the_interval_over_seeds_and_images(tmp_path):
    """In every seed, the arms differ on the same 20 images only, so the half-width is 1.96 · √(0.2 · 99.8 / 9,999)."""
    for arm, error_count in (("new-flipped", 100), ("old", 120)):
        predictions = make_classes("cifar10")
        predictions[:error_count] = 10
        store_documents(tmp_path, *make_arm_records(arm, [0] * 3, paper=PAPER, predictions=predictions))
    text = extract_text(readings.between(open_test_chapter(tmp_path), "new-flipped", "old"))
    assert "“new-flipped” minus that of “old” is +0.20 points (95% interval +0.11 to +0.29;" in text


@pytest.mark.parametrize(("accuracies", "is_undecided"), [((81, 83, 85), False), ((78, 81, 84), True)])
def test_against_ours_reports_paired_difference(tmp_path, accuracies, is_undecided):
    """The paired differences are 2, 3, 4 and −1, 1, 3."""
    study = open_test_chapter(store_accuracies(tmp_path, MAIN_ACCURACIES | {"new-flipped": accuracies})).study
    text = extract_text(overview.against_ours(study, "reread", "flipped", "new"))
    undecided_text = "+1.00 points (95% interval −3.97 to +5.97; 3 seeds, shortened to 4 epochs)"
    assert (undecided_text if is_undecided else "+3.00 points") in text
    assert ("includes zero" in text) == is_undecided
    assert not extract_text(overview.against_ours(study, "reread", "fast", "new"))


@pytest.mark.parametrize("has_no_variants", [False, True])
@pytest.mark.parametrize("has_smoke_runs", [False, True])
def test_renderers_without_eligible_records_state_no_conclusion(tmp_path, has_no_variants, has_smoke_runs):
    store_accuracies(tmp_path, {arm.name: (99,) for arm in PAPER.arms if has_smoke_runs}, "smoke")
    paper = replace(PAPER, arms=PAPER.arms[:2], readings=(), controls=()) if has_no_variants else PAPER
    page = " ".join(extract_text(render(open_test_chapter(tmp_path, paper))) for render in RENDERERS)
    assert "no run of a variant" in page
    assert not any(word in page for word in ("Conclusion", "99.00", "holds:"))
    assert ("cnnrepro run" in page) != has_no_variants


@pytest.mark.parametrize("name", PAPER_NAMES)
def test_training_command_includes_every_arm_compared_with_a_variant(tmp_path, name):
    paper = get_paper(name)
    command = shlex.split(
        extract_text(readings.render_training_command(open_test_chapter(tmp_path, paper))).split(": ")[1]
    )
    assert command[:-1] == ["cnnrepro", "run", name, "--profile", "cpu", "--arms"]
    planned = {runs[0].arm for runs in plan_runs([paper], "cpu", None, command[-1].split(","), {})}
    for reading in (*paper.readings, *paper.controls):
        compared = {arm for claim in paper.claims if reading.arms.keys() & claim.arms for arm in claim.arms}
        assert {*reading.arms, *reading.arms.values(), *compared} <= planned


def test_undecided_outcome_states_the_seeds_that_would_decide_it(tmp_path):
    """The mean is 1 above the threshold of 89 and the deviation is 2, so 18 seeds give a half-width of 0.995."""
    chapter = open_test_chapter(store_accuracies(tmp_path, MAIN_ACCURACIES | {"new-flipped": (88, 90, 92)}))
    assert "undecided An estimated 18 seeds in total would decide it." in extract_text(readings.figure(chapter))


def test_untested_note_names_variants_without_three_seeds_at_full_length(tmp_path):
    assert "not yet run: “Flipped” and" in extract_text(readings.render_untested_note(open_test_chapter(tmp_path)))
    store_accuracies(tmp_path, {"new-flipped": (1, 2, 3), "old-flipped": (1, 2, 3), "new-fast": (1, 2, 3)})
    assert extract_text(readings.render_untested_note(open_test_chapter(tmp_path))).endswith("epochs: “<b>Fast</b>”.")
    store_accuracies(tmp_path, {"new-fast": (1, 2, 3)}, "full")
    assert not extract_text(readings.render_untested_note(open_test_chapter(tmp_path)))


def test_variant_at_cpu_is_compared_with_main_arms_at_cpu(tmp_path):
    chapter = open_test_chapter(
        store_accuracies(
            store_accuracies(tmp_path, FULL_ACCURACIES, "full"),
            NEGATIVE_GAIN_ACCURACIES | NEGATIVE_GAIN_VARIANT_ACCURACIES,
        )
    )
    _, reference_cell, variant_cell, _ = extract_rows(readings.under(chapter, "fast", "X2"))[1]
    assert reference_cell.startswith("−9.83 points")
    assert variant_cell.endswith("3 seeds, shortened to 4 epochs")


def test_variant_at_verdict_profile_is_compared_with_the_verdict(tmp_path):
    chapter = open_test_chapter(
        store_accuracies(
            store_accuracies(tmp_path, FULL_ACCURACIES | NEGATIVE_GAIN_VARIANT_ACCURACIES, "full"),
            NEGATIVE_GAIN_ACCURACIES,
        )
    )
    assert extract_rows(readings.under(chapter, "fast", "X2"))[1][1].startswith("+14.67 points")
    assert "Use --profile full for new-fast," in extract_text(readings.render_training_command(chapter))
