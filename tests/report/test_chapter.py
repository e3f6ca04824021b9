"""Tests that execute the built-in notebooks' cells against synthetic results directories."""

import ast
import re

import jupytext
import pytest

from cnnrepro.papers.registry import PAPER_NAMES, get_notebook_path, get_paper
from cnnrepro.report.rendering import formatting
from cnnrepro.report.rendering.markup import join_html
from tests.helpers.factories import populate_results
from tests.helpers.html_text import parse_html


def render_notebook_cells(paper, results_directory):
    """Execute a chapter's code cells in this process, which avoids a kernel's start-up, and join their outputs."""
    namespace, outputs = {}, []
    for cell in jupytext.read(get_notebook_path(paper)).cells:
        if cell.cell_type == "code":
            code = ast.parse(cell.source)
            last_expression = code.body.pop() if isinstance(code.body[-1], ast.Expr) else None
            exec(ast.unparse(code), namespace)
            outputs += [eval(ast.unparse(last_expression), namespace)] if last_expression else []
            namespace["results_dir"] = results_directory
    return join_html(*outputs)


@pytest.mark.parametrize("paper", PAPER_NAMES)
def test_chapter_without_records_has_anchor_for_each_claim(tmp_path, paper):
    page = parse_html(render_notebook_cells(paper, tmp_path))
    anchors = sorted(element["id"] for element in page.find_all(id=re.compile("^claim-")))
    assert anchors == sorted(f"claim-{claim.id}" for claim in get_paper(paper).claims)
    assert {badge.text for badge in page.select(".verdict")} == {"– not run"}
    assert not page.select(".claim img")


def test_chapter_with_smoke_runs_warns_in_every_caption_and_has_no_verdict(tmp_path):
    page = parse_html(render_notebook_cells("pca-init", populate_results(tmp_path, "smoke", ["pca-init"])))
    captions = [caption.text for caption in page.select("figcaption") if "From 1 seed" in caption.text]
    assert len(captions) >= 5
    assert all(formatting.SMOKE_WARNING in caption for caption in captions)
    assert "The CIFAR-10 sample stands in for Corel-1000." in page.text
    assert {badge.text for badge in page.select(".verdict")} == {"– not run"}
