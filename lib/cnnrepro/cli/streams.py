"""Standard streams on which neither an unencodable character nor a closed pipe fails a command."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _OutputStream(io.TextIOWrapper):
    """A text stream that discards its output once the pipe is closed, so that a command keeps its exit status."""

    def write(self, text: str) -> int:
        with self._discard_on_broken_pipe():
            super().write(text)
        return len(text)

    def flush(self) -> None:
        with self._discard_on_broken_pipe():
            super().flush()

    @contextmanager
    def _discard_on_broken_pipe(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())


def configure_output_streams() -> None:
    """Replace stdout and stderr with streams that write a character outside their encoding by its Unicode name."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper) and not isinstance(stream, _OutputStream):  # replacing one closes it
            setattr(sys, name, _OutputStream(stream.buffer, stream.encoding, "namereplace", line_buffering=True))


def print_as_utf8(text: str) -> None:
    """Write `text`, the content of a data file, to stdout in UTF-8 regardless of the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="namereplace")
    print(text, end="")


def print_to_stderr(message: str) -> None:
    print(message, file=sys.stderr)
