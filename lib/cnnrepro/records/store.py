"""Read and write the documents of a results directory."""

import math
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cnnrepro.data import image_directory
from cnnrepro.errors import StudyError
from cnnrepro.file_lock import acquire_file_lock
from cnnrepro.records.derived import CheckRecord, DerivedRecord, FigureData, TuningRecord
from cnnrepro.records.documents import Document, compute_digest, read_document, write_document
from cnnrepro.records.probes import are_probes_close
from cnnrepro.records.run import Labels, Record, Run, unpack_classes

DOCUMENT_TYPES: dict[str, type[Document]] = {
    "records": Record,
    "labels": Labels,
    "findings": CheckRecord,
    "exhibits": FigureData,
    "tuning": TuningRecord,
}
# Hidden files, and what Windows, macOS and file servers create in any directory.
IGNORED_FILE_PATTERN = re.compile(
    r"\..*|Thumbs\.db|desktop\.ini|.*:Zone\.Identifier|Icon\r|__MACOSX|@eaDir", re.IGNORECASE
)
# Matches every record of an image directory without parsing it, also after a formatter's escapes or in UTF-16.
IMAGE_DIRECTORY_PATTERN = re.compile(image_directory.PREFIX.encode() + rb"|\\u|\0")

type FileErrors = dict[Path, str]  # for each unreadable file, a message that names it, the cause and the remedy


def select_canonical_record(records: Sequence[Record]) -> Record:
    """Return the oldest of `records` whose probe matches the newest one's. All `records` have the same key.

    A rerun therefore replaces a result only if the code's behaviour has changed.
    """
    oldest_first = sorted(records, key=lambda record: record.finished)
    return next(record for record in oldest_first if are_probes_close(record.probe, oldest_first[-1].probe))


def is_reusable(run: Run, records: Sequence[Record], probe: Sequence[float]) -> bool:
    """Return whether a stored record makes training `run` unnecessary.

    The canonical record must match `probe`, and so must a record with the same overrides as `run`.

    Args:
        run: The requested run.
        records: The stored records that have its key.
        probe: The probe of its recipe under the current code.
    """
    if not records or not are_probes_close(select_canonical_record(records).probe, probe):
        return False
    return any(
        compute_digest(record.overrides) == compute_digest(run.overrides) and are_probes_close(record.probe, probe)
        for record in records
    )


def validate_accuracy(path: Path, record: Record, labels: Mapping[str, NDArray[np.int64]]) -> None:
    """Raise `StudyError` unless the test accuracy of `record` matches its predictions, or chance if it diverged.

    Args:
        path: The record's file, for the error message.
        record: The record to validate.
        labels: The test labels, by dataset fingerprint.
    """
    if record.data not in labels:
        raise StudyError(f"{path} needs the test labels of {record.dataset}. Copy its `labels` directory too.")
    predictions, test_labels = _unpack_stored_classes(path, record.predictions), labels[record.data]
    if len(predictions) != len(test_labels):
        raise StudyError(f"{path} has {len(predictions):,} predictions for {len(test_labels):,} test images.")
    accuracy = 100 / (test_labels.max() + 1) if record.outcome.diverged else 100 * np.mean(predictions == test_labels)
    if not math.isclose(accuracy, record.test_accuracy, abs_tol=1e-3):
        subject = "a run that diverged scores" if record.outcome.diverged else "its predictions score"
        raise StudyError(f"{path} reports {record.test_accuracy:g}%, but {subject} {accuracy:g}%.")


def replace_legacy_keys[AnyDocument: Document](
    documents: Mapping[Path, AnyDocument], others: Iterable[Document]
) -> dict[Path, AnyDocument]:
    """Return `documents`, with checks and figures referring to the records in `others` by `key`, not `legacy_key`."""
    keys = {run.legacy_key: run.key for run in others if isinstance(run, Run) and run.has_image_directory}
    updated_documents = dict(documents)
    for path, document in documents.items():
        if isinstance(document, DerivedRecord):
            runs = [keys.get(key, key) for key in document.runs]
            probes = {keys.get(key, key): probe for key, probe in document.probes.items()}
            updated_documents[path] = document.model_copy(update={"runs": runs, "probes": probes})
    return updated_documents


@contextmanager
def _collect_error(path: Path, errors: FileErrors | None) -> Iterator[None]:
    """Store a `StudyError` of the block in `errors[path]`, or let it propagate if `errors` is None."""
    try:
        yield
    except StudyError as error:
        if errors is None:
            raise
        errors[path] = str(error)


def _unpack_stored_classes(path: Path, packed: str) -> NDArray[np.int64]:
    """Decode `packed`, or raise a `StudyError` that names its file `path`."""
    try:
        return unpack_classes(packed)
    except (ValueError, zlib.error) as error:
        raise StudyError(f"{path} contains class indices that cannot be unpacked ({error}). Restore it.") from None


def _iterate_entries(directory: Path) -> Iterator[Path]:
    """Return an iterator over the entries of `directory` that do not match `IGNORED_FILE_PATTERN`."""
    return (entry for entry in directory.iterdir() if not IGNORED_FILE_PATTERN.fullmatch(entry.name))


def _list_files_recursively(path: Path) -> list[Path]:
    """Return the files under `path`. Unlike `rglob`, follow symlinks and keep broken ones, so no record is skipped."""
    try:
        entries = list(_iterate_entries(path))
    except OSError:  # a file, or a directory that is then reported as unreadable
        return [path]
    return [file for entry in entries for file in _list_files_recursively(entry)]


def sanitise_file_name(name: str) -> str:
    """Return the first 60 characters of `name`, with each one that is unsafe in a file name replaced by `_`."""
    return re.sub(r"[^\w-]", "_", name)[:60]


def _format_file_stem(run: Run) -> str:
    return f"{sanitise_file_name(run.arm)}-{run.profile}-{run.seed}"


@dataclass(frozen=True)
class Store:
    """A results directory, with one subdirectory for each of `DOCUMENT_TYPES`.

    A method that reads files raises `StudyError` for a damaged or stray one. Given `errors`, it adds the file to that
    instead, and returns the other documents.
    """

    directory: Path

    @classmethod
    def open_existing(cls, directory: Path) -> Self:
        """Return the store at `directory`, or raise `StudyError` if that is not a directory."""
        if not directory.is_dir():
            raise StudyError(f"There is no results directory {directory}.")
        return cls(directory)

    @property
    def work_directory(self) -> Path:
        """The unpublished directory of checkpoints, weights, locks and executed notebooks."""
        return self.directory / ".work"

    def get_weights_path(self, run: Run) -> Path:
        return self._get_state_path("weights", run)

    def get_checkpoint_path(self, run: Run) -> Path:
        return self._get_state_path("checkpoints", run)

    def _get_state_path(self, subdirectory: str, run: Run) -> Path:
        """Return the path of the run's file, which is named after its key unless only a `legacy_key` has a file."""
        keys = [run.key]
        if run.has_image_directory:
            records = self.load_run_records(run)  # they have the directory's path from before any move
            preferred_records = [select_canonical_record(records)] if records else []
            keys += [candidate.legacy_key for candidate in (*preferred_records, *records, run)]
        paths = [self.work_directory / subdirectory / f"{key}.pt" for key in keys]
        return next(filter(Path.exists, paths), paths[0])

    def get_tensorboard_path(self, run: Run) -> Path:
        """Return the TensorBoard log directory of `run`, whose name includes its overrides."""
        changes = "".join(f"-{sanitise_file_name(f'{key}-{value}')}" for key, value in run.overrides.items())[:100]
        name = f"{_format_file_stem(run)}{changes}-{run.key[:8]}"
        return self.work_directory / "tensorboard" / sanitise_file_name(run.paper) / name

    def get_record_directory(self, run: Run) -> Path:
        return self.directory / "records" / sanitise_file_name(run.paper)

    def get_lock_path(self, name: str) -> Path:
        return self.work_directory / "locks" / f"{sanitise_file_name(name)}.lock"

    def acquire_lock(self, name: str, *, blocking: bool = True) -> AbstractContextManager[None]:
        """Return a context manager that holds the lock called `name`. See `acquire_file_lock`."""
        return acquire_file_lock(self.get_lock_path(name), blocking=blocking)

    def add_record(self, record: Record, labels: Labels) -> Path:
        """Write `record` and its dataset's test `labels`, and return the record's path."""
        write_document(self.directory / "labels", labels.data, labels)
        return write_document(self.get_record_directory(record), _format_file_stem(record), record)

    def load_run_records(self, run: Run) -> list[Record]:
        """Return the readable records with the key of `run`, from the files named after its arm, profile and seed."""
        records = []
        for path in self.get_record_directory(run).glob(f"{_format_file_stem(run)}-*.json"):
            with suppress(StudyError):
                records.append(read_document(path, Record))
        return [record for record in records if record.key == run.key]

    def list_files(self, subdirectory: str) -> list[Path]:
        """Return the sorted paths of the files under `subdirectory`, which need not exist."""
        path = self.directory / subdirectory
        return sorted(_list_files_recursively(path)) if path.exists() else []

    def list_unknown_entries(self) -> list[Path]:
        """Return the top-level entries that are not in `DOCUMENT_TYPES`, such as a nested results directory."""
        return sorted(entry for entry in _iterate_entries(self.directory) if entry.name not in DOCUMENT_TYPES)

    def read_documents[AnyDocument: Document](
        self, subdirectory: str, document_type: type[AnyDocument], errors: FileErrors | None = None
    ) -> dict[Path, AnyDocument]:
        """Return the documents under `subdirectory` by path, as they are stored."""
        documents = {}
        for path in self.list_files(subdirectory):
            with _collect_error(path, errors):
                documents[path] = read_document(path, document_type)
        return documents

    def load_documents[AnyDocument: Document](
        self, subdirectory: str, document_type: type[AnyDocument], errors: FileErrors | None = None
    ) -> dict[Path, AnyDocument]:
        """Return the documents under `subdirectory` by path, with any legacy keys replaced."""
        documents = self.read_documents(subdirectory, document_type, errors)
        papers = {document.paper for document in documents.values() if isinstance(document, DerivedRecord)}
        records = []
        for path in (path for paper in papers for path in self.list_files(f"records/{sanitise_file_name(paper)}")):
            with suppress(OSError, StudyError):
                if IMAGE_DIRECTORY_PATTERN.search(path.read_bytes()):
                    records.append(read_document(path, Record))
        return replace_legacy_keys(documents, records)

    def load_labels(self, errors: FileErrors | None = None) -> dict[str, NDArray[np.int64]]:
        """Return the test labels by dataset fingerprint, which is a record's `data`. Conflicting ones are omitted."""
        by_fingerprint: dict[str, tuple[Path, NDArray[np.int64]]] = {}
        conflicting_fingerprints = set()
        for path, labels in self.read_documents("labels", Labels, errors).items():
            with _collect_error(path, errors):
                classes = _unpack_stored_classes(path, labels.labels)
                first_path, first_classes = by_fingerprint.setdefault(labels.data, (path, classes))
                if not np.array_equal(classes, first_classes):
                    conflicting_fingerprints.add(labels.data)
                    raise StudyError(
                        f"{path} and {first_path} have different labels for one dataset. Remove the wrong one."
                    )
        return {key: classes for key, (_, classes) in by_fingerprint.items() if key not in conflicting_fingerprints}

    @staticmethod
    def select_valid_records(
        records: Mapping[Path, Record], labels: Mapping[str, NDArray[np.int64]], errors: FileErrors | None = None
    ) -> dict[Path, Record]:
        """Return the `records` whose test accuracy follows from their predictions and `labels`."""
        valid_records = {}
        for path, record in records.items():
            with _collect_error(path, errors):
                validate_accuracy(path, record, labels)
                valid_records[path] = record
        return valid_records

    def load_record_files(self) -> dict[Path, Record]:
        """Return every record by path, including duplicate and superseded ones, after validating its accuracy."""
        return self.select_valid_records(self.read_documents("records", Record), self.load_labels())

    def load_records(self) -> list[Record]:
        """Return the canonical record of each run key."""
        by_key = defaultdict(list)
        for record in self.load_record_files().values():
            by_key[record.key].append(record)
        return [select_canonical_record(records) for records in by_key.values()]
