"""Load every readable document of a results directory, and identify what each unreadable file held."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cnnrepro.errors import StudyError
from cnnrepro.records.derived import CheckRecord, FigureData, TuningRecord
from cnnrepro.records.documents import FILE_NAME_DIGEST_LENGTH
from cnnrepro.records.run import Profile, Record
from cnnrepro.records.store import DOCUMENT_TYPES, FileErrors, Store, replace_legacy_keys, sanitise_file_name

_DIGEST_PATTERN = f"(?P<digest>[0-9a-f]{{{FILE_NAME_DIGEST_LENGTH}}})"


@dataclass(frozen=True)
class StoreContents:
    """The documents of a results directory. An unreadable file is identified by its name, which damage leaves."""

    store: Store
    labels: dict[str, NDArray[np.int64]]
    records: dict[Path, Record]
    check_records: dict[Path, CheckRecord]
    figure_data: dict[Path, FigureData]
    unreadable_files: FileErrors
    excluded_paths: frozenset[Path]  # `unreadable_files`, and the records whose labels are among them

    @classmethod
    def load_from(cls, store: Store) -> Self:
        """Return the contents of `store`, without raising for a damaged or stray file."""
        errors: FileErrors = {}
        labels = store.load_labels(errors)
        label_file_names = [path.name for path in errors]
        all_records = store.read_documents("records", Record, errors)
        # One damaged labels file is one error, not one for each record of its dataset.
        unlabelled_paths = {
            path
            for path, record in all_records.items()
            if record.data not in labels and any(name.startswith(record.data) for name in label_file_names)
        }
        labelled_records = {path: record for path, record in all_records.items() if path not in unlabelled_paths}
        records = store.select_valid_records(labelled_records, labels, errors)
        check_records = replace_legacy_keys(store.read_documents("findings", CheckRecord, errors), records.values())
        figure_data = replace_legacy_keys(store.read_documents("exhibits", FigureData, errors), records.values())
        store.read_documents("tuning", TuningRecord, errors)
        return cls(store, labels, records, check_records, figure_data, errors, frozenset({*errors, *unlabelled_paths}))

    def validate_files(self) -> None:
        """Raise a `StudyError` that names every unreadable file, if there is one."""
        if self.unreadable_files:
            raise StudyError("\n".join(self.unreadable_files.values()))

    def find_damaged_records(self, paper: str, arm: str, profile: Profile, seed: int) -> list[Path]:
        """Return the excluded files that may hold a record of `paper`, `arm`, `profile` and `seed`."""
        stem_pattern = re.escape(f"{sanitise_file_name(arm)}-{profile}-{seed}")
        return self._find_damaged_files(self.store.directory / "records" / sanitise_file_name(paper), stem_pattern)

    def find_damaged_checks(self, paper: str, check: str, profile: Profile) -> list[Path]:
        """Return the unreadable files that may hold a result stored under the id `check`, at `profile`."""
        stem_pattern = f"(?:{re.escape(check)}|{re.escape(sanitise_file_name(check))})(?:-{profile})?"
        return self._find_damaged_files(self.store.directory / "findings" / paper, stem_pattern)

    def _find_damaged_files(self, directory: Path, stem_pattern: str) -> list[Path]:
        """Return the excluded paths that are `directory` or above it, or are in it and match `stem_pattern`.

        A damaged copy of a readable file is omitted.
        """
        if not self.excluded_paths:
            return []
        name_pattern = re.compile(rf"(?<![\w-]){stem_pattern}-{_DIGEST_PATTERN}", re.IGNORECASE)
        containing_paths = self.excluded_paths & {directory, directory.parent}
        return sorted(
            path
            for path in self.excluded_paths
            if path in containing_paths
            or (
                (match := name_pattern.search(path.name))
                and (directory in path.parents or path.parent == directory.parent)
                and match["digest"] not in self._readable_digests
            )
        )

    @cached_property
    def _readable_digests(self) -> set[str]:
        paths = (*self.records, *self.check_records)
        return {digest for path in paths for digest in re.findall(f"-{_DIGEST_PATTERN}", path.name)}


def load_shared_contents(store: Store) -> StoreContents:
    """Return the contents of `store`, which are those of the previous call if every file has the same bytes."""
    paths = (path for name in DOCUMENT_TYPES for path in store.list_files(name))
    try:
        file_digests = tuple((path, hashlib.sha256(path.read_bytes()).digest()) for path in paths)
    except OSError:  # `load_from` reports the file
        return StoreContents.load_from(store)
    return _load_contents(store, file_digests)


@lru_cache(maxsize=1)
def _load_contents(store: Store, _file_digests: object) -> StoreContents:
    return StoreContents.load_from(store)
