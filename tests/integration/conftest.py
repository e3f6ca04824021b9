"""Fixtures for the tests that run `instrumented_paper` in subprocesses."""

import os
from types import SimpleNamespace

import pytest

from tests.helpers.processes import StepController, read_files, run_batch


@pytest.fixture
def controller(tmp_path_factory):
    return StepController(tmp_path_factory.mktemp("controller"))


@pytest.fixture(scope="session")
def reference_batch(tmp_path_factory):
    """An uninterrupted batch, in a directory that already held a user's files. Copy it before modifying it."""
    directory = tmp_path_factory.mktemp("reference_batch") / "我的 结果 [1]"
    for name in ("notes.txt", "records.json", "weights/mine.pt", "records/.DS_Store", ".work/mine.txt"):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(name)
    initial_files = read_files(directory)
    long_directory = tmp_path_factory.mktemp("job" * 40)  # too long for a Unix socket's path
    status, log = run_batch(directory, "--tensorboard", env=os.environ | {"TMPDIR": str(long_directory)})
    assert status == 0, log
    return SimpleNamespace(directory=directory, initial_files=initial_files, log=log)
