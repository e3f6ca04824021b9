"""Validation of a `Paper`, and the built-in claims' ids, kinds and targets, which were fixed before the runs."""

from dataclasses import replace

import pytest

from cnnrepro.analysis.claims import Claim
from cnnrepro.analysis.measures import accuracy
from cnnrepro.analysis.targets import above, reaches
from cnnrepro.errors import StudyError
from cnnrepro.papers.declaration import Reading
from cnnrepro.papers.registry import PAPER_NAMES, get_paper

PAPERS = [get_paper(name) for name in PAPER_NAMES]
CLAIMS = {claim.id: (paper, claim) for paper in PAPERS for claim in paper.claims}
PCA = get_paper("pca-init")
CONTROL = "cifar-pca-test-steps"


def join_claim_ids(predicate):
    return " ".join(name for name, (_, claim) in CLAIMS.items() if predicate(claim))


def test_claim_ids_are_the_77_published_ids():
    counts = {"F": 16, "M": 10, "R": 15, "A": 17, "P": 19}
    assert list(CLAIMS) == [f"{letter}{number}" for letter, count in counts.items() for number in range(1, count + 1)]


def test_claim_attributes_match_pinned_ids():
    assert join_claim_ids(lambda claim: claim.headline) == "F3 F6 M1 M5 R1 R3 A1 A3 P1 P4"
    assert join_claim_ids(lambda claim: claim.our_test) == "M9 R2 R4 R15 A6 A7 A8 A15 A16"
    assert join_claim_ids(lambda claim: claim.by_construction) == "F12 F13"
    assert join_claim_ids(lambda claim: claim.check and claim.check.needs_gpu) == "A14 A17"
    assert join_claim_ids(lambda claim: claim.check and claim.check.exact) == "F12 F13 F14 F15 A11 P17"
    assert join_claim_ids(lambda claim: claim.check and claim.check.arm) == "A12 A14 A16"


@pytest.mark.parametrize(
    ("kind", "targets"),
    [
        (
            "reaches",
            {"F2": "≥ 87.9", "F3": "≥ 90.2", "F9": "≥ 84.1", "R1": "≥ 99.47", "R3": "≥ 96.18", "A1": "≥ 99.52"},
        ),
        ("about", {"F1": "67 to 69", "F7": "57.1 to 59.1", "F8": "68.2 to 70.2", "M3": "77 to 83", "M4": "77 to 83"}),
        ("above", {"M1": "> 90", "M2": "> 90", "P1": "> 94", "P2": "> 94"}),
        ("below", {"P11": "< 0.02", "P12": "< 0.038"}),
        ("same", {"R8": "-0.5 to 0.5", "A3": "-0.1 to 0.1", "P15": "-3 to 3"}),
    ],
)
def test_claim_targets_match_pinned_values(kind, targets):
    claims_of_kind = {name: (paper, claim) for name, (paper, claim) in CLAIMS.items() if claim.kind == kind}
    assert {
        name: str(claim.target.build_region(paper.get_margin(claim))) for name, (paper, claim) in claims_of_kind.items()
    } == targets


def test_stated_sizes_match_pinned_values():
    points = {"F4": 20.9, "F5": 2.3, "F6": 23, "R2": 0.1, "R4": 2, "P3": 2, "P4": 3.1, "P5": 8.5, "P6": 3}
    log_ratios = {"M7": 0.693, "P7": 0.357, "P8": 0.795, "P9": 0.182, "P10": 0.288, "P18": 1.361, "P19": 0.49}
    sizes = {name: claim.target.size for name, (_, claim) in CLAIMS.items() if claim.target.size}
    assert sizes == pytest.approx(points | log_ratios, abs=1e-3)


def test_arms_record_the_data_that_their_claims_measure():
    for name in ("M9", "M10", "R6", "R7", "R9", "R10", "P7", "P8", "P9", "P10"):
        paper, claim = CLAIMS[name]
        recipes = [paper.get_arm(arm).build_recipe("full") for arm in claim.arms]
        assert all(recipe.robustness if name == "M9" else recipe.dense_curves for recipe in recipes), name


def test_claim_statement_and_arms_name_the_same_dataset():
    for paper, claim in CLAIMS.values():
        datasets = {paper.get_arm(arm).build_recipe("full").dataset for arm in claim.arms}
        assert len(datasets) <= 1 or claim.id == "P15"
        for title, name in {"MNIST": "mnist", "CIFAR-10": "cifar10", "Corel-1000": "corel1000"}.items():
            assert title not in claim.statement or datasets <= {name}, claim.id


@pytest.mark.parametrize("paper", PAPERS, ids=PAPER_NAMES)
def test_every_main_arm_is_used_by_a_claim(paper):
    claimed_arms = {arm for claim in paper.claims for arm in claim.arms}
    assert claimed_arms == {arm.name for arm in paper.main_arms}


@pytest.mark.parametrize(
    ("name", "arm", "message"),
    [
        ("X1", "solved-elm", "requires main arms, but arm 'solved-elm' has role='reading'"),
        ("X1", "asymetric", "Did you mean"),
        ("A1", "xavier", "duplicate claim id 'A1'"),
    ],
)
def test_invalid_claim_is_rejected_at_declaration(name, arm, message):
    paper = get_paper("asymmetric-elm")
    with pytest.raises(StudyError, match=message):
        replace(paper, claims=(*paper.claims, Claim(name, "1", "", accuracy(arm), reaches(99))))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"claims": (Claim("X1", "1", "", accuracy(CONTROL), above(94)),)},
            f"requires main arms, but arm '{CONTROL}' has role='control'",
        ),
        ({"readings": PCA.controls[-1:]}, f"'{CONTROL}' to have role='reading'"),
        ({"readings": (Reading("x", "", "", {CONTROL: "cifar-pca-untruncated"}),)}, f"'{CONTROL}' to have role='main'"),
        ({"controls": PCA.readings}, "'cifar-pca-untruncated' to have role='control'"),
    ],
)
def test_arm_with_mismatched_role_is_rejected(changes, message):
    with pytest.raises(StudyError, match=message):
        replace(PCA, **changes)


@pytest.mark.parametrize("role", ["main", "reading"])
def test_declared_steps_on_test_requires_control_role(role):
    with pytest.raises(StudyError, match="requires role='control', but arm 'leaky' has"):
        replace(PCA, arms=(*PCA.arms, replace(PCA.get_arm(CONTROL), name="leaky", role=role)))


def test_overridden_steps_on_test_requires_control_role():
    with pytest.raises(StudyError, match="requires role='control', but arm 'cifar-pca' has"):
        PCA.build_run(PCA.get_arm("cifar-pca"), "cpu", 0, {"steps_on_test": True})
