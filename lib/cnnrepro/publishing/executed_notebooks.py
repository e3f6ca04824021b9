"""Keep the executed notebooks in a results directory's `.work/notebooks` up to date, for `cnnrepro run`.

The modules that start kernels are imported late, because no kernel starts if every notebook is up to date.
"""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from cnnrepro.errors import StudyError
from cnnrepro.papers.registry import BUILT_IN_NAMES
from cnnrepro.publishing.build_cache import compute_input_digest
from cnnrepro.records.documents import write_atomically
from cnnrepro.records.store import Store


def update_notebooks(sources: Mapping[str, Path], store: Store, on_error: Callable[[str, StudyError], None]) -> None:
    """Execute the notebooks on the records in `store`, except a built-in one whose inputs and output are unchanged.

    A user's notebook is always executed, in its own kernel, because it can import or read any file.

    Args:
        sources: Each notebook's path, keyed by the built-in paper's name or the path of the user's module.
        store: The results directory.
        on_error: Called with the key and the error of each notebook that fails. The others are still executed.
    """
    input_digest = compute_input_digest(store.directory) if sources.keys() & BUILT_IN_NAMES else None
    outdated_sources = {}
    for name, source in sources.items():
        if name in BUILT_IN_NAMES and input_digest and _is_up_to_date(source, store, input_digest):
            print(f"Up to date: {_get_output_path(source, store)}", flush=True)
        else:
            outdated_sources[name] = source
    executed_sources = _execute_notebooks(outdated_sources, store, on_error) if outdated_sources else []
    # A record that arrived during the execution may have reached only some of the notebooks.
    if executed_sources and input_digest and input_digest == compute_input_digest(store.directory):
        for source in executed_sources:
            write_atomically(_get_digest_path(source, store), _compute_notebook_digest(source, store, input_digest))


def _execute_notebooks(
    sources: Mapping[str, Path], store: Store, on_error: Callable[[str, StudyError], None]
) -> list[Path]:
    """Execute `sources` as `update_notebooks` describes, and return the built-in ones that succeeded."""
    from cnnrepro.publishing.chapter_batch import start_batches, write_executed_notebook
    from cnnrepro.publishing.notebook_runner import execute_notebook

    # Without `profile`, a notebook only reads the directory, so its kernel does not replay the probes again.
    parameters = {"results_dir": str(store.directory)}
    built_in_sources = [source for name, source in sources.items() if name in BUILT_IN_NAMES]
    executed_sources = []
    with start_batches(built_in_sources if len(built_in_sources) > 1 else [], parameters) as output_waiters:
        for name, source in sources.items():
            output_path = _get_output_path(source, store)
            try:
                if source in output_waiters and (outputs := output_waiters[source]()):
                    write_executed_notebook(source, output_path, parameters, outputs)
                else:
                    execute_notebook(source, output_path, parameters)
            except StudyError as error:
                on_error(name, error)
            else:
                print(f"Executed {output_path}", flush=True)
                executed_sources += [source] if source in built_in_sources else []
    return executed_sources


def _get_output_path(source: Path, store: Store) -> Path:
    return store.work_directory / "notebooks" / f"{source.stem}.ipynb"


def _get_digest_path(source: Path, store: Store) -> Path:
    return _get_output_path(source, store).with_name(f".{source.stem}.digest")


def _compute_notebook_digest(source: Path, store: Store, input_digest: str) -> bytes:
    """Return the SHA-256 of `input_digest`, the notebook `source` and its executed copy in `store`."""
    return hashlib.sha256(
        b"\0".join([input_digest.encode(), source.read_bytes(), _get_output_path(source, store).read_bytes()])
    ).digest()


def _is_up_to_date(source: Path, store: Store, input_digest: str) -> bool:
    """Return whether the executed copy of `source` is unchanged since it was executed under `input_digest`."""
    with suppress(OSError):
        return _get_digest_path(source, store).read_bytes() == _compute_notebook_digest(source, store, input_digest)
    return False
