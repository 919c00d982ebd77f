"""A run as JSON."""

import json
import math
from typing import Any

from webnn_py.conformance.cases import STATUSES, Result
from webnn_py.conformance.runs import Run, count_statuses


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
