"""Findings about many nodes, in one line for each cause."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from rich.console import Console

from webnn_py.adaptation.changes import some_of
from webnn_py.evaluation.refusals import Refusal, general_reason
from webnn_py.reports.terminal import plain, print_line


def print_names(console: Console, names: Sequence[str]) -> None:
    console.print(plain(f"  {some_of(names)}"), soft_wrap=True)


def print_refusals(console: Console, heading: str, style: str, found: Iterable[Refusal]) -> None:
    causes = defaultdict(list)
    for refusal in found:
        reason = general_reason(refusal.reason, refusal.label, refusal.operator)
        causes[f"{refusal.operator}: {reason}"].append(refusal.label or f"#{refusal.index}")
    for cause, names in sorted(causes.items(), key=lambda group: -len(group[1])):
        print_line(console, heading, style, f"{cause} ({len(names)})")
        print_names(console, names)
