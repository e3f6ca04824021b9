"""Tests of sentences that are filled in from the records and guarded by verdicts."""

import pytest

from cnnrepro.errors import StudyError
from cnnrepro.report import claims, prose
from cnnrepro.report.prose import Guarded
from tests.helpers.html_text import extract_rows, extract_visible_text, parse_html
from tests.helpers.variant_papers import open_test_chapter, store_accuracies


@pytest.fixture(scope="module")
def chapter(tmp_path_factory):
    """X1 is not reproduced at 80% and holds under "flipped". X2 is a gain of −2, and "fast" has only one seed."""
    accuracies = {"new": (80, 80, 80), "old": (82, 82, 82), "new-flipped": (91, 92, 93), "new-fast": (70,)}
    return open_test_chapter(store_accuracies(tmp_path_factory.mktemp("prose"), accuracies, "full"))


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{X1} against {X1.claimed}", "80% against 90%"),
        ("{X2}, or {X2.magnitude} less", "−2.00 points, or 2.00 points less"),
        ("{X1[flipped].details}", "92% (95% interval 89.52 to 94.48; 3 seeds)"),  # t = 4.303, standard error 1/√3
        ("{accuracy[old]}", "82%"),
        ("One seed: {X1[fast]}", ""),
        ("No run: {X1[leaky]}", ""),
        ("One seed: {accuracy[new-fast]}", ""),
    ],
)
def test_template_is_filled_in_or_omitted_without_three_seeds(chapter, template, expected):
    assert extract_visible_text(prose.render_paragraph(chapter, template)) == expected


@pytest.mark.parametrize(
    ("conditions", "is_shown"),
    [
        ("X1=not_reproduced X1.robustness=sensitive", True),
        ("X1.robustness=robust|untested", False),
        ("X1[flipped]=holds", True),
        ("X1[flipped]=fails|open", False),
        ("X1[leaky]=holds|fails|open", False),
        ("X1[leaky]=too_few X1[fast]=too_few", True),
    ],
)
def test_guarded_sentence_appears_only_if_its_conditions_are_met(chapter, conditions, is_shown):
    text = extract_visible_text(prose.render_paragraph(chapter, "Always.", Guarded(conditions, "Guarded.")))
    assert text == ("Always. Guarded." if is_shown else "Always.")


@pytest.mark.parametrize(
    "sentence", ["{X1[fliped]}", Guarded("X1.robustness=sensitiv", "So."), Guarded("X1=exceeded", "{accuracy[nwe]}")]
)
def test_misspelt_name_raises_with_a_suggestion(chapter, sentence):
    with pytest.raises(StudyError, match="Did you mean"):
        prose.render_paragraph(chapter, sentence)


def test_claim_ids_become_links_and_markup_stays_text(chapter):
    page = parse_html(prose.render_paragraph(chapter, "See <b>X1</b>, not X12."))
    assert [link["href"] for link in page.select("a")] == ["#claim-X1"]
    assert page.text == "See <b>X1</b>, not X12."


def test_opening_has_conclusion_then_headline_claims_and_key_to_their_labels(chapter):
    opening = claims.render_opening(chapter, "We measure {X1}.")
    page = parse_html(opening)
    assert page.p.text == "We measure 80%."
    assert [row[0].split()[0] for row in extract_rows(opening)[1:]] == ["X1", "X2"]
    terms = {term.text for term in page.select("dt")}
    assert {"✗ not reproduced", "claimed size", "sensitive", "k of n seeds"} <= terms
    assert terms.isdisjoint({"✓ reproduced", "short", "confounded"})
