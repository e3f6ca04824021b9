"""Infer the classes and the splits of an image directory from the paths of its files."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cnnrepro.data.image_files import ImageFile
from cnnrepro.errors import StudyError

Role = Literal["train", "test", "validation", "prediction"]
PathsByClass = dict[str, list[Path]]

ROLE_PATTERNS: dict[Role, re.Pattern[str]] = {
    "train": re.compile(r"train(ing)?(set|data)?"),
    "test": re.compile(r"test(ing|s)?(set|data)?"),
    "validation": re.compile(r"(val|valid|validate|validation|eval|evaluation|dev)(set|data)?"),
    "prediction": re.compile(r"pred(ict|iction|ictions)?|unlabell?ed"),
}
WORD_PATTERN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")  # splits seg_train, TrainSet and TRAIN2 into words
MASK_DIRECTORY_NAMES = {"annotations", "labels", "masks"}
SUPPORTED_LAYOUTS = "The supported layouts are CLASS/, SPLIT/CLASS/ and CLASS/SPLIT/."


@dataclass(frozen=True)
class Layout:
    """The image paths of each split, by class and in path order."""

    description: str  # such as "train/CLASS/ for training and val/CLASS/ for test"
    train: PathsByClass
    test: PathsByClass | None  # None if the test images must be taken from `train`


@dataclass
class _Directory:
    """A directory that contains images, directly or at any depth."""

    name: str
    label: str  # its path for messages: relative to the dataset's root, with a trailing slash
    children: dict[str, "_Directory"] = field(default_factory=dict)
    paths: list[Path] = field(default_factory=list)  # every image under it, at any depth

    @property
    def role(self) -> Role | None:
        """The split that a word of the name denotes, if any."""
        words = [word.lower() for word in WORD_PATTERN.findall(self.name)]
        return next((role for role, pattern in ROLE_PATTERNS.items() if any(map(pattern.fullmatch, words))), None)

    @property
    def plain_role(self) -> Role | None:
        """The split that the whole name denotes, if any. `bullet_train` has a `role`, but may well be a class."""
        return next((role for role, pattern in ROLE_PATTERNS.items() if pattern.fullmatch(self.name.lower())), None)

    @property
    def paths_by_class(self) -> PathsByClass:
        return {name: child.paths for name, child in self.children.items()}

    def list_children(self, *roles: Role | None) -> list["_Directory"]:
        return [child for child in self.children.values() if child.role in roles]

    def iterate_directories(self) -> Iterator["_Directory"]:
        yield self
        for child in self.children.values():
            yield from child.iterate_directories()


def infer_layout(root: Path, image_files: Iterable[ImageFile]) -> Layout:
    """Return the layout of the `image_files` under `root`, or raise `StudyError` if it is unsupported or ambiguous."""
    top = _Directory("", "")
    for parts, path in sorted(image_files):
        directory, image_path = top, Path(path)
        for name in parts[:-1]:
            if name not in directory.children:
                directory.children[name] = _Directory(name, f"{directory.label}{name}/")
            directory = directory.children[name]
            directory.paths.append(image_path)
    top = _skip_wrappers(top)
    try:
        if _has_split_directories(top):
            return _infer_split_first_layout(top)
        if nested := next(filter(_has_train_and_test, top.iterate_directories()), None):
            return _infer_class_first_layout(top, nested)
        _validate_no_masks(top)
        return Layout(f"{top.label}CLASS/, with the last fifth of each class for test", top.paths_by_class, None)
    except ValueError as error:
        raise StudyError(f"Cannot use the layout of {root}: {error}") from None


def format_names(names: Iterable[str], max_count: int = 10) -> str:
    """Return the first `max_count` of `names`, separated by commas, and the number of the others."""
    names = list(names)
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix


def _format_labels(directories: Iterable[_Directory]) -> str:
    return format_names(directory.label for directory in directories)


def _skip_wrappers(directory: _Directory, class_names: Iterable[str] = ()) -> _Directory:
    """Return the first directory down from `directory` that has no subdirectory, several, or one of `class_names`."""
    folded_names = {name.casefold() for name in class_names}
    while len(directory.children) == 1:
        (child,) = directory.children.values()
        if child.name.casefold() in folded_names and len(child.children) < 2:
            break
        directory = child
    return directory


def _has_split_directories(top: _Directory) -> bool:
    """Return whether the subdirectories of `top` are splits. A class may be named `train` or `test_tube` too."""
    if all(not child.plain_role and _has_train_and_test(child) for child in top.children.values()):
        return False
    roles = {child.role for child in top.children.values()}
    plain_roles = {child.plain_role for child in top.children.values()}
    if (len(roles) > 1 and None not in roles) or ("train" in plain_roles and plain_roles & {"test", "validation"}):
        return True
    for split in top.list_children("train", "test", "validation"):
        sibling_classes = [other.children.keys() for other in top.children.values() if other is not split]
        if len(split.children) > 1 and split.children.keys() in sibling_classes:
            return True
    return any(
        train.children and (train.name.lower() == "train" or roles - {"train", None})
        for train in top.list_children("train")
    )


def _has_train_and_test(directory: _Directory) -> bool:
    splits = directory.list_children("train"), directory.list_children("test", "validation")
    return all(splits) and _has_split_directories(directory)


def _select_split(candidates: list[_Directory]) -> _Directory | None:
    """Return the only one of `candidates`, which have one role, or the only one with a plain name such as `test`."""
    preferred = (
        [directory for directory in candidates if directory.name.lower() == directory.role]
        or [directory for directory in candidates if directory.plain_role]
        or candidates
    )
    if len(preferred) > 1:
        raise ValueError(f"{_format_labels(preferred)} are all named as {preferred[0].role} splits. Keep one of them.")
    return preferred[0] if preferred else None


def _infer_split_first_layout(top: _Directory) -> Layout:
    """Return the layout SPLIT/CLASS/. The test split is the labelled test directory, else the validation directory."""
    if not (train := _select_split(top.list_children("train"))):
        raise ValueError(f"{_format_labels(top.children.values())} look like splits, but none is named train.")
    train = _skip_wrappers(train)
    if not train.children:
        raise ValueError(
            f"{_format_labels(top.children.values())} are splits, and must each contain a directory per class, "
            f"but {train.label} has none. {SUPPORTED_LAYOUTS}"
        )
    _validate_no_masks(train)
    for role in ("test", "validation"):
        labelled = [split for split in top.list_children(role) if _skip_wrappers(split, train.children).children]
        if test := _select_split(labelled):
            test = _skip_wrappers(test, train.children)
            description = f"{train.label}CLASS/ for training and {test.label}CLASS/ for test"
            return Layout(description, train.paths_by_class, _match_classes(train, test))
    if others := top.list_children(None):
        raise ValueError(
            f"{train.label} looks like a training split, but no test split is beside it, only {_format_labels(others)}"
            f". Rename the test split to test, or, if {train.label} is a class, move its images out of subdirectories."
        )
    return Layout(f"{train.label}CLASS/, with the last fifth of each class for test", train.paths_by_class, None)


def _match_classes(train: _Directory, test: _Directory) -> PathsByClass:
    """Return the images of `test` under the class names of `train`, which may differ from its own in case only."""
    train_names = {name.casefold(): name for name in train.children}
    paths_by_class: PathsByClass = {}
    for name, paths in test.paths_by_class.items():
        class_name = name if name in train.children else train_names.get(name.casefold(), name)
        paths_by_class.setdefault(class_name, []).extend(paths)
    differences = [
        f"only {directory.label} has {format_names(sorted(names))}"
        for directory, names in (
            (train, train.children.keys() - paths_by_class.keys()),
            (test, paths_by_class.keys() - train.children.keys()),
        )
        if names
    ]
    if differences:
        raise ValueError(f"its splits must have the same classes, but {', and '.join(differences)}.")
    return paths_by_class


def _infer_class_first_layout(top: _Directory, nested: _Directory) -> Layout:
    """Return the layout CLASS/SPLIT/. `nested` is a directory under `top` that contains splits."""
    test_role: Role = "test" if nested.list_children("test") else "validation"
    train_paths, test_paths = {}, {}
    for name, directory in top.children.items():
        train, test = (_select_split(directory.list_children(role)) for role in ("train", test_role))
        if not train or not test or _skip_wrappers(train).children:
            raise ValueError(
                f"{nested.label} contains splits, but {_format_labels(top.children.values())} are not classes that "
                f"each contain the same splits. If {nested.label} is the dataset, name it instead. {SUPPORTED_LAYOUTS}"
            )
        train_paths[name], test_paths[name] = train.paths, test.paths
        description = f"{top.label}CLASS/{train.name}/ for training and {top.label}CLASS/{test.name}/ for test"
    return Layout(description, train_paths, test_paths)


def _validate_no_masks(top: _Directory) -> None:
    """Raise `ValueError` if a directory under `top` pairs images with masks, as a segmentation dataset does."""
    for directory in top.iterate_directories():
        children = {name.lower(): child for name, child in directory.children.items()}
        if "images" in children and (mask_names := sorted(MASK_DIRECTORY_NAMES & children.keys())):
            raise ValueError(
                f"{children['images'].label} beside {children[mask_names[0]].label} is the layout of a segmentation "
                f"dataset. Move the masks elsewhere. {SUPPORTED_LAYOUTS}"
            )
