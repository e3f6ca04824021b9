"""The guide's SLURM recipe on loopback, with an `sbatch` that starts each job on this machine."""

import os
import re
import sys

import psutil
import pytest

from cnnrepro.paths import STUDY_DIRECTORY
from tests.helpers.processes import (
    PAPER_PATH,
    list_live_processes,
    load_outcomes,
    start_process_session,
    wait_for_exit,
    wait_until,
)

pytest.importorskip("dask_jobqueue")

COMMANDS = {
    "sbatch": 'bash -c "$(cat "$1")" </dev/null >/dev/null 2>&1 &\necho $! | tee -a "$0.jobs"',
    "scancel": "true",  # the jobs end with the test's process session
}
REPLACEMENTS = {
    '"ib0"': '"lo"',
    "_jobs=4": "_jobs=1",
    "cores=2": "cores=1",
    '"pca-init"': repr(PAPER_PATH),
    'profile="full", device="cuda"': 'profile="cpu", arms="adam", seeds=1, device="cpu"',
}


@pytest.mark.slow
def test_recipe_replaces_an_expired_job_and_opens_only_the_named_ports(tmp_path, controller, reference_batch):
    guide = (STUDY_DIRECTORY / "book/guide/cluster.md").read_text(encoding="utf-8")
    (script,) = re.findall(r"```python\n(from dask_jobqueue.*?)```", guide, re.DOTALL)
    for old, new in REPLACEMENTS.items():
        assert old in script
        script = script.replace(old, new)
    for name, body in COMMANDS.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    environment = controller.environment | {
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "TMPDIR": str(tmp_path),
        "DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT": "1s",
    }
    controller.block_at_step(5)
    with start_process_session([sys.executable, "-c", script], cwd=tmp_path, env=environment) as client:
        wait_until(lambda: len(controller.read_steps()) >= 5 or client.poll() is not None)
        addresses = [
            connection.laddr
            for process in list_live_processes(client)
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        ]
        assert {address.ip for address in addresses} == {"127.0.0.1"}
        ports = sorted(address.port for address in addresses)
        assert (len(ports), ports[0], ports[1] in range(8790, 8800)) == (4, 8786, True)

        job = psutil.Process(int((tmp_path / "sbatch.jobs").read_text()))
        for process in (*job.children(recursive=True), job):
            process.terminate()  # as SLURM does at the time limit
        wait_until(lambda: len(set(controller.read_steps())) == 2)
        controller.unblock()
        status, log = wait_for_exit(client)
    assert status == 0, log
    (outcome,) = load_outcomes(tmp_path / "runs")
    assert outcome in load_outcomes(reference_batch.directory)
