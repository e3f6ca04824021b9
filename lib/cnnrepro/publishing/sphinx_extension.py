"""The Sphinx extension named in `_config.yml`. It generates the book's content from one results directory.

The modules that draw figures are imported where they are called, so that a build from the cache skips matplotlib.
"""

import os
import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import nbformat
from bs4 import BeautifulSoup
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.builders.html import StandaloneHTMLBuilder
from sphinx.errors import SphinxError
from sphinx.util.docutils import SphinxDirective

from cnnrepro.analysis.study import Study
from cnnrepro.errors import StudyError
from cnnrepro.publishing import output_manifest, page_html, search_index
from cnnrepro.publishing.appendix import collapse_appendix
from cnnrepro.publishing.book_context import BOOK_CONTEXT, BookContext
from cnnrepro.publishing.chapter_layout import arrange_chapter
from cnnrepro.publishing.notebook_download import format_notebook
from cnnrepro.publishing.repository import Repository
from cnnrepro.publishing.search_index import SearchEntry
from cnnrepro.report import export, verdict_guards
from cnnrepro.report.rendering.provenance import STYLESHEET_PATH

HTML_TEMPLATE_DIRECTORY = Path(__file__).with_name("templates") / "html"


class StudyDirective(SphinxDirective):
    """`{study} NAME ARGUMENT…` inserts the HTML that `overview.NAME(study, ARGUMENT…)` returns."""

    required_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        name, *arguments = self.arguments[0].split()

        def render_html(study: Study) -> str:
            from cnnrepro.report import overview

            return str(getattr(overview, name)(study, *arguments)._repr_html_())

        html = BOOK_CONTEXT.get().compute_from_study(["study", name, arguments], render_html)
        return [nodes.raw("", html, format="html")]


class WhenDirective(SphinxDirective):
    """`{when} PAPER CONDITION…` includes its content only if `verdict_guards.are_conditions_met` is true."""

    required_arguments = 1
    final_argument_whitespace = True
    has_content = True

    def run(self) -> list[nodes.Node]:
        paper, *conditions = self.arguments[0].split()
        if not BOOK_CONTEXT.get().compute_from_study(
            ["when", paper, conditions], lambda study: verdict_guards.are_conditions_met(study, paper, conditions)
        ):
            return []
        container = nodes.container()
        self.state.nested_parse(self.content, self.content_offset, container)
        return list(container.children)


def _get_repository(app: Sphinx, page: str) -> Repository | None:
    """Return the repository that has the notebook of `page`, or None if none is configured or the page is a user's."""
    url = app.config.html_theme_options["repository_url"]
    return Repository.parse_url(url) if url and page not in BOOK_CONTEXT.get().user_chapters else None


def _execute_chapter(app: Sphinx, page: str, text: list[str]) -> None:
    """If `page` is a notebook, replace `text[0]` with the executed notebook, arranged as a chapter."""
    book_context, source = BOOK_CONTEXT.get(), Path(app.env.doc2path(page))
    if source.suffix != ".py":
        return
    try:
        repository = _get_repository(app, page)
        notebook = book_context.execute_chapter(page, source)
    except StudyError as error:
        raise SphinxError(f"{page}: {error}") from None
    user_chapter = book_context.user_chapters.get(page)
    run_argument = user_chapter.run_argument if user_chapter else source.stem.replace("_", "-")
    arrange_chapter(notebook, page, run_argument, repository.get_launch_urls(page) if repository else {})
    text[0] = nbformat.writes(notebook)


def _copy_user_images(app: Sphinx, doctree: nodes.document) -> None:
    """Copy the image files that a user's page refers to into the source directory, and point its nodes at the copies.

    The URI of a missing file is left unchanged, so that Sphinx reports it.
    """
    directory = BOOK_CONTEXT.get().image_directories.get(app.env.docname)
    if directory is None:
        return
    for index, node in enumerate(doctree.findall(nodes.image)):
        original_path = directory / unquote(node["uri"])
        if os.path.isfile(original_path):  # noqa: PTH113  # `Path.is_file` raises on a long data URI before Python 3.14
            relative_path = Path("user_images", app.env.docname, str(index), original_path.name)
            (app.srcdir / relative_path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original_path, app.srcdir / relative_path)
            node["uri"] = f"/{relative_path.as_posix()}"


def _initialise_build(app: Sphinx) -> None:
    """Default to the published results, and register the handlers that end the build."""
    if BOOK_CONTEXT.get(None) is None:
        BOOK_CONTEXT.set(BookContext())
        app.connect("build-finished", lambda *_: BOOK_CONTEXT.get().study.validate_files(), priority=950)
    output_directory = Path(app.outdir)
    unrelated_files = output_manifest.list_files(output_directory) - output_manifest.read_manifest(output_directory)
    app.connect(
        "build-finished",
        lambda *_: output_manifest.write_manifest(
            output_directory, output_manifest.list_files(output_directory) - unrelated_files
        ),
        priority=900,
    )


def _cache_highlighting(app: Sphinx) -> None:
    """Make the HTML builder of `app` take the highlighted code blocks from the build cache."""
    if not isinstance(app.builder, StandaloneHTMLBuilder):
        return
    highlighter: Any = app.builder.highlighter
    highlight_block = highlighter.highlight_block

    def highlight_with_cache(code: str, language: str, location: object = None, **options: Any) -> str:
        highlight_code = partial(highlight_block, code, language, location=location, **options)
        return str(BOOK_CONTEXT.get().cache.get_or_compute([code, language, options], highlight_code, is_cheap=True))

    highlighter.highlight_block = highlight_with_cache


def _process_page(
    entries_by_url: dict[str, list[SearchEntry]],
    app: Sphinx,
    page: str,
    _template_name: str,
    context: dict[str, Any],
    doctree: nodes.document | None,
) -> None:
    """Post-process the HTML in `context["body"]`, and add the search entries of `page` to `entries_by_url`."""
    if doctree is None:
        return
    body = page_html.extract_images(context["body"], Path(app.outdir), "../" * page.count("/"))

    def process_body() -> tuple[str, list[SearchEntry]]:
        parsed_body = BeautifulSoup(body, "html.parser")
        page_html.make_tables_responsive(parsed_body)
        return str(parsed_body), search_index.list_entries(parsed_body)

    url = app.builder.get_target_uri(page)
    cache = BOOK_CONTEXT.get().cache
    context["body"], entries_by_url[url] = cache.get_or_compute(["page", body], process_body, is_cheap=True)


def _format_study_downloads(study: Study) -> dict[str, str]:
    """Return the text of the claim exports, the tidy tables and the bibliography, keyed by their paths in the book."""
    from cnnrepro.report import tidy_tables

    with TemporaryDirectory() as directory:
        paths = tidy_tables.write_tables(study, Path(directory))
        tables = {f"book/{path.name}": path.read_bytes().decode() for path in paths}
    return {
        **tables,
        "book/claims.csv": export.format_csv(study.list_results()),
        "book/claims.json": export.format_json(study.list_results()),
        "book/papers.bib": "\n".join(paper.citation.bibtex for paper in study.papers.values() if paper.citation),
    }


def _write_generated_files(
    downloads: dict[str, str], entries_by_url: dict[str, list[SearchEntry]], app: Sphinx, error: Exception | None
) -> None:
    """Write `downloads`, the notebooks, the stylesheet and the search index, unless the build failed."""
    if error:
        return
    texts_by_path = {
        **downloads,
        f"_static/{STYLESHEET_PATH.name}": STYLESHEET_PATH.read_text(encoding="utf-8"),
        search_index.INDEX_NAME: search_index.format_index(entries_by_url.items()),
    }
    for source in Path(app.srcdir).glob("notebooks/*.py"):
        page = f"notebooks/{source.stem}"
        repository = _get_repository(app, page)
        book_url = app.config.html_baseurl or (repository.book_url if repository else None)
        requirement = repository.pip_requirement if repository else None
        texts_by_path[f"{page}.ipynb"] = format_notebook(source, page, book_url, requirement)
    for path, text in texts_by_path.items():
        Path(app.outdir, path).parent.mkdir(exist_ok=True)
        Path(app.outdir, path).write_bytes(text.encode())


def setup(app: Sphinx) -> None:
    """Register the extension's directives, stylesheet, search page and event handlers with Sphinx."""
    entries_by_url: dict[str, list[SearchEntry]] = {}
    downloads: dict[str, str] = {}
    search_page = ("search", {"title": "Search", "body": search_index.SEARCH_PAGE_BODY}, "page.html")
    app.add_directive("study", StudyDirective)
    app.add_directive("when", WhenDirective)
    app.add_css_file(STYLESHEET_PATH.name)
    app.connect("config-inited", lambda _, config: config.templates_path.append(str(HTML_TEMPLATE_DIRECTORY)))
    app.connect("builder-inited", _initialise_build, priority=100)
    app.connect("builder-inited", lambda _: setattr(app.builder, "search", False))  # `search_index` replaces Sphinx's
    app.connect("builder-inited", _cache_highlighting)
    app.connect("html-collect-pages", lambda _: [search_page])
    # Rebuild every page, because the records can change while the sources do not.
    app.connect("env-get-outdated", lambda _app, env, *_: list(env.found_docs))
    app.connect(  # before the pages are read, so that this overlaps the execution of the chapters
        "env-before-read-docs",
        lambda *_: downloads.update(BOOK_CONTEXT.get().compute_from_study(["downloads"], _format_study_downloads)),
    )
    app.connect("source-read", _execute_chapter)
    app.connect("doctree-read", _copy_user_images, priority=100)  # before Sphinx collects the images
    app.connect("doctree-resolved", collapse_appendix)
    app.connect("html-page-context", partial(_process_page, entries_by_url))
    app.connect("build-finished", partial(_write_generated_files, downloads, entries_by_url))
