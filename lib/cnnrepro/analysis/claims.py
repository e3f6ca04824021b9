"""The `Claim` type and the three kinds of measure that test a claim: `PerSeed`, `Vote` and `Check`."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from cnnrepro.analysis.targets import Relation, Target

PERCENT = "%"
POINTS = "points"  # a difference of accuracies
NATS = "nats"  # a cross-entropy
LOG_RATIO = "log ratio"
INDEX_GAIN = "index"  # a difference of generalisation indices
UNDERFITTING_CAVEAT = "We measure the gap between training and test accuracy, which underfitting also reduces."

ClaimGroup = Literal["headline", "other", "check"]


@dataclass(frozen=True)
class PerSeed:
    """A measure with one value per seed. A comparison is paired by seed, and positive when the claim holds."""

    arms: tuple[str, ...]
    function: Callable[..., float]  # takes one record per arm, all of one seed, in the order of `arms`
    unit: str
    description: str
    test_accuracy: bool = False  # the value is a test accuracy or includes a difference of them, so has sampling error
    overfitting_gap: bool = False  # the value is a reduction of the train-test gap, which underfitting also gives


@dataclass(frozen=True)
class Vote:
    """The accuracy gain of a majority-vote ensemble of an arm's seeds over their mean, with an interval over images."""

    arm: str
    unit: str = POINTS
    description: str = "Test accuracy of the seeds' majority vote minus their mean, with an interval over images."


@dataclass(frozen=True)
class Check:
    """A measure that needs torch. It is computed once and stored as a `CheckRecord`."""

    function: str  # "module:function"
    unit: str
    description: str
    _: KW_ONLY
    arm: str | None = None  # the arm whose trained weights the check loads
    needs_gpu: bool = False
    timing: bool = False  # the value depends on the machine, so `compare` tolerates a changed verdict
    exact: bool = False  # one value, rounded to an integer; other checks have one value per repeat


@dataclass(frozen=True)
class Claim:
    """A statement from `section` of a paper, the `measure` that tests it, and the `target` for the measured value."""

    id: str
    section: str
    statement: str
    measure: PerSeed | Vote | Check
    target: Target
    _: KW_ONLY
    headline: bool = False
    our_test: bool = False  # the paper asserts the claim without running this experiment
    by_construction: bool = False
    caveat: str = ""  # shown with the claim in every table, regardless of the verdict
    ablations: tuple[str, ...] = ()  # variant arms that equal a gain's favoured arm without the paper's idea

    @property
    def kind(self) -> Relation | Literal["check"]:
        """The target's relation for a `PerSeed` measure, and "check" for a `Vote` or a `Check`."""
        return self.target.relation if isinstance(self.measure, PerSeed) else "check"

    @property
    def group(self) -> ClaimGroup:
        """The group within which the claim's verdict is counted."""
        return "headline" if self.headline else "check" if self.kind == "check" else "other"

    @property
    def arms(self) -> tuple[str, ...]:
        """The names of the arms that the measure reads."""
        if isinstance(self.measure, PerSeed):
            return self.measure.arms
        return (self.measure.arm,) if self.measure.arm else ()

    @property
    def check(self) -> Check | None:
        return self.measure if isinstance(self.measure, Check) else None

    @property
    def unit(self) -> str:
        return self.measure.unit

    @property
    def claimed(self) -> float | None:
        return self.target.claimed
