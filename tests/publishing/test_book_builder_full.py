"""Build the complete book as users do. Each test takes about half a minute."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from cnnrepro.papers.registry import PAPER_NAMES, get_paper
from cnnrepro.paths import STUDY_DIRECTORY
from cnnrepro.publishing.book_builder import build_book
from tests.helpers.browser import collect_page_errors, list_broken_links
from tests.helpers.command import run_cli
from tests.helpers.factories import make_record, make_run, populate_results, store_documents
from tests.publishing.test_book_builder import USER_PAPER_PATH, parse_article, read_files

pytestmark = pytest.mark.slow


def copy_sources(directory):
    """Copy the book's sources into `directory`, and return it."""
    for name in ("book", "notebooks"):
        shutil.copytree(STUDY_DIRECTORY / name, directory / name)
    for name in ("_config.yml", "_toc.yml"):
        shutil.copy(STUDY_DIRECTORY / name, directory)
    return directory


def run_jupyter_book(directory):
    """Run `jupyter-book build` in `directory`, and return the completed process."""
    command = [Path(sys.executable).with_name("jupyter-book"), "build", "--warningiserror", "."]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)


def test_build_with_empty_results_reports_claims_as_not_run(tmp_path):
    build_book(tmp_path, tmp_path / "out")
    assert "in 5 papers, 10 are not run." in parse_article(tmp_path / "out/book/index.html").text
    assert list_broken_links(tmp_path / "out") == []


def test_build_with_partial_mixed_profile_results_has_no_page_errors(tmp_path):
    results = populate_results(populate_results(tmp_path / "results", "smoke"), "cpu", PAPER_NAMES[:2])
    single_seed, diverged = make_run("pca-init", "corel-he"), make_run("recurrent-conv", "cifar-sgd")
    full_records = (make_record(make_run(PAPER_NAMES[0], "lenet5", "full", seed)) for seed in range(4))
    store_documents(results, make_record(single_seed), make_record(diverged, diverged=True), *full_records)
    build_book(results, tmp_path / "out")
    assert list_broken_links(tmp_path / "out") + collect_page_errors(tmp_path / "out", 375, "light") == []


def test_jupyter_book_builds_checkout_and_cnnrepro_can_overwrite_it(tmp_path):
    source = copy_sources(tmp_path)
    (source / ".venv").mkdir()
    (source / ".venv/stray.py").write_text("raise SystemExit('a file of the environment was run')")
    process = run_jupyter_book(source)
    assert process.returncode == 0, process.stderr
    assert list_broken_links(source / "_build/html") == []
    assert run_cli("book", "--out", source / "_build/html").status == 0


def test_failed_notebook_gives_nonzero_exit_in_both_commands(tmp_path, monkeypatch):
    source = copy_sources(tmp_path / "checkout")
    notebook = source / "notebooks/asymmetric_elm.py"
    notebook.write_text(
        notebook.read_text(encoding="utf-8").replace("ledger.trials(chapter)", "1 / 0"), encoding="utf-8"
    )
    monkeypatch.setenv("TMPDIR", str(tmp_path.parent))  # where the failed notebook is kept
    monkeypatch.setattr("tempfile.tempdir", None)
    process = run_jupyter_book(source)
    assert process.returncode != 0
    assert "ZeroDivisionError" in process.stderr
    monkeypatch.setattr("cnnrepro.publishing.book_sources.STUDY_DIRECTORY", source)
    assert run_cli("book", "--out", tmp_path / "out").status == 1


def test_wheel_builds_book_with_user_paper_and_stays_unmodified(tmp_path):
    site, results = tmp_path / "site", tmp_path / "runs"
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(command, cwd=STUDY_DIRECTORY, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    with (site / "cnnrepro/_study/book/references.md").open("a") as references:
        references.write("\nFrom the wheel.\n")
    store_documents(
        results, *(make_record(make_run(get_paper(USER_PAPER_PATH), "=1+1", seed=seed), 95) for seed in range(3))
    )
    before = read_files(site)

    command = [sys.executable, "-m", "cnnrepro", "book", "--results", "runs", "--paper", USER_PAPER_PATH]
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    html = tmp_path / "_build/html"
    assert read_files(site) == before
    assert "From the wheel." in parse_article(html / "book/references.html").text
    assert "1 is exceeded and 10 are not run." in parse_article(html / "book/index.html").text
    assert list_broken_links(html) + collect_page_errors(html, 1440, "dark") == []
