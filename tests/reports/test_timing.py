"""The tables of `run --profile`, from made-up timings."""

import io

from rich.console import Console

from webnn_py.evaluation.timing import Timing
from webnn_py.reports.timing import print_timings


def test_the_slowest_come_first_with_their_shares():
    console = Console(file=io.StringIO(), width=100, color_system=None)
    nodes = [("", "exp", 0.001), ("b", "add", 0.006), ("c", "exp", 0.003)]
    timings = [Timing(n, label, name, "y", time) for n, (label, name, time) in enumerate(nodes)]
    print_timings(console, timings)
    assert [line.split() for line in console.file.getvalue().splitlines() if "%" in line] == [
        ["add", "1", "6.000", "60%"],
        ["exp", "2", "4.000", "40%"],
        ["all", "3", "10.000", "100%"],
        ["b", "add", "y", "6.000", "60%"],
        ["c", "exp", "y", "3.000", "30%"],
        ["#0", "exp", "y", "1.000", "10%"],
    ]
