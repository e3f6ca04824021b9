"""Test search, tables, figures and a chapter's top in Chromium, on a small book that is built once."""

import json

import pytest
from playwright.sync_api import expect

from cnnrepro.publishing import book_builder, book_sources
from tests.helpers.browser import collect_page_errors, list_broken_links, open_browser_page
from tests.helpers.tiny_book import NOTEBOOK_HEADER, write_book_sources
from tests.publishing.test_book_builder import parse_article

FRONT_PAGE = """# Front

[Evidence](../notebooks/pca_init.py)

| option | default | meaning |
|---|---|---|
| `an_identifier_that_is_wider_than_the_screen_of_a_phone(first, second)` | 191.2 | P40 and $x^2$ |
"""
CHAPTER = """# %%
from cnnrepro.report.rendering.markup import *

join_html()

# %%
render_tag("p", "The conclusion.")

# %% [markdown]
# ## All the claims

# %%
rows = [
    ("P10", "−0.013", "5 seeds", TableCell("both", 3, ["open", "sensitive"])),
    ("P2", "1,200", "3 seeds", TableCell("sensitive", 1)),
    ("P1", "", "3 seeds", TableCell("open", 2)),
    ("P3", "×9.5", "10 seeds", TableCell("open", 10)),
]
render_table(("Claim", "Gain", "From", "Robustness"), rows, filter_columns=["From", "Robustness"])

# %%
render_table("abc", [["1" * 35, "2" * 35, "3" * 35]])

# %%
svg = "PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHdpZHRoPSIzMHB0IiBoZWlnaHQ9IjE1cHQiLz4="
render_tag("img", src=f"data:image/svg+xml;base64,{svg}", alt="30 by 15 points")

# %% [markdown]
# ## The evidence

# %%
padding = [render_tag("p", "Text.")] * 60
claim = render_tag("div", "P4. It reaches 91.24%", id="claim-P4")
join_html(*padding, render_details("More", *padding, render_details("Working", claim, "Dropout <b>")), *padding)
"""
CHAPTER_URL = "notebooks/pca_init.html"


@pytest.fixture(scope="module")
def book_directory(tmp_path_factory):
    """The directory of the built book, whose `_config.yml` names a repository."""
    directory = tmp_path_factory.mktemp("book")
    pages = {"book/index.md": FRONT_PAGE, "notebooks/pca_init.py": NOTEBOOK_HEADER + CHAPTER}
    write_book_sources(directory, pages, repository={"url": "https://github.com/Owner/study"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(book_sources, "STUDY_DIRECTORY", directory)
        return book_builder.build_book(directory / "runs", directory / "html").parent


def test_search_opens_the_highlighted_match_over_http_and_from_the_file_system(book_directory):
    with open_browser_page(book_directory, 1280) as (page, errors):
        for root_url in ("", f"{book_directory.as_uri()}/"):
            page.goto(f"{root_url}book/index.html")
            page.locator(".search-button-field:visible").click()
            page.keyboard.type("dropout\n")
            expect(page.locator("#search-results li")).to_have_text(["A chapter › The evidenceDropout <b>"])
            page.locator("#search-results a").click()
            expect(page.locator("#the-evidence mark")).to_have_text("Dropout")
            expect(page.locator("#the-evidence mark")).to_be_in_viewport()
        for query, expected_results in {
            "p4": ["A chapter › Claim P4P4. It reaches 91.24%"],
            "91.2": ["A chapter › Claim P4P4. It reaches 91.24%"],
            "-0.013": ["A chapter › All the claimsP10 · Gain: −0.013 · From: 5 seeds · Robustness: both"],
            "render_table": [],
            "([": [],
        }.items():
            page.goto(f"search.html?q={query}")
            expect(page.get_by_role("status")).to_contain_text(f": {len(expected_results)}.")
            expect(page.locator("#search-results li")).to_have_text(expected_results)
    assert errors == []


def test_links_open_enclosing_details_and_close_the_drawer(book_directory):
    with open_browser_page(book_directory, 390) as (page, errors):
        page.goto(f"{CHAPTER_URL}#claim-P4")
        expect(page.locator("#claim-P4")).to_be_in_viewport()
        page.locator(".secondary-toggle:visible").click()
        page.locator("dialog[open]").get_by_text("All the claims").click()
        expect(page.locator("dialog[open]")).to_have_count(0)
        expect(page.locator("#all-the-claims h2")).to_be_in_viewport()
    assert errors == []


def test_table_filters_and_sorts(book_directory):
    with open_browser_page(book_directory, 1280) as (page, errors):
        page.goto(CHAPTER_URL)
        claims = page.locator(".filterable tbody tr:visible td:first-child")
        for label, expected_claims in (
            ("Claim", ["P1", "P2", "P3", "P10"]),
            ("Gain", ["P10", "P3", "P2", "P1"]),
            ("Gain", ["P2", "P3", "P10", "P1"]),
        ):
            page.get_by_role("button", name=label, exact=True).click()
            expect(claims).to_have_text(expected_claims)
        page.get_by_role("button", name="Robustness").press("Enter")
        expect(claims).to_have_text(["P2", "P1", "P10", "P3"])
        expect(page.locator("th[aria-sort]")).to_have_text("Robustness")
        page.get_by_role("combobox", name="Robustness").select_option("sensitive")
        expect(claims).to_have_text(["P2", "P10"])
        page.get_by_label("Filter the rows").fill("p1 -0.01")
        expect(claims).to_have_text(["P10"])
        expect(page.locator(".table-controls output")).to_have_text("1 of 4")
    assert errors == []


def test_table_is_complete_and_stacks_without_javascript(book_directory):
    with open_browser_page(book_directory, 390, java_script_enabled=False) as (page, _):
        page.goto(CHAPTER_URL)
        expect(page.locator(".filterable tbody tr:visible")).to_have_count(4)
        expect(page.locator(".filterable thead")).to_be_hidden()
        page.set_viewport_size({"width": 1280, "height": 800})
        expect(page.locator(".filterable thead")).to_be_visible()


@pytest.mark.parametrize("width", [390, 620, 1280])
def test_no_table_scrolls(book_directory, width):
    assert collect_page_errors(book_directory, width, "light") == []


def test_chapter_opens_with_conclusion_then_actions_then_code(book_directory):
    chapter = parse_article(book_directory / CHAPTER_URL)
    assert " ".join(chapter.text.split()).startswith(
        "A chapter# The conclusion. Download the notebook · Open in Colab · Open in Binder · Rerun this paper on a "
        'GPU:cnnrepro run pca-init --profile full --device cuda code hide code profile = "smoke"'
    )
    assert [link["href"] for link in chapter.select(".chapter-actions a")] == [
        "pca_init.ipynb",
        "https://colab.research.google.com/github/Owner/study/blob/notebooks/notebooks/pca_init.ipynb",
        "https://mybinder.org/v2/gh/Owner/study/notebooks?urlpath=lab/tree/notebooks/pca_init.ipynb",
    ]
    install_cell = json.loads((book_directory / "notebooks/pca_init.ipynb").read_bytes())["cells"][1]
    assert "git+https://github.com/Owner/study@notebooks" in "".join(install_cell["source"])
    assert list_broken_links(book_directory) == []


def test_figure_is_a_lazy_file_with_its_size(book_directory):
    (image,) = parse_article(book_directory / CHAPTER_URL).select("img")
    assert (image["loading"], image["width"], image["height"], image["alt"]) == ("lazy", "40", "20", "30 by 15 points")
    assert (book_directory / "notebooks" / image["src"]).read_bytes().startswith(b"<svg")


def test_tidy_tables_are_downloads(book_directory):
    for name in ("runs.csv", "curves.csv"):
        assert "seed" in (book_directory / "book" / name).read_text(encoding="utf-8")
