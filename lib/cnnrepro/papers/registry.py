"""Load a built-in paper by its name, or a user's paper by the path of its module."""

import re
import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.errors import StudyError, validate_choice
from cnnrepro.papers.declaration import Paper
from cnnrepro.papers.study_config import StudyConfig
from cnnrepro.parsing.source_files import read_user_text
from cnnrepro.paths import STUDY_DIRECTORY, expand_user_path

PAPER_NAMES = ("factorized-lenet", "multiscale-fusion", "recurrent-conv", "asymmetric-elm", "pca-init")
POSITIVE_CONTROLS = ("resnet",)  # known results that calibrate the training code; run only when named
BUILT_IN_NAMES = (*PAPER_NAMES, *POSITIVE_CONTROLS)


def get_paper(name: str) -> Paper:
    """Return the paper that `name` identifies: one of `BUILT_IN_NAMES`, or the path of a `.py` module."""
    if name.endswith(".py"):
        return _load_user_paper(expand_user_path(name).resolve())
    validate_choice("paper", name, BUILT_IN_NAMES)
    paper: Paper = import_module(f"cnnrepro.reproductions.{name.replace('-', '_')}.paper").PAPER
    return paper


def get_default_papers(config: StudyConfig | None) -> tuple[str, ...]:
    """Return the modules of the user's study `config`, or `PAPER_NAMES` outside a user's study."""
    return config.paper_modules if config else PAPER_NAMES


def resolve_paper_name(name: str, config: StudyConfig | None) -> str:
    """Return the path of the module in the study `config` that declares the paper `name`, or else `name` itself."""
    if config is None or name.endswith(".py") or name in BUILT_IN_NAMES:
        return name
    modules_by_name = {get_paper(module).name: module for module in config.paper_modules}
    validate_choice("paper", name, modules_by_name)
    return modules_by_name[name]


def load_papers(modules: Iterable[str], config: StudyConfig | None = None) -> list[Paper]:
    """Return the papers of `get_default_papers(config)`, followed by those of `modules`, each once."""
    papers: dict[str, Paper] = {}
    for paper in map(get_paper, (*get_default_papers(config), *modules)):
        if papers.setdefault(paper.name, paper) is not paper:
            raise StudyError(f"Two modules declare the paper name {paper.name!r}. Rename one.")
    return list(papers.values())


def get_notebook_path(name: str) -> Path:
    """Return the notebook's path: in `notebooks/` for a built-in paper, or `NAME_notebook.py` beside `NAME.py`."""
    if name in BUILT_IN_NAMES:
        notebook = STUDY_DIRECTORY / "notebooks" / f"{name.replace('-', '_')}.py"
    else:
        module = expand_user_path(name).resolve()
        notebook = module.with_stem(f"{module.stem}_notebook")
    if not notebook.is_file():
        raise StudyError(f"There is no notebook at {notebook}. Write one, or run with --no-notebooks.")
    return notebook


def _load_user_paper(path: Path) -> Paper:
    """Import the module at `path`, validate its `PAPER` and return it.

    The module's directory stays on `sys.path`, so that workers and "module:callable" references can import it.
    """
    if not path.is_file():
        raise StudyError(f"There is no paper module at {path}.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        module = import_module(path.stem)
    except Exception as error:
        if isinstance(error, SyntaxError):
            read_user_text(path)  # raises a clearer error if the cause is the encoding
        raise StudyError(f"Cannot load {path}: {type(error).__name__}: {error}") from error
    if Path(getattr(module, "__file__", None) or "").resolve() != path:
        raise StudyError(f"Rename {path}: Python already has a module named {path.stem!r}.")
    paper = getattr(module, "PAPER", None)
    if not isinstance(paper, Paper):
        raise StudyError(f"{path} must define PAPER = Paper(...).")
    # The name becomes a directory name.
    if paper.name.replace("_", "-") in BUILT_IN_NAMES or not re.fullmatch(r"\w[\w-]*", paper.name):
        raise StudyError(
            f"{path} has an invalid paper name {paper.name!r}: use letters, digits and hyphens, and no built-in name."
        )
    try:
        for dataset in {arm.build_recipe("full").dataset for arm in paper.arms}:
            get_dataset_info(dataset)  # otherwise a missing dataset would make all its records superseded
    except StudyError as error:
        raise StudyError(f"Cannot load {path}: {error}") from None
    return paper
