"""The positive control's declaration, and the analysis of its records, which have no validation split."""

import re

import pytest

from cnnrepro.analysis import measures
from cnnrepro.analysis.study import Study
from cnnrepro.compare.comparison import compare_studies
from cnnrepro.errors import StudyError
from cnnrepro.papers.registry import PAPER_NAMES, get_paper, load_papers
from cnnrepro.records.outcome import Curves
from cnnrepro.records.probes import are_probes_close
from cnnrepro.report import scores
from cnnrepro.report.accuracy_table import format_accuracy_table
from cnnrepro.training.probe import compute_probe
from cnnrepro.training.probe_recipe import build_probe_recipe
from cnnrepro.training.schedules import build_schedule, compute_learning_rate
from cnnrepro.verification.integrity import verify_results
from tests.helpers.command import run_cli
from tests.helpers.factories import make_record, make_run, store_documents

PAPER = get_paper("resnet")
ARM = PAPER.get_arm("resnet20")
RECIPE = ARM.build_recipe("full")


def test_both_profiles_train_three_seeds_on_all_images_for_64000_steps():
    assert ARM.build_recipe("cpu") == RECIPE
    assert (ARM.get_seed_count("cpu"), ARM.get_seed_count("full")) == (3, 3)
    assert (build_schedule(RECIPE).steps, build_schedule(RECIPE).steps_per_epoch) == (64_000, 391)
    assert ARM.build_recipe("smoke").validation_images == 0


@pytest.mark.parametrize(("step", "expected"), [(32_000, 0.1), (32_001, 0.01), (48_000, 0.01), (48_001, 0.001)])
def test_learning_rate_decays_on_the_step_after_a_milestone(step, expected):
    assert compute_learning_rate(RECIPE, (step - 1) // 391, 164, completed_steps=step - 1) == pytest.approx(expected)


def test_probe_recipe_crosses_both_milestones():
    assert build_probe_recipe(RECIPE).milestone_steps == (1, 3)


@pytest.mark.parametrize("change", [{"weight_decay": 0.0}, {"momentum": 0.0}, {"schedule": "constant"}], ids=str)
def test_probe_depends_on_each_optimiser_setting(change):
    assert not are_probes_close(compute_probe(RECIPE.with_changes(change)), compute_probe(RECIPE))


def test_verify_includes_the_control_although_it_is_not_a_default_paper(tmp_path):
    papers = load_papers(())
    assert "resnet" not in {*PAPER_NAMES, *(paper.name for paper in papers)}
    run = make_run("resnet", "resnet20", "full")
    current, stale = (
        verify_results(
            store_documents(tmp_path / name, make_record(run, diverged=True, validation=None, probe=probe)), papers
        )
        for name, probe in (("current", compute_probe(RECIPE)), ("stale", [1.0]))
    )
    assert (current.verified_count, current.errors) == (1, [])
    assert "behaves differently" in stale.errors[0]


def make_control_record(seed=0, overrides=None):
    run = make_run(PAPER, "resnet20", "full", seed, overrides)
    return make_record(run, 91.5 + seed / 10, validation=None, curves=Curves())


def test_run_command_needs_no_notebook_and_prints_the_verdict(tmp_path):
    probe = compute_probe(RECIPE)
    store_documents(tmp_path, *(make_control_record(seed).model_copy(update={"probe": probe}) for seed in range(3)))
    # The time limit stops the command if it does not reuse the records.
    result = run_cli("run", "resnet", "--profile", "full", "--results", tmp_path, "--time-limit", "2m")
    assert result.status == 0, result.stderr
    assert re.search(r"H1 +ResNet-20 .* 91\.60% +reproduced", result.stdout)
    assert re.search(r"3 +- +91\.60% .*91\.25% +resnet/resnet20 \(full\)", result.stdout)


def test_control_has_a_verdict_only_in_a_study_that_includes_it(tmp_path):
    store_documents(tmp_path, *map(make_control_record, range(3)))
    default_study, control_study = Study(tmp_path), Study(tmp_path, [PAPER])
    assert not default_study.undeclared
    assert "resnet" not in {result.paper for result in default_study.list_results()}
    assert control_study.get_result("resnet", "H1").verdict == "reproduced"
    assert not compare_studies(control_study, control_study).failures


@pytest.mark.parametrize(
    "measure",
    [
        measures.validation_loss("a"),
        measures.lower_validation_loss("a", "b"),
        measures.earlier_overfitting("a", "b"),
        measures.fewer_steps("a", "b"),
    ],
)
def test_validation_measure_without_validation_split_raises_error(measure):
    with pytest.raises(StudyError, match="validation_images=0"):
        measure.function(*(make_control_record() for _ in measure.arms))


def test_tables_without_validation_split_show_a_dash(tmp_path):
    record = make_control_record(overrides={"momentum": 0.5})
    assert scores.VALIDATION_ACCURACY.format_cell([record]) == scores.VALIDATION_LOSS.format_cell([record]) == "–"
    lines = format_accuracy_table(Study(store_documents(tmp_path, record), [PAPER]), [record])
    assert lines[3].split()[:3] == ["1", "-", "91.50%"]
