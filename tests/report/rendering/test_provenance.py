"""Tests of the hardware table."""

from datetime import timedelta

from cnnrepro.analysis.study import Study
from cnnrepro.report.rendering import provenance
from tests.helpers.factories import BASE_TIME, ENVIRONMENT, store_documents
from tests.helpers.html_text import extract_rows, make_seed_records
from tests.helpers.report_records import BFLOAT16_ENVIRONMENT, GPU_ENVIRONMENT


def test_hardware_table_counts_overlapping_runs_once(tmp_path):
    def set_timing(record, end_hour, duration_hours, environment):
        changes = {"finished": BASE_TIME + timedelta(hours=end_hour), "seconds": {"train": 3600 * duration_hours}}
        return record.model_copy(update=changes | {"environment": environment})

    concurrent_records = [
        set_timing(record, 2, 2, GPU_ENVIRONMENT) for record in make_seed_records("lenet5", *[80] * 10, profile="full")
    ]
    contained, overlapping, disjoint = make_seed_records("lenet5", 80, 80, 80)
    other_gpu_records = [
        set_timing(contained, 1, 0.5, GPU_ENVIRONMENT),
        set_timing(overlapping, 3, 1.5, GPU_ENVIRONMENT),
        set_timing(disjoint, 9, 0.25, GPU_ENVIRONMENT),
    ]
    cpu_records = [
        set_timing(*make_seed_records("lenet5-1", 80), 2, 1, ENVIRONMENT),
        set_timing(*make_seed_records("lenet5-2", 80), 2, 0.5, BFLOAT16_ENVIRONMENT),
    ]
    html = provenance.render_hardware_table(
        Study(store_documents(tmp_path, *concurrent_records, *other_gpu_records, *cpu_records))
    )
    assert [row[:3] for row in extract_rows(html)[1:]] == [
        ["GPU model GPU", "3 at cpu and 10 at full", "3.25"],
        ["no hardware CPU only; threads per run: 1", "1 at cpu", "1"],
        ["no hardware CPU only; threads per run: 1", "1 at cpu", "0.5"],
    ]
