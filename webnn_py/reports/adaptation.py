"""What `adapt` changed and why, and what it proved of the written file, on the terminal."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.filesize import decimal

from webnn_py.evaluation.criterion import DEFAULT_METRIC, error_title
from webnn_py.evaluation.words import error_text
from webnn_py.files import command_line
from webnn_py.reports.comparison import hardware_text
from webnn_py.reports.refusals import print_names
from webnn_py.reports.terminal import plain, print_line

_MAX_SIZES = 8


def print_adaptation(report: Mapping[str, Any], console: Console) -> None:
    for change in report["changes"]:
        text = f"{change['change']} ({change['count']:,}); why: {change['reason']}"
        print_line(console, f"{change['kind']}:", "cyan", text)
        print_names(console, change["places"])
    if not report["changes"]:
        print_line(console, "unchanged:", "green", "the model already fits")
    before, nodes = report["error_before"], report["nodes"]
    text = "it did not run before" if before is None else f"{error_text(before)} before"
    text += f", {error_text(report['error'])} after; the bound is {report['max_error']:g}"
    if report["metric"] != DEFAULT_METRIC:
        text = f"the {error_title(report['metric'])}: {text}"
    text += ", and only near ties that went the other way are past it" * report["excused_by_ties"]
    print_line(console, "accuracy:", "bold green", text + hardware_text([report]))
    print_line(console, "proof:", "cyan", _proof_text(report))
    for text in _size_texts(report):
        print_line(console, "sizes:", "cyan", text)
    if report["input_ranges"]:
        print_line(console, "ranges:", "cyan", "the file holds for inputs within these")
        for name, ends in report["input_ranges"].items():
            low, high = (f"{end:.6g}" if isinstance(end, float) else end for end in ends)
            span = f"{low} {'or' if name in report['two_valued'] else 'to'} {high}"
            console.print(plain(f"  {name}: {span}"), soft_wrap=True)
    text = f"{report['nodes_before']:,} before, {nodes:,} after"
    for key, words in (("float32_nodes", "compute in float32"), ("fallback_nodes", "fall back")):
        if report[key] or key == "float32_nodes":
            text += f"; {report[key]:,} {words} ({report[key] / nodes:.0%})"
    print_line(console, "nodes:", "cyan", text)
    sizes = decimal(report["weight_bytes_before"]), decimal(report["weight_bytes"])
    print_line(console, "weights:", "cyan", "{} before, {} after".format(*sizes))
    print_line(console, "ran:", "dim", f"{report['device']}; against the original on reference")
    for note in report["notes"]:
        print_line(console, "note:", "cyan", note)
    for text in _application_texts(report):
        print_line(console, "to load it:", "green", text)


def _size_texts(report: Mapping[str, Any]) -> Iterator[str]:
    free, sizes, left = report["free_dimensions"], report["sizes"], report["sets_at_other_sizes"]
    if free:
        stay = "stay free, and were" if len(free) > 1 else "stays free, and was"
        yield f"{', '.join(free)} {stay} proved at {_spelled(sizes, free)}"
    elif any(one != sizes[0] for one in sizes):
        yield f"the module serves {_spelled(sizes)}"
    elif any(sizes):
        yield f"the file is fixed at {_spelled(sizes)}" + ", as in the first set" * bool(left)
    if unrun := report["sizes_not_run"]:
        yield f"no set has {_spelled(unrun)}, so there it was checked but not run"
    if left:
        yield f"the changes also hold on {len(left)} of your sets that this file does not take"


def _spelled(sizes: Sequence[Mapping[str, int]], names: Sequence[str] = ()) -> str:
    """As --dim has them, if they are all the combinations of some lists."""
    lists = {name: sorted({one[name] for one in sizes}) for name in names or sizes[0]}
    rows = sorted({tuple(one[name] for name in lists) for one in sizes})
    if len(rows) == math.prod(map(len, lists.values())):
        return " ".join(f"{name}={','.join(map(str, each))}" for name, each in lists.items())
    more = f" and {len(rows) - _MAX_SIZES} more" * (len(rows) > _MAX_SIZES)
    return f"({', '.join(lists)}) = {', '.join(map(str, rows[:_MAX_SIZES]))}{more}"


def _application_texts(report: Mapping[str, Any]) -> Iterator[str]:
    """What an application must do for this file, beyond what it does for any."""
    (model, *companions), first = map(Path, report["files"]), report["sizes"][0]
    unnamed = report["unnamed_dimensions"]
    if named := {name: first[name] for name in report["free_dimensions"] if name not in unnamed}:
        yield (
            f"give onnxruntime-web freeDimensionOverrides: {json.dumps(named)}, with the sizes "
            "that you feed, since WebNN takes only fixed ones"
        )
    if unnamed:
        flags = command_line(
            word for name in unnamed for word in ("--dim", f"{name}={first[name]}")
        )
        yield f"onnxruntime-web can fix only dimensions with names; for WebNN, adapt with {flags}"
    if companions and model.suffix.lower() == ".onnx":
        entries = (
            f"{{path: {name}, data: {name}}}" for name in (json.dumps(c.name) for c in companions)
        )
        yield f"give onnxruntime-web externalData: [{', '.join(entries)}]"
    for change in report["changes"]:
        if change["kind"] == "interface":
            role, _, words = change["change"].partition(": ")
            verb = "feed" if role == "input" else "read"
            yield f"{verb} {', '.join(change['places'])} as {words.removeprefix('became ')}"


def _proof_text(report: Mapping[str, Any]) -> str:
    count, unseen = len(report["input_sets"]), len(report["unseen_sets"])
    if report["random_inputs"]:
        return f"it rests on one set, with random values for {', '.join(report['random_inputs'])}"
    if count == 1:
        caution = ", which also gave the ranges, so another may go wrong; give several"
        return "it rests on one set of inputs" + (caution if report["rests_on_ranges"] else "")
    if not unseen:
        return f"it rests on {count} sets of inputs, but each was needed for a choice; give more"
    error = error_text(report["error_unseen"])
    text = f"it rests on {count} sets of inputs"
    return f"{text}; on the {unseen} that no choice used, the error is {error}"
