import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from cnnrepro import load_model, load_records
from cnnrepro.data.loading import load
from cnnrepro.errors import StudyError
from cnnrepro.records.store import Store
from cnnrepro.training.runner import execute_run
from tests.helpers.factories import make_record, store_documents
from tests.helpers.tiny import FLOAT32
from tests.helpers.tiny_paper import make_tiny_run
from tests.helpers.user_images import CLASS_NAMES, write_image_directory

SETTINGS = {"learning_rate": 0.01, "epochs": 6, "brightness": 0, "model.hidden": (24,), "model.dropout": 0.0}
USER_SETTINGS = {"train_images": 32, "validation_images": 8, "crop": 6}


def train_record(results_directory, changes):
    execute_run(make_tiny_run(SETTINGS | changes), Store(results_directory), FLOAT32)
    (record,) = load_records(results_directory)
    return record


def assert_reproduces_record(model, record, images, labels):
    """Assert that `images` give the stored predictions, and the stored loss, which any change of input would move."""
    assert len(set(record.test_predictions)) > 1
    assert list(map(model.classify_image, images)) == [model.classes[index] for index in record.test_predictions]
    loss = torch.nn.functional.cross_entropy(torch.stack(list(map(model.compute_logits, images))), torch.tensor(labels))
    assert loss.item() == pytest.approx(record.outcome.test.loss, rel=1e-4)


@pytest.fixture(scope="module")
def mnist_results(tmp_path_factory):
    """A record on the MNIST sample, and its results directory."""
    results_directory = tmp_path_factory.mktemp("runs")
    return train_record(results_directory, {}), results_directory


@pytest.mark.parametrize(
    "changes",
    [
        {"standardise": "dataset", "weight_average": 0.5},
        {"standardise": "image", "crop": 21},
        {"standardise": "pixel-mean", "crop": 24, "dataset": "cifar10-sample"},
        {"readout": "least-squares"},
        USER_SETTINGS | {"dataset": "tests.helpers.user_images:build_datasets"},
    ],
    ids=["dataset", "image", "pixel-mean", "least-squares", "callable"],
)
def test_pil_images_reproduce_the_stored_predictions(tmp_path, changes):
    record = train_record(tmp_path, changes)
    test_set = load(record.dataset).test
    images = [Image.fromarray(pixels.squeeze()) for pixels in test_set.pixels]
    assert_reproduces_record(load_model(record, str(tmp_path)), record, images, test_set.labels)


def test_image_files_reproduce_the_stored_predictions_after_a_move(tmp_path):
    root = write_image_directory(tmp_path / "study" / "data" / "images")
    record = train_record(tmp_path / "study" / "runs", USER_SETTINGS | {"dataset": f"folder:{root}@10x8"})
    study_directory = (tmp_path / "study").rename(tmp_path / "moved")
    paths = sorted(study_directory.glob("data/images/test/*/*.png"))
    images = [Image.open(path).copy() for path in paths]
    labels = [CLASS_NAMES.index(path.parent.name) for path in paths]

    model = load_model(record, study_directory / "runs")
    assert model.classes == CLASS_NAMES
    assert_reproduces_record(model, record, images, labels)

    root = (study_directory / "data" / "images").rename(tmp_path / "elsewhere")
    with pytest.raises(StudyError, match=r"names no directory.*name them with dataset="):
        load_model(record, study_directory / "runs")
    with pytest.raises(StudyError, match="differ from those that the run trained on"):
        load_model(record, study_directory / "runs", dataset=f"folder:{root}")
    model = load_model(record, study_directory / "runs", dataset=f"folder:{root}@10x8")
    assert_reproduces_record(model, record, images, labels)


def test_every_image_mode_and_size_is_classified(mnist_results):
    model = load_model(*mnist_results)
    digit = Image.fromarray(load("mnist-sample").test.pixels[0, ..., 0])
    expected = model.preprocess_image(digit)
    for mode in ("RGB", "RGBA", "LA", "P", "CMYK", "I", "F"):
        torch.testing.assert_close(model.preprocess_image(digit.convert(mode)), expected, msg=mode)
    assert model.classify_image(digit.resize((300, 170), Image.Resampling.BICUBIC)) == model.classify_image(digit)
    rng = np.random.default_rng(0)
    for mode in Image.MODES:
        size = tuple(rng.integers(1, 90, 2).tolist())
        assert model.preprocess_image(Image.new(mode, size)).shape == (1, 28, 28), mode


@pytest.mark.parametrize(
    ("image", "message"), [("a.png", "must be a PIL image"), (Image.new("F", (2, 2), 0.5), "no standard value range")]
)
def test_invalid_image_is_rejected(mnist_results, image, message):
    with pytest.raises(StudyError, match=message):
        load_model(*mnist_results).classify_image(image)


@pytest.mark.parametrize(
    ("diverged", "message"), [(False, "has no weights .* published records have none"), (True, "diverged")]
)
def test_record_without_a_model_is_rejected(tmp_path, diverged, message):
    record = make_record(make_tiny_run(), diverged=diverged)
    with pytest.raises(StudyError, match=message):
        load_model(record, store_documents(tmp_path, record))


def test_corrupt_or_replaced_weights_are_rejected(tmp_path):
    record = train_record(tmp_path, {})
    weights_path = Store(tmp_path).get_weights_path(record)
    torch.save({name: -tensor for name, tensor in torch.load(weights_path).items()}, weights_path)
    with pytest.raises(StudyError, match="does not reproduce the predictions"):
        load_model(record, tmp_path)
    weights_path.write_bytes(weights_path.read_bytes()[:100])
    with pytest.raises(StudyError, match=f"{weights_path.name} is damaged"):
        load_model(record, tmp_path)


def test_package_and_dataset_metadata_import_no_torch():
    script = """
import sys
from cnnrepro import load_model
from cnnrepro.data.catalogue import DATASETS, get_dataset_info
list(map(get_dataset_info, DATASETS))
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
