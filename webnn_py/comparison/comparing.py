"""`compare`: a verdict for each device, and its causes."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from warnings import warn

import numpy as np

from webnn_py.api.graph import MLGraph, source_of
from webnn_py.builder.calls import Call
from webnn_py.comparison.originals import aligned
from webnn_py.comparison.records import device_record
from webnn_py.comparison.suggestion import suggest
from webnn_py.comparison.verdicts import Assessment
from webnn_py.devices import open_device
from webnn_py.devices.device import Device
from webnn_py.errors import NotSupportedError
from webnn_py.evaluation.evidence import Evidence, to_bound
from webnn_py.evaluation.hazards import hazards
from webnn_py.evaluation.inputs import Feeds, InputSets
from webnn_py.evaluation.ranges import Ranges
from webnn_py.evaluation.subjects import Live, Subject
from webnn_py.evaluation.words import identity
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node
from webnn_py.operators.arguments import refuse, to_sequence, to_string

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
    inputs: Feeds | Sequence[Feeds] | None = None,
    devices: Sequence[str] | None = None,
    *,
    baseline: str = "reference",
    suggest_within: float | None = None,
    max_error: float | None = None,
    against: MLGraph | None = None,
) -> Comparison:
    """Say whether the graph's outputs are right on each device and, if not, which nodes spoil them.

    By default the devices are cpu, npu, npu:float16 and, if torch is installed, gpu.
    `inputs` is one mapping, whose absent inputs get seeded random values, or a list of mappings.
    `max_error` bounds each output's relative error; by default it is 0.01, and near ties that go
    the other way are excused. `against` is another graph that gives the expected outputs. With
    `suggest_within`, each npu device also gets a profile that keeps enough nodes in float32 to
    bring the outputs within that relative error.
    """
    with Call("compare"):
        source = source_of(graph)
        if not isinstance(against, MLGraph | None):
            raise refuse("against", "an MLGraph", against)
        base = open_device(to_string("baseline", baseline))
        evidence = Evidence(
            aligned(source_of(against), source, "against") if against else source,
            InputSets.of(source, inputs),
            to_bound("max_error", max_error),
            baseline=(baseline, base),
        )
        names = None if devices is None else to_sequence("devices", devices, to_string)
        opened, left_out = open_devices(names)
        suggest_within = to_bound("suggest_within", suggest_within)
    for name, reason in left_out.items():
        warn(f"{name} is left out of the comparison: {reason}", stacklevel=2)
    return Comparison(build_report(source, evidence, opened, suggest_within, left_out))


def open_devices(names: Sequence[str] | None) -> tuple[dict[str, Device], dict[str, str]]:
    """Also gives the reason for each default device that cannot be had. One that is named must."""
    opened, left_out = {}, {}
    for name in DEFAULT_DEVICES if names is None else names:
        try:
            opened[name] = open_device(name)
        except NotSupportedError as error:
            if names is not None:
                raise
            left_out[name] = str(error)
    return opened, left_out


def build_report(
    graph: Graph,
    evidence: Evidence,
    devices: Mapping[str, Device],
    suggest_within: float | None = None,
    left_out: Mapping[str, str] = {},
) -> dict[str, Any]:
    """Devices take turns, so that only one's weights are held at a time."""
    baseline, sets, reports = evidence.on_baseline(graph), evidence.sets, {}
    with Call("compare"), np.errstate(all="ignore"):
        ranges, warnings = _observe_baseline(graph, evidence)
        for name, device in devices.items():
            subject = Subject(name, device, graph)
            reports[name] = device_record(Assessment(subject, evidence), sets, ranges)
            # Each device's search starts with all the sets for its proof held back.
            if suggest_within is not None and (
                found := suggest(subject, replace(evidence), suggest_within)
            ):
                reports[name]["suggestion"] = found
    return {
        "baseline": baseline.name,
        "baseline_description": baseline.device.description,
        "against_original": evidence.original is not graph,
        "max_error": evidence.bound,
        "input_sets": sets.names,
        "random_inputs": sets.random,
        "coverage": _coverage(sets),
        "warnings": warnings,
        "devices": reports,
        "left_out": dict(left_out),
    }


def _observe_baseline(graph: Graph, evidence: Evidence) -> tuple[Ranges, list[dict[str, Any]]]:
    """The ranges, and warnings of what the specification leaves open."""
    baseline, ranges = evidence.on_baseline(graph), Ranges(graph.constants)
    warnings: dict[object, dict[str, Any]] = {}

    def watch(node: Node[Any], live: Live, results: list[NDArray]) -> None:
        for message in hazards(node, node.arrays(live), results):
            kind = message.partition("(")[0]
            warnings.setdefault((node.index, kind), {**identity(node), "message": message})
        evidence.progress(baseline.name, 1)

    for inputs in evidence.sets:
        ranges.observe(baseline, inputs, watch)
    return ranges, list(warnings.values())


def _coverage(sets: InputSets) -> str:
    if sets.random:
        return (
            f"the verdicts rest on seeded random values for {', '.join(sets.random)}, which say "
            "little of real data; give real inputs"
        )
    if len(sets) == 1:
        return "the verdicts rest on one set of inputs, and another may go wrong; give several"
    return f"the verdicts rest on {len(sets)} sets of inputs"
