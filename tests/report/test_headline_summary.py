"""Tests of the sentences that open the front page and the README's results."""

from cnnrepro.analysis.study import Study
from cnnrepro.report.headline_summary import list_answer_sentences
from tests.helpers.factories import store_documents
from tests.helpers.html_text import make_seed_records


def test_answer_without_records_only_counts_the_claims(tmp_path):
    assert list_answer_sentences(Study(tmp_path)) == ["Of 10 headline claims in 5 papers, 10 are not run."]


def test_answer_gives_shortfalls_gains_and_reversals(tmp_path):
    accuracies = {
        "factorized-lenet": {"lenet5": 85, "lenet5-2": 86.5},
        "multiscale-fusion": {"fusion": 83, "baseline": 75, "baseline-equal-size": 82, "fusion-wide": 91},
    }
    for paper, accuracy_by_arm in accuracies.items():
        for arm, accuracy in accuracy_by_arm.items():
            store_documents(tmp_path, *make_seed_records(arm, *[accuracy] * 3, paper=paper, profile="full"))
    counts, shortfalls, gains, reversals = list_answer_sentences(Study(tmp_path))
    assert counts.endswith("1 is reproduced, 1 is partly reproduced, 2 are not reproduced and 6 are not run.")
    assert shortfalls == "We fall short of 2 of the 6 headline accuracies, by 4.7 to 7.0 percentage points."
    assert gains.startswith("We confirm 2 of the 3 headline gains over a baseline, but one is only 1.50")
    assert gains.endswith("where 23 points are claimed, and 1 gain may not come from the proposed idea.")
    assert reversals.endswith("change the outcome of 1 headline claim.")


def test_answer_doubts_a_reversal_whose_interval_crosses_the_target(tmp_path):
    for arm, accuracies in (("fusion", (83, 83, 83)), ("fusion-wide", (89, 91, 93))):
        store_documents(tmp_path, *make_seed_records(arm, *accuracies, paper="multiscale-fusion", profile="full"))
    assert list_answer_sentences(Study(tmp_path))[-1].endswith("though with too few seeds to be sure.")
