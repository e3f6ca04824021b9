"""The syntax of `KEY=VALUE`, which the command line, YAML files and papermill share, and its inverse."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from cnnrepro.errors import StudyError
from cnnrepro.limits import MAX_VALUE_COUNT, validate_limit

NONE_KEYWORDS = ("none", "null", "~")
# papermill reads YAML 1.1, in which yes, no, on and off are booleans.
KEYWORD_VALUES = {
    **dict.fromkeys(("true", "yes", "on"), True),
    **dict.fromkeys(("false", "no", "off"), False),
    **dict.fromkeys(NONE_KEYWORDS, None),
}
UNSET_VALUE_LABELS = {"train_images": "all", "loss": "cross-entropy"}  # how a chapter prints None for these settings
LEADING_ZERO_PATTERN = re.compile(r"[-+]?0[\d_]++(\.\d*)?(e[-+]?\d+)?", re.IGNORECASE)
# A quote starts a string only at the start of a value, so an apostrophe in a path is an ordinary character.
QUOTED_STRING = r"""(?<![^\s=,:([{])(?:"(?:\\.|[^"\\])*+"|'(?:''|[^'])*+')"""
SETTING_SEPARATOR = r"(?<![\s,;])[\s,;]++(?=[\w.-]++\s*+=)"
DEPTH_CHANGES = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


def validate_no_leading_zero(text: str) -> str:
    """Return `text`, or raise `StudyError` if it is a number with a leading zero, which YAML 1.1 reads as octal."""
    if LEADING_ZERO_PATTERN.fullmatch(text):
        raise StudyError(
            f"The number {text} has a leading zero. "
            "Write numbers as in 64, 1000 and 0.001: a comma separates the values of a sweep."
        )
    return text


def parse_scalar(text: str) -> Any:
    """Return `text` as None, a boolean, an integer or a float if it spells one, and otherwise as it is.

    Raises:
        StudyError: If `text` is empty, or is a number with a leading zero.
    """
    if not text:
        raise StudyError("A value is missing.")
    validate_no_leading_zero(text)
    with suppress(ValueError):
        return int(text, 0)
    with suppress(ValueError):
        return float(text)
    return KEYWORD_VALUES.get(text.lower(), text)


def parse_value(text: str) -> Any:
    """Return the one value in `text`: a scalar, a quoted string, a [list], a (tuple) or a {dictionary}."""
    text = text.strip()
    if not text.startswith(("[", "(", "{", "'", '"')):
        return parse_scalar(text)
    from cnnrepro.parsing.yaml_documents import parse_yaml  # deferred: most commands parse no YAML

    value = parse_yaml(replace_parentheses(text), "The value", parse_scalar)
    return tuple(value) if text.startswith("(") else value


def parse_values(text: str) -> list[Any]:
    """Return the comma-separated values in `text`, which may end with a comma."""
    items = _split_top_level(text.strip().removesuffix(","), ",")
    validate_limit("The value", text.count(","), MAX_VALUE_COUNT, "values")
    return [parse_value(item) for item in items]


def split_assignments(text: str) -> list[tuple[str, str]]:
    """Return the key and the unparsed value of each `KEY=VALUE` in `text`. Spaces, commas or semicolons join them."""
    assignments = (assignment.partition("=") for assignment in _split_top_level(text.strip(), SETTING_SEPARATOR))
    return [(key.strip(), value) for key, _, value in assignments]


def replace_parentheses(text: str) -> str:
    """Return `text` with brackets for its unquoted parentheses, which makes a Python tuple a YAML sequence."""
    return re.sub(f"{QUOTED_STRING}|[()]", lambda match: {"(": "[", ")": "]"}.get(match[0], match[0]), text)


def _split_top_level(text: str, separator: str) -> list[str]:
    """Return the parts of `text` between the matches of the pattern `separator` outside quotes and brackets."""
    parts, start, depth = [], 0, 0
    for match in re.finditer(rf"{QUOTED_STRING}|[][(){{}}]|(?P<separator>{separator})", text):
        depth += DEPTH_CHANGES.get(match[0], 0)
        if match["separator"] and depth == 0:
            parts.append(text[start : match.start()])
            start = match.end()
    if depth:
        raise StudyError(f"{text[:200]!r} has an unmatched bracket or parenthesis.")
    return [*parts, text[start:]]


def format_value(value: Any) -> str:
    """Return text that `parse_value` converts to `value`. A string is quoted only if it would be misread."""
    if isinstance(value, str) and not re.search(r"""['",;=]""", value.lstrip("=")):
        with suppress(StudyError):
            if parse_values(value) == [value]:
                return value
    return _format_literal(value)


def _format_literal(value: Any) -> str:
    quote = partial(json.dumps, ensure_ascii=False)
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_format_literal, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{quote(key)}: {_format_literal(item)}" for key, item in value.items()) + "}"
    return quote(value) if isinstance(value, str) else str(value)


def format_settings(settings: Mapping[str, Any]) -> str:
    """Return `settings` as "KEY=VALUE, KEY=VALUE", which `--set` accepts."""
    return ", ".join(f"{key}={format_value(value)}" for key, value in settings.items())
