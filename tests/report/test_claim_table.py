"""Tests of the terminal table of claims."""

import re
from dataclasses import replace

import pytest
from rich.cells import cell_len

from cnnrepro.analysis.claims import LOG_RATIO
from cnnrepro.analysis.study import Study
from cnnrepro.report.claim_table import ClaimTable
from cnnrepro.report.terminal import print_renderables
from tests.helpers.variant_papers import PAPER, store_accuracies


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    accuracies = {"new": (79, 80, 81), "old": (59, 60, 61), "new-flipped": (91, 92, 93), "old-flipped": (69, 70, 71)}
    return Study(store_accuracies(tmp_path_factory.mktemp("results"), accuracies, "full"), [PAPER]).list_results()


@pytest.fixture
def print_table(capsys, monkeypatch):
    """A function that returns the output for a `ClaimTable` at a terminal width."""

    def get_output(results, width, **options):
        monkeypatch.setenv("COLUMNS", str(width))
        print_renderables([ClaimTable(results, **options)])
        return capsys.readouterr().out

    return get_output


def collapse_lines(output):
    return [" ".join(line.split()) for line in output.splitlines()]


def test_headline_claims_come_first(results, print_table):
    assert re.findall(r"^X\d", print_table(results[::-1], 80), re.MULTILINE) == ["X2", "X1", "X4", "X3"]


def test_row_has_statement_values_verdict_and_robustness_with_its_number(results, print_table):
    lines = collapse_lines(print_table(results, 120))
    index = lines.index("X1 New reaches 90% 90% 80% not reproduced sensitive")
    assert "“new-flipped” gives 92% (89.52 to 94.48; 3 seeds" in lines[index + 2]
    index = lines.index("X3 Old is about 60% 60% 60% inconclusive sensitive")
    assert lines[index + 1] == "3 of 10 seeds; a variant gives 70%"


def test_narrow_table_gives_the_claimed_value_unless_the_statement_has_it(results, print_table):
    output = print_table(results, 70)
    assert re.findall(r"claimed \d[^;]*", output) == ["claimed 10 points"]


@pytest.mark.parametrize(("measured", "unit", "expected"), [(0.4768, LOG_RATIO, "×1.61"), (-2.507, "points", "-2.51")])
def test_values_are_in_the_units_of_the_book(results, print_table, measured, unit, expected):
    result = results[1]
    claim = replace(result.claim, measure=replace(result.claim.measure, unit=unit))
    result = replace(result, claim=claim, evidence=replace(result.evidence, measured=measured))
    assert f" {expected} " in print_table([result], 120)


def test_reasons_are_printed_only_on_request(results, print_table):
    for text in ("77.52 to 82.48", "lies outside the target"):
        assert text not in print_table(results, 200)
        assert text in print_table(results, 200, show_reasons=True)


@pytest.mark.parametrize("width", [70, 80, 100, 120, 200])
def test_long_statement_with_markup_is_wrapped_and_printed_literally(results, print_table, width):
    words = ["[/bold]", ":smile:", "卷积神经网络", *(f"word{number}" for number in range(40))]
    result = replace(results[0], claim=replace(results[0].claim, statement=" ".join(words), caveat="[red]"))
    output = print_table([result, *results[1:]], width, show_reasons=True)
    assert {*words, "[red]"} <= set(output.split())
    assert all(cell_len(line) <= width and line == line.rstrip() for line in output.splitlines())
    assert "\x1b" not in output
