"""Runs, comparisons and findings as HTML pages that need no other file and no network."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from webnn_py.conformance.cases import Result, Run, count_statuses
from webnn_py.errors import printable
from webnn_py.evaluation.ranges import HEADROOM
from webnn_py.evaluation.words import error_text, narrowing_text
from webnn_py.files import short_names
from webnn_py.generation.fuzzing.folder import Folder, gravest_first
from webnn_py.reports import advice, comparison, outputs
from webnn_py.reports.plots import Axes, Picture, magnitude
from webnn_py.reports.runs import counted_notes, grouped_problems

Record = Mapping[str, Any]

_COUNTS = ("infinities", "nans", "saturated", "flushed")
_SEVERAL_OPERATORS = "(several operators)"


def render_run(run: Run) -> bytes:
    """The matrix of files by devices, what did not pass, and each operator's use of tolerance."""
    return _render(
        "run.html",
        run=run,
        files=short_names(result.file for result in run.results),
        groups=run.by_file_and_device(),
        count_statuses=count_statuses,
        problems=grouped_problems(run),
        notes=counted_notes(run),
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
        words=comparison,
        advice=advice,
        outputs=outputs,
        error_text=error_text,
        narrowing_text=narrowing_text,
        Axes=Axes,
        Picture=Picture,
        headroom=HEADROOM,
        first_shown=_first_shown,
        node_rows=_node_rows,
    )


def render_findings(
    folder: Folder,
    summary: str,
    description: str,
    seed: int,
    lacking: Sequence[str],
    narrowing: str = "",
) -> bytes:
    """What a run of the fuzzer found, and what became of the earlier findings."""
    return _render(
        "findings.html",
        folder=folder,
        groups={"New": gravest_first(folder.new), "Known": gravest_first(folder.old)},
        summary=summary,
        description=description,
        seed=seed,
        lacking=lacking,
        narrowing=narrowing,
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
    environment.filters["sentence"] = lambda text: f"{text[:1].upper()}{text[1:]}."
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


def _first_shown(report: Record) -> str:
    """The device for the table of nodes: one that ran, and if possible one that fails."""
    ran = {name: device for name, device in report["devices"].items() if device["nodes"]}
    return str(min(ran, key=lambda name: ran[name]["verdict"] == "pass"))


def _node_rows(device: Record) -> list[list[Any]]:
    """The cells of the node table, in the order of its headings in comparison.html."""
    return [
        [
            node["index"],
            printable(node["label"]),
            node["operator"],
            f"{node['data_type']} {list(node['shape'])}",
            printable(f"{node['device']}, {node['precision']}"),
            node["accumulated"]["relative"],
            node["isolated"]["relative"],
            magnitude(node),
            magnitude(node) / node["limits"][1] if node["limits"] else 0,
            *(max(node["accumulated"][count], node["isolated"][count]) for count in _COUNTS),
            node["cause"] or "",
            printable(node["reason"] or ""),
        ]
        for node in device["nodes"]
    ]
