"""Inspect a built book in Chromium, served from a loopback HTTP server."""

import shutil
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)  # as for an action; the default of 5 s is too short for a page on a busy machine

PAGE_ERRORS_SCRIPT = r"""async () => {
    await window.MathJax?.startup?.promise;
    const article = document.querySelector("article.bd-article"), width = document.documentElement.clientWidth;
    const all = selector => [...article.querySelectorAll(selector)];
    const describe = (error, nodes) => nodes.slice(0, 3).map(node => `${error}: ${node.outerHTML.slice(0, 150)}`);
    all("details").forEach(node => node.open = true);
    all("img").forEach(image => image.loading = "eager");
    await Promise.allSettled(all("img").map(image => image.decode()));
    for (let count = 0; count < 3; count++) await new Promise(requestAnimationFrame); // tables.js stacks tables
    const prose = article.cloneNode(true);
    prose.querySelectorAll("pre, code, style, .study, .math").forEach(node => node.remove());
    const scrolls = node => node.closest("pre, .math");
    const overflows = node => node.scrollWidth > node.clientWidth;
    return [
        ...(document.documentElement.scrollWidth > width ? ["horizontal scroll"] : []),
        ...describe("overflow", all("*").filter(node => !scrolls(node) && node.getBoundingClientRect().right > width)),
        ...describe("scrolling table", all(":has(> table)").filter(overflows)),
        ...describe("broken image", all("img").filter(image => !image.naturalWidth)),
        ...describe("no alt text", all("img").filter(image => !image.alt)),
        ...describe("unrendered formula", all(".math").filter(node => !node.querySelector("mjx-container"))),
        ...describe("invalid formula", all("mjx-merror")),
        ...(prose.textContent.match(/\$.{0,40}|\\[a-z]{2,}/g) ?? []).map(text => `unparsed formula: ${text}`),
    ];
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    """Serves static files without logging requests."""

    def log_message(self, *_):
        pass


@contextmanager
def serve_directory(directory):
    """Serve `directory` over HTTP on a free loopback port, and yield its base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=directory)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def open_browser_page(directory, width, colour_scheme="light", **page_options):
    """Yield a browser page for the book in `directory`, and a list that collects the page's errors.

    `page_options` go to Playwright's `new_page`. A request to any other server is recorded as an error and aborted.
    The test is skipped without Chromium.
    """
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on the PATH")
    errors = []

    def block_request(route):
        errors.append(f"external request: {route.request.url}")
        route.abort()

    with serve_directory(directory) as base_url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(
            base_url=base_url, viewport={"width": width, "height": 800}, color_scheme=colour_scheme, **page_options
        )
        page.route(lambda url: not url.startswith((base_url, directory.as_uri())), block_request)
        page.on("console", lambda message: message.type == "error" and errors.append(f"{page.url}: {message.text}"))
        page.on("pageerror", lambda error: errors.append(f"{page.url}: {error}"))
        yield page, errors


def list_pages(directory):
    """Return the sorted paths of the book's content pages."""
    return sorted(path for part in ("book", "notebooks") for path in (directory / part).rglob("*.html"))


def collect_page_errors(directory, width, colour_scheme):
    """Open every page at the viewport `width`, and return the layout, image, formula and console errors."""
    with open_browser_page(directory, width, colour_scheme) as (page, errors):
        for path in list_pages(directory):
            page.goto(path.relative_to(directory).as_posix())
            errors += [f"{path.name}: {error}" for error in page.evaluate(PAGE_ERRORS_SCRIPT)]
    return errors


def list_broken_links(directory):
    """Return the internal links whose target file or fragment does not exist."""
    parsed = {path: BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser") for path in list_pages(directory)}
    fragments = {path: {"", *(element["id"] for element in page.find_all(id=True))} for path, page in parsed.items()}
    broken = []
    for path, page in parsed.items():
        for link in (urlsplit(anchor["href"]) for anchor in page.find_all("a", href=True)):
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            if not link.scheme and not (target.is_file() and unquote(link.fragment) in fragments.get(target, {""})):
                broken.append(f"{path.name}: {link.geturl()}")
    return broken
