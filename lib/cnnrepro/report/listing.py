"""The tables of `cnnrepro list`: papers, arms, claims and settings."""

import ast
import inspect
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, get_args, get_origin

from rich.console import RenderableType

from cnnrepro.data.catalogue import DATASETS
from cnnrepro.papers.declaration import Arm, Paper
from cnnrepro.parsing.values import format_value
from cnnrepro.recipe import MODEL_PREFIX, Recipe
from cnnrepro.report.terminal import build_text_table

ROLE_NAMES = {"main": "main", "reading": "variant", "control": "control"}


def build_overview(papers: Sequence[Paper]) -> list[RenderableType]:
    """Return a table of `papers` with their main arms, and one of every setting with its default and its meaning."""
    paper_rows = (
        (paper.name, paper.summary or paper.title, ", ".join(arm.name for arm in paper.main_arms)) for paper in papers
    )
    descriptions = _read_field_descriptions()
    setting_rows = (
        (f"{MODEL_PREFIX}NAME" if name == "model_options" else name, _format_default(name), descriptions.get(name, ""))
        for name in Recipe.model_fields
    )
    return [
        build_text_table(("paper", "summary", "main arms"), paper_rows),
        "",
        build_text_table(("setting", "default", "meaning"), setting_rows),
        "",
        "`cnnrepro list PAPER` shows a paper's arms, claims and settings. `run --set KEY=VALUE` changes a setting.",
    ]


def build_paper_listing(paper: Paper) -> list[RenderableType]:
    """Return tables of the arms and the claims of `paper`, and of the values that its main arms declare."""
    arm_rows = ((arm.name, ROLE_NAMES[arm.role], f"{arm.cpu_seeds}/{arm.full_seeds}", arm.title) for arm in paper.arms)
    setting_names = dict.fromkeys(name for arm in paper.main_arms for name in arm.settings)
    setting_rows = ((name, _format_default(name), _format_arm_values(paper.main_arms, name)) for name in setting_names)
    return [
        build_text_table(("arm", "role", "cpu/full seeds", "title"), arm_rows),
        "",
        build_text_table(("claim", "statement"), ((claim.id, claim.statement) for claim in paper.claims)),
        "",
        build_text_table(("setting", "default", "value in the main arms"), setting_rows),
        "",
        "What is not listed has its default. `cnnrepro list PAPER ARM` shows one arm's values and their sources.",
    ]


def build_arm_listing(arm: Arm) -> list[RenderableType]:
    """Return a table of the settings that `arm` declares, each with its value, default and source."""
    rows = (
        (name, _format_arm_value(arm, name), _format_default(name), f"{setting.source}: {setting.note}")
        for name, setting in arm.settings.items()
    )
    return [build_text_table(("setting", "value", "default", "source"), rows)]


def _format_default(name: str) -> str:
    """Return the default of the setting `name`, or "" if it is required or the model's constructor supplies it."""
    field = Recipe.model_fields.get(name)
    return "" if field is None or field.is_required() or name == "model_options" else format_value(field.default)


def _format_arm_value(arm: Arm, name: str) -> str:
    """Return the value of the setting `name` in `arm`, for each profile if they differ."""
    cpu_value, full_value = (format_value(arm.settings[name].get_value(profile)) for profile in ("cpu", "full"))
    return cpu_value if cpu_value == full_value else f"{cpu_value} at cpu, {full_value} at full"


def _format_arm_values(arms: Sequence[Arm], name: str) -> str:
    """Return the value of the setting `name` if all `arms` share it, or else a line for each value with its arms."""
    arms_by_value = defaultdict(list)
    for arm in arms:
        if name in arm.settings:
            arms_by_value[_format_arm_value(arm, name)].append(arm.name)
    if [len(arms)] == [len(names) for names in arms_by_value.values()]:
        return next(iter(arms_by_value))
    return "\n".join(f"{value} ({', '.join(names)})" for value, names in arms_by_value.items())


def _read_field_descriptions() -> dict[str, str]:
    """Return the first paragraph of the docstring of each field of `Recipe`, with the values of an enumerated one."""
    (definition,) = ast.parse(inspect.getsource(Recipe)).body
    descriptions = {}
    for nodes in pairwise(ast.iter_child_nodes(definition)):
        match nodes:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(docstring))):
                descriptions[name] = " ".join(docstring.partition("\n\n")[0].split())
    descriptions["dataset"] = f"{descriptions['dataset']} Built in: {', '.join(DATASETS)}."
    for name, field in Recipe.model_fields.items():
        if get_origin(field.annotation) is Literal:
            values = ", ".join(map(format_value, get_args(field.annotation)))
            descriptions[name] = f"{descriptions.get(name, '')} Values: {values}."
    return descriptions
