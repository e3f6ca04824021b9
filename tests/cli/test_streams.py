"""Output in an encoding that lacks its characters, and into a closed pipe."""

import io
import os
import subprocess
import sys
from unittest.mock import patch

import pytest

from cnnrepro.cli import main
from tests.helpers.command import run_cli
from tests.helpers.factories import make_arm_records, store_documents


@pytest.fixture(scope="module")
def results_directory(tmp_path_factory):
    return store_documents(tmp_path_factory.mktemp("results") / "结果", *make_arm_records("lenet5-1", (70, 71, 72)))


def run_with_encoding(encoding, *arguments):
    """Return the bytes of stdout and stderr of a command that must succeed, if both streams have `encoding`."""
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), encoding) for _ in range(2))
    argv = ["cnnrepro", *map(str, arguments)]
    with patch.multiple(sys, argv=argv, stdout=stdout, stderr=stderr), patch("signal.signal"):
        with pytest.raises(SystemExit, match="0"):
            main()
        sys.stdout.flush()
        return stdout.buffer.getvalue(), stderr.buffer.getvalue()


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_table_names_the_characters_that_the_encoding_lacks(results_directory, encoding):
    stdout, stderr = run_with_encoding(encoding, "report", "F2", "--reasons", "--results", results_directory)
    assert rb"\N{GREATER-THAN OR EQUAL TO}" in stdout
    assert rb"\N{CJK UNIFIED IDEOGRAPH-7ED3}" in stderr


@pytest.mark.parametrize("output_format", ["json", "csv", "markdown"])
def test_data_formats_are_utf8_in_any_locale(results_directory, output_format):
    arguments = "report", "F2", "F7", "--format", output_format, "--results", results_directory
    assert run_with_encoding("cp1252", *arguments)[0].decode() == run_cli(*arguments).stdout


def test_init_succeeds_with_a_path_outside_the_encoding(tmp_path):
    assert run_with_encoding("ascii", "init", tmp_path / "研究")[0].count(b"Wrote ") == 3


@pytest.mark.parametrize(("arguments", "expected_status"), [("init .", 0), ("list resnet", 0), ("list missing", 1)])
def test_closed_pipe_does_not_change_the_exit_status(tmp_path, arguments, expected_status):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor) as pipe:
        command = [sys.executable, "-m", "cnnrepro", *arguments.split()]
        assert subprocess.call(command, cwd=tmp_path, stdout=pipe, stderr=pipe) == expected_status
