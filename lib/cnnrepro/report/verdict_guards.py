"""Evaluation of the verdict conditions of `claims.when`, `prose` and the `{when}` directive."""

import re
from collections.abc import Iterable
from enum import StrEnum

from cnnrepro.analysis.robustness import RobustnessLabel
from cnnrepro.analysis.sensitivity import VariantOutcome, evaluate_named_variant
from cnnrepro.analysis.study import Study
from cnnrepro.analysis.verdicts import REPRODUCED_VERDICTS, Verdict
from cnnrepro.errors import validate_choice


def are_conditions_met(study: Study, paper: str, conditions: Iterable[str]) -> bool:
    """Return whether the claims of the paper named `paper` meet all `conditions`.

    A condition is CLAIM=VERDICT, CLAIM.size=VERDICT for the verdict on a claimed size, CLAIM.robustness=LABEL, or
    CLAIM[VARIANT]=OUTCOME, where `too_few` includes a variant with no run. `A|B` allows either value. "reproduced"
    also matches a claim that is partly reproduced.
    """
    # No short-circuit, so that a misspelt condition raises regardless of the records.
    matches = [_is_condition_met(study, paper, condition) for condition in conditions]
    return all(matches)


def _is_condition_met(study: Study, paper: str, condition: str) -> bool:
    subject, _, names = condition.partition("=")
    if match := re.fullmatch(r"(.+)\[(.+)\]", subject):
        outcomes = _parse_names("outcome", names, VariantOutcome)
        variant = evaluate_named_variant(study, study.get_result(paper, match[1]), match[2])
        return (variant.outcome if variant else VariantOutcome.TOO_FEW) in outcomes
    if subject.endswith(".robustness"):
        labels = _parse_names("robustness label", names, RobustnessLabel)
        robustness = study.get_result(paper, subject.removesuffix(".robustness")).robustness
        return robustness is not None and not labels.isdisjoint(robustness.labels)
    result = study.get_result(paper, subject.removesuffix(".size"))
    allowed_verdicts = _parse_names("verdict", names, Verdict)
    if Verdict.REPRODUCED in allowed_verdicts:
        allowed_verdicts |= REPRODUCED_VERDICTS
    return (result.size_verdict if subject.endswith(".size") else result.verdict) in allowed_verdicts


def _parse_names[Member: StrEnum](kind: str, names: str, enum_type: type[Member]) -> set[Member]:
    """Return the members of `enum_type` with the lower-case, `|`-separated `names`, or raise `StudyError`."""
    for name in names.split("|"):
        validate_choice(kind, name, (member.name.lower() for member in enum_type))
    return {enum_type[name.upper()] for name in names.split("|")}
