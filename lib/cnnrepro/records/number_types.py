"""Recover which numbers of a document were floats, after a JSON formatter has rewritten `1.0` as `1`.

The digests of format 1 distinguish the two, and so do run keys. The schema decides most numbers. Those in untyped
fields, such as a model's options, are found by trying their combinations against the stored digest.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import reduce
from itertools import chain, combinations, islice
from operator import getitem
from typing import Any

from pydantic import BaseModel

type Location = tuple[str | int, ...]  # the keys and indices that lead to a value

MAX_EXACT_INTEGER = 2**53  # a larger number in a document is a float
MAX_COMBINATIONS = 1024  # in each of the two searches


def iterate_original_candidates(content: dict[str, Any], model: type[BaseModel]) -> Iterator[dict[str, Any]]:
    """Yield versions of `content` that differ only in the types of whole numbers, the most likely first.

    Each one is valid only until the next is requested, because they share one object.

    Raises:
        ValueError: If `content` is not valid for `model`.
    """
    content, numbers = deepcopy(content), dict(_iterate_numbers(content))
    whole_numbers = {location: value for location, value in numbers.items() if value % 1 == 0}

    def set_type(location: Location, number_type: type) -> None:
        value = whole_numbers[location]
        _get_value(content, location[:-1])[location[-1]] = (
            number_type(value) if abs(value) < MAX_EXACT_INTEGER else float(value)
        )

    def get_validated_types(number_type: type) -> dict[Location, type]:
        for location in whole_numbers:
            set_type(location, number_type)
        validated_content = model.model_validate(content).model_dump(mode="json")
        return {location: type(_get_value(validated_content, location)) for location in whole_numbers}

    types, types_from_floats = get_validated_types(int), get_validated_types(float)
    untyped_locations = [location for location in whole_numbers if types[location] is not types_from_floats[location]]
    float_columns = {_get_column(location) for location in numbers.keys() - whole_numbers.keys()}
    types |= {location: float for location in untyped_locations if _get_column(location) in float_columns}
    for location, number_type in types.items():
        set_type(location, number_type)

    for changed_locations in _iterate_location_sets(untyped_locations):
        for location in changed_locations:
            set_type(location, int if types[location] is float else float)
        yield content
        for location in changed_locations:
            set_type(location, types[location])


def _iterate_location_sets(locations: Sequence[Location]) -> Iterator[set[Location]]:
    """Yield subsets of `locations`, smallest first: unions of whole columns, and then of single locations too."""
    columns: dict[Location, list[Location]] = defaultdict(list)
    for location in locations:
        columns[_get_column(location)].append(location)
    cells = [[location] for column in columns.values() if len(column) > 1 for location in column]
    for groups in ([*columns.values()], [*columns.values(), *cells]):
        subsets = chain.from_iterable(combinations(groups, size) for size in range(len(groups) + 1))
        for subset in islice(subsets, MAX_COMBINATIONS):
            yield set(chain.from_iterable(subset))


def _iterate_numbers(value: Any, location: Location = ()) -> Iterator[tuple[Location, float]]:
    """Yield the location and value of every number in the JSON `value`."""
    if type(value) in {int, float}:
        yield location, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _iterate_numbers(item, (*location, key))


def _get_value(content: Any, location: Location) -> Any:
    return reduce(getitem, location, content)


def _get_column(location: Location) -> Location:
    """Return `location` without its list indices. The numbers that share the result usually share a type."""
    return tuple(key for key in location if isinstance(key, str))
