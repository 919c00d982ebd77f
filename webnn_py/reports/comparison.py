"""Comparisons on the terminal: each device's verdict, then the causes, then what to do next."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rich.console import Console

from webnn_py.evaluation.criterion import error_title
from webnn_py.evaluation.words import error_text, narrowing_text
from webnn_py.reports.advice import has_changed_answers, next_steps, node_name
from webnn_py.reports.outputs import output_lines, place_text, unjudged_lines
from webnn_py.reports.terminal import plain, print_line

# More than this many lines of one kind would push the verdicts off the screen.
_MAX_LINES = 3
_UNDER_VERDICT, _UNDER_CAUSE = " " * len("FAIL"), " " * len("DIVERGES")


def finding_text(found: Mapping[str, Any]) -> str:
    """A cause, a note or a warning, with how often it repeats."""
    more = len(found.get("nodes", ())) - 1
    return (
        f"{node_name(found)}{f' and {more:,} more like it' if more > 0 else ''}: {found['message']}"
    )


def share_text(cause: Mapping[str, Any]) -> str:
    """How much of the outputs' error a cause explains. A refusal leaves no outputs."""
    if cause["cause"] in ("refusal", "metric"):
        return ""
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
        text = "the outputs have NaNs or infinities that the baseline's do not"
    elif has_changed_answers(report, device):
        shares = (output["metrics"].get("top1", 0) for output in device["outputs"].values())
        rows = "rows of scores" + ", padding aside," * (max(shares) < error)
        text = f"{error:.0%} of the {rows} pick another class, although the error is small"
    else:
        text += f", {'past' if error > bound else 'within'} {bound:g}"
    if device["verdict"] == "pass" and error > bound:
        text += ", but only because near ties went the other way"
    if device["verdict"] == "fail" and error <= bound:
        text += ", but a node is wrong"
    text += (
        f"; the worst set is {device['worst_set']}" if report["input_sets"][1:] and error else ""
    )
    return text + hardware_text([device])


def cases_text(reports: Mapping[str, dict[str, Any]], name: str) -> str:
    """One device's verdict on the cases of a table."""
    devices = [report["devices"][name] for report in reports.values()]
    passed = sum(device["verdict"] == "pass" for device in devices)
    return f"{passed} of {len(devices)} cases pass{hardware_text(devices)}"


def hardware_text(reports: Iterable[Mapping[str, Any]]) -> str:
    """The end of a verdict's line."""
    notes = Counter(report.get("hardware_note") for report in reports)
    return "".join(
        f"; {note}" + (f" in {count}" if len(notes) > 1 else "")
        for note, count in notes.items()
        if note
    )


def print_comparisons(reports: Mapping[str, dict[str, Any]], console: Console) -> None:
    """`reports` has one model, or the cases of a table."""
    first = next(iter(reports.values()))
    for name, device in first["devices"].items():
        failed = any(report["devices"][name]["verdict"] == "fail" for report in reports.values())
        heading, style = ("FAIL", "bold red") if failed else ("PASS", "bold green")
        text = cases_text(reports, name) if len(reports) > 1 else verdict_text(first, device)
        print_line(console, heading, style, f"{name}: {text}")
        if narrowed := device.get("float32_narrowed"):
            print_line(console, _UNDER_VERDICT, "", narrowing_text(narrowed))
        if len(reports) == 1:
            _print_outputs(first, device, console)
    console.print()
    for title, report in reports.items():
        listed = []
        for name, device in report["devices"].items():
            subject = f"{title}: {name}" if len(reports) > 1 else name
            _print_causes(subject, device, console)
            if device["costliest_layers"] not in listed:  # Most devices have the same.
                listed.append(device["costliest_layers"])
                _print_layers(device["costliest_layers"], console)
            _print_advice(subject, report, device, console)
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
        for line in unjudged_lines(first):
            print_line(console, "not judged:", "cyan", line)
        if all(device["error"] is None for device in first["devices"].values()):
            return  # No device ran anything.
        print_line(console, "covers:", "cyan", first["coverage"])
    ran = "; ".join(
        device["description"]
        for device in first["devices"].values()
        if len(reports) > 1 or device["error"] is not None
    )
    against = "the original on " * first["against_original"] + first["baseline_description"]
    print_line(console, "ran:", "dim", f"{ran}; against {against}")


def _print_outputs(report: Mapping[str, Any], device: Mapping[str, Any], console: Console) -> None:
    for line in output_lines(report, device):
        print_line(console, _UNDER_VERDICT, "", line)
    if device["verdict"] == "fail" and device["worst_place"]:
        print_line(console, _UNDER_VERDICT, "", place_text(device))


def _print_causes(subject: str, device: Mapping[str, Any], console: Console) -> None:
    causes, remaining = device["causes"], device["remaining_error"]
    for cause in causes[:_MAX_LINES]:
        heading = "REFUSED" if cause["cause"] == "refusal" else "DIVERGES"
        print_line(console, heading, "red", f"{subject} at {finding_text(cause)}")
        if share := share_text(cause):
            print_line(console, _UNDER_CAUSE, "", share)
    if (more := len(causes) - _MAX_LINES) > 0:
        print_line(console, _UNDER_CAUSE, "", f"{more} more causes are in --html and --json")
    if len(causes) > 1 and remaining is not None and causes[-1]["cause"] != "drift":
        print_line(console, _UNDER_CAUSE, "", f"with all undone, it is {error_text(remaining)}")


def _print_layers(layers: Sequence[Mapping[str, Any]], console: Console) -> None:
    """A single one is the cause, which has its figures already."""
    if len(layers) < 2:
        return
    text = "the error with only that layer converted, and with only that one restored"
    print_line(console, "costliest layers:", "cyan", text)
    for layer in layers:
        alone, without = (error_text(layer[key]) for key in ("error_alone", "error_without"))
        print_line(console, _UNDER_CAUSE, "", f"{alone:<8} {without:<8} {node_name(layer)}")


def _print_advice(
    subject: str, report: Mapping[str, Any], device: Mapping[str, Any], console: Console
) -> None:
    if suggestion := device.get("suggestion"):
        print_line(console, "suggestion:", "green", f"{subject}: {suggestion['message']}")
        if suggestion["profile"]:
            console.print(plain(json.dumps(suggestion["profile"])), soft_wrap=True)
            print_line(
                console, "next:", "green", "save that as F.json, and use --device npu:F.json"
            )
    for step in next_steps(report, device):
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
