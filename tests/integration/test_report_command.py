"""The output and the errors of `cnnrepro report`."""

import csv
import io
import json
import shutil
import subprocess
import sys

import pytest

from tests.helpers.command import run_cli
from tests.helpers.factories import make_record, make_run, store_documents

COLUMNS = (
    "paper claim kind unit claimed measured low high seeds profile verdict size_verdict flags reason "
    "statement headline caveat robustness"
)


@pytest.fixture
def results_directory(tmp_path):
    runs = (make_run("factorized-lenet", "lenet5", seed=seed) for seed in range(3))
    return store_documents(tmp_path / "结果 directory", *(make_record(run, 67.9 + run.seed / 10) for run in runs))


def parse_markdown_rows(text):
    header, _, *rows = (line[2:-2].split(" | ") for line in text.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


PARSERS = {
    "json": json.loads,
    "csv": lambda text: list(csv.DictReader(io.StringIO(text))),
    "markdown": parse_markdown_rows,
}


@pytest.mark.parametrize("output_format", PARSERS)
def test_report_prints_only_rows_to_stdout_and_its_source_to_stderr(results_directory, output_format):
    result = run_cli("report", "--results", results_directory, "--format", output_format)
    rows = PARSERS[output_format](result.stdout)
    assert (result.status, result.stderr) == (0, f"Reading the records in {results_directory}.\n")
    assert (len(rows), " ".join(rows[0]).replace("\\", "")) == (77, COLUMNS)
    assert (rows[0]["claim"], rows[0]["verdict"], rows[1]["verdict"]) == ("F1", "reproduced", "not run")
    assert float(rows[0]["high"]) == pytest.approx(68 + 4.303 * 0.1 / 3**0.5, abs=0.005)


def test_report_without_a_format_prints_a_table(results_directory, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    text = " ".join(run_cli("report", "--results", results_directory).stdout.split())
    assert "F1 LeNet-5 scores about 68% on CIFAR-10 68% 68% reproduced untested short F2" in text
    assert "Not run: multiscale-fusion, recurrent-conv, asymmetric-elm, pca-init." in text


def test_report_selects_papers_and_claims_and_gives_reasons_on_request(results_directory):
    def get_claim_ids(*selectors):
        result = run_cli("report", *selectors, "--results", results_directory, "--format", "json")
        return [row["claim"] for row in json.loads(result.stdout)]

    assert get_claim_ids("pca-init") == [f"P{number}" for number in range(1, 20)]
    assert get_claim_ids("p4", "resnet", "M5") == ["M5", "P4", "H1"]
    result = run_cli("report", "pca-int")
    assert (result.status, result.stdout, "Did you mean 'pca-init'" in result.stderr) == (1, "", True)
    assert "67.75 to 68.25" in run_cli("report", "F1", "--results", results_directory, "--reasons").stdout


def test_report_with_an_unknown_format_or_directory_is_rejected(results_directory):
    assert "Did you mean 'json'" in run_cli("report", "--results", results_directory, "--format", "jsn").stderr
    assert "no results directory" in run_cli("report", "--results", results_directory / "missing").stderr


def test_report_with_a_truncated_record_names_it_and_blocks_its_claims(results_directory):
    path = next(results_directory.glob("records/*/*"))
    path.write_bytes(path.read_bytes()[:500])
    result = run_cli("report", "F1", "--results", results_directory, "--format", "json")
    assert (result.status, f"{path} is truncated" in result.stderr) == (1, True)
    assert [(row["verdict"], row["flags"]) for row in json.loads(result.stdout)] == [("not run", ["damaged file"])]
    assert run_cli("compare", results_directory, "--against", results_directory).status == 1


def test_report_lists_superseded_records_and_ignored_entries(results_directory, tmp_path):
    superseded_path = next(results_directory.glob("records/*/lenet5-cpu-0-*"))
    store_documents(results_directory, make_record(make_run("factorized-lenet", "lenet5"), 68, minute=1, probe=[2]))
    shutil.copytree(
        store_documents(tmp_path / "other", make_record(make_run("factorized-lenet", "lenet5-1"))),
        results_directory / "other",
    )
    result = run_cli("report", "--results", results_directory)
    assert f"Not counted: {superseded_path} is superseded" in result.stderr
    assert "Ignored entries: other." in result.stderr


def test_report_names_the_seeds_above_a_deleted_one(results_directory):
    next(results_directory.glob("records/*/lenet5-cpu-1-*")).unlink()
    result = run_cli("report", "--results", results_directory, "--format", "json")
    assert (result.status, "lacks seed 1, so seed 2 is not counted" in result.stderr) == (0, True)
    assert json.loads(result.stdout)[0]["flags"] == ["short", "1 of 3 seeds", "seed gap"]


def test_report_names_a_key_with_two_outcomes(results_directory):
    store_documents(results_directory, make_record(make_run("factorized-lenet", "lenet5"), 43, minute=1))
    result = run_cli("report", "--results", results_directory)
    assert (result.status, "counts has 67.90%" in result.stderr, "has 43.00%" in result.stderr) == (0, True, True)


def test_report_and_compare_import_no_torch(results_directory):
    script = (
        "import sys; from cnnrepro.cli import app;"
        "app(['report', '--results', sys.argv[1]], standalone_mode=False);"
        "app(['compare', sys.argv[1], '--against', sys.argv[1]], standalone_mode=False);"
        "print('torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, results_directory], text=True)
    assert ("F1" in output, output.endswith("The rerun agrees.\nFalse\n")) == (True, True)
