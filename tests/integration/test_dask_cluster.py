"""A real Dask scheduler and two workers on loopback. The workers can import neither the paper nor its network."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

from cnnrepro.errors import StudyError
from cnnrepro.records.store import Store
from cnnrepro.runs.batch import run_study
from tests.helpers.processes import (
    PAPER_PATH,
    STEPS_PER_RUN,
    list_live_processes,
    load_outcomes,
    start_batch,
    start_process_session,
    wait_for_exit,
    wait_until,
)

dask_client = pytest.importorskip("cnnrepro.runs.executors.dask_client")
LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path_factory, controller):
    def start_dask(*arguments):
        working_directory = tmp_path_factory.mktemp("machine") / ("job" * 40)  # too long for a Unix socket's path
        working_directory.mkdir()
        options = {
            "cwd": working_directory,
            "env": controller.environment | {"TMPDIR": str(working_directory)},
            "stdout": subprocess.DEVNULL,
        }
        return stack.enter_context(
            start_process_session([sys.executable, "-m", "dask", *arguments, *LOOPBACK_OPTIONS], **options)
        )

    with ExitStack() as stack:
        scheduler_file = tmp_path_factory.mktemp("scheduler") / "address.json"
        scheduler = start_dask("scheduler", "--port", "0", "--scheduler-file", scheduler_file)
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("\n}"))
        address = json.loads(scheduler_file.read_text())["address"]
        workers = [start_dask("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers)


def test_dask_batch_with_a_killed_worker_restarts_its_run_and_returns_all_files(
    tmp_path, cluster, controller, reference_batch
):
    controller.block_at_step(10)
    options = "--scheduler", cluster.address, "--arms", "adam,raises,sgd", "--seeds", "1", "--tensorboard"
    with start_batch(tmp_path, *options) as client:
        wait_until(lambda: len(controller.read_steps()) >= 10)
        assert not (tmp_path / ".work/checkpoints").exists()  # they are on the worker's own disk
        step_pids = controller.read_steps()
        (killed_worker,) = (
            worker for worker in cluster.workers if worker.pid == os.getsid(max(step_pids, key=step_pids.count))
        )
        killed_worker.kill()
        wait_until(lambda: not list_live_processes(killed_worker))
        controller.unblock()
        status, log = wait_for_exit(client)
    assert status == 1
    assert "2 trained, 0 reused, 1 failed" in log
    assert "instrumented/raises (cpu, seed 0): ArithmeticError" in log
    assert "runs, about" in log
    assert len(controller.read_steps()) > 2 * STEPS_PER_RUN + 1
    assert len(load_outcomes(tmp_path)) == 2
    assert set(load_outcomes(tmp_path)) < set(load_outcomes(reference_batch.directory))
    for record in Store(tmp_path).load_records():
        assert (
            Store(tmp_path).get_weights_path(record).read_bytes()
            == Store(reference_batch.directory).get_weights_path(record).read_bytes()
        )
        assert list(Store(tmp_path).get_tensorboard_path(record).iterdir())


@pytest.mark.slow
def test_dask_workers_stop_training_when_the_client_is_interrupted(tmp_path, cluster, controller):
    with start_batch(tmp_path, "--scheduler", cluster.address, "--arms", "adam", "--set", "epochs=100000") as client:
        wait_until(controller.read_steps)
        client.send_signal(signal.SIGINT)
        assert wait_for_exit(client)[0] != 0
    wait_until(lambda: not any(psutil.Process(worker.pid).children() for worker in cluster.workers))


@pytest.mark.slow
def test_dask_batch_with_a_killed_scheduler_fails_the_remaining_runs(tmp_path, cluster, controller):
    controller.block_at_step(1)
    # 220 runs exceed MAX_SUBMITTED_RUNS.
    with start_batch(tmp_path, "--scheduler", cluster.address, "--seeds", "110") as client:
        wait_until(controller.read_steps)
        cluster.scheduler.kill()
        status, log = wait_for_exit(client)
    assert status == 1
    assert "0 trained, 0 reused, 220 failed" in log
    assert log.count("): The scheduler was lost") == 220


@pytest.fixture
def shadowed_package(tmp_path_factory, controller):
    """Make `cnnrepro` an empty module on the workers. Request it before `cluster`."""
    directory = tmp_path_factory.mktemp("shadow")
    (directory / "cnnrepro.py").touch()
    controller.environment["PYTHONPATH"] = str(directory)


def test_dask_workers_without_the_package_report_an_install_error(tmp_path, shadowed_package, cluster):
    with pytest.raises(StudyError, match=r"(?s)4 failed.*Install this version of cnnrepro on every Dask worker"):
        run_study([PAPER_PATH], profile="cpu", scheduler=cluster.address, results_dir=tmp_path, checks=False)


@pytest.mark.parametrize("address_template", ["tcp://127.0.0.1:{}", "tpc://127.0.0.1:{}", "127.0.0.1:port"])
def test_scheduler_address_that_is_unreachable_is_rejected(tmp_path, monkeypatch, address_template):
    monkeypatch.setattr(dask_client, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        address = address_template.format(bound_socket.getsockname()[1])
        with pytest.raises(StudyError, match=f"Cannot reach a Dask scheduler at {address}"):
            run_study([PAPER_PATH], profile="cpu", scheduler=address, results_dir=tmp_path)
