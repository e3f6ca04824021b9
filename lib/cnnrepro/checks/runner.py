"""Compute and store the check records and figure data that a results directory lacks."""

import pkgutil
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import torch

from cnnrepro.analysis.claims import Check
from cnnrepro.analysis.variant_measures import list_checks
from cnnrepro.checks.context import CheckContext, CheckResult, FigureDataBuilder
from cnnrepro.checks.torch_settings import disable_tf32, use_single_thread
from cnnrepro.papers.declaration import Paper
from cnnrepro.records.derived import CheckRecord, DerivedRecord, FigureData, pack_arrays
from cnnrepro.records.documents import write_document
from cnnrepro.records.run import Profile, Record
from cnnrepro.records.staleness import get_stale_reason
from cnnrepro.records.store import Store


def compute_missing_records(
    paper: Paper,
    profile: Profile,
    store: Store,
    device: torch.device,
    data_dir: Path | None,
    only: Collection[str] | None = None,
) -> None:
    """Compute and store each check and exhibit of `paper` that is missing or stale at `profile`.

    A stored one is also recomputed if more trained seeds are now available. One that needs an unavailable GPU, or
    weights that are not in `store`, is skipped.

    Args:
        device: The device for checks that can use a GPU.
        data_dir: The dataset directory, or None for the default.
        only: The claim ids and exhibit names to consider, or None for all.
    """
    context = CheckContext(paper, profile, store, device, data_dir)
    with use_single_thread(), disable_tf32():
        for check_id, check in list_checks(paper):
            if only is None or check_id in only:
                _store_check_if_missing(context, check_id, check)
        for name, import_path in paper.exhibits.items():
            if only is None or name in only:
                _store_figure_data_if_missing(context, name, pkgutil.resolve_name(import_path))


def _store_check_if_missing(context: CheckContext, claim_id: str, check: Check) -> None:
    """Run `check` and store its record, unless a current one exists or its GPU or weights are unavailable."""
    records = context.list_records_with_weights(check.arm) if check.arm else []
    if (check.needs_gpu and context.device.type != "cuda") or (check.arm and not records):
        return
    subdirectory = f"findings/{context.paper.name}"
    documents = context.store.load_documents(subdirectory, CheckRecord).values()
    if _has_current_record(context, (document for document in documents if document.check == claim_id), records):
        return
    result: CheckResult = pkgutil.resolve_name(check.function)(context)
    check_record = CheckRecord(
        paper=context.paper.name,
        check=claim_id,
        profile=context.profile,
        values=result.values,
        working=result.detail_rows,
        runs=[record.key for record in records],
        probes=context.probes,
        environment=result.get_environment(),
        finished=datetime.now(UTC),
    )
    write_document(context.store.directory / subdirectory, f"{claim_id}-{context.profile}", check_record)


def _store_figure_data_if_missing(context: CheckContext, name: str, builder: FigureDataBuilder) -> None:
    """Compute and store the exhibit `name`, unless a current one exists or its records are unavailable."""
    records, subdirectory = builder.select_records(context), f"exhibits/{context.paper.name}"
    documents = context.store.load_documents(subdirectory, FigureData).values()
    stored = (document for document in documents if document.name == name)
    if records is None or _has_current_record(context, stored, records):
        return
    with torch.no_grad():
        arrays = builder.compute_arrays(context, *records)
    figure_data = FigureData(
        paper=context.paper.name,
        name=name,
        profile=context.profile,
        packed=pack_arrays(arrays),
        runs=[record.key for record in records],
        probes=context.probes,
        finished=datetime.now(UTC),
    )
    write_document(context.store.directory / subdirectory, f"{name}-{context.profile}", figure_data)


def _has_current_record(context: CheckContext, stored: Iterable[DerivedRecord], records: Sequence[Record]) -> bool:
    """Return whether a document in `stored` has the context's profile, is not stale and covers as many `records`."""
    return any(
        document.profile == context.profile
        and len(document.runs) >= len(records)
        and not get_stale_reason(document, run_keys=context.declared_run_keys, probes=context.probes, retrained_at={})
        for document in stored
    )
