"""Find and read the `_config.yml` that makes a directory a user's own study."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cnnrepro.errors import StudyError
from cnnrepro.parsing.source_files import read_file_prefix
from cnnrepro.records.run import Profile

CONFIG_NAME = "_config.yml"
SECTION_NAME = "cnnrepro"  # distinguishes a study's file from that of any other Jupyter Book or Jekyll site
SECTION_KEY_PATTERN = rf"""(?<![\w/.-]){SECTION_NAME}["']?[ \t]*:""".encode()
MAX_SEARCHED_BYTES = 10_000_000


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")

    papers: Annotated[list[Annotated[str, Field(pattern=r"\.py$")]], Field(min_length=1)]
    profile: Profile = "smoke"


class _ConfigFile(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, str_min_length=1)

    title: str
    author: str
    cnnrepro: _Section


@dataclass(frozen=True)
class StudyConfig:
    """The settings of a user's study.

    Attributes:
        directory: The absolute path of the directory that contains `_config.yml`.
        title: The book's title, as plain text.
        author: The book's author, as plain text.
        paper_modules: The absolute paths of the papers' modules, in chapter order.
        profile: The default profile of `cnnrepro run`.
    """

    directory: Path
    title: str
    author: str
    paper_modules: tuple[str, ...]
    profile: Profile

    @property
    def results_directory(self) -> Path:
        """The directory that every command reads or writes by default."""
        return self.directory / "runs"


def find_study_config(start_directory: Path = Path()) -> StudyConfig | None:
    """Return the settings of the nearest study at or above `start_directory`, or None if there is none.

    Raises:
        StudyError: If that study's `_config.yml` is invalid.
    """
    start_directory = start_directory.resolve()
    configs = (_load_config(directory / CONFIG_NAME) for directory in (start_directory, *start_directory.parents))
    return next(filter(None, configs), None)


def _load_config(path: Path) -> StudyConfig | None:
    """Return the settings in `path`, or None if the file is absent or has no `cnnrepro` section."""
    # Another program's file may be invalid. Removing the null bytes finds the key in UTF-16 too.
    content = read_file_prefix(path, MAX_SEARCHED_BYTES) if path.is_file() else b""
    if not re.search(SECTION_KEY_PATTERN, content.replace(b"\0", b"")):
        return None
    from cnnrepro.parsing.yaml_documents import parse_yaml  # deferred: most commands parse no YAML

    values = parse_yaml(content, str(path))
    if not isinstance(values, dict) or SECTION_NAME not in values:
        return None
    try:
        config_file = _ConfigFile.model_validate(values)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        raise StudyError(f"{path} is invalid. {'; '.join(problems)}.") from None
    paper_modules = tuple(str(path.parent / module) for module in config_file.cnnrepro.papers)
    return StudyConfig(path.parent, config_file.title, config_file.author, paper_modules, config_file.cnnrepro.profile)
