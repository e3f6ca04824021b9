"""Test that `run` executes a notebook whenever its outputs could differ, and only then."""

import nbformat
import pytest

from cnnrepro.publishing import build_cache, chapter_batch, notebook_runner
from cnnrepro.publishing.executed_notebooks import update_notebooks
from cnnrepro.records.store import Store
from tests.helpers.factories import make_record, make_run, store_documents
from tests.helpers.tiny_book import NOTEBOOK_HEADER


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(build_cache, "PUBLISHED_RESULTS_DIRECTORY", tmp_path / "published")
    monkeypatch.setattr(chapter_batch, "MAX_KERNEL_COUNT", 1)
    return Store(tmp_path / "runs")


def write_notebook(path, code):
    path.write_text(f"{NOTEBOOK_HEADER}# %%\n{code}\n", encoding="utf-8")
    return path


def store_record(store, seed):
    store_documents(store.directory, make_record(make_run("factorized-lenet", "lenet5", seed=seed)))


def test_built_in_notebook_is_executed_only_after_a_change_and_a_users_always(tmp_path, store, monkeypatch):
    sources = {"pca-init": write_notebook(tmp_path / "pca.py", ""), "mine.py": write_notebook(tmp_path / "mine.py", "")}
    output_path, executed_names = store.work_directory / "notebooks/pca.ipynb", []

    def execute_notebook(source, output_path, _parameters):
        executed_names.append(source.stem)
        output_path.parent.mkdir(parents=True, exist_ok=True)
        output_path.write_text("executed")

    def list_executed_names():
        executed_names.clear()
        update_notebooks(sources, store, on_error=pytest.fail)
        return executed_names

    monkeypatch.setattr(notebook_runner, "execute_notebook", execute_notebook)
    for change_input in (
        lambda: None,
        lambda: store_record(store, seed=0),
        lambda: write_notebook(sources["pca-init"], "1"),
        lambda: output_path.write_text("edited"),
        output_path.unlink,
    ):
        change_input()
        assert list_executed_names() == ["pca", "mine"]
        assert list_executed_names() == ["mine"]

    # A record that arrives during the execution, and is then removed, may be in the outputs.
    def execute_during_arrival(*arguments):
        store_record(store, seed=1)
        execute_notebook(*arguments)

    monkeypatch.setattr(notebook_runner, "execute_notebook", execute_during_arrival)
    write_notebook(sources["pca-init"], "2")
    list_executed_names()
    next(store.directory.glob("records/*/lenet5-*-1-*.json")).unlink()
    assert list_executed_names() == ["pca", "mine"]


def test_built_in_notebooks_share_a_kernel_and_are_saved_with_their_parameters(tmp_path, store):
    code = "import os\nf'{os.getpid()} {results_dir}'"
    sources = {name: write_notebook(tmp_path / f"{name}.py", code) for name in ("pca-init", "recurrent-conv")}
    update_notebooks(sources, store, on_error=pytest.fail)
    notebooks = [nbformat.read(store.work_directory / f"notebooks/{name}.ipynb", as_version=4) for name in sources]
    for notebook in notebooks:
        nbformat.validate(notebook)
        *_, parameters_cell, result_cell = notebook.cells
        assert parameters_cell.metadata.tags == ["injected-parameters"]
        assert str(store.directory) in parameters_cell.source
        assert str(store.directory) in result_cell.outputs[0].data["text/plain"]
    assert notebooks[0].cells[-1].outputs == notebooks[1].cells[-1].outputs
