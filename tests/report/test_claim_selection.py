"""Tests of selecting claims by paper and by id."""

import pytest

from cnnrepro.analysis.multiplicity import CORRECTION_FLAG
from cnnrepro.analysis.study import Study
from cnnrepro.report.claim_selection import select_claims
from cnnrepro.report.export import build_row
from tests.helpers.factories import make_arm_records, store_documents


def evaluate_selection(results_directory, *selectors):
    selection = select_claims(selectors, (), None)
    return selection.list_results(Study(results_directory, selection.list_papers_to_evaluate()))


def test_selected_result_keeps_the_flag_that_depends_on_other_papers(tmp_path):
    # M6 has t = 3 / (1 / √3) = 5.2 and p = 0.035: alone it is significant, but not among comparisons without a gain.
    records = [
        *make_arm_records("fusion", (74, 76, 78), paper="multiscale-fusion"),
        *make_arm_records("baseline", (70, 70, 70), paper="multiscale-fusion"),
    ]
    store_documents(tmp_path, *records)
    (result_alone,) = evaluate_selection(tmp_path, "M6")
    for arm, accuracies in {"lenet5": (70, 72, 71), "lenet5-1": (72, 71, 70), "lenet5-2": (71, 70, 72)}.items():
        store_documents(tmp_path, *make_arm_records(arm, accuracies))
    (result,) = evaluate_selection(tmp_path, "M6")
    assert (CORRECTION_FLAG in result_alone.flags, CORRECTION_FLAG in result.flags) == (False, True)
    assert build_row(result) == build_row(Study(tmp_path).get_result("multiscale-fusion", "M6"))


@pytest.mark.parametrize(("selector", "expected_kinds"), [("P1", set()), ("resnet", set()), ("P4", {"better"})])
def test_other_papers_keep_only_the_claims_on_which_the_selection_depends(selector, expected_kinds):
    selection = select_claims([selector], (), None)
    other_papers = [paper for paper in selection.list_papers_to_evaluate() if paper.name not in selection.claim_ids]
    assert {claim.kind for paper in other_papers for claim in paper.claims} == expected_kinds
    assert not any(paper.readings for paper in other_papers)


def test_what_ifs_are_those_of_the_selected_papers(tmp_path, monkeypatch):
    monkeypatch.setattr("cnnrepro.analysis.what_ifs.PUBLISHED_RESULTS_DIRECTORY", tmp_path)
    store_documents(tmp_path, *make_arm_records("lenet5", [68] * 4))
    for selector, expected_count in {"P4": 0, "F1": 1}.items():
        selection = select_claims([selector], (), None)
        study = Study(tmp_path, selection.list_papers_to_evaluate())
        assert sum("1 run of factorized-lenet" in line for line in selection.format_what_ifs(study)) == expected_count
