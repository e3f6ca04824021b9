"""Select the device, precision and speed optimisations. They affect only rounding and dropout masks."""

import os
from dataclasses import dataclass
from typing import Self

import torch

from cnnrepro.training.devices import select_devices

MIN_COMPILED_STEPS = 30_000


def pick_device(name: str = "auto") -> torch.device:
    """Return the first usable device that `name` stands for. `select_devices` describes the names and errors."""
    return torch.device(select_devices(name)[0])


def _has_native_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@dataclass(frozen=True)
class Execution:
    """How training is computed. The defaults are eager float32, the reference that `tuned` is tested against."""

    device: torch.device
    dtype: torch.dtype = torch.float32  # of the weights
    mixed: bool = False  # bfloat16 activations
    fused: bool = False  # a fused optimiser, and channels last
    graphs: bool = False  # the step runs over static buffers, as a CUDA graph on a GPU
    compiled: bool = False  # the captured step is compiled by torch.compile

    @classmethod
    def tuned(cls, device: torch.device, steps: int = 0) -> Self:
        """Return the fastest options that `device` supports.

        `steps` is the total training step count of all runs. Compilation is enabled only on a GPU, and only from
        `MIN_COMPILED_STEPS` steps, below which it costs more time than it saves.
        """
        is_cuda = device.type == "cuda"
        graphs = is_cuda and os.environ.get("CNNREPRO_GRAPHS") != "0"
        return cls(
            device,
            mixed=_has_native_bfloat16(device),
            fused=is_cuda or device.type == "cpu",
            graphs=graphs,
            compiled=graphs and steps >= MIN_COMPILED_STEPS,
        )

    @property
    def precision(self) -> str:
        return "mixed bfloat16" if self.mixed else str(self.dtype).removeprefix("torch.")

    @property
    def memory_format(self) -> torch.memory_format:
        return torch.channels_last if self.fused else torch.contiguous_format

    @property
    def fuses_convolutions(self) -> bool:
        """Whether to fuse convolutions, which saves arithmetic but adds a launch: slower for an eager GPU step."""
        return self.fused and (self.device.type == "cpu" or self.graphs)

    @property
    def pads_channels(self) -> bool:
        """Whether to zero-pad the images' channels to the multiple that a GPU's tensor cores need."""
        return self.fused and self.graphs and self.device.type == "cuda"

    @property
    def uses_fourier_convolution(self) -> bool:
        """Whether convolutions may use the Fourier transform, which needs MKL's batched float32 matrix products."""
        return self.fused and self.device.type == "cpu" and not self.mixed and torch.backends.mkl.is_available()

    @property
    def folds_batch_norms(self) -> bool:
        """Whether evaluation folds batch normalisation into convolutions, which on a GPU would add kernel launches."""
        return self.fused and self.device.type == "cpu"

    @property
    def batches_per_chunk(self) -> int:
        """The number of batches augmented together: few to fit a CPU's cache, many to save GPU kernel launches."""
        return 64 if self.device.type == "cuda" else 4

    @property
    def evaluation_batch_size(self) -> int:
        return 1000 if self.device.type == "cuda" else 125

    def autocast(self) -> torch.autocast:
        """Return the mixed-precision context, which is disabled unless `mixed` is set."""
        # A graph would replay cached casts instead of recomputing them.
        return torch.autocast(
            self.device.type if self.mixed else "cpu", torch.bfloat16, self.mixed, cache_enabled=False
        )
