"""Learning a device's arithmetic from outside, and checking what was learnt."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from webnn_py.devices.device import Device
from webnn_py.devices.npu.arithmetic import FUSIONS
from webnn_py.devices.npu.device import npu_with
from webnn_py.errors import WebNNError
from webnn_py.evaluation.refusals import past_limits
from webnn_py.evaluation.subjects import WideSubject
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.names import camel_case
from webnn_py.graph.nodes import Graph
from webnn_py.operators import OPERATORS
from webnn_py.probing.chains import CHECKS, NEIGHBOURS, Recipe, drawn
from webnn_py.probing.fitting import (
    Fit,
    all_roundings,
    answers,
    best_fitting,
    fit_operator,
    problem_of,
)
from webnn_py.probing.probes import float_operators
from webnn_py.probing.summary import Entry, entries_for

PROBED_TYPES = ("float32", "float16")
# Those that an engine would be the first to compute narrowly.
_TELLING = ("matmul", "gemm", "conv2d", "add", "softmax", "reduceMean")
# A check's errors count as alike within this factor, or if both are float32's own.
_ALIKE, _NEGLIGIBLE = 2, 1e-5
_PROBLEMS = {
    "refused": "not probed, as the device refused",
    "crashed": "not probed, as the device crashed or hung on",
    "unexplained": "no setting gives the results of",
}


class Check(NamedTuple):
    """The errors are root mean squares against `reference`, over that of its values."""

    graph: str
    data_type: str
    device_error: float
    profile_error: float
    same_bits: float

    @property
    def is_alike(self) -> bool:
        low, high = sorted([self.device_error, self.profile_error])
        return high <= max(_ALIKE * low, _NEGLIGIBLE)


class Neighbours(NamedTuple):
    """The settings that only graphs of several nodes show."""

    before_products: str = ""
    fuses: str = FUSIONS[0]


_ALONE = Neighbours()


@dataclass
class Learnt:
    """Of the nodes of one type. `unsettled` has what is not expressed or is open, in sentences."""

    entries: list[Entry]
    unsettled: list[str]
    neighbours: Neighbours = _ALONE

    def settings(self, neighbours: Neighbours | None = None) -> dict[str, Any]:
        table: dict[str, Any] = {e.key: e.changes for e in self.entries if e.changes}
        chosen = (neighbours or self.neighbours)._asdict().items()
        return table | {camel_case(key): x for key, x in chosen if x != getattr(_ALONE, key)}


@dataclass
class Probed:
    device: Device
    by_type: dict[str, Learnt]
    checks: list[Check]

    @property
    def unsettled(self) -> list[str]:
        return [f"{key}: {line}" for key, one in self.by_type.items() for line in one.unsettled]

    @property
    def profile(self) -> dict[str, Any]:
        return {
            "version": 1,
            "probed": {
                "device": self.device.description,
                "date": datetime.now(UTC).isoformat(timespec="seconds"),
                "unsettled": self.unsettled,
                "checks": [
                    {key: x if x == x else None for key, x in check._asdict().items()}
                    for check in self.checks
                ],
            },
            "arithmetic": {key: learnt.settings() for key, learnt in self.by_type.items()},
            "unsupported": "refuse",
            "limits": self.device.limits.to_dict(),
        }


def probe(device: Device, on_probe: Callable[[str], None] = lambda _: None) -> Probed:
    by_type, checks = {}, list[Check]()
    with np.errstate(all="ignore"):
        for data_type in PROBED_TYPES:
            by_type[data_type] = learnt = _learn(device, data_type, on_probe)
            checks += _checks(device, data_type, learnt)
    return Probed(device, by_type, checks)


def calibrated(device: Device) -> Device:
    """The device with its `twin`, if a quick probe shows that it computes float32 narrowly."""
    if device.is_ours or device.twin:
        return device
    with np.errstate(all="ignore"):
        fits = (fit_operator(device, name, "float32", is_quick=True) for name in _TELLING)
        if all(not fit.roundings or all_roundings("float32")[0] in fit.roundings for fit in fits):
            return device
        by_type = {data_type: _learn(device, data_type) for data_type in PROBED_TYPES}
    narrowed: dict[str, list[str]] = {}
    for entry in by_type["float32"].entries:
        types = {entry.rounding.operands, entry.rounding.results}
        for name in entry.operators:
            sums_in = {entry.rounding.accumulator} if OPERATORS[name].sums else set()
            for data_type in sorted((types | sums_in) - {"float32"}):
                narrowed.setdefault(data_type, []).append(name)
    # It stands for nodes that run alone, which have no neighbours to be fused with.
    arithmetic = {data_type: learnt.settings(_ALONE) for data_type, learnt in by_type.items()}
    twin = npu_with("the profile", {"arithmetic": arithmetic})
    return replace(device, twin=twin, narrowed=narrowed)


def _emulation(data_type: str, settings: Mapping[str, Any]) -> Device:
    return npu_with("the profile", {"arithmetic": {data_type: settings}})


def _learn(
    device: Device, data_type: str, on_probe: Callable[[str], None] = lambda _: None
) -> Learnt:
    fits = {}
    for name in float_operators():
        on_probe(f"{name} in {data_type}")
        fits[name] = fit_operator(device, name, data_type)
    if not any(fit.roundings for fit in fits.values()):
        return Learnt([], list(_shortfalls(fits)))
    learnt = Learnt(entries_for(fits, data_type), list(_shortfalls(fits)))
    for entry in learnt.entries:
        if entry.open:
            learnt.unsettled.append(
                f"for {entry.key}, the probes left open {', '.join(entry.open)}"
            )
    stores = "", *(other for other in ("bfloat16", "float16") if other != data_type)
    left = [Neighbours(*pair) for pair in product(stores, FUSIONS)]
    for title, graph, inputs, actual in _runs(device, NEIGHBOURS, data_type, learnt):
        emulate = partial(_among, data_type, learnt, graph, inputs)
        if fitting := best_fitting([actual], {one: one for one in left}, emulate):
            left = fitting
        else:
            learnt.unsettled.append(f"no setting gives the results of {title}")
    learnt.neighbours, is_open = left[0], {one.fuses for one in left} == {*FUSIONS}
    if is_open and any(entry.rounding.narrowest != "float32" for entry in learnt.entries):
        learnt.unsettled.append("the probes left open what is fused")
    return learnt


def _among(
    data_type: str, learnt: Learnt, graph: Graph, inputs: dict[str, NDArray], neighbours: Neighbours
) -> list[NDArray]:
    return [_emulation(data_type, learnt.settings(neighbours)).compute(graph, inputs)["y"]]


def _shortfalls(fits: Mapping[str, Fit]) -> Iterator[str]:
    names: dict[str, list[str]] = defaultdict(list)
    examples: dict[str, str] = {}
    for name, fit in fits.items():
        if fit.problem in _PROBLEMS:
            names[_PROBLEMS[fit.problem]].append(name)
            examples.setdefault(_PROBLEMS[fit.problem], fit.message and f" ({fit.message})")
        for regime in dict.fromkeys(fit.unexplained):
            names[f"on {regime}, no setting gives the results of"].append(name)
    for words, operators in names.items():
        listed = "every operator" if len(operators) == len(fits) else ", ".join(operators)
        yield f"{words} {listed}{examples.get(words, '')}"


def _runs(
    device: Device, recipes: Mapping[str, Recipe], data_type: str, learnt: Learnt
) -> Iterator[tuple[str, Graph, dict[str, NDArray], NDArray]]:
    """Each graph that the device runs, with its inputs and the device's output."""
    for title, recipe in recipes.items():
        graph, inputs = drawn(recipe, data_type)
        try:
            if past_limits(graph, device.limits):
                learnt.unsettled.append(f"not probed, as it is outside the limits: {title}")
                continue
            (actual,) = answers(device, graph)(inputs)
        except WebNNError as error:
            learnt.unsettled.append(f"{_PROBLEMS[problem_of(error)]} {title}")
        else:
            yield title, graph, inputs, actual


def _checks(device: Device, data_type: str, learnt: Learnt) -> Iterator[Check]:
    emulation = _emulation(data_type, learnt.settings())
    recipes = CHECKS if learnt.entries else {}
    for title, graph, inputs, actual in _runs(device, recipes, data_type, learnt):
        exact = WideSubject(graph).outputs(inputs)[0].astype(np.float64)
        emulated = emulation.compute(graph, inputs)["y"]
        errors = (np.linalg.norm(y - exact) / np.linalg.norm(exact) for y in (actual, emulated))
        figures = (float(f"{x:.3g}") for x in (*errors, np.mean(actual == emulated)))
        check = Check(title, data_type, *figures)
        if not check.is_alike:
            learnt.unsettled.append(f"the profile mispredicts the error of {title}")
        yield check
