"""Signals, concurrent commands, failing runs and disk errors, with real processes."""

import os
import random
import re
import resource
import shutil
import signal
import time
from functools import partial
from types import SimpleNamespace

import pytest

from cnnrepro.errors import StudyError
from cnnrepro.records.store import Store
from cnnrepro.runs.batch import BatchError, run_study
from tests.helpers.processes import (
    PAPER_PATH,
    RUN_COUNT,
    STEPS_PER_RUN,
    list_live_processes,
    load_outcomes,
    read_files,
    run_batch,
    start_batch,
    wait_for_exit,
    wait_until,
)

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
# Root ignores file permissions unless it drops CAP_DAC_OVERRIDE.
UNPRIVILEGED_PREFIX = (
    ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))])
def test_batch_stopped_at_random_steps_resumes_to_the_reference_outcomes(tmp_path, controller, reference_batch, seed):
    rng = random.Random(seed)
    start_command = partial(start_batch, tmp_path, "--jobs", "2", env=controller.environment)
    for signal_number in rng.sample(SIGNALS, 3):
        stop_step = len(controller.read_steps()) + rng.randint(1, STEPS_PER_RUN)
        controller.block_at_step(stop_step + 4)  # so that it cannot finish first, however busy the machine is
        with start_command() as batch:
            if seed and rng.random() < 0.25:
                time.sleep(rng.uniform(0, 4))  # during start-up
            else:
                wait_until(lambda stop_step=stop_step: len(controller.read_steps()) >= stop_step)
            send_signal = os.killpg if signal_number == signal.SIGINT else os.kill  # Ctrl-C goes to the process group
            send_signal(batch.pid, signal_number)
            status, log = wait_for_exit(batch)
            wait_until(lambda batch=batch: not list_live_processes(batch))
        assert status != 0
        assert seed or signal_number == signal.SIGKILL or ("Stopped." in log and "Traceback" not in log), log
        assert set(load_outcomes(tmp_path)) <= set(load_outcomes(reference_batch.directory))

    controller.unblock()
    step_count = len(controller.read_steps())
    with start_command() as batch:
        status, log = wait_for_exit(batch)
    assert status == 0, log
    assert "Waiting" not in log  # a stale lock would cause this message
    assert load_outcomes(tmp_path) == load_outcomes(reference_batch.directory)
    # Each signal makes each of the two workers repeat at most one epoch of four steps.
    assert step_count < len(controller.read_steps()) <= RUN_COUNT * STEPS_PER_RUN + len(SIGNALS) * 2 * 4


@pytest.mark.slow
def test_batch_killed_20_times_resumes_to_the_uninterrupted_outcomes(tmp_path, controller):
    """Each kill also tests the resumption from the one before it, so 20 kills need only 22 commands."""
    rng, options, directory = random.Random(0), ("--jobs", "2", "--set", "epochs=20"), tmp_path / "killed"
    for _ in range(20):
        first_step = len(controller.read_steps())
        controller.block_at_step(first_step)
        with start_batch(directory, *options, env=controller.environment) as batch:
            wait_until(lambda first_step=first_step: len(controller.read_steps()) == first_step + 2)
            worker_ids = controller.read_steps()[-2:]
            assert len(set(worker_ids)) == 2
            stop_step = first_step + rng.randint(3, 18)
            controller.block_at_step(stop_step + 4)
            wait_until(lambda stop_step=stop_step: len(controller.read_steps()) >= stop_step)
            time.sleep(rng.uniform(0, 0.03))  # so that some kills interrupt an evaluation or a write
            for process_id in rng.choice([[-batch.pid], [batch.pid], [worker_ids[0], batch.pid]]):
                os.kill(process_id, signal.SIGKILL)  # a negative id is the whole process group
            status, log = wait_for_exit(batch)
            wait_until(lambda batch=batch: not list_live_processes(batch))
        assert (status, "is damaged" in log, "Waiting" in log) == (-signal.SIGKILL, False, False), log

    controller.unblock()
    for results_directory, environment in ((directory, controller.environment), (tmp_path / "uninterrupted", None)):
        status, log = run_batch(results_directory, *options, env=environment)
        assert status == 0, log
    assert len(load_outcomes(directory)) == RUN_COUNT
    assert load_outcomes(directory) == load_outcomes(tmp_path / "uninterrupted")
    # A run has 20 epochs of four steps, and each kill makes each of the two workers repeat at most one epoch.
    assert len(controller.read_steps()) <= RUN_COUNT * 20 * 4 + 20 * 2 * 4


def test_two_commands_on_one_directory_train_each_run_once(tmp_path, controller, reference_batch):
    controller.block_at_step(0)
    with (
        start_batch(tmp_path, env=controller.environment) as first,
        start_batch(tmp_path, env=controller.environment) as second,
    ):
        wait_until(lambda: len(controller.read_steps()) == 2)  # each has locked one run
        controller.unblock()
        statuses, logs = zip(wait_for_exit(first), wait_for_exit(second), strict=True)
    assert statuses == (0, 0), logs
    assert len(controller.read_steps()) == RUN_COUNT * STEPS_PER_RUN
    assert load_outcomes(tmp_path) == load_outcomes(reference_batch.directory)
    counts = [tuple(map(int, re.search(r"(\d) trained, (\d) reused", log).groups())) for log in logs]
    assert counts[0] == counts[1][::-1]
    assert sum(counts[0]) == RUN_COUNT
    assert "Waiting for another command" in "".join(logs)


def test_batch_with_failing_runs_names_them_and_finishes_the_others(tmp_path):
    status, log = run_batch(tmp_path, "--arms", "readings", "--seeds", "1")
    assert status == 1
    assert {record.arm for record in Store(tmp_path).load_records()} == {"prints", "high-lr"}
    summary = log[log.index("Error: 2 trained, 0 reused, 3 failed") :]
    assert "instrumented/raises (cpu, seed 0): ArithmeticError: [bold]injected[/bold]" in summary
    assert re.search(r"instrumented/allocates \(cpu, seed 0\): .*allocate", summary)
    assert "instrumented/dies (cpu, seed 0): Its worker died (signal 9). Memory may have run out." in summary
    assert "instrumented/high-lr (cpu, control)" in log
    assert "Traceback" not in log
    assert any("in forward" in path.read_text() for path in (tmp_path / ".work/failures").iterdir())


@pytest.fixture
def results_directory(tmp_path, reference_batch):
    """A writable copy of the reference batch."""
    return shutil.copytree(reference_batch.directory, tmp_path / "copy")


def test_full_disk_fails_the_run_and_keeps_existing_records(results_directory):
    initial_files = read_files(results_directory / "records")
    limit_file_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1000, 1000))  # bytes per file
    status, log = run_batch(results_directory, "--profile", "smoke", "--arms", "adam", preexec_fn=limit_file_size)
    assert status == 1
    assert re.search(r"instrumented/adam \(smoke, seed 0\): .*File too large", log)
    assert "Traceback" not in log
    assert read_files(results_directory / "records") == initial_files
    assert not list(results_directory.rglob("*.partial"))


def test_insufficient_disk_space_is_rejected_before_training(results_directory, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2e6))
    initial_files = read_files(results_directory)
    with pytest.raises(StudyError, match="has 2 MB free, and these runs need 10 MB"):
        run_study([PAPER_PATH], profile="smoke", seeds=100, arms="adam", jobs=1, results_dir=results_directory)
    assert read_files(results_directory) == initial_files


def test_read_only_directory_is_rejected_before_training(results_directory, controller):
    record_directory, initial_files = results_directory / "records/instrumented", read_files(results_directory)
    record_directory.chmod(0o555)
    status, log = run_batch(
        results_directory, "--profile", "smoke", command_prefix=UNPRIVILEGED_PREFIX, env=controller.environment
    )
    assert status == 1
    assert log == f"Error: Cannot write in {record_directory} (Permission denied). Choose another results directory.\n"
    assert not controller.read_steps()
    assert read_files(results_directory) == initial_files


def test_batch_in_a_path_with_spaces_and_chinese_keeps_unrelated_files(reference_batch):
    assert len(load_outcomes(reference_batch.directory)) == RUN_COUNT
    assert read_files(reference_batch.directory).items() >= reference_batch.initial_files.items()


def test_damaged_and_stray_files_are_named_and_kept_while_other_runs_train(results_directory):
    (damaged_path,) = results_directory.glob("records/instrumented/adam-cpu-1-*")
    damaged_path.write_bytes(damaged_path.read_bytes()[:500])
    (results_directory / "records/unrelated.json").write_text("[]")
    initial_files = read_files(results_directory / "records")
    with pytest.raises(BatchError, match=rf"(?s){damaged_path.name} is truncated.*unrelated\.json") as error:
        run_study([PAPER_PATH], profile="cpu", arms="adam", seeds=3, jobs=1, results_dir=results_directory)
    summary = error.value.summary
    assert ([run.seed for run in summary.reused], [run.seed for run in summary.trained]) == ([0], [2])
    assert read_files(results_directory / "records").items() >= initial_files.items()
