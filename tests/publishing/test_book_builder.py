"""Test `build_book` on a two-page study, in seconds. test_book_builder_full.py builds the complete book."""

import csv
import json
import shutil
import weakref
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from cnnrepro.errors import StudyError
from cnnrepro.papers.registry import get_notebook_path, get_paper
from cnnrepro.paths import STUDY_DIRECTORY
from cnnrepro.publishing import book_builder, book_sources
from tests.helpers.browser import collect_page_errors, list_broken_links, serve_directory
from tests.helpers.factories import make_record, make_run, store_documents
from tests.publishing.user_paper import MARKUP

USER_PAPER_PATH = str(Path(__file__).with_name("user_paper.py"))
TABLE_OF_CONTENTS = (
    "{format: jb-book, root: book/index, parts: [{caption: The papers, chapters: [{file: book/claims}]}]}"
)
FRONT_PAGE = """# Front
```{study} papers
```
```{when} factorized-lenet F1=reproduced|exceeded
Target reached.
```
```{when} factorized-lenet F1=not_reached F2=not_run
Target missed.
```
"""


def read_files(directory):
    """Return the bytes of every file under `directory`, keyed by path."""
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def parse_article(path):
    """Return the main article element of the HTML page at `path`."""
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser").select_one("article.bd-article")


def store_lenet_records(directory, accuracy):
    """Store three seeds of the arm `lenet5` with the test `accuracy`, and return `directory`."""
    return store_documents(
        directory, *(make_record(make_run("factorized-lenet", "lenet5", seed=seed), accuracy) for seed in range(3))
    )


@pytest.fixture(scope="module", autouse=True)
def study_directory(tmp_path_factory):
    """The sources of a two-page book, which `book_builder` uses instead of the real ones."""
    directory = tmp_path_factory.mktemp("study")
    shutil.copytree(STUDY_DIRECTORY / "book/static", directory / "book/static")
    shutil.copy(STUDY_DIRECTORY / "_config.yml", directory)
    (directory / "_toc.yml").write_text(TABLE_OF_CONTENTS)
    (directory / "book/index.md").write_text(FRONT_PAGE)
    (directory / "book/claims.md").write_text("# Claims\n```{study} all_claims\n```\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(book_sources, "STUDY_DIRECTORY", directory)
        yield directory


def test_user_paper_gets_chapter_with_escaped_markup(tmp_path, study_directory):
    paper, results, output_directory = get_paper(USER_PAPER_PATH), tmp_path / "results", tmp_path / "out"
    runs = [make_run(paper, "=1+1", seed=seed) for seed in range(3)]
    store_documents(
        results, *(make_record(run, 95) for run in [*runs, make_run(paper, "=1+1", overrides={"model": MARKUP})])
    )
    before = read_files(study_directory) | read_files(results)

    assert book_builder.build_book(results, output_directory, [USER_PAPER_PATH]) == output_directory / "index.html"

    assert read_files(study_directory) | read_files(results) == before
    chapter, claims, front = (
        parse_article(output_directory / f"{name}.html")
        for name in ("notebooks/user_paper", "book/claims", "book/index")
    )
    assert "We measure 95%" in chapter.find(id="claim-=X1").text
    assert f"model={MARKUP}" in chapter.text
    assert "cnnrepro run user_paper.py --profile full --device cuda" in chapter.select_one(".chapter-actions").text
    assert claims.find("a", href="../notebooks/user_paper.html#claim-=X1")
    for article in (chapter, claims, front):
        assert f"Statement {MARKUP}" in article.text
        assert not article.select("b#x, .math")
    *_, row = csv.DictReader((output_directory / "book/claims.csv").read_text(encoding="utf-8").splitlines())
    assert (row["paper"], row["claim"], row["verdict"]) == ("user-paper", "'=X1", "exceeded")
    assert json.loads((output_directory / "notebooks/user_paper.ipynb").read_text())["cells"][1]["metadata"][
        "tags"
    ] == ["parameters"]


def test_rebuild_shows_new_records_and_keeps_unrelated_files(tmp_path):
    output_directory = tmp_path / "out"
    (output_directory / "book").mkdir(parents=True)
    (output_directory / "book/notes.txt").write_text("user data")
    for accuracy, expected, unexpected in (
        (99, "Target reached.", "Target missed."),
        (20, "Target missed.", "Target reached."),
    ):
        book_builder.build_book(store_lenet_records(tmp_path / f"at{accuracy}", accuracy), output_directory)
        assert f"{accuracy}%" in parse_article(output_directory / "book/claims.html").text
        assert expected in parse_article(output_directory / "book/index.html").text
        assert unexpected not in parse_article(output_directory / "book/index.html").text
    assert (output_directory / "book/notes.txt").read_text() == "user data"


@pytest.mark.parametrize("name", ["index.html", "book/claims.csv"])
def test_conflicting_file_is_rejected_and_nothing_is_written(tmp_path, name):
    existing_file = tmp_path / "out" / name
    existing_file.parent.mkdir(parents=True)
    existing_file.write_text("user data")
    with pytest.raises(StudyError, match=f"{name} conflicts with the book's output"):
        book_builder.build_book(tmp_path / "empty", tmp_path / "out")
    assert read_files(tmp_path / "out") == {existing_file: b"user data"}


def test_failed_notebook_fails_build_and_keeps_previous_book(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path.parent))
    module, output_directory = tmp_path / "failing.py", tmp_path / "out"
    module.write_text("from cnnrepro.papers.declaration import Paper\nPAPER = Paper('failing', ())")
    notebook = get_notebook_path(USER_PAPER_PATH).read_text().replace("claims.summary(chapter)", "1 / 0")
    module.with_stem("failing_notebook").write_text(notebook.replace("user_paper", "failing"))
    book_builder.build_book(tmp_path, output_directory)
    before = read_files(output_directory)
    with pytest.raises(StudyError, match="not built"):
        book_builder.build_book(tmp_path, output_directory, [str(module)])
    assert "notebooks/failing: The notebook failed with ZeroDivisionError" in capsys.readouterr().err
    assert read_files(output_directory) == before


def test_browser_helpers_detect_each_error_type(tmp_path):
    (tmp_path / "book").mkdir()
    with serve_directory(tmp_path) as another_server:
        (tmp_path / "book/bad.html").write_text(
            "<article class='bd-article'><p style='width: 900px'>$x$</p><span class='math'>y</span><img src='lost.png'>"
            "<div><table style='width: 900px'><tr><td>z</td></tr></table></div>"
            "<a href='#nowhere'></a><a href='lost.html'></a><script>throw 'thrown'</script></article>"
            f"<img src='{another_server}a.png'>"
        )
        errors = " ".join(collect_page_errors(tmp_path, 375, "light"))
    for expected in (
        "horizontal scroll",
        "overflow",
        "scrolling table",
        "broken image",
        "no alt",
        "unrendered",
        "unparsed",
        "404",
        "thrown",
        "external request",
    ):
        assert expected in errors
    assert list_broken_links(tmp_path) == ["bad.html: #nowhere", "bad.html: lost.html"]


def test_build_succeeds_in_a_process_that_holds_a_dead_weak_proxy(tmp_path):
    dead_proxy = weakref.proxy(set())  # Dask and torch leave such proxies behind
    with pytest.raises(ReferenceError):
        len(dead_proxy)
    assert book_builder.build_book(store_lenet_records(tmp_path / "runs", 68), tmp_path / "html").is_file()


def test_unreadable_file_is_named_after_the_book_is_built(tmp_path):
    results_directory = store_lenet_records(tmp_path / "results", 68)
    (stray_path := results_directory / "records/factorized-lenet/notes.json").write_text("{")
    for _ in range(2):  # the second build must not succeed from a cache
        with pytest.raises(StudyError, match=stray_path.name):
            book_builder.build_book(results_directory, tmp_path / "out")
    assert "Target reached." in parse_article(tmp_path / "out/book/index.html").text
    assert "1 file that cannot be read" in parse_article(tmp_path / "out/book/claims.html").text
