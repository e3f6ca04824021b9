"""Sentences whose numbers come from the records, and which appear only under the verdicts that they describe."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

from cnnrepro.analysis import sensitivity
from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.claims import LOG_RATIO, PERCENT
from cnnrepro.analysis.verdicts import MIN_SEEDS
from cnnrepro.report import record_selection, verdict_guards
from cnnrepro.report.chapter import Chapter, MissingResultsError
from cnnrepro.report.rendering import formatting, variant_text, verdicts
from cnnrepro.report.rendering.markup import Html, join_html, render_tag


@dataclass(frozen=True)
class Guarded:
    """A sentence's `template`, which applies only if the space-separated `conditions` of `claims.when` are met."""

    conditions: str
    template: str


Sentence = str | Guarded  # a plain template always applies


@dataclass(frozen=True)
class ClaimFields:
    """The values that a template can take from one claim: `{F6}`, `{F6.claimed}`, `{F6[wide].magnitude}`."""

    chapter: Chapter
    result: ClaimResult

    def __format__(self, _format_spec: str) -> str:
        return formatting.format_quantity(self._get_mean(), self.result.claim.unit)

    def __getitem__(self, variant_name: str) -> "ClaimFields":
        variant = sensitivity.evaluate_named_variant(self.chapter.study, self.result, variant_name)
        if variant is None:
            raise MissingResultsError(f"run of the variant {variant_name}")
        return ClaimFields(self.chapter, variant.result)

    @property
    def claimed(self) -> str:
        """The value that the paper reports."""
        return verdicts.format_claimed(self.result)

    @property
    def magnitude(self) -> str:
        """The mean without its sign, as in "1.50 points", or "1.47 times" for a ratio."""
        value, unit = abs(self._get_mean()), self.result.claim.unit
        if unit == LOG_RATIO:
            return f"{formatting.format_number(math.exp(value))} times"
        return formatting.format_quantity(value, unit).removeprefix("+")

    @property
    def details(self) -> str:
        """The mean, followed by its interval and sample size in parentheses."""
        self._get_mean()
        return variant_text.format_measurement(sensitivity.VariantResult(None, self.result))

    def _get_mean(self) -> float:
        evidence, check = self.result.evidence, self.result.claim.check
        if evidence.measured is None or (evidence.seed_count < MIN_SEEDS and not (check and check.exact)):
            raise MissingResultsError(f"{MIN_SEEDS} seeds of {self.result.claim.id}")
        return evidence.measured


@dataclass(frozen=True)
class AccuracyFields:
    """The mean test accuracy of each arm, for a template's `{accuracy[ARM]}`."""

    chapter: Chapter

    def __getitem__(self, arm: str) -> str:
        records = record_selection.select_arm_records(self.chapter, arm)
        if len(records) < MIN_SEEDS:
            raise MissingResultsError(f"{MIN_SEEDS} seeds of {arm}")
        return formatting.format_quantity(fmean(record.test_accuracy for record in records), PERCENT)


def render_sentences(chapter: Chapter, *sentences: Sentence) -> Html:
    """Fill in and join `sentences`, linking each claim id in them to its evidence.

    A sentence is omitted if its conditions are not met, or if one of its values has fewer than `MIN_SEEDS` seeds.
    """
    results_by_id = {result.claim.id: result for result in chapter.get_claim_results()}
    fields: dict[str, object] = {claim_id: ClaimFields(chapter, result) for claim_id, result in results_by_id.items()}
    fields["accuracy"] = AccuracyFields(chapter)
    texts = []
    for sentence in sentences:
        guarded = Guarded("", sentence) if isinstance(sentence, str) else sentence
        is_met = verdict_guards.are_conditions_met(chapter.study, chapter.paper.name, guarded.conditions.split())
        with suppress(MissingResultsError):
            text = guarded.template.format_map(fields)  # also if not met, so that a misspelt field raises
            texts += [text] if is_met else []
    return join_html(
        *(
            verdicts.render_claim_link(results_by_id[token], same_page=True) if token in results_by_id else token
            for token in re.split(r"(\w+)", " ".join(texts))
        )
    )


def render_paragraph(chapter: Chapter, *sentences: Sentence) -> Html:
    """Render `render_sentences` as a paragraph, or nothing if no sentence applies."""
    text = render_sentences(chapter, *sentences)
    return render_tag("p", text) if text.markup else text
