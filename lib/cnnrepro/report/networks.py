"""Network diagrams from stored layer traces, and source listings. Neither imports torch."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

from cnnrepro.errors import validate_choice
from cnnrepro.parsing.source_files import read_user_text
from cnnrepro.report.chapter import Chapter, MissingResultsError, handle_missing_results
from cnnrepro.report.rendering import theme
from cnnrepro.report.rendering.markup import Html, join_html, render_details, render_subtext, render_tag

PACKAGE_DIRECTORY = Path(__file__).parents[1]
PRIMARY_LAYER_LABELS = {
    "Input": "input",
    "Conv2d": "conv",
    "MaxPool2d": "max pool",
    "AvgPool2d": "mean pool",
    "AdaptiveMaxPool2d": "adaptive max pool",
    "AdaptiveAvgPool2d": "adaptive mean pool",
    "Linear": "dense",
    "Add": "add",
}
SECONDARY_LAYER_LABELS = {"BatchNorm1d": "norm", "BatchNorm2d": "norm", "Dropout": "dropout"}
HIDDEN_LAYER_KINDS = {"ZeroPad2d", "Flatten"}


@dataclass(frozen=True)
class Layer:
    """One traced layer. The field names are the array names in the stored figure data "layers"."""

    network: str
    name: str
    kind: str
    description: str
    shape: str
    parameters: int
    branch: str = ""  # "residual" or "shortcut" inside a residual block; stored data may lack this array

    @property
    def branch_id(self) -> str | None:
        """The index in the model's `towers` of the parallel branch that contains this layer, or None."""
        match = re.search(r"\.towers\.(\d+)\.", self.name)
        return match[1] if match else None


@handle_missing_results
def diagram(chapter: Chapter, *arms: str) -> Html:
    """Render a layer diagram for each of `arms`, or for every distinct network if none is given.

    A network that several arms share is stored under the name of the first.
    """
    arrays = chapter.get_figure_data("layers").arrays
    columns = (arrays[name].tolist() for name in Layer.__dataclass_fields__ if name in arrays)
    layers = [Layer(*row) for row in zip(*columns, strict=True)]
    networks = {name: list(rows) for name, rows in groupby(layers, lambda layer: layer.network)}
    diagrams = [
        _render_network(chapter.get_arm_title(arm), networks[arm]) for arm in arms or networks if arm in networks
    ]
    if not diagrams:
        raise MissingResultsError(f"diagram of {' or '.join(arms)}")
    caption = "The layers as traced from the PyTorch modules, from the input down, each with its output shape."
    return theme.render_figure(caption, *diagrams)


def _render_network(title: str, layers: Sequence[Layer]) -> Html:
    """Render one network from the input down. Consecutive identical residual blocks are drawn once, with a count."""
    parts = []
    for segment_html, repeats in groupby(map(_render_segment, _split_at_residual_blocks(layers))):
        count = len(list(repeats))
        label = render_subtext(f"{count} blocks like this")
        parts.append(render_tag("div", label, segment_html, class_="repeated") if count > 1 else segment_html)
    size = render_subtext(f"{sum(layer.parameters for layer in layers):,} parameters")
    return render_tag("div", render_tag("strong", title), size, *parts, class_="network")


def _split_at_residual_blocks(layers: Sequence[Layer]) -> list[list[Layer]]:
    """Split `layers` into residual blocks, each with its addition and activation, and the segments between them."""
    segments: list[list[Layer]] = []
    for index, layer in enumerate(layers):
        follows_branch = index > 0 and bool(layers[index - 1].branch)
        is_after_block = index > 0 and bool(segments[-1][0].branch) and layer.kind in PRIMARY_LAYER_LABELS
        if not segments or (not follows_branch and (layer.branch or is_after_block)):
            segments.append([])
        segments[-1].append(layer)
    return segments


def _render_segment(layers: Sequence[Layer]) -> Html:
    """Render one segment from `_split_at_residual_blocks`, with parallel branches side by side."""
    parts = []
    if layers[0].branch:
        residual, shortcut = (
            [*_render_blocks([layer for layer in layers if layer.branch == branch])]
            for branch in ("residual", "shortcut")
        )
        shortcut_label = render_tag("li", "shortcut", class_="shortcut")
        columns = render_tag("ol", *residual), render_tag("ol", shortcut_label, *shortcut)
        parts.append(render_tag("div", *columns, class_="residual"))
    remaining_layers = (layer for layer in layers if not layer.branch)
    for is_branched, group in groupby(remaining_layers, lambda layer: layer.branch_id is not None):
        stacks = [
            render_tag("ol", *_render_blocks(list(rows))) for _, rows in groupby(group, lambda layer: layer.branch_id)
        ]
        parts += [render_tag("div", *stacks, class_="towers")] if is_branched else stacks
    return join_html(*parts)


def _render_blocks(layers: Sequence[Layer]) -> Iterator[Html]:
    """Yield a list item for each layer in `PRIMARY_LAYER_LABELS`, annotated with the other layers that follow it."""
    blocks: list[list[Layer]] = []
    for layer in layers:
        if layer.kind in PRIMARY_LAYER_LABELS or not blocks:
            blocks.append([])
        blocks[-1].append(layer)
    for block in blocks:
        visible_layers = [layer for layer in block if layer.kind not in HIDDEN_LAYER_KINDS]
        if visible_layers:
            primary, *secondary_layers = visible_layers
            name = PRIMARY_LAYER_LABELS.get(primary.kind) or SECONDARY_LAYER_LABELS.get(primary.kind, primary.kind)
            shared_suffix = ", shared" if primary.kind == "Conv2d" and not primary.parameters else ""
            secondary_labels = [
                f"{SECONDARY_LAYER_LABELS.get(layer.kind, layer.kind)} {layer.description}".strip()
                for layer in secondary_layers
            ]
            subtext = render_subtext(f"{', '.join(secondary_labels)} → {visible_layers[-1].shape}")
            yield render_tag(
                "li", render_tag("b", name), f" {primary.description}{shared_suffix} ", subtext, class_=name.split()[-1]
            )


def code(file: str | Path, *names: str) -> Html:
    """Render top-level definitions from a Python file as collapsed, highlighted source code.

    Args:
        file: A path relative to the `cnnrepro` package, such as "models/elm.py", or an absolute path.
        names: The functions, classes or variables to show. Defaults to the whole file.
    """
    text = read_user_text(PACKAGE_DIRECTORY / file)
    lines, definitions = text.splitlines(), {}
    for node in ast.parse(text).body:
        first_line = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        name = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else getattr(node, "name", "")
        definitions[name] = "\n".join(lines[first_line - 1 : node.end_lineno])
    for name in names:
        validate_choice(f"definition in {file}", name, filter(None, definitions))
    source = "\n\n\n".join(definitions[name] for name in names) or text
    summary = f"The code: {', '.join(names)}{' in ' if names else ''}{Path(file).name}"
    return render_details(summary, Html(highlight(source, PythonLexer(), HtmlFormatter())))
