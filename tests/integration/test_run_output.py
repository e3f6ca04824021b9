"""The output of `cnnrepro run`: the dry run, progress, and the labels of a sweep."""

import csv
import io
import os
import pty
import re
import shlex
import shutil
from contextlib import suppress

import pytest
import torch
from rich.text import Text

from cnnrepro.analysis.study import Study
from cnnrepro.papers.registry import get_paper
from cnnrepro.records.store import Store
from cnnrepro.runs.executors import local
from cnnrepro.runs.runtime_estimate import RuntimeEstimator, count_forward_passes
from tests.helpers.command import run_cli
from tests.helpers.processes import PAPER_PATH, RUN_COUNT, read_files, start_batch

MARKUP = "=1+[red]1[/x]<b>"


def get_cli_output(*arguments):
    """Return the standard output of a `cnnrepro` command that must succeed."""
    result = run_cli(*arguments)
    assert result.status == 0, result.stderr
    return result.stdout


@pytest.fixture(autouse=True)
def single_core(monkeypatch):
    monkeypatch.setattr(local, "count_cpu_cores", lambda: 1)


def test_dry_run_lists_missing_runs_and_writes_nothing(reference_batch):
    initial_files = read_files(reference_batch.directory)
    options = "--profile", "cpu", "--device", "cpu", "--seeds", 3, "--set", "batch_size=10,20", "--arms", "adam"
    output = get_cli_output("run", PAPER_PATH, *options, "--results", reference_batch.directory, "--dry-run")
    assert re.search(r"2 +1 +\d:\d\d:\d\d +recorded +instrumented/adam \(cpu\)", output)
    assert re.search(r"0 +3 +\d:\d\d:\d\d +timed +instrumented/adam \(cpu, changed: batch_size=20\)", output)
    assert "2 of 6 runs done, 4 left: about" in output
    assert "recorded: from the seconds" in output
    assert "timed: from a few steps" in output
    assert read_files(reference_batch.directory) == initial_files


def test_dry_run_creates_no_directory_and_downloads_no_dataset(tmp_path):
    options = "--profile", "cpu", "--set", "dataset=mnist", "--data-dir", tmp_path / "data"
    assert "0 of 4 runs done" in get_cli_output(
        "run", PAPER_PATH, *options, "--results", tmp_path / "runs", "--dry-run"
    )
    assert not list(tmp_path.iterdir())


def test_runtime_estimate_scales_recorded_seconds_only_from_matching_hardware(reference_batch):
    get_paper(PAPER_PATH)  # makes the record's network importable
    record = (
        Store(reference_batch.directory)
        .load_records()[0]
        .model_copy(update={"seconds": {"train": 20.0, "evaluate": 6.0}})
    )
    # 3 passes for 24 steps of 10 images; 40 + 20 images at 7 curve points and the end; 200 test images 6 + 1 times.
    assert count_forward_passes(record.recipe) == 720 + 480 + 1400
    cpu, longer_recipe = torch.device("cpu"), record.recipe.with_changes({"epochs": 12})
    assert RuntimeEstimator([record], cpu, 1).estimate_seconds(longer_recipe) == (
        pytest.approx((1440 + 840 + 2600) / 100),
        "recorded",
    )
    for change in ({"hardware": "other"}, {"precision": "other"}, {"threads": 7}):
        other_record = record.model_copy(update={"environment": record.environment.model_copy(update=change)})
        assert RuntimeEstimator([other_record], cpu, 1).estimate_seconds(longer_recipe)[1] == "timed"


def test_progress_without_a_terminal_is_a_few_plain_lines(reference_batch):
    assert reference_batch.log.startswith(f"Training {RUN_COUNT} of {RUN_COUNT} runs on cpu")
    assert 5 <= len(re.findall(r"\d+% \S+ \d of 4 runs, about \S+ left", reference_batch.log)) <= 9
    assert "\x1b" not in reference_batch.log
    assert len(list(reference_batch.directory.glob(".work/tensorboard/instrumented/*/events.*"))) == RUN_COUNT


def test_finished_batch_trains_nothing_and_its_csv_escapes_a_formula(reference_batch):
    output = get_cli_output(
        "run", PAPER_PATH, "--profile", "cpu", "--no-notebooks", "--no-checks", "--results", reference_batch.directory
    )
    assert "0 trained, 4 reused" in output
    assert f"--profile full --results {shlex.quote(str(reference_batch.directory))}" in output
    assert "=1+[red]1" in output
    report = get_cli_output("report", "--paper", PAPER_PATH, "--results", reference_batch.directory, "--format", "csv")
    assert [row["claim"] for row in csv.DictReader(io.StringIO(report)) if row["paper"] == "instrumented"] == [
        "'=1+[red]1"
    ]


def test_progress_on_a_terminal_is_a_live_bar_with_literal_markup(tmp_path, controller):
    master_fd, slave_fd = pty.openpty()
    options = {"stdout": slave_fd, "env": controller.environment | {"TERM": "xterm", "COLUMNS": "300"}}
    with start_batch(tmp_path, "--profile=smoke", "--arms=adam", f"--set=model.fault=raises,{MARKUP}", **options):
        os.close(slave_fd)
        raw_output = b""
        with suppress(OSError):  # Linux raises EIO at the end of a pseudo-terminal's output
            while chunk := os.read(master_fd, 4096):
                raw_output += chunk
    os.close(master_fd)
    assert b"\r\x1b[2K" in raw_output  # the line is erased and redrawn
    text = Text.from_ansi(raw_output.decode().replace("\r", "\n")).plain
    assert re.search(r"50% \S+ 1 of 2 runs, about \S+ left", text)
    assert "model.fault=raises). ArithmeticError: [bold]injected[/bold]" in text
    assert f"instrumented/adam (smoke, changed: model.fault={MARKUP})" in text


def test_sweep_from_a_file_is_labelled_and_changes_no_verdict(tmp_path, reference_batch):
    results_directory, parameters_path = (
        shutil.copytree(reference_batch.directory, tmp_path / "runs"),
        tmp_path / "sweep.yaml",
    )
    parameters_path.write_text(
        f"profile: cpu\nseeds: 9\narms: [adam]\nresults_dir: {results_directory}\noverrides: {{learning_rate: [1e-3]}}"
    )
    output = get_cli_output("run", PAPER_PATH, "-f", parameters_path, "--seeds", 3, "--no-notebooks")
    sweep_records = [
        record for record in Store(results_directory).load_records() if record.overrides == {"learning_rate": 0.001}
    ]
    mean = sum(record.test_accuracy for record in sweep_records) / 3
    assert re.search(rf"3 .* {mean:.2f}% +>10% +instrumented/adam \(cpu, changed: learning_rate=0.001\)", output)
    results_before, results_after = (
        Study(directory, [get_paper(PAPER_PATH)]).list_results()
        for directory in (reference_batch.directory, results_directory)
    )
    assert [result.evidence.measured for result in results_after] == [
        result.evidence.measured for result in results_before
    ]
    assert results_after[0].evidence.seed_count == 2
