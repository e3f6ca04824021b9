"""Convert the parameter `overrides` to the values of each changed setting, and describe them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cnnrepro.errors import StudyError
from cnnrepro.parsing import values as syntax
from cnnrepro.recipe import MODEL_PREFIX, Recipe
from cnnrepro.runs.parameters import PARAMETER_NAMES, is_unset

Overrides = str | Sequence[str] | Mapping[str, Any] | None


@dataclass(frozen=True)
class SettingValues:
    """What `overrides` has for one setting. Whether a list is one value or a sweep depends on the recipe."""

    items: list[Any]  # the comma-separated values; brackets give a list, and parentheses a tuple
    is_from_sequence: bool  # whether the only item was a YAML or Python sequence, and not text


Sweep = dict[str, SettingValues]


def parse_sweep(overrides: Overrides) -> Sweep:
    """Return the sweep in a mapping or in `KEY=VALUE,VALUE` texts, or raise `StudyError` for an invalid one."""
    sweep: Sweep = {}
    for key, value in _iterate_assignments(overrides):
        if key in sweep:
            raise StudyError(f"The setting {key!r} is repeated. To sweep it, write {key}=VALUE,VALUE.")
        if key in ("seed", *PARAMETER_NAMES) and key != "scheduler":  # which is also a common name for `schedule`
            name = "seeds" if key == "seed" else key
            raise StudyError(f"{key!r} is not a setting. Set the parameter {name!r} outside `overrides` and --set.")
        if isinstance(value, str) and not value.strip():
            raise StudyError(f"The setting {key!r} has no value. Write KEY=VALUE.")
        is_sequence = isinstance(value, list | tuple)
        try:
            items = syntax.parse_values(value) if isinstance(value, str) else [_parse_strings(value)]
        except StudyError as error:
            raise StudyError(f"Bad setting {key!r}. {error}") from None
        sweep[key] = SettingValues(items, is_sequence)
    return sweep


def _iterate_assignments(overrides: object) -> Iterator[tuple[str, Any]]:
    """Yield the key and the unparsed value of each setting in a mapping, a text, or a list of either."""
    if isinstance(overrides, Mapping):
        yield from ((str(key), value) for key, value in overrides.items())
    elif isinstance(overrides, list | tuple):
        for entry in overrides:
            yield from _iterate_assignments(entry)
    elif isinstance(overrides, str) and overrides.lstrip().startswith(("{", "[")):
        from cnnrepro.parsing.yaml_documents import parse_yaml  # deferred: most commands parse no YAML

        yield from _iterate_assignments(parse_yaml(syntax.replace_parentheses(overrides), "overrides"))
    elif not is_unset(overrides):
        yield from syntax.split_assignments(str(overrides))


def _parse_strings(value: Any) -> Any:
    """Return `value` with each string in it parsed, because papermill passes `1e-3` and `none` as strings."""
    if isinstance(value, list | tuple):
        return [_parse_strings(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _parse_strings(item) for key, item in value.items()}
    return syntax.parse_value(value) if isinstance(value, str) and value else value


def list_sweep_values(sweep: Sweep, recipe: Recipe) -> list[list[Any]]:
    """Return the values to run for each setting of `sweep`, given the `recipe` that it changes."""
    settings = recipe.to_settings()
    return [_list_values(key, values, settings.get(key)) for key, values in sweep.items()]


def _list_values(key: str, values: SettingValues, declared_value: Any) -> list[Any]:
    """Return the values to run for the setting `key`.

    Brackets that nest deeper than `declared_value` enclose a sweep, and items that nest less deeply are one list.
    """
    items, declared_depth = values.items, _compute_depth(declared_value)
    has_unknown_type = key.startswith(MODEL_PREFIX) and declared_value is None
    if len(items) == 1 and isinstance(items[0], list):
        if has_unknown_type and values.is_from_sequence and items[0]:
            raise StudyError(
                f"The list for {key} is ambiguous, because an arm does not declare that setting. Write "
                f"'{','.join(map(syntax.format_value, items[0]))}' for a sweep, or "
                f"'{syntax.format_value(items[0])}' for one value."
            )
        if not has_unknown_type and _compute_depth(items[0]) > declared_depth:
            items = items[0]
    if not items:
        raise StudyError(f"The setting {key!r} has no value. Write KEY=VALUE.")
    if declared_depth:
        items = [() if item is None else item for item in items]  # a chapter prints an empty list as "none"
        if all(item not in ((), []) and _compute_depth(item) < declared_depth for item in items):
            return [items]
    return [None if item == syntax.UNSET_VALUE_LABELS.get(key) else item for item in items]


def _compute_depth(value: Any) -> int:
    """Return the number of levels of lists or tuples in `value`."""
    return 1 + max(map(_compute_depth, value), default=0) if isinstance(value, list | tuple) else 0


def format_sweep(keys: Iterable[str], recipes: Sequence[Recipe]) -> str:
    """Return one line for each setting in `keys`, with the distinct values that it has in `recipes`."""
    settings_by_recipe, lines = [recipe.to_settings() for recipe in recipes], []
    for key in keys:
        texts = list(dict.fromkeys(syntax.format_value(settings[key]) for settings in settings_by_recipe))
        lines.append(
            f"Sweeping {key} over {len(texts)} values: {', '.join(texts)}"
            if len(texts) > 1
            else f"Setting {key}={texts[0]}"
        )
    return "\n".join(lines)
