"""Render the figures, tables and notes that only the `factorized-lenet` chapter uses."""

from collections.abc import Mapping, Sequence

from cnnrepro.records.run import Record
from cnnrepro.report.chapter import Chapter, handle_missing_results
from cnnrepro.report.curves import Points, Series
from cnnrepro.report.rendering.markup import Html, join_html, render_subtext, render_table, render_tag
from cnnrepro.reproductions.factorized_lenet import arithmetic
from cnnrepro.reproductions.factorized_lenet.arithmetic import KernelSize, resample_accuracies


def render_kernel_weight_table(
    splits: Mapping[str, Sequence[KernelSize]], main_channels: Sequence[int], tutorial_channels: Sequence[int]
) -> Html:
    """Render each factorisation's spatial weight count in two networks, as a fraction of the first factorisation's.

    Args:
        splits: The kernel sizes within a stage, keyed by row title.
        main_channels: The channel counts, from the image onwards, of the main network, which has 1×1 projections.
        tutorial_channels: The same for the network of TensorFlow's tutorial, which has none.
    """
    unsplit_kernels, networks = next(iter(splits.values())), ((main_channels, True), (tutorial_channels, False))

    def render_cell(kernels: Sequence[KernelSize], channels: Sequence[int], has_projection: bool) -> Html:
        weights, unsplit = (
            arithmetic.count_kernel_weights(sizes, channels, has_projection=has_projection)
            for sizes in (kernels, unsplit_kernels)
        )
        return join_html(f"{weights / unsplit:.0%} ", render_subtext(f"{weights:,}"))

    rows = (
        [join_html(name), *(render_cell(kernels, *network) for network in networks)] for name, kernels in splits.items()
    )
    caption = "Weights in the spatial kernels, as a percentage of those of the 5×5 network."
    return render_table(("Kernels of a stage", "Ours, with 1×1 layers", "The tutorial's network"), rows, caption)


def render_accuracy_match_table(
    accuracies: Mapping[str, float], candidates: Mapping[str, float], image_count: int
) -> Html:
    """Render whether each of `accuracies` is within sampling error of the nearest of `candidates`.

    Both map names to percentages, each assumed to be measured on its own sample of `image_count` test images.
    """

    def build_row(name: str, accuracy: float) -> list[Html | str]:
        nearest_name, nearest_accuracy = min(candidates.items(), key=lambda pair: abs(pair[1] - accuracy))
        difference, margin = (
            abs(accuracy - nearest_accuracy),
            arithmetic.compute_sampling_margin(accuracy, nearest_accuracy, image_count),
        )
        within_margin = join_html("yes " if difference <= margin else "no ", render_subtext(f"±{margin:.1f}"))
        return [f"{name}: {accuracy:g}%", f"{nearest_name}: {nearest_accuracy:g}%", f"{difference:.1f}", within_margin]

    caption = f"The sampling error is the 95% range of a difference between two samples of {image_count:,} images."
    header = ("In §2.4", "Closest in §3.2", "Difference (points)", "Within sampling error")
    return render_table(header, (build_row(*item) for item in accuracies.items()), caption, has_text_columns=True)


@handle_missing_results
def render_weight_savings_note(chapter: Chapter, arm: str, baseline_arm: str) -> Html:
    """Render the fraction of the parameters of `baseline_arm` that `arm` saves, and the fraction in dense layers."""
    layers = chapter.get_figure_data("layers").arrays
    arm_counts, baseline_counts = (layers["parameters"] * (layers["network"] == name) for name in (arm, baseline_arm))
    if not (arm_counts.any() and baseline_counts.any()):
        return join_html()
    dense_fraction = baseline_counts[layers["kind"] == "Linear"].sum() / baseline_counts.sum()
    saved_fraction = 1 - arm_counts.sum() / baseline_counts.sum()
    return render_tag(
        "p",
        f"The dense layers hold {dense_fraction:.0%} of the weights of our {chapter.get_arm_title(baseline_arm)}, "
        f"so {chapter.get_arm_title(arm)} has only {saved_fraction:.1%} fewer parameters in total. "
        "With smaller dense layers, factorisation would save a larger fraction.",
    )


def build_resampled_accuracy_series(chapter: Chapter) -> Series:
    """Return a curve series of each record's accuracy on repeated random samples of the test set."""

    def compute_points(record: Record) -> Points:
        accuracies = resample_accuracies(record.test_predictions, chapter.study.labels[record.data], record.seed)
        return range(1, len(accuracies) + 1), accuracies.tolist()

    return Series("Accuracy on the sample (%)", compute_points, "Bootstrap sample")
