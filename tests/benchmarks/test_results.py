"""Tests of the benchmarks' results file, and of the blocks that are generated from it."""

import pytest

from benchmarks.docs import BLOCK_PATTERN, DOCUMENT_PATHS, replace_blocks
from benchmarks.results import Measurement, Provenance, load_results, save_rows
from cnnrepro.paths import STUDY_DIRECTORY

OLD = Provenance(hardware="Old CPU", versions={"torch": "2.9"})
NEW = Provenance(hardware="New CPU", versions={"torch": "2.16"}, date="2027-01-01", commit="abc")


@pytest.mark.parametrize("path", DOCUMENT_PATHS, ids=str)
def test_committed_blocks_are_current(path):
    text = (STUDY_DIRECTORY / path).read_text(encoding="utf-8")
    assert len(BLOCK_PATTERN.findall(text)) == text.count("<!-- benchmark") > 0
    assert text == replace_blocks(text, load_results()), "Run `python -m benchmarks docs`."


def test_save_rows_replaces_only_its_rows_and_keeps_the_provenance_of_others(tmp_path):
    path = tmp_path / "results.json"
    for section_name in ("training/gpu", "training/cpu-float32"):
        save_rows(section_name, OLD, {"a": {"ratio": 1}, "b": {"ratio": 2}}, path)
    save_rows("training/gpu", NEW, {"a": {"ratio": 3.5}}, path)
    assert load_results(path) == {
        "training/gpu": [
            Measurement(provenance=OLD, rows={"b": {"ratio": 2}}),
            Measurement(provenance=NEW, rows={"a": {"ratio": 3.5}}),
        ],
        "training/cpu-float32": [Measurement(provenance=OLD, rows={"a": {"ratio": 1}, "b": {"ratio": 2}})],
    }
    save_rows("training/gpu", NEW, {"b": {"ratio": 4}}, path)
    expected_rows = {"a": {"ratio": 3.5}, "b": {"ratio": 4}}
    assert load_results(path)["training/gpu"] == [Measurement(provenance=NEW, rows=expected_rows)]


def test_section_block_has_table_and_provenance_and_preserves_prose():
    results = {"interfaces/gpu": [Measurement(provenance=NEW, rows={"a": {"s": 1}, "b": {"s": 2.5, "GB": "n/a"}})]}
    text = "Before.\n<!-- benchmark interfaces/gpu -->\nstale\n<!-- end benchmark -->\nAfter.\n"
    assert replace_blocks(text, results) == text.replace(
        "stale",
        "\n|  | s | GB |\n| --- | --: | --: |\n| a | 1 |  |\n| b | 2.5 | n/a |\n\n"
        "Measured on 2027-01-01 at commit `abc`: New CPU, torch 2.16.\n",
    )


def test_headline_averages_only_the_papers():
    ratios = {"pca-init": 2, "recurrent-conv": 8, "resnet": 1.5, "factorized-lenet, against Keras": 1.2}
    rows = {label: {"ratio": ratio} for label, ratio in ratios.items()}
    results = {"training/cpu-float32": [Measurement(provenance=NEW, rows=rows)]}
    headline = replace_blocks("<!-- benchmark headline -->\n<!-- end benchmark -->", results)
    assert "**4.0** times as fast as the usual script (the geometric mean of 2 papers; the least is 2.0)" in headline
    assert "For ResNet-20, the ratio is 1.5. Against Keras on `factorized-lenet`, it is 1.2." in headline
