"""The route through onnxruntime-web, on the terminal."""

from typing import TYPE_CHECKING

from rich.console import Console

from webnn_py.evaluation.criterion import Criterion
from webnn_py.evaluation.words import error_text
from webnn_py.reports.refusals import print_names
from webnn_py.reports.terminal import print_line

if TYPE_CHECKING:
    from webnn_py.adaptation.route import Route


def print_route(route: "Route", criterion: Criterion, device: str, console: Console) -> None:
    for operator, names in route.left.items():
        print_line(console, "WebAssembly:", "yellow", f"{operator} ({len(names):,})")
        print_names(console, names)
    if route.failure:
        print_line(console, "FAIL", "red", f"onnxruntime-web cannot run it: {route.failure}")
    else:
        left, count = sum(map(len, route.left.values())), route.partitions
        text = f"{route.on_webnn:,} on WebNN in {count:,} partition{'s' * (count != 1)}"
        print_line(console, "nodes:", "cyan", f"{text}, and {left:,} left to WebAssembly")
    if route.error is not None:
        bound = f"{'past' if route.error > criterion.bound else 'within'} {criterion.bound:g}"
        gap = f"their {criterion.title} against reference is {error_text(route.error)}, {bound}"
        if route.error > criterion.bound and not route.differs:
            gap += ", but only because near ties went the other way"
        if route.set_count > 1:
            gap += f"; the worst of {route.set_count:,} sets is {route.worst_set}"
        if route.differs:
            print_line(console, "FAIL", "red", f"the outputs have other values: {gap}")
        else:
            print_line(console, "outputs:", "green", f"they agree: {gap}")
    for node in route.differing:
        print_line(console, "differs:", "red", f"{node} gives other values")
    if route.not_compared:
        cause = " ".join(route.not_compared.split())
        print_line(console, "note:", "cyan", f"the outputs were not compared, because {cause}")
    if route.random_inputs:
        inputs = ", ".join(route.random_inputs)
        print_line(console, "note:", "cyan", f"seeded random values for {inputs}")
    print_line(console, "ran:", "dim", f"onnxruntime-web {route.version} in Node, on {device}")
