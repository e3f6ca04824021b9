"""The variant arms that `with_variants` generates for the built-in papers."""

import pytest

from cnnrepro.analysis.measures import accuracy
from cnnrepro.errors import StudyError
from cnnrepro.papers.readings import Variant, with_variants
from cnnrepro.papers.registry import PAPER_NAMES, get_paper


@pytest.mark.parametrize("paper", [get_paper(name) for name in PAPER_NAMES], ids=PAPER_NAMES)
def test_variant_arm_replaces_a_main_arm_with_the_same_data_and_no_more_seeds(paper):
    pairs = [pair for reading in paper.readings + paper.controls for pair in reading.arms.items()]
    assert sorted(name for _, name in pairs) == sorted(arm.name for arm in paper.arms if arm.role != "main")
    for main_arm, variant_arm in (map(paper.get_arm, pair) for pair in pairs):
        assert variant_arm.cpu_seeds <= main_arm.cpu_seeds
        main_recipe, variant_recipe = main_arm.build_recipe("cpu"), variant_arm.build_recipe("cpu")
        assert main_recipe != variant_recipe
        assert variant_recipe.dataset in {main_recipe.dataset, f"{main_recipe.dataset}-random"}
        assert main_recipe.validation_images == variant_recipe.validation_images


@pytest.mark.parametrize(
    ("claim_id", "message"), [("M77", "Did you mean"), ("M7", "must measure M7 by a PerSeed in 'log ratio'")]
)
def test_invalid_variant_measure_is_rejected(claim_id, message):
    variant = Variant("other", "Other", "A reason.", {}, measures={claim_id: accuracy("fusion")})
    with pytest.raises(StudyError, match=message):
        with_variants(get_paper("multiscale-fusion"), variant)
