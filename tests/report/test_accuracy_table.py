"""Tests of the table of accuracies that ends `cnnrepro run`."""

from cnnrepro.analysis.study import Study
from cnnrepro.report import accuracy_table
from tests.helpers.factories import make_arm_records, store_documents
from tests.helpers.variant_papers import PAPER


def format_rows(results_directory, records, papers=None):
    study = Study(store_documents(results_directory, *records), papers)
    return [" ".join(line.split()) for line in accuracy_table.format_accuracy_table(study, records)[2:]]


def test_each_arm_is_beside_the_published_and_the_claimed_accuracy(tmp_path, monkeypatch):
    published_records = [
        *make_arm_records("lenet5", (78, 79, 83)),
        *make_arm_records("lenet5", [85], "full"),
        *make_arm_records("lenet5-2", [86], "full"),
    ]
    published_directory = store_documents(tmp_path / "published", *published_records)
    monkeypatch.setattr(accuracy_table, "PUBLISHED_RESULTS_DIRECTORY", published_directory)
    records = [
        *make_arm_records("lenet5", (70, 71)),
        *make_arm_records("lenet5-2", [0], diverged=True),
        *make_arm_records("fusion", [75], paper="multiscale-fusion"),
    ]
    assert format_rows(tmp_path / "runs", records)[:4] == [
        "seeds validation test published paper runs",
        "2 70.50% 70.50% 80.00% 68% factorized-lenet/lenet5 (cpu)",
        "1 10.00% 10.00% (full) 86.00% 91.2% factorized-lenet/lenet5-2 (cpu), 1 diverged",
        "1 75.00% 75.00% - >90% multiscale-fusion/fusion (cpu)",
    ]


def test_columns_without_a_reference_value_are_omitted(tmp_path):
    assert format_rows(tmp_path, make_arm_records("new-fast", [50], paper=PAPER), [PAPER]) == [
        "seeds validation test runs",
        "1 50.00% 50.00% reread/new-fast (cpu, variant)",
    ]
