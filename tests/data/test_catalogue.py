import hashlib

import pytest

from cnnrepro.data import download_sources
from cnnrepro.data.catalogue import COREL1000_SPLIT_SEED, DATASETS, get_dataset_info
from cnnrepro.data.loading import get_data_directory


def test_fingerprints_are_pinned_and_derived_from_checksums():
    expected_fingerprints = [
        "13ceed856d4109f1",
        "689ff270f6b2962d",
        "56cd8c5f86161813",
        "682e87cb63ffedc2",
        "1cb5a4cf9ef338eb",
        "129de8ec5831ab52",
        "473353b632ab1e07",
        "cc0f79f7bb35259c",
        "26e7a3d217e8b128",
    ]
    assert [dataset_info.fingerprint for dataset_info in DATASETS.values()] == expected_fingerprints
    for name, source in (
        ("cifar10", download_sources.CIFAR10),
        ("mnist", download_sources.MNIST),
        ("fashion-mnist", download_sources.FASHION_MNIST),
        ("cifar100", download_sources.CIFAR100),
        ("svhn", download_sources.SVHN),
    ):
        digest = hashlib.sha256("".join(source.checksums.values()).encode()).hexdigest()
        assert digest[:16] == get_dataset_info(name).fingerprint


def test_random_split_fingerprint_is_derived_from_corel_and_the_seed():
    source = f"{get_dataset_info('corel1000').fingerprint} random split {COREL1000_SPLIT_SEED}"
    assert hashlib.sha256(source.encode()).hexdigest()[:16] == get_dataset_info("corel1000-random").fingerprint


@pytest.mark.slow
@pytest.mark.skipif(
    download_sources.COREL1000.list_missing_files(get_data_directory()) != [], reason="needs `cnnrepro data`"
)
def test_corel_fingerprint_is_derived_from_its_files():
    jpegs = b"".join(
        download_sources.COREL1000.read_file(get_data_directory(), name)
        for name in download_sources.COREL1000.checksums
    )
    checksum = hashlib.sha256(jpegs).hexdigest()
    assert hashlib.sha256(checksum.encode()).hexdigest()[:16] == get_dataset_info("corel1000").fingerprint


@pytest.mark.parametrize(("crop", "expected"), [(None, (3, 64, 96)), (48, (3, 48, 48))])
def test_input_shape_is_crop_or_dataset_shape(crop, expected):
    assert get_dataset_info("corel1000").get_input_shape(crop) == expected
