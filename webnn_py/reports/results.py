"""A run for other programs to read: as JSON, or as JUnit XML."""

import json
import math
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from webnn_py.conformance.cases import STATUSES, Result, Run, count_statuses
from webnn_py.errors import printable

_TAGS = {"fail": "failure", "error": "error", "skip": "skipped", "xfail": "skipped"}


def render_json(run: Run) -> bytes:
    counts = {device: count_statuses(run.on_device(device)) for device in run.devices}
    report = {
        "devices": dict(run.devices),
        "summary": {device: {s: counts[device][s] for s in STATUSES} for device in run.devices},
        "results": [_row(result) for result in run.results],
    }
    return json.dumps(report, indent=1, allow_nan=False).encode() + b"\n"


def _row(result: Result) -> dict[str, Any]:
    outcome, tolerance = result.outcome, result.outcome.tolerance
    return {
        "file": result.file,
        "name": result.name or "",
        "device": result.device,
        "status": outcome.status,
        "message": outcome.message or "; ".join(outcome.notes),
        "distance": None if outcome.distance == math.inf else outcome.distance,
        "tolerance": tolerance.value if tolerance else None,
        "metric": tolerance.metric if tolerance else None,
        "notes": outcome.notes,
        "fallbacks": outcome.fallbacks,
    }


def render_junit(run: Run) -> bytes:
    """One suite for each file and device."""
    root = Element("testsuites", _totals(run.results), name="webnn-py")
    for (file, device), results in run.by_file_and_device().items():
        name = printable(f"{file} [{device}]")
        suite = SubElement(root, "testsuite", _totals(results), name=name)
        properties = SubElement(suite, "properties")
        SubElement(properties, "property", name="device", value=printable(run.devices[device]))
        for result in results:
            _add_case(suite, result, name)
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _add_case(suite: Element, result: Result, class_name: str) -> None:
    # `printable` also escapes the characters that XML cannot hold.
    name = printable(result.file if result.name is None else result.name)
    case = SubElement(suite, "testcase", classname=class_name, name=name)
    outcome = result.outcome
    if outcome.status in _TAGS:
        message = printable(outcome.message)
        SubElement(case, _TAGS[outcome.status], message=message).text = message
    if outcome.notes:
        SubElement(case, "system-out").text = "\n".join(map(printable, outcome.notes))


def _totals(results: Sequence[Result]) -> dict[str, str]:
    counts = count_statuses(results)
    return {
        "tests": str(len(results)),
        "failures": str(counts["fail"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skip"] + counts["xfail"]),
    }
