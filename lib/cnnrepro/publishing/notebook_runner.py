"""Execute a percent-format notebook with papermill."""

import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir
from typing import Any

import jupytext
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from cnnrepro.errors import StudyError
from cnnrepro.parsing.source_files import read_user_text

KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
# A Unix socket's path has at most 103 bytes on macOS and 107 on Linux, of which 22 follow the temporary directory.
MAX_SOCKET_PARENT_BYTES = 80
KERNEL_LOG_LINE_COUNT = 5


def execute_notebook(source: Path, output_path: Path, parameters: dict[str, Any]) -> None:
    """Execute the notebook `source` in its own directory, and save the result to `output_path` even if a cell fails.

    Raises:
        StudyError: If `source` is not UTF-8, a cell fails or the kernel dies.
    """
    import papermill  # deferred, because a book from the cache executes nothing

    class KernelManager(AsyncKernelManager):
        """Starts a kernel in the current interpreter, and connects over Unix sockets where they exist."""

        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            self.kernel_spec_manager.kernel_dirs = []  # ignore the kernels that the user has installed
            if os.name == "posix":  # kernels that start concurrently can pick the same TCP port
                self.transport, self.ip = "ipc", f"{socket_directory}/kernel"

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            """Start the kernel with its log in a file. What a cell prints still goes to the notebook."""
            await super().start_kernel(stdout=kernel_log, stderr=kernel_log, **options)

    notebook = jupytext.reads(read_user_text(source), fmt="py:percent")
    notebook.metadata["kernelspec"] = KERNELSPEC
    # papermill warns about each line of a parameters cell that is not `NAME = VALUE`, and injects all the same.
    logging.getLogger("papermill").setLevel(logging.ERROR)
    output_path.parent.mkdir(parents=True, exist_ok=True)
    # papermill treats the output path as a format string.
    escaped_path = str(output_path).replace("{", "{{").replace("}", "}}")
    is_path_too_long = os.name == "posix" and len(os.fsencode(gettempdir())) > MAX_SOCKET_PARENT_BYTES
    with (
        TemporaryDirectory(dir="/tmp" if is_path_too_long else None) as socket_directory,
        TemporaryFile() as kernel_log,
    ):
        try:
            papermill.execute_notebook(
                notebook,
                escaped_path,
                parameters,
                cwd=source.parent,
                progress_bar=False,
                request_save_on_cell_execute=False,
                kernel_manager_class=KernelManager,
            )
        except papermill.PapermillExecutionError as error:
            raise StudyError(f"The notebook failed with {error.ename}: {error.evalue} (see {output_path})") from None
        except RuntimeError as error:  # a `DeadKernelError`, or a kernel that did not start
            kernel_log.seek(0)
            log_lines = kernel_log.read().decode(errors="replace").splitlines()[-KERNEL_LOG_LINE_COUNT:]
            message = (
                f"The kernel died while it executed {source}. Memory may have run out."
                if isinstance(error, DeadKernelError)
                else f"The kernel could not execute {source}: {error}"
            )
            raise StudyError("\n".join([message, *log_lines])) from None
