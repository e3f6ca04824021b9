"""Capture the training step as a CUDA graph, which replaces some hundred kernel launches by one."""

import gc
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import torch
from torch import Tensor

from cnnrepro.errors import is_gpu_memory_error
from cnnrepro.training.backend_flags import override_flags
from cnnrepro.training.capturability import find_capture_obstacle
from cnnrepro.training.fallbacks import FallbackWarning, get_first_line
from cnnrepro.training.losses import compute_cross_entropy
from cnnrepro.training.state import TrainState

WARM_UP_STEPS = 2
MAX_COMPILED_NETWORKS = 256  # each network recompiles the same function, and torch's default limit is 8


@cache
def _compile_cross_entropy() -> Callable[..., Tensor]:
    """Return `compute_cross_entropy` wrapped by `torch.compile`."""
    torch._dynamo.config.recompile_limit = MAX_COMPILED_NETWORKS
    return torch.compile(compute_cross_entropy, dynamic=False)


class CudaGraphStep:
    """Replaces `state.step` for batches shaped like `images` and `targets`. Any other batch uses the eager step.

    `execution` is `state.execution`, with `compiled` and `graphs` cleared if the step had to fall back.
    """

    def __init__(self, state: TrainState, images: Tensor, targets: Tensor) -> None:
        self.execution = execution = state.execution
        self._state = state
        self._images, self._targets = images.clone(memory_format=execution.memory_format), targets.clone()
        self._replay: Callable[[], None] = partial(state.step, self._images.detach(), self._targets)
        if obstacle := find_capture_obstacle(state.model, self._images, execution):
            self._fall_back("captured as a CUDA graph", obstacle, graphs=False)
            return
        if execution.compiled:
            self._try_upgrade("compiled", self._compile_step, graphs=True)
        if execution.device.type == "cuda":
            self._try_upgrade("captured as a CUDA graph", self._capture_step, graphs=False)

    def __call__(self, images: Tensor, targets: Tensor) -> None:
        if not self.execution.graphs or images.shape != self._images.shape or targets.shape != self._targets.shape:
            self._state.step(images, targets)
            return
        self._images.copy_(images)
        self._targets.copy_(targets)
        self._replay()

    def _try_upgrade(self, action: str, build_step: Callable[[], Callable[[], None]], *, graphs: bool) -> None:
        """Replace the step by what `build_step` returns, or fall back if that raises. The state is rolled back."""
        with self._state.rollback_state(), override_flags(torch.backends.cudnn, enabled=True, benchmark=True):
            try:
                self._replay = build_step()
            except Exception as error:
                if is_gpu_memory_error(error):  # the scheduler retries the run
                    raise
                self._fall_back(action, get_first_line(error), graphs=graphs)

    def _fall_back(self, action: str, cause: str, *, graphs: bool) -> None:
        """Disable compilation, keep graphs only if `graphs`, and warn that `action` failed because of `cause`."""
        self.execution = replace(self.execution, graphs=graphs, compiled=False)
        model_name, mode = type(self._state.model).__name__, "without torch.compile" if graphs else "eagerly"
        message = f"The training step of {model_name} cannot be {action} ({cause}), so it runs {mode}."
        warnings.warn(message, FallbackWarning, stacklevel=1)

    def _compile_step(self) -> Callable[[], None]:
        """Compile the loss, and return the step that applies it to the static buffers."""
        compute_loss = partial(_compile_cross_entropy(), label_smoothing=self._state.label_smoothing)
        step = partial(self._state.step, self._images.detach(), self._targets, compute_loss)
        step()  # torch compiles at the first call
        return step

    def _capture_step(self) -> Callable[[], None]:
        """Warm up and capture the current step, and return the graph's replay function."""
        # cuBLAS has one workspace per stream, so graphs that replay concurrently are captured on separate streams.
        current_stream = torch.cuda.current_stream()
        stream = torch.cuda.Stream() if current_stream == torch.cuda.default_stream() else current_stream
        graph, memory_pool = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle()
        stream.wait_stream(current_stream)
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_STEPS):
                self._replay()
            was_collecting = gc.isenabled()
            gc.disable()  # freeing another run's graph would invalidate the capture
            try:
                with torch.cuda.graph(graph, memory_pool, stream):
                    self._replay()
            except Exception:
                _abort_capture(stream.device_index, memory_pool)
                raise
            finally:
                if was_collecting:
                    gc.enable()
        return graph.replay


def _abort_capture(device_index: int, memory_pool: tuple[int, int]) -> None:
    """Take the allocator and the random generator out of capture mode, where a failed capture can leave them."""
    with suppress(RuntimeError):  # the capture may have ended properly
        torch._C._cuda_endAllocateToPool(device_index, memory_pool)
    generator = torch.cuda.default_generators[device_index]
    generator.graphsafe_set_state(torch.Generator(generator.device))  # each epoch seeds it
