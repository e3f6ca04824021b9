"""Sensitivity of a paper's claims to its variants: alternative interpretations of its text, declared as `Reading`s."""

import shlex
from collections import defaultdict
from collections.abc import Sequence

from cnnrepro.analysis import sensitivity
from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.claims import POINTS
from cnnrepro.analysis.sensitivity import VariantResult
from cnnrepro.analysis.study import Study
from cnnrepro.analysis.verdicts import MIN_SEEDS
from cnnrepro.papers.registry import PAPER_NAMES
from cnnrepro.report.chapter import Chapter
from cnnrepro.report.rendering import formatting, specification_curve, theme, variant_text, verdicts
from cnnrepro.report.rendering.markup import (
    Html,
    join_html,
    render_details,
    render_note,
    render_subtext,
    render_table,
    render_tag,
)

NO_VARIANTS_MESSAGE = "These results have no run of a variant on the complete data."


def render_declarations(chapter: Chapter) -> Html:
    """Render a list of the paper's variants and controls, each with its justification."""
    paper = chapter.paper
    items = [
        render_tag(
            "li",
            render_tag("strong", f"{reading.title}{' (a control)' if reading in paper.controls else ''}. "),
            reading.reason,
        )
        for reading in (*paper.readings, *paper.controls)
    ]
    return render_tag("ul", *items) if items else render_note("This paper declares no variant.")


def render_support_table(study: Study, results: Sequence[ClaimResult], *, same_page: bool = False) -> Html:
    """Render the number of variants under which each claim holds, fails or is undecided.

    `same_page` makes the claim links point into the current page instead of the paper's chapter.
    """

    def build_row(result: ClaimResult) -> list[Html | str]:
        name = join_html(verdicts.render_claim_link(result, same_page=same_page), " ", result.claim.statement)
        name = join_html(name, " ", render_subtext(result.claim.caveat))
        return [name, *verdicts.render_verdict_cells(result), _render_support(study, result)]

    caption = (
        "The verdict is that of the main experiment. A claim holds under a variant if its whole 95% interval is inside "
        "the target."
    )
    return render_table(
        ("Claim", *verdicts.VERDICT_COLUMNS, "Variants by outcome"),
        map(build_row, results),
        caption,
        has_text_columns=True,
    )


def headlines(chapter: Chapter) -> Html:
    """Render the number of variants under which each headline claim holds, fails or is undecided."""
    results = [result for result in chapter.get_claim_results() if result.claim.headline]
    return render_support_table(chapter.study, results, same_page=True) if results else join_html()


def figure(chapter: Chapter, *claims: str) -> Html:
    """Render a specification curve for each claim id in `claims` (default: the headline claims).

    A collapsed table under the figure lists every claim under every variant.
    """
    variants_by_claim = {
        result.claim.id: _list_main_and_variant_results(chapter.study, result) for result in chapter.get_claim_results()
    }
    if not any(variants_by_claim.values()):
        return render_note(NO_VARIANTS_MESSAGE)
    plotted_results = [result for result in chapter.get_claim_results(claims) if (claims or result.claim.headline)]
    curves = [
        specification_curve.plot_specification_curve(result, variants_by_claim[result.claim.id])
        for result in plotted_results
        if variants_by_claim[result.claim.id]
    ]
    caption = (
        "Each dot is a seed, and each black bar is a mean with its 95% interval. The claim holds in the shaded region, "
        "and the orange line marks the claimed value. Compare each variant with the main experiment of its profile."
    )
    rows = [_build_variant_row(variant) for variants in variants_by_claim.values() for variant in variants]
    table = render_table(("Claim and variant", "Measured", "Profile", "Outcome"), rows, has_text_columns=True)
    return join_html(
        theme.render_figure(caption, *curves) if curves else "",
        render_details("Every claim under each variant", table),
    )


def under(chapter: Chapter, name: str, *claims: str, same_page: bool = True) -> Html:
    """Render a table of the claim ids `claims` (default: all) under the variant or control called `name`.

    Beside each result is that of the main arms at the same profile. Unset `same_page` outside the paper's chapter.
    """
    study, reading = chapter.study, sensitivity.get_named_variant(chapter.paper, name)
    title = f"the {'control' if reading in chapter.paper.controls else 'variant'} “{reading.title}”"

    def build_row(main_result: ClaimResult, variant: VariantResult) -> list[Html]:
        reference = sensitivity.get_reference(study, main_result, variant) or VariantResult(None, main_result)
        claim_name = join_html(
            verdicts.render_claim_link(main_result, same_page=same_page), " ", main_result.claim.statement
        )
        return [claim_name, _render_measured(reference), _render_measured(variant), _render_outcome(variant)]

    rows = [
        build_row(result, variant)
        for result in chapter.get_claim_results(claims)
        if (variant := sensitivity.evaluate_named_variant(study, result, name))
    ]
    if not rows:
        return render_note(f"These results have no run of {title}{' for these claims' if claims else ''}.")
    header = ("Claim", variant_text.MAIN_TITLE, "Variant", "Outcome")
    return render_table(header, rows, f"Means and 95% intervals under {title}.", has_text_columns=True)


def against_ours(chapter: Chapter, name: str, arm: str) -> Html:
    """Render the paired change in the test accuracy of the main arm `arm` under the variant called `name`.

    A claim can hold under a variant whose arm is less accurate than the main arm, which this comparison shows.
    """
    reading = sensitivity.get_named_variant(chapter.paper, name)
    opening = f"“{reading.title}” changes the test accuracy of “{chapter.get_arm_title(arm)}” by"
    return _render_accuracy_difference(chapter, reading.arms[arm], arm, opening)


def between(chapter: Chapter, arm: str, rival: str) -> Html:
    """Render the paired difference in test accuracy, `arm` minus `rival`, for arms that no claim needs to compare."""
    opening = f"the test accuracy of “{chapter.get_arm_title(arm)}” minus that of “{chapter.get_arm_title(rival)}” is"
    return _render_accuracy_difference(chapter, arm, rival, opening)


def _render_accuracy_difference(chapter: Chapter, arm: str, baseline_arm: str, opening: str) -> Html:
    """Render a sentence on `arm` minus `baseline_arm` that starts with `opening`, or nothing below `MIN_SEEDS`."""
    effect = sensitivity.compute_variant_effect(chapter.study, chapter.paper.name, baseline_arm, arm)
    if effect.measured is None or effect.interval is None or effect.seed_count < MIN_SEEDS:
        return join_html()
    bounds = f"95% interval {variant_text.format_interval(effect, POINTS)}"
    sample_size = variant_text.format_sample_size(chapter.paper, effect.records)
    terms = "; ".join(filter(None, (bounds, sample_size, variant_text.format_mixed_precisions(effect))))
    caveat = " The interval includes zero." if effect.interval.low <= 0 <= effect.interval.high else ""
    return render_tag(
        "p", f"On the same seeds, {opening} {formatting.format_quantity(effect.measured, POINTS)} ({terms}).{caveat}"
    )


def render_untested_note(chapter: Chapter) -> Html:
    """Render the titles of the variants that have no run, and of those without `MIN_SEEDS` seeds at full length."""
    study, paper = chapter.study, chapter.paper
    titles_by_status: dict[str, list[str]] = defaultdict(list)
    for reading in paper.readings:
        seed_counts = [
            {profile: len(study.records(paper.name, arm, profile)) for profile in ("full", "cpu")}
            for arm in reading.arms.values()
        ]
        is_tested = all(
            counts["full"] >= MIN_SEEDS or (counts["cpu"] >= MIN_SEEDS and not paper.get_arm(arm).is_short("cpu"))
            for arm, counts in zip(reading.arms.values(), seed_counts, strict=True)
        )
        if not is_tested:
            has_runs = any(any(counts.values()) for counts in seed_counts)
            status = "Tested only with fewer seeds or epochs" if has_runs else "Declared but not yet run"
            titles_by_status[status].append(f"“{reading.title}”")
    sentences = [f"{status}: {formatting.join_with_and(titles)}." for status, titles in titles_by_status.items()]
    return render_tag("p", " ".join(sentences)) if sentences else join_html()


def render_training_command(chapter: Chapter) -> Html:
    """Render the command that trains the variants, the controls and the main arms that they are compared with."""
    paper = chapter.paper
    replaced_arms = {arm for reading in (*paper.readings, *paper.controls) for arm in reading.arms}
    if not replaced_arms:
        return join_html()
    required_arms = replaced_arms.union(
        *(claim.arms for claim in paper.claims if replaced_arms.intersection(claim.arms))
    )
    arms = ",".join(["readings", *(arm.name for arm in paper.arms if arm.name in required_arms)])
    paper_argument = paper.name if paper.name in PAPER_NAMES else "MODULE.py"
    command = ["cnnrepro", "run", paper_argument, "--profile", "cpu", "--arms", arms]
    text = "This command trains the variants and controls, with the main arms that they are compared with:"
    variant_arms = [arm.name for arm in paper.arms if arm.role != "main"]
    full_profile_arms = [arm for arm in variant_arms if chapter.study.records(paper.name, arm, "full")]
    profile_note = (
        render_tag("p", f"Use --profile full for {formatting.join_with_and(full_profile_arms)}, as these results do.")
        if full_profile_arms
        else ""
    )
    return join_html(render_tag("p", text), render_tag("p", render_tag("code", shlex.join(command))), profile_note)


def _list_main_and_variant_results(study: Study, main_result: ClaimResult) -> list[VariantResult]:
    """Return the results of the main arms, of their references at other profiles and of the variants.

    The list is empty if no variant has been run.
    """
    variants = sensitivity.evaluate_readings(study, main_result)
    if not variants:
        return []
    return [
        *sensitivity.list_main_results(main_result),
        *sensitivity.evaluate_references(study, main_result, variants),
        *variants,
    ]


def _render_support(study: Study, main_result: ClaimResult) -> Html:
    """Render the table cell that counts a claim's outcomes over its variants."""
    variants = sensitivity.evaluate_readings(study, main_result)
    if not variants:
        return join_html("No variant has been run.")
    counts = sensitivity.count_outcomes(variants)
    lines = (
        render_tag("div", f"{label}: {counts[outcome]}")
        for outcome, label in variant_text.OUTCOME_LABELS.items()
        if counts[outcome]
    )
    one_sided_count = sum(variant.is_one_sided for variant in variants)
    return join_html(
        *lines, render_subtext(f"Only one side is changed in {one_sided_count}." if one_sided_count else "")
    )


def _build_variant_row(variant: VariantResult) -> list[Html | str]:
    """Return the cells for one variant: its claim and title, measured value, profile and outcome."""
    result = variant.result
    name = join_html(
        verdicts.render_claim_link(result, same_page=True),
        f" {variant_text.format_title(variant)} ",
        render_subtext(", ".join(result.claim.arms)),
    )
    return [name, _render_measured(variant), str(result.evidence.profile), _render_outcome(variant)]


def _render_measured(variant: VariantResult) -> Html:
    """Render the mean of `variant`, with its sample size and, from `MIN_SEEDS` seeds, its interval as subtext."""
    result = variant.result
    details = (variant_text.format_interval(result.evidence, result.claim.unit), verdicts.format_sample_size(result))
    return join_html(verdicts.format_measured(result), *(join_html(" ", render_subtext(text)) for text in details))


def _render_outcome(variant: VariantResult) -> Html:
    label = variant_text.OUTCOME_LABELS[variant.outcome]
    return join_html(render_tag("strong", label), " ", render_subtext(variant_text.format_caveats(variant)))
