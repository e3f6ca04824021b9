"""Tests of the escaping of CSV text for spreadsheets."""

import pytest

from cnnrepro.report.spreadsheet import escape_spreadsheet_text

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r\n=1"]
CONVERTIBLE_TEXTS = ["12e45678", "1e-3", "007", "0.10", "1-2", "3/4", "12:30", "50%", "(8)", "sep-3", "1 March", "TRUE"]


@pytest.mark.parametrize("text", FORMULAS + CONVERTIBLE_TEXTS)
def test_text_that_a_spreadsheet_would_convert_gets_an_apostrophe(text):
    assert escape_spreadsheet_text(text) == f"'{text.strip()}"


@pytest.mark.parametrize("text", ["", "%", "lenet5-1", "separable-3", "decay-1", "e5", "[8, 16]", "{}", "3×3 kernels"])
def test_other_text_is_unchanged(text):
    assert escape_spreadsheet_text(text) == text
