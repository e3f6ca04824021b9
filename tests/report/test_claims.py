"""Tests of the notebook functions for claims."""

import pytest

from cnnrepro.errors import StudyError
from cnnrepro.report import claims
from tests.helpers.factories import populate_results, store_documents
from tests.helpers.html_text import extract_rows, extract_visible_text, make_seed_records, open_stored_chapter


@pytest.mark.parametrize(
    ("accuracies", "expected"),
    [((68, 68, 68), "It held."), ((80, 80, 80), "It did better."), ((60, 68, 76), ""), ((), "")],
)
def test_conclusion_renders_text_of_matching_verdict(tmp_path, accuracies, expected):
    chapter = open_stored_chapter(store_documents(tmp_path, *make_seed_records("lenet5", *accuracies)))
    assert (
        extract_visible_text(claims.conclusion(chapter, "F1", reproduced="It held.", exceeded="It did better."))
        == expected
    )


def test_guard_on_reproduced_matches_a_partly_reproduced_claim(tmp_path):
    for arm, accuracy in (("lenet5", 70), ("lenet5-1", 75)):
        store_documents(tmp_path, *make_seed_records(arm, *[accuracy] * 3, profile="full"))
    chapter = open_stored_chapter(tmp_path)
    outputs = (
        claims.when(chapter, "F4=reproduced F4=partly_reproduced", "Both."),
        claims.conclusion(chapter, "F4", reproduced="It held."),
        claims.conclusion(chapter, "F4", reproduced="It held.", partly_reproduced="In part."),
    )
    assert list(map(extract_visible_text, outputs)) == ["Both.", "It held.", "In part."]
    assert "◐ partly reproduced" in extract_visible_text(claims.evidence(chapter, "F4"))


def test_conclusion_with_misspelt_verdict_raises(tmp_path):
    with pytest.raises(StudyError, match="Did you mean 'reproduced'"):
        claims.conclusion(open_stored_chapter(tmp_path), "F1", reproducd="It held.")


@pytest.mark.parametrize(
    ("conditions", "is_shown"),
    [
        ("F1=exceeded F4=reproduced", True),
        ("F1=exceeded F4=inconclusive", False),
        ("F4.size=inconclusive|not_reproduced", True),
        ("F4.size=reproduced", False),
    ],
)
def test_when_renders_text_only_if_all_conditions_are_met(tmp_path, conditions, is_shown):
    store_documents(tmp_path, *make_seed_records("lenet5", 70, 70, 70), *make_seed_records("lenet5-1", 75, 75, 75))
    assert extract_visible_text(claims.when(open_stored_chapter(tmp_path), conditions, "So.")) == (
        "So." if is_shown else ""
    )


def test_when_with_misspelt_condition_after_unmet_condition_raises(tmp_path):
    with pytest.raises(StudyError, match=r"F4\.sise"):
        claims.when(open_stored_chapter(tmp_path), "F1=exceeded F4.sise=reproduced", "So.")


@pytest.mark.parametrize(("gain", "expected"), [(15, "half the claimed size (10.45 points)."), (5, "is ruled out")])
def test_evidence_size_sentence_matches_size_verdict(tmp_path, gain, expected):
    store_documents(
        tmp_path,
        *make_seed_records("lenet5", 70, 70, 70, profile="full"),
        *make_seed_records("lenet5-1", *[70 + gain] * 3, profile="full"),
    )
    assert expected in extract_visible_text(claims.evidence(open_stored_chapter(tmp_path), "F4"))


def test_unsettled_states_required_evidence(tmp_path):
    store_documents(tmp_path, *make_seed_records("lenet5", 68), *make_seed_records("lenet5-1", 80, 80, 80))
    required_evidence = {
        row[0].split()[0]: row[-1] for row in extract_rows(claims.unsettled(open_stored_chapter(tmp_path)))[1:]
    }
    assert required_evidence["F1"].startswith("More seeds")
    assert required_evidence["F2"] == "Runs at full length (profile full)."
    assert required_evidence["F3"] == "Needs lenet5-2 trained at cpu or full."


@pytest.mark.parametrize("accuracies", [(60, 60, 60), (67, 69, 71)])
def test_unsettled_asks_for_full_length_after_a_shortened_miss(tmp_path, accuracies):
    store_documents(tmp_path, *make_seed_records("lenet5", 70, 70, 70), *make_seed_records("lenet5-1", *accuracies))
    (row,) = (row for row in extract_rows(claims.unsettled(open_stored_chapter(tmp_path))) if row[0].startswith("F4 "))
    assert row[-1] == "Runs at full length (profile full)."


@pytest.mark.parametrize(("gains", "position"), [((-1, 1, 3), "inside"), ((-3, -1, 1), "outside")])
def test_unsettled_states_whether_mean_is_inside_target(tmp_path, gains, position):
    store_documents(
        tmp_path,
        *make_seed_records("lenet5", 70, 70, 70, profile="full"),
        *make_seed_records("lenet5-1", *(70 + gain for gain in gains), profile="full"),
    )
    required_evidence = {
        row[0].split()[0]: row[-1] for row in extract_rows(claims.unsettled(open_stored_chapter(tmp_path)))[1:]
    }
    assert required_evidence["F4"].endswith(f"The mean is {position} the target.")


def test_evidence_formats_log_ratio_target_as_ratio(tmp_path):
    chapter = open_stored_chapter(populate_results(tmp_path, "cpu", ["recurrent-conv"]), "recurrent-conv")
    assert "the target (> ×1)" in extract_visible_text(claims.evidence(chapter, "R6"))
