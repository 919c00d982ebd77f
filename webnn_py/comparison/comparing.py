"""`compare`: a verdict for each device, and its causes."""

import copy
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any
from warnings import warn

import numpy as np

from webnn_py.api.graph import MLGraph
from webnn_py.api.loading import Model
from webnn_py.builder.calls import Call
from webnn_py.comparison.observations import Observations
from webnn_py.comparison.originals import aligned
from webnn_py.comparison.records import device_record, refusal_record
from webnn_py.comparison.suggestion import suggest
from webnn_py.comparison.verdicts import Assessment
from webnn_py.devices import open_device
from webnn_py.devices.device import Device
from webnn_py.errors import NotSupportedError, RefusalError
from webnn_py.evaluation.criterion import DEFAULT_METRIC, Criterion, MetricChoice, to_bound
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.inputs import Feeds, InputSets, sizing_for
from webnn_py.evaluation.ranges import Ranges
from webnn_py.evaluation.recording import Recording
from webnn_py.evaluation.refusals import past_limits, refusals
from webnn_py.evaluation.sizing import Sizing, counterparts
from webnn_py.graph.nodes import Graph
from webnn_py.operators.arguments import to_sequence, to_string

DEFAULT_DEVICES = ("cpu", "gpu", "npu", "npu:float16")


class Comparison:
    """What `compare` found."""

    def __init__(self, report: dict[str, Any]) -> None:
        self._report = report

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return copy.deepcopy(self._report)


def compare(
    graph: MLGraph | Model,
    inputs: Feeds | Sequence[Feeds] | None = None,
    devices: Sequence[str] | None = None,
    *,
    baseline: str = "reference",
    suggest_within: float | None = None,
    max_error: float | None = None,
    against: MLGraph | Model | None = None,
    metric: MetricChoice = DEFAULT_METRIC,
    only: str | Sequence[str] | None = None,
    mask: str | None = None,
    strict: bool = False,
) -> Comparison:
    """Say whether the graph's outputs are right on each device and, if not, which nodes spoil them.

    By default the devices are cpu, npu, npu:float16 and, if torch is installed, gpu.
    `inputs` is one mapping, whose absent inputs get seeded random values, or a list of mappings;
    a `Model` runs each at its own sizes. `against` is another graph for the expected outputs.

    `metric` is rms, worst, absolute, cosine, kl, top1, or `function(actual, expected, inputs)`.
    `max_error` bounds it; by default at 0.01, with near ties that go the other way excused. `only`
    has patterns for the outputs to judge, and `mask` names an input whose zeros mark the places to
    leave out. With `strict`, a node that misses WPT's tolerance fails even if it spoils no output.
    With `suggest_within`, each npu device also gets a profile that keeps enough nodes in float32
    to bring the outputs within that error.
    """
    with Call("compare"):
        sizing, other = sizing_for("graph", graph), against and sizing_for("against", against)
        criterion = Criterion.of(metric, max_error, only, mask, strict)
        base = to_string("baseline", baseline), open_device(baseline)
        sets = InputSets.of(sizing, inputs, casts_floats=against is not None)
        originals = originals_for(sets, other, "against") if other else None
        evidence = Evidence(sets, criterion, baseline=base, against=originals)
        names = None if devices is None else to_sequence("devices", devices, to_string)
        opened, left_out = open_devices(names)
        suggest_within = to_bound("suggest_within", suggest_within)
    for name, reason in left_out.items():
        warn(f"{name} is left out of the comparison: {reason}", stacklevel=2)
    return Comparison(build_report(evidence, with_twins(opened), suggest_within, left_out))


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


def with_twins(devices: Mapping[str, Device]) -> dict[str, Device]:
    """After a quick probe of each real engine, which shows whether it computes narrowly."""
    from webnn_py.probing import calibrated  # It loads the narrow types.

    with Call("compare"):
        return {name: calibrated(device) for name, device in devices.items()}


def originals_for(sets: InputSets, sizing: Sizing, name: str) -> list[Graph]:
    pair = cache(partial(aligned, name=name))
    return [pair(sizing(sets.given(place)), graph) for place, graph in enumerate(sets.graphs)]


def build_report(
    evidence: Evidence,
    devices: Mapping[str, Device],
    suggest_within: float | None = None,
    left_out: Mapping[str, str] = {},
    is_brief: bool = False,
) -> dict[str, Any]:
    """Devices take turns, so that only one's weights are held at a time. A brief report has all
    that the terminal shows."""
    sets, criterion, reports = evidence.sets, evidence.criterion, {}
    if len(devices) * len(sets) > 1 or not is_brief:
        evidence.recording = Recording(sets.graphs[0])
    with Call("compare"), np.errstate(all="ignore"):
        observations = Observations(evidence)
        for name, device in devices.items():
            reports[name] = _judged(name, device, evidence, observations, is_brief)
            within = suggest_within if reports[name]["nodes"] else None
            if within is not None and (found := suggest(name, device, evidence, within)):
                reports[name]["suggestion"] = found
        observations.complete()
    return {
        "baseline": evidence.baseline[0],
        "baseline_description": evidence.on_baseline(evidence.original).device.description,
        "against_original": evidence.against is not None,
        "metric": criterion.name,
        "max_error": criterion.bound,
        "only": list(criterion.only),
        "mask": criterion.mask,
        "strict": criterion.strict,
        "input_sets": sets.names,
        "random_inputs": sets.random,
        "coverage": _coverage(sets),
        "warnings": list(observations.warnings.values()),
        "devices": reports,
        "left_out": dict(left_out),
    }


def _judged(
    name: str, device: Device, evidence: Evidence, observations: Observations, is_brief: bool
) -> dict[str, Any]:
    ranges = observations.ranges
    for graph in ranges:
        if refused := past_limits(graph, device.limits):
            return refusal_record(device, graph, refused)
    try:
        found = Assessment(name, device, evidence.sets.graphs, evidence, observations=observations)
    except RefusalError:
        for graph in ranges:
            if refused := refusals(graph, device, True):
                return refusal_record(device, graph, refused)
        raise
    examined, merged = found.examined.subject.graph, Ranges()
    merged.update(ranges[examined])
    for graph in ranges.keys() - {examined}:
        merged.take_in(ranges[graph], counterparts(graph, examined))
    return device_record(found, evidence.sets, merged, is_brief)


def _coverage(sets: InputSets) -> str:
    if sets.random:
        return (
            f"the verdicts rest on seeded random values for {', '.join(sets.random)}, which say "
            "little of real data; give real inputs"
        )
    if len(sets) == 1:
        return "the verdicts rest on one set of inputs, and another may go wrong; give several"
    sizes = len(set(sets.graphs))
    return f"the verdicts rest on {len(sets)} sets of inputs" + f", at {sizes} sizes" * (sizes > 1)
