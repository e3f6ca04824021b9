"""The syntax of `KEY=VALUE` and its inverse."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnnrepro.errors import StudyError
from cnnrepro.parsing import values
from cnnrepro.parsing.yaml_documents import parse_yaml

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)
TEXTS = st.text("ab01e.:/ \t\n,;=-#&*!%|<>?'\"\\()[]{}é结", max_size=12) | st.sampled_from(["none", "064", "1e-3"])
NUMBERS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    NUMBERS | TEXTS,
    lambda children: st.lists(children, max_size=3).map(tuple) | st.dictionaries(st.sampled_from("abc"), children),
    max_leaves=5,
)


def convert_lists(value):
    """Return `value` with every list replaced by a tuple, as a recipe stores it."""
    if isinstance(value, dict):
        return {key: convert_lists(item) for key, item in value.items()}
    return tuple(map(convert_lists, value)) if isinstance(value, list | tuple) else value


@SEEDED
@given(st.dictionaries(st.sampled_from(["epochs", "model.a", "b_1"]), VALUES, min_size=1))
def test_formatted_settings_parse_to_the_same_values_and_types(expected):
    assignments = values.split_assignments(values.format_settings(expected))
    parsed = {key: convert_lists(values.parse_values(text)) for key, text in assignments}
    assert repr(parsed) == repr({key: (value,) for key, value in expected.items()})


@SEEDED
@given(st.lists(st.recursive(NUMBERS, lambda children: st.lists(children).map(tuple), max_leaves=4), min_size=1))
def test_python_representations_joined_by_commas_are_a_sweep(expected):
    assert repr(convert_lists(values.parse_values(",".join(map(repr, expected))))) == repr(tuple(expected))


@SEEDED
@given(TEXTS, st.sampled_from(["{}", "[{}]", "({})", "a: {}"]))
def test_arbitrary_text_parses_or_raises_study_error(text, template):
    for parse in (values.parse_values, values.split_assignments, lambda text: [parse_yaml(text, "a.yaml")]):
        with suppress(StudyError):
            assert len(parse(template.format(text))) >= 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("64,128,", [64, 128]),
        ("1e-3, .5, 1_000, 0, 0.01, 1e-05", [0.001, 0.5, 1000, 0, 0.01, 0.00001]),
        ("'064', \"a,b\", 'none'", ["064", "a,b", "none"]),
        ("[relu, 'no', no]", [["relu", "no", False]]),
        ("folder:/o'brien/cats (1, 2)", ["folder:/o'brien/cats (1, 2)"]),
        (r"folder:C:\new", [r"folder:C:\new"]),
    ],
)
def test_text_parses_to_expected_values(text, expected):
    assert repr(values.parse_values(text)) == repr(expected)
