"""Tests of the summary of variants over all the papers."""

import pytest

from cnnrepro.report import overview
from tests.helpers.factories import make_arm_records, store_documents
from tests.helpers.report_records import FULL_ACCURACIES, NEGATIVE_GAIN_ACCURACIES, NEGATIVE_GAIN_VARIANT_ACCURACIES
from tests.helpers.variant_papers import (
    MAIN_ACCURACIES,
    PAPER,
    extract_text,
    open_test_chapter,
    replace_settings,
)


@pytest.mark.parametrize(
    ("main_at_cpu", "heading"),
    [(MAIN_ACCURACIES, "fails under a variant"), (NEGATIVE_GAIN_ACCURACIES, "changes too at that variant's profile")],
)
def test_summary_attributes_change_to_variant_only_if_main_arms_keep_their_outcome(tmp_path, main_at_cpu, heading):
    paper = replace_settings(PAPER, epochs=4)  # not shortened, so that a variant at cpu can fail
    for profile, accuracies in (("full", FULL_ACCURACIES), ("cpu", main_at_cpu | NEGATIVE_GAIN_VARIANT_ACCURACIES)):
        for arm, arm_accuracies in accuracies.items():
            store_documents(tmp_path, *make_arm_records(arm, arm_accuracies, profile, paper))
    study = open_test_chapter(tmp_path, paper).study
    discussion = extract_text(overview.other_readings(study))
    assert f"{heading}: X2 (" in discussion
    assert discussion.count("X2 (") == 1
