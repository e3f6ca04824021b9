"""Select claims by paper and by id, and evaluate no more of the others than the selected results depend on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.study import Study
from cnnrepro.analysis.what_ifs import list_what_if_records
from cnnrepro.errors import validate_choice
from cnnrepro.papers.declaration import Paper
from cnnrepro.papers.registry import BUILT_IN_NAMES, PAPER_NAMES, get_paper, load_papers
from cnnrepro.papers.study_config import StudyConfig
from cnnrepro.report.rendering.what_if_text import format_what_ifs


@dataclass(frozen=True)
class ClaimSelection:
    """The known `papers`, and the ids of the selected claims, keyed by the name of each selected paper."""

    papers: Sequence[Paper]
    claim_ids: dict[str, set[str]]

    def list_papers_to_evaluate(self) -> list[Paper]:
        """Return `papers`, with the unselected ones reduced to the claims on which a selected result depends.

        The only such dependency is the false discovery rate, which spans the "better" claims of the built-in papers.
        """
        needs_correction = any(
            claim.kind == "better" and claim.id in self.claim_ids.get(paper.name, ())
            for paper in self.papers
            if paper.name in PAPER_NAMES
            for claim in paper.claims
        )

        def reduce_paper(paper: Paper) -> Paper:
            claims = paper.claims if needs_correction and paper.name in PAPER_NAMES else ()
            claims = tuple(replace(claim, ablations=()) for claim in claims if claim.kind == "better")
            return replace(paper, claims=claims, readings=())

        return [paper if paper.name in self.claim_ids else reduce_paper(paper) for paper in self.papers]

    def list_results(self, study: Study) -> list[ClaimResult]:
        """Return the selected results of `study`, whose papers are `list_papers_to_evaluate()`."""
        return [result for result in study.list_results() if result.claim.id in self.claim_ids.get(result.paper, ())]

    def format_what_ifs(self, study: Study) -> Iterable[str]:
        """Return the lines that give the what-ifs of the selected papers in `study`."""
        papers = [study.papers[name] for name in self.claim_ids if list_what_if_records(study, name)]
        if papers and len(self.claim_ids) < len(study.papers):
            study = study.select_papers(papers)
        return format_what_ifs(study) if papers else ()


def select_claims(selectors: Sequence[str], modules: Iterable[str], config: StudyConfig | None) -> ClaimSelection:
    """Return the claims that any of `selectors` matches, or raise `StudyError` for one that matches nothing.

    Args:
        selectors: Paper names, paths of paper modules, and claim ids in any case. If empty, all claims are selected.
        modules: The paths of paper modules to load besides the default papers.
        config: The user's study, if there is one.
    """
    loadable_names = {
        name: get_paper(name).name for name in selectors if name in BUILT_IN_NAMES or name.endswith(".py")
    }
    papers = load_papers([*modules, *loadable_names], config)
    if not selectors:
        return ClaimSelection(papers, {paper.name: {claim.id for claim in paper.claims} for paper in papers})
    claim_ids: dict[str, set[str]] = {}
    for selector in selectors:
        is_matched = False
        for paper in papers:
            is_named = paper.name == loadable_names.get(selector, selector)
            ids = {claim.id for claim in paper.claims if is_named or claim.id.casefold() == selector.casefold()}
            if is_named or ids:
                claim_ids.setdefault(paper.name, set()).update(ids)
                is_matched = True
        if not is_matched:
            names = {name for paper in papers for name in (paper.name, *(claim.id for claim in paper.claims))}
            validate_choice("paper or claim", selector, names)
    return ClaimSelection(papers, claim_ids)
