"""Find the devices on which torch can compute, without creating a CUDA context."""

import re
import sys
from functools import cache

import torch

from cnnrepro.errors import StudyError


def select_devices(name: str) -> list[str]:
    """Return the usable devices that `name` stands for, and print why any other one is skipped.

    "cuda" stands for every GPU. "auto" stands for the GPUs, else Apple's MPS, else the CPU.

    Raises:
        StudyError: This machine has no such device, or torch cannot compute on it.
    """
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    others = ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if name == "auto":
        groups = [gpus, *([device] for device in others)]
    elif name == "cuda" and gpus:
        groups = [gpus]
    elif name in gpus + others:
        groups = [[name]]
    else:
        raise StudyError(f"There is no device {name!r} on this machine. Choose from: auto, {', '.join(gpus + others)}.")
    faults: dict[str, str] = {}
    for group in groups:
        faults |= {device: fault for device in group if (fault := _find_device_fault(device))}
        if usable_devices := [device for device in group if device not in faults]:
            for device, fault in faults.items():
                _print_once(f"Skipping {device}: {fault}.")
            return usable_devices
    raise StudyError(" ".join(f"Cannot compute on {device}: {fault}." for device, fault in faults.items()))


@cache
def _print_once(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _find_device_fault(device: str) -> str | None:
    """Return why torch cannot compute on `device`, or None if it can."""
    try:
        if device == "mps":  # a virtual machine can report MPS and fail to allocate on it
            torch.ones(1, device=device).add(1).item()
        elif device != "cpu":
            return _find_gpu_fault(device)
    except Exception as error:
        return str(error).partition("\n")[0].removesuffix(".") or type(error).__name__
    return None


def _find_gpu_fault(device: str) -> str | None:
    """Return a cause if this build of torch has no kernels for the GPU `device`.

    torch counts GPUs through NVML, which works with any driver. This query raises if the driver is too old.
    """
    major, minor = torch.cuda.get_device_capability(device)
    matches = (re.match(r"(sm|compute)_(\d+)(\d)", name) for name in torch.cuda.get_arch_list())
    architectures = [(match[1], int(match[2]), int(match[3])) for match in matches if match]  # none under ROCm
    # A binary runs on later minor versions, and PTX ("compute") is compiled for any later GPU.
    if not architectures or any(
        (code_major, code_minor) <= (major, minor) and (kind == "compute" or code_major == major)
        for kind, code_major, code_minor in architectures
    ):
        return None
    return (
        f"torch {torch.__version__} has kernels for {', '.join(torch.cuda.get_arch_list())}, and this GPU is "
        f"sm_{major}{minor}. Install a build for it from pytorch.org"
    )
