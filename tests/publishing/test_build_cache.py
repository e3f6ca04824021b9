"""Test that a rebuild reuses what is unchanged, and never serves stale content."""

import pytest

from cnnrepro.errors import StudyError
from cnnrepro.publishing import book_builder, book_sources, build_cache
from cnnrepro.publishing.book_context import BookContext, UserChapter
from tests.helpers.factories import make_record, make_run, store_documents
from tests.helpers.tiny_book import NOTEBOOK_HEADER, write_book_sources
from tests.publishing.test_book_builder import parse_article, store_lenet_records

FRONT_PAGE = "# Front\n```{when} factorized-lenet F1=exceeded\nTarget exceeded.\n```\n"
COUNTING_CELL = """# %%
from pathlib import Path

paths = list(Path(results_dir, "records").rglob("*.json"))
print("Count", len(paths), "profile", profile)
"""


@pytest.fixture
def package_directory(tmp_path, monkeypatch):
    """A directory with one module, which the digest takes for cnnrepro's source."""
    (directory := tmp_path / "package").mkdir()
    (directory / "paper.py").write_text("TARGET = 1")
    monkeypatch.setattr(build_cache, "PACKAGE_DIRECTORY", directory)
    monkeypatch.setattr(build_cache, "PUBLISHED_RESULTS_DIRECTORY", tmp_path / "published")
    return directory


def test_rebuild_executes_a_notebook_only_if_its_code_or_a_record_changed(tmp_path, monkeypatch, capsys):
    pages = {
        "book/index.md": FRONT_PAGE,
        "notebooks/first.py": NOTEBOOK_HEADER + COUNTING_CELL,
        "notebooks/second.py": NOTEBOOK_HEADER + '# %%\nprint("Shared variable:", "paths" in globals())\n',
    }
    monkeypatch.setattr(book_sources, "STUDY_DIRECTORY", write_book_sources(tmp_path, pages))
    monkeypatch.setattr("cnnrepro.publishing.chapter_batch.MAX_KERNEL_COUNT", 1)
    notebook = tmp_path / "notebooks/first.py"

    def build_book():
        """Return the progress output and the text of all the pages."""
        book_builder.build_book(tmp_path / "runs", tmp_path / "html")
        paths = (tmp_path / "html" / f"{path[:-3]}.html" for path in pages)
        return capsys.readouterr().err, " ".join(parse_article(path).text for path in paths)

    progress, text = build_book()
    assert progress == "Executing first.py, second.py.\n"
    assert "Count 0 profile None" in text
    assert "Shared variable: False" in text
    assert "Target exceeded." not in text
    assert "Colab" not in text

    notebook.write_text(notebook.read_text().replace("A chapter", "New title"))
    progress, new_text = build_book()
    assert (progress, new_text) == ("", text.replace("A chapter", "New title", 1))

    notebook.write_text(notebook.read_text().replace("Count", "Total"))
    progress, text = build_book()
    assert progress == "Executing first.py.\n"
    assert "Total 0 profile None" in text

    store_lenet_records(tmp_path / "runs", 99)
    _, text = build_book()
    assert "Total 3 profile None" in text
    assert "Target exceeded." in text


def test_digest_changes_with_each_input(tmp_path, package_directory, monkeypatch):
    results_directory = store_lenet_records(tmp_path / "runs", 70)
    record_path = next(results_directory.glob("records/*/*.json"))
    (tmp_path / "site/numpy-99.dist-info").mkdir(parents=True)
    digests = [build_cache.compute_input_digest(results_directory)]
    for change_input in (
        lambda: (package_directory / "paper.py").write_text("TARGET = 2"),
        lambda: record_path.write_bytes(record_path.read_bytes().replace(b"70", b"71")),
        record_path.unlink,
        lambda: store_lenet_records(tmp_path / "published", 70),
        lambda: monkeypatch.syspath_prepend(tmp_path / "site"),
    ):
        assert build_cache.compute_input_digest(results_directory) == digests[-1]
        change_input()
        digests.append(build_cache.compute_input_digest(results_directory))
    assert len(set(digests) - {None}) == len(digests)


@pytest.mark.usefixtures("package_directory")
def test_records_with_overrides_have_no_digest(tmp_path):
    store_documents(tmp_path, make_record(make_run("factorized-lenet", "lenet5", overrides={"epochs": 1})))
    assert build_cache.compute_input_digest(tmp_path) is None


def test_cache_ignores_a_file_that_is_corrupt_or_of_another_digest(tmp_path):
    path, cache = tmp_path / "cache", build_cache.BuildCache()
    cache.get_or_compute("key", lambda: "stored")
    cache.save_entries(path, "digest")
    content = path.read_bytes()
    for file_content, digest, expected in (
        (content, "digest", "stored"),
        (content, "other digest", "computed"),
        (content[:-9], "digest", "computed"),
        (content[:12] + bytes(8) + content[20:], "digest", "computed"),
    ):
        path.write_bytes(file_content)
        (cache := build_cache.BuildCache()).load_entries(path, digest)
        assert cache.get_or_compute("key", lambda: "computed") == expected


def test_only_a_new_expensive_value_requires_saving(tmp_path):
    (cache := build_cache.BuildCache()).get_or_compute("outputs", lambda: 1)
    cache.save_entries(tmp_path / "cache", "digest")
    (cache := build_cache.BuildCache()).load_entries(tmp_path / "cache", "digest")
    cache.get_or_compute("outputs", lambda: 1)
    cache.get_or_compute("page", lambda: 2, is_cheap=True)
    assert not cache.needs_saving
    cache.get_or_compute("other outputs", lambda: 3)
    assert cache.needs_saving


def test_book_with_a_user_paper_reuses_no_result(tmp_path):
    cache, notebook = build_cache.BuildCache(), tmp_path / "mine_notebook.py"
    BookContext(tmp_path, [], cache=cache).compute_from_study("key", lambda _: "stale")
    context = BookContext(tmp_path, [], {"notebooks/mine": UserChapter(notebook, "mine.py")}, cache=cache)
    assert context.compute_from_study("key", lambda _: "current") == "current"
    notebook.write_text(NOTEBOOK_HEADER + "# %%\nimport mine\nprint(mine.TARGET)\n")
    for target in (1, 22):
        (tmp_path / "mine.py").write_text(f"TARGET = {target}")
        assert context.execute_chapter("notebooks/mine", notebook).cells[-1].outputs[0].text == f"{target}\n"


def test_failed_notebook_is_named_and_stops_the_other_kernels(tmp_path, monkeypatch, capsys):
    pages = {
        "book/index.md": "# Front",
        "notebooks/first.py": NOTEBOOK_HEADER + "# %%\n1 / 0\n",
        "notebooks/second.py": NOTEBOOK_HEADER + "# %%\nimport threading\nthreading.Event().wait()\n",
    }
    monkeypatch.setattr(book_sources, "STUDY_DIRECTORY", write_book_sources(tmp_path, pages))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path.parent))  # where the failed notebook is kept
    with pytest.raises(StudyError, match="not built"):
        book_builder.build_book(tmp_path / "runs", tmp_path / "html")
    assert "notebooks/first: The notebook failed with ZeroDivisionError" in capsys.readouterr().err
    assert list((tmp_path / "html").iterdir()) == []
