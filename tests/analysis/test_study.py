"""How `Study` selects stored records and derives verdicts from them."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from cnnrepro.analysis.study import Study
from cnnrepro.errors import StudyError
from cnnrepro.papers.declaration import Arm
from cnnrepro.papers.registry import get_paper
from cnnrepro.papers.settings import assumed
from tests.helpers.factories import (
    make_arm_records,
    make_check_record,
    make_classes,
    make_figure_data,
    make_record,
    make_run,
    populate_results,
    store_documents,
)

LENET, ELM, PCA = "factorized-lenet", "asymmetric-elm", "pca-init"


def make_paper_with_arm(arm):
    """Return the factorized LeNet paper with `arm` added, or substituted for the arm of the same name."""
    paper = get_paper(LENET)
    return replace(paper, arms=(*(other for other in paper.arms if other.name != arm.name), arm))


def test_missing_directory_gives_77_unrun_claims_with_requirements(tmp_path):
    study = Study(tmp_path / "missing")
    assert [result.verdict for result in study.list_results()] == ["not run"] * 77
    assert study.get_result(LENET, "F6").reason.startswith("Needs lenet5-2 and lenet5 trained")
    assert study.get_result(LENET, "F6").size_verdict == "not run"
    assert "GPU" in study.get_result(ELM, "A14").reason
    assert (study.select_profile(LENET), study.records(LENET)) == (None, [])
    assert not study.results_directory.exists()


def test_complete_directory_evaluates_all_claims_without_slow_imports(tmp_path):
    study = Study(populate_results(tmp_path))
    assert all(result.verdict != "not run" for result in study.list_results())
    assert {group: counts.total() for group, counts in study.count_verdicts().items()} == {
        "headline": 10,
        "other": 48,
        "check": 17,  # F12 and F13 hold by construction
    }
    script = (
        "import sys; from cnnrepro.analysis.study import Study; from cnnrepro.report.export import format_csv;"
        "format_csv(Study(sys.argv[1]).list_results());"
        "print(sys.modules.keys() & {'torch', 'pandas', 'scipy.stats'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "set()\n"


def test_comparison_is_paired_on_shared_seeds(tmp_path):
    store_documents(
        tmp_path,
        *make_arm_records("lenet5", [60, 70, 80], "full"),
        *make_arm_records("lenet5-1", [62, 73, 84, 99], "full"),
    )
    result = Study(tmp_path).get_result(LENET, "F4")
    expected = stats.ttest_rel([62, 73, 84], [60, 70, 80]).confidence_interval()
    assert result.evidence.values == pytest.approx((2, 3, 4))
    half_width = math.hypot(expected.high - 3, result.evidence.sampling_error)
    assert (result.evidence.interval.low, result.evidence.interval.high) == pytest.approx(
        (3 - half_width, 3 + half_width)
    )
    assert (result.verdict, result.size_verdict) == ("partly reproduced", "not reproduced")


@pytest.mark.parametrize(
    ("cpu_seed_count", "full_seed_count", "expected"),
    [(3, 0, ("cpu", 3)), (3, 2, ("cpu", 3)), (1, 2, ("cpu", 1)), (3, 3, ("full", 3)), (0, 2, ("full", 2))],
)
def test_full_profile_is_selected_once_it_has_the_planned_cpu_seed_count(
    tmp_path, cpu_seed_count, full_seed_count, expected
):
    store_documents(
        tmp_path,
        *make_arm_records("lenet5", [60] * cpu_seed_count),
        *make_arm_records("lenet5", [68] * full_seed_count, "full"),
    )
    evidence = Study(tmp_path).get_result(LENET, "F1").evidence
    assert (evidence.profile, evidence.seed_count) == expected
    assert evidence.measured == {"cpu": 60, "full": 68}[evidence.profile]


def test_seeds_above_a_missing_one_are_named_and_not_counted(tmp_path):
    records = make_arm_records("lenet5", [68, 68, 68, 10, 90, 90], "full")
    study = Study(store_documents(tmp_path, *records[:3], *records[4:]))
    result, message = study.get_result(LENET, "F1"), "lenet5 (full) lacks seed 3, so seeds 4, 5 are not counted."
    assert (result.evidence.values, result.flags) == ((68, 68, 68), ("3 of 10 seeds", "seed gap"))
    assert result.reason.endswith(message)
    assert [str(gap) for gap in study.seed_gaps] == [f"{LENET}/{message}"]
    assert [status for status, _ in study.list_records_with_status(LENET)] == ["eligible"] * 3 + ["after a gap"] * 2


def test_gap_that_changes_the_profile_is_flagged(tmp_path):
    full_records = make_arm_records("lenet5", [90] * 9, "full", first_seed=1)
    result = Study(store_documents(tmp_path, *make_arm_records("lenet5", [68] * 3), *full_records)).get_result(
        LENET, "F1"
    )
    assert (result.evidence.profile, result.flags) == ("cpu", ("short", "seed gap"))


def test_check_of_runs_after_a_gap_is_not_counted(tmp_path):
    runs = [make_run(ELM, "symmetric", seed=seed) for seed in (0, 2, 3)]
    store_documents(tmp_path, *map(make_record, runs), make_check_record(ELM, "A12", [95] * 3, runs=runs))
    assert Study(tmp_path).get_result(ELM, "A12").verdict == "not run"


@pytest.mark.parametrize(("seed_count", "expected"), [(5, ("5 of 10 seeds",)), (10, ())])
def test_claim_with_fewer_seeds_than_planned_is_flagged(tmp_path, seed_count, expected):
    study = Study(store_documents(tmp_path, *make_arm_records("lenet5", [68] * seed_count, "full")))
    assert (study.get_result(LENET, "F1").flags, study.seed_gaps) == (expected, [])


def test_arms_at_different_profiles_are_not_compared(tmp_path):
    store_documents(tmp_path, *make_arm_records("lenet5", [60] * 3), *make_arm_records("lenet5-1", [70] * 3, "full"))
    assert Study(tmp_path).get_result(LENET, "F4").verdict == "not run"


def test_only_planned_runs_as_declared_are_eligible(tmp_path):
    settings = get_paper(LENET).get_arm("lenet5").settings
    paper_with_control = make_paper_with_arm(Arm("leak", "", settings, 3, role="control"))
    store_documents(
        tmp_path,
        *make_arm_records("lenet5", [68] * 3, "smoke"),
        *make_arm_records("lenet5", [68] * 3, overrides={"epochs": 1}),
        *make_arm_records("lenet5", [68] * 3, first_seed=3),
        *make_arm_records("leak", [68] * 3, paper=paper_with_control),
    )
    study = Study(tmp_path, [paper_with_control])
    assert {result.verdict for result in study.list_results()} == {"not run"}
    statuses = sorted(status for status, _ in study.list_records_with_status(LENET))
    assert statuses == ["control"] * 3 + ["extra seed"] * 3 + ["override"] * 3 + ["smoke"] * 3
    assert study.superseded == {}


def test_smoke_and_reading_records_are_returned(tmp_path):
    store_documents(
        tmp_path,
        *make_arm_records("asymmetric", [50], "smoke", ELM),
        *make_arm_records("solved-elm", [60], "smoke", ELM),
    )
    study = Study(tmp_path)
    assert study.select_profile(ELM) == "smoke"
    assert [record.test_accuracy for record in study.records(ELM)] == [50]
    assert [record.test_accuracy for record in study.records(ELM, "solved-elm")] == [60]
    assert [status for status, _ in study.list_records_with_status(ELM)] == ["smoke", "reading"]


def test_changed_declaration_supersedes_its_records(tmp_path):
    settings = get_paper(LENET).get_arm("lenet5").settings
    earlier_paper = make_paper_with_arm(Arm("lenet5", "", settings | {"batch_size": assumed(7, "")}, 3))
    store_documents(tmp_path, *make_arm_records("lenet5", [68] * 3, paper=earlier_paper))
    store_documents(tmp_path, *make_arm_records("gone", [68], paper=make_paper_with_arm(Arm("gone", "", settings, 3))))
    study = Study(tmp_path)
    assert study.get_result(LENET, "F1").verdict == "not run"
    assert sorted(record.arm for record in study.superseded.values()) == ["gone", "lenet5", "lenet5", "lenet5"]
    assert all(path.is_file() for path in study.superseded)
    assert Study(tmp_path, [earlier_paper]).get_result(LENET, "F1").verdict == "reproduced"


def test_rerun_replaces_a_record_only_if_its_probe_differs(tmp_path):
    store_documents(tmp_path, *make_arm_records("lenet5", [60]), *make_arm_records("lenet5", [68], minute=1))
    study = Study(tmp_path)
    assert (study.get_result(LENET, "F1").evidence.values, study.superseded) == ((60,), {})
    study = Study(store_documents(tmp_path, *make_arm_records("lenet5", [64], minute=2, probe=[2.0])))
    assert (study.get_result(LENET, "F1").evidence.values, len(study.superseded)) == ((64,), 2)


def test_key_with_two_outcomes_is_a_conflict(tmp_path):
    store_documents(tmp_path, *make_arm_records("lenet5", [60]), *make_arm_records("lenet5", [60], minute=1))
    assert Study(tmp_path).conflicts == []
    (conflict,) = Study(store_documents(tmp_path, *make_arm_records("lenet5", [68], minute=2))).conflicts
    assert "(cpu, seed 0) has more than one outcome. The run that counts has 60.00%" in str(conflict)
    assert str(conflict).endswith(".json has 68.00% on no hardware.")


def test_declared_run_is_preferred_to_an_override_with_the_same_key(tmp_path):
    updated_paper = make_paper_with_arm(
        Arm("lenet5", "", get_paper(LENET).get_arm("lenet5").settings | {"batch_size": assumed(7, "")}, 3)
    )
    store_documents(tmp_path, *make_arm_records("lenet5", [60], overrides={"batch_size": 7}))
    assert Study(tmp_path, [updated_paper]).get_result(LENET, "F1").verdict == "not run"
    store_documents(tmp_path, *make_arm_records("lenet5", [68], paper=updated_paper, minute=1))
    assert Study(tmp_path, [updated_paper]).get_result(LENET, "F1").evidence.values == (68,)


def test_records_of_unknown_papers_are_listed_as_undeclared(tmp_path):
    store_documents(tmp_path, *make_arm_records("lenet5", [68], paper=replace(get_paper(LENET), name="sixth")))
    assert [record.paper for record in Study(tmp_path).undeclared.values()] == ["sixth"]


def test_diverged_run_counts_as_a_seed_at_chance(tmp_path):
    store_documents(
        tmp_path, *make_arm_records("lenet5", [70, 70]), *make_arm_records("lenet5", [0], first_seed=2, diverged=True)
    )
    result = Study(tmp_path).get_result(LENET, "F1")
    assert (result.evidence.measured, result.flags) == (50, ("short", "diverged (1 of 3)"))


def test_collapsed_run_is_reported_separately_from_diverged_run(tmp_path):
    collapsed = make_arm_records("lenet5", [0], first_seed=1, predictions=np.full(10_000, 3))
    store_documents(
        tmp_path,
        *make_arm_records("lenet5", [70]),
        *collapsed,
        *make_arm_records("lenet5", [0], first_seed=2, diverged=True),
    )
    store_documents(tmp_path, *make_arm_records("lenet5-1", [10, 10, 10]))
    collapsed_result, chance_result = (Study(tmp_path).get_result(LENET, claim) for claim in ("F1", "F2"))
    assert collapsed_result.evidence.measured == 30
    assert "In 1 of its 3 runs, the network gives every test image the same class." in collapsed_result.reason
    assert "same class" not in chance_result.reason


def test_every_claim_is_evaluated_when_all_runs_diverged(tmp_path):
    for paper in Study(tmp_path).papers.values():
        for arm in paper.arms:
            store_documents(tmp_path, *make_arm_records(arm.name, [0] * 3, paper=paper, diverged=True))
    results = [result for result in Study(tmp_path).list_results() if not result.claim.check]
    assert all(any(flag.startswith("diverged") for flag in result.flags) for result in results)
    assert {result.verdict for result in results if result.claim.kind == "better"} == {"not reproduced", "inconclusive"}
    assert all(
        ("short" in result.flags) == result.is_shortened_miss for result in results if result.claim.kind == "better"
    )


def test_interval_covers_images_for_differences_and_small_test_sets(tmp_path):
    for arm, dataset in (("corel-pca", "corel1000"), ("cifar-pca", "cifar10")):
        predictions = make_classes(dataset)
        predictions[: len(predictions) // 10] = 10
        store_documents(tmp_path, *make_arm_records(arm, [0] * 3, paper=PCA, predictions=predictions))
    study = Study(tmp_path)
    cifar, corel, cross_dataset = (study.get_result(PCA, claim) for claim in ("P1", "P2", "P15"))
    corel_error, cifar_error = (1.959964 * math.sqrt(90 * 10 / (size - 1)) for size in (200, 10_000))
    assert (corel.evidence.interval.high, corel.verdict) == (pytest.approx(90 + corel_error), "inconclusive")
    assert corel.required_seed_count is None
    assert corel.reason.endswith("sampling error of ±4.2.")
    assert (cifar.evidence.interval.high, cifar.verdict) == (90, "not reproduced")
    assert cross_dataset.evidence.interval.high == pytest.approx(math.hypot(corel_error, cifar_error))


def test_inconclusive_comparison_reports_required_seed_count(tmp_path):
    store_documents(tmp_path, *make_arm_records("lenet5", [70, 70, 70]), *make_arm_records("lenet5-1", [70, 71, 72]))
    result = Study(tmp_path).get_result(LENET, "F4")  # mean 1, deviation 1: t/√n is 1.05 at 6 seeds and 0.92 at 7
    assert (result.verdict, result.required_seed_count) == ("inconclusive", 7)


def test_vote_interval_is_over_images(tmp_path):
    for seed in range(3):  # each seed misclassifies a different 100 images
        predictions = make_classes("mnist")
        predictions[100 * seed : 100 * seed + 100] = 10
        store_documents(
            tmp_path, *make_arm_records("asymmetric", [0], paper=ELM, first_seed=seed, predictions=predictions)
        )
        result = Study(tmp_path).get_result(ELM, "A15")
        assert result.verdict == ("reproduced" if seed == 2 else "inconclusive")
    expected = stats.ttest_1samp(np.repeat([100 / 3, 0], [300, 9700]), 0).confidence_interval()
    assert (result.evidence.measured, result.evidence.seed_count) == (pytest.approx(1), 3)
    assert (result.evidence.interval.low, result.evidence.interval.high) == pytest.approx(tuple(expected))


def test_unknown_names_raise_study_error(tmp_path):
    study = Study(tmp_path)
    with pytest.raises(StudyError, match="Did you mean 'pca-init'"):
        study.list_results("pca_init")
    with pytest.raises(StudyError, match="Did you mean 'lenet5'"):
        study.records(LENET, "lenet")
    with pytest.raises(StudyError, match="Unknown claim"):
        study.get_result(LENET, "P1")


def test_smoke_check_record_is_returned_without_verdict(tmp_path):
    study = Study(store_documents(tmp_path, make_check_record(LENET, "F12", [72], "smoke")))
    assert study.get_check_record(LENET, "F12").values == [72]
    assert study.get_result(LENET, "F12").verdict == "not run"


def test_check_record_is_selected_by_profile_then_value_count_then_age(tmp_path):
    def store_and_select_values(values, profile, minute):
        return (
            Study(store_documents(tmp_path, make_check_record(ELM, "A4", values, profile, minute=minute)))
            .get_check_record(ELM, "A4")
            .values
        )

    assert store_and_select_values([1] * 9, "cpu", minute=0) == [1] * 9
    assert store_and_select_values([2] * 3, "full", minute=1) == [2] * 3
    assert store_and_select_values([3] * 4, "full", minute=3) == [3] * 4
    assert store_and_select_values([4] * 4, "full", minute=4) == [3] * 4
    assert store_and_select_values([5] * 4, "full", minute=2) == [5] * 4


@pytest.mark.parametrize(
    "ineligible_run",
    [
        make_run(ELM, "symmetric", overrides={"epochs": 1}),
        make_run(ELM, "symmetric", seed=5),
        make_run(ELM, "symmetric", "smoke"),
        make_run(ELM, "solved-elm"),
    ],
    ids=["override", "extra seed", "smoke", "reading"],
)
def test_check_record_of_ineligible_run_is_ignored(tmp_path, ineligible_run):
    runs = [make_run(ELM, "symmetric", seed=1), make_run(ELM, "symmetric", seed=2), ineligible_run]
    assert (
        Study(store_documents(tmp_path, make_check_record(ELM, "A12", [95] * 3, runs=runs)))
        .get_result(ELM, "A12")
        .verdict
        == "not run"
    )


def test_figure_data_is_the_newest_current_at_highest_priority_profile(tmp_path):
    def make_marked_data(marker, *arguments, **options):
        return make_figure_data(ELM, "maps", {"mark": np.array(marker)}, *arguments, **options)

    stale = make_marked_data(4, "full", [make_run(ELM, "symmetric", "full", overrides={"epochs": 1})])
    study = Study(
        store_documents(
            tmp_path, make_marked_data(1), make_marked_data(2, minute=1), make_marked_data(3, "smoke", minute=2), stale
        )
    )
    assert study.get_figure_data(ELM, "maps").arrays["mark"] == 2
    assert study.get_figure_data(ELM, "digit") is None
