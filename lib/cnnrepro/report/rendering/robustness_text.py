"""Text and HTML that give a claim's robustness, with the number behind it."""

from collections.abc import Sequence

from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.claims import PERCENT
from cnnrepro.analysis.robustness import Robustness, RobustnessLabel, VariantEvidence
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.report.rendering import formatting
from cnnrepro.report.rendering.markup import Html, join_html, render_subtext, render_tag

NO_VARIANTS_FINDING = "No variant has been fully trained with three seeds."


def format_labels(result: ClaimResult) -> str:
    """Return text such as "sensitive, confounded", or "" if the claim is not run."""
    return ", ".join(result.robustness.labels) if result.robustness else ""


def format_findings(result: ClaimResult) -> str:
    """Return a sentence with the number behind each label of `result`, or "" if not run or an untested check."""
    robustness, unit = result.robustness, result.claim.unit
    if robustness is None:
        return ""
    if result.claim.kind == "check":
        return " ".join(_format_variant(result, variant, "repeat") for variant in robustness.variants)
    sentences = _list_confound_sentences(robustness, unit)
    if robustness.opposing:
        # Prefer a variant inside the target, then one that changes both sides, then the furthest from the boundary.
        quoted = max(
            reversed(robustness.opposing),
            key=lambda variant: (result.target.locate_value(variant.mean) == "inside", not variant.is_one_sided),
        )
        sentences.insert(0, _format_variant(result, quoted))
        if quoted.opposing_main_mean is not None:
            main_mean = formatting.format_quantity(quoted.opposing_main_mean, unit)
            sentences.insert(1, f"The variant may not be the cause: a rerun of the main experiment gives {main_mean}.")
    elif robustness.labels == (RobustnessLabel.OPEN,):
        sentences.append(_format_variant(result, robustness.crossing[0]))
    elif robustness.variants and not sentences:
        closest, variant_count = robustness.variants[0], robustness.variant_count
        subject = f"The closest of {variant_count} variants" if variant_count > 1 else "The one fully trained variant"
        scope = f" ({format_changed_side(result, closest.arms)})" if closest.is_one_sided else ""
        sentences.append(f"{subject} gives {formatting.format_quantity(closest.mean, unit)}{scope}.")
    return " ".join(sentences) or NO_VARIANTS_FINDING


def format_changed_side(result: ClaimResult, variant_arms: Sequence[str]) -> str:
    """Return which side of the comparison in `result` a one-sided variant changes.

    The first arm is the one that a claim favours. A comparison of two datasets has no baseline, and names the dataset.
    """
    main_arms = result.claim.arms
    is_first_unchanged = variant_arms[0] == main_arms[0]
    datasets = {record.arm: record.dataset for record in result.evidence.records}
    if len(set(datasets.values())) > 1:
        dataset = datasets[main_arms[-1 if is_first_unchanged else 0]]
        return f"applied to {get_dataset_info(dataset).title} only"
    return f"applied to the {'baseline' if is_first_unchanged else 'proposed method'} only"


def format_robustness(result: ClaimResult) -> str:
    """Return "LABELS: FINDINGS", only the labels if there is no finding, or "" if the claim is not run."""
    return ": ".join(filter(None, (format_labels(result), format_findings(result))))


def render_labels(result: ClaimResult) -> Html:
    """Render the labels of `result`, emphasised if the claim is sensitive or confounded."""
    labels = set(result.robustness.labels) if result.robustness else set()
    is_undercut = labels & {RobustnessLabel.SENSITIVE, RobustnessLabel.CONFOUNDED}
    return render_tag("strong" if is_undercut else "span", format_labels(result)) if labels else join_html()


def render_robustness(result: ClaimResult) -> Html:
    """Render the labels of `result` with its findings as subtext."""
    return (
        join_html(render_labels(result), " ", render_subtext(format_findings(result)))
        if result.robustness
        else join_html()
    )


def _format_variant(result: ClaimResult, variant: VariantEvidence, sample_noun: str = "seed") -> str:
    """Return a sentence such as "The variant “Wide” gives 81.20% (80.90 to 81.50; 3 seeds)."."""
    evidence, unit = variant.evidence, result.claim.unit
    bounds = (evidence.interval.low, evidence.interval.high) if evidence.interval else ()
    terms = (
        " to ".join(formatting.format_value(bound, unit) for bound in bounds),
        formatting.format_count(evidence.seed_count, sample_noun),
        f"{evidence.collapsed_count} of its runs predict a single class" if evidence.collapsed_count else "",
    )
    measurement = f"{formatting.format_quantity(variant.mean, unit)} ({'; '.join(filter(None, terms))})"
    if variant.is_one_sided:
        scope = format_changed_side(result, variant.arms)
        return f"With the variant “{variant.title}” {scope}, the comparison gives {measurement}."
    return f"The variant “{variant.title}” gives {measurement}."


def _list_confound_sentences(robustness: Robustness, unit: str) -> list[str]:
    """Return a sentence for the ablation that keeps the largest gain, and one for underfitting."""
    sentences = []
    if robustness.ablations:
        ablation = max(robustness.ablations, key=lambda ablation: ablation.variant.mean)
        variant, main_gain = ablation.variant, formatting.format_quantity(ablation.main_gain, unit)
        sentences.append(
            f"In a separate {variant.evidence.seed_count}-seed comparison, the gain over the baseline is {main_gain} "
            f"for the method and {formatting.format_value(variant.mean, unit)} for the ablation “{variant.title}”."
        )
    if underfitting := robustness.underfitting:
        train_text, test_text = (
            " against ".join(formatting.format_quantity(accuracy, PERCENT) for accuracy in accuracies)
            for accuracies in (underfitting.train_accuracies, underfitting.test_accuracies)
        )
        sentences.append(
            f"The network fits less well: its training accuracy is {train_text}, and its test accuracy {test_text}."
        )
    return sentences
