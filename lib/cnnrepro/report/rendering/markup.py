"""HTML construction for notebook cells and book pages. Plain strings are escaped; only `Html` is inserted verbatim."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

from cnnrepro.errors import validate_choice
from cnnrepro.report.rendering import inline_images


@dataclass(frozen=True)
class Html:
    """A trusted HTML fragment, which Jupyter displays inside a `div.study` that MathJax ignores."""

    markup: str = field(repr=False)

    def _repr_html_(self) -> str:
        return f'<div class="study tex2jax_ignore mathjax_ignore">{self.markup}</div>'

    def _repr_mimebundle_(self, **_options: Any) -> tuple[dict[str, str], dict[str, Any]]:
        """Return the MIME data and metadata of the fragment's images, for viewers that do not render HTML."""
        return inline_images.build_mime_bundle(self.markup)


Content = Html | str


@dataclass(frozen=True)
class TableCell:
    """A cell of a filterable table that sorts or filters by something other than its text.

    Attributes:
        content: What the cell displays.
        sort_key: The value to sort by. Cells whose key is "" come last in both directions.
        filter_values: The options of the column's filter that select this row.
    """

    content: Content
    sort_key: float | str | None = None
    filter_values: Sequence[str] | None = None


def join_html(*parts: Content) -> Html:
    """Concatenate `parts`, escaping plain strings. With no arguments, return an empty fragment."""
    return Html("".join(part.markup if isinstance(part, Html) else escape(part) for part in parts))


def render_tag(name: str, *children: Content, **attributes: str) -> Html:
    """Render the element `name`. The keyword `class_` becomes `class`, and `data_label` becomes `data-label`."""
    attribute_text = "".join(
        f' {key.strip("_").replace("_", "-")}="{escape(value)}"' for key, value in attributes.items()
    )
    closing_tag = "" if name in {"img", "source"} else f"</{name}>"
    return Html(f"<{name}{attribute_text}>{join_html(*children).markup}{closing_tag}")


def render_note(*children: Content) -> Html:
    """Render a paragraph in a smaller font."""
    return render_tag("p", *children, class_="aside")


def render_subtext(*children: Content) -> Html:
    """Render a line of secondary text under the preceding content."""
    return render_tag("span", *children, class_="lesser")


def render_details(summary: Content, *children: Content) -> Html:
    """Render a collapsed `<details>` element labelled `summary`."""
    return render_tag("details", render_tag("summary", summary), *children)


def render_table(
    header: Sequence[str],
    rows: Iterable[Sequence[Content | TableCell]],
    caption: str = "",
    *,
    has_text_columns: bool = False,
    is_filterable: bool = False,
    filter_columns: Collection[str] = (),
) -> Html:
    """Render a captioned table. In a container too narrow for its columns, each row stacks with the column labels.

    Args:
        header: The column labels.
        rows: The cells of each row.
        caption: The text under the table.
        has_text_columns: If false, all columns but the first are styled as numbers.
        is_filterable: Whether the book's script adds a text filter, and sorting by any column.
        filter_columns: The labels of the columns that also get a drop-down filter. Any label implies `is_filterable`.
    """
    for label in filter_columns:
        validate_choice("filter column", label, header)

    def render_header_cell(label: str) -> Html:
        return render_tag("th", label, scope="col", **({"data_filter": ""} if label in filter_columns else {}))

    def render_row(row: Sequence[Content | TableCell]) -> Html:
        return render_tag("tr", *(_render_cell(label, cell) for label, cell in zip(header, row, strict=True)))

    table = render_tag(
        "table",
        render_tag("thead", render_tag("tr", *map(render_header_cell, header))),
        render_tag("tbody", *map(render_row, rows)),
        class_=("wordy" if has_text_columns else "numbers")
        + (" filterable" if is_filterable or filter_columns else ""),
    )
    return render_tag(
        "figure", render_table_frame(table, len(header)), render_tag("figcaption", caption) if caption else ""
    )


def render_table_frame(table: Html, column_count: int) -> Html:
    """Render the container whose width decides whether `table` stacks. Its cells need `data-label` attributes."""
    return render_tag("div", table, class_="frame", style=f"--column-count: {column_count}")


def _render_cell(label: str, cell: Content | TableCell) -> Html:
    """Render `cell` as a `<td>` of the column `label`."""
    cell = cell if isinstance(cell, TableCell) else TableCell(cell)
    attributes = {"data_label": label}
    if cell.sort_key is not None:
        attributes["data_sort"] = str(cell.sort_key)
    if cell.filter_values is not None:
        attributes["data_filter_values"] = json.dumps(list(cell.filter_values))
    return render_tag("td", cell.content, **attributes)
