import hashlib
import io
import pickle
import shutil
import struct
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from cnnrepro.data import catalogue, download_sources, loading
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.data.loading import get_data_directory, load
from cnnrepro.errors import StudyError


@pytest.fixture
def install_source(tmp_path, monkeypatch):
    """Return a function that writes `contents` under a source's file names and patches its checksums to match.

    Every source's URLs are removed, so that nothing can be downloaded.
    """

    def install_source(source, contents):
        checksums = {}
        for name, content in zip(getattr(download_sources, source).checksums, contents, strict=False):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
            checksums[name] = hashlib.md5(content).hexdigest()
        monkeypatch.setattr(download_sources, source, download_sources.DownloadSource((), "md5", checksums))

    for source in ("CIFAR10", "MNIST", "COREL1000"):
        monkeypatch.setattr(download_sources, source, replace(getattr(download_sources, source), urls=()))
    return install_source


@pytest.fixture
def mnist_files(install_source):
    sample, files = load("mnist-sample"), []
    for split in (sample.train, sample.test):
        files.append(struct.pack(">4i", 2051, len(split.labels), 28, 28) + split.pixels.tobytes())
        files.append(struct.pack(">2i", 2049, len(split.labels)) + bytes(split.labels.tolist()))
    install_source("MNIST", files)


@pytest.fixture
def cifar_batches(monkeypatch):
    """Return the labels and the colour planes of six batches of ten images."""
    monkeypatch.setattr(catalogue, "CIFAR10", replace(catalogue.CIFAR10, train_size=50, test_size=10))
    sample = load("cifar10-sample").train
    return sample.labels[:60].reshape(6, 10), sample.pixels[:60].transpose(0, 3, 1, 2).reshape(6, 10, 3072)


def pickle_batches(labels, planes):
    return [pickle.dumps({"labels": y.tolist(), "data": x}, protocol=2) for y, x in zip(labels, planes, strict=True)]


@pytest.mark.parametrize("name", ["cifar10-sample", "mnist-sample"])
def test_sample_matches_its_metadata_and_is_balanced(name):
    data, dataset_info = load(name), get_dataset_info(name)
    for split, size in ((data.train, dataset_info.train_size), (data.test, dataset_info.test_size)):
        assert split.pixels.shape == (size, *dataset_info.shape[1:], dataset_info.shape[0])
        assert (split.pixels.dtype, split.labels.dtype) == (np.uint8, np.int64)
        assert np.bincount(split.labels).tolist() == [size // 10] * 10


def test_corrupt_sample_raises_with_its_path(tmp_path, monkeypatch):
    shutil.copyfile(loading.SAMPLE_DIRECTORY / "mnist-sample.npz", tmp_path / "cifar10-sample.npz")
    monkeypatch.setattr(loading, "SAMPLE_DIRECTORY", tmp_path)
    with pytest.raises(StudyError, match=r"cifar10-sample\.npz is missing or corrupt"):
        load("cifar10-sample")


def test_misspelt_dataset_suggests_closest_name():
    with pytest.raises(StudyError, match="Did you mean 'cifar10'"):
        load("cifar-10")


def test_mnist_matches_torchvision_and_writes_no_file(mnist_files, tmp_path):
    from torchvision.datasets import MNIST

    before = sorted(tmp_path.rglob("*"))
    data = load("mnist", tmp_path)
    assert sorted(tmp_path.rglob("*")) == before
    for split, expected in ((data.train, MNIST(tmp_path)), (data.test, MNIST(tmp_path, train=False))):
        np.testing.assert_array_equal(split.pixels[..., 0], expected.data.numpy())
        np.testing.assert_array_equal(split.labels, expected.targets.numpy())


def test_corrupt_or_missing_file_raises_with_its_path(mnist_files, tmp_path):
    path = tmp_path / "MNIST/raw/t10k-labels-idx1-ubyte"
    path.write_bytes(path.read_bytes()[:-1] + b"\xff")
    with pytest.raises(StudyError, match=r"t10k-labels-idx1-ubyte is corrupt.*Delete it"):
        load("mnist", tmp_path)
    path.unlink()
    with pytest.raises(StudyError, match=r"Could not fetch .*t10k-labels-idx1-ubyte"):
        load("mnist", tmp_path)


@pytest.mark.parametrize("pickled", [False, True])
def test_binary_and_pickled_cifar_load_same_arrays(install_source, cifar_batches, tmp_path, pickled):
    if pickled:
        install_source("CIFAR10_PICKLED", pickle_batches(*cifar_batches))
    else:
        install_source("CIFAR10", [rows.tobytes() for rows in np.dstack(cifar_batches).astype(np.uint8)])
    data, sample = load("cifar10", tmp_path), load("cifar10-sample").train
    for split, rows in ((data.train, slice(50)), (data.test, slice(50, 60))):
        np.testing.assert_array_equal(split.pixels, sample.pixels[rows], strict=True)
        np.testing.assert_array_equal(split.labels, sample.labels[rows], strict=True)


def test_pickle_checksum_is_verified_before_unpickling(install_source, cifar_batches, tmp_path):
    install_source("CIFAR10_PICKLED", pickle_batches(*cifar_batches))
    (tmp_path / "cifar-10-batches-py/data_batch_1").write_bytes(b"unpickling this would raise")
    with pytest.raises(StudyError, match="data_batch_1 is corrupt"):
        load("cifar10", tmp_path)


def test_corel_test_split_is_last_twenty_images_of_each_class(install_source, tmp_path):
    files = [io.BytesIO() for _ in range(200)]
    for index, file in enumerate(files):
        Image.new("L", (6, 4) if index % 2 else (4, 6), index).save(file, "PNG")
    install_source("COREL1000", [file.getvalue() for file in files])
    data = load("corel1000", tmp_path)
    assert data.train.pixels.shape == (160, 64, 96, 3)
    assert data.train.pixels[:, 0, 0, 0].tolist() == [*range(80), *range(100, 180)]
    assert data.test.pixels[:, 0, 0, 0].tolist() == [*range(80, 100), *range(180, 200)]
    assert data.test.labels.tolist() == [0] * 20 + [1] * 20

    resplit = load("corel1000-random", tmp_path)
    test_indices = resplit.test.pixels[:, 0, 0, 0]
    assert (test_indices // 100).tolist() == resplit.test.labels.tolist()
    assert sorted(resplit.test.labels) == [0] * 20 + [1] * 20
    assert (test_indices % 100 < 80).sum() > 20


def test_data_dir_argument_overrides_environment_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("CNNREPRO_DATA", str(tmp_path / "variable"))
    assert (get_data_directory(tmp_path), get_data_directory()) == (tmp_path, tmp_path / "variable")


def test_unusable_data_directory_raises(install_source, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StudyError, match="Cannot store mnist in"):
        load("mnist", tmp_path / "file")


@pytest.mark.parametrize(("module", "excluded_module"), [("catalogue", "numpy"), ("loading", "torch")])
def test_module_does_not_import_heavy_dependency(module, excluded_module):
    code = f"import sys, cnnrepro.data.{module}; sys.exit({excluded_module!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
