"""Check whether the current declarations and code still produce a stored run, check, figure or tuning.

Modules that import torch are imported late, after the probes' workers have started.
"""

import pkgutil
from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from itertools import product

from cnnrepro.analysis.record_status import get_record_status, update_dataset_path
from cnnrepro.analysis.variant_measures import list_checks
from cnnrepro.papers.declaration import Paper
from cnnrepro.records.derived import CheckRecord, DerivedRecord, FigureData, TuningRecord
from cnnrepro.records.documents import Document, compute_digest
from cnnrepro.records.probes import are_probes_close
from cnnrepro.records.run import Record
from cnnrepro.records.staleness import get_stale_reason
from cnnrepro.records.store import Store
from cnnrepro.verification.probe_replay import replay_probes

NEVER = datetime.max.replace(tzinfo=UTC)


class StalenessChecker:
    """Compares stored documents with the current papers and probes."""

    def __init__(self, store: Store, papers: Mapping[str, Paper], documents: Collection[Document]) -> None:
        """Replay the probes that `documents` depend on. `papers` has each document's paper, by name."""
        self._store, self._papers = store, papers
        records = [document for document in documents if isinstance(document, Record)]
        recipes = {
            record.key: update_dataset_path(papers[record.paper], record).recipe
            for record in records
            if get_record_status(papers[record.paper], record) != "superseded"
        }
        derived_records = (document for document in documents if isinstance(document, DerivedRecord))
        for paper, profile in {(derived.paper, derived.profile) for derived in derived_records}:
            recipes |= papers[paper].build_main_recipes(profile)
        self._probes = dict(zip(recipes, replay_probes(list(recipes.values())), strict=True))
        self._records_by_key = defaultdict(list)
        for record in records:
            self._records_by_key[record.key].append(record)

    def get_stale_reason(self, document: Record | CheckRecord | FigureData | TuningRecord) -> str | None:
        """Return why `document` is stale, or None if it is current."""
        paper = self._papers[document.paper]
        match document:
            case Record():
                return self._get_record_reason(document)
            case CheckRecord():
                return self._get_source_runs_reason(document) or self._get_check_reason(paper, document)
            case FigureData():
                if document.name not in paper.exhibits:
                    return _format_undeclared("figure", paper)
                return self._get_source_runs_reason(document)
            case TuningRecord():
                return _get_tuning_stale_reason(paper, document)

    def _get_record_reason(self, record: Record) -> str | None:
        """Return a reason if the record's recipe is no longer declared, or if its probe has changed."""
        if get_record_status(paper := self._papers[record.paper], record) == "superseded":
            return _format_undeclared(f"recipe and data for {record.arm}", paper)
        if isinstance(probe := self._probes[record.key], str):
            return f"its probe cannot be replayed ({probe})"
        if not are_probes_close(record.probe, probe):
            return "the model, the augmentation or the training behaves differently now"
        return None

    def _get_source_runs_reason(self, document: DerivedRecord) -> str | None:
        """Return a reason if a run or a main arm that `document` was computed from is missing or stale."""
        retrained_at = {}
        for key in document.runs:
            records = self._records_by_key.get(key, [])
            current_times = [record.finished for record in records if not self._get_record_reason(record)]
            if len(current_times) < len(records):
                retrained_at[key] = min(current_times, default=NEVER)
        probes = {key: probe for key, probe in self._probes.items() if isinstance(probe, list)}
        return get_stale_reason(document, run_keys=self._records_by_key, probes=probes, retrained_at=retrained_at)

    def _get_check_reason(self, paper: Paper, check_record: CheckRecord) -> str | None:
        """Return a reason if the check is no longer declared, or if it is exact and gives other values now.

        The built-in exact checks count quantities such as weights, so the bundled sample gives the same values.
        """
        from cnnrepro.checks.context import CPU, CheckContext

        check = dict(list_checks(paper)).get(check_record.check)
        if check is None:
            return _format_undeclared("check", paper)
        if check.exact and not check.arm and check.function.startswith("cnnrepro."):
            values = pkgutil.resolve_name(check.function)(CheckContext(paper, "smoke", self._store, CPU, None)).values
            if not are_probes_close(values, check_record.values):
                return f"it reports {check_record.values}, and the current check gives {values}"
        return None


def _get_tuning_stale_reason(paper: Paper, tuning_record: TuningRecord) -> str | None:
    """Return a reason unless `paper` declares a tuning with the record's setting, changes and trials."""
    from cnnrepro.runs.tuning import get_tuning_seeds

    stored_trials = sorted((trial.arm, trial.value, trial.seed) for trial in tuning_record.trials)
    stored_signature = (tuning_record.setting, compute_digest(tuning_record.changes), stored_trials)
    for tuning in paper.tunings:
        declared_trials = sorted(product(tuning.arms, tuning.candidates, get_tuning_seeds(tuning)))
        if (tuning.setting, compute_digest(dict(tuning.changes)), declared_trials) == stored_signature:
            return None
    return _format_undeclared(f"set of trials for {tuning_record.setting}", paper)


def _format_undeclared(subject: str, paper: Paper) -> str:
    return f"{paper.name} no longer declares this {subject}"
