"""Tests of the confusion matrices."""

import numpy as np

from cnnrepro.report import mistakes
from tests.helpers.factories import make_classes, make_record, make_run, store_documents
from tests.helpers.html_text import extract_alt_texts, open_stored_chapter


def test_confusion_is_percentage_of_true_class_over_all_seeds(tmp_path):
    labels = make_classes("cifar10")
    cats_as_dogs = np.where(labels == 3, 5, labels)
    runs = [make_run("factorized-lenet", "lenet5", seed=seed) for seed in range(2)]
    store_documents(tmp_path, make_record(runs[0], predictions=labels), make_record(runs[1], predictions=cats_as_dogs))
    assert (
        "50% of class cat is predicted as dog"
        in extract_alt_texts(mistakes.confusion(open_stored_chapter(tmp_path), "lenet5"))[0]
    )
