"""What-ifs in a chapter and in `cnnrepro report`."""

from cnnrepro.report import claims, scores
from cnnrepro.report.chapter import open_chapter
from tests.helpers.command import run_cli
from tests.helpers.factories import make_arm_records, store_documents
from tests.helpers.html_text import extract_rows, extract_visible_text, parse_html
from tests.helpers.variant_papers import PAPER, open_test_chapter, store_accuracies


def test_directory_of_only_changed_runs_is_shown_beside_the_published_records(tmp_path, monkeypatch):
    published_directory, results_directory = tmp_path / "published", tmp_path / "runs"
    monkeypatch.setattr("cnnrepro.analysis.what_ifs.PUBLISHED_RESULTS_DIRECTORY", published_directory)
    store_documents(published_directory, *make_arm_records("lenet5", [70] * 3), *make_arm_records("lenet5-1", [85] * 3))
    store_documents(
        results_directory,
        *make_arm_records("lenet5", [20], "smoke"),
        *make_arm_records("lenet5", [68] * 3, overrides={"l1_share": 0.5}),
    )
    chapter = open_chapter("factorized-lenet", results_dir=results_directory)
    summary = claims.summary(chapter)
    rows = [(row[0][:2], row[1], row[2].split()[0], row[4]) for row in extract_rows(summary)[1:5]]
    assert rows == [
        ("F1", "Published", "70%", "↑ exceeded short"),
        ("F1", "What-if: l1_share=0.5", "68%", "✓ reproduced short"),
        ("F4", "Published", "+15.00", "✓ reproduced claimed size: reproduced; short"),
        (
            "F4",
            "What-if: l1_share=0.5; lenet5-1 as published",
            "+17.00",
            "✓ reproduced claimed size: reproduced; short",
        ),
    ]
    alt_text = parse_html(summary).select("#what-ifs img")[0]["alt"]
    assert ("published ends at" in alt_text, "changed: l1_share=0.5 ends at" in alt_text) == (True, True)
    assert "What-if (l1_share=0.5): 68%" in extract_visible_text(claims.evidence(chapter, "F1"))
    assert "Not shown" not in extract_visible_text(scores.table(chapter))
    stderr = run_cli("report", "--results", results_directory).stderr
    assert "What-if factorized-lenet F1 (l1_share=0.5): 68% (" in stderr
    assert "  Published: 70% (" in stderr


def test_extra_seeds_of_a_users_paper_are_shown_beside_its_verdict(tmp_path):
    summary = claims.summary(open_test_chapter(store_accuracies(tmp_path, {"new": (90, 90, 90, 50)})))
    assert [(row[1], row[2].split(",")[0][-7:], row[3]) for row in extract_rows(summary)[1:3]] == [
        ("As declared", "3 seeds", "cpu"),
        ("What-if: extra seeds", "4 seeds", "cpu"),
    ]


def test_diverged_changed_runs_are_displayed(tmp_path):
    store_documents(tmp_path, *make_arm_records("new", [0] * 3, paper=PAPER, overrides={"flip": True}, diverged=True))
    assert "diverged (3 of 3)" in extract_visible_text(claims.summary(open_test_chapter(tmp_path)))
