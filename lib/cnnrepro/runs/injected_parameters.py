"""Find the parameters that papermill injected into the running notebook, so that none is ignored or misread."""

import ast
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from cnnrepro.runs.papermill_command import read_papermill_parameters
from cnnrepro.runs.parameters import PARAMETER_NAMES, remove_unset_parameters, validate_parameter_name

INJECTED_CELL_HEADER = "# Parameters\n"
DIRECTORY_PARAMETERS = ("data_dir", "results_dir")


def resolve_parameters(arguments: Mapping[str, Any], cells: Sequence[str]) -> dict[str, Any]:
    """Return the `arguments` that are set, updated with the injected parameters that the notebook does not pass on.

    Args:
        arguments: The parameters that the notebook passes on.
        cells: The source of each cell that the kernel has executed, or nothing outside a kernel.

    Raises:
        StudyError: If papermill injected an unknown parameter, for which it only warns, or misread a value.
    """
    written_values = read_papermill_parameters() if cells else {}
    index, injected_values = _find_injected_cell(cells)
    declared_names = _list_names(cells[:index], ast.Store)
    read_names, constant_names = _list_names(cells[index + 1 :], ast.Load), _list_constants(cells[index + 1 :])
    resolved_arguments = dict(arguments)
    for name, value in injected_values.items():
        if name not in PARAMETER_NAMES:
            # Otherwise the cell may be the notebook's own, which can start with the same comment.
            is_injected = name in written_values or not declared_names.isdisjoint(PARAMETER_NAMES)
            if is_injected and name not in declared_names | read_names:
                validate_parameter_name(name)
        elif name not in read_names or name in constant_names - declared_names:
            resolved_arguments[name] = value
        if name in DIRECTORY_PARAMETERS and name in written_values and resolved_arguments.get(name) == value:
            resolved_arguments[name] = written_values[name]  # papermill makes `1.10` the number 1.1
    return remove_unset_parameters(resolved_arguments)


def _find_injected_cell(cells: Sequence[str]) -> tuple[int, dict[str, Any]]:
    """Return the index and the values of the last cell in papermill's format, or `len(cells)` and no values."""
    for index in reversed(range(len(cells))):
        if cells[index].startswith(INJECTED_CELL_HEADER):
            statements = _parse_cell(cells[index]).body
            values = dict(filter(None, map(_parse_constant_assignment, statements)))
            if values and len(values) == len(statements):
                return index, values
    return len(cells), {}


def _parse_cell(cell: str) -> ast.Module:
    """Return the syntax tree of `cell`, which is empty if the cell is invalid."""
    try:
        return ast.parse(cell)
    except SyntaxError:
        return ast.parse("")


def _parse_constant_assignment(statement: ast.stmt) -> tuple[str, Any] | None:
    """Return the name and the value that `statement` assigns, or None unless it assigns a literal to one name."""
    match statement:
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=value)
            | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
        ):
            with suppress(ValueError, TypeError):
                return name, ast.literal_eval(value)
    return None


def _list_constants(cells: Sequence[str]) -> set[str]:
    """Return the names to which a top-level statement of `cells` assigns a literal."""
    statements = (statement for cell in cells for statement in _parse_cell(cell).body)
    return {name for name, _ in filter(None, map(_parse_constant_assignment, statements))}


def _list_names(cells: Sequence[str], context: type[ast.expr_context]) -> set[str]:
    """Return the variables that `cells` assign, if `context` is `ast.Store`, or read, if it is `ast.Load`."""
    nodes = (node for cell in cells for node in ast.walk(_parse_cell(cell)))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, context)}
