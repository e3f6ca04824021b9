"""Finding and validating the `_config.yml` of a user's study."""

import pytest

from cnnrepro.errors import StudyError
from cnnrepro.papers.study_config import StudyConfig, find_study_config
from cnnrepro.paths import STUDY_DIRECTORY

CONFIG_TEXT = "title: 2027\nauthor: 李\ncnnrepro:\n  papers: [b.py, more/a.py]\n"


def test_nearest_study_is_found_from_a_subdirectory_past_other_config_files(tmp_path):
    (tmp_path / "site/broken").mkdir(parents=True)
    (tmp_path / "_config.yml").write_text(CONFIG_TEXT, encoding="utf-8-sig")
    (tmp_path / "site/_config.yml").write_text("title: A Jekyll site about cnnrepro")
    (tmp_path / "site/broken/_config.yml").write_text("title: [")
    modules = (str(tmp_path / "b.py"), str(tmp_path / "more/a.py"))
    assert find_study_config(tmp_path / "site/broken") == StudyConfig(tmp_path, "2027", "李", modules, "smoke")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("title", ["1.10", "064", "No", "2027-01-09", "12:30"])
def test_title_keeps_its_spelling(tmp_path, title, encoding):
    (tmp_path / "_config.yml").write_text(CONFIG_TEXT.replace("2027", title), encoding=encoding, newline="\r\n")
    assert find_study_config(tmp_path).title == title


def test_built_in_study_is_not_a_user_study():
    assert find_study_config(STUDY_DIRECTORY) is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2027", "A: B", "not valid YAML"),
        ("author", "title", "line 2: the key 'title' is repeated"),
        ("2027", "' '", "title: String should have at least 1"),
        ("author", "autor", "author: Field required; autor: Extra"),
        ("b.py, more/a.py", "", "cnnrepro.papers: List should have at least 1"),
        ("b.py", "pca-init", r"cnnrepro.papers.0: .*\.py"),
        ("  papers", "  profile: gpu\n  papers", "cnnrepro.profile: .*'cpu'"),
    ],
)
def test_invalid_config_error_names_the_file_and_key(tmp_path, old, new, message):
    (tmp_path / "_config.yml").write_text(CONFIG_TEXT.replace(old, new), encoding="utf-8")
    with pytest.raises(StudyError, match=rf"_config\.yml.*{message}"):
        find_study_config(tmp_path)
