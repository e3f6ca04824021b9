"""Sharing the loaded contents of a results directory between chapters."""

import os

from cnnrepro.records.contents import load_shared_contents
from cnnrepro.records.store import Store
from tests.helpers.factories import make_record, make_run, store_documents


def test_contents_are_shared_until_a_file_is_added(tmp_path):
    store_documents(tmp_path, make_record(make_run("factorized-lenet", "lenet5")))
    contents = load_shared_contents(Store(tmp_path))
    assert load_shared_contents(Store(tmp_path)) is contents
    store_documents(tmp_path, make_record(make_run("factorized-lenet", "lenet5-1")))
    assert {record.arm for record in load_shared_contents(Store(tmp_path)).records.values()} == {"lenet5", "lenet5-1"}


def test_edit_that_keeps_the_size_and_modification_time_is_detected(tmp_path):
    store_documents(tmp_path, make_record(make_run("factorized-lenet", "lenet5")))
    (path,) = load_shared_contents(Store(tmp_path)).records
    status = path.stat()
    path.write_bytes(path.read_bytes().replace(b'"seed":0', b'"seed":1'))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert list(load_shared_contents(Store(tmp_path)).unreadable_files) == [path]
