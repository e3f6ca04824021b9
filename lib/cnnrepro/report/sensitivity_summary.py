"""Summaries over all the papers of how variants and controls affect the verdicts, for the book's discussion."""

from collections import defaultdict

from cnnrepro.analysis import sensitivity
from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.claims import PERCENT
from cnnrepro.analysis.controls import compute_controls, is_below_target, is_within_target, list_unrun_controls
from cnnrepro.analysis.sensitivity import VariantOutcome, VariantResult
from cnnrepro.analysis.study import Study
from cnnrepro.report.readings import NO_VARIANTS_MESSAGE, render_support_table
from cnnrepro.report.rendering import formatting, variant_text, verdicts
from cnnrepro.report.rendering.markup import Html, join_html, render_note, render_tag
from cnnrepro.report.rendering.variant_text import ONE_SIDED_LABEL

# Maps a heading to the main arms' outcomes that it covers and the variant's outcome.
OUTCOME_CHANGES = {
    "Missed in the main experiment, but holds under a variant": (
        {VariantOutcome.FAILS, VariantOutcome.SHORT},
        VariantOutcome.HOLDS,
    ),
    "Inconclusive in the main experiment, but holds under a variant": (
        {VariantOutcome.OPEN, VariantOutcome.TOO_FEW},
        VariantOutcome.HOLDS,
    ),
    "Holds in the main experiment, but fails under a variant": ({VariantOutcome.HOLDS}, VariantOutcome.FAILS),
}
PROFILE_CHANGE_HEADING = "Changes under a variant, but the main experiment changes too at that variant's profile"


def render_variant_summary(study: Study) -> Html:
    """Render the claims whose outcome changes under a variant, and the support table of the headline claims."""
    results = [result for result in study.list_results() if result.evidence.seed_count]
    results_with_variants = [
        (result, claim_variants)
        for result in results
        if (claim_variants := sensitivity.evaluate_readings(study, result))
    ]
    if not results_with_variants:
        return render_note(NO_VARIANTS_MESSAGE)

    def format_variant(variant: VariantResult) -> str:
        caveats = (
            ONE_SIDED_LABEL if variant.is_one_sided else "",
            "training is shortened" if variant_text.is_shortened(variant) else "",
            variant_text.format_collapsed_runs(variant.result.evidence),
        )
        clause = f", where {formatting.join_with_and(filter(None, caveats))}" if any(caveats) else ""
        return f"“{variant_text.format_title(variant)}”{clause}"

    claims_by_heading: dict[str, list[Html]] = {heading: [] for heading in OUTCOME_CHANGES}
    for result, claim_variants in results_with_variants:
        variants_by_heading: dict[str, list[VariantResult]] = defaultdict(list)
        for variant in claim_variants:
            if heading := _classify_change(study, result, variant):
                variants_by_heading[heading].append(variant)
        for heading, variants in variants_by_heading.items():
            entry = join_html(verdicts.render_claim_link(result), f" ({'; '.join(map(format_variant, variants))})")
            claims_by_heading.setdefault(heading, []).append(entry)

    def is_undecided(variant: VariantResult) -> bool:
        return variant.outcome not in {VariantOutcome.HOLDS, VariantOutcome.FAILS}

    all_variants = [variant for _, claim_variants in results_with_variants for variant in claim_variants]
    scope = (
        f"We retested {formatting.format_count(len(results_with_variants), 'claim')} under variants, "
        f"in {formatting.format_count(len(all_variants), 'retest')}. "
        f"Of those, {sum(map(is_undecided, all_variants))} gave no clear answer."
    )
    if shortened_count := sum(map(variant_text.is_shortened, all_variants)):
        scope += f" Training was shortened in {shortened_count}."
    caution = (
        "If a variant changes only one side of a comparison, the result measures that change as well as the paper's "
        "idea. For example, a network that gets more images than its baseline can win even if the idea is wrong."
    )
    has_one_sided_variant = any(
        ONE_SIDED_LABEL in claim.markup for claims in claims_by_heading.values() for claim in claims
    )
    headline_results = [result for result in study.list_results() if result.claim.headline]
    return join_html(
        render_tag("p", scope),
        _render_claim_groups(claims_by_heading),
        render_tag("p", caution) if has_one_sided_variant else "",
        render_support_table(study, headline_results),
    )


def _classify_change(study: Study, main_result: ClaimResult, variant: VariantResult) -> str | None:
    """Return the heading for a variant whose outcome differs from that of the main arms, or None if none applies.

    A change is attributed to the variant only if the main arms keep their outcome at the variant's profile.
    """
    for heading, (main_outcomes, variant_outcome) in OUTCOME_CHANGES.items():
        if VariantResult(None, main_result).outcome in main_outcomes and variant.outcome == variant_outcome:
            reference = sensitivity.get_reference(study, main_result, variant)
            return PROFILE_CHANGE_HEADING if reference and reference.outcome not in main_outcomes else heading
    return None


def render_control_summary(study: Study) -> Html:
    """Render the claimed accuracies that the main arms fall below, grouped by whether a control reaches them."""
    missed_results = list(filter(is_below_target, study.list_results()))
    if not missed_results:
        return render_note("These results do not fall short of any claimed accuracy.")
    claims_by_heading: dict[str, list[Html]] = {"Reached or exceeded by a control": [], "Reached by no control": []}
    for result in missed_results:
        if controls_in_target := [
            control for control in compute_controls(study, result) if is_within_target(result, control.value)
        ]:
            nearest = min(controls_in_target, key=lambda control: abs(control.value - result.claim.target.value))
            value = f"“{nearest.title}” gives {formatting.format_quantity(nearest.value, PERCENT)}"
            claims_by_heading["Reached or exceeded by a control"].append(
                join_html(verdicts.render_claim_link(result), f" ({value})")
            )
        else:
            heading = (
                "Not reached so far, with a control yet to run"
                if list_unrun_controls(study, result)
                else "Reached by no control"
            )
            claims_by_heading.setdefault(heading, []).append(verdicts.render_claim_link(result))
    return join_html(
        render_tag("p", "These are the claimed accuracies that we fall short of."),
        _render_claim_groups(claims_by_heading),
    )


def _render_claim_groups(claims_by_heading: dict[str, list[Html]]) -> Html:
    """Render a list with one item for each heading, followed by its comma-separated claims or "none"."""

    def render_item(heading: str, claims: list[Html]) -> Html:
        separated = (join_html(", " if index else "", claim) for index, claim in enumerate(claims))
        return render_tag("li", render_tag("strong", f"{heading}: "), *(separated if claims else ["none"]), ".")

    return render_tag("ul", *(render_item(*group) for group in claims_by_heading.items()))
