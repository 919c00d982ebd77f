"""The terminal tables of `run --profile`."""

from collections import defaultdict
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from webnn_py.evaluation.timing import Timing
from webnn_py.reports.terminal import plain

SLOWEST_NODES = 15


def print_timings(console: Console, timings: Sequence[Timing]) -> None:
    total = sum(timing.seconds for timing in timings)

    def table(*columns: Column | str) -> Table:
        costs = Column("ms", justify="right"), Column("Share", justify="right")
        return Table(*columns, *costs, box=box.SIMPLE_HEAD)

    def cost(seconds: float) -> tuple[str, str]:
        return f"{seconds * 1e3:.3f}", f"{seconds / (total or 1):.0%}"

    times = defaultdict(list)
    for timing in timings:
        times[timing.operator].append(timing.seconds)
    operators = table("Operator", Column("Nodes", justify="right"))
    for operator, seconds in sorted(times.items(), key=lambda group: -sum(group[1])):
        operators.add_row(operator, str(len(seconds)), *cost(sum(seconds)))
    operators.add_row("all", str(len(timings)), *cost(total), style="bold")

    nodes = table(Column("Slowest nodes", overflow="fold"), "Operator", "Output")
    for timing in sorted(timings, key=lambda timing: -timing.seconds)[:SLOWEST_NODES]:
        name = plain(timing.label or f"#{timing.place}")
        nodes.add_row(name, timing.operator, plain(timing.output), *cost(timing.seconds))
    console.print(operators, nodes)
