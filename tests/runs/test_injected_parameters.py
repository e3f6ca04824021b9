"""The parameters that papermill injects into a notebook, and those on its command line."""

import json
import subprocess
import sys

import nbformat
import pytest

from cnnrepro.errors import StudyError
from cnnrepro.runs.injected_parameters import resolve_parameters
from cnnrepro.runs.papermill_command import parse_papermill_arguments

INJECTED_CELL = '# Parameters\nresults_dir = "a"\n'


@pytest.mark.parametrize(
    ("cells", "arguments", "expected"),
    [
        ([INJECTED_CELL, "open_chapter()"], {}, {"results_dir": "a"}),
        (["seeds = None", INJECTED_CELL, "open_chapter(results_dir='b')"], {"results_dir": "b"}, {"results_dir": "a"}),
        ([INJECTED_CELL, "results_dir = None\nf(results_dir)"], {"results_dir": None}, {"results_dir": "a"}),
        (["results_dir = None", INJECTED_CELL, "f(results_dir + 'b')"], {"results_dir": "ab"}, {"results_dir": "ab"}),
        (["seeds, size = 1, 2", "# Parameters\nsize = 3\n", "f(seeds)"], {"seeds": 1}, {"seeds": 1}),
        (["# Parameters\nprofile = None\ntitle = 'a'\n", "invalid (", "f(profile)"], {"profile": None}, {}),
        ([], {"profile": "none", "seeds": 2}, {"seeds": 2}),
    ],
    ids=["no cell", "not passed on", "reassigned", "derived", "own parameter", "own header", "no kernel"],
)
def test_injected_parameter_applies_unless_the_notebook_uses_it(cells, arguments, expected):
    assert resolve_parameters(arguments, cells) == expected


@pytest.mark.parametrize(("name", "message"), [("profle", "Did you mean 'profile'"), ("epochs", "is a setting")])
def test_unknown_injected_parameter_is_rejected(name, message):
    with pytest.raises(StudyError, match=message):
        resolve_parameters({}, ["profile = None", f"# Parameters\n{name} = 1\n", "f(profile)"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "seeds", "010"], "010 has a leading zero"),
        (["-p", "overrides", "flip=true", "-r", "overrides", "epochs=1"], "'overrides' is repeated"),
        (["-y", "overrides: {batch_size: 064}"], "064 has a leading zero"),
        (["-f", "a.yaml"], "a.yaml, line 2: the key 'seeds' is repeated"),
    ],
)
def test_value_that_papermill_misreads_is_rejected(tmp_path, arguments, message):
    (tmp_path / "a.yaml").write_text("seeds: 1\nseeds: 2")
    with pytest.raises(StudyError, match=message):
        parse_papermill_arguments(["in.ipynb", "out.ipynb", *arguments], tmp_path)


def test_kernel_receives_directories_as_written_in_the_papermill_command(tmp_path):
    source = (
        "import json, pathlib\nfrom cnnrepro.runs.injected_parameters import resolve_parameters\n"
        "pathlib.Path('resolved.json').write_text(json.dumps(resolve_parameters({}, In)))"
    )
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    nbformat.write(notebook, tmp_path / "in.ipynb")
    (tmp_path / "a.yaml").write_text("data_dir: 2027_01\nseeds: 2")
    arguments = ["in.ipynb", "out.ipynb", "-k", "python3", "-l", "python", "-f", "a.yaml", "-p", "results_dir", "1.10"]
    subprocess.run([sys.executable, "-m", "papermill", *arguments], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)
    expected = {"data_dir": "2027_01", "seeds": 2, "results_dir": "1.10"}
    assert json.loads((tmp_path / "resolved.json").read_text()) == expected
