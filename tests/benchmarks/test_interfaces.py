"""Tests of the interfaces benchmark's comparisons, with each command's time stubbed."""

from benchmarks import interfaces
from benchmarks.processes import TimedProcess


def test_each_ratio_compares_the_same_work_with_its_target(tmp_path, monkeypatch):
    baseline, current = tmp_path / "baseline", tmp_path / "current"
    seconds = {(baseline, "run"): 40, (baseline, "book"): 50, (baseline, "report"): 10, (baseline, "verify"): 30}
    seconds |= {(current, "run"): 12, (current, "verify"): 15}

    def time_cnnrepro(command, *_options, checkout):
        return TimedProcess(seconds[checkout, command], 0, "")

    monkeypatch.setattr(interfaces, "time_cnnrepro", time_cnnrepro)
    monkeypatch.setattr(interfaces, "time_command", lambda *_, checkout: TimedProcess(51, 0, ""))
    comparisons = interfaces._iterate_comparisons(baseline, current, ["make", "verify", "dry-run"])
    assert [tuple(comparison.to_row().values()) for comparison in comparisons] == [
        (100, 51, 0.51, 0.5, "no"),
        (40, 12, 0.3, 0.5, "yes"),
        (30, 15, 0.5, 0.5, "yes"),
        (40, 12, 0.3, 0.25, "no"),
    ]
