"""Tests of the README's generated block and figure."""

from xml.etree import ElementTree

import pytest

from cnnrepro.analysis.study import Study
from cnnrepro.errors import StudyError
from cnnrepro.paths import PUBLISHED_RESULTS_DIRECTORY, STUDY_DIRECTORY
from cnnrepro.report import readme
from tests.helpers.factories import store_documents
from tests.helpers.html_text import make_seed_records


def is_readme_current(root_directory, results_directory):
    """Return whether the README's results block and figure match `results_directory`."""
    study, text = Study(results_directory), (root_directory / "README.md").read_text(encoding="utf-8")
    svg = (root_directory / readme.FIGURE_PATH).read_text(encoding="utf-8")
    return text == readme.replace_results_block(text, study) and svg.endswith(readme.format_figure_comment(study))


def test_committed_readme_table_and_figure_are_current():
    assert is_readme_current(STUDY_DIRECTORY, PUBLISHED_RESULTS_DIRECTORY), "Run `python -m cnnrepro.report.readme`."


def test_update_preserves_prose_and_reflects_records(tmp_path):
    results_directory, readme_path = tmp_path / "results", tmp_path / "README.md"
    (tmp_path / "book").mkdir()
    readme_path.write_text(f"Before.\n{readme.START_MARKER}\n{readme.END_MARKER}\nAfter.\n")
    readme.update_readme(tmp_path, results_directory)
    assert is_readme_current(tmp_path, results_directory)

    store_documents(results_directory, *make_seed_records("lenet5-2", 79, 80, 81))
    assert not is_readme_current(tmp_path, results_directory)
    readme.update_readme(tmp_path, results_directory)

    first, *lines, last = readme_path.read_text(encoding="utf-8").splitlines()
    assert (first, last) == ("Before.", "After.")
    assert "| 80% [77.52 to 82.48] | 3 seeds, shortened to 20 epochs | ↓ not reached (short) |" in lines[7]
    assert ElementTree.parse(tmp_path / readme.FIGURE_PATH).getroot().tag.endswith("svg")


def test_results_block_includes_claimed_size_and_variant(tmp_path):
    for arm, accuracy in (("lenet5", 85), ("lenet5-2", 86.5), ("lenet5-2-wide", 88)):
        store_documents(tmp_path, *make_seed_records(arm, *[accuracy] * 3, profile="full"))
    block = readme.format_results_block(Study(tmp_path))
    assert "one is only 1.50 points where 23 points are claimed" in block
    assert "| +1.50 points [+1.50 to +1.50], against a claimed 23 points |" in block
    assert "untested: The one fully trained variant gives 88%." in block
    assert "include 6 of the 300 runs planned at profile full, and none for multiscale-fusion, " in block


def test_results_block_has_positive_control_apart_from_the_tallies(tmp_path):
    assert "91.25%, has not been run yet," in readme.format_results_block(Study(tmp_path))
    store_documents(tmp_path, *make_seed_records("resnet20", 91.1, 91.2, 91.3, paper="resnet", profile="full"))
    block = readme.format_results_block(Study(tmp_path))
    assert "gives 91.20% (95% interval 90.95 to 91.45; 3 seeds): ✓ reproduced." in block
    assert "10 are not run." in block


def test_readme_with_misordered_markers_is_rejected(tmp_path):
    with pytest.raises(StudyError, match="must contain the marker"):
        readme.replace_results_block(f"{readme.END_MARKER}\n{readme.START_MARKER}", Study(tmp_path))
