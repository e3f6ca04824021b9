"""The metadata of each dataset, available without loading its images."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from cnnrepro.data import image_directory
from cnnrepro.errors import validate_choice


@dataclass(frozen=True)
class DatasetInfo:
    """A dataset's name, image shape, class names, split sizes and fingerprint."""

    name: str
    title: str
    shape: tuple[int, int, int]  # (C, H, W)
    classes: tuple[str, ...]
    train_size: int
    test_size: int
    margin: float  # δ of the verdict rules, in percentage points
    fingerprint: str  # derived from the files' checksums; part of every run key, so it must never change
    smoke_dataset: str  # the name of the bundled dataset that replaces this one at the smoke profile

    def get_input_shape(self, crop: int | None) -> tuple[int, int, int]:
        """Return the (C, H, W) shape of a network's input: a square of side `crop`, or `shape` if `crop` is None."""
        return (self.shape[0], crop, crop) if crop else self.shape


CIFAR10 = DatasetInfo(
    name="cifar10",
    title="CIFAR-10",
    shape=(3, 32, 32),
    classes=("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
    train_size=50_000,
    test_size=10_000,
    margin=1.0,
    fingerprint="13ceed856d4109f1",
    smoke_dataset="cifar10-sample",
)
MNIST = DatasetInfo(
    name="mnist",
    title="MNIST",
    shape=(1, 28, 28),
    classes=tuple("0123456789"),
    train_size=60_000,
    test_size=10_000,
    margin=0.1,
    fingerprint="689ff270f6b2962d",
    smoke_dataset="mnist-sample",
)
COREL1000 = DatasetInfo(
    name="corel1000",
    title="Corel-1000",
    shape=(3, 64, 96),
    classes=(
        "Africa",
        "beach",
        "buildings",
        "buses",
        "dinosaurs",
        "elephants",
        "flowers",
        "horses",
        "mountains",
        "food",
    ),
    train_size=800,
    test_size=200,
    margin=3.0,
    fingerprint="56cd8c5f86161813",
    smoke_dataset="cifar10-sample",  # Corel's images have no open licence, so none is bundled
)
# All runs share this one split, because the intervals pair seeds by test image. Its fingerprint includes the seed.
COREL1000_SPLIT_SEED = 0
COREL1000_RANDOM = replace(
    COREL1000, name="corel1000-random", title="Corel-1000, random split", fingerprint="682e87cb63ffedc2"
)
FASHION_MNIST = DatasetInfo(
    name="fashion-mnist",
    title="Fashion-MNIST",
    shape=(1, 28, 28),
    classes=("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    train_size=60_000,
    test_size=10_000,
    margin=1.0,
    fingerprint="1cb5a4cf9ef338eb",
    smoke_dataset="mnist-sample",
)
_CIFAR100_CLASSES = """
    apple aquarium_fish baby bear beaver bed bee beetle bicycle bottle bowl boy bridge bus butterfly camel can castle
    caterpillar cattle chair chimpanzee clock cloud cockroach couch crab crocodile cup dinosaur dolphin elephant
    flatfish forest fox girl hamster house kangaroo keyboard lamp lawn_mower leopard lion lizard lobster man
    maple_tree motorcycle mountain mouse mushroom oak_tree orange orchid otter palm_tree pear pickup_truck pine_tree
    plain plate poppy porcupine possum rabbit raccoon ray road rocket rose sea seal shark shrew skunk skyscraper snail
    snake spider squirrel streetcar sunflower sweet_pepper table tank telephone television tiger tractor train trout
    tulip turtle wardrobe whale willow_tree wolf woman worm
"""
CIFAR100 = DatasetInfo(
    name="cifar100",
    title="CIFAR-100",
    shape=(3, 32, 32),
    classes=tuple(_CIFAR100_CLASSES.split()),
    train_size=50_000,
    test_size=10_000,
    margin=1.0,
    fingerprint="129de8ec5831ab52",
    smoke_dataset="cifar10-sample",
)
SVHN = DatasetInfo(
    name="svhn",
    title="SVHN",
    shape=(3, 32, 32),
    classes=tuple("0123456789"),
    train_size=73_257,
    test_size=26_032,
    margin=0.5,
    fingerprint="473353b632ab1e07",
    smoke_dataset="cifar10-sample",
)


def _build_sample_info(full_info: DatasetInfo, train_size: int, fingerprint: str) -> DatasetInfo:
    """Return the metadata of the bundled sample of the dataset that `full_info` describes."""
    title = f"{full_info.title} sample"
    return replace(
        full_info,
        name=full_info.smoke_dataset,
        title=title,
        train_size=train_size,
        test_size=200,
        fingerprint=fingerprint,
    )


DATASETS = {
    dataset_info.name: dataset_info
    for dataset_info in (
        CIFAR10,
        MNIST,
        COREL1000,
        COREL1000_RANDOM,
        FASHION_MNIST,
        CIFAR100,
        SVHN,
        _build_sample_info(CIFAR10, 800, "cc0f79f7bb35259c"),
        _build_sample_info(MNIST, 1000, "26e7a3d217e8b128"),
    )
}


def is_user_dataset(name: str) -> bool:
    """Return whether `name` is `folder:PATH` or `MODULE:CALLABLE`, whose images can change or become unavailable."""
    return ":" in name


_DIRECTORY_INFOS: ContextVar[dict[str, DatasetInfo]] = ContextVar("directory_infos")


@contextmanager
def cache_directory_scans() -> Iterator[None]:
    """Make `get_dataset_info` scan each image directory at most once in the block, which must not train a run."""
    token = _DIRECTORY_INFOS.set(_DIRECTORY_INFOS.get({}))
    try:
        yield
    finally:
        _DIRECTORY_INFOS.reset(token)


def get_dataset_info(name: str) -> DatasetInfo:
    """Return the metadata of the dataset `name`: a key of `DATASETS`, `folder:PATH` or `MODULE:CALLABLE`.

    The last two are read to compute their fingerprint.
    """
    if name.startswith(image_directory.PREFIX):
        if name not in (infos := _DIRECTORY_INFOS.get({})):
            infos[name] = _build_directory_info(name, image_directory.scan_directory(name))
        return infos[name]
    if is_user_dataset(name):
        return _build_callable_info(name)
    validate_choice("dataset", name, DATASETS)
    return DATASETS[name]


def _build_directory_info(name: str, listing: image_directory.DirectoryListing) -> DatasetInfo:
    """Return the metadata of an image directory. Its margin and smoke dataset are CIFAR-10's."""
    return DatasetInfo(
        name=name,
        title=listing.root.resolve().name,
        shape=(3, *listing.size),
        classes=listing.classes,
        train_size=len(listing.train),
        test_size=len(listing.test),
        margin=CIFAR10.margin,
        fingerprint=listing.fingerprint,
        smoke_dataset=CIFAR10.smoke_dataset,
    )


def _build_callable_info(name: str) -> DatasetInfo:
    """Return the metadata of the dataset `MODULE:CALLABLE`. Its smoke dataset has the same number of channels."""
    from cnnrepro.data.callable_dataset import read_callable_dataset  # deferred, because it imports torch

    dataset = read_callable_dataset(name)
    train_size, height, width, channel_count = dataset.images.train.pixels.shape
    return DatasetInfo(
        name=name,
        title=name,
        shape=(channel_count, height, width),
        classes=dataset.classes,
        train_size=train_size,
        test_size=len(dataset.images.test.labels),
        margin=CIFAR10.margin,
        fingerprint=dataset.fingerprint,
        smoke_dataset=(MNIST if channel_count == 1 else CIFAR10).smoke_dataset,
    )
