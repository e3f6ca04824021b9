"""Read the images that an HTML fragment embeds as data URLs, and combine them into one Jupyter image output."""

import base64
import io
import re
import textwrap
from html import escape, unescape
from typing import Any
from xml.etree import ElementTree

from PIL import Image

DATA_URL_PATTERN = re.compile(r"data:image/(?P<format>png|svg)(?:\+xml)?;base64,(?P<content>[A-Za-z0-9+/=]+)")
SVG_MIME_TYPE = "image/svg+xml"
CSS_PIXELS_PER_UNIT = {"": 1, "px": 1, "pt": 4 / 3}
# The layout of the combined image, in CSS pixels.
OUTPUT_WIDTH, LINE_HEIGHT, MARGIN, MAX_PNG_HEIGHT = 720, 17, 10, 160
LINE_CHARACTER_COUNT = 95


def get_image_size(content: bytes, image_format: str) -> tuple[int, int] | None:
    """Return the width and height in CSS pixels of a "png" or "svg" image, or None if an SVG has no absolute size."""
    if image_format == "png":
        with Image.open(io.BytesIO(content)) as image:
            return image.size
    _, root = next(ElementTree.iterparse(io.BytesIO(content), ["start"]))
    width, height = (re.fullmatch(r"([\d.]+)(px|pt|)", root.get(name, "")) for name in ("width", "height"))
    if not (width and height):
        return None
    return (
        round(float(width[1]) * CSS_PIXELS_PER_UNIT[width[2]]),
        round(float(height[1]) * CSS_PIXELS_PER_UNIT[height[2]]),
    )


def build_mime_bundle(markup: str) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the MIME data and metadata of one SVG with the images of `markup`, their alt texts and their captions.

    Both are empty if `markup` embeds no image.
    """
    elements: list[str] = []
    texts: list[str] = []
    y = MARGIN
    for match in re.finditer(
        r"<img (?P<attributes>[^>]*)>|<figcaption>(?P<caption>.*?)</figcaption>", markup, re.DOTALL
    ):
        attributes = dict(re.findall(r'([\w-]+)="([^"]*)"', match["attributes"] or ""))
        if url := DATA_URL_PATTERN.fullmatch(attributes.get("src", "")):
            width, height = _get_display_size(url)
            elements.append(f'<image x="{MARGIN}" y="{y}" width="{width}" height="{height}" xlink:href="{url[0]}"/>')
            y += height
            text = attributes.get("alt", "")
        elif match["caption"] and "<img " in markup[markup.rfind("<figure", 0, match.start()) : match.start()]:
            text = re.sub("<[^>]*>", "", match["caption"])
        else:
            continue
        texts.append(unescape(text))
        for line in textwrap.wrap(texts[-1], LINE_CHARACTER_COUNT):
            y += LINE_HEIGHT
            elements.append(f'<text x="{MARGIN}" y="{y}">{escape(line)}</text>')
        y += 2 * MARGIN
    if not any(element.startswith("<image") for element in elements):
        return {}, {}
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{OUTPUT_WIDTH}" height="{y}" viewBox="0 0 {OUTPUT_WIDTH} {y}" font-family="sans-serif" '
        f'font-size="13" image-rendering="pixelated"><rect width="100%" height="100%" fill="#fff"/>'
        f"{''.join(elements)}</svg>"
    )
    description = "\n".join(texts)
    return {SVG_MIME_TYPE: svg, "text/plain": description}, {SVG_MIME_TYPE: {"alt": description}}


def _get_display_size(url: re.Match[str]) -> tuple[int, int]:
    """Return the size in the combined image of a match of `DATA_URL_PATTERN`. A small PNG is enlarged."""
    available_width = OUTPUT_WIDTH - 2 * MARGIN
    size = get_image_size(base64.b64decode(url["content"]), url["format"])
    width, height = size or (available_width, available_width)
    scale = min(available_width / width, max(1, MAX_PNG_HEIGHT / height) if url["format"] == "png" else 1)
    return round(width * scale), round(height * scale)
