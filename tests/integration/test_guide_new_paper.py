"""The steps in book/guide/new-paper.md, executed in a user's own directory."""

import re
import runpy
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cnnrepro import load_records
from cnnrepro.papers.registry import get_paper
from tests.helpers.command import run_cli

GUIDE_TEXT = (Path(__file__).parents[2] / "book" / "guide" / "new-paper.md").read_text(encoding="utf-8")
FILES = {name: text for text, name in re.findall(r"```python\n(# (\S+\.py)\n.*?)```", GUIDE_TEXT, re.DOTALL)}
COMMANDS = {line.split()[1]: line for line in re.findall(r"^cnnrepro .*deeper.*", GUIDE_TEXT, re.MULTILINE)}


def run_guide_command(command, directory):
    arguments = [sys.executable, "-P", "-m", *shlex.split(command)]
    return subprocess.run(arguments, cwd=directory, capture_output=True, text=True, check=False)


def write_study(directory):
    """Write the guide's files, and three separable colour classes of mixed sizes and modes with non-image files."""
    rng = np.random.default_rng(0)
    for channel, class_name in enumerate(("red", "绿", "sky blue")):
        (class_directory := directory / "images" / class_name).mkdir(parents=True)
        (class_directory / "Thumbs.db").write_bytes(b"\0")
        for index in range(34):
            pixels = rng.integers(100, size=(*rng.integers(20, 60, 2), 3), dtype=np.uint8)
            pixels[..., channel] += 150
            mode, suffix = (("RGB", "JPG"), ("RGBA", "png"), ("P", "gif"), ("CMYK", "jpeg"))[index % 4]
            Image.fromarray(pixels).convert(mode).save(class_directory / f"{index}.{suffix}")
    for name, text in FILES.items():
        (directory / name).write_text(text, encoding="utf-8-sig", newline="\r\n")  # as Notepad saves it
    return directory


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    directory = write_study(tmp_path_factory.mktemp("guide") / "my 研究")
    process = run_guide_command(COMMANDS["run"], directory)
    assert process.returncode == 0, process.stderr
    return directory


def test_guide_resnet_example_has_the_settings_claim_and_run_keys_of_the_positive_control(tmp_path):
    (tmp_path / "resnet20.py").write_text(FILES["resnet20.py"], encoding="utf-8")
    example, control = runpy.run_path(str(tmp_path / "resnet20.py"))["PAPER"], get_paper("resnet")
    assert (example.arms, example.citation) == (control.arms, control.citation)
    assert [(claim.arms, claim.target) for claim in example.claims] == [
        (control.claims[0].arms, control.claims[0].target)
    ]
    example = replace(example, name=control.name)  # part of the key, and a user's paper cannot have a built-in name
    for profile in ("smoke", "cpu", "full"):
        assert example.build_main_recipes(profile) == control.build_main_recipes(profile)  # keyed by run key


def test_guide_run_command_writes_records_a_notebook_and_verdicts(study_directory):
    assert sorted((run.arm, run.seed) for run in load_records(study_directory / "runs")) == [
        (arm, seed) for arm in ("one", "two") for seed in range(3)
    ]
    notebook_text = (study_directory / "runs/.work/notebooks/deeper_notebook.ipynb").read_text(encoding="utf-8")
    assert "Two convolutions beat one" in notebook_text
    assert "Not shown" not in notebook_text
    assert re.search(r"D1 +Two .*\d% +exceeded", run_guide_command(COMMANDS["report"], study_directory).stdout)
    assert "'deeper'. Name its module with --paper" in run_cli("report", "--results", study_directory / "runs").stderr


def test_guide_verify_command_passes_a_refactored_network_and_fails_a_changed_one(study_directory):
    refactored = FILES["deeper.py"].replace("nn.ReLU(), nn.MaxPool2d(2)", "nn.Sequential(nn.MaxPool2d(2), nn.ReLU())")
    changed_at_depth_two = refactored.replace("nn.ReLU()", "nn.ReLU() if depth == 1 else nn.Tanh()")
    try:
        (study_directory / "deeper.py").write_text(changed_at_depth_two, encoding="utf-8")
        process = run_guide_command(COMMANDS["verify"], study_directory)
    finally:
        (study_directory / "deeper.py").write_text(FILES["deeper.py"], encoding="utf-8")
    assert refactored != FILES["deeper.py"]
    assert process.returncode == 1
    assert re.findall(r"(\w+)-cpu-\d-\w+\.json is out of date", process.stderr) == ["two"] * 3


@pytest.mark.slow  # it builds the other five chapters too
def test_guide_book_command_builds_the_new_chapter(study_directory):
    process = run_guide_command(COMMANDS["book"], study_directory)
    assert process.returncode == 0, process.stderr
    chapter = (study_directory / "_build/html/notebooks/deeper.html").read_text(encoding="utf-8")
    assert ("Two convolutions reach 70%" in chapter, "exceeded" in chapter) == (True, True)
    assert "notebooks/deeper.html" in (study_directory / "_build/html/book/index.html").read_text(encoding="utf-8")
