"""Tests of the positive control's sections in the book, on synthetic records."""

import pytest

from cnnrepro.analysis.study import Study
from cnnrepro.records.outcome import Curves
from cnnrepro.report import overview
from tests.helpers.factories import make_curve, store_documents
from tests.helpers.html_text import extract_rows, extract_visible_text, make_seed_records


def make_study(results_directory, accuracies, profile="full"):
    curves = Curves(test=make_curve([391, 64_000], 91))
    records = make_seed_records(
        "resnet20", *accuracies, paper="resnet", profile=profile, validation=None, curves=curves
    )
    return Study(store_documents(results_directory, *records))


@pytest.mark.parametrize("smoke_accuracies", [(), (95,)])
def test_control_without_eligible_records_is_not_run_yet_and_shows_its_settings(tmp_path, smoke_accuracies):
    study = make_study(tmp_path, smoke_accuracies, "smoke")
    line, section = overview.positive_control_line(study), overview.positive_control_section(study)
    for text in map(extract_visible_text, (line, section)):
        assert "91.25%, has not been run yet," in text
        assert not any(word in text for word in ("reproduced", "measure", "therefore"))
    assert ["steps all arms", "64000", "§4.2"] in extract_rows(section)
    assert "Assumed: 8 settings" in extract_visible_text(section)


# With three seeds 0.1 apart, the interval's half-width is 4.303 × 0.1 / √3 = 0.248.
@pytest.mark.parametrize(
    ("accuracies", "measurement", "verdict", "conclusion"),
    [
        ((91.1, 91.2, 91.3), "91.20% (95% interval 90.95 to 91.45; 3 seeds)", "✓ reproduced", "therefore"),
        ((88.1, 88.2, 88.3), "88.20% (95% interval 87.95 to 88.45; 3 seeds)", "✗ not reproduced", "a fault"),
        ((91.5,), "91.50% (1 seed)", "? inconclusive", "do not decide"),
    ],
)
def test_control_shows_its_verdict_and_stays_out_of_the_tallies(tmp_path, accuracies, measurement, verdict, conclusion):
    study = make_study(tmp_path, accuracies)
    assert f"{measurement}: {verdict}" in extract_visible_text(overview.positive_control_line(study))
    text = extract_visible_text(overview.positive_control_section(study))
    assert all(expected in text for expected in (measurement, verdict, conclusion))
    assert ("therefore" in text) == (verdict == "✓ reproduced")
    assert overview.tallies(study) == overview.tallies(Study(tmp_path / "empty"))
    assert "resnet" not in overview.answer(study).markup
