"""Test the links and metadata of a downloaded notebook."""

import nbformat
import pytest

from cnnrepro.errors import StudyError
from cnnrepro.publishing.notebook_download import format_notebook
from cnnrepro.publishing.repository import Repository

BOOK_URL = "https://example.org/study"
UNCHANGED_TEXT = "[a](https://example.org/a.md) ![b](b.png) `c[0](d)`"


@pytest.mark.parametrize(
    ("text", "book_url", "expected"),
    [
        ("[the\nrules](../book/method.md#verdicts)", None, "the\nrules"),
        ("[rules](../book/method.md#verdicts)", BOOK_URL, f"[rules]({BOOK_URL}/book/method.html#verdicts)"),
        ('<a href="../book/runs.csv" download>runs</a>', BOOK_URL, f"[runs]({BOOK_URL}/book/runs.csv)"),
        ("[above](#other-readings)", None, "[above](#Other-readings)"),
        (UNCHANGED_TEXT, None, UNCHANGED_TEXT),
    ],
)
def test_links_need_no_checkout(tmp_path, text, book_url, expected):
    source = tmp_path / "chapter.py"
    source.write_text("# %% [markdown]\n# ## Other readings\n\n# %% [markdown]\n# " + text.replace("\n", "\n# "))
    notebook = nbformat.reads(format_notebook(source, "notebooks/chapter", book_url, None), as_version=4)
    nbformat.validate(notebook)
    assert notebook.cells[1].source == expected
    assert notebook.metadata.kernelspec.name == "python3"


@pytest.mark.parametrize("suffix", ["", "/", ".git"])
def test_repository_url_gives_the_pages_url(suffix):
    assert Repository.parse_url(f"https://github.com/Owner/a.b{suffix}").book_url == "https://owner.github.io/a.b/"


def test_repository_outside_github_is_rejected():
    with pytest.raises(StudyError, match=r"repository\.url .* not 'https://example\.org/a/b'"):
        Repository.parse_url("https://example.org/a/b")
