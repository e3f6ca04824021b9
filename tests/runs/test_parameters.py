"""Loading a parameters file."""

import pytest
import yaml

from cnnrepro.errors import StudyError
from cnnrepro.runs import parameters


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_parameters_file_in_any_encoding_loads_the_same_values(tmp_path, encoding):
    path = tmp_path / "sweep.yaml"
    path.write_bytes(
        "profile: cpu\r\nseeds:\r\nresults_dir: 结果\r\noverrides:\r\n  epochs: [1, 2]\r\n".encode(encoding)
    )
    assert parameters.load_parameters(path) == {
        "profile": "cpu",
        "results_dir": "结果",
        "overrides": {"epochs": ["1", "2"]},
    }


def test_text_parameters_keep_their_spelling(tmp_path):
    (tmp_path / "a.yaml").write_text("---\nresults_dir: 1.10\ndata_dir: 2027-01-09\narms: no\njobs: None\n---\n")
    expected = {"results_dir": "1.10", "data_dir": "2027-01-09", "arms": "no"}
    assert parameters.load_parameters(tmp_path / "a.yaml") == expected


def test_aliases_and_merge_keys_load_as_in_pyyaml(tmp_path):
    text = "overrides: {<<: [{a: x, b: x}, {a: y, c: y}], b: &name z, d: *name}"
    (tmp_path / "a.yaml").write_text(text)
    assert parameters.load_parameters(tmp_path / "a.yaml") == yaml.safe_load(text)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"sedes: 3", "mean 'seeds'"),
        (b"epochs: 3", "'epochs' is a setting, not a parameter"),
        (b"- 1", "must contain a YAML mapping"),
        (b"a: [", "bad.yaml is not valid YAML at line 1"),
        (b"overrides:\n\tflip: true", "line 2.*not tabs"),
        (b"overrides: {}\nseeds: 1\noverrides: {}", "bad.yaml, line 3: the key 'overrides' is repeated"),
        (b"overrides:\n  flip: true\n  'flip': false", "line 3: the key 'flip' is repeated"),
        ("seeds:\xa01\njobs: 1".encode(), "no-break spaces"),
        (b"seeds: 1\n---\nseeds: 2", "2 YAML documents"),
        (b"arms: &a [*a]", "undefined or recursive"),
        (b"arms: !include a.yaml", "tag !include is not supported"),
        (b"results_dir: r\xe9sultats", "bad.yaml is not UTF-8"),
    ],
)
def test_invalid_parameters_file_is_rejected(tmp_path, content, message):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(StudyError, match=message):
        parameters.load_parameters(tmp_path / "bad.yaml")


@pytest.mark.parametrize("arms", ["a, b,a", ["a", "b"], ["a,b"], "[a, b]", "('a', 'b')"])
def test_arms_are_a_list_or_text(arms):
    assert parameters.parse_arms(arms, {"a", "b"}) == ["a", "b"]


def test_arm_called_none_can_be_selected():
    assert [parameters.parse_arms("none", names) for names in ({"none"}, {"a"})] == [["none"], []]
