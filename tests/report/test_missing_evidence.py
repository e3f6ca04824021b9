"""Tests of the lines that say what a verdict still needs."""

import shlex
from dataclasses import replace

from cnnrepro.analysis.claims import Check, Claim
from cnnrepro.analysis.study import Study
from cnnrepro.analysis.targets import about, below
from cnnrepro.report.missing_evidence import format_missing_evidence
from tests.helpers.variant_papers import PAPER, store_accuracies


def format_lines(results_directory, profile="cpu", paper=PAPER, options=None):
    study = Study(results_directory, [paper])
    return format_missing_evidence(study, profile, {paper.name: "my paper.py"}, options or {})[1:]


def test_smoke_run_suggests_a_quoted_command_with_the_same_options(tmp_path):
    note, heading, command = format_lines(tmp_path, "smoke", options={"--results": "$(a) b"})
    assert (note, heading) == (
        "A smoke run is too small to yield a verdict.",
        "For a verdict on X1, X2, X3 and X4, train the planned 3 seeds of each arm:",
    )
    assert shlex.split(command) == ["cnnrepro", "run", "my paper.py", "--profile", "cpu", "--results", "$(a) b"]


def test_single_seed_needs_the_planned_seeds_at_its_own_profile(tmp_path):
    assert format_lines(store_accuracies(tmp_path, {"new": [80], "old": [70]}, "full"), "full") == [
        "For a verdict on X1, X2, X3 and X4, train the planned 10 seeds of each arm:",
        "  cnnrepro run 'my paper.py' --profile full",
    ]


def test_shortened_miss_needs_the_full_profile(tmp_path):
    store_accuracies(tmp_path, {"new": (79, 80, 81), "old": (59.9, 60, 60.1)})
    assert format_lines(tmp_path) == [
        "For a verdict on X1, train the planned 10 seeds of each arm:",
        "  cnnrepro run 'my paper.py' --profile full",
    ]
    assert format_lines(tmp_path, paper=replace(PAPER, claims=PAPER.claims[1:])) == []


def test_wide_interval_with_all_planned_seeds_gets_the_number_of_seeds(tmp_path):
    claim = replace(PAPER.claims[2], target=about(60, margin=2))
    paper = replace(PAPER, arms=tuple(replace(arm, full_seeds=3) for arm in PAPER.arms), claims=(claim,))
    seed_line, note = format_lines(store_accuracies(tmp_path, {"old": (62, 63, 64)}, "full"), paper=paper)
    # The target ends at 62. With a standard deviation of 1, the half-width is 1.05 at 6 seeds and 0.92 at 7.
    assert (seed_line.startswith("To decide X3: About 7 seeds"), "what-if" in note) == (True, True)


def test_no_command_is_suggested_if_too_few_seeds_are_planned(tmp_path):
    paper = replace(PAPER, arms=tuple(replace(arm, cpu_seeds=2, full_seeds=2) for arm in PAPER.arms))
    (line,) = format_lines(tmp_path, paper=paper)
    assert "At least 3 planned seeds: raise cpu_seeds" in line


def test_check_that_needs_a_gpu_replaces_the_device(tmp_path):
    claim = Claim("X9", "1", "It is fast", Check("a:b", "%", "A timing.", needs_gpu=True), below(5))
    assert format_lines(tmp_path, paper=replace(PAPER, claims=(claim,)), options={"--device": "cpu"}) == [
        "For a verdict on X9, run the checks on a GPU:",
        "  cnnrepro run 'my paper.py' --profile cpu --device cuda",
    ]
