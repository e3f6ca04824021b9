"""Post-process the HTML of a page's body: its embedded images become files, and its plain tables responsive."""

import base64
import hashlib
import re
from pathlib import Path

from bs4 import BeautifulSoup

from cnnrepro.report.rendering.inline_images import DATA_URL_PATTERN, get_image_size
from cnnrepro.report.rendering.markup import join_html, render_table_frame

IMAGE_DIRECTORY_NAME = "_images"


def extract_images(body: str, output_directory: Path, root_url: str) -> str:
    """Write the images embedded in `body` as files, and return `body` with their URLs, sizes and lazy loading.

    Args:
        body: The HTML.
        output_directory: The root of the book.
        root_url: The URL of that root relative to the page, such as "../".
    """

    def replace_tag(tag: re.Match[str]) -> str:
        url = DATA_URL_PATTERN.search(tag[0])
        if not url:
            return tag[0]
        content = base64.b64decode(url["content"])
        path = f"{IMAGE_DIRECTORY_NAME}/{hashlib.sha256(content).hexdigest()[:16]}.{url['format']}"
        (output_directory / IMAGE_DIRECTORY_NAME).mkdir(exist_ok=True)
        (output_directory / path).write_bytes(content)
        attributes = tag["attributes"].replace(url[0], root_url + path)
        names = set(re.findall(r'([\w-]+)="[^"]*"', attributes))
        if not names & {"width", "height"} and (size := get_image_size(content, url["format"])):
            attributes = f'width="{size[0]}" height="{size[1]}" {attributes}'
        if tag["name"] == "img" and "loading" not in names:
            attributes = f'loading="lazy" {attributes}'
        return f"<{tag['name']} {attributes}>"

    return re.sub(r"<(?P<name>img|source) (?P<attributes>[^>]*)>", replace_tag, body)


def make_tables_responsive(page: BeautifulSoup) -> None:
    """Give each table that was written in Markdown the frame and the cell labels of `markup.render_table`."""
    for table in page.select(".pst-scrollable-table-container > table:not(:has([colspan], [rowspan]))"):
        labels = [cell.get_text().strip() for cell in table.select("thead th")]
        if not labels or table.parent is None:
            continue
        for row in table.select("tbody tr"):
            for label, cell in zip(labels, row.select("td"), strict=False):
                cell["data-label"] = label
                if not cell.get_text().strip() and not cell.find("img"):
                    cell.clear()
        table["class"], table.parent["class"] = "wordy", "study"
        table.wrap(BeautifulSoup(render_table_frame(join_html(), len(labels)).markup, "html.parser").select("div")[0])
