"""Arrange an executed notebook as a page of the book."""

import shlex
from collections.abc import Mapping
from pathlib import PurePosixPath
from urllib.parse import quote

import nbformat
from nbformat import NotebookNode

from cnnrepro.publishing.chapter_batch import list_code_cells
from cnnrepro.report.rendering.markup import join_html, render_tag

ACTIONS_TEMPLATE = """````{{container}} chapter-actions
```{{raw}} html
{links}
```
```bash
{command}
```
````"""


def arrange_chapter(notebook: NotebookNode, page: str, run_argument: str, launch_urls: Mapping[str, str]) -> None:
    """Collapse the code of the executed `notebook`, and insert its download and rerun command after its first output.

    The code up to that output moves below them, so that nothing stands between the title and the conclusion. A cell
    that displays only an empty fragment, as an unmet verdict guard does, is removed.

    Args:
        notebook: The notebook, which is changed in place.
        page: Its page name.
        run_argument: The name of its paper for `cnnrepro run`.
        launch_urls: The URLs that open the notebook, keyed by the name of the service.
    """
    notebook.cells = [cell for cell in notebook.cells if not _displays_empty_fragment(cell)]
    code_cells = list_code_cells(notebook)
    opening_count = next((index + 1 for index, cell in enumerate(code_cells) if _list_visible_outputs(cell)), 0)
    opening_cells = code_cells[:opening_count]
    for index, cell in enumerate(code_cells):
        tag = "hide-input" if index >= opening_count else "remove-input" if cell.outputs else "remove-cell"
        cell.metadata.tags = sorted({*cell.metadata.get("tags", ()), tag})

    new_cells = [nbformat.v4.new_markdown_cell(_format_actions(page, run_argument, launch_urls))]
    if opening_cells:
        opening_code = "\n\n".join(cell.source for cell in opening_cells)
        new_cells.append(nbformat.v4.new_code_cell(opening_code, metadata={"tags": ["hide-input"]}))
    index = notebook.cells.index(opening_cells[-1]) + 1 if opening_cells else 1
    notebook.cells[index:index] = new_cells


def _list_visible_outputs(cell: NotebookNode) -> list[NotebookNode]:
    """Return the outputs of `cell` that the book shows, which excludes standard error."""
    return [output for output in cell.get("outputs", ()) if output.get("name") != "stderr"]


def _displays_empty_fragment(cell: NotebookNode) -> bool:
    outputs = _list_visible_outputs(cell)
    return len(outputs) == 1 and outputs[0].get("data", {}).get("text/html") == join_html()._repr_html_()


def _format_actions(page: str, run_argument: str, launch_urls: Mapping[str, str]) -> str:
    """Return the MyST source of the download link, the launch links and the command that reruns the paper on a GPU."""
    download_link = render_tag(
        "a", "Download the notebook", href=quote(f"{PurePosixPath(page).name}.ipynb"), download=""
    )
    launch_links = (
        join_html(" · ", render_tag("a", f"Open in {service}", href=url)) for service, url in launch_urls.items()
    )
    links = render_tag("p", download_link, *launch_links, " · Rerun this paper on a GPU:")
    command = shlex.join(["cnnrepro", "run", run_argument, "--profile", "full", "--device", "cuda"])
    return ACTIONS_TEMPLATE.format(links=links.markup, command=command)
