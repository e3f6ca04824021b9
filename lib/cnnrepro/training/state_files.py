"""Write and read checkpoints and weights. torch stores a CRC-32 of each tensor, but `torch.load` ignores it."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from cnnrepro.errors import StudyError
from cnnrepro.records.documents import write_atomically

DIRECTORY_ATTRIBUTE = 0x10  # torch returns uninitialised memory for an archive member that has it


class DamagedFileError(StudyError):
    """A checkpoint or weights file cannot be used. The message names it."""


def save_state(path: Path, state: dict[str, Any]) -> None:
    """Write `state` to `path` atomically, in torch's format and with checksums."""
    buffer, previous_option = io.BytesIO(), torch.serialization.get_crc32_options()
    torch.serialization.set_crc32_options(True)
    try:
        torch.save(state, buffer)
    finally:
        torch.serialization.set_crc32_options(previous_option)
    write_atomically(path, buffer.getvalue())


def load_state(path: Path) -> dict[str, Any]:
    """Return the state at `path` on the CPU, or raise `DamagedFileError` if it is not what `save_state` wrote."""
    buffer = io.BytesIO(path.read_bytes())
    try:
        with zipfile.ZipFile(buffer) as archive:
            if archive.testzip() or any(member.external_attr & DIRECTORY_ATTRIBUTE for member in archive.infolist()):
                raise ValueError("its content does not match its checksums")
        buffer.seek(0)
        state = torch.load(buffer, map_location="cpu", weights_only=True)
        if not isinstance(state, dict):
            raise ValueError(f"it holds a {type(state).__name__}, not a dict")
    except MemoryError:
        raise
    except Exception as error:  # zipfile and torch raise many types for a damaged archive
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise DamagedFileError(f"{path} is damaged ({cause}).") from error
    return state
