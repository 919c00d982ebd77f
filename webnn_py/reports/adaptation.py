"""What `adapt` changed and why, and what it proved, on the terminal."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.filesize import decimal

from webnn_py.evaluation.criterion import DEFAULT_METRIC, error_title
from webnn_py.evaluation.words import error_text
from webnn_py.reports.comparison import hardware_text
from webnn_py.reports.refusals import print_names
from webnn_py.reports.terminal import plain, print_line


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
    if report["sizes_proved"] > 1:
        shapes = ", ".join(f"{name} {shape}" for name, shape in report["input_shapes"].items())
        text = f"the changes hold at the sets' {report['sizes_proved']} sizes; the file is fixed"
        print_line(console, "sizes:", "cyan", f"{text} at those of the first set: {shapes}")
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
