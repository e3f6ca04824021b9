"""`Study`, the read-only view of a results directory from which reports, notebooks and the book are built."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path

from cnnrepro.analysis.claim_results import ClaimResult, count_verdicts, evaluate_claim, get_planned_seed_count
from cnnrepro.analysis.claims import Check, Claim, ClaimGroup, PerSeed
from cnnrepro.analysis.evidence import Evidence, compute_check_evidence, compute_seed_evidence, compute_vote_evidence
from cnnrepro.analysis.multiplicity import flag_uncorrected_claims, mark_repeated_claims
from cnnrepro.analysis.record_irregularities import OutcomeConflict, find_seed_gaps, have_same_outcome
from cnnrepro.analysis.record_status import RecordStatus, get_record_status, update_dataset_path
from cnnrepro.analysis.robustness import Robustness, assess_check_robustness, assess_robustness
from cnnrepro.analysis.verdicts import Verdict
from cnnrepro.data.catalogue import cache_directory_scans
from cnnrepro.errors import validate_choice
from cnnrepro.papers.declaration import Arm, Paper
from cnnrepro.papers.registry import PAPER_NAMES, POSITIVE_CONTROLS, get_paper
from cnnrepro.records.contents import StoreContents
from cnnrepro.records.derived import CheckRecord, DerivedRecord, FigureData
from cnnrepro.records.probes import are_probes_close
from cnnrepro.records.run import Profile, Record
from cnnrepro.records.staleness import get_stale_reason
from cnnrepro.records.store import Store, select_canonical_record

PROFILE_PRIORITY: tuple[Profile, ...] = ("full", "cpu", "smoke")
DAMAGED_FILE_FLAG = "damaged file"


class Study:
    """The records in a results directory, evaluated against the current paper declarations.

    Methods take papers, arms and claims by name, and raise `StudyError` for an unknown name. A damaged or stray
    file raises nothing: it is listed in `unreadable_files`, and a claim that needs it is not run.

    Args:
        folder: The results directory, which may be missing, empty or incomplete.
        papers: The papers to evaluate. The default is the built-in papers in `PAPER_NAMES`.
        ignored_paths: Record files to treat as absent.
        contents: The documents of `folder`, if they are already loaded.
    """

    @cache_directory_scans()
    def __init__(
        self,
        folder: str | Path,
        papers: Iterable[Paper] | None = None,
        *,
        ignored_paths: Container[Path] = (),
        contents: StoreContents | None = None,
    ) -> None:
        self.results_directory = Path(folder)
        self.papers = {paper.name: paper for paper in (map(get_paper, PAPER_NAMES) if papers is None else papers)}
        self._contents = contents or StoreContents.load_from(Store(self.results_directory))
        self.unreadable_files = self._contents.unreadable_files  # path -> a message with the path and the cause
        self.labels = self._contents.labels  # keyed by dataset fingerprint: `labels[record.data]`
        self.superseded: dict[Path, Record] = {}  # records whose recipe or probe is no longer current
        self.undeclared: dict[Path, Record] = {}  # records of papers other than `papers` and the positive controls
        self.conflicts: list[OutcomeConflict] = []
        self._current_records: list[tuple[RecordStatus, Record]] = []
        self._planned_keys: dict[tuple[str, str, Profile], list[str]] = {}  # by paper, arm and profile

        files_by_key: dict[str, dict[Path, Record]] = defaultdict(dict)
        for path, record in self._contents.records.items():
            if path in ignored_paths:
                continue
            if record.paper in self.papers:
                files_by_key[record.key][path] = record
            elif record.paper not in POSITIVE_CONTROLS:
                self.undeclared[path] = record
        for files in files_by_key.values():
            self._register_records(files)
        self.seed_gaps = find_seed_gaps(
            record
            for status, record in self._current_records
            if status in {"eligible", "reading", "control"} and record.profile != "smoke"
        )
        self._keys_after_gaps = {record.key for gap in self.seed_gaps for record in gap.records}
        self._current_records = [
            ("after a gap" if record.key in self._keys_after_gaps else status, record)
            for status, record in self._current_records
        ]

    def _register_records(self, records_by_path: dict[Path, Record]) -> None:
        """Register the canonical record among files with one run key, and mark the stale files as superseded."""
        probe = select_canonical_record(list(records_by_path.values())).probe
        matching_files = {
            path: record for path, record in records_by_path.items() if are_probes_close(record.probe, probe)
        }
        matching_records = list(matching_files.values())
        # An override has the same key as a later declaration of the same value, so prefer the declared run.
        canonical_record = select_canonical_record(
            [record for record in matching_records if not record.overrides] or matching_records
        )
        paper = self.papers[canonical_record.paper]
        status = get_record_status(paper, canonical_record)
        if status == "superseded":
            self.superseded |= records_by_path
            return
        self.superseded |= {path: record for path, record in records_by_path.items() if path not in matching_files}
        if not all(have_same_outcome(record, canonical_record) for record in matching_records):
            self.conflicts.append(OutcomeConflict(canonical_record, matching_files))
        self._current_records.append((status, update_dataset_path(paper, canonical_record)))

    def validate_files(self) -> None:
        """Raise a `StudyError` that names all `unreadable_files`, if there are any."""
        self._contents.validate_files()

    def select_papers(self, papers: Iterable[Paper]) -> "Study":
        """Return the study of `papers` in the same directory, without reading its files again."""
        return Study(self.results_directory, papers, contents=self._contents)

    def get_paper(self, name: str) -> Paper:
        validate_choice("paper", name, self.papers)
        return self.papers[name]

    def list_records_with_status(self, paper: str) -> list[tuple[RecordStatus, Record]]:
        """Return `(status, record)` for the paper's current records at all profiles, sorted by arm and seed."""
        arms = [arm.name for arm in self.get_paper(paper).arms]
        records = [(status, record) for status, record in self._current_records if record.paper == paper]
        return sorted(records, key=lambda pair: (arms.index(pair[1].arm), pair[1].seed))

    def select_profile(self, paper: str, arms: Sequence[str] = ()) -> Profile | None:
        """Return the profile at which to display `arms` (by default, the main arms), or None if they have no record.

        This is the profile that a claim on these arms would use, or else the highest-priority one with any record.
        """
        arms = arms or [arm.name for arm in self.get_paper(paper).main_arms]
        available_profiles = (
            profile for profile in PROFILE_PRIORITY for arm in arms if self.records(paper, arm, profile)
        )
        return (self._select_verdict_profile(paper, arms) or next(available_profiles, None)) if arms else None

    def records(self, paper: str, arm: str | None = None, profile: Profile | None = None) -> list[Record]:
        """Return the records that match the current declaration, without overrides, extra seeds or seeds after a gap.

        Args:
            paper: The paper's name.
            arm: The arm's name. The default is all main arms.
            profile: The profile. The default is `select_profile(paper)`.
        """
        declaration, profile = self.get_paper(paper), profile or self.select_profile(paper)
        arms = [declaration.get_arm(arm)] if arm else declaration.main_arms
        names = [selected_arm.name for selected_arm in arms]
        return [record for name in names for record in self._declared_records.get((paper, name, profile), ())]

    def get_check_record(self, paper: str, check: str) -> CheckRecord | None:
        """Return the current record of `check`, by profile priority, then most values, then earliest finish.

        A `smoke` record is returned only if there is no other. It is for display, and gives no verdict.
        """
        check_records = self._contents.check_records.values()
        candidates = [record for record in check_records if (record.paper, record.check) == (paper, check)]
        return min(
            self._filter_current(
                [record for record in candidates if record.values and self._keys_after_gaps.isdisjoint(record.runs)]
            ),
            key=lambda record: (PROFILE_PRIORITY.index(record.profile), -len(record.values), record.finished),
            default=None,
        )

    def get_figure_data(self, paper: str, name: str) -> FigureData | None:
        """Return the newest current data for the figure `name`, at the highest-priority profile that has any."""
        candidates = [data for data in self._contents.figure_data.values() if (data.paper, data.name) == (paper, name)]
        return max(
            self._filter_current(candidates),
            key=lambda data: (-PROFILE_PRIORITY.index(data.profile), data.finished),
            default=None,
        )

    def list_results(self, paper: str | None = None) -> list[ClaimResult]:
        """Return the result of each claim of `paper`, or of all papers if `paper` is None."""
        names = [self.get_paper(paper).name] if paper else self.papers
        return [result for result in self._results if result.paper in names]

    def get_result(self, paper: str, claim: str) -> ClaimResult:
        """Return the result of the claim whose id is `claim`."""
        results = {result.claim.id: result for result in self.list_results(paper)}
        validate_choice(f"claim of {paper}", claim, results)
        return results[claim]

    def compute_evidence(self, paper: str, measure: PerSeed, profile: Profile | None = None) -> Evidence:
        """Return the evidence for `measure` on the seeds that all its arms have. The arms may have any role.

        The default `profile` is the one that a claim on these arms would use. The evidence is empty if one of its
        records is damaged.
        """
        if self._find_damaged_records(paper, measure.arms, profile):
            return Evidence()
        profile = profile or self._select_verdict_profile(paper, measure.arms)
        records_by_arm = self._get_paired_records(paper, measure.arms, profile) if profile else [[]]
        return compute_seed_evidence(measure, records_by_arm, self.labels) if records_by_arm[0] else Evidence()

    def count_verdicts(self, paper: str | None = None) -> dict[ClaimGroup, Counter[Verdict]]:
        """Return the verdict counts of `paper`, or of all papers, keyed by claim group."""
        return count_verdicts(self.list_results(paper))

    @cached_property
    def _declared_records(self) -> dict[tuple[str, str, Profile | None], list[Record]]:
        """The current records that count, keyed by (paper, arm, profile) and sorted by seed."""
        records_by_arm: dict[tuple[str, str, Profile | None], list[Record]] = defaultdict(list)
        for status, record in sorted(self._current_records, key=lambda pair: pair[1].seed):
            if status not in {"override", "extra seed", "after a gap"}:
                records_by_arm[record.paper, record.arm, record.profile].append(record)
        return records_by_arm

    @cached_property
    @cache_directory_scans()
    def _results(self) -> list[ClaimResult]:
        """Every claim's result. The built-in papers are one family of tests, and each other paper is its own."""
        results = {
            name: mark_repeated_claims([self._evaluate_claim(paper, claim) for claim in paper.claims])
            for name, paper in self.papers.items()
        }
        built_in_family = [result for name in results if name in PAPER_NAMES for result in results[name]]
        omitted_papers = {record.paper for record in self.undeclared.values()}.intersection(PAPER_NAMES)
        if built_in_family and omitted_papers:  # so that a chapter has the same flags as the whole study
            built_in_family += self.select_papers(map(get_paper, omitted_papers))._evaluate_tested_claims()
        families = [built_in_family, *(results[name] for name in results if name not in PAPER_NAMES)]
        corrected_results = [result for family in families for result in flag_uncorrected_claims(family)]
        return [result for name in self.papers for result in corrected_results if result.paper == name]

    def _evaluate_tested_claims(self) -> Iterator[ClaimResult]:
        """Yield the results that the correction for multiple tests reads: "better" claims, without robustness."""
        for paper in self.papers.values():
            claims = (claim for claim in paper.claims if claim.kind == "better")
            yield from mark_repeated_claims([self._evaluate_claim(paper, claim, variants=False) for claim in claims])

    def _evaluate_claim(self, paper: Paper, claim: Claim, *, variants: bool = True) -> ClaimResult:
        """Return the result of `claim` on its main arms, with its robustness if `variants` is true."""
        if claim.check:
            damaged_paths = self._find_damaged_check_files(paper.name, claim.id, claim.check)
        else:
            damaged_paths = self._find_damaged_records(paper.name, claim.arms)
        if damaged_paths:
            result = evaluate_claim(paper, claim, Evidence())
            reason = f"Needs {_format_damaged_files(damaged_paths)}."
            return replace(result, flags=(*result.flags, DAMAGED_FILE_FLAG), reason=reason)
        result = evaluate_claim(paper, claim, self._compute_claim_evidence(paper.name, claim))
        if gaps := [str(gap) for gap in self.seed_gaps if gap.paper == paper.name and gap.arm in claim.arms]:
            result = replace(result, flags=(*result.flags, "seed gap"), reason=" ".join([result.reason, *gaps]))
        if not variants:
            return result

        def compute_variant_evidence(measure: PerSeed, profile: Profile) -> Evidence:
            damaged_paths.extend(self._find_damaged_records(paper.name, measure.arms, profile))
            return self.compute_evidence(paper.name, measure, profile)

        def compute_variant_check_evidence(check_id: str, check: Check) -> Evidence:
            damaged_paths.extend(self._find_damaged_check_files(paper.name, check_id, check))
            return self._compute_check_evidence(paper.name, check_id, check)

        arguments = (paper, claim, result.evidence, result.target)
        if claim.check:
            robustness = assess_check_robustness(*arguments, compute_variant_check_evidence)
        else:
            robustness = assess_robustness(*arguments, compute_variant_evidence)
        if not damaged_paths:
            return replace(result, robustness=robustness)
        reason = f"{result.reason} Its robustness needs {_format_damaged_files(damaged_paths)}."
        return replace(result, flags=(*result.flags, DAMAGED_FILE_FLAG), reason=reason, robustness=Robustness())

    def _find_damaged_check_files(self, paper: str, check_id: str, check: Check) -> list[Path]:
        """Return the damaged files on which the evidence stored under `check_id` would rest if they were intact."""
        if not self._contents.excluded_paths:
            return []
        check_record, paths = self.get_check_record(paper, check_id), []
        for profile in PROFILE_PRIORITY[:-1]:
            paths += self._contents.find_damaged_checks(paper, check_id, profile)
            paths += self._find_damaged_records(paper, [check.arm] if check.arm else [], profile)
            if check_record and check_record.profile == profile:
                break
        return paths

    def _find_damaged_records(self, paper: str, arms: Sequence[str], profile: Profile | None = None) -> list[Path]:
        """Return the damaged files among the paired seeds that `arms` would have at `profile` if they were intact.

        The default `profile` is the one that a claim on these arms would then use.
        """
        if not (arms and self._contents.excluded_paths):
            return []
        declaration = self.papers[paper]
        readable_runs = {
            (record.arm, record.profile, record.seed)
            for status, record in self._current_records
            if record.paper == paper and status != "override"
        }

        def find_paths(arm: str, profile: Profile, seed: int) -> list[Path]:
            return self._contents.find_damaged_records(paper, arm, profile, seed)

        def count_paired_seeds(profile: Profile) -> int:
            planned_count = get_planned_seed_count(declaration, arms, profile)
            return next(
                seed
                for seed in count()
                if seed == planned_count
                or not all((arm, profile, seed) in readable_runs or find_paths(arm, profile, seed) for arm in arms)
            )

        if not (selected_profile := profile or self._select_verdict_profile(paper, arms, count_paired_seeds)):
            return []
        seeds = range(count_paired_seeds(selected_profile))
        return [path for arm in arms for seed in seeds for path in find_paths(arm, selected_profile, seed)]

    def _compute_check_evidence(self, paper: str, check_id: str, check: Check) -> Evidence:
        """Return the evidence stored under `check_id`, which is empty if there is none at `cpu` or `full`."""
        check_record = self.get_check_record(paper, check_id)
        if check_record is None or check_record.profile == "smoke":
            return Evidence()
        records = [record for _, record in self._current_records if record.key in check_record.runs]
        return compute_check_evidence(check, check_record, records)

    def _compute_claim_evidence(self, paper: str, claim: Claim) -> Evidence:
        """Return the evidence for `claim`, which is empty if it has no eligible record."""
        if isinstance(claim.measure, Check):
            return self._compute_check_evidence(paper, claim.id, claim.measure)
        if isinstance(claim.measure, PerSeed):
            return self.compute_evidence(paper, claim.measure)
        if profile := self._select_verdict_profile(paper, claim.arms):
            return compute_vote_evidence(self.records(paper, claim.measure.arm, profile), self.labels)
        return Evidence()

    def _get_paired_records(self, paper: str, arms: Sequence[str], profile: Profile) -> list[list[Record]]:
        """Return each arm's records at `profile`, restricted to the seeds that all `arms` have."""
        records_by_arm = [self.records(paper, arm, profile) for arm in arms]
        shared_seeds = set.intersection(*({record.seed for record in records} for records in records_by_arm))
        return [[record for record in records if record.seed in shared_seeds] for records in records_by_arm]

    def _select_verdict_profile(
        self, paper: str, arms: Sequence[str], count_seeds: Callable[[Profile], int] | None = None
    ) -> Profile | None:
        """Return the profile that decides a claim on `arms`, or None if neither `cpu` nor `full` has a paired seed.

        `full` is used if it has at least as many paired seeds as `cpu` plans, or if only `full` has any.
        `count_seeds` replaces the count of a profile's paired records.
        """
        count_seeds = count_seeds or (lambda profile: len(self._get_paired_records(paper, arms, profile)[0]))
        cpu_seed_count, full_seed_count = count_seeds("cpu"), count_seeds("full")
        planned_seed_count = get_planned_seed_count(self.papers[paper], arms, "cpu")
        if full_seed_count >= (planned_seed_count if cpu_seed_count else 1):
            return "full"
        return "cpu" if cpu_seed_count else None

    def _filter_current[Document: DerivedRecord](self, candidates: list[Document]) -> list[Document]:
        """Return the `candidates` that are current.

        No probe is recomputed here, so the newest document at each profile supplies the reference probes.
        """
        planned_documents = [document for document in candidates if self._is_current(document, document.probes)]
        planned_documents.sort(key=lambda document: document.finished)
        newest_probes = {document.profile: document.probes for document in planned_documents}
        return [
            document for document in planned_documents if self._is_current(document, newest_probes[document.profile])
        ]

    def _is_current(self, document: DerivedRecord, probes: Mapping[str, Sequence[float]]) -> bool:
        """Return whether `document` is current against the paper's planned runs and `probes`."""
        paper, profile = self.papers[document.paper], document.profile
        arms = paper.arms if isinstance(document, FigureData) else paper.main_arms
        seeds = slice(None if document.runs else 1)
        planned_keys = {key for arm in arms for key in self._list_planned_keys(paper, arm, profile)[seeds]}
        superseded_keys = {record.key for record in self.superseded.values()}
        return not get_stale_reason(
            document,
            run_keys=planned_keys,
            probes={key: probe for key, probe in probes.items() if key in planned_keys},
            retrained_at={
                record.key: record.finished for _, record in self._current_records if record.key in superseded_keys
            },
        )

    def _list_planned_keys(self, paper: Paper, arm: Arm, profile: Profile) -> list[str]:
        """Return the run keys of the seeds that `arm` plans at `profile`, in order. Each list is computed once."""
        if (cache_key := (paper.name, arm.name, profile)) not in self._planned_keys:
            seeds = range(arm.get_seed_count(profile))
            self._planned_keys[cache_key] = [paper.build_run(arm, profile, seed).key for seed in seeds]
        return self._planned_keys[cache_key]


def _format_damaged_files(paths: Sequence[Path]) -> str:
    """Return a noun phrase that names the first of `paths`, and counts the others."""
    others = f" and {len(set(paths)) - 1} more" if len(set(paths)) > 1 else ""
    return f"{paths[0].name}{others}, which cannot be read or validated"
