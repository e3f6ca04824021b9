"""Execute several built-in chapters in one kernel, so that they share its start-up and its imports.

`start_batches` runs this module as a script, because papermill changes the working directory of its process.
papermill is imported where it is called, so that a book from the cache does not import it.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jupytext
import nbformat
from nbformat import NotebookNode

from cnnrepro.publishing.notebook_runner import KERNELSPEC, execute_notebook
from cnnrepro.records.documents import write_atomically

CellOutputs = list[list[dict[str, Any]]]  # the outputs of each code cell of one notebook
MAX_KERNEL_COUNT = 5
SETUP_CODE = "from cnnrepro.runs.memory_management import reduce_collections\nreduce_collections()"
SOURCE_INDEX_KEY = "source_index"  # cell metadata: the chapter that a cell of the combined notebook comes from


def read_notebook(source: Path) -> NotebookNode:
    """Return the percent-format notebook at `source`."""
    return deepcopy(_parse_notebook(source.read_text(encoding="utf-8-sig")))


@lru_cache
def _parse_notebook(text: str) -> NotebookNode:
    notebook: NotebookNode = jupytext.reads(text, fmt="py:percent")
    return notebook


def list_code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    """Return the code cells of `notebook`, without the one in which papermill sets the parameters."""
    return [
        cell
        for cell in notebook.cells
        if cell.cell_type == "code" and "injected-parameters" not in cell.metadata.get("tags", ())
    ]


def build_executed_notebook(source: Path, cell_outputs: CellOutputs) -> NotebookNode:
    """Return the notebook `source` with `cell_outputs`, and with the metadata that executing it would add."""
    notebook = read_notebook(source)
    notebook.metadata.update(kernelspec=KERNELSPEC, language_info={"name": "python", "pygments_lexer": "ipython3"})
    for count, (cell, outputs) in enumerate(zip(list_code_cells(notebook), cell_outputs, strict=True), 1):
        cell.execution_count, cell.outputs = count, nbformat.from_dict(outputs)
        for output in cell.outputs:
            if "execution_count" in output:  # it was counted from the start of the batch
                output.execution_count = count
    return notebook


def write_executed_notebook(
    source: Path, output_path: Path, parameters: dict[str, Any], cell_outputs: CellOutputs
) -> None:
    """Write the notebook `source` to `output_path` with `cell_outputs`, and with papermill's cell of `parameters`."""
    from papermill.parameterize import parameterize_notebook

    notebook = build_executed_notebook(source, cell_outputs)
    notebook.metadata.papermill = {}
    for cell in notebook.cells:
        cell.metadata.setdefault("tags", [])
    write_atomically(output_path, nbformat.writes(parameterize_notebook(notebook, parameters)).encode())


@contextmanager
def start_batches(
    sources: Sequence[Path], parameters: dict[str, Any]
) -> Iterator[dict[Path, Callable[[], CellOutputs | None]]]:
    """Execute the notebooks `sources` in the background, in one kernel for each core, until the block exits.

    Yields:
        For each source, a function that waits for its outputs and returns them, or None if its batch failed.
    """

    def wait_for_outputs(process: subprocess.Popen[bytes], output_path: Path, index: int) -> CellOutputs | None:
        return None if process.wait() else list(json.loads(output_path.read_bytes())[index])

    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    kernel_count = min(core_count, len(sources), MAX_KERNEL_COUNT)
    waiters: dict[Path, Callable[[], CellOutputs | None]] = {}
    with ExitStack() as stack:
        for kernel_index in range(kernel_count):
            batch = sources[kernel_index::kernel_count]
            output_path = Path(stack.enter_context(TemporaryDirectory(prefix="cnnrepro-")), "outputs.json")
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, output_path, json.dumps(parameters), *batch],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # the caller executes a failed batch's chapters singly, to report the error
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            waiters |= {
                source: partial(wait_for_outputs, process, output_path, batch.index(source)) for source in batch
            }
        yield waiters


def _execute_batch(sources: Sequence[Path], parameters: dict[str, Any], directory: Path) -> list[CellOutputs]:
    """Execute `sources` in `directory` as one notebook that clears its variables between them; return their outputs."""
    assignments = "\n".join(f"{name} = {value!r}" for name, value in parameters.items())
    cells = [nbformat.v4.new_code_cell(SETUP_CODE)]
    for index, source in enumerate(sources):
        cells.append(nbformat.v4.new_code_cell("get_ipython().reset(new_session=False)"))
        for cell in list_code_cells(read_notebook(source)):
            tags = cell.metadata.get("tags", [])
            cell.metadata = {"tags": [tag for tag in tags if tag != "parameters"], SOURCE_INDEX_KEY: index}
            cells += [cell, nbformat.v4.new_code_cell(assignments)] if "parameters" in tags else [cell]
    combined_path, executed_path = directory / "batch.py", directory / "batch.ipynb"
    combined_path.write_text(jupytext.writes(nbformat.v4.new_notebook(cells=cells), "py:percent"), encoding="utf-8")
    execute_notebook(combined_path, executed_path, {})
    executed_cells = nbformat.read(executed_path, as_version=4).cells
    return [
        [cell.outputs for cell in executed_cells if cell.metadata.get(SOURCE_INDEX_KEY) == index]
        for index in range(len(sources))
    ]


def _run_script(output_path: str, parameters_json: str, *sources: str) -> None:
    """Execute the notebooks `sources`, and write their outputs to `output_path` as JSON."""
    outputs = _execute_batch(list(map(Path, sources)), json.loads(parameters_json), Path(output_path).parent)
    Path(output_path).write_text(json.dumps(outputs), encoding="utf-8")


if __name__ == "__main__":
    _run_script(*sys.argv[1:])
