"""The contents of the wheel, and the version in the project's metadata."""

import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
import yaml

from cnnrepro import __version__
from cnnrepro.paths import STUDY_DIRECTORY

PROJECT = tomllib.loads((STUDY_DIRECTORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]
INCLUDED_FILES = ["_config.yml", "_toc.yml", "book/intro.md", "notebooks/paper.py", "results/paper/record.json"]
EXCLUDED_FILES = [
    "results/.work/weights.pt",
    "notebooks/paper.ipynb",
    "runs/paper/record.json",
    "book/_build/index.html",
]


@pytest.fixture(scope="module")
def unpacked_wheel(tmp_path_factory):
    """The wheel of the real package with a minimal study, built in a checkout that contains generated files."""
    checkout, site = tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("site")
    shutil.copytree(STUDY_DIRECTORY / "lib", checkout / "lib", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", ".gitignore", "README.md", "LICENSE"):
        shutil.copyfile(STUDY_DIRECTORY / name, checkout / name)
    for name in INCLUDED_FILES + EXCLUDED_FILES:
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).touch()
    subprocess.run([sys.executable, "-m", "hatchling", "build", "--target", "wheel"], cwd=checkout, check=True)
    with zipfile.ZipFile(next((checkout / "dist").iterdir())) as wheel:
        wheel.extractall(site)
    return site


def list_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(directory).as_posix() for path in paths}


def test_wheel_contains_the_library_and_the_study_and_no_generated_files(unpacked_wheel):
    expected = list_files(STUDY_DIRECTORY / "lib/cnnrepro") | {f"_study/{name}" for name in INCLUDED_FILES}
    assert list_files(unpacked_wheel / "cnnrepro") == expected


def test_installed_package_resolves_its_bundled_results_directory(unpacked_wheel):
    code = "from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY; print(PUBLISHED_RESULTS_DIRECTORY)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=unpacked_wheel, text=True)
    assert output.strip() == str(unpacked_wheel / "cnnrepro/_study/results")


def test_citation_and_changelog_have_the_current_version():
    citation = yaml.safe_load((STUDY_DIRECTORY / "CITATION.cff").read_text(encoding="utf-8"))
    assert citation["version"] == PROJECT["version"] == __version__
    assert f"## {PROJECT['version']}\n" in (STUDY_DIRECTORY / "CHANGELOG.md").read_text(encoding="utf-8")
