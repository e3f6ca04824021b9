"""Stop a network's constructor before it allocates more than the limits allow."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from cnnrepro import limits

ALLOCATING_FUNCTIONS = (torch.empty, torch.zeros, torch.ones, torch.full, torch.rand, torch.randn)


class SizeLimitMode(TorchFunctionMode):
    """A context that raises `StudyError` instead of creating a tensor that takes the network past a limit."""

    def __init__(self, subject: str) -> None:
        super().__init__()
        self.subject, self.tensor_count, self.value_count = subject, 0, 0

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in ALLOCATING_FUNCTIONS:
            size = kwargs.get("size", args[0] if args and isinstance(args[0], Sequence) else args)
            self.tensor_count += 1
            self.value_count += math.prod(length for length in size if isinstance(length, int))
            limits.validate_limit(self.subject, self.value_count, limits.MAX_MODEL_VALUE_COUNT, "weights")
            limits.validate_limit(self.subject, self.tensor_count, limits.MAX_MODEL_TENSOR_COUNT, "tensors")
        return func(*args, **kwargs)
