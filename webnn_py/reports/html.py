"""Runs and comparisons as HTML pages that need no other file and no network."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from webnn_py.conformance.cases import Result
from webnn_py.conformance.runs import Run, count_statuses
from webnn_py.errors import printable
from webnn_py.reports.comparison import node_name

Record = Mapping[str, Any]

_COUNTS = ("infinities", "nans", "saturated", "flushed")
_SEVERAL_OPERATORS = "(several operators)"
_MAX_TICKS = 6


def render_run(run: Run) -> bytes:
    """The matrix of files by devices, what did not pass, and each operator's use of tolerance."""
    files = list(dict.fromkeys(result.file for result in run.results))
    folders = [os.path.dirname(os.path.abspath(file)) for file in files]
    root = os.path.commonpath(folders or [os.curdir])
    problems = defaultdict(list)
    for result in run.results:
        if (status := result.outcome.status) != "pass":
            problems[status, result.file, result.name, result.outcome.message].append(result.device)
    return _render(
        "run.html",
        run=run,
        files={file: os.path.relpath(file, root) for file in files},
        groups=run.by_file_and_device(),
        count_statuses=count_statuses,
        problems=problems,
        notes=Counter(
            note
            for result in run.on_device(next(iter(run.devices)))
            for note in set(result.outcome.notes)
        ),
        usage=_tolerance_usage(run.results),
    )


def render_comparison(reports: Mapping[str, dict[str, Any]]) -> bytes:
    """`reports` maps the name of each model or case to its comparison."""
    diverged = {
        title: [name for name, device in report["devices"].items() if device["first_divergence"]]
        for title, report in reports.items()
    }
    return _render(
        "comparison.html",
        reports=dict(sorted(reports.items(), key=lambda item: not diverged[item[0]])),
        diverged=diverged,
        node_name=node_name,
        output_error=_output_error,
        is_not_finite=_is_not_finite,
        axes_for=_Axes.for_report,
        node_rows=_node_rows,
    )


def _render(template: str, **values: Any) -> bytes:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("webnn_py.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup, the templates' own output, is a subclass of str and keeps its line breaks.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    return environment.get_template(template).render(values).encode()


class _Usage(NamedTuple):
    share: float
    result: Result


def _tolerance_usage(results: Sequence[Result]) -> dict[str, dict[str, _Usage]]:
    """By operator and device, the case that used most of its tolerance. The tightest come first."""
    usage: dict[str, dict[str, _Usage]] = defaultdict(dict)
    for result in results:
        distance, tolerance = result.outcome.distance, result.outcome.tolerance
        if distance is None or tolerance is None:
            continue
        share = distance / tolerance.value if tolerance.value else math.inf if distance else 0
        row = usage[result.operators[0] if len(result.operators) == 1 else _SEVERAL_OPERATORS]
        if result.device not in row or share > row[result.device].share:
            row[result.device] = _Usage(share, result)
    order = sorted(usage, key=lambda name: (-max(u.share for u in usage[name].values()), name))
    return {name: usage[name] for name in order}


def _is_not_finite(error: Record) -> bool:
    return bool(error["infinities"] or error["nans"])


def _output_error(device: Record) -> str:
    errors = device["outputs"].values()
    if any(map(_is_not_finite, errors)):
        return "not finite"
    return f"{max((error['relative'] for error in errors), default=0):.2g}"


def _node_rows(device: Record) -> list[list[Any]]:
    """The cells of the node table, in the order of its headings in comparison.html."""
    return [
        [
            node["index"],
            printable(node["label"]),
            node["operator"],
            f"{node['data_type']} {list(node['shape'])}",
            printable(f"{node['device']}, {node['precision']}"),
            *(
                node[kind][measure]
                for kind in ("accumulated", "isolated")
                for measure in ("relative", "absolute", "ulp")
            ),
            f"{node['tolerance']['value']:g} {node['tolerance']['metric']}",
            *(max(node["accumulated"][count], node["isolated"][count]) for count in _COUNTS),
            node["cause"] or "",
            printable(node["reason"] or ""),
        ]
        for node in device["nodes"]
    ]


@dataclass(frozen=True)
class _Axes:
    """Nodes across and powers of ten upwards, in the units of a plot's viewBox."""

    node_count: int
    lowest_power: int
    highest_power: int

    left = 66
    right = 530
    top = 40
    bottom = 140
    # What a logarithmic scale cannot hold has a lane of its own.
    not_finite_lane = 24
    zero_lane = 156
    fallback_lane = 172

    @classmethod
    def for_report(cls, report: Record) -> "_Axes":
        """One scale for all devices, so that their plots can be compared."""
        runs = [device["nodes"] for device in report["devices"].values()]
        powers = [
            math.log10(error)
            for nodes in runs
            for node in nodes
            for kind in ("accumulated", "isolated")
            if (error := node[kind]["relative"])
        ]
        lowest = math.floor(min(powers, default=-8))
        highest = max(math.ceil(max(powers, default=0)), lowest + 1)
        return cls(max(map(len, runs), default=0), lowest, highest)

    @property
    def powers(self) -> range:
        step = math.ceil((self.highest_power - self.lowest_power + 1) / _MAX_TICKS)
        return range(self.highest_power, self.lowest_power - 1, -step)

    @property
    def positions(self) -> range:
        steps = (digit * 10**power for power in range(10) for digit in (1, 2, 5))
        step = next(step for step in steps if self.node_count <= 2 * _MAX_TICKS * step)
        return range(0, self.node_count, step)

    def x(self, position: int) -> float:
        return round(self.left + (position + 0.5) / self.node_count * (self.right - self.left), 1)

    def y(self, power: float) -> float:
        height = (power - self.lowest_power) / (self.highest_power - self.lowest_power)
        return round(self.bottom - height * (self.bottom - self.top), 1)

    def points(self, nodes: Sequence[Record], kind: str) -> list[str]:
        return [f"{self.x(i)},{self._level(node[kind])}" for i, node in enumerate(nodes)]

    def _level(self, error: Record) -> float:
        if _is_not_finite(error):
            return self.not_finite_lane
        return self.y(math.log10(error["relative"])) if error["relative"] else self.zero_lane
