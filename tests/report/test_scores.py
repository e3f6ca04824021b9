"""Tests of the tables and plots of each arm's accuracies.

Seeds at 79, 80 and 81 have a standard deviation of 1, so their interval is 80 ± 4.303 / √3 = 80 ± 2.48.
"""

from dataclasses import replace
from functools import partial

from cnnrepro.report import claims, scores
from tests.helpers.factories import store_documents
from tests.helpers.html_text import (
    extract_alt_texts,
    extract_rows,
    extract_visible_text,
    make_seed_records,
    open_stored_chapter,
)


def test_table_shows_arm_at_verdict_profile_and_at_common_profile(lenet_chapter):
    assert extract_rows(scores.table(lenet_chapter, ["lenet5", "lenet5-1"]))[1:] == [
        ["LeNet-5, at full lenet5: 1,000 parameters", "4", "92.50 ± 0.00", "85.00 ± 0.00", "7.50 ± 0.00"],
        ["LeNet-5, at cpu, shortened lenet5: 1,000 parameters", "3", "90.00 ± 1.24", "80.00 ± 2.48", "10.00 ± 1.24"],
        ["LeNet-5_1, at cpu, shortened lenet5-1: 1,000 parameters", "3", "91.00 ± 2.48", "82.00 ± 4.97", "9.00 ± 2.48"],
    ]


def test_table_shows_arm_once_if_profiles_have_same_duration(tmp_path):
    make_pca_records = partial(make_seed_records, paper="pca-init")
    store_documents(
        tmp_path,
        *make_pca_records("cifar-pca", *[70] * 5),
        *make_pca_records("cifar-pca", *[71] * 5, profile="full"),
        *make_pca_records("corel-pca", 60),
    )
    rows = extract_rows(
        scores.table(open_stored_chapter(tmp_path, "pca-init"), ["cifar-pca", "corel-pca"], [scores.TEST_ACCURACY])
    )
    assert [row[1:] for row in rows[1:]] == [["5", "71.00 ± 0.00"], ["1", "60.00"]]


def test_figure_uses_same_records_as_verdict(lenet_chapter):
    assert "LeNet-5: 85.00%; claimed 68%." in extract_alt_texts(scores.figure(lenet_chapter, ["lenet5"]))[0]
    assert "We measure 85% (95% interval 85 to 85; 4 seeds)" in extract_visible_text(
        claims.evidence(lenet_chapter, "F1")
    )


def test_table_uses_explicit_chapter_profile(tmp_path):
    results_directory = store_documents(
        tmp_path, *make_seed_records("lenet5", 70, profile="smoke"), *make_seed_records("lenet5", 80)
    )
    assert extract_rows(scores.table(replace(open_stored_chapter(results_directory), profile="smoke")))[1][3] == "70.00"
    assert extract_rows(scores.table(open_stored_chapter(results_directory)))[1][3] == "80.00"
    assert extract_rows(scores.other_runs(open_stored_chapter(results_directory)))[1:] == [
        ["LeNet-5", "smoke", "smoke", "1", "70.00"]
    ]
