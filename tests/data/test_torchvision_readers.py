"""Test Fashion-MNIST on its real files, and CIFAR-100 and SVHN on small files in their formats, served on loopback."""

import gzip
import hashlib
import pickle
import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath

import numpy as np
import pytest
from scipy.io import savemat
from torchvision import datasets

from cnnrepro.data import download_sources
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.data.loading import READERS, load
from cnnrepro.errors import StudyError
from cnnrepro.records.store import Store
from cnnrepro.training.runner import execute_run
from tests.helpers.tiny import FLOAT32
from tests.helpers.tiny_paper import make_tiny_paper

DEBIAN_DIRECTORY = Path("/usr/share/datasets/fashion-mnist")
SOURCE_NAMES = {"fashion-mnist": "FASHION_MNIST", "cifar100": "CIFAR100", "svhn": "SVHN"}
OFFICIAL_SOURCES = {name: getattr(download_sources, attribute) for name, attribute in SOURCE_NAMES.items()}
PIXELS = np.random.default_rng(0).integers(256, size=(7, 32, 32, 3), dtype=np.uint8)
LABELS = {"cifar100": [99, 0, 5, 42, 7, 1, 98], "svhn": [0, 1, 9, 0, 4, 2, 0]}
SPLITS = {"train": slice(4), "test": slice(4, None)}


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.requested_paths.append(self.path)


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """A loopback server of the files in `server.directory`, which replaces the host of all three sources."""
    directory = tmp_path / "served"
    directory.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=directory)) as server:
        server.directory, server.requested_paths = directory, []
        for name, source in OFFICIAL_SOURCES.items():
            urls = tuple(f"http://127.0.0.1:{server.server_port}/{PurePosixPath(url).name}" for url in source.urls)
            monkeypatch.setattr(download_sources, SOURCE_NAMES[name], replace(source, urls=urls))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def patch_checksums(monkeypatch, name, directory):
    """Make the source of dataset `name` expect the files in `directory`, and return their checksums in order."""
    source = getattr(download_sources, SOURCE_NAMES[name])
    checksums = {path: hashlib.md5((directory / path).read_bytes()).hexdigest() for path in source.checksums}
    monkeypatch.setattr(download_sources, SOURCE_NAMES[name], replace(source, checksums=checksums))
    return checksums.values()


@pytest.fixture
def small_files(server, monkeypatch):
    """Serve `PIXELS` and `LABELS` as CIFAR-100's archive of pickles and as SVHN's MATLAB files."""
    cifar_directory = server.directory / "cifar-100-python"
    cifar_directory.mkdir()
    for split_name, rows in SPLITS.items():
        planes = PIXELS[rows].transpose(0, 3, 1, 2).reshape(-1, 3072)
        batch = {"data": planes, "fine_labels": LABELS["cifar100"][rows], "coarse_labels": [0] * len(planes)}
        (cifar_directory / split_name).write_bytes(pickle.dumps(batch, protocol=2))
        digits = np.array([[label or 10] for label in LABELS["svhn"][rows]], np.uint8)  # SVHN stores 0 as 10
        savemat(server.directory / f"{split_name}_32x32.mat", {"X": PIXELS[rows].transpose(1, 2, 3, 0), "y": digits})
    (cifar_directory / "meta").write_bytes(pickle.dumps({"fine_label_names": get_dataset_info("cifar100").classes}))
    with tarfile.open(server.directory / "cifar-100-python.tar.gz", "w:gz") as archive:
        archive.add(cifar_directory, cifar_directory.name)

    train_md5, test_md5, meta_md5 = patch_checksums(monkeypatch, "cifar100", server.directory)
    monkeypatch.setattr(datasets.CIFAR100, "train_list", [["train", train_md5]])
    monkeypatch.setattr(datasets.CIFAR100, "test_list", [["test", test_md5]])
    monkeypatch.setitem(datasets.CIFAR100.meta, "md5", meta_md5)
    for split_name, md5 in zip(SPLITS, patch_checksums(monkeypatch, "svhn", server.directory), strict=True):
        monkeypatch.setitem(datasets.SVHN.split_list, split_name, ["", f"{split_name}_32x32.mat", md5])


def test_sources_and_classes_match_torchvision():
    fashion, cifar, svhn = datasets.FashionMNIST, datasets.CIFAR100, datasets.SVHN.split_list
    assert list(OFFICIAL_SOURCES["fashion-mnist"].urls) == [fashion.mirrors[0] + name for name, _ in fashion.resources]
    assert list(get_dataset_info("fashion-mnist").classes) == fashion.classes
    cifar_files = [*cifar.train_list, *cifar.test_list, (cifar.meta["filename"], cifar.meta["md5"])]
    assert OFFICIAL_SOURCES["cifar100"].checksums == {f"{cifar.base_folder}/{name}": md5 for name, md5 in cifar_files}
    assert OFFICIAL_SOURCES["cifar100"].urls == (cifar.url,)
    cifar_classes = get_dataset_info("cifar100").classes
    assert (len(cifar_classes), list(cifar_classes)) == (100, sorted(set(cifar_classes)))
    assert OFFICIAL_SOURCES["svhn"].checksums == dict([svhn["train"][1:], svhn["test"][1:]])
    assert OFFICIAL_SOURCES["svhn"].urls == (svhn["train"][0], svhn["test"][0])


def test_default_downloads_are_only_the_datasets_of_the_five_papers():
    assert list(READERS) == ["cifar10", "mnist", "corel1000"]


@pytest.mark.skipif(not DEBIAN_DIRECTORY.is_dir(), reason="needs Debian's package dataset-fashion-mnist")
def test_real_fashion_mnist_archives_load_without_a_download(tmp_path, server):
    shutil.copytree(DEBIAN_DIRECTORY, tmp_path / "FashionMNIST" / "raw")
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(b"MNIST's archive has this name too")

    data, dataset_info = load("fashion-mnist", tmp_path), get_dataset_info("fashion-mnist")

    assert server.requested_paths == []
    for split, size, prefix in ((data.train, dataset_info.train_size, "train"), (data.test, 10_000, "t10k")):
        assert split.pixels.shape == (size, 28, 28, 1)
        assert np.bincount(split.labels).tolist() == [size // 10] * 10
        with gzip.open(DEBIAN_DIRECTORY / f"{prefix}-images-idx3-ubyte.gz") as file:
            assert split.pixels[:5].tobytes() == file.read(16 + 5 * 28 * 28)[16:]
    assert data.train.pixels.mean() / 255 == pytest.approx(0.2860, abs=1e-4)  # the widely published mean
    assert [dataset_info.classes[label] for label in data.test.labels[:3]] == ["Ankle boot", "Pullover", "Trouser"]


@pytest.mark.usefixtures("small_files")
@pytest.mark.parametrize("name", LABELS)
def test_concurrent_loads_download_each_file_once_and_decode_it(tmp_path, server, name):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(load, [name] * 3, [tmp_path / "data"] * 3))

    assert len(server.requested_paths) == len(OFFICIAL_SOURCES[name].urls)
    for data in results:
        for split_name, rows in SPLITS.items():
            split = getattr(data, split_name)
            np.testing.assert_array_equal(split.pixels, PIXELS[rows], strict=True)
            np.testing.assert_array_equal(split.labels, np.array(LABELS[name][rows], np.int64), strict=True)


@pytest.mark.usefixtures("small_files")
@pytest.mark.parametrize(("name", "file_name"), [("cifar100", "cifar-100-python/test"), ("svhn", "test_32x32.mat")])
def test_corrupt_file_is_named_and_fetched_again(tmp_path, capsys, name, file_name):
    load(name, tmp_path)
    (tmp_path / file_name).write_bytes(b"truncated")
    assert load(name, tmp_path).test.labels.tolist() == LABELS[name][4:]
    assert f"{file_name} is corrupt" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "subdirectory"), [("fashion-mnist", "FashionMNIST/raw"), ("cifar100", ""), ("svhn", "")]
)
def test_failed_download_names_the_url_and_the_directory_for_a_manual_one(tmp_path, name, subdirectory):
    with pytest.raises(StudyError, match=r"Could not fetch .*http://127\.0\.0\.1") as error:
        load(name, tmp_path)
    assert f"manually into {tmp_path / subdirectory}," in str(error.value)


@pytest.mark.parametrize("name", SOURCE_NAMES)
def test_smoke_profile_trains_on_the_same_shape_without_a_download(tmp_path, server, name):
    paper = make_tiny_paper({"dataset": name})
    run = paper.build_run(paper.get_arm("only"), "smoke", 0)
    record = execute_run(run, Store(tmp_path / "runs"), FLOAT32, tmp_path / "data")
    assert get_dataset_info(record.dataset).shape == get_dataset_info(name).shape
    assert (record.outcome.diverged, server.requested_paths) == (False, [])
