"""A damaged or stray file is named, and blocks exactly the claims that need it."""

import shutil

import pytest

from cnnrepro.analysis.claims import Check, Claim
from cnnrepro.analysis.measures import accuracy
from cnnrepro.analysis.study import Study
from cnnrepro.analysis.targets import above
from cnnrepro.errors import StudyError
from cnnrepro.papers.declaration import Arm, Paper, Reading
from cnnrepro.papers.settings import assumed
from cnnrepro.records.documents import write_document
from tests.helpers.factories import make_arm_records, make_check_record, store_documents
from tests.helpers.tiny_paper import TINY_SETTINGS, edit_document

SETTINGS = {name: assumed(value, "") for name, value in TINY_SETTINGS.items()}
PAPER = Paper(
    "tiny",
    arms=(
        Arm("net", "", SETTINGS, cpu_seeds=4, full_seeds=5),
        Arm("wide-net", "", SETTINGS, cpu_seeds=4),
        Arm("variant", "", SETTINGS, cpu_seeds=3, role="reading"),
    ),
    readings=(Reading("variant", "", "", {"net": "variant"}),),
    claims=(
        Claim("T1", "", "", accuracy("net"), above(60)),
        Claim("T2", "", "", accuracy("wide-net"), above(60)),
        Claim("T3", "", "", Check("unused:function", "", ""), above(0)),
    ),
)
INTACT_VERDICTS = {"T1": "inconclusive", "T2": "reproduced", "T3": "reproduced"}


@pytest.fixture
def directory(tmp_path):
    """Without the last seed of `net`, T1 would be reproduced."""
    write_document(tmp_path / "findings/tiny", "T3-cpu", make_check_record("tiny", "T3", [1, 1.1, 1.2]))
    return store_documents(
        tmp_path,
        *make_arm_records("net", [70, 70, 70, 30], paper=PAPER),
        *make_arm_records("wide-net", [80, 81, 82, 80, 80], paper=PAPER),
        *make_arm_records("variant", [20, 20, 20], paper=PAPER),
    )


def truncate_file(directory, pattern):
    (path,) = directory.glob(pattern)
    path.write_bytes(path.read_bytes()[:100])
    return path


def get_verdicts(study):
    return {result.claim.id: result.verdict for result in study.list_results()}


@pytest.mark.parametrize(
    ("pattern", "blocked_claims"),
    [
        ("records/tiny/net-cpu-3-*", ["T1"]),
        ("records/tiny/net-cpu-0-*", ["T1"]),
        ("records/tiny/wide-net-cpu-1-*", ["T2"]),
        ("records/tiny/wide-net-cpu-4-*", []),  # an extra seed
        ("findings/tiny/*", ["T3"]),
        ("labels/*", ["T1", "T2"]),
    ],
)
def test_truncated_file_blocks_only_the_claims_that_need_it(directory, pattern, blocked_claims):
    assert get_verdicts(Study(directory, [PAPER])) == INTACT_VERDICTS
    path = truncate_file(directory, pattern)
    study = Study(directory, [PAPER])
    assert list(study.unreadable_files) == [path]
    assert get_verdicts(study) == INTACT_VERDICTS | dict.fromkeys(blocked_claims, "not run")
    assert [result.claim.id for result in study.list_results() if "damaged file" in result.flags] == blocked_claims
    with pytest.raises(StudyError, match=f"{path.name} is truncated"):
        study.validate_files()


def test_record_whose_accuracy_contradicts_its_predictions_blocks_its_claim(directory):
    (path,) = directory.glob("records/tiny/net-cpu-3-*")
    path = edit_document(path, lambda content: content["outcome"]["test"].update(accuracy=70.0), rename=True)
    result = Study(directory, [PAPER]).get_result("tiny", "T1")
    assert (result.verdict, result.evidence.seed_count, path.name in result.reason) == ("not run", 0, True)


@pytest.mark.parametrize("name", ["records/tiny/notes.txt", "records/a.json", "labels/a.csv", "tuning/a", "exhibits/a"])
def test_stray_file_is_named_and_blocks_nothing(directory, name):
    (directory / name).parent.mkdir(exist_ok=True)
    (directory / name).write_text("[" * 200_000)
    study = Study(directory, [PAPER])
    assert (list(study.unreadable_files), get_verdicts(study)) == ([directory / name], INTACT_VERDICTS)


def test_truncated_copy_of_a_readable_record_blocks_nothing(directory):
    (path,) = directory.glob("records/tiny/net-cpu-3-*")
    shutil.copy(path, path.with_stem(f"{path.stem} (1)"))
    truncate_file(directory, "records/tiny/* (1).json")
    assert get_verdicts(Study(directory, [PAPER])) == INTACT_VERDICTS


def test_broken_link_to_a_record_directory_blocks_its_claims(directory):
    shutil.rmtree(directory / "records/tiny")
    (directory / "records/tiny").symlink_to("unmounted")
    assert Study(directory, [PAPER]).get_result("tiny", "T2").flags == ("damaged file",)


@pytest.mark.parametrize(
    ("full_seed_count", "pattern", "expected"),
    [
        (4, "net-full-3-*", "not run"),  # not the verdict of `cpu`, to which three seeds would fall back
        (4, "net-cpu-3-*", "reproduced"),
        (3, "net-full-2-*", "inconclusive"),
    ],
)
def test_damaged_record_never_changes_the_deciding_profile(directory, full_seed_count, pattern, expected):
    store_documents(directory, *make_arm_records("net", [90] * full_seed_count, "full", PAPER))
    truncate_file(directory, f"records/tiny/{pattern}")
    assert Study(directory, [PAPER]).get_result("tiny", "T1").verdict == expected


def test_damaged_variant_leaves_the_verdict_and_names_the_file(directory):
    assert Study(directory, [PAPER]).get_result("tiny", "T1").robustness.variant_count == 1
    path = truncate_file(directory, "records/tiny/variant-cpu-2-*")
    result = Study(directory, [PAPER]).get_result("tiny", "T1")
    assert (result.verdict, result.robustness.labels) == ("inconclusive", ("untested",))
    assert "damaged file" in result.flags
    assert path.name in result.reason
