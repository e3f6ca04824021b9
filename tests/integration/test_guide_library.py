"""The Python examples in book/guide/library.md, executed unedited."""

import re
from pathlib import Path
from statistics import fmean

import pytest

from cnnrepro.analysis.study import Study
from cnnrepro.models import MODELS
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY

GUIDE_PATH = Path(__file__).parents[2] / "book" / "guide" / "library.md"


def test_library_guide_examples_run_and_give_the_documented_results():
    namespace = {}
    for block in re.findall(r"^```python\n(.*?)^```", GUIDE_PATH.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE):
        exec(compile(block, GUIDE_PATH, "exec"), namespace)
    assert {type(network) for network in namespace["networks"]} == set(MODELS.values())
    published_records = Study(PUBLISHED_RESULTS_DIRECTORY).records("pca-init", "cifar-pca", "full")
    assert namespace["accuracies"].loc[("cifar-pca", "full"), "mean"] == pytest.approx(
        fmean(record.test_accuracy for record in published_records)
    )
    assert list(namespace["mean_curve"].index) == published_records[0].outcome.curves.validation.steps
    assert namespace["machine_accuracy"] > 0.9
    assert namespace["rate"] == pytest.approx(0.05, rel=0.05)
    assert namespace["penalty"] == 4.5
    assert namespace["trained"].outcome.test.accuracy > 60
