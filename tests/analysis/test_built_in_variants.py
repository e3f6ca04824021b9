"""The variants of the built-in papers that are not plain readings: a check's variant, and an ablation."""

import math

import pytest

from cnnrepro.analysis.controls import compute_controls, list_unrun_controls
from cnnrepro.analysis.study import Study
from cnnrepro.papers.registry import get_paper
from cnnrepro.report.rendering.robustness_text import format_robustness
from tests.helpers.factories import make_arm_records, make_check_record, store_documents


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [
        ((), "untested"),
        ((0.8, 0.8), "untested"),
        ((0.8, 0.8, 0.8), "sensitive: “One 3×3 for each pair” gives ×0.8 (×0.8 to ×0.8; 3 repeats, cpu)."),
    ],
)
def test_variant_check_qualifies_the_claim_and_keeps_its_verdict(tmp_path, ratios, expected):
    paper = get_paper("asymmetric-elm")
    store_documents(
        tmp_path,
        make_check_record(paper.name, "A4", [0.3, 0.31, 0.32]),
        make_check_record(paper.name, "A4-single-kernel", map(math.log, ratios)),
    )
    result = Study(tmp_path, [paper]).get_result(paper.name, "A4")
    assert (result.verdict, format_robustness(result)) == ("reproduced", expected)


@pytest.mark.parametrize(("ablated_accuracy", "expected"), [(73, ("confounded",)), (69, ("untested",))])
def test_rescaled_he_is_an_ablation_and_neither_a_reading_nor_an_error(tmp_path, ablated_accuracy, expected):
    paper = get_paper("pca-init")
    for arm, accuracy in {"cifar-pca": 74, "cifar-he": 70, "cifar-pca-rescaled-he": ablated_accuracy}.items():
        store_documents(tmp_path, *make_arm_records(arm, [accuracy] * 3, paper=paper))
    study = Study(tmp_path, [paper])
    assert study.get_result(paper.name, "P4").robustness.labels == expected
    result = study.get_result(paper.name, "P1")
    assert len(compute_controls(study, result)) == 4  # those derived from the main arm's records
    assert list_unrun_controls(study, result) == ["Optimiser steps on the test set"]
