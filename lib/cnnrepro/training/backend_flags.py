"""Change torch's global backend flags for the duration of a block.

`torch.backends.cudnn.flags` is unsuitable: it resets every flag that it is not given, such as `deterministic`, and
it raises once a user's code has set an `fp32_precision`.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def override_flags(backend: object, **flags: object) -> Iterator[None]:
    """Set the attributes `flags` of `backend`, such as `torch.backends.cudnn`, and restore them after the block."""
    with ExitStack() as stack:
        for name, value in flags.items():
            stack.callback(setattr, backend, name, getattr(backend, name))
            setattr(backend, name, value)
        yield
