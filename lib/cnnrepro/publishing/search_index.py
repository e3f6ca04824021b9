"""Build the index that book/static/search.js searches: the text of each section and claim, as separate blocks.

Sphinx's own index has whole pages, drops numbers and omits the outputs' structure.
"""

import json
from collections.abc import Iterable
from typing import TypedDict

from bs4 import BeautifulSoup
from bs4.element import NavigableString, Tag

INDEX_NAME = "searchindex.js"
SEARCH_PAGE_BODY = f"""<h1>Search</h1>
<noscript><p>Search needs JavaScript.</p></noscript>
<form class="search-form"><input type="search" name="q" aria-label="Search this book"></form>
<div id="search-results"></div>
<script src="{INDEX_NAME}"></script>"""

HEADING_TAGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
BLOCK_TAGS = {*HEADING_TAGS, "blockquote", "dd", "div", "dt", "figcaption", "li", "p", "pre", "summary", "tr"}
SEPARATED_CLASSES = {"lesser", "verdict"}  # inline elements that the stylesheet sets apart from their neighbours
SKIPPED_TAGS = {"script", "style", "thead"}
SKIPPED_CLASSES = {"above-input", "cell_input", "chapter-actions", "headerlink", "toctree-wrapper"}


class SearchEntry(TypedDict):
    """A section or a claim. `blocks` has the text of each of its paragraphs and table rows, without its subsections."""

    anchor: str
    heading: str
    blocks: list[str]


def list_entries(page: BeautifulSoup) -> list[SearchEntry]:
    """Return the entries of `page`, in document order."""
    entries: list[SearchEntry] = []
    pending_texts: list[str] = []

    def end_block(entry: SearchEntry, *, is_heading: bool = False) -> None:
        text = " ".join("".join(pending_texts).split())
        pending_texts.clear()
        if is_heading and not entry["heading"]:
            entry["heading"] = text
        elif text:
            entry["blocks"].append(text)

    def visit_element(element: Tag, entry: SearchEntry, *, is_in_row: bool) -> None:
        classes, anchor = set(element.get_attribute_list("class")), str(element.get("id", ""))
        if element.name in SKIPPED_TAGS or classes & SKIPPED_CLASSES:
            return
        if "math" in classes:
            pending_texts.append(" … ")
            return
        is_claim = anchor.startswith("claim-") and element.name != "section"
        starts_entry = is_claim or (element.name == "section" and bool(anchor))
        is_block = starts_entry or (element.name in BLOCK_TAGS and not is_in_row)
        is_separated = element.name in {"br", *BLOCK_TAGS} or bool(classes & SEPARATED_CLASSES)
        if is_block:
            end_block(entry)
        if starts_entry:
            entry = SearchEntry(anchor=anchor, heading=f"Claim {anchor[6:]}" if is_claim else "", blocks=[])
            entries.append(entry)
        if element.name in {"td", "th"} and pending_texts and element.get_text().strip():
            label = element.get("data-label")
            pending_texts.append(f" · {label}: " if label else " · ")
        elif is_separated and pending_texts:
            pending_texts.append(" ")
        for child in element.children:
            if isinstance(child, Tag):
                visit_element(child, entry, is_in_row=is_in_row or element.name == "tr")
            elif type(child) is NavigableString and (pending_texts or child.strip()):  # a subclass is a comment
                pending_texts.append(child)
        if is_block:
            end_block(entry, is_heading=element.name in HEADING_TAGS)
        elif is_separated and pending_texts:
            pending_texts.append(" ")

    visit_element(page, SearchEntry(anchor="", heading="", blocks=[]), is_in_row=False)
    return entries


def format_index(pages: Iterable[tuple[str, list[SearchEntry]]]) -> str:
    """Return the script that defines the index, given each page's URL and entries. The first heading is its title."""
    index = [{"url": url, "title": entries[0]["heading"], **entry} for url, entries in pages for entry in entries]
    return f"window.SEARCH_INDEX = {json.dumps(index, ensure_ascii=False, separators=(',', ':'))};\n"
