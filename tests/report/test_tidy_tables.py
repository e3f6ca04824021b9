"""Tests of the run table, the curve table and their CSV files."""

import codecs
import csv

import pandas as pd
import pytest

from cnnrepro.analysis.study import Study
from cnnrepro.errors import StudyError
from cnnrepro.papers.registry import get_paper
from cnnrepro.records.outcome import Curve, Curves, EpochLog
from cnnrepro.report.tidy_tables import CURVE_COLUMNS, RUN_COLUMNS, build_curve_table, build_run_table, write_tables
from tests.helpers.factories import make_record, make_run, store_documents

CURVES = Curves(
    train=Curve(steps=[0, 5, 10, 20], loss=[2.3, 2.0, 1.5, 1.0], accuracy=[10, 30, 50, 70]),
    test=Curve(steps=[20], loss=[1.2], accuracy=[60]),
    epochs=EpochLog(learning_rate=[0.1, 0.01], penalty=[0, 0.5], smoothed_loss=[2, 1], trial_steps=[0, 0]),
)
MILESTONES = {"schedule": "multistep", "milestone_epochs": (8,)}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    run = make_run("factorized-lenet", "lenet5")
    records = [
        make_record(run, 60, curves=CURVES, steps_per_epoch=10, validation=None),
        make_record(run, 61, minute=1),  # a later rerun, which does not count
        make_record(make_run("factorized-lenet", "lenet5-1", overrides=MILESTONES), 70),
        make_record(make_run("factorized-lenet", "lenet5").model_copy(update={"arm": "removed"}), 75),  # superseded
        make_record(make_run("resnet", get_paper("resnet").arms[0].name, "full"), 90),
        make_record(make_run("factorized-lenet", "lenet5").model_copy(update={"paper": "7e3", "arm": "=卷积"}), 80),
    ]
    return Study(store_documents(tmp_path_factory.mktemp("results"), *records))


def read_csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_run_table_has_one_row_for_each_current_run(study):
    table = build_run_table(study)
    assert table[["paper", "status", "test_accuracy"]].to_numpy().tolist() == [
        ["factorized-lenet", "eligible", 60],
        ["factorized-lenet", "override", 70],
        ["resnet", "eligible", 90],
        ["7e3", "undeclared", 80],
    ]
    assert table["run_id"][0] == f"run-{make_run('factorized-lenet', 'lenet5').key}"
    assert table["validation_accuracy"].isna().tolist() == [True, False, False, False]
    assert table["overrides"][1] == '{"schedule": "multistep", "milestone_epochs": [8]}'


def test_curve_table_has_one_row_for_each_point(study):
    table = build_curve_table(study).query("arm == 'lenet5'")
    assert table.iloc[:, 7:].fillna(-1).to_numpy().tolist() == [
        ["train", 0, 0, 10, 2.3, -1, -1],
        ["train", 5, 0.5, 30, 2.0, 0.1, 0],
        ["train", 10, 1, 50, 1.5, 0.1, 0],
        ["train", 20, 2, 70, 1.0, 0.01, 0.5],
        ["test", 20, 2, 60, 1.2, 0.01, 0.5],
    ]


def test_csv_files_keep_text_as_text_and_numbers_as_numbers(study, tmp_path):
    runs_path, curves_path = write_tables(study, tmp_path / "new")
    assert runs_path.read_bytes().startswith(codecs.BOM_UTF8 + b"run_id,paper,")
    rows = read_csv_rows(runs_path)
    for row in (rows[-1], read_csv_rows(curves_path)[-1]):
        assert (row["paper"], row["arm"]) == ("'7e3", "'=卷积")
    assert (rows[1]["recipe.milestone_epochs"], rows[1]["finished_utc"]) == ("[8]", "2020-01-01 00:00:00")
    assert (rows[0]["recipe.epochs"], rows[2]["recipe.epochs"], rows[0]["validation_loss"]) == ("20", "", "")
    pd.testing.assert_frame_equal(
        pd.read_csv(curves_path).drop(columns=["paper", "arm"]), build_curve_table(study).drop(columns=["paper", "arm"])
    )


def test_existing_file_is_replaced_only_with_overwrite(study, tmp_path):
    (tmp_path / "curves.csv").write_text("my notes")
    with pytest.raises(StudyError, match=r"curves\.csv exists with other content"):
        write_tables(study, tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"curves.csv": "my notes"}
    paths = write_tables(study, tmp_path, overwrite=True)
    assert write_tables(study, tmp_path) == paths == [tmp_path / "runs.csv", tmp_path / "curves.csv"]


def test_empty_study_gives_only_headers(tmp_path):
    paths = write_tables(Study(tmp_path / "results"), tmp_path)
    assert [tuple(pd.read_csv(path).columns) for path in paths] == [RUN_COLUMNS, CURVE_COLUMNS]
