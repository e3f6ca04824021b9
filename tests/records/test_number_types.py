"""Documents after a JSON formatter that, like JavaScript's and jq, writes a whole float as an integer."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnnrepro.checks.runner import _unify_column_types
from cnnrepro.errors import StudyError
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY
from cnnrepro.records.documents import read_document, validate_file_name, write_document
from cnnrepro.records.store import DOCUMENT_TYPES, Store
from tests.helpers.factories import make_check_record, make_record
from tests.helpers.tiny_paper import make_tiny_paper

NUMBERS = st.one_of(st.integers(-3, 3), st.sampled_from([0.0, 1.0, 100.0, 0.5, 1e-7, 1e16, 1e30]))


def format_json(text):
    """Return `text` with whole floats as integers, sorted keys, indentation, CRLF and a byte-order mark."""

    def parse_number(token):
        return int(value) if (value := float(token)).is_integer() and abs(value) < 1e21 else value

    formatted = json.dumps(json.loads(text, parse_float=parse_number), indent=2, sort_keys=True, ensure_ascii=False)
    return formatted.replace("\n", "\r\n").encode("utf-8-sig")


def serialise_document(document):
    """Return a string that, unlike `==`, distinguishes 1 from 1.0."""
    return json.dumps(document.model_dump(mode="json"), sort_keys=True)


def read_after_formatting(document):
    with TemporaryDirectory() as directory:
        path = write_document(Path(directory), "document", document)
        path.write_bytes(format_json(path.read_bytes()))
        validate_file_name(path)
        return read_document(path, type(document))


@pytest.mark.parametrize(("subdirectory", "document_type"), DOCUMENT_TYPES.items())
def test_published_documents_are_unchanged_by_a_formatter(tmp_path, subdirectory, document_type):
    paths = Store(PUBLISHED_RESULTS_DIRECTORY).list_files(subdirectory)
    assert paths
    for path in paths[:: 10 if subdirectory == "records" else 1]:
        (tmp_path / path.name).write_bytes(format_json(path.read_bytes()))
        actual, expected = (read_document(source, document_type) for source in (tmp_path / path.name, path))
        assert serialise_document(actual) == serialise_document(expected)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(NUMBERS, NUMBERS, st.tuples(NUMBERS, NUMBERS))
def test_model_options_and_overrides_keep_their_types_and_the_run_key(declared, overridden, pair):
    paper = make_tiny_paper({"model": "user:network", "model.scale": declared, "model.pair": pair})
    overrides = {"model.dropout": overridden, "learning_rate": 1.0}
    record = make_record(paper.build_run(paper.get_arm("only"), "cpu", 0, overrides))
    formatted_record = read_after_formatting(record)
    assert (formatted_record.key, serialise_document(formatted_record)) == (record.key, serialise_document(record))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.fixed_dictionaries(dict.fromkeys("abcde", NUMBERS | st.just("卷积"))), max_size=20))
def test_detail_rows_of_a_check_keep_their_types(rows):
    record = make_check_record("tiny", "T1", [1.0]).model_copy(update={"working": _unify_column_types(rows)})
    assert record.working == rows
    assert serialise_document(read_after_formatting(record)) == serialise_document(record)


def test_negative_zero_survives_a_formatter_that_drops_its_sign():
    assert read_after_formatting(make_check_record("tiny", "T1", [-0.0])).values == [0]


@pytest.mark.parametrize(("old", "new"), [(b'"seed": 0', b'"seed": 1'), (b" 0.001,", b" 0.00100001,")])
def test_formatted_record_with_a_changed_value_is_rejected(tmp_path, old, new):
    paper = make_tiny_paper()
    path = write_document(tmp_path, "record", record := make_record(paper.build_run(paper.get_arm("only"), "cpu", 0)))
    path.write_bytes(format_json(path.read_bytes()).replace(old, new, 1))
    with pytest.raises(StudyError, match="was changed after it was written"):
        read_document(path, type(record))
