"""The download URLs of each dataset, and the checksum of every file in it."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath


@dataclass(frozen=True)
class DownloadSource:
    """The archives of one dataset, and the files expected in them."""

    urls: tuple[str, ...]  # each a tar archive, one gzipped file or one uncompressed file
    algorithm: str  # of the checksums, as `hashlib.new` names it
    checksums: dict[str, str]  # by path relative to the data directory, in reading order
    archive_directory: str = ""  # where a manually downloaded archive goes, relative to the data directory
    mirrors: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by URL, the URLs to try if it fails
    is_downloadable: bool = True  # if false, only a local copy of an archive is used

    def list_missing_files(self, data_directory: Path) -> list[str]:
        """Return the relative paths of the files that `data_directory` lacks."""
        return [name for name in self.checksums if not (data_directory / name).is_file()]

    def has_valid_checksum(self, name: str, content: bytes) -> bool:
        return hashlib.new(self.algorithm, content).hexdigest() == self.checksums[name]

    def list_invalid_files(self, data_directory: Path) -> list[str]:
        """Return the relative paths of the files that are missing from `data_directory`, or corrupt."""
        return [name for name in self.checksums if self.read_verified_file(data_directory, name) is None]

    def read_verified_file(self, data_directory: Path, name: str) -> bytes | None:
        """Return the content of the file `name` in `data_directory`, or None if it is missing or corrupt."""
        path = data_directory / name
        return content if path.is_file() and self.has_valid_checksum(name, content := path.read_bytes()) else None


def _load_source(manifest: str, *urls: str, archive_directory: str = "", mirror: str = "") -> DownloadSource:
    """Return the source with these `urls` and the checksums in the file `checksums/MANIFEST`.

    A manifest is the output of `md5sum` or `sha1sum`, so those tools can verify a data directory too. `mirror` is the
    URL of a directory that has the archives under the same names.
    """
    path = Path(__file__).with_name("checksums") / manifest
    lines = map(str.split, path.read_text(encoding="ascii").splitlines())
    checksums = {name: checksum for checksum, name in lines}
    mirrors: dict[str, tuple[str, ...]] = {url: (mirror + PurePosixPath(url).name,) for url in urls if mirror}
    return DownloadSource(urls, path.suffix[1:], checksums, archive_directory, mirrors)


# The copy that `mxnet.gluon.data.vision.CIFAR10` downloads comes first, because the authors' host can take an hour.
CIFAR10 = _load_source(
    "cifar10.sha1",
    "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/gluon/dataset/cifar10/cifar-10-binary.tar.gz",
    mirror="https://www.cs.toronto.edu/~kriz/",
)
CIFAR10_PICKLED = replace(  # torchvision's format
    _load_source("cifar10-python.md5", "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz"), is_downloadable=False
)
MNIST = _load_source(
    "mnist.md5",
    "https://ossci-datasets.s3.amazonaws.com/mnist/train-images-idx3-ubyte.gz",
    "https://ossci-datasets.s3.amazonaws.com/mnist/train-labels-idx1-ubyte.gz",
    "https://ossci-datasets.s3.amazonaws.com/mnist/t10k-images-idx3-ubyte.gz",
    "https://ossci-datasets.s3.amazonaws.com/mnist/t10k-labels-idx1-ubyte.gz",
    mirror="https://storage.googleapis.com/cvdf-datasets/mnist/",  # the source of TensorFlow Datasets
)
COREL1000 = _load_source("corel1000.md5", "http://wang.ist.psu.edu/~jwang/test1.tar")
FASHION_MNIST = _load_source(
    "fashion-mnist.md5",
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/train-images-idx3-ubyte.gz",
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/train-labels-idx1-ubyte.gz",
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/t10k-images-idx3-ubyte.gz",
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/t10k-labels-idx1-ubyte.gz",
    archive_directory="FashionMNIST/raw",  # its archives have the same names as MNIST's
    mirror="https://storage.googleapis.com/tensorflow/tf-keras-datasets/",  # the source of Keras
)
CIFAR100 = _load_source("cifar100.md5", "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz")
SVHN = _load_source(
    "svhn.md5",
    "http://ufldl.stanford.edu/housenumbers/train_32x32.mat",
    "http://ufldl.stanford.edu/housenumbers/test_32x32.mat",
)
