"""Findings about many nodes, in one line for each cause."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from rich.console import Console

from webnn_py.adaptation.checking import Refusal
from webnn_py.reports.terminal import plain, print_line

_MAX_NAMES = 3


def print_names(console: Console, names: Sequence[str]) -> None:
    more = f", and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    console.print(plain(f"  {', '.join(names[:_MAX_NAMES])}{more}"), soft_wrap=True)


def print_refusals(console: Console, heading: str, style: str, found: Iterable[Refusal]) -> None:
    causes = defaultdict(list)
    for refusal in found:
        # An engine's words may name the node, which would make each a cause of its own.
        reason = (
            refusal.reason.replace(f"[{refusal.label}]", "") if refusal.label else refusal.reason
        )
        reason = re.sub(" +(?=[: ])", "", reason).removeprefix(f"{refusal.operator}: ")
        causes[f"{refusal.operator}: {reason}"].append(refusal.label or f"#{refusal.index}")
    for cause, names in sorted(causes.items(), key=lambda group: -len(group[1])):
        print_line(console, heading, style, f"{cause} ({len(names)})")
        print_names(console, names)
