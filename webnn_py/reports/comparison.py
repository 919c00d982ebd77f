"""Comparisons on the terminal: each device's verdict, then the causes, then what to do next."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rich.console import Console

from webnn_py.evaluation.criterion import error_title
from webnn_py.evaluation.words import error_text
from webnn_py.reports.terminal import plain, print_line

# More than this many lines of one kind would push the verdicts off the screen.
_MAX_LINES = 3
_KEEP_OR_RESCALE = "scale these values to fit, or keep their nodes in float32"
_REPORT_IT = "report this fault to the device's makers, with the node's operands"
_REMEDIES = {
    "overflow": _KEEP_OR_RESCALE,
    "underflow": _KEEP_OR_RESCALE,
    "cancellation": "keep these nodes in float32, or take the large offset out before them",
    "rounding": "keep these nodes and their readers in float32",
    "accumulator": "split the sum into shorter ones, or keep the node in float32",
    "drift": "keep more of the graph in float32, or allow a larger --max-error",
    "tie": "leave out --max-error, which then excuses near ties, or compare the values before them",
    "conversion": "look at what the conversion did to this node and its constants",
}


def node_name(node: Mapping[str, Any]) -> str:
    return (
        f"{node['operator']} [{node['label']}]"
        if node["label"]
        else f"{node['operator']} #{node['index']}"
    )


def finding_text(found: Mapping[str, Any]) -> str:
    """A cause, a note or a warning, with how often it repeats."""
    more = len(found.get("nodes", ())) - 1
    return (
        f"{node_name(found)}{f' and {more:,} more like it' if more > 0 else ''}: {found['message']}"
    )


def share_text(cause: Mapping[str, Any]) -> str:
    """How much of the outputs' error a cause explains."""
    if cause["error_alone"] is None:
        return "it fails the device whatever becomes of the outputs"
    text = f"with only this left, the error is {error_text(cause['error_alone'])}"
    if cause["error_without"] is not None:
        text += f"; with only this undone, {error_text(cause['error_without'])}"
    return text


def verdict_text(report: Mapping[str, Any], device: Mapping[str, Any]) -> str:
    error, bound = device["error"], report["max_error"]
    if error is None:
        return "it refuses the model"
    text = f"the outputs' {error_title(report['metric'])} is {error_text(error)}"
    if error_text(error) == "not finite":
        text = "the outputs' infinities or NaNs are wrong"
    else:
        text += f", {'past' if error > bound else 'within'} {bound:g}"
    if device["verdict"] == "pass" and error > bound:
        text += ", but only because near ties went the other way"
    if device["verdict"] == "fail" and error <= bound:
        text += ", but a node is wrong"
    text += f"; the worst set is {device['worst_set']}" if report["input_sets"][1:] else ""
    return text + hardware_text([device])


def hardware_text(reports: Iterable[Mapping[str, Any]]) -> str:
    """The end of a verdict's line."""
    notes = Counter(report.get("hardware_note") for report in reports)
    return "".join(
        f"; {note}" + (f" in {count}" if len(notes) > 1 else "")
        for note, count in notes.items()
        if note
    )


def can_adapt_help(report: Mapping[str, Any], device: Mapping[str, Any]) -> bool:
    """It cannot undo a conversion, and a wrong node that spoils nothing gives it nothing to do."""
    is_past = device["error"] is None or device["error"] > report["max_error"]
    causes = {cause["cause"] for cause in device["causes"]}
    return is_past and bool(causes) and causes.isdisjoint(("conversion", "metric"))


def next_step(device: Mapping[str, Any]) -> str | None:
    if device["verdict"] == "pass" or device.get("suggestion", {}).get("profile"):
        return None
    cause = device["causes"][0]
    is_fault = cause["message"].startswith("its kernel is wrong")
    remedy = _REPORT_IT if is_fault else _REMEDIES.get(cause["cause"], _REPORT_IT)
    is_narrowed = any(node["precision"] != node["data_type"] for node in device["nodes"])
    can_suggest = is_narrowed and "float32" in remedy and "suggestion" not in device
    return remedy + ("; --suggest finds the nodes to keep" if can_suggest else "")


def print_comparisons(reports: Mapping[str, dict[str, Any]], console: Console) -> None:
    """`reports` has one model, or the cases of a table."""
    first = next(iter(reports.values()))
    for name, device in first["devices"].items():
        failed = sum(report["devices"][name]["verdict"] == "fail" for report in reports.values())
        text = verdict_text(first, device)
        if len(reports) > 1:
            text = f"{len(reports) - failed} of {len(reports)} cases pass"
            text += hardware_text(report["devices"][name] for report in reports.values())
        print_line(
            console,
            *(("FAIL", "bold red") if failed else ("PASS", "bold green")),
            f"{name}: {text}",
        )
    console.print()
    for title, report in reports.items():
        for name, device in report["devices"].items():
            _print_causes(f"{title}: {name}" if len(reports) > 1 else name, device, console)
    for heading, style, key in (("warning:", "yellow", "warnings"), ("note:", "cyan", "notes")):
        _print_some(console, heading, style, list(_remarks(reports, key)))
    for name in first["devices"]:
        nodes = [node for report in reports.values() for node in report["devices"][name]["nodes"]]
        if counts := Counter(node["operator"] for node in nodes if node["reason"]):
            text = f"{name}: {counts.total():,} of {len(nodes):,} nodes ({_most_common(counts)})"
            print_line(console, "fell back:", "cyan", text)
    for name, reason in first.get("left_out", {}).items():
        print_line(console, "left out:", "yellow", f"{name}: {reason}")
    if len(reports) == 1:
        print_line(console, "covers:", "cyan", first["coverage"])
    ran = "; ".join(device["description"] for device in first["devices"].values())
    against = "the original on " * first["against_original"] + first["baseline_description"]
    print_line(console, "ran:", "dim", f"{ran}; against {against}")


def _print_causes(subject: str, device: Mapping[str, Any], console: Console) -> None:
    causes = device["causes"]
    for cause in causes[:_MAX_LINES]:
        print_line(console, "DIVERGES", "red", f"{subject} at {finding_text(cause)}")
        print_line(console, " " * 8, "", share_text(cause))
    if len(causes) > _MAX_LINES:
        print_line(
            console, " " * 8, "", f"{len(causes) - _MAX_LINES} more causes are in --html and --json"
        )
    if len(causes) > 1 and device["remaining_error"] is not None and causes[-1]["cause"] != "drift":
        print_line(
            console, " " * 8, "", f"with all undone, it is {error_text(device['remaining_error'])}"
        )
    if suggestion := device.get("suggestion"):
        print_line(console, "suggestion:", "green", f"{subject}: {suggestion['message']}")
        if suggestion["profile"]:
            console.print(plain(json.dumps(suggestion["profile"])), soft_wrap=True)
            print_line(
                console, "next:", "green", "save that as F.json, and use --device npu:F.json"
            )
    if step := next_step(device):
        print_line(console, "next:", "green", step)


def _remarks(reports: Mapping[str, dict[str, Any]], key: str) -> Iterator[str]:
    """Devices that agree share a line."""
    for title, report in reports.items():
        prefix = f"{title}: " if len(reports) > 1 else ""
        devices: dict[str, list[str]] = {}
        for name, device in report["devices"].items():
            for found in device[key]:
                devices.setdefault(finding_text(found), []).append(name)
        yield from (f"{prefix}{', '.join(names)}: {text}" for text, names in devices.items())
        yield from (prefix + finding_text(found) for found in _of_every_device(report, key))


def _of_every_device(report: Mapping[str, Any], key: str) -> Iterator[dict[str, Any]]:
    """One remark of each kind, and none about a node that is named as a cause already."""
    devices = report["devices"].values()
    blamed = {index for device in devices for cause in device["causes"] for index in cause["nodes"]}
    kinds: dict[object, list[dict[str, Any]]] = {}
    for found in report.get(key, ()):
        if found["index"] not in blamed:
            kind = found["operator"], found["message"].partition("(")[0]
            kinds.setdefault(kind, []).append(found)
    return ({**alike[0], "nodes": alike} for alike in kinds.values())


def _print_some(console: Console, heading: str, style: str, lines: Sequence[str]) -> None:
    shown = lines if len(lines) <= _MAX_LINES + 1 else lines[:_MAX_LINES]
    for line in shown:
        print_line(console, heading, style, line)
    if more := len(lines) - len(shown):
        print_line(console, heading, style, f"{more} more are in --html and --json")


def _most_common(counts: Counter[str]) -> str:
    listed = ", ".join(f"{count} {operator}" for operator, count in counts.most_common(4))
    return listed + (", and others" if len(counts) > 4 else "")
