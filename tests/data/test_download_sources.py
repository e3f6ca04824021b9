from cnnrepro.data import download_sources


def test_pickled_cifar_checksums_match_torchvision():
    from torchvision.datasets import CIFAR10

    expected = [(f"{CIFAR10.base_folder}/{name}", md5) for name, md5 in CIFAR10.train_list + CIFAR10.test_list]
    assert list(download_sources.CIFAR10_PICKLED.checksums.items()) == expected
    assert download_sources.CIFAR10_PICKLED.urls == (CIFAR10.url,)
