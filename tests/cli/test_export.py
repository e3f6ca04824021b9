"""`cnnrepro export`, and the library functions that return the same tables."""

import pandas as pd
import pytest

from cnnrepro import load_curve_table, load_run_table
from cnnrepro.errors import StudyError
from cnnrepro.papers.registry import get_paper
from tests.helpers import variant_papers
from tests.helpers.command import run_cli
from tests.helpers.factories import make_arm_records, store_documents


def test_export_writes_the_tables_that_the_library_returns_and_keeps_an_edited_file(tmp_path):
    results_directory = store_documents(tmp_path / "runs", *make_arm_records("lenet5", (70, 71)))
    arguments = "export", "--results", results_directory, "--out", tmp_path
    assert run_cli(*arguments).stdout == f"Wrote {tmp_path / 'runs.csv'}\nWrote {tmp_path / 'curves.csv'}\n"
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "curves.csv"), load_curve_table(results_directory))
    stored_runs, runs = pd.read_csv(tmp_path / "runs.csv"), load_run_table(results_directory)
    assert list(stored_runs.columns) == list(runs.columns)
    assert list(stored_runs["test_accuracy"]) == list(runs["test_accuracy"]) == [70, 71]

    (tmp_path / "runs.csv").write_text("edited")
    result = run_cli(*arguments)
    assert (result.status, "--overwrite" in result.stderr, (tmp_path / "runs.csv").read_text()) == (1, True, "edited")
    assert run_cli(*arguments, "--overwrite").status == 0
    assert len(pd.read_csv(tmp_path / "runs.csv")) == 2


def test_run_of_a_users_paper_has_a_status_once_its_module_is_named(tmp_path):
    module = variant_papers.__file__
    store_documents(tmp_path, *make_arm_records("old", [70], paper=get_paper(module)))
    assert list(load_run_table(tmp_path)["status"]) == ["undeclared"]
    assert list(load_run_table(tmp_path, papers=[module])["status"]) == ["eligible"]


def test_damaged_record_is_an_error_and_not_a_missing_row(tmp_path):
    path = next(store_documents(tmp_path, *make_arm_records("lenet5", (70, 71))).glob("records/*/*"))
    path.write_text("{")
    result = run_cli("export", "--results", tmp_path, "--out", tmp_path / "tables")
    assert (result.status, path.name in result.stderr, (tmp_path / "tables").exists()) == (1, True, False)
    with pytest.raises(StudyError, match=path.name):
        load_run_table(tmp_path)


def test_missing_results_directory_is_an_error(tmp_path):
    with pytest.raises(StudyError, match="no results directory"):
        load_run_table(tmp_path / "missing")
