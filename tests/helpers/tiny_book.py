"""The sources of a small book that replaces the built-in one. Its notebooks import little, so it builds in seconds."""

import shutil

import yaml

from cnnrepro.paths import STUDY_DIRECTORY

NOTEBOOK_HEADER = (
    '# %% [markdown]\n# # A chapter\n\n# %% tags=["parameters"]\nprofile = "smoke"\nresults_dir = None\n\n'
)


def write_book_sources(directory, texts_by_path, **settings):
    """Write a book of the pages `texts_by_path`, with `settings` added to `_config.yml`, and return `directory`."""
    shutil.copytree(STUDY_DIRECTORY / "book/static", directory / "book/static")
    config = yaml.safe_load((STUDY_DIRECTORY / "_config.yml").read_text(encoding="utf-8"))
    (directory / "_config.yml").write_text(yaml.safe_dump(config | settings))
    root, *pages = (path.rpartition(".")[0] for path in texts_by_path)
    parts = [{"caption": "The papers", "chapters": [{"file": page} for page in pages]}]
    (directory / "_toc.yml").write_text(yaml.safe_dump({"format": "jb-book", "root": root, "parts": parts}))
    for path, text in texts_by_path.items():
        (directory / path).parent.mkdir(exist_ok=True)
        (directory / path).write_text(text, encoding="utf-8")
    return directory
