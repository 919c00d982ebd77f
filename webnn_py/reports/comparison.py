"""Comparisons on the terminal."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from webnn_py.reports.terminal import plain, print_line

_MAX_WARNINGS = 10


def node_name(node: Mapping[str, Any]) -> str:
    return (
        f"{node['operator']} [{node['label']}]"
        if node["label"]
        else f"{node['operator']} #{node['index']}"
    )


def print_comparisons(reports: Mapping[str, dict[str, Any]], console: Console) -> None:
    """One table for all the reports, then what needs attention in each."""
    numbers = ("Output error", "Worst node (ULP)", "Fell back", "Diverged")
    columns = (Column(heading, justify="right") for heading in numbers)
    table = Table(Column("Device", overflow="fold"), *columns, box=box.SIMPLE_HEAD)
    first = next(iter(reports.values()))
    for name in first["devices"]:
        runs = [report["devices"][name] for report in reports.values()]
        outputs = [output for run in runs for output in run["outputs"].values()]
        nodes = [node for run in runs for node in run["nodes"]]
        is_broken = any(output["infinities"] or output["nans"] for output in outputs)
        diverged = sum(bool(run["first_divergence"]) for run in runs)
        verdict = f"{diverged}/{len(runs)}" if len(runs) > 1 else "yes" if diverged else "no"
        table.add_row(
            plain(name),
            "not finite" if is_broken else f"{max(output['relative'] for output in outputs):.2g}",
            str(max(node["isolated"]["ulp"] for node in nodes)),
            f"{sum(bool(node['reason']) for node in nodes)}/{len(nodes)}",
            plain(verdict, "red" if diverged else "green"),
        )
    console.print(table)
    for title, report in reports.items():
        _print_findings(report, f"{title}: " if len(reports) > 1 else "", console)
    for name in first["devices"]:
        nodes = [node for report in reports.values() for node in report["devices"][name]["nodes"]]
        if counts := Counter(node["operator"] for node in nodes if node["reason"]):
            print_line(console, "fell back:", "cyan", f"{name}: {_most_common(counts)}")
    ran = [device["description"] for device in first["devices"].values()]
    print_line(console, "ran:", "dim", f"{'; '.join(ran)}; against {first['baseline_description']}")


def _most_common(counts: Counter[str]) -> str:
    listed = ", ".join(f"{count} {operator}" for operator, count in counts.most_common(8))
    return listed + (f", and {len(counts) - 8} more operators" if len(counts) > 8 else "")


def _print_findings(report: dict[str, Any], prefix: str, console: Console) -> None:
    if names := report["random_inputs"]:
        print_line(console, "note:", "cyan", f"{prefix}seeded random values for {', '.join(names)}")
    for warning in report["warnings"][:_MAX_WARNINGS]:
        print_line(
            console, "warning:", "yellow", f"{prefix}{node_name(warning)}: {warning['message']}"
        )
    if (more := len(report["warnings"]) - _MAX_WARNINGS) > 0:
        print_line(console, "warning:", "yellow", f"{prefix}{more} more are in the JSON report")
    for name, device in report["devices"].items():
        if first := device["first_divergence"]:
            text = f"{prefix}{name} at {node_name(first)}: {first['message']}"
            print_line(console, "DIVERGES", "red", text)
        if suggestion := device.get("suggestion"):
            print_line(console, "suggestion:", "green", f"{prefix}{name}: {suggestion['message']}")
            if suggestion["profile"]:
                console.print(plain(json.dumps(suggestion["profile"])), soft_wrap=True)
