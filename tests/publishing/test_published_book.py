"""Test the book of the published records, which is built once for all tests."""

import csv
import json
import os
import shutil
import subprocess
import sys

import jupytext
import nbformat
import pytest
from filelock import FileLock
from playwright.sync_api import expect

from cnnrepro.analysis.study import Study
from cnnrepro.papers.registry import PAPER_NAMES, get_notebook_path
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY, STUDY_DIRECTORY
from cnnrepro.publishing.book_builder import build_book
from cnnrepro.publishing.chapter_batch import list_code_cells
from tests.helpers.browser import collect_page_errors, list_broken_links, list_pages, open_browser_page


@pytest.fixture(scope="module")
def book_directory(tmp_path_factory):
    """The directory of the built book."""
    base = tmp_path_factory.getbasetemp()
    # All xdist workers share one build.
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "published-book"
    with FileLock(f"{directory}.lock"):
        if not (directory / "index.html").exists():
            build_book(PUBLISHED_RESULTS_DIRECTORY, directory)
    return directory


def download_text(page, link):
    """Click the link with the text `link`, and return the text of the downloaded file."""
    with page.expect_download() as download_info:
        page.get_by_role("link", name=link, exact=True).click()
    return download_info.value.path().read_text(encoding="utf-8")


def test_every_source_has_page_and_no_link_is_broken(book_directory):
    sources = [*STUDY_DIRECTORY.glob("book/**/*.md"), *STUDY_DIRECTORY.glob("notebooks/*.py")]
    assert list_pages(book_directory) == sorted(
        book_directory / path.relative_to(STUDY_DIRECTORY).with_suffix(".html") for path in sources
    )
    assert list_broken_links(book_directory) == []


@pytest.mark.parametrize(("width", "scheme"), [(390, "dark"), (620, "light"), (1280, "light")])
def test_every_page_opens_without_errors(book_directory, width, scheme):
    errors = collect_page_errors(book_directory, width, scheme)
    assert not errors, "\n".join(errors)


def test_navigation_at_phone_width_opens_chapter_with_collapsed_code(book_directory):
    with open_browser_page(book_directory, 375) as (page, errors):
        page.goto("index.html")
        page.wait_for_url("**/book/index.html")
        link = page.locator(".bd-docs-nav").get_by_text("Multi-scale fusion")
        expect(link).not_to_be_in_viewport()
        page.locator(".bd-header-article .primary-toggle").click()
        expect(link).to_be_in_viewport()
        link.click()
        page.wait_for_url("**/multiscale_fusion.html")
        expect(page.locator(".cell_input:visible")).to_have_count(0)
        page.locator("details.hide > summary").first.click()
        expect(page.locator(".cell_input:visible")).to_contain_text("profile = None")
    assert errors == []


@pytest.mark.parametrize(("query", "claim"), [("P4", "P4"), ("91.2", "F3")])
def test_search_lists_the_claim_first(book_directory, query, claim):
    with open_browser_page(book_directory, 1440) as (page, errors):
        page.goto(f"search.html?q={query}")
        page.locator("#search-results a").first.click()
        expect(page.locator(f"#claim-{claim} mark").first).to_be_in_viewport()
    assert errors == []


def test_visible_word_counts_are_within_their_limits(book_directory):
    limits = {f"notebooks/{get_notebook_path(paper).stem}": 1800 for paper in PAPER_NAMES}
    with open_browser_page(book_directory, 1280) as (page, _):
        for name, limit in (limits | {"book/discussion": 1200, "book/method": 1500}).items():
            page.goto(f"{name}.html")
            assert 500 < len(page.locator("article.bd-article").inner_text().split()) <= limit, name


def test_link_to_a_claim_opens_its_appendix_section_with_its_caveat_and_ablation(book_directory):
    with open_browser_page(book_directory, 1280) as (page, _):
        page.goto("notebooks/multiscale_fusion.html")
        evidence = page.locator("#claim-M5")
        expect(evidence).to_be_hidden()
        page.get_by_role("link", name="M5", exact=True).first.click()
        expect(evidence).to_be_in_viewport()
        expect(evidence).to_contain_text("has no batch normalisation")
        expect(evidence).to_contain_text("nearly equal size")


def test_chapter_pages_embed_no_image(book_directory):
    for path in (book_directory / "notebooks").glob("*.html"):
        assert "data:image/" not in path.read_text(encoding="utf-8")
        assert path.stat().st_size < 400_000


def test_downloaded_notebook_runs_under_papermill_outside_the_checkout(book_directory, tmp_path):
    shutil.copy(book_directory / "notebooks/asymmetric_elm.ipynb", tmp_path)
    command = [sys.executable, "-m", "papermill", "asymmetric_elm.ipynb", "out.ipynb", "--no-progress-bar"]
    subprocess.run(command, cwd=tmp_path, check=True)
    cells = nbformat.read(tmp_path / "out.ipynb", as_version=4).cells
    assert any("image/svg+xml" in output.get("data", ()) for cell in cells for output in cell.get("outputs", ()))
    assert not any("](../" in cell.source for cell in cells)


def test_downloads_match_claims_and_notebook_sources(book_directory):
    verdicts = [(result.claim.id, result.verdict) for result in Study(PUBLISHED_RESULTS_DIRECTORY).list_results()]
    with open_browser_page(book_directory, 1440) as (page, _):
        page.goto("book/claims.html")
        expect(page.locator("tbody tr")).to_have_count(77)
        for rows in (csv.DictReader(download_text(page, "CSV").splitlines()), json.loads(download_text(page, "JSON"))):
            assert [(row["claim"], row["verdict"]) for row in rows] == verdicts
        for source in map(get_notebook_path, PAPER_NAMES):
            page.goto(f"notebooks/{source.stem}.html")
            notebook = nbformat.reads(download_text(page, "Download the notebook"), as_version=4)
            expected_sources = [cell.source for cell in list_code_cells(jupytext.read(source))]
            assert [cell.source for cell in list_code_cells(notebook)] == expected_sources
            assert notebook.metadata.kernelspec.name == "python3"
