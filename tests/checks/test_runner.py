"""Test which check records and figure data `compute_missing_records` stores, reuses and recomputes."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import torch

from cnnrepro.analysis.study import Study
from cnnrepro.analysis.variant_measures import list_checks
from cnnrepro.checks.context import CPU
from cnnrepro.checks.runner import compute_missing_records
from cnnrepro.papers.declaration import Arm
from cnnrepro.papers.registry import PAPER_NAMES, get_paper
from cnnrepro.papers.settings import assumed
from cnnrepro.records.derived import CheckRecord, FigureData
from cnnrepro.records.documents import write_document
from cnnrepro.records.store import Store
from cnnrepro.training.execution import Execution
from cnnrepro.training.runner import execute_run
from cnnrepro.verification.integrity import verify_results

ELM = get_paper("asymmetric-elm")


def load_check_records(store):
    return list(store.load_documents("findings", CheckRecord).values())


def list_stored_names(store):
    """Return the claim ids of the stored check records and the names of the stored figure data."""
    exhibit_names = {figure_data.name for figure_data in store.load_documents("exhibits", FigureData).values()}
    return {check_record.check for check_record in load_check_records(store)} | exhibit_names


@pytest.mark.parametrize("name", PAPER_NAMES)
def test_compute_missing_records_stores_each_available_document_once(name, smoke_store):
    paper = get_paper(name)
    compute_missing_records(paper, "smoke", smoke_store, CPU, None)
    checks = {check_id: check for check_id, check in list_checks(paper) if not check.needs_gpu}
    unavailable = set() if paper is ELM else {"hardest"}
    assert list_stored_names(smoke_store) == set(checks) | set(paper.exhibits) - unavailable

    study = Study(smoke_store.directory)
    for check_id, declared in checks.items():
        check_record = study.get_check_record(name, check_id)
        assert len(check_record.values) == (1 if declared.exact or declared.arm else 2)
        assert len({tuple(row) for row in check_record.working}) == 1
        assert (check_record.environment.device, check_record.environment.threads) == ("cpu", 1)

    files = sorted(smoke_store.directory.rglob("*.json"))
    compute_missing_records(paper, "smoke", smoke_store, CPU, None)
    assert sorted(smoke_store.directory.rglob("*.json")) == files


def test_compute_missing_records_without_weights_skips_dependent_documents(smoke_store):
    shutil.rmtree(smoke_store.work_directory)
    compute_missing_records(ELM, "smoke", smoke_store, CPU, None, only={"A11", "A12", "A14", "feature-maps", "hardest"})
    assert list_stored_names(smoke_store) == {"A11", "hardest"}


def test_check_with_additional_seed_is_recomputed(smoke_store, monkeypatch):
    monkeypatch.setattr(Arm, "get_seed_count", lambda *_: 2)
    compute_missing_records(ELM, "smoke", smoke_store, CPU, None, only={"A16"})
    execute_run(ELM.build_run(ELM.get_arm("symmetric"), "smoke", 1), smoke_store, Execution(CPU))
    compute_missing_records(ELM, "smoke", smoke_store, CPU, None, only={"A16"})
    assert sorted(
        (len(check_record.values), len(check_record.runs)) for check_record in load_check_records(smoke_store)
    ) == [(1, 1), (2, 2)]


def test_check_with_changed_recipe_is_recomputed(smoke_store):
    compute_missing_records(ELM, "smoke", smoke_store, CPU, None, only={"A16"})
    faster = {"learning_rate": assumed(0.0123, "a test")}
    changed = replace(ELM, arms=tuple(replace(arm, settings=arm.settings | faster) for arm in ELM.arms))
    record = execute_run(changed.build_run(changed.get_arm("symmetric"), "smoke", 0), smoke_store, Execution(CPU))
    compute_missing_records(changed, "smoke", smoke_store, CPU, None, only={"A16"})
    assert Study(smoke_store.directory, [changed]).get_check_record(ELM.name, "A16").runs == [record.key]


def test_check_without_runs_is_recomputed_for_changed_recipe(smoke_store):
    compute_missing_records(ELM, "smoke", smoke_store, CPU, None, only={"A9"})
    narrow = {"gaussian_std": assumed(0.001, "a test")}
    changed = replace(ELM, arms=tuple(replace(arm, settings=arm.settings | narrow) for arm in ELM.arms))
    assert Study(smoke_store.directory, [changed]).get_check_record(ELM.name, "A9") is None
    compute_missing_records(changed, "smoke", smoke_store, CPU, None, only={"A9"})
    assert max(Study(smoke_store.directory, [changed]).get_check_record(ELM.name, "A9").values) < 0.1
    assert min(Study(smoke_store.directory).get_check_record(ELM.name, "A9").values) > 1


def test_check_with_stale_probes_fails_verify_and_is_recomputed(smoke_store, tmp_path):
    compute_missing_records(ELM, "smoke", smoke_store, CPU, None, only={"A9"})
    (current,) = load_check_records(smoke_store)
    probes = {key: [2 * value for value in probe] for key, probe in current.probes.items()}
    stale_store = Store(tmp_path / "old")
    path = write_document(
        stale_store.directory / "findings", "A9", current.model_copy(update={"probes": probes, "values": [0, 0]})
    )
    (error,) = verify_results(stale_store.directory, [ELM]).errors
    assert path.name in error
    compute_missing_records(ELM, "smoke", stale_store, CPU, None, only={"A9"})
    assert Study(stale_store.directory).get_check_record(ELM.name, "A9").values == current.values
    assert not verify_results(stale_store.directory, [ELM]).errors


def test_check_with_replaced_run_is_ignored(smoke_store):
    compute_missing_records(ELM, "smoke", smoke_store, CPU, None, only={"A16"})
    (run,) = Study(smoke_store.directory).records(ELM.name, "symmetric")
    write_document(
        smoke_store.get_record_directory(run),
        "again",
        run.model_copy(update={"probe": [1.0], "finished": datetime.now(UTC)}),
    )
    assert Study(smoke_store.directory).get_check_record(ELM.name, "A16") is None


def test_compute_missing_records_restores_torch_settings(smoke_store):
    def get_settings():
        return torch.get_num_threads(), torch.backends.cudnn.enabled, torch.backends.cudnn.allow_tf32

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    before = get_settings()
    compute_missing_records(ELM, "smoke", smoke_store, CPU, None, only={"A16"})
    after = get_settings()
    torch.set_num_threads(threads)
    assert after == before


def test_variant_check_times_its_own_twin_and_passes_verify(tmp_path):
    store = Store(tmp_path)
    compute_missing_records(ELM, "smoke", store, CPU, None, only={"A4-single-kernel"})
    (check_record,) = load_check_records(store)
    assert f"{ELM.get_arm('symmetric-single-kernel').title} (ms)" in check_record.working[0]
    assert not verify_results(store.directory, [ELM]).errors
