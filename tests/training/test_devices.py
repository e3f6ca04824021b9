"""Selecting among mocked devices, on some of which torch cannot compute."""

import pytest
import torch

from cnnrepro.errors import StudyError
from cnnrepro.training import devices

ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "compute_120"]
OLD_DRIVER = RuntimeError("The NVIDIA driver on your system is too old (found version 12020).\nA traceback")


@pytest.fixture
def mock_machine(monkeypatch):
    """Return a function that takes each GPU's compute capability, or the error that querying it raises."""

    def configure_machine(*gpus, architectures=ARCHITECTURES, has_mps=False):
        def get_capability(device):
            if isinstance(gpu := gpus[torch.device(device).index], Exception):
                raise gpu
            return gpu

        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(gpus))
        monkeypatch.setattr(torch.cuda, "get_device_capability", get_capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: architectures)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: has_mps)

    devices._print_once.cache_clear()
    return configure_machine


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (9, 0), (10, 3), (12, 0), (13, 0)])
def test_gpu_with_a_binary_or_ptx_is_selected_silently(mock_machine, capsys, capability):
    mock_machine(capability)
    assert (devices.select_devices("auto"), capsys.readouterr().err) == (["cuda:0"], "")


@pytest.mark.parametrize(
    ("gpu", "cause"), [((7, 0), "is sm_70"), ((6, 1), "is sm_61"), ((11, 0), "is sm_110"), (OLD_DRIVER, "too old")]
)
def test_unusable_gpu_is_skipped_once_by_auto_and_rejected_by_name(mock_machine, capsys, gpu, cause):
    mock_machine(gpu)
    assert [devices.select_devices(name) for name in ("auto", "auto", "cpu")] == [["cpu"]] * 3
    (message,) = capsys.readouterr().err.splitlines()
    assert message.startswith("Skipping cuda:0: ")
    assert cause in message
    for name in ("cuda", "cuda:0"):
        with pytest.raises(StudyError, match=f"Cannot compute on cuda:0: .*{cause}"):
            devices.select_devices(name)


@pytest.mark.parametrize("name", ["auto", "cuda"])
def test_usable_gpus_are_selected_beside_an_unusable_one(mock_machine, name):
    mock_machine((6, 1), (9, 0), (9, 0))
    assert devices.select_devices(name) == ["cuda:1", "cuda:2"]


def test_rocm_gpu_is_selected(mock_machine):
    mock_machine((9, 4), architectures=["gfx90a", "gfx942"])
    assert devices.select_devices("auto") == ["cuda:0"]


def test_mps_that_cannot_allocate_is_skipped(mock_machine, monkeypatch, capsys):
    def raise_out_of_memory(*_, **__):
        raise RuntimeError("MPS backend out of memory")

    mock_machine(has_mps=True)
    monkeypatch.setattr(torch, "ones", raise_out_of_memory)
    assert devices.select_devices("auto") == ["cpu"]
    assert capsys.readouterr().err == "Skipping mps: MPS backend out of memory.\n"
