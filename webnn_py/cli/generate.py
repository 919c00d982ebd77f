"""`webnn-py generate`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from webnn_py.cli.output import progress, stdout
from webnn_py.errors import ValidationError
from webnn_py.files import atomic_write, reserve, suggestion
from webnn_py.generation.drafts import main_slot
from webnn_py.generation.tables import fill_table, generate_case
from webnn_py.generation.writing import render_json, render_script
from webnn_py.graph.data_types import WEBNN_TYPES
from webnn_py.graph.descriptors import MAX_RANK
from webnn_py.graph.names import snake_case
from webnn_py.operators import OPERATORS
from webnn_py.operators.arguments import to_choice
from webnn_py.reports.terminal import print_line

MAX_CASES = 100_000


def generate_table(
    operators: Annotated[
        list[str] | None,
        typer.Argument(metavar="[OPERATOR]...", show_default="all", help="Such as conv2d."),
    ] = None,
    types: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="TYPE", show_default="all", help="May be repeated."),
    ] = None,
    count: Annotated[int, typer.Option(min=1, help="Cases for each operator and type.")] = 5,
    seed: Annotated[int, typer.Option(help="The same seed gives the same cases.")] = 0,
    max_rank: Annotated[int, typer.Option(min=4, max=MAX_RANK, help="The largest rank.")] = 5,
    rich: Annotated[
        bool, typer.Option("--rich", help="Draw chains, special values and odd sizes too.")
    ] = False,
    fill: Annotated[
        Path | None,
        typer.Option(metavar="TABLE.json", help="Fill in this table's expected outputs instead."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, help="F.json, or F.https.any.js for WPT."),
    ] = None,
) -> None:
    """Write a table of random cases, with expected values from the reference device."""
    if fill and (operators or types):
        raise ValidationError("--fill takes its operators and types from the table")
    if fill and rich:
        raise ValidationError("--fill draws no cases, so it does not go with --rich")
    reserve(output)
    table: dict[str, Any] = fill_table(fill) if fill else {"tests": []}
    pairs = [] if fill else _pairs(operators or [], types or [])
    if len(pairs) * count > MAX_CASES:
        raise ValidationError(f"that is {len(pairs) * count} cases; the limit is {MAX_CASES}")
    with progress(len(pairs), "generating") as advance:
        for pair in pairs:
            for number in range(1, count + 1):
                table["tests"].append(generate_case(*pair, seed, number, max_rank, rich))
            advance()
    if output is None:
        sys.stdout.write(render_json(table))
        return
    text = render_script(table) if output.suffix.lower() == ".js" else render_json(table)
    with atomic_write(output) as file:
        file.write(text.encode())
    print_line(stdout, "wrote", "green", f"{len(table['tests'])} cases to {output}")


def _pairs(names: list[str], types: list[str]) -> list[tuple[str, str]]:
    wanted = [to_choice("--type", name, WEBNN_TYPES) for name in types] or WEBNN_TYPES
    pairs = []
    for operator in dict.fromkeys(map(operator_named, names or OPERATORS)):
        taken = main_slot(operator).offered_types()
        if names and set(taken).isdisjoint(wanted):
            raise ValidationError(f"{operator} takes {', '.join(taken)}, and no {', '.join(types)}")
        pairs += [(operator, data_type) for data_type in taken if data_type in wanted]
    return pairs


def operator_named(name: str) -> str:
    """From the specification's spelling or Python's."""
    for operator in OPERATORS:
        if name in (operator, snake_case(operator)):
            return operator
    raise ValidationError(f"there is no operator {name!r}{suggestion(name, OPERATORS)}")
