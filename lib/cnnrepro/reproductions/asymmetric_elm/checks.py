"""The check functions of the paper `asymmetric-elm`. A pair is a 1×3 convolution followed by a 3×1 convolution."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cnnrepro.checks.context import CPU, CheckContext, CheckResult, Row, round_significant
from cnnrepro.checks.hooks import list_convolutions, trace_layers
from cnnrepro.checks.timing import (
    CPU_BATCH_SIZE,
    GPU_BATCH_SIZE,
    build_forward_pass,
    compare_timings,
    list_timed_devices,
)
from cnnrepro.checks.torch_settings import disable_tf32, map_in_threads
from cnnrepro.models.asymmetric_elm import ASYMMETRIC
from cnnrepro.models.layers import build_same_conv
from cnnrepro.reproductions.asymmetric_elm.separable_fit import compute_explained_variance, compute_patch_covariance
from cnnrepro.reproductions.asymmetric_elm.signal_propagation import measure_variance_by_depth

FIRST_BLOCK_WIDTH = 32
REPLACED_DEPTHS = (1, 2, 3, 4)  # the symmetric network's convolutions that the asymmetric network replaces
# Layer 1 has one input channel, so any pair with three intermediate channels reproduces it exactly. Layer 2 is the
# first whose fit can be inexact. It also has equal input and output channel counts, so its pair has the paper's ratio
# of 2n weights to n².
EVALUATED_DEPTH = 2
FIT_IMAGE_COUNT = 100
FitProblem = tuple[Tensor, Tensor]  # a layer's weight, and the covariance of its input patches


def measure_speedup_over_symmetric(context: CheckContext) -> CheckResult:
    """Measure ln(inference time of the symmetric network / that of the asymmetric network)."""
    return _measure_speedup(context, "symmetric")


def measure_speedup_over_single_kernel(context: CheckContext) -> CheckResult:
    """Measure ln(inference time of the twin with one 3×3 for each pair / that of the asymmetric network)."""
    return _measure_speedup(context, "symmetric-single-kernel")


def measure_speedup_over_lenet(context: CheckContext) -> CheckResult:
    """Measure ln(inference time of LeNet-5 / that of the asymmetric network)."""
    return _measure_speedup(context, "lenet5")


def _measure_speedup(context: CheckContext, baseline_arm: str) -> CheckResult:
    """Measure ln(inference time of `baseline_arm` / that of the asymmetric network). GPU timings are details only."""
    models = {
        context.paper.get_arm(arm).title: context.build_initial_model(arm) for arm in (baseline_arm, "asymmetric")
    }
    devices, comparisons = list_timed_devices(context), []
    for device in devices:
        functions = {
            title: build_forward_pass(context, model, loader.shape, device) for title, (model, loader) in models.items()
        }
        comparisons.append(compare_timings(context, functions, device))
    return CheckResult(comparisons[0][0], [row for _, rows in comparisons for row in rows], devices)


def measure_speedup_by_map_size(context: CheckContext) -> CheckResult:
    """Measure whether a pair is faster than a 3×3 convolution at 28×28, and by more than at 7×7.

    Each value is the smaller of the CPU's log speedup at 28×28 and its excess over the log speedup at 7×7. The channel
    count is constant, so that only the feature map size varies.
    """
    pair = nn.Sequential(
        *(build_same_conv(FIRST_BLOCK_WIDTH, FIRST_BLOCK_WIDTH, kernel, bias=False) for kernel in ASYMMETRIC)
    )
    layers = {"3×3": build_same_conv(FIRST_BLOCK_WIDTH, FIRST_BLOCK_WIDTH, (3, 3), bias=False), "Pair": pair}
    devices, log_speedups, detail_rows = list_timed_devices(context), {}, []
    for device in devices:
        for side in (7, 14, 28):
            functions = {
                name: build_forward_pass(context, layer, (FIRST_BLOCK_WIDTH, side, side), device)
                for name, layer in layers.items()
            }
            log_speedups[device, side], rows = compare_timings(context, functions, device, **{"Map side": side})
            detail_rows += rows
    values = [
        min(large, large - small) for large, small in zip(log_speedups[CPU, 28], log_speedups[CPU, 7], strict=True)
    ]
    return CheckResult(values, detail_rows, devices)


def measure_cudnn_speedup(context: CheckContext) -> CheckResult:
    """Measure ln(inference time without cuDNN / that with cuDNN) on the context's GPU."""
    model, loader = context.build_initial_model("asymmetric")
    forward = build_forward_pass(context, model, loader.shape, context.device)
    functions = {"Without cuDNN": disable_tf32(cudnn=False)(forward), "With cuDNN": disable_tf32(cudnn=True)(forward)}
    return CheckResult(*compare_timings(context, functions, context.device), [context.device])


def measure_gaussian_variance(context: CheckContext) -> CheckResult:
    """Measure the last layer's output variance divided by the first's, with N(0, 1) initialisation."""
    return _append_he_rows(context, measure_variance_by_depth(context, "gaussian", "N(0, 1)"))


def measure_xavier_variance(context: CheckContext) -> CheckResult:
    """Measure the last layer's output variance divided by the first's, with Xavier initialisation."""
    return _append_he_rows(context, measure_variance_by_depth(context, "xavier", "Xavier"))


def _append_he_rows(context: CheckContext, result: CheckResult) -> CheckResult:
    """Return `result` with the detail rows of He initialisation appended, for comparison."""
    return CheckResult(
        result.values, result.detail_rows + measure_variance_by_depth(context, "asymmetric", "He").detail_rows
    )


def measure_pair_weights(context: CheckContext) -> CheckResult:
    """Count the weights of the first pair for one input and one output channel."""
    square_kernel = list_convolutions(context.build_initial_model("symmetric")[0])[0].weight[0, 0]
    pair_weight_count = sum(
        layer.weight[0, 0].numel() for layer in list_convolutions(context.build_initial_model("asymmetric")[0])[:2]
    )
    row: Row = {
        "Kernel side": len(square_kernel),
        "Square kernel's weights": square_kernel.numel(),
        "Pair's weights": pair_weight_count,
    }
    return CheckResult([pair_weight_count], [row])


def _build_fit_problems(
    context: CheckContext, depths: tuple[int, ...], scale_factor: int = 1
) -> dict[int, list[FitProblem]]:
    """Return the fit problem of each convolution at `depths` (from 1) of the symmetric network, keyed by seed.

    The test images are first upscaled by `scale_factor`.
    """
    problems = {}
    for record in context.list_records_with_weights("symmetric"):
        model, loader = context.load_trained_model(record, context.device)
        images = loader.prepare_images(loader.test[: context.select_size(FIT_IMAGE_COUNT, smoke=4)])
        images = functional.interpolate(images, scale_factor=scale_factor, mode="bilinear")
        layers = [list_convolutions(model)[depth - 1] for depth in depths]
        # Run only the first two blocks, because the dense layers accept only 28×28 inputs.
        blocks = model.get_submodule("features")[:2]  # type: ignore[index]
        covariances = trace_layers(blocks, images, layers, lambda _layer, maps, _output: compute_patch_covariance(maps))
        problems[record.seed] = list(zip((layer.weight.cpu() for layer in layers), covariances, strict=True))
    return problems


def _solve_fit_problems(problems: dict[int, list[FitProblem]]) -> dict[int, list[float]]:
    """Return the percentage of variance that the best pair of equal width explains in each problem, keyed by seed."""

    def solve_seed(seed_problems: list[FitProblem]) -> list[float]:
        return [
            compute_explained_variance(weight, covariance, width=len(weight)) for weight, covariance in seed_problems
        ]

    return dict(zip(problems, map_in_threads(solve_seed, problems.values()), strict=True))


def measure_pair_fit(context: CheckContext) -> CheckResult:
    """Measure the percentage of a trained 3×3 layer's output variance that the best pair explains.

    Random kernels are also fitted on that layer's inputs, to show how much of the fit is due to the inputs alone.
    """
    problems = _build_fit_problems(context, REPLACED_DEPTHS)
    for seed, seed_problems in problems.items():
        weight, covariance = seed_problems[REPLACED_DEPTHS.index(EVALUATED_DEPTH)]
        seed_problems.append((torch.randn(weight.shape, generator=torch.Generator().manual_seed(seed)), covariance))
    percentages_by_seed = _solve_fit_problems(problems)
    columns = [
        *(f"Layer {depth}{', judged' if depth == EVALUATED_DEPTH else ''} (%)" for depth in REPLACED_DEPTHS),
        "Random kernels (%)",
    ]
    rows: list[Row] = [
        {"Seed": seed, **dict(zip(columns, map(round_significant, percentages), strict=True))}
        for seed, percentages in percentages_by_seed.items()
    ]
    return CheckResult(
        [percentages[REPLACED_DEPTHS.index(EVALUATED_DEPTH)] for percentages in percentages_by_seed.values()],
        rows,
        [context.device],
    )


def measure_pair_fit_by_map_size(context: CheckContext) -> CheckResult:
    """Measure the best pair's explained variance on 28×28 images minus that on images upscaled to 56×56."""
    small, large = (
        _solve_fit_problems(_build_fit_problems(context, (EVALUATED_DEPTH,), scale_factor)) for scale_factor in (1, 2)
    )
    differences = {seed: small[seed][0] - large[seed][0] for seed in small}
    rows: list[Row] = [
        {
            "Seed": seed,
            "At 28×28 (%)": round_significant(small[seed][0]),
            "At 56×56 (%)": round_significant(large[seed][0]),
            "Difference": round_significant(difference),
        }
        for seed, difference in differences.items()
    ]
    return CheckResult(list(differences.values()), rows, [context.device])


def measure_gpu_accuracy_gain(context: CheckContext) -> CheckResult:
    """Measure the test accuracy on the GPU minus that on the CPU, with the same weights.

    The images are preprocessed once, on the CPU, so the devices differ only in the network's arithmetic.
    """
    values, rows = [], list[Row]()
    for record in context.list_records_with_weights("asymmetric"):
        model, loader = context.load_trained_model(record)
        images, labels = loader.prepare_images(loader.test), loader.test.gather_labels()
        model.to(memory_format=torch.channels_last)
        cpu_logits = torch.cat(map_in_threads(model, images.split(CPU_BATCH_SIZE)))
        model.to(context.device)
        gpu_logits = torch.cat([model(batch) for batch in images.to(context.device).split(GPU_BATCH_SIZE)]).cpu()
        cpu_accuracy, gpu_accuracy = (
            100 * int((logits.argmax(1) == labels).sum()) / len(labels) for logits in (cpu_logits, gpu_logits)
        )
        values.append(gpu_accuracy - cpu_accuracy)
        rows.append(
            {
                "Seed": record.seed,
                "CPU accuracy (%)": cpu_accuracy,
                "GPU accuracy (%)": gpu_accuracy,
                "Predictions that differ": int((cpu_logits.argmax(1) != gpu_logits.argmax(1)).sum()),
                "Largest difference of logits": round_significant((cpu_logits - gpu_logits).abs().max().item()),
            }
        )
    return CheckResult(values, rows, [context.device, CPU])
