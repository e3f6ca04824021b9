"""Load YAML 1.2 within the limits on input, and keep scalars as text, so that `1.10` and `064` stay as written.

The document is built from the parser's events, because a loader reaches no limit until it has read all of them.
"""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from cnnrepro import limits
from cnnrepro.errors import StudyError

NULL_SCALARS = ("", "~", "null", "Null", "NULL")
MERGE_KEY = "<<"
STANDARD_TAG_PREFIX = "tag:yaml.org,2002:"
HINTS_BY_SUBSTRING = {
    "\t": " Indent with spaces, not tabs.",
    "\N{NO-BREAK SPACE}": " Replace the no-break spaces (U+00A0) with ordinary ones.",
    "```": " Remove the Markdown code fence.",
}


def _parse_null(text: str) -> str | None:
    return None if text in NULL_SCALARS else text


def parse_yaml(content: str | bytes, source: str, parse_scalar: Callable[[str], Any] = _parse_null) -> Any:
    """Return the dictionaries, lists and scalars of a YAML document, or None if it is empty.

    Args:
        content: The document.
        source: The document's name in error messages, such as its path.
        parse_scalar: Converts an unquoted scalar that is not a key. By default it stays text unless it is null.

    Raises:
        StudyError: If the document is invalid, repeats a key or exceeds a limit.
    """
    limits.validate_limit(source, len(content), limits.MAX_TEXT_LENGTH, "bytes")
    try:
        documents = _DocumentBuilder(content, source, parse_scalar).build_documents()
    except ReaderError as error:
        raise StudyError(
            f"{source} is not UTF-8 text ({error.reason}, at position {error.position}). Save it as UTF-8."
        ) from None
    except MarkedYAMLError as error:
        location = f"line {error.problem_mark.line + 1}, column {error.problem_mark.column + 1}"
        encoded_content = content if isinstance(content, bytes) else content.encode()
        hint = "".join(text for substring, text in HINTS_BY_SUBSTRING.items() if substring.encode() in encoded_content)
        raise StudyError(f"{source} is not valid YAML at {location}: {error.problem}.{hint}") from None
    except (AssertionError, ValueError, OverflowError) as error:  # an unknown %YAML version, or a \U escape
        raise StudyError(f"{source} is not valid YAML: {error}.") from None
    if len(documents) > 1:
        raise StudyError(f"{source} has {len(documents)} YAML documents. Remove the `---` between them.")
    limits.validate_structure(f"{source}, with any aliases expanded,", documents)
    return documents[0] if documents else None


class _DocumentBuilder:
    """Converts the parser's events to Python values. An alias is a reference to its anchor's value."""

    def __init__(self, content: str | bytes, source: str, parse_scalar: Callable[[str], Any]) -> None:
        self.events: Iterator[Any] = YAML(typ="safe", pure=True).parse(content)
        self.source, self.parse_scalar = source, parse_scalar
        self.values_by_anchor: dict[str, Any] = {}
        self.value_count = 0

    def build_documents(self) -> list[Any]:
        """Return the value of each document that is not empty."""
        values = [self._build_value(event, 1) for event in self.events if isinstance(event, events.NodeEvent)]
        return [value for value in values if value is not None]

    def _build_value(self, event: Any, depth: int) -> Any:
        self.value_count += 1
        limits.validate_limit(self.source, self.value_count, limits.MAX_VALUE_COUNT, "values")
        limits.validate_limit(self.source, depth, limits.MAX_NESTING_DEPTH, "levels of nesting")
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.values_by_anchor:
                raise self._create_error(event, f"the alias *{event.anchor} is undefined or recursive")
            return self.values_by_anchor[event.anchor]
        if event.tag and not event.tag.startswith(STANDARD_TAG_PREFIX):
            raise self._create_error(event, f"the tag {event.tag} is not supported")
        children = takewhile(lambda child: not isinstance(child, events.CollectionEndEvent), self.events)
        if isinstance(event, events.ScalarEvent):
            value = event.value if event.style else self.parse_scalar(event.value)
        elif isinstance(event, events.SequenceStartEvent):
            value = [self._build_value(child, depth + 1) for child in children]
        else:
            value = self._build_mapping(children, depth + 1)
        if event.anchor:
            self.values_by_anchor[event.anchor] = value
        return value

    def _build_mapping(self, key_events: Iterator[Any], depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in key_events:
            if not isinstance(event, events.ScalarEvent):
                raise self._create_error(event, "a key must be a name")
            if event.value in mapping:
                raise self._create_error(event, f"the key {event.value!r} is repeated")
            mapping[event.value] = self._build_value(next(self.events), depth)
        merged_values = mapping.pop(MERGE_KEY, [])
        for defaults in merged_values if isinstance(merged_values, list) else [merged_values]:
            if not isinstance(defaults, dict):
                raise StudyError(f"{self.source}: the value of {MERGE_KEY} must be a mapping.")
            mapping = defaults | mapping
        return mapping

    def _create_error(self, event: Any, problem: str) -> StudyError:
        return StudyError(f"{self.source}, line {event.start_mark.line + 1}: {problem}.")
