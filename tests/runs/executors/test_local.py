"""Allocating a mocked machine's cores and GPUs to workers."""

from types import SimpleNamespace

import pytest
import torch

from cnnrepro.runs.executors import local


@pytest.fixture
def mock_machine(monkeypatch):
    def configure_machine(gpu_count, gibibytes=80, core_count=16):
        monkeypatch.setattr(local, "count_cpu_cores", lambda: core_count)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpu_count)
        monkeypatch.setattr(
            torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=gibibytes * 2**30)
        )
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_90"])
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)

    return configure_machine


@pytest.mark.parametrize(
    ("gpu_count", "device", "jobs", "run_count", "description", "stream_count"),
    [
        (0, "auto", None, 100, "on cpu (jobs: 16, threads: 1)", 1),
        (0, "cpu", None, 3, "on cpu (jobs: 3, threads: 5)", 1),
        (0, "cpu", 32, 100, "on cpu (jobs: 32, threads: 1)", 1),
        (2, "auto", None, 100, "on cuda:0, cuda:1 (jobs: 8, threads: 2)", 10),
        (2, "cuda:1", None, 100, "on cuda:1 (jobs: 4, threads: 4)", 10),
        (2, "cuda", 1, 100, "on cuda:0 (jobs: 1, threads: 4)", 10),
    ],
)
def test_local_executor_allocates_cores_and_gpus_to_workers(
    mock_machine, gpu_count, device, jobs, run_count, description, stream_count
):
    mock_machine(gpu_count)
    with local.create_local_executor(device, jobs, "cpu", run_count, unrecorded_count=0) as executor:
        assert (executor.description, executor.stream_count) == (description, stream_count)


@pytest.mark.parametrize(("gibibytes", "core_count", "worker_count"), [(80, 16, 4), (8, 16, 2), (16, 2, 2), (2, 16, 1)])
def test_gpu_worker_count_is_limited_by_memory_and_cores(mock_machine, gibibytes, core_count, worker_count):
    mock_machine(1, gibibytes, core_count)
    allocation = local.allocate_workers("auto", None, max_workers=100)
    assert allocation.devices == ["cuda:0"] * worker_count
    assert allocation.memory_limits == {"cuda:0": (gibibytes * 7 / 8 - worker_count) * 2**30}


def test_gpu_without_kernels_gets_no_worker(mock_machine, monkeypatch):
    mock_machine(2)
    monkeypatch.setattr(torch.cuda, "get_device_capability", {"cuda:0": (6, 1), "cuda:1": (9, 0)}.get)
    assert local.allocate_workers("auto", None, max_workers=100).devices == ["cuda:1"] * 4
