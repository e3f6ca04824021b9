"""Tests of the tables and notes of the pca-init chapter."""

import numpy as np

from cnnrepro.reproductions.pca_init import figures
from tests.helpers.factories import make_figure_data, store_documents
from tests.helpers.html_text import extract_visible_text, open_stored_chapter
from tests.helpers.variant_papers import extract_text


def test_truncation_note_reports_expected_cosine_and_norm_ratio(tmp_path):
    kernels = np.array([[[3, 4], [0, 5]], [[1, 0], [0, 1]], [[10, 0], [6, 8]]])  # cosines 0.6 and 1; norms 5 and 10
    store_documents(
        tmp_path,
        make_figure_data(
            "pca-init", "kernels", {"starts": np.array(figures.COMPARED_INITIALISATIONS), "kernels": kernels}
        ),
    )
    text = extract_visible_text(figures.render_truncation_note(open_stored_chapter(tmp_path, "pca-init")))
    assert "cosine similarity of 0.80" in text
    assert "0.50 times the norm" in text


def test_error_bound_table_has_expected_row():
    assert "A 0.010 1.44% 14.4%" in extract_text(figures.render_error_bound_table({"A": 0.01}, 10))


def test_baseline_difference_table_has_expected_rows():
    baselines = {"Gaussian": (2.0, 8.5, 4.0), "He": (3.1, 3.0, 0.6)}
    table = figures.render_baseline_difference_table(0.5, baselines, ("A", "B"))
    assert "Gaussian 4.0 7.0 ✗ 6.0 ✗ He 0.6 0.4 ✗ 0.6 ✓" in extract_text(table)
