"""Which ways of rounding give what a device gave."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import product
from typing import TypeVar

import numpy as np

from webnn_py.devices.device import Device
from webnn_py.devices.npu.arithmetic import Rounding
from webnn_py.devices.npu.engine import FLOAT_TYPES, engine_with
from webnn_py.errors import NotSupportedError, RefusalError, WebNNError
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph
from webnn_py.probing.probes import ORDINARY, SHORT_SUMS, probe_graphs, probe_inputs

Candidate = TypeVar("Candidate")
# Between float32's own error and float16's rounding.
_CLOSE = 2.0**-16
# A kernel's last float32 bits tip some narrow results the other way.
_TIPPED = 0.05


@dataclass
class Fit:
    """What one operator showed. `roundings` all fit it, and `problem` says why none is known."""

    roundings: list[Rounding] = field(default_factory=list)
    problem: str = ""
    message: str = ""
    # The kinds of data on which none fits.
    unexplained: list[str] = field(default_factory=list)


@cache
def all_roundings(data_type: str) -> list[Rounding]:
    """The plainest first."""
    types, yes_or_no = FLOAT_TYPES[FLOAT_TYPES.index(data_type) :], (False, True)
    ways = ("nearestEven", "towardZero"), ("infinity", "saturate")
    found = [Rounding(*parts) for parts in product(types, types, FLOAT_TYPES, *ways, yes_or_no)]
    return sorted(found, key=lambda rounding: len(rounding.changes_from(found[0])))


def answers(device: Device, graph: Graph) -> Callable[[Mapping[str, NDArray]], list[NDArray]]:
    executable = device.compile(graph)
    return lambda inputs: list(device.run(executable, graph, inputs).values())


def problem_of(error: Exception) -> str:
    """What became of one probe. The device being gone for good is no answer to a probe."""
    if isinstance(error, NotSupportedError) and not isinstance(error, RefusalError):
        raise error
    return "refused" if isinstance(error, RefusalError) else "crashed"


def fit_operator(device: Device, name: str, data_type: str, is_quick: bool = False) -> Fit:
    """With `is_quick`, only the types and the direction of rounding are asked for."""
    first, *others = probe_graphs(name, data_type)
    fit = _fit(device, first, data_type, all_roundings(data_type), is_quick)
    for graph in others if fit.roundings else ():
        fit.roundings = (
            _fit(device, graph, data_type, fit.roundings, False).roundings or fit.roundings
        )
    return fit


def _fit(
    device: Device, graph: Graph, data_type: str, candidates: list[Rounding], is_quick: bool
) -> Fit:
    (node,), limits = graph.nodes, device.limits
    edges = [("input", graph.inputs), ("output", graph.outputs)]
    if limits.refusal(node) or any(
        limits.boundary_refusal(role, value.descriptor)
        for role, values in edges
        for value in values.values()
    ):
        return Fit(problem="outside the limits")
    fit = Fit(candidates)
    try:
        run = answers(device, graph)
        for place, (regime, inputs) in enumerate(probe_inputs(graph)):
            emulate = cache(partial(_emulated, graph, data_type, inputs))
            relevant = partial(_relevant, sums=node.op.sums, regime=regime)
            fitting = best_fitting(run(inputs), {r: relevant(r) for r in fit.roundings}, emulate)
            if not fitting and not place:
                return Fit(problem="unexplained")
            fit.unexplained += [regime] * (not fitting)
            fit.roundings = fitting or fit.roundings
            if is_quick and regime == ORDINARY:
                break
    except WebNNError as error:
        return Fit(problem=problem_of(error), message=str(error))
    return fit


def _relevant(rounding: Rounding, sums: bool, regime: str) -> Rounding:
    """With the plain setting for whatever cannot matter, so that few need to be emulated."""
    if not sums:
        rounding = rounding._replace(accumulator="float32")
    if rounding.operands == rounding.results == "float32":
        rounding = rounding._replace(rounding="nearestEven")
    if regime in (ORDINARY, SHORT_SUMS):
        rounding = rounding._replace(overflow="infinity", flush_subnormals=False)
    return rounding


def _emulated(
    graph: Graph, data_type: str, inputs: Mapping[str, NDArray], rounding: Rounding
) -> list[NDArray]:
    (node,) = graph.nodes
    roundings = tuple(rounding if t == data_type else Rounding(t, t) for t in FLOAT_TYPES)
    live = {value: inputs[name] for name, value in graph.inputs.items()}
    return engine_with(roundings).compute(node, node.arrays(live))


def best_fitting(
    actual: Sequence[NDArray],
    candidates: Mapping[Candidate, Candidate],
    emulate: Callable[[Candidate], Sequence[NDArray]],
) -> list[Candidate]:
    """Those that no other beats by more than chance; none if all are far off. Each candidate is
    given with one that behaves the same."""
    got = _flat(actual)
    counts = {same: _differing(got, _flat(emulate(same))) for same in set(candidates.values())}
    least = min(counts.values())
    if least > _TIPPED * got.size:
        return []
    return [one for one, same in candidates.items() if counts[same] <= least + 3 * math.sqrt(least)]


def _flat(arrays: Iterable[NDArray]) -> NDArray:
    return np.concatenate([x.astype(np.float64).ravel() for x in arrays])


def _differing(a: NDArray, b: NDArray) -> int:
    is_close = np.abs(a - b) <= _CLOSE * np.minimum(np.abs(a), np.abs(b))
    return a.size - int(np.count_nonzero(is_close | (a == b) | (np.isnan(a) & np.isnan(b))))
