"""Test `execute_notebook` with real kernels."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat
import pytest

from cnnrepro.errors import StudyError
from cnnrepro.publishing.notebook_runner import execute_notebook

PARAMETERS = '# %% tags=["parameters"]\nflag = True\nname = None\n'


def write_notebook(directory, *cells):
    """Write a notebook with a parameters cell followed by `cells`, and return its path."""
    source = directory / "chapter.py"
    source.write_text("\n# %%\n".join([PARAMETERS, *cells]), encoding="utf-8")
    return source


def read_output(executed):
    """Return the concatenated text output of the notebook at the path `executed`."""
    cells = nbformat.read(executed, 4).cells
    return "".join(output.get("text", "") for cell in cells for output in cell.get("outputs", ()))


def test_notebook_runs_in_current_interpreter_and_source_directory_with_typed_parameters_over_ipc(
    tmp_path, monkeypatch
):
    user_kernel = tmp_path / "jupyter" / "kernels" / "python3"
    user_kernel.mkdir(parents=True)
    (user_kernel / "kernel.json").write_text(json.dumps({"argv": ["false"], "display_name": "", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    source = write_notebook(
        tmp_path,
        "import json, os, sys\nfrom ipykernel import get_connection_info",
        "print(json.dumps([flag, name, os.getcwd(), sys.prefix, get_connection_info(unpack=True)['transport']]))",
    )
    source.write_text(source.read_text(), encoding="utf-8-sig", newline="\r\n")  # as Notepad saves it
    name, executed = '结果 "{a}" \\n\'; 1/0', tmp_path / "结果 {a}" / "out.ipynb"
    execute_notebook(source, executed, {"flag": False, "name": name})
    assert json.loads(read_output(executed)) == [False, name, str(tmp_path), sys.prefix, "ipc"]


def test_failed_cell_raises_and_keeps_notebook(tmp_path):
    source = write_notebook(tmp_path, "print('before')", "raise ValueError('test error')", "print('after')")
    with pytest.raises(StudyError, match=r"ValueError: test error \(see .*out\.ipynb"):
        execute_notebook(source, tmp_path / "out.ipynb", {})
    assert read_output(tmp_path / "out.ipynb") == "before\n"


def test_dead_kernel_raises(tmp_path):
    with pytest.raises(StudyError, match="kernel died"):
        execute_notebook(write_notebook(tmp_path, "import os; os._exit(1)"), tmp_path / "out.ipynb", {})


def test_any_parameters_cell_executes_silently_under_a_long_temporary_directory(tmp_path, monkeypatch, capfd, caplog):
    long_directory = tmp_path / ("x" * 150)
    long_directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(long_directory))
    monkeypatch.setattr(tempfile, "tempdir", None)
    source = tmp_path / "chapter.py"
    source.write_text(
        '# %% tags=["parameters"]\nimport os\nflag, name = 1 == 2, None  # a=b\n'
        "size: int | None = dict(\n    a=1,\n)['a']\n"
        "# %%\nprint(flag, name, size)\n# %%\nimport sys\nstatus = os.write(sys.__stderr__.fileno(), b'a warning')"
    )
    execute_notebook(source, tmp_path / "out.ipynb", {"flag": True, "name": "a"})
    assert read_output(tmp_path / "out.ipynb").startswith("True a 1\n")
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_notebook_that_is_not_utf8_is_rejected_by_name(tmp_path, encoding):
    (tmp_path / "chapter.py").write_text("# §3", encoding=encoding)
    with pytest.raises(StudyError, match=r"chapter\.py is not UTF-8"):
        execute_notebook(tmp_path / "chapter.py", tmp_path / "out.ipynb", {})


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_interrupt_raises_keyboard_interrupt_and_stops_kernel(tmp_path, signal_number):
    cell = "import os, pathlib, time\npathlib.Path('new').write_text(str(os.getpid()))\nos.rename('new', 'pid')"
    write_notebook(tmp_path, f"{cell}\ntime.sleep(600)")
    script = (
        "import signal; from pathlib import Path; from cnnrepro.publishing.notebook_runner import execute_notebook;"
        "[signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGTERM)];"
        "execute_notebook(Path('chapter.py').absolute(), Path('out.ipynb'), {})"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (tmp_path / "pid").exists():
            time.sleep(0.05)
        process.send_signal(signal_number)
        assert process.communicate(timeout=120)[1].splitlines()[-1] == "KeyboardInterrupt"
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path(tmp_path, "pid").read_text()), 0)
