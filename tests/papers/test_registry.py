"""Loading a user's paper module, and the errors for invalid ones."""

import sys

import pytest

from cnnrepro.errors import StudyError
from cnnrepro.papers.registry import PAPER_NAMES, get_notebook_path, get_paper, load_papers

MODULE_SOURCE = """
from cnnrepro.papers.declaration import Arm, Paper
from cnnrepro.papers.settings import assumed

VALUES = {"dataset": "mnist", "model": "plain-cnn", "epochs": 1}
PAPER = Paper("mine", (Arm("a", "A", {key: assumed(value, "") for key, value in VALUES.items()}, 3),))
"""


@pytest.fixture
def module_writer(tmp_path, monkeypatch):
    """Yield a function that writes a paper module and returns its path. Restore the import state afterwards."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write_module(source=MODULE_SOURCE, name="my_paper"):
        (tmp_path / f"{name}.py").write_text(source, encoding="utf-8")
        return str(tmp_path / f"{name}.py")

    yield write_module
    for name in ("my_paper", "my_other"):
        sys.modules.pop(name, None)


def test_repeated_module_is_loaded_once_after_built_in_papers(module_writer):
    assert [paper.name for paper in load_papers([module_writer(), module_writer(), PAPER_NAMES[0]])] == [
        *PAPER_NAMES,
        "mine",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("VALUES =", "VALUES", "SyntaxError.*line 5"),
        ("PAPER", "paper", "must define PAPER"),
        ('"mine"', '"../mine"', "invalid paper name"),
        ('"mine"', '"pca_init"', "invalid paper name"),
        ('"epochs": 1', '"epochs": 1, "epohcs": 1', "epohcs"),
        ('"mnist"', '"folder:/nowhere"', "names no directory"),
    ],
)
def test_invalid_module_error_names_the_path_and_cause(module_writer, old, new, message):
    with pytest.raises(StudyError, match=rf"my_paper\.py.*{message}"):
        get_paper(module_writer(MODULE_SOURCE.replace(old, new)))


def test_duplicate_paper_or_module_name_is_rejected(module_writer):
    paths = module_writer(), module_writer(name="my_other")
    with pytest.raises(StudyError, match="Two modules declare the paper name 'mine'"):
        load_papers(paths)
    with pytest.raises(StudyError, match="already has a module named 'json'"):
        get_paper(module_writer(name="json"))


def test_missing_module_or_notebook_error_names_the_path(module_writer, tmp_path):
    with pytest.raises(StudyError, match="no paper module at"):
        get_paper(str(tmp_path / "missing.py"))
    with pytest.raises(StudyError, match=r"no notebook at .*my_paper_notebook\.py"):
        get_notebook_path(module_writer())


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_module_that_is_not_utf8_is_rejected_by_name(tmp_path, monkeypatch, encoding):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "encoded_paper.py").write_text("SECTION = '§3'", encoding=encoding)
    with pytest.raises(StudyError, match=r"encoded_paper\.py is not UTF-8"):
        get_paper(str(tmp_path / "encoded_paper.py"))
