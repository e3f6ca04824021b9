"""Test the image output of a fragment, as IPython formats it."""

from xml.etree import ElementTree

import numpy as np
from IPython.core.formatters import DisplayFormatter

from cnnrepro.report.image_grids import render_image
from cnnrepro.report.rendering import theme
from cnnrepro.report.rendering.markup import join_html, render_table


def test_figure_is_an_svg_output_with_its_alt_texts_and_caption():
    with theme.create_panel('A "plot" <b>', height=1, width=2) as panel:
        panel.axes.plot([0, 1])
    figure = theme.render_figure("R&D caption.", panel.image, render_image(np.zeros((4, 8), np.uint8), "Pixels"))
    data, metadata = DisplayFormatter().format(join_html(render_table("a", ["1"], "Table caption."), figure))
    assert figure.markup in data["text/html"]
    assert data["text/plain"] == metadata["image/svg+xml"]["alt"] == 'A "plot" <b>\nPixels\nR&D caption.'
    svg = ElementTree.fromstring(data["image/svg+xml"])
    sizes = [(image.get("width"), image.get("height")) for image in svg.findall("{*}image")]
    assert sizes == [("192", "96"), ("320", "160")]  # 96 CSS pixels to the inch
    assert [text.text for text in svg.findall("{*}text")] == data["text/plain"].splitlines()


def test_fragment_without_images_has_no_image_output():
    data, _ = DisplayFormatter().format(render_table("a", ["1"], "Caption."))
    assert data.keys() == {"text/html", "text/plain"}
