"""Executing a task in this process."""

from dataclasses import replace

import pytest

from cnnrepro.records.store import Store
from cnnrepro.runs.executors import task_runner
from cnnrepro.runs.executors.tasks import Task
from cnnrepro.runs.job_order import order_jobs
from tests.helpers.processes import plan_test_runs


def test_jobs_of_a_mixed_task_get_their_own_step_counts_and_fail_independently(tmp_path, monkeypatch):
    tuned, step_counts, events = task_runner.Execution.tuned, [], []
    monkeypatch.setattr(
        task_runner.Execution, "tuned", lambda device, count: step_counts.append(count) or tuned(device)
    )
    runs = plan_test_runs(arms="raises", seeds=1) + plan_test_runs(arms="adam", seeds=2, overrides="epochs=1")
    jobs = order_jobs(runs, [], on_gpu=False)
    other_data_job = replace(jobs[2], run=jobs[2].run.model_copy(update={"data": "0" * 16}))
    other_probe_job = replace(jobs[2], probe=[1.0])
    task_runner.run_task(Task([other_data_job, *jobs[:2]], Store(tmp_path), None, False), events.append, "cpu")
    task_runner.run_task(Task([other_probe_job], Store(tmp_path), None, False), events.append, "cpu")
    final_states = [event.error_message or event.state for event in events if event.state != "training"]
    assert [state[:10] for state in final_states] == ["The images", "Arithmetic", "trained", "The worker"]
    assert step_counts == [24, 8]


def test_interrupted_task_leaves_no_run_locked(tmp_path):
    def interrupt(_event):
        raise KeyboardInterrupt

    store, jobs = Store(tmp_path), order_jobs(plan_test_runs(arms="adam"), [], on_gpu=False)
    with pytest.raises(KeyboardInterrupt) as interruption:  # keeps the frames alive, as IPython does
        task_runner.run_task(Task(jobs, store, None, False), interrupt, "cpu")
    for job in jobs:
        with store.acquire_lock(job.run.key, blocking=False):
            assert interruption.traceback
