"""The specification of a run, its stored record, and the stored test labels."""

import base64
import zlib
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cnnrepro.data import image_directory
from cnnrepro.parsing.values import format_settings
from cnnrepro.recipe import Recipe
from cnnrepro.records.documents import Document, compute_digest
from cnnrepro.records.outcome import Outcome

Profile = Literal["smoke", "cpu", "full"]
Role = Literal["main", "reading", "control"]


def pack_classes(classes: NDArray[np.integer]) -> str:
    """Encode class indices as one byte each, with zlib and base64: under 7 kB for 10,000 images."""
    return base64.b64encode(zlib.compress(classes.astype(np.uint8).tobytes(), 9)).decode()


def unpack_classes(packed: str) -> NDArray[np.int64]:
    """Decode the class indices that `pack_classes` encoded."""
    return np.frombuffer(_decompress_classes(packed), np.uint8).astype(np.int64)


@lru_cache(maxsize=1024)  # each claim and each variant reads the predictions of its records again
def _decompress_classes(packed: str) -> bytes:
    return zlib.decompress(base64.b64decode(packed))


class Run(Document):
    """The specification of one training run: an arm of a paper, at a profile and a seed."""

    paper: str
    arm: str
    profile: Profile
    seed: int
    role: Role
    overrides: dict[str, Any]  # the settings that the user overrode
    recipe: Recipe
    data: str  # the dataset's fingerprint

    @cached_property
    def key(self) -> str:
        """The digest of the paper, arm, profile, seed, dataset fingerprint and non-default recipe fields.

        The path of an image directory is omitted, because the fingerprint identifies its content.
        """
        return self._compute_key(image_directory.PREFIX if self.has_image_directory else self.dataset)

    @property
    def legacy_key(self) -> str:
        """The key with an image directory's path included, by which older results directories refer to this run."""
        return self._compute_key(self.dataset)

    @property
    def has_image_directory(self) -> bool:
        """Whether the dataset is `folder:PATH`."""
        return self.dataset.startswith(image_directory.PREFIX)

    def _compute_key(self, dataset: str) -> str:
        settings = self.recipe.model_dump(mode="json", exclude_defaults=True) | {"dataset": dataset}
        return compute_digest([self.paper, self.arm, self.profile, self.seed, self.data, settings])

    @property
    def dataset(self) -> str:
        return self.recipe.dataset

    @property
    def label(self) -> str:
        """The run's name in messages: `PAPER/ARM (PROFILE, seed SEED)`, with any overrides."""
        changes = f", {format_settings(self.overrides)}" if self.overrides else ""
        return f"{self.paper}/{self.arm} ({self.profile}, seed {self.seed}{changes})"


class Environment(Document):
    """The hardware, execution options and software versions that produced a document."""

    device: str  # "cpu", "cuda" or "mps"
    hardware: str
    precision: str
    threads: int
    graphs: bool  # whether CUDA graphs were used
    compiled: bool  # whether `torch.compile` was used
    versions: dict[str, str]
    commit: str


class Record(Run):
    """A completed run and its results. Stored under `records/PAPER/`."""

    outcome: Outcome
    predictions: str  # encoded by `pack_classes`; `test_predictions` decodes it
    probe: list[float]
    seconds: dict[str, float]  # by phase; on a GPU, other runs execute concurrently
    environment: Environment
    finished: datetime

    @property
    def test_accuracy(self) -> float:
        """The test accuracy in percent. `Store` validates it against the predictions and the labels."""
        return self.outcome.test.accuracy

    @property
    def test_predictions(self) -> NDArray[np.int64]:
        """The predicted class index of each test image."""
        return unpack_classes(self.predictions)


class Labels(Document):
    """A dataset's test labels, stored once under `labels/` for all its records."""

    dataset: str
    data: str  # the dataset's fingerprint
    classes: tuple[str, ...]
    labels: str  # encoded by `pack_classes`
