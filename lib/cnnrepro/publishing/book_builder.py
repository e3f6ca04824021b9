"""Build the HTML book of a results directory with jupyter-book, without training."""

import gc
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from cnnrepro.errors import StudyError
from cnnrepro.papers.registry import (
    BUILT_IN_NAMES,
    POSITIVE_CONTROLS,
    get_default_papers,
    get_notebook_path,
    get_paper,
    load_papers,
)
from cnnrepro.papers.study_config import StudyConfig
from cnnrepro.publishing import book_sources, build_cache, output_manifest
from cnnrepro.publishing.book_context import BOOK_CONTEXT, BookContext, UserChapter
from cnnrepro.report.rendering.verdicts import get_chapter_path

FRONT_PAGE = "index.html"


def build_book(
    results_directory: Path, output_directory: Path, papers: Sequence[str] = (), config: StudyConfig | None = None
) -> Path:
    """Build the book with warnings as errors, and return the path of its front page.

    Every page is written again. The outputs of notebooks and directives are reused from the previous build into
    `output_directory` if their inputs are unchanged.

    Args:
        results_directory: The results that the book presents.
        output_directory: Receives the HTML. Its files are unchanged if the build fails.
        papers: The module paths of additional papers. Each needs its notebook in the same directory.
        config: The user's study to build, or None for the built-in study.

    Raises:
        StudyError: If the build fails, or after the build if a stored file is unreadable.
    """
    if config and (built_in_names := [name for name in papers if name in BUILT_IN_NAMES]):
        raise StudyError(f"The book of {config.directory} cannot include the built-in paper {built_in_names[0]!r}.")
    papers = [name for name in papers if name not in POSITIVE_CONTROLS]  # the method page always shows these
    context = BookContext(results_directory.resolve(), load_papers(papers, config), _get_user_chapters(papers, config))
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        output_manifest.check_output_conflicts(output_directory, {FRONT_PAGE})
        cache_path = output_directory / build_cache.CACHE_NAME
        input_digest = build_cache.compute_input_digest(context.results_directory)
        is_cached = bool(input_digest and context.cache.load_entries(cache_path, input_digest))
        with TemporaryDirectory(prefix="cnnrepro-book-") as temporary_directory:
            source_directory, html_directory = (
                Path(temporary_directory, name).resolve() for name in ("source", "html")
            )
            _write_sources(source_directory, context, config)
            notebooks = sorted(source_directory.glob("notebooks/*.py"))
            built_in_notebooks = (path for path in notebooks if f"notebooks/{path.stem}" not in context.user_chapters)
            with context.prefetch_chapters(built_in_notebooks):
                _run_sphinx(source_directory, html_directory, context)
            output_manifest.publish_book(html_directory, output_directory)
        if context.user_chapters or not is_cached:
            context.study.validate_files()  # the cache is saved only for a directory without unreadable files
        # A record that arrived during the build may have reached only some of the pages.
        needs_saving = context.cache.needs_saving or not is_cached
        if (
            needs_saving
            and input_digest
            and input_digest == build_cache.compute_input_digest(context.results_directory)
        ):
            context.cache.save_entries(cache_path, input_digest)
    except OSError as error:
        raise StudyError(f"Cannot build the book into {output_directory}: {error}.") from None
    return output_directory / FRONT_PAGE


def _get_user_chapters(papers: Sequence[str], config: StudyConfig | None) -> dict[str, UserChapter]:
    """Return the chapters of the study `config` and of the modules among `papers`, keyed by page name."""
    chapters: dict[str, UserChapter] = {}
    study_modules = get_default_papers(config)
    for module in (name for name in (*study_modules, *papers) if name not in BUILT_IN_NAMES):
        name, notebook = get_paper(module).name, get_notebook_path(module)
        page, run_argument = get_chapter_path(name), name if module in study_modules else Path(module).name
        if (other_notebook := chapters.setdefault(page, UserChapter(notebook, run_argument)).notebook) != notebook:
            raise StudyError(f"{other_notebook} and {notebook} would both be the page {page}. Rename one paper.")
    return chapters


def _write_sources(source_directory: Path, context: BookContext, config: StudyConfig | None) -> None:
    """Write the book's sources into `source_directory`, and set `context.image_directories`."""
    notebooks = {page: chapter.notebook for page, chapter in context.user_chapters.items()}
    context.image_directories = {page: notebook.parent for page, notebook in notebooks.items()}
    if config:
        has_citations = any(paper.citation for paper in context.papers or ())
        book_sources.write_user_sources(source_directory, notebooks, config, has_citations=has_citations)
        context.image_directories[book_sources.FRONT_PAGE_NAME] = config.directory
    else:
        book_sources.write_published_sources(source_directory, notebooks)


def _run_sphinx(source_directory: Path, html_directory: Path, book_context: BookContext) -> None:
    """Build `source_directory` into `html_directory`, and raise `StudyError` if Sphinx fails or warns."""
    from jupyter_book.sphinx import build_sphinx  # deferred, so that the import overlaps the chapters' execution

    gc.freeze()  # sphinx-external-toc inspects every unfrozen object of the process, and raises on a dead weak proxy
    gc.disable()  # most of what a build allocates stays in use until it ends
    token = BOOK_CONTEXT.set(book_context)
    try:
        failure = build_sphinx(
            source_directory,
            html_directory,
            noconfig=True,
            path_config=source_directory / "_config.yml",
            confoverrides={"external_toc_path": str(source_directory / "_toc.yml"), "latex_individualpages": False},
            warningiserror=True,
            keep_going=True,
            quiet=True,
        )
    finally:
        BOOK_CONTEXT.reset(token)
        gc.freeze()  # with `unfreeze`, moves the new objects to the oldest generation without traversing them
        gc.unfreeze()
        gc.enable()
    if isinstance(failure, KeyboardInterrupt):  # jupyter-book returns the exceptions that it catches
        raise failure
    if failure:
        raise StudyError("The book was not built: see the errors above.")
