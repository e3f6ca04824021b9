"""The inputs of one book build, and the content that is computed from them."""

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import nbformat
from nbformat import NotebookNode

from cnnrepro.analysis.study import Study
from cnnrepro.papers.declaration import Paper
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY
from cnnrepro.publishing.build_cache import BuildCache
from cnnrepro.publishing.chapter_batch import (
    CellOutputs,
    build_executed_notebook,
    list_code_cells,
    read_notebook,
    start_batches,
)
from cnnrepro.publishing.notebook_runner import execute_notebook


@dataclass(frozen=True)
class UserChapter:
    """The chapter of a user's paper.

    Attributes:
        notebook: The notebook's original path. It is executed in that directory, beside the paper's module.
        run_argument: The name by which `cnnrepro run` finds the paper from that directory.
    """

    notebook: Path
    run_argument: str


@dataclass
class BookContext:
    """The inputs of one book build.

    Attributes:
        results_directory: The absolute path of the results that the book presents.
        papers: The papers of the book, or None for the built-in ones.
        user_chapters: The chapters of users' papers, keyed by page name.
        image_directories: The directory that a user's page's image paths are relative to, keyed by page name.
        cache: The content that earlier builds computed from the same records and code.
    """

    results_directory: Path = PUBLISHED_RESULTS_DIRECTORY
    papers: Sequence[Paper] | None = None
    user_chapters: dict[str, UserChapter] = field(default_factory=dict)
    image_directories: dict[str, Path] = field(default_factory=dict)
    cache: BuildCache = field(default_factory=BuildCache)
    _output_waiters: dict[Path, Callable[[], CellOutputs | None]] = field(default_factory=dict)

    @cached_property
    def study(self) -> Study:
        """The study, which is loaded only if some content is missing from the cache."""
        return Study(self.results_directory, self.papers)

    def compute_from_study[Value](self, key: object, compute: Callable[[Study], Value]) -> Value:
        """Return `compute(study)`, which is cached under `key` unless the book has a user's paper.

        A user's module can import or read any file, so no digest covers it.
        """
        if self.user_chapters:
            return compute(self.study)
        return self.cache.get_or_compute(key, lambda: compute(self.study))

    @contextmanager
    def prefetch_chapters(self, sources: Iterable[Path]) -> Iterator[None]:
        """Execute in the background those of the built-in notebooks `sources` whose outputs are not cached."""
        uncached_sources = [source for source in sources if _get_cache_key(read_notebook(source)) not in self.cache]
        if uncached_sources:
            _print_progress(uncached_sources)
        with start_batches(uncached_sources, self._parameters) as self._output_waiters:
            yield

    def execute_chapter(self, page: str, source: Path) -> NotebookNode:
        """Return the notebook `source` of `page` with its outputs. A user's notebook is executed on every build."""
        if page in self.user_chapters:
            notebook = self._execute_notebook(self.user_chapters[page].notebook)
            _remove_html_alternatives([cell.outputs for cell in list_code_cells(notebook)])
            return notebook

        def compute_outputs() -> CellOutputs:
            outputs = self._output_waiters[source]() if source in self._output_waiters else None
            outputs = outputs or [cell.outputs for cell in list_code_cells(self._execute_notebook(source))]
            _remove_html_alternatives(outputs)
            return outputs

        cell_outputs = self.cache.get_or_compute(_get_cache_key(read_notebook(source)), compute_outputs)
        return build_executed_notebook(source, cell_outputs)

    @property
    def _parameters(self) -> dict[str, Any]:
        """The papermill parameters with which a chapter displays the results without training."""
        is_published = self.results_directory == PUBLISHED_RESULTS_DIRECTORY
        return {"profile": None, "results_dir": None if is_published else str(self.results_directory)}

    def _execute_notebook(self, source: Path) -> NotebookNode:
        """Execute `source` in its own kernel, and return it. If it fails, it stays in a temporary directory."""
        _print_progress([source])
        executed_path = Path(mkdtemp(prefix="cnnrepro-"), f"{source.stem}.ipynb")
        execute_notebook(source, executed_path, self._parameters)
        notebook: NotebookNode = nbformat.read(executed_path, as_version=4)
        shutil.rmtree(executed_path.parent)
        notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.tags]
        return notebook


# Set by `book_builder.build_book`. A direct jupyter-book build defaults to the published results.
BOOK_CONTEXT: ContextVar[BookContext] = ContextVar("book_context")


def _get_cache_key(notebook: NotebookNode) -> object:
    """Return the cache key of the outputs of `notebook`, which an edit to its Markdown cells does not change."""
    return ["outputs", [[cell.source, cell.metadata.get("tags", [])] for cell in list_code_cells(notebook)]]


def _remove_html_alternatives(cell_outputs: CellOutputs) -> None:
    """Keep only the HTML of each output that has any. The other types are for viewers that do not render HTML."""
    for output in chain.from_iterable(cell_outputs):
        if "text/html" in output.get("data", ()):
            output.update(data={"text/html": output["data"]["text/html"]}, metadata={})


def _print_progress(sources: Iterable[Path]) -> None:
    print(f"Executing {', '.join(source.name for source in sources)}.", file=sys.stderr, flush=True)
