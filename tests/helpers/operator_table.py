"""`python -m tests.helpers.operator_table` rewrites the tables that end docs/operators.md."""

import inspect
from itertools import groupby
from pathlib import Path

from webnn_py import MLGraphBuilder
from webnn_py.graph.data_types import WEBNN_TYPES
from webnn_py.graph.names import snake_case
from webnn_py.operators import OPERATORS

PAGE = Path(__file__).parents[2] / "docs/operators.md"


def call(name):
    method = inspect.signature(getattr(MLGraphBuilder, snake_case(name)))
    kept = [p for p in method.parameters.values() if p.name not in ("self", "label", "convention")]
    words = [p.name if p.default is p.empty else f"{p.name}={p.default!r}" for p in kept]
    return f"`{snake_case(name)}({', '.join(words)})`"


def types(slot):
    names = slot.offered_types()
    missing = set(WEBNN_TYPES) - set(names)
    if missing == {"int4", "uint4"}:
        return "any but 4-bit"
    return " ".join(name[0] + name.lstrip("floatuin") for name in names) if missing else "any type"


def operands(operator):
    def ranked(slot):
        ranks = "-".join(map(str, sorted({slot.min_rank, slot.max_rank})))
        return f"`{slot.name}`" + ("" if ranks == "0-8" else f" (rank {ranks})")

    groups = {}
    for slot in operator.operands:
        groups.setdefault(slot.same_type_as or slot.name, []).append(slot)
    return "<br>".join(f"{', '.join(map(ranked, g))}: {types(g[0])}" for g in groups.values())


def page(operators):
    lines = [PAGE.read_text(encoding="utf-8").partition("\n### ")[0]]
    for module, family in groupby(operators, lambda operator: operator.__module__):
        lines += [f"### {module.rpartition('.')[2].title()}\n", "| Method | Operands |\n|---|---|"]
        lines += [*sorted(f"| {call(op.name)} | {operands(op)} |" for op in family), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(OPERATORS.values()), encoding="utf-8")
