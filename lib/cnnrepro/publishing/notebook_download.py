"""Convert a chapter's source into an `.ipynb` notebook that works outside the book."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, urljoin, urlsplit

import nbformat
from myst_parser.mdit_to_docutils.base import default_slugify

from cnnrepro.publishing.chapter_batch import read_notebook
from cnnrepro.publishing.notebook_runner import KERNELSPEC

# Code and images are matched only so that they stay unchanged.
LINK_PATTERN = re.compile(
    r"(`+).+?\1|!\[[^\]]*\]\([^)]*\)"
    r"|\[(?P<text>[^\[\]]+)\]\((?P<url>[^\s()]+)\)"
    r'|<a href="(?P<html_url>[^"]+)"[^>]*>(?P<html_text>.*?)</a>',
    re.DOTALL,
)
HEADING_PATTERN = re.compile(r"^#+ +(.+?) *$", re.MULTILINE)
INSTALL_TEMPLATE = """import sys

if "google.colab" in sys.modules:
    get_ipython().run_line_magic("pip", "install --quiet {requirement}")"""


def format_notebook(source: Path, page: str, book_url: str | None, pip_requirement: str | None) -> str:
    """Return the JSON of the notebook at `source`, with a kernelspec and with no link that needs a checkout.

    Args:
        source: The percent-format notebook.
        page: Its page name, which its relative links start from.
        book_url: The URL of the published book. With None, a link into the book becomes plain text.
        pip_requirement: What an added cell installs on Colab, or None to add no cell.
    """
    notebook = read_notebook(source)
    notebook.metadata = {"kernelspec": KERNELSPEC, "language_info": {"name": "python"}}
    markdown_cells = [cell for cell in notebook.cells if cell.cell_type == "markdown"]
    headings = (heading for cell in markdown_cells for heading in HEADING_PATTERN.findall(cell.source))
    jupyter_anchors = {default_slugify(heading): quote(heading.replace(" ", "-")) for heading in headings}
    page_url = book_url and urljoin(f"{book_url.rstrip('/')}/", f"{quote(page)}.html")
    for cell in markdown_cells:
        cell.source = LINK_PATTERN.sub(lambda match: _rewrite_link(match, page_url, jupyter_anchors), cell.source)
    if pip_requirement:
        notebook.cells.insert(1, nbformat.v4.new_code_cell(INSTALL_TEMPLATE.format(requirement=pip_requirement)))
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"  # the default is random
    return str(nbformat.writes(notebook))


def _rewrite_link(match: re.Match[str], page_url: str | None, jupyter_anchors: Mapping[str, str]) -> str:
    """Return the replacement for a match of `LINK_PATTERN`. `jupyter_anchors` maps the book's heading anchors."""
    url, text = match["url"] or match["html_url"], match["text"] or match["html_text"]
    if not url or (parts := urlsplit(url)).scheme:
        return match[0]
    if not parts.path:
        return f"[{text}](#{jupyter_anchors.get(parts.fragment, parts.fragment)})"
    if not page_url:
        return text
    stem, suffix = posixpath.splitext(parts.path)
    path = f"{stem}.html" if suffix in {".md", ".py"} else parts.path
    return f"[{text}]({urljoin(page_url, parts._replace(path=path).geturl())})"
