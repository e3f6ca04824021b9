"""Assemble a book's sources in a temporary directory, because the originals may be inside an installed package."""

import shutil
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import Any

import yaml

from cnnrepro.papers.study_config import CONFIG_NAME, StudyConfig
from cnnrepro.parsing.source_files import read_user_text
from cnnrepro.paths import STUDY_DIRECTORY
from cnnrepro.report.export import escape_markdown

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates") / "book"
FRONT_PAGE_NAME = "book/index"


def write_published_sources(source_directory: Path, notebooks: Mapping[str, Path]) -> None:
    """Write the built-in study's book into `source_directory`, with `notebooks` (keyed by page name) as chapters."""
    _copy_built_in_files(source_directory, ("notebooks/*.py", "book/**/*.*"))
    table_of_contents = _load_built_in_yaml("_toc.yml")
    chapters = next(part["chapters"] for part in table_of_contents["parts"] if part["caption"] == "The papers")
    chapters += [{"file": page} for page in notebooks]
    _write_chapters_and_settings(source_directory, notebooks, table_of_contents, _load_built_in_yaml(CONFIG_NAME))


def write_user_sources(
    source_directory: Path, notebooks: Mapping[str, Path], config: StudyConfig, *, has_citations: bool
) -> None:
    """Write the book of a user's study into `source_directory`.

    Args:
        notebooks: The chapters, keyed by page name.
        config: The study's settings. An `index.md` in its directory becomes the introduction on the front page.
        has_citations: Whether to include the page of references.
    """
    _copy_built_in_files(source_directory, ("book/static/*",))
    # The template's method page includes the verdict rules from this copy, which is not published.
    shutil.copyfile(STUDY_DIRECTORY / "book/method.md", source_directory / "book/cnnrepro-method.txt")
    pages = ["claims", "method", *(["references"] if has_citations else [])]
    for page in pages:
        shutil.copyfile(TEMPLATE_DIRECTORY / f"{page}.md", source_directory / f"book/{page}.md")
    introduction_path = config.directory / "index.md"
    front_page_parts = (
        f"# {escape_markdown(config.title)}",
        read_user_text(introduction_path) if introduction_path.is_file() else "",
        (TEMPLATE_DIRECTORY / "index.md").read_text(encoding="utf-8"),
    )
    (source_directory / f"{FRONT_PAGE_NAME}.md").write_text("\n\n".join(front_page_parts), encoding="utf-8")

    parts = [
        {"caption": "The papers", "chapters": [{"file": page} for page in notebooks]},
        {"caption": "The study", "chapters": [{"file": f"book/{page}"} for page in pages]},
    ]
    settings = _load_built_in_yaml(CONFIG_NAME)
    settings["repository"] = {"url": ""}  # the built-in study's repository and address are not this study's
    settings.get("html", {}).pop("baseurl", None)
    # The theme inserts the author and the sidebar's title as HTML.
    settings |= {"title": config.title, "author": escape(config.author), "copyright": escape(config.author)}
    settings["sphinx"]["config"]["html_theme_options"]["logo"] = {"text": escape(config.title)}
    table_of_contents = {"format": "jb-book", "root": FRONT_PAGE_NAME, "parts": parts}
    _write_chapters_and_settings(source_directory, notebooks, table_of_contents, settings)


def _copy_built_in_files(source_directory: Path, patterns: Iterable[str]) -> None:
    """Copy the built-in study's files that match the glob `patterns` to the same paths under `source_directory`."""
    for pattern in patterns:
        for path in STUDY_DIRECTORY.glob(pattern):
            destination = source_directory / path.relative_to(STUDY_DIRECTORY)
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, destination)


def _load_built_in_yaml(name: str) -> dict[str, Any]:
    """Return the mapping in the built-in study's YAML file `name`."""
    return dict(yaml.safe_load((STUDY_DIRECTORY / name).read_text(encoding="utf-8")))


def _write_chapters_and_settings(
    source_directory: Path, notebooks: Mapping[str, Path], table_of_contents: dict[str, Any], settings: dict[str, Any]
) -> None:
    """Write `notebooks` under their page names, `table_of_contents` as `_toc.yml` and `settings` as `_config.yml`."""
    (source_directory / "notebooks").mkdir(exist_ok=True)
    for page, notebook in notebooks.items():
        (source_directory / f"{page}.py").write_text(read_user_text(notebook), encoding="utf-8")
    settings["parse"]["myst_enable_extensions"].append("html_image")  # so that the file of an <img> is copied too
    for name, content in (("_toc.yml", table_of_contents), (CONFIG_NAME, settings)):
        (source_directory / name).write_text(yaml.safe_dump(content), encoding="utf-8")
