"""The key that explains verdicts, flags and robustness labels in one line each. `book/method.md` has the rules."""

import re
from collections.abc import Iterable, Sequence

from cnnrepro.analysis.claim_results import ClaimResult
from cnnrepro.analysis.robustness import RobustnessLabel
from cnnrepro.analysis.verdicts import Verdict
from cnnrepro.report.rendering import verdicts
from cnnrepro.report.rendering.markup import Content, Html, render_tag

VERDICT_DEFINITIONS = {
    Verdict.REPRODUCED: "Our whole 95% interval agrees with the claim, allowing a small margin on a claimed accuracy.",
    Verdict.PARTLY_REPRODUCED: "The claimed gain exists, but it is less than half the claimed size.",
    Verdict.EXCEEDED: "Our accuracy is clearly higher than the claimed one.",
    Verdict.INCONCLUSIVE: "Our runs neither confirm the claim nor rule it out.",
    Verdict.NOT_REACHED: "Our accuracy is below the claim, but our training was shortened, so this refutes nothing.",
    Verdict.NOT_REPRODUCED: "Our whole 95% interval disagrees with the claim.",
    Verdict.NOT_RUN: "These results have no run that tests the claim.",
}
SIZE_DEFINITION = "A separate verdict on whether a gain is at least half as large as claimed."
# Maps a flag as the key shows it to the pattern of its instances and its definition.
FLAG_DEFINITIONS = {
    "short": ("short", "Training was shortened to fit a CPU."),
    "small": ("small", "The mean difference is within the margin: 1 point on CIFAR-10, and 0.1 on MNIST."),
    "k of n seeds": (r"\d+ of \d+ seeds", "The verdict has fewer seeds than were planned."),
    "seed gap": ("seed gap", "A seed is missing, and the seeds after it are not counted."),
    "damaged file": ("damaged file", "A file that the claim or one of its variants needs cannot be read."),
    "diverged": ("diverged.*", "Some runs diverged. They count at chance accuracy."),
    "our test": ("our test", "The paper asserts this without an experiment, so we designed one."),
    "by construction": ("by construction", "We designed the network so that this would hold."),
    "repeats": ("repeats .*", "The claim has the same runs and values as the claim that it names."),
    "fails FDR correction": (
        "fails FDR correction",
        "The result is not significant after correcting for multiple tests.",
    ),
}
ROBUSTNESS_DEFINITIONS = {
    RobustnessLabel.SENSITIVE: "With other plausible settings (a variant), the mean crosses the claim's target.",
    RobustnessLabel.CONFOUNDED: "The gain may have another cause, such as a larger network or underfitting.",
    RobustnessLabel.OPEN: "No variant's mean crosses the target, but one variant's interval does.",
    RobustnessLabel.ROBUST: "We tried at least two variants, and no interval crosses the target.",
    RobustnessLabel.UNTESTED: "The claim has a verdict, but fewer than two variants were fully trained.",
}


def render_label_key(results: Sequence[ClaimResult] | None = None) -> Html:
    """Render a definition list of the labels that `results` carry, or of all labels if `results` is None."""
    entries: list[tuple[Content, str]] = [
        (verdicts.render_badge(verdict), definition)
        for verdict, definition in VERDICT_DEFINITIONS.items()
        if results is None or any(result.verdict == verdict for result in results)
    ]
    if results is None or any(map(verdicts.has_size_verdict, results)):
        entries.append((verdicts.SIZE_LABEL, SIZE_DEFINITION))
    flags = [flag for result in results or () for flag in result.flags]
    entries += [
        (flag, definition)
        for flag, (pattern, definition) in FLAG_DEFINITIONS.items()
        if results is None or _has_match(pattern, flags)
    ]
    labels = {label for result in results or () if result.robustness for label in result.robustness.labels}
    entries += [entry for entry in ROBUSTNESS_DEFINITIONS.items() if results is None or entry[0] in labels]
    items = (render_tag("div", render_tag("dt", term), render_tag("dd", definition)) for term, definition in entries)
    return render_tag("dl", *items, class_="label-key")


def _has_match(pattern: str, texts: Iterable[str]) -> bool:
    return any(re.fullmatch(pattern, text) for text in texts)
