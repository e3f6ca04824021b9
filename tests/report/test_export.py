"""Tests of the claim export as JSON, CSV and Markdown."""

import csv
import io
import json
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from cnnrepro.analysis.study import Study
from cnnrepro.report.export import format_csv, format_json, format_markdown
from tests.helpers.factories import make_classes, make_record, make_run, store_documents

HEADER = (
    "paper,claim,kind,unit,claimed,measured,low,high,seeds,profile,verdict,size_verdict,flags,reason,"
    "statement,headline,caveat,robustness"
)
UNTESTED = "untested: No variant has been fully trained with three seeds."


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    results_directory = tmp_path_factory.mktemp("results")
    for seed in range(3):
        for arm, error_count in {"lenet5": 0, "lenet5-1": 50}.items():
            predictions = make_classes("cifar10")  # no image is an error twice, so the images add no variance
            predictions[50 * seed : 50 * seed + error_count] = 10
            record = make_record(make_run("factorized-lenet", arm, seed=seed), predictions=predictions)
            store_documents(results_directory, record)
    return Study(results_directory).list_results()


def test_json_export_has_one_object_per_claim_with_all_columns(results):
    rows = json.loads(format_json(results))
    assert [",".join(row) for row in rows] == [HEADER] * 77
    assert list(rows[3].values())[:13] == [
        *("factorized-lenet", "F4", "better", "points", 20.9, -0.5, -0.5, -0.5),
        *(3, "cpu", "inconclusive", "inconclusive", ["short", "small"]),
    ]
    assert list(rows[2].values())[4:13] == [91.2, None, None, None, 0, None, "not run", None, []]
    assert list(rows[3].values())[14:] == ["LeNet-5_1 beats LeNet-5", False, "", UNTESTED]


def test_csv_export_does_not_escape_negative_numbers(results):
    lines = format_csv(results).splitlines()
    assert (lines[0], len(lines)) == (HEADER, 78)
    assert lines[3].startswith("factorized-lenet,F3,reaches,%,91.2,,,,0,,not run,,,Needs")
    assert ',20.9,-0.5,-0.5,-0.5,3,cpu,inconclusive,inconclusive,"short, small",' in lines[4]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r\n=1"])
def test_csv_export_escapes_formulas(results, name):
    (row,) = csv.DictReader(io.StringIO(format_csv([replace(results[0], paper=name)])))
    assert row["paper"] == "'" + name.strip()


def test_markdown_export_escapes_markup(results):
    name = r"a|b <i>c</i> *d* [e](f) `g` &amp; \|"
    text = format_markdown([replace(results[0], paper=f"{name}\nh"), *results[1:]])
    cells = [token.children for token in MarkdownIt().enable("table").parse(text) if token.type == "inline"]
    assert len(cells) == 78 * 18
    assert ",".join(cell[0].content for cell in cells[:18]) == HEADER
    assert [(token.type, token.content) for token in cells[18]] == [("text", f"{name} h")]
