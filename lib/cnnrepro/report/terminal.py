"""Build and print tables of literal text for a terminal or a pipe."""

from collections.abc import Iterable, Sequence

from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.table import Column, Table
from rich.text import Text


def build_text_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """Return a borderless table whose cells are never truncated or read as markup."""
    columns = (Column(name, overflow="fold", no_wrap=not index) for index, name in enumerate(header))
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def print_renderables(renderables: Iterable[RenderableType]) -> None:
    """Print `renderables` to stdout at the terminal's width, without the spaces with which rich pads each line."""
    console = Console(markup=False, emoji=False, highlight=False)
    for renderable in renderables:
        for line in console.render_lines(renderable, pad=False):
            length = Text("".join(segment.text for segment in line).rstrip()).cell_len
            console.print(Segments([*Segment.adjust_line_length(line, length), Segment.line()]))
