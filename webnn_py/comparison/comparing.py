"""`compare`: a verdict for each device, and its causes."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any
from warnings import warn

import numpy as np

from webnn_py.api.graph import MLGraph, source_of
from webnn_py.builder.calls import Call
from webnn_py.comparison.originals import aligned
from webnn_py.comparison.verdicts import Assessment, Standard
from webnn_py.devices import open_device
from webnn_py.devices.device import Device
from webnn_py.errors import NotSupportedError, ValidationError
from webnn_py.evaluation.hazards import hazards
from webnn_py.evaluation.inputs import Feeds, InputSets
from webnn_py.evaluation.subjects import Live, Subject, as_baseline
from webnn_py.evaluation.words import identity
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node
from webnn_py.operators.arguments import refuse, to_double, to_sequence, to_string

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
        original = aligned(source_of(against), source, "against") if against else None
        standard = Standard(
            as_baseline(baseline, base, source),
            InputSets.of(source, inputs),
            to_bound("max_error", max_error),
            as_baseline(baseline, base, original) if original else None,
        )
        names = None if devices is None else to_sequence("devices", devices, to_string)
        opened, left_out = open_devices(names)
        suggest_within = to_bound("suggest_within", suggest_within)
    for name, reason in left_out.items():
        warn(f"{name} is left out of the comparison: {reason}", stacklevel=2)
    return Comparison(build_report(standard, opened, suggest_within, left_out))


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


def to_bound(name: str, bound: float | None) -> float | None:
    if bound is not None and to_double(name, bound) < 0:
        raise ValidationError(f"{name} must not be negative, but is {bound}")
    return None if bound is None else float(bound)


def build_report(
    standard: Standard,
    devices: Mapping[str, Device],
    suggest_within: float | None,
    left_out: Mapping[str, str] = {},
) -> dict[str, Any]:
    """Devices take turns, so that only one's weights are held at a time."""
    with Call("compare"), np.errstate(all="ignore"):
        warnings = _observe_baseline(standard)
        reports = {}
        for name, device in devices.items():
            subject = Subject(name, device, standard.baseline.graph)
            reports[name] = Assessment(subject, standard).report()
            if suggest_within is not None:
                from webnn_py.comparison.suggestion import suggest  # It loads the npu.

                if found := suggest(subject, standard, suggest_within):
                    reports[name]["suggestion"] = found
    return {
        "baseline": standard.baseline.name,
        "baseline_description": standard.baseline.device.description,
        "against_original": standard.original is not None,
        "max_error": standard.bound,
        "input_sets": standard.sets.names,
        "random_inputs": standard.sets.random,
        "coverage": _coverage(standard.sets),
        "warnings": warnings,
        "devices": reports,
        "left_out": dict(left_out),
    }


def _observe_baseline(standard: Standard) -> list[dict[str, Any]]:
    """Fill in the ranges, and warn of what the specification leaves open."""
    baseline, warnings = standard.baseline, dict[object, dict[str, Any]]()

    def step(node: Node[Any], live: Live) -> list[NDArray]:
        results = baseline.step(node, live)
        standard.ranges.note_node(node, results)
        for message in hazards(node, node.arrays(live), results):
            kind = message.partition("(")[0]
            warnings.setdefault((node.index, kind), {**identity(node), "message": message})
        standard.progress(1, baseline.name)
        return results

    for inputs in standard.sets:
        baseline.stepped(inputs, step)
    return list(warnings.values())


def _coverage(sets: InputSets) -> str:
    if sets.random:
        return (
            f"the verdicts rest on seeded random values for {', '.join(sets.random)}, which say "
            "little of real data; give real inputs"
        )
    if len(sets) == 1:
        return "the verdicts rest on one set of inputs, and another may go wrong; give several"
    return f"the verdicts rest on {len(sets)} sets of inputs"
