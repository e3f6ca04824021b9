"""Tests of the generated sections of the book's Markdown pages."""

import pytest

from cnnrepro.analysis.study import Study
from cnnrepro.papers.registry import PAPER_NAMES, get_paper
from cnnrepro.report import claims, export, overview, readme
from cnnrepro.report.rendering import strip_plots
from tests.helpers.factories import store_documents
from tests.helpers.html_text import extract_rows, extract_visible_text, make_seed_records, parse_html
from tests.helpers.variant_papers import extract_text, open_test_chapter, store_accuracies


@pytest.mark.parametrize(
    ("accuracies", "label", "finding"),
    [
        ((91, 91, 91), "sensitive", "“new-flipped” gives 91% (91 to 91; 3 seeds)."),
        ((87, 88, 89), "open", "“new-flipped” gives 88% (85.52 to 90.48; 3 seeds)."),
        ((80, 80, 80), "untested", "The one fully trained variant gives 80%."),
        ((95, 95), "untested", ""),
    ],
)
def test_robustness_and_its_number_accompany_the_verdict(tmp_path, accuracies, label, finding):
    store_accuracies(store_accuracies(tmp_path, {"new": (80, 80, 80)}, "full"), {"new-flipped": accuracies})
    chapter = open_test_chapter(tmp_path)
    pages = (overview.papers(chapter.study), overview.all_claims(chapter.study), claims.evidence(chapter, "X1"))
    exports = (export.format_csv(chapter.study.list_results()), readme.format_results_block(chapter.study))
    for text in (*map(extract_text, pages), *exports):
        assert (label in text, (finding or "No variant has been fully") in text) == (True, True)
    (strip, _) = strip_plots.build_claim_strips(chapter.study.list_results())
    assert strip.best_variant == (accuracies[1] if finding else None)


@pytest.mark.parametrize(("cpu_accuracy", "is_mentioned"), [(92, True), (80, False)])
def test_sensitive_finding_says_when_its_profile_alone_crosses_the_target(tmp_path, cpu_accuracy, is_mentioned):
    store_accuracies(tmp_path, {"new": (80, 80, 80)}, "full")
    store_accuracies(tmp_path, {"new": (cpu_accuracy,) * 3, "new-flipped": (91, 91, 91)})
    text = export.format_csv(open_test_chapter(tmp_path).study.list_results())
    assert "sensitive" in text
    assert (f"main experiment gives {cpu_accuracy}%." in text) == is_mentioned


def test_front_page_includes_headline_caveat(tmp_path):
    assert "The paper may mean training accuracy" in extract_visible_text(overview.papers(Study(tmp_path)))


def test_front_page_has_headline_rows_and_key_to_the_labels_in_use(tmp_path):
    store_documents(tmp_path, *make_seed_records("lenet5", 70, 70, 70), *make_seed_records("lenet5-2", 80, 80, 80))
    page = overview.papers(Study(tmp_path))
    assert extract_rows(page)[2][1:3] == ["23 points", "+10.00 points +9.88 to +10.12 3 seeds, shortened to 20 epochs"]
    terms = [term.text for term in parse_html(page).select("dt")]
    assert terms == ["✓ reproduced", "↓ not reached", "– not run", "claimed size", "short", "untested"]


def test_front_page_warns_of_records_of_undeclared_papers(tmp_path):
    store_documents(tmp_path, *make_seed_records("corel-he", 70, paper="pca-init"))
    assert "Left out: the records of pca-init." in extract_visible_text(
        overview.answer(Study(tmp_path, [get_paper(PAPER_NAMES[0])]))
    )


def test_claims_table_row_has_claimed_measured_sample_size_and_verdict(lenet_chapter):
    """The paired gains are 1, 2 and 3."""
    assert extract_rows(overview.claims(lenet_chapter.study, "factorized-lenet", "F4"))[1] == [
        *("F4 Pairs of 3×3 kernels (LeNet-5_1) beat LeNet-5", "20.9 points"),
        "+2.00 points −0.48 to +4.48 3 seeds, shortened to 20 epochs",
        "? inconclusive claimed size: inconclusive; short",
        "untested No variant has been fully trained with three seeds.",
    ]


def test_pattern_counts_every_tallied_claim_once(tmp_path):
    study = Study(tmp_path)
    claim_counts = [int(row[1]) for row in extract_rows(overview.pattern(study))[1:] if not row[0].startswith("…")]
    assert sum(claim_counts) == len(study.list_results()) - 2
    assert "These counts omit F12 (by construction) and F13 (by construction)." in extract_text(overview.tallies(study))


def test_sensitive_finding_quotes_a_variant_inside_a_two_sided_target(tmp_path):
    for arm, accuracy in (("baseline", 75), ("baseline-augmented", 80), ("baseline-equal-size", 90)):
        store_documents(tmp_path, *make_seed_records(arm, *[accuracy] * 3, paper="multiscale-fusion"))
    finding = extract_rows(overview.claims(Study(tmp_path), "multiscale-fusion", "M3"))[1][-1]
    assert finding.startswith("sensitive The variant “Crops and flips” gives 80%")


@pytest.mark.parametrize(("arm", "side"), [("fusion-wide", "proposed method"), ("baseline-equal-size", "baseline")])
def test_finding_names_the_side_that_a_one_sided_variant_changes(tmp_path, arm, side):
    for name, accuracy in (("fusion", 83), ("baseline", 75), (arm, 70 if arm == "fusion-wide" else 90)):
        store_documents(tmp_path, *make_seed_records(name, *[accuracy] * 3, paper="multiscale-fusion"))
    finding = extract_rows(overview.claims(Study(tmp_path), "multiscale-fusion", "M5"))[1][-1]
    assert f"applied to the {side} only, the comparison gives −" in finding


def test_finding_names_the_changed_dataset_in_a_comparison_of_datasets(tmp_path):
    for arm, accuracy in (("cifar-pca", 75), ("corel-pca", 65), ("corel-pca-random-split", 75)):
        store_documents(tmp_path, *make_seed_records(arm, *[accuracy] * 3, paper="pca-init"))
    finding = extract_rows(overview.claims(Study(tmp_path), "pca-init", "P15"))[1][-1]
    assert "applied to Corel-1000 only" in finding
