"""Tests of the tables and notes of the recurrent-conv chapter."""

import math

import pytest

from cnnrepro.reproductions.recurrent_conv import figures
from cnnrepro.training.online_search import compute_min_searched_learning_rate
from tests.helpers.factories import store_documents
from tests.helpers.html_text import extract_visible_text, make_seed_records, open_stored_chapter
from tests.helpers.report_records import replace_curves


def test_min_searched_learning_rate_equals_six_golden_section_steps():
    assert compute_min_searched_learning_rate() == pytest.approx(1e-3 * 1000 ** (((math.sqrt(5) - 1) / 2) ** 6))


@pytest.mark.parametrize(("epochs_at_minimum", "has_warning"), [(16, True), (15, False)])
def test_min_learning_rate_note_warns_if_most_epochs_use_minimum(tmp_path, epochs_at_minimum, has_warning):
    (record,) = make_seed_records("cifar-search", 60, paper="recurrent-conv")
    learning_rates = [0.00147] * epochs_at_minimum + [0.0019] * (30 - epochs_at_minimum)
    store_documents(
        tmp_path,
        replace_curves(
            record, epochs=record.outcome.curves.epochs.model_copy(update={"learning_rate": learning_rates})
        ),
    )
    text = extract_visible_text(
        figures.render_min_learning_rate_note(
            open_stored_chapter(tmp_path, "recurrent-conv"), ["cifar-search"], "Beware."
        )
    )
    assert f"in {epochs_at_minimum} of 30 epochs" in text
    assert text.endswith("Beware.") == has_warning


@pytest.mark.parametrize(
    ("zero_penalty_epochs", "expected"), [(16, "to zero in 16 of 30 epochs of cifar-search."), (15, "")]
)
def test_zero_penalty_note_appears_if_most_epochs_have_zero_penalty(tmp_path, zero_penalty_epochs, expected):
    (record,) = make_seed_records("cifar-search", 60, paper="recurrent-conv")
    penalties = [0.0] * zero_penalty_epochs + [0.5] * (30 - zero_penalty_epochs)
    store_documents(
        tmp_path, replace_curves(record, epochs=record.outcome.curves.epochs.model_copy(update={"penalty": penalties}))
    )
    text = extract_visible_text(
        figures.render_zero_penalty_note(
            open_stored_chapter(tmp_path, "recurrent-conv"), "cifar-search", "mnist-search"
        )
    )
    assert expected in text if expected else not text
