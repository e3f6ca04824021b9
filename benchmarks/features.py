"""Measure each feature's CPU time and peak memory at its usual size and at ten times that size."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import typer

from benchmarks.processes import TimedProcess, print_header, print_row, time_command, time_python
from benchmarks.results import RESULTS_PATH, Cell, Row, Rows, describe_machine, save_rows
from cnnrepro.errors import validate_choice

Interface = Literal["command", "library", "notebook"]

SCALES = (1, 10)
SWEEP_POINT_COUNT = 3
COLUMNS = ("what grows", "CPU (s)", "at 10×", "peak (GB)", "at 10× (GB)")
NOTEBOOK_SCRIPT = """
import sys
from pathlib import Path
from cnnrepro.publishing.notebook_runner import execute_notebook
execute_notebook(source := Path(sys.argv[1]), source.with_suffix(".ipynb"), {})
"""
CHAPTER_CODE = """from cnnrepro.report import readings, what_ifs
from cnnrepro.report.chapter import open_chapter
chapter = open_chapter("pca-init", results_dir="{inputs}/%s")
"""
STUDY_CODE = "from cnnrepro.analysis.study import Study; from cnnrepro.papers.registry import get_paper\n"
MODEL_CODE = "import cnnrepro; cnnrepro.load_model(cnnrepro.load_records(path := '{inputs}/trained')[0], path)"
IMAGES_CODE = "from cnnrepro.data.loading import load; load('folder:{inputs}/%s')"


@dataclass(frozen=True)
class Feature:
    """A feature's command line and code. In them, `{inputs}` is the input directory and `{rates}` a sweep's values."""

    size: str  # what the scale multiplies; empty if nothing does
    sources: dict[Interface, str]


FEATURES = {
    "list": Feature("", {"command": "list pca-init"}),
    "init": Feature("", {"command": "init {inputs}/study"}),
    "export": Feature(
        "records",
        {
            "command": "export --results={inputs}/records --out={inputs}/tables",
            "library": "import cnnrepro; cnnrepro.load_curve_table('{inputs}/records')",
        },
    ),
    "filtered-report": Feature("records", {"command": "report P4 --results={inputs}/records"}),
    "robustness": Feature(
        "records",
        {
            "command": "report --reasons --results={inputs}/records",
            "library": STUDY_CODE + "Study('{inputs}/records').list_results()",
            "notebook": CHAPTER_CODE % "records" + "readings.figure(chapter)",
        },
    ),
    "what-ifs": Feature(
        "sweep points",
        {
            "command": "report pca-init --results={inputs}/what-ifs",
            "library": STUDY_CODE + "from cnnrepro.analysis.what_ifs import evaluate_what_ifs\n"
            "assert evaluate_what_ifs(Study('{inputs}/what-ifs', [get_paper('pca-init')]), 'pca-init')",
            "notebook": CHAPTER_CODE % "what-ifs" + "what_ifs.render_section(chapter)",
        },
    ),
    "load_model": Feature("images", {"library": MODEL_CODE, "notebook": MODEL_CODE}),
    "image-directory": Feature("images", {"command": "data folder:{inputs}/images", "library": IMAGES_CODE % "images"}),
    "image-classes": Feature("classes", {"command": "data folder:{inputs}/classes"}),
    "sweep": Feature(
        "sweep points",
        {
            "command": "run recurrent-conv --profile=cpu --arms=small --set=learning_rate={rates} --dry-run "
            "--results={inputs}/sweep",
            "library": "from cnnrepro.runs.batch import preview_study\n"
            "preview_study(['recurrent-conv'], profile='cpu', arms='small', overrides='learning_rate={rates}', "
            "results_dir='{inputs}/sweep')",
        },
    ),
}


def _time_source(name: str, interface: Interface, input_directory: Path, scale: int) -> TimedProcess:
    """Run the feature `name` through `interface` on the inputs in `input_directory`, in a new process."""
    rates = ",".join(f"{index + 1}e-4" for index in range(SWEEP_POINT_COUNT * scale))
    template = FEATURES[name].sources[interface]
    if interface == "command":
        arguments = (word.format(inputs=input_directory, rates=rates) for word in template.split())
        return time_command(sys.executable, "-m", "cnnrepro", *arguments, quiet=True)
    code = template.format(inputs=input_directory, rates=rates)
    if interface == "library":
        return time_python("-c", code)
    (notebook_path := input_directory / f"{name}-notebook.py").write_text(f"# %%\n{code}\n", encoding="utf-8")
    return time_python("-c", NOTEBOOK_SCRIPT, notebook_path)


def _measure_row(name: str, interface: Interface, root: Path) -> Row:
    """Return the row of the feature `name` through `interface`. `root` has one input directory for each scale."""
    size = FEATURES[name].size
    processes = [_time_source(name, interface, root / str(scale), scale) for scale in SCALES[: 2 if size else 1]]
    blanks = [] if size else [""]
    seconds = [round(process.cpu_seconds, 1) for process in processes]
    gigabytes = [round(process.gigabytes, 2) for process in processes]
    cells: list[Cell] = [size, *seconds, *blanks, *gigabytes, *blanks]
    return dict(zip(COLUMNS, cells, strict=True))


def run_benchmark(
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(FEATURES), show_default="all")] = None,
    output: Annotated[Path, typer.Option(help="The JSON file whose rows are replaced.")] = RESULTS_PATH,
) -> None:
    """Measure the features through the command line, the library and a notebook, at two sizes."""
    for name in names or ():
        validate_choice("feature", name, FEATURES)
    cases = [(name, interface) for name in names or FEATURES for interface in FEATURES[name].sources]
    rows: Rows = {}
    # Two processes run at a time, so the times are CPU times.
    with TemporaryDirectory() as directory, ThreadPoolExecutor(2) as pool:
        root = Path(directory)
        list(pool.map(lambda scale: time_python("-m", "benchmarks.feature_inputs", root / str(scale), scale), SCALES))
        print_header("", *COLUMNS)
        for label, future in {", ".join(case): pool.submit(_measure_row, *case, root) for case in cases}.items():
            rows[label] = future.result()
            print_row(label, *map(str, rows[label].values()))
    machine_kind, provenance = describe_machine()
    save_rows(f"features/{machine_kind}", provenance, rows, output)
