"""Sentences on what became of a model's outputs, in the terms of its task."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from webnn_py.adaptation.changes import some_of
from webnn_py.evaluation.words import error_text, number

Record = Mapping[str, Any]

_MAX_OUTPUTS = 3
# A cosine is given to this many places at most, which is about what float32 resolves.
_MAX_PLACES = 6


def default_error(output: Record) -> float:
    """By the default metric, for which one wrong class is an error of 1."""
    metrics = output["metrics"]
    return float(metrics["top1"] > 0 if output["kind"] == "classes" else metrics["rms"])


def output_lines(report: Record, device: Record) -> list[str]:
    """A failure's worst output comes first, then those that hold answers. A pass gets one line."""
    is_past = device["verdict"] == "fail" and (device["error"] or 0) > report["max_error"]
    outputs = device["outputs"]
    errors = {name: default_error(output) for name, output in outputs.items()}
    worst = max(errors, key=errors.__getitem__) if is_past else None

    def rank(name: str) -> tuple[bool, bool, float]:
        return name != worst, outputs[name]["rows"] is None, -errors[name]

    lines = []
    for name in sorted(outputs, key=rank):
        figures = list(_figures(outputs[name], is_past))
        if is_past and len(outputs) > 1 and outputs[name]["kind"] != "classes":
            figures.insert(0, f"rms is {error_text(errors[name])}")
        if figures:
            lines.append(f"{name}: {'; '.join(figures)}")
    if is_past and len(lines) > _MAX_OUTPUTS + 1:
        return [*lines[:_MAX_OUTPUTS], f"{len(lines) - _MAX_OUTPUTS:,} more outputs are in --json"]
    return lines if is_past else lines[:1]


def _figures(output: Record, is_past: bool) -> Iterator[str]:
    """One element's difference says little, and would alarm beside a pass."""
    metrics, kind = output["metrics"], output["kind"]
    if kind == "classes":
        yield _share_of(output, "values", "differs", "differ")
    elif kind == "scores":
        yield _share_of(output, "rows", "changes its class", "change their class")
        yield f"kl is {error_text(metrics['kl'])}"
    elif kind == "vectors":
        yield f"the mean cosine is {_cosine_text(metrics['cosine'])}"
    elif is_past:
        yield f"the largest difference is {error_text(metrics['absolute'])}"


def _share_of(output: Record, things: str, singular: str, plural: str) -> str:
    share, rows = output["metrics"]["top1"], output["rows"]
    count = round(share * rows)
    text = f"{count:,} of {rows:,} {things} {singular if count == 1 else plural}"
    return text + (f" ({number(float(f'{100 * share:.2g}'))}%)" if count else "")


def _cosine_text(error: float) -> str:
    if error < 10**-_MAX_PLACES:
        return f"over {1 - 10**-_MAX_PLACES}" if error else "1"
    if error > 2:
        return "not finite"
    places = min(max(1 - math.floor(math.log10(error)), 2), _MAX_PLACES)
    return f"{1 - error:.{places}f}"


def place_text(device: Record) -> str:
    place = device["worst_place"]
    index = str(list(place["index"])) if place["index"] else ""
    actual, expected = _told_apart(place["actual"], place["expected"])
    return (
        f"furthest off is {place['output']}{index}: {actual} where {expected} is expected, "
        f"on {device['worst_set']}"
    )


def _told_apart(*pair: float | str) -> list[str]:
    """With as few digits as show that the two differ."""
    for digits in range(4, 18):
        texts = [_rounded(x, digits) if isinstance(x, float) else str(x) for x in pair]
        if texts[0] != texts[1]:
            break
    return texts


def _rounded(x: float, digits: int) -> str:
    return f"{x:.0f}" if 10**digits <= abs(x) < 1e9 else f"{x:.{digits}g}"


def unjudged_lines(report: Record) -> Iterator[str]:
    """What --only and --mask left out, which is the same on every device that ran."""
    device = next((device for device in report["devices"].values() if device["outputs"]), None)
    if device is None:
        return
    if names := device["unjudged_outputs"]:
        count = len(names) + len(device["outputs"])
        yield f"by --only, {len(names):,} of {count:,} outputs: {some_of(names)}"
    if report["mask"] is not None:
        outputs = device["outputs"].items()
        shares = [f"{x['masked']:.0%} of {name}" for name, x in outputs if x["masked"]]
        places = some_of(shares) if shares else "nothing, for it is nowhere 0"
        yield f"by --mask {report['mask']}, {places}"
