"""The shared matplotlib style. A figure is a row of small SVG panels, which stack on a narrow screen."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from cnnrepro.report.rendering import formatting
from cnnrepro.report.rendering.markup import Html, render_tag

# The Okabe-Ito palette. Lines also differ in line style, and markers in shape.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
LINE_STYLES = ("-", "--", "-.", ":")
MEASURED_COLOUR, CLAIMED_COLOUR, FOREGROUND_COLOUR, TARGET_COLOUR = COLOURS[0], COLOURS[1], "#222222", "#d9efe7"
PANEL_WIDTH = 3.6  # inches: at this width, text is full size on a phone
SVG_DPI, RASTER_DPI = 72, 100  # of the vector coordinates, and of an image inside a panel
RC_PARAMS: dict[Any, Any] = {
    **dict.fromkeys(("axes.facecolor", "figure.facecolor", "patch.edgecolor"), "white"),
    **dict.fromkeys(("axes.labelcolor", "text.color", "xtick.color", "ytick.color"), ".15"),
    **dict.fromkeys(("axes.axisbelow", "axes.grid", "patch.force_edgecolor", "xtick.bottom", "ytick.left"), True),
    **dict.fromkeys(("xtick.top", "ytick.right"), False),
    **dict.fromkeys(("xtick.direction", "ytick.direction"), "out"),
    "axes.edgecolor": "#777777",
    "grid.color": "#e6e6e6",
    "grid.linestyle": "-",
    "lines.solid_capstyle": "round",
    "font.family": ["sans-serif"],
    **dict.fromkeys(("axes.labelsize", "axes.titlesize", "font.size"), 9),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), 8),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    # The layout uses DejaVu Sans, which matplotlib bundles. A browser without it takes Verdana, of similar widths.
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "svg.fonttype": "none",  # text elements, which are smaller and faster to write than glyph outlines
    "text.parse_math": False,  # a dollar sign in a label does not start mathtext
    "svg.hashsalt": "cnnrepro",
}


@dataclass
class Panel:
    """One plot: its axes, its alternative text and its rendered SVG."""

    axes: Axes
    alt: str
    svg: bytes = field(default=b"", repr=False)  # set when the `create_panel` block exits

    @property
    def data_url(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"

    @property
    def image(self) -> Html:
        return render_tag("img", src=self.data_url, alt=self.alt)


@contextmanager
def create_panel(
    alt: str, height: float = 2.9, width: float = PANEL_WIDTH, bottom_margin: float | None = None
) -> Iterator[Panel]:
    """Yield a `Panel` to draw on in the shared style, and render its SVG when the block exits.

    Args:
        alt: The image's alternative text.
        height: The height in inches.
        width: The width in inches.
        bottom_margin: Inches to reserve under axes that have labels on no other side. Setting it skips the cost of
            constrained layout.
    """
    with mpl.rc_context(RC_PARAMS):
        figure = Figure(figsize=(width, height), dpi=SVG_DPI, layout=None if bottom_margin else "constrained")
        canvas = FigureCanvasSVG(figure)
        if bottom_margin:
            figure.subplots_adjust(left=0.2 / width, right=1 - 0.2 / width, bottom=bottom_margin / height, top=1)
        panel = Panel(figure.add_subplot(), alt)
        yield panel
        if layout_engine := figure.get_layout_engine():  # saving would draw the figure twice, once for the layout
            layout_engine.execute(figure)
            figure.set_layout_engine(None)
        buffer = io.BytesIO()
        canvas.print_figure(buffer, dpi=RASTER_DPI, format="svg", metadata={"Date": None, "Creator": None})
        panel.svg = buffer.getvalue()


def set_log_y_axis(axes: Axes) -> None:
    """Make the y axis logarithmic with plain-text labels, because the default labels use mathtext."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    if high < 300 * low:
        axes.yaxis.set_major_locator(mpl.ticker.LogLocator(subs=(1, 2, 5) if high > 4 * low else range(1, 10)))
    axes.yaxis.set_major_formatter(lambda value, _: formatting.format_number(value).removeprefix("1×"))
    axes.yaxis.set_minor_locator(mpl.ticker.NullLocator())


def render_figure(caption: str, *images: Html) -> Html:
    """Render `images` as a row of panels above `caption`."""
    return render_tag("figure", render_tag("div", *images, class_="panels"), render_tag("figcaption", caption))
