"""A value means the same in `--set`, in a parameters file and after papermill has parsed it."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from cnnrepro.errors import StudyError
from cnnrepro.recipe import Recipe
from cnnrepro.runs.parameters import load_parameters
from cnnrepro.runs.sweep import list_sweep_values, parse_sweep

RECIPE = Recipe.from_settings({"dataset": "mnist", "model": "a:b", "epochs": 1, "model.widths": (4, 8), "model.p": 0.5})


def list_values(overrides):
    """Return the values of each setting as JSON, which distinguishes 1, 1.0 and true but not lists from tuples."""
    return json.dumps(list_sweep_values(parse_sweep(overrides), RECIPE))


def load_overrides(directory, text, encoding="utf-8"):
    (directory / "a.yaml").write_text(text, encoding=encoding)
    return load_parameters(directory / "a.yaml")["overrides"]


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("learning_rate", "1e-3", [0.001]),
        ("learning_rate", "[1e-3, 1.0e-2]", [0.001, 0.01]),
        ("batch_size", "64,128", [64, 128]),
        ("steps", "1,500", [1, 500]),
        ("flip", "yes", [True]),
        ("flip", "[False, on]", [False, True]),
        ("crop", "None", [None]),
        ("crop", "[none, null, ~, 24]", [None, None, None, 24]),
        ("train_images", "all", [None]),
        ("loss", "cross-entropy", [None]),
        ("milestone_steps", "none", [[]]),
        ("milestone_steps", "[]", [[]]),
        ("milestone_steps", "10, 20", [[10, 20]]),
        ("model.widths", "8", [[8]]),
        ("model.widths", "(8,)", [[8]]),
        ("model.widths", "(8, 16)", [[8, 16]]),
        ("model.widths", "[8, 16]", [[8, 16]]),
        ("model.widths", "[[8, 16], [32]]", [[8, 16], [32]]),
        ("model.widths", "(8, 16), (32,)", [[8, 16], [32]]),
        ("model.p", "[0.1, 0.2]", [0.1, 0.2]),
        ("model.p", "(0.1, 0.2)", [[0.1, 0.2]]),
        ("model.undeclared", "1, 2", [1, 2]),
        ("model.undeclared", "(1, 2)", [[1, 2]]),
        ("model.undeclared", "{a: 1e-3, b: [no]}", [{"a": 0.001, "b": [False]}]),
    ],
)
def test_value_means_the_same_in_every_source(tmp_path, key, text, expected):
    document = f"overrides:\n  {key}: {text}\n"
    sources = (f"{key} = {text}", load_overrides(tmp_path, document), yaml.safe_load(document)["overrides"])
    assert set(map(list_values, sources)) == {json.dumps([expected])}


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.dictionaries(
        st.sampled_from(["epochs", "flip", "model.p"]),
        st.lists(st.none() | st.booleans() | st.integers() | st.floats(-1e20, 1e20) | st.just("sgd"), min_size=1),
        min_size=1,
    ),
    st.sampled_from([json.dumps, yaml.safe_dump, lambda content: yaml.safe_dump(content, default_flow_style=True)]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_dumped_parameters_file_loads_to_the_same_sweep(tmp_path_factory, overrides, dump, encoding):
    overrides = dict(sorted(overrides.items()))
    loaded_overrides = load_overrides(tmp_path_factory.getbasetemp(), dump({"overrides": overrides}), encoding)
    assert list_values(loaded_overrides) == json.dumps(list(overrides.values()))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["epochs=1", "flip=true", "epochs=2"], "'epochs' is repeated"),
        ("epochs=1 epochs=1", "'epochs' is repeated"),
        ("{epochs: 1, epochs: 2}", "'epochs' is repeated"),
        ("model.a={b: 1, b: 2}", "'b' is repeated"),
        ("batch_size=064", "'batch_size'. The number 064 has a leading zero"),
        ("penalty=0,001", "001 has a leading zero"),
        ("steps=1,000", "000 has a leading zero"),
        ("model.widths=(8, 016)", "016 has a leading zero"),
        ({"epochs": ["010", "020"]}, "'epochs'. The number 010"),
        ("epochs=1,,2", "A value is missing"),
        ("epochs=[]", "has no value"),
        ("model.widths=[8,16", "unmatched bracket"),
        ({"model.undeclared": [1, 2]}, r"Write '1,2' for a sweep, or '\(1, 2\)' for one value"),
    ],
)
def test_ambiguous_overrides_are_rejected(overrides, message):
    with pytest.raises(StudyError, match=message):
        list_values(overrides)
