"""Keep a book's generated content between builds, under a digest of everything that it is computed from."""

import gzip
import hashlib
import json
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import cnnrepro
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY
from cnnrepro.records.documents import compute_digest, write_atomically
from cnnrepro.records.store import DOCUMENT_TYPES, Store

CACHE_NAME = ".cnnrepro-cache"  # a file in the book's output directory
PACKAGE_DIRECTORY = Path(cnnrepro.__file__).parent
OVERRIDES_PATTERN = re.compile(rb'"overrides"\s*:\s*\{\s*"')


def compute_input_digest(results_directory: Path) -> str | None:
    """Return a digest of the records, of cnnrepro's source and of the installed versions.

    The published records are included, because a book of other records shows them too. The result is None if a record
    has overrides, which can name a dataset or module that the digest does not cover.
    """
    stores = map(Store, dict.fromkeys((results_directory, PUBLISHED_RESULTS_DIRECTORY)))
    document_paths = [path for store in stores for name in DOCUMENT_TYPES for path in store.list_files(name)]
    source_paths = sorted(
        path
        for path in PACKAGE_DIRECTORY.rglob("*")
        if path.is_file() and not {"__pycache__", "_study"}.intersection(path.relative_to(PACKAGE_DIRECTORY).parts)
    )
    file_digests = {}
    for path in (*document_paths, *source_paths):
        try:
            content = path.read_bytes()
        except OSError:  # loading the study reports it
            return None
        if path.suffix == ".json" and OVERRIDES_PATTERN.search(content):
            return None
        file_digests[str(path)] = hashlib.sha256(content).hexdigest()
    distributions = sorted({path.name for entry in sys.path for path in Path(entry).glob("*.dist-info")})
    return compute_digest([str(results_directory), file_digests, distributions, sys.version])


class BuildCache:
    """JSON values by key. A key is any JSON value that names what the value depends on, apart from the input digest."""

    def __init__(self) -> None:
        self._stored_values: dict[str, Any] = {}
        self._used_values: dict[str, Any] = {}
        self.needs_saving = False

    def __contains__(self, key: object) -> bool:
        return compute_digest(key) in self._stored_values

    def get_or_compute[Value](self, key: object, compute: Callable[[], Value], *, is_cheap: bool = False) -> Value:
        """Return the value of `key`, and call `compute` for it only if the cache has none.

        A new value sets `needs_saving`, unless `is_cheap` says that recomputing it is faster than writing the cache.
        """
        digest = compute_digest(key)
        if digest not in self._stored_values:
            self._stored_values[digest] = compute()
            self.needs_saving |= not is_cheap
        value: Value = self._stored_values[digest]
        self._used_values[digest] = value
        return value

    def load_entries(self, path: Path, input_digest: str) -> bool:
        """Read the values in `path` unless it is missing, corrupt or of another digest, and return whether it did."""
        with suppress(OSError, EOFError, ValueError, zlib.error):
            stored_digest, values = json.loads(gzip.decompress(path.read_bytes()))
            if stored_digest == input_digest:
                self._stored_values = values
                return True
        return False

    def save_entries(self, path: Path, input_digest: str) -> None:
        """Write the values that this build used to `path`."""
        write_atomically(path, gzip.compress(json.dumps([input_digest, self._used_values]).encode(), compresslevel=1))
