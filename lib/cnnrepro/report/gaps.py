"""Analysis of each claimed accuracy that was missed: the nearest variant, the controls and a conclusion."""

from collections.abc import Iterable, Sequence

from cnnrepro.analysis import sensitivity
from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.claims import PERCENT, POINTS
from cnnrepro.analysis.controls import (
    ControlResult,
    compute_controls,
    is_below_target,
    is_missed_accuracy,
    is_within_target,
    list_unrun_controls,
)
from cnnrepro.analysis.sensitivity import VariantOutcome, VariantResult
from cnnrepro.analysis.study import Study
from cnnrepro.analysis.targets import is_greater
from cnnrepro.report.chapter import Chapter
from cnnrepro.report.rendering import formatting, variant_text, verdicts
from cnnrepro.report.rendering.markup import Html, join_html, render_note, render_subtext, render_table, render_tag


def explained(chapter: Chapter) -> Html:
    """Render the nearest variant, the control results and a conclusion for each missed accuracy claim."""
    missed_results = [result for result in chapter.get_claim_results() if is_missed_accuracy(result)]
    if not missed_results:
        return render_note("No claimed accuracy is shown to be missed in these results.")
    caution = "A control shows what could explain a number. It is not evidence of what the authors did."
    if any(sensitivity.evaluate_readings(chapter.study, result) for result in missed_results):
        caution += " The closest variant is selected on the test set, so it changes no verdict."
    return join_html(*(_render_gap(chapter.study, result) for result in missed_results), render_note(caution))


def _render_gap(study: Study, result: ClaimResult) -> Html:
    """Render the analysis of one missed claim. Controls are included only if the result is below the target."""
    main_result, variants = VariantResult(None, result), sensitivity.evaluate_readings(study, result)
    claim, controls = result.claim, compute_controls(study, result) if is_below_target(result) else []
    conclusion = [
        _format_variant_conclusion(study, main_result, variants),
        *(_list_duration_caveats(main_result, variants) if controls else ()),
        _format_control_conclusion(result, controls),
        *(
            f"These results have no run of the control “{title}”."
            for title in list_unrun_controls(study, result)
            if controls
        ),
    ]
    return render_tag(
        "div",
        render_tag(
            "p", render_tag("strong", f"{claim.id}. {claim.statement}"), " ", verdicts.render_qualified_badge(result)
        ),
        verdicts.render_robustness_paragraph(result),
        render_tag(
            "p",
            f"The main experiment gives {variant_text.format_measurement(main_result)}. ",
            _format_nearest_variant(study, result, variants),
        ),
        _render_control_table(study, result, controls) if controls else "",
        render_tag("p", render_tag("strong", "Conclusion. "), " ".join(conclusion)),
        class_="claim",
        id=f"gap-{claim.id}",
    )


def _format_nearest_variant(study: Study, result: ClaimResult, variants: Sequence[VariantResult]) -> str:
    """Describe the variant nearest to the claimed value, and the main arms at its profile if that differs."""
    if not variants:
        return ""
    nearest = sensitivity.select_nearest_result(variants)
    title, measurement = variant_text.format_title(nearest), variant_text.format_measurement(nearest)
    sentences = [f"The closest variant is “{title}”, with {measurement}."]
    sentences += [
        f"At that variant's profile, the main experiment gives {variant_text.format_measurement(reference)}."
        for reference in sensitivity.evaluate_references(study, result, [nearest])
    ]
    return " ".join(sentences)


def _render_control_table(study: Study, result: ClaimResult, controls: Sequence[ControlResult]) -> Html:
    """Render each control's value and whether it is within the target of `result`."""

    def build_row(control: ControlResult) -> list[Html | str]:
        has_own_runs = control.records != result.evidence.records
        sample_size = (
            variant_text.format_sample_size(study.get_paper(result.paper), control.records) if has_own_runs else ""
        )
        in_target_text = "yes" if is_within_target(result, control.value) else "no"
        return [
            join_html(control.title, " ", render_subtext(sample_size)),
            formatting.format_quantity(control.value, PERCENT),
            in_target_text,
        ]

    return render_table(("Control", "Accuracy", f"Meets the target ({result.target})"), map(build_row, controls))


def _format_variant_conclusion(study: Study, main_result: VariantResult, variants: Sequence[VariantResult]) -> str:
    """State whether the claim holds under any variant, or else how near the variants come."""
    if not variants:
        return "No variant of this claim has been run."
    if supporting := [variant for variant in variants if variant.outcome == VariantOutcome.HOLDS]:
        caveat = " That variant had shortened training." if all(map(variant_text.is_shortened, supporting)) else ""
        titles = _join_quoted(map(variant_text.format_title, supporting))
        return f"The verdict depends on our assumptions: the claim holds under {titles}.{caveat}"
    candidates = [main_result, *sensitivity.evaluate_references(study, main_result.result, variants), *variants]
    nearest_mean = sensitivity.select_nearest_result(candidates).mean
    gap = round(abs(nearest_mean - main_result.result.claim.target.value), 2)
    distance = formatting.format_quantity(gap, POINTS, as_printed=True)
    target_clause = ", and inside the target" if is_within_target(main_result.result, nearest_mean) else ""
    sentences = [
        "No variant that we tried is shown to reach the claimed number.",
        f"The closest mean, including those of the main experiment, is {distance} from it{target_clause}.",
    ]
    if undecided := [variant for variant in variants if variant.outcome == VariantOutcome.OPEN]:
        sentences.append(f"The claim is undecided under {_join_quoted(map(variant_text.format_title, undecided))}.")
    if undersampled := [variant for variant in variants if variant.outcome == VariantOutcome.TOO_FEW]:
        sentences.append(
            f"We draw no conclusion from {formatting.format_count(len(undersampled), 'variant')} "
            "with fewer than three seeds."
        )
    if undersampled_in_target := [
        variant for variant in undersampled if is_within_target(main_result.result, variant.mean)
    ]:
        titles = _join_quoted(map(variant_text.format_title, undersampled_in_target))
        sentences.append(
            f"Still, the result under {titles} is inside the target; a run with --seeds 3 would test that."
        )
    return " ".join(sentences)


def _list_duration_caveats(main_result: VariantResult, variants: Sequence[VariantResult]) -> list[str]:
    """Return a sentence on any shortened runs among the main arms and the variants that do not hold."""
    shortened_count = sum(
        variant_text.is_shortened(variant) for variant in variants if variant.outcome != VariantOutcome.HOLDS
    )
    subjects = ["the main experiment"] if variant_text.is_shortened(main_result) else []
    if shortened_count:
        subjects.append(formatting.format_count(shortened_count, "variant"))
    if not subjects:
        return []
    return [f"Training was shortened for {formatting.join_with_and(subjects)}, which may lower the accuracy."]


def _format_control_conclusion(result: ClaimResult, controls: Sequence[ControlResult]) -> str:
    """State which `controls` meet the claim, and which of those overshoot it by more than the margin."""
    if not controls:
        return "Our accuracy is above the claimed one, so no mistake that inflates a result could explain the gap."
    values_in_target = {control.title: control.value for control in controls if is_within_target(result, control.value)}
    if not values_in_target:
        return "No control gives a number that meets the claim."
    sentence = f"Among the controls, {_join_quoted(values_in_target)} would give a number that meets the claim."
    claimed = result.claim.target.value
    margin = claimed - result.target.low
    overshooting_titles = [title for title, value in values_in_target.items() if is_greater(value, claimed + margin)]
    if overshooting_titles and result.claim.kind == "reaches":
        sentence += f" But {_join_quoted(overshooting_titles)} would overshoot it by more than the margin."
    return sentence


def _join_quoted(titles: Iterable[str]) -> str:
    return formatting.join_with_and(f"“{title}”" for title in titles)
