"""`compare`: all devices step through the graph together, holding only the live tensors."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from webnn_py.api.graph import MLGraph, source_of
from webnn_py.builder.calls import Call
from webnn_py.builder.data import Data
from webnn_py.comparison.hazards import hazards
from webnn_py.comparison.inputs import complete_inputs
from webnn_py.comparison.judging import Judge
from webnn_py.comparison.measures import Difference, combine, measure
from webnn_py.devices import open_device
from webnn_py.errors import ValidationError
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.operators.arguments import to_double, to_sequence, to_string

DEFAULT_DEVICES = ("cpu", "gpu", "npu", "npu:float16")


class Comparison:
    """What `compare` found."""

    def __init__(self, report: dict[str, Any]) -> None:
        self._report = report

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return copy.deepcopy(self._report)


def compare(
    graph: MLGraph,
    inputs: Mapping[str, Data] | None = None,
    devices: Sequence[str] = DEFAULT_DEVICES,
    *,
    baseline: str = "reference",
    suggest_within: float | None = None,
) -> Comparison:
    """Run the graph node by node on each device and on the baseline.

    Absent inputs get seeded random values. With `suggest_within`, each npu device also gets a
    profile that keeps enough nodes in float32 to bring the outputs within that relative error.
    """
    with Call("compare"):
        source = source_of(graph)
    return Comparison(build_report(source, inputs, devices, baseline, suggest_within))


def build_report(
    source: Graph,
    inputs: Mapping[str, Data] | None,
    devices: Sequence[str],
    baseline: str,
    suggest_within: float | None,
    on_node: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    with Call("compare"), np.errstate(all="ignore"):
        if suggest_within is not None and to_double("suggest_within", suggest_within) < 0:
            raise ValidationError(f"suggest_within must not be negative, but is {suggest_within}")
        arrays, random_inputs = complete_inputs(source, {} if inputs is None else inputs)
        base = _Track(to_string("baseline", baseline), source, arrays)
        names = dict.fromkeys(to_sequence("devices", devices, to_string))
        tracks = [_Track(name, source, arrays) for name in names]
        warnings = _run_together(source, base, tracks, on_node)
        for track in (base, *tracks):
            track.run_whole(source, arrays)
        reports = {track.name: track.report(source, base) for track in tracks}
        if suggest_within is not None:
            from webnn_py.comparison.suggestion import suggest  # It loads the npu.

            expected = [base.live[value] for value in source.outputs.values()]
            for track in tracks:
                if found := suggest(track.device, source, arrays, expected, suggest_within):
                    reports[track.name]["suggestion"] = found
    return {
        "baseline": baseline,
        "baseline_description": base.device.description,
        "random_inputs": random_inputs,
        "warnings": warnings,
        "devices": reports,
    }


def _identity(node: Node[Any]) -> dict[str, Any]:
    return {"index": node.index, "label": node.label, "operator": node.op.name}


def _run_together(
    source: Graph, base: "_Track", tracks: list["_Track"], on_node: Callable[[], None]
) -> list[dict[str, Any]]:
    # A device may read values that the node itself does not.
    last_use = {
        value: node.index
        for node in source.nodes
        for track in (base, *tracks)
        for value in (*node.inputs, *track.stepper.reads(node), *node.outputs)
    }
    dying: list[list[Value]] = [[] for _ in source.nodes]
    outputs = set(source.outputs.values())
    for value, index in last_use.items():
        if value and value not in outputs:
            dying[index].append(value)

    warnings = []
    for node in source.nodes:
        expected = base.advance(node)
        found = hazards(node, node.arrays(base.live), expected)
        warnings += [{**_identity(node), "message": message} for message in found]
        for track in tracks:
            track.follow(node, base, expected)
        for track in (base, *tracks):
            for value in dying[node.index]:
                track.live.pop(value, None)
        on_node()
    return warnings


class _Track:
    """One device on its way through the graph."""

    def __init__(self, name: str, source: Graph, inputs: Mapping[str, NDArray]) -> None:
        self.name = name
        self.device = open_device(name)
        self.stepper = self.device.stepper(source)
        self.live = {value: inputs[name] for name, value in source.inputs.items()}
        self._rows: list[dict[str, Any]] = []
        self._first_divergence: dict[str, Any] | None = None

    def run_whole(self, source: Graph, inputs: Mapping[str, NDArray]) -> None:
        """As `compute` would: rewrites and the device's own fusions are part of the result."""
        with Call(f"on {self.name}", "", self.device.storage.failures):
            executable = self.device.compile(source)
            self.outputs = self.device.run(executable, source, inputs)
        placement = self.device.placement(source, executable)
        for row, place in zip(self._rows, placement, strict=False):
            row.update(device=place.device, reason=place.reason)

    def _replay(self, node: Node[Any], live: Mapping[Value, NDArray]) -> list[NDArray]:
        with Call(f"{node.op.name} on {self.name}", node.label, self.device.storage.failures):
            return self.stepper.run(node, live)

    def advance(self, node: Node[Any]) -> list[NDArray]:
        results = self._replay(node, self.live)
        self.live.update(zip(node.outputs, results, strict=True))
        return results

    def follow(self, node: Node[Any], base: "_Track", expected: list[NDArray]) -> None:
        judge = Judge(node, node.arrays(base.live), self.stepper)
        own = alone = self.advance(node)
        accumulated = isolated = _difference(own, expected, judge.precision)
        if any(self.live.get(v) is not base.live.get(v) for v in self.stepper.reads(node)):
            alone = self._replay(node, base.live)
            isolated = _difference(alone, expected, judge.precision)
        # Results equal to the baseline's are shared, which saves memory and the next replay.
        for value, a, b in zip(node.outputs, own, expected, strict=True):
            if accumulated == Difference() and a.tobytes() == b.tobytes():
                self.live[value] = b

        cause, message = _diagnose(node, judge, isolated, alone, expected)
        if self._first_divergence is None:
            if cause is None:  # Earlier rounding alone can push a node over the edge.
                cause, message = _breakdown(node, accumulated, judge.precision)
            if cause:
                self._first_divergence = {**_identity(node), "cause": cause, "message": message}
        self._rows.append(
            {
                **_identity(node),
                "data_type": node.output.data_type,
                "shape": list(node.output.shape),
                "precision": judge.precision,
                "accumulated": accumulated._asdict(),
                "isolated": isolated._asdict(),
                "tolerance": judge.tolerance._asdict(),
                "cause": cause,
            }
        )

    def report(self, source: Graph, base: "_Track") -> dict[str, Any]:
        held = {
            v: row["precision"]
            for n, row in zip(source.nodes, self._rows, strict=True)
            for v in n.outputs
        }
        outputs = {
            name: measure(self.outputs[name], base.outputs[name], held[v])
            for name, v in source.outputs.items()
        }
        return {
            "description": self.device.description,
            "outputs": {name: difference._asdict() for name, difference in outputs.items()},
            "nodes": self._rows,
            "first_divergence": self._first_divergence,
        }


def _difference(actual: list[NDArray], expected: list[NDArray], precision: str) -> Difference:
    return combine(measure(a, b, precision) for a, b in zip(actual, expected, strict=True))


def _breakdown(node: Node[Any], found: Difference, precision: str) -> tuple[str | None, str]:
    if found.infinities:
        return (
            "overflow",
            f"it overflows {precision} to infinity in {found.infinities} of its values",
        )
    if found.saturated and node.output.type.is_float:
        return "overflow", f"it saturates {precision} in {found.saturated} of its values"
    if found.nans:
        return "nan", f"it makes NaN in {found.nans} of its {precision} values"
    return None, ""


def _diagnose(
    node: Node[Any],
    judge: Judge,
    isolated: Difference,
    alone: list[NDArray],
    expected: list[NDArray],
) -> tuple[str | None, str]:
    cause, message = _breakdown(node, isolated, judge.precision)
    if cause or judge.accepts(alone, expected):
        return cause, message
    metric, allowed = judge.tolerance
    return "tolerance", (
        f"on the baseline's inputs it is {isolated.ulp} ULP ({isolated.absolute:.3g}) off in "
        f"{judge.precision}; its tolerance is {allowed:g} {metric}"
    )
