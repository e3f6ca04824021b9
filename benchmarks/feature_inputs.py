"""Write the inputs of the features benchmark. It runs as a script, so that the benchmark's own process stays small."""

import shutil
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cnnrepro.analysis.study import Study
from cnnrepro.papers.registry import get_paper
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY
from cnnrepro.records.documents import write_document
from cnnrepro.records.run import Record
from cnnrepro.records.store import Store
from cnnrepro.runs.batch import run_study

IMAGE_COUNT = 500
CLASS_COUNT = 10
WHAT_IF_COUNT = 5
WHAT_IF_SEED_COUNT = 3


def _write_record(store: Store, record: Record, **changes: object) -> None:
    record = record.model_copy(update=changes)
    write_document(store.get_record_directory(record), f"{record.arm}-{record.profile}-{record.seed}", record)


def write_records(directory: Path, scale: int) -> None:
    """Copy the published results to `directory`, and repeat each arm's records as later seeds, `scale` times in all."""
    store = Store(shutil.copytree(PUBLISHED_RESULTS_DIRECTORY, directory, ignore=shutil.ignore_patterns(".*")))
    records = store.load_records()
    seed_counts = Counter((record.paper, record.arm, record.profile) for record in records)
    for record in records:
        for index in range(1, scale):
            _write_record(
                store, record, seed=record.seed + index * seed_counts[record.paper, record.arm, record.profile]
            )


def write_what_ifs(directory: Path, point_count: int) -> None:
    """Write the records of a sweep of one arm over `point_count` learning rates, with published outcomes."""
    shutil.copytree(PUBLISHED_RESULTS_DIRECTORY / "labels", directory / "labels")
    paper = get_paper("pca-init")
    records = Study(PUBLISHED_RESULTS_DIRECTORY, [paper]).records(paper.name, "corel-pca", "cpu")
    for record in records[:WHAT_IF_SEED_COUNT]:
        for index in range(point_count):
            run = paper.build_run(paper.get_arm(record.arm), "cpu", record.seed, {"learning_rate": (index + 0.5) / 1e4})
            _write_record(Store(directory), record, overrides=run.overrides, recipe=run.recipe)


def write_images(directory: Path, image_count: int, class_count: int) -> None:
    """Write `image_count` random 32 × 32 images into one subdirectory of `directory` for each class."""
    rng = np.random.default_rng(0)
    for index in range(image_count):
        (class_directory := directory / str(index % class_count)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(class_directory / f"{index}.jpg")


def write_inputs(directory: Path, scale: int) -> None:
    """Write each input into `directory`, at `scale` times its usual size."""
    write_records(directory / "records", scale)
    write_what_ifs(directory / "what-ifs", WHAT_IF_COUNT * scale)
    write_images(directory / "images", IMAGE_COUNT * scale, CLASS_COUNT)
    write_images(directory / "classes", IMAGE_COUNT, CLASS_COUNT * scale)
    overrides = {"dataset": f"folder:{directory / 'images'}"}
    options: dict[str, Any] = {
        "profile": "smoke",
        "arms": "small",
        "device": "cpu",
        "results_dir": directory / "trained",
    }
    run_study(["recurrent-conv"], overrides=overrides, **options)


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1]), int(sys.argv[2]))
