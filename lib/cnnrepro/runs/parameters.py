"""Parse notebook parameters from a shell, papermill or a YAML file, any of which may pass a value as text."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from cnnrepro.errors import StudyError, validate_choice
from cnnrepro.limits import MAX_TEXT_LENGTH
from cnnrepro.parsing.source_files import read_file_prefix
from cnnrepro.parsing.values import NONE_KEYWORDS, parse_scalar
from cnnrepro.paths import expand_user_path
from cnnrepro.recipe import MODEL_PREFIX, Recipe

Names = str | Sequence[str] | None

PARAMETER_NAMES = ("profile", "seeds", "arms", "overrides", "device", "jobs", "scheduler", "data_dir", "results_dir")


def load_parameters(path: Path) -> dict[str, Any]:
    """Return the parameters that are set in a YAML file of the format that `papermill -f` reads, as text."""
    from cnnrepro.parsing.yaml_documents import parse_yaml  # deferred: most commands parse no YAML

    content = parse_yaml(read_file_prefix(path, MAX_TEXT_LENGTH + 1), str(path))
    if not isinstance(content, dict):
        raise StudyError(f"{path} must contain a YAML mapping, such as `profile: cpu`.")
    for name in content:
        validate_parameter_name(name)
    return remove_unset_parameters(content)


def remove_unset_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `parameters` that are not left at their defaults."""
    # An arm may be called "none", so `parse_arms` decides whether `arms` is set.
    return {name: value for name, value in parameters.items() if not is_unset(value) or (name == "arms" and value)}


def validate_parameter_name(name: str) -> None:
    """Raise `StudyError` unless `name` is one of `PARAMETER_NAMES`."""
    if name in Recipe.model_fields or name.startswith(MODEL_PREFIX):
        raise StudyError(f"{name!r} is a setting, not a parameter. Put it in `overrides`.")
    validate_choice("parameter", name, PARAMETER_NAMES)


def is_unset(value: object) -> bool:
    """Return whether `value` leaves a parameter at its default: it is None, blank, or a word for None."""
    return value is None or (isinstance(value, str) and value.strip().lower() in ("", *NONE_KEYWORDS))


def parse_count(name: str, value: int | str | None, maximum: int) -> int | None:
    """Return the parameter `name` as an integer from 1 to `maximum`, or None if it is unset."""
    if is_unset(value):
        return None
    try:
        count = parse_scalar(str(value).strip())
    except StudyError as error:
        raise StudyError(f"Bad {name}. {error}") from None
    if type(count) not in (int, float) or not 1 <= count <= maximum or count % 1:
        raise StudyError(f"{name} must be an integer from 1 to {maximum:,}, not {value}.")
    return int(count)


def parse_text(name: str, value: object) -> str | None:
    """Return the parameter `name` as text, or None if it is unset.

    Raises:
        StudyError: If `value` is a collection, or has lost its spelling, as `1.10` does when papermill converts it.
    """
    if isinstance(value, bool | float | list | tuple | dict):
        raise StudyError(
            f"{name} must be text, not the {type(value).__name__} {value!r}. Quote it in YAML, or use papermill's -r."
        )
    return None if is_unset(value) else str(value)


def parse_directory(name: str, value: object) -> Path | None:
    """Return the parameter `name` as an absolute path, or None if it is unset."""
    return expand_user_path(value).absolute() if parse_text(name, value) else None


def parse_device(device: str | None) -> str:
    """Return the device name after validating its spelling. The machine that trains checks its availability."""
    name = parse_text("device", device) or "auto"
    validate_choice("device", re.sub(r"^cuda:\d+$", "cuda", name), ("auto", "cpu", "cuda", "mps"))
    return name


def parse_arms(arms: Names, declared_names: Collection[str]) -> list[str]:
    """Return the distinct names in `arms`, a list or comma-separated text with or without brackets, in order.

    A word for None selects no arm, unless it is one of `declared_names`.
    """
    if is_unset(arms) and arms not in declared_names:
        return []
    texts = map(str, arms if isinstance(arms, list | tuple) else [arms])
    names = (
        name
        for text in texts
        for name in ([text] if text in declared_names else (part.strip(" []()'\"") for part in text.split(",")))
    )
    return list(dict.fromkeys(filter(None, names)))
