"""The work of reading a study grows in proportion to its records. The tests count calls, and measure no time."""

from unittest.mock import patch

from cnnrepro.analysis.study import Study
from cnnrepro.analysis.what_ifs import evaluate_what_ifs
from cnnrepro.data import image_directory
from cnnrepro.papers.declaration import Paper
from cnnrepro.papers.registry import get_paper
from cnnrepro.records.contents import StoreContents
from tests.helpers.factories import make_arm_records, make_record, make_run, store_documents
from tests.helpers.tiny_paper import make_tiny_paper
from tests.helpers.user_images import write_image_directory
from tests.helpers.variant_papers import PAPER


def test_what_ifs_build_a_number_of_runs_that_is_linear_in_the_sweep(tmp_path):
    call_counts = []
    for point_count in (2, 8):
        for index in range(point_count):
            store_documents(tmp_path, *make_arm_records("new", [90] * 3, "full", PAPER, {"learning_rate": index + 1.0}))
        study = Study(tmp_path, [PAPER])
        with patch.object(Paper, "build_run", autospec=True, side_effect=Paper.build_run) as build_run:
            assert len({what_if.label.split(";")[0] for what_if in evaluate_what_ifs(study, PAPER.name)}) == point_count
        call_counts.append(build_run.call_count)
    assert call_counts[1] <= 4 * call_counts[0]


def test_study_scans_an_image_directory_once_and_the_next_study_sees_a_change(tmp_path):
    root = write_image_directory(tmp_path / "images")
    paper = make_tiny_paper({"dataset": f"folder:{root}", "train_images": 30, "validation_images": 8})
    store_documents(tmp_path / "runs", *(make_record(make_run(paper, "only", seed=seed)) for seed in range(2)))
    with patch.object(image_directory, "scan_directory", wraps=image_directory.scan_directory) as scan_directory:
        assert not Study(tmp_path / "runs", [paper]).superseded
    assert scan_directory.call_count == 1
    next(root.glob("train/*/*.png")).unlink()
    assert len(Study(tmp_path / "runs", [paper]).superseded) == 2


def test_study_of_one_paper_reads_the_files_once_for_the_correction(tmp_path):
    runs = make_run("factorized-lenet", "lenet5"), make_run("pca-init", "cifar-he")
    store_documents(tmp_path, *map(make_record, runs))
    with patch.object(StoreContents, "load_from", wraps=StoreContents.load_from) as load_from:
        assert Study(tmp_path, [get_paper("pca-init")]).list_results()
    assert load_from.call_count == 1
