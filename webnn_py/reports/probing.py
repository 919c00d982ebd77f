"""What `probe` found, as tables."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from webnn_py.evaluation.words import error_text
from webnn_py.graph.data_types import WEBNN_TYPES
from webnn_py.operators import OPERATORS
from webnn_py.operators.limits import ANY
from webnn_py.probing import Probed
from webnn_py.reports.terminal import print_line

_FUSIONS = {
    "elementWise": "nothing is rounded between element-wise neighbours",
    "everything": "nothing is rounded between nodes, only at the graph's inputs and outputs",
}
_COLUMNS = "Nodes", "Operands", "Sums", "Results", "Rounds", "Overflow", "Subnormals"


def print_probed(console: Console, probed: Probed) -> None:
    print_line(console, "limits:", "bold", "; ".join(_limits(probed.device.limits.to_dict())))
    table, alike = _table(*_COLUMNS), defaultdict(list)
    for data_type, key, *cells in _rows(probed):
        alike[data_type, *cells].append(key)
    for (data_type, *cells), keys in alike.items():
        table.add_row(f"{data_type}: {', '.join(keys)}", *cells)
    console.print(table)
    for data_type, learnt in probed.by_type.items():
        if words := _FUSIONS.get(learnt.neighbours.fuses):
            print_line(console, "fused:", "bold", f"in {data_type}, {words}")
        if held := learnt.neighbours.before_products:
            words = f"{data_type} that leads to a matrix product or a convolution is held in {held}"
            print_line(console, "stored:", "bold", words)
    table = _table("Check", "Device's error", "Profile's", "Same bits")
    for check in probed.checks:
        errors = map(error_text, (check.device_error, check.profile_error))
        style = "" if check.is_alike else "yellow"
        title = f"{check.data_type}: {check.graph}"
        table.add_row(title, *errors, f"{check.same_bits:.0%}", style=style)
    console.print(table)
    for line in probed.unsettled:
        print_line(console, "unsettled:", "yellow", line)


def _table(first: str, *others: str) -> Table:
    columns = (Column(first, overflow="fold"), *(Column(title, no_wrap=True) for title in others))
    return Table(*columns, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)


def _limits(limits: dict[str, Any]) -> Iterator[str]:
    lacking = [name for name in OPERATORS if not any(r["dataTypes"] for r in limits[name].values())]
    yield f"{len(OPERATORS) - len(lacking)} of {len(OPERATORS)} operators"
    types = [name for name in WEBNN_TYPES if name not in limits["input"]["dataTypes"]]
    yield f"inputs of every type{' but ' * bool(types)}{', '.join(types)}"
    yield f"ranks up to {limits['input']['rankRange']['max']}"


def _rows(probed: Probed) -> Iterator[list[str]]:
    """A setting that the probes left open has a question mark, and one without effect a dash."""
    for data_type, learnt in probed.by_type.items():
        for entry in learnt.entries:
            rule, rest = entry.rounding, "the rest" if len(learnt.entries) > 1 else "all"
            sums = any(OPERATORS[name].sums for name in entry.operators)
            direction = "nearest" if rule.rounding == "nearestEven" else "to zero"
            cells = {
                "operands": rule.operands,
                "accumulator": rule.accumulator if sums else "-",
                "results": rule.results,
                "rounding": "-" if rule.narrowest == "float32" else direction,
                "overflow": rule.overflow,
                "flushSubnormals": "flushed" if rule.flush_subnormals else "kept",
            }
            shown = (text + "?" * (key in entry.open) for key, text in cells.items())
            yield [data_type, rest if entry.key == ANY else entry.key, *shown]
