"""What to do about a device that fails."""

from collections.abc import Iterator, Mapping
from typing import Any

from webnn_py.evaluation.criterion import DEFAULT_METRIC
from webnn_py.evaluation.words import error_text
from webnn_py.files import command_line
from webnn_py.reports.outputs import default_error

Record = Mapping[str, Any]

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
    "refusal": "have webnn-py adapt write what is refused with what the device takes",
    "metric": "make your function give 0 for outputs that are as expected",
}
_ROUNDS = (
    "this is the device's rounding and no fault; have it compute in float32, if it has such a "
    "setting, or allow a larger --max-error"
)
_OF_ROUNDING = {"drift", "rounding", "cancellation"}
# Nothing is broken with these, so the model may still do its task.
_GRADUAL = {"drift", "rounding", "conversion"}
# A last layer may give an embedding as well as scores.
_TASK_METRICS = {
    "scores": "--metric top1 or kl, if {} holds scores, or cosine, if vectors",
    "vectors": "--metric cosine, if {} holds vectors",
}


def can_adapt_help(report: Record, device: Record) -> bool:
    """It cannot undo a conversion, and a wrong node that spoils nothing gives it nothing to do."""
    is_past = device["error"] is None or device["error"] > report["max_error"]
    causes = {cause["cause"] for cause in device["causes"]}
    if (
        device.get("float32_narrowed") and causes <= _OF_ROUNDING
    ):  # It would narrow any other graph too.
        return False
    return is_past and bool(causes) and causes.isdisjoint(("conversion", "metric"))


def has_changed_answers(report: Record, device: Record) -> bool:
    """Whether the default fails it only for the share of its scores that pick another class."""
    errors = map(default_error, device["outputs"].values())
    is_past = report["metric"] == DEFAULT_METRIC and device["error"] > report["max_error"]
    return bool(is_past and max(errors) <= report["max_error"])


def next_steps(report: Record, device: Record) -> Iterator[str]:
    if device["verdict"] == "pass":
        return
    is_gradual = _GRADUAL.issuperset(cause["cause"] for cause in device["causes"])
    if (
        is_gradual
        and report["metric"] == DEFAULT_METRIC
        and not has_changed_answers(report, device)
    ):
        yield f"to judge the task itself, use {'; or '.join(_task_flags(report, device))}"
    if not device.get("suggestion", {}).get("profile"):
        yield _remedy(report, device)


def _task_flags(report: Record, device: Record) -> Iterator[str]:
    outputs = device["outputs"]
    failing = {name: x for name, x in outputs.items() if default_error(x) > report["max_error"]}
    for kind, flag in _TASK_METRICS.items():
        if names := [name for name, x in failing.items() if x["kind"] == kind]:
            yield flag.format(names[0])
            break
    masks = [x["possible_mask"] for x in failing.values() if x["possible_mask"] is not None]
    if masks and report["mask"] is None:
        yield f"{command_line(['--mask', masks[0]])}, if its zeros mark padding"
    if passing := [name for name in outputs if name not in failing]:
        flag = command_line(["--only", passing[0]])
        yield f"{flag}, if you read no output that fails ({len(failing):,} of {len(outputs):,})"
    yield "--metric FILE.py:FUNCTION, for a measure of your own"


def _remedy(report: Record, device: Record) -> str:
    cause = device["causes"][0]
    if cause["cause"] == "conversion":
        return _for_conversion(device["costliest_layers"], report["max_error"])
    is_fault = cause["message"].startswith("its kernel is wrong")
    remedy = _REPORT_IT if is_fault else _REMEDIES.get(cause["cause"], _REPORT_IT)
    if device.get("float32_narrowed"):  # On a real engine, no single node can be kept in float32.
        if any(one["message"].startswith("its kernel is wrong") for one in device["causes"]):
            return _REPORT_IT
        return _ROUNDS if cause["cause"] in _OF_ROUNDING else remedy.partition(", or keep")[0]
    is_narrowed = any(node["precision"] != node["data_type"] for node in device["nodes"])
    can_suggest = is_narrowed and "float32" in remedy and "suggestion" not in device
    return remedy + ("; --suggest finds the nodes to keep" if can_suggest else "")


def _for_conversion(layers: list[Record], bound: float) -> str:
    if not layers:
        return "convert the model again, and keep the types of its inputs"
    best = min(layers, key=lambda layer: layer["error_without"])
    if best["error_without"] <= bound:
        error = error_text(best["error_without"])
        return f"leave {node_name(best)} as in the original, which brings the error to {error}"
    if all(layer["error_alone"] > bound for layer in layers) and len(layers) > 1:
        return (
            f"each of these layers alone is past {bound:g}, so sparing a few will not do; convert "
            "with more bits, or with a scale for each channel or small block"
        )
    return "no one layer is enough; leave several of the costliest as in the original"


def node_name(node: Record) -> str:
    place = f"[{node['label']}]" if node["label"] else f"#{node['index']}"
    return f"{node['operator']} {place}"
