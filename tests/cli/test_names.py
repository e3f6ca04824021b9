"""`cnnrepro list`, `--help`, `--version` and shell completion."""

import subprocess
import sys

import pytest

from cnnrepro import __version__
from cnnrepro.cli import COMMANDS
from cnnrepro.papers.registry import BUILT_IN_NAMES, get_paper
from cnnrepro.parsing.values import format_value
from cnnrepro.recipe import Recipe
from cnnrepro.runs.request import Request
from tests.helpers.command import run_cli


@pytest.fixture(autouse=True)
def wide_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")


def list_lines(*arguments):
    return [" ".join(line.split()) for line in run_cli("list", *arguments).stdout.splitlines()]


def test_list_shows_every_paper_and_every_setting_with_its_default_and_meaning():
    lines = list_lines()
    assert {*BUILT_IN_NAMES, *Recipe.model_fields} - {line.partition(" ")[0] for line in lines} == {"model_options"}
    assert "learning_rate 0.001 The initial learning rate." in lines
    assert any(line.startswith("standardise") and line.endswith("dataset, image, pixel-mean.") for line in lines)


def test_list_of_a_paper_shows_its_arms_claims_and_values():
    lines = list_lines("multiscale-fusion")
    assert {"fusion main 3/10 Multi-scale CNN", "model.widths (16, 32, 64)", "batch_size 128 128"} <= set(lines)
    assert lines[lines.index("learning_rate 0.001 0.01 (fusion)") + 1] == "0.001 (baseline)"
    assert any(line.startswith("M10 ") for line in lines)


def test_list_of_an_arm_shows_each_profile_and_the_source():
    assert any(line.startswith("epochs 20 at cpu, 128 at full") for line in list_lines("factorized-lenet", "lenet5"))
    assert "momentum 0.9 0.0 stated: §4.2" in list_lines("resnet", "resnet20")
    assert "Did you mean 'resnet20'" in run_cli("list", "resnet", "resnet2").stderr


@pytest.mark.parametrize("name", BUILT_IN_NAMES)
def test_listed_values_are_accepted_as_unchanged(name):
    for arm in get_paper(name).main_arms:
        overrides = [f"{key}={format_value(setting.get_value('cpu'))}" for key, setting in arm.settings.items()]
        (run,) = Request.from_parameters([name], profile="cpu", seeds=1, arms=arm.name, overrides=overrides).runs
        assert run.recipe == arm.build_recipe("cpu")


def test_version_and_short_help_option():
    assert run_cli("--version").stdout == f"cnnrepro {__version__}\n"
    for name in COMMANDS:
        assert run_cli(name, "-h").stdout.startswith(f"Usage: cnnrepro {name} ")


def test_help_imports_no_numerical_library():
    script = (
        "import sys; from cnnrepro.cli import app; app(['--help'], standalone_mode=False);"
        "print(sys.modules.keys() & {'numpy', 'pandas', 'torch'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("\nset()\n")


@pytest.fixture
def complete_words(monkeypatch):
    """A function that returns the candidates that Bash gets for the last word of a command line."""

    def list_candidates(words):
        monkeypatch.setenv("_CNNREPRO_COMPLETE", "complete_bash")
        monkeypatch.setenv("COMP_WORDS", f"cnnrepro {words}")
        monkeypatch.setenv("COMP_CWORD", str(len(words.split())))
        return run_cli().stdout.split()

    return list_candidates


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("ex", ["export"]),
        ("run p", ["pca-init"]),
        ("run --profile f", ["full"]),
        ("run resnet --arms a,r", ["a,resnet20"]),
        ("list resnet r", ["resnet20"]),
        ("report M1", ["M1", "M10"]),
    ],
)
def test_completion_offers_matching_names(complete_words, words, expected):
    assert complete_words(words) == expected


def test_completion_offers_a_users_module_without_running_it(complete_words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "_config.yml").write_text("{title: T, author: A, cnnrepro: {papers: [own.py]}}")
    (tmp_path / "own.py").write_text("open('was-run', 'w').close()")
    assert (complete_words("run o"), complete_words("report o")) == (["own.py"], ["own.py"])
    assert not (tmp_path / "was-run").exists()
