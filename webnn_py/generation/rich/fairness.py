"""Whether every sound implementation passes a case within WPT's tolerance."""

import math
from typing import Any

import numpy as np

from webnn_py.conformance import CaseTensor, check_output
from webnn_py.errors import ValidationError
from webnn_py.evaluation.unrounded import unrounded
from webnn_py.generation.rich.roundoff import roundoff
from webnn_py.generation.rich.settled import is_settled
from webnn_py.generation.sketches import Sketch, Solution, graph_of, solve, tolerance_of
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Value
from webnn_py.operators.conversion import QuantizeLinear
from webnn_py.operators.limits import Limits

MAX_TENSOR_ELEMENTS = 1 << 16
# Which way the errors of even and of odd nodes go. 0 is at random for each element.
_DIRECTIONS = ((1, 1), (-1, -1), (1, -1), (-1, 1), (0, 0), (0, 0))


def fair_solution(sketch: Sketch, limits: Limits) -> Solution | None:
    """None unless the sketch is valid, within the limits and fair."""
    try:
        graph = graph_of(sketch, limits)
    except ValidationError:
        return None
    if any(node.output.size > MAX_TENSOR_ELEMENTS for node in graph.nodes):
        return None
    solution = solve(sketch, graph)
    with np.errstate(all="ignore"):
        return solution if _is_fair(solution) else None


def mismatch(solution: Solution, outputs: dict[str, NDArray]) -> str:
    """What `test` would say of the first output that is wrong, if one is."""
    tolerance = tolerance_of(solution.graph)
    for name, y in solution.expected.items():
        values = y.ravel().astype(np.float64) if y.dtype.kind == "f" else y.ravel()
        expected = CaseTensor(solution.graph.outputs[name].descriptor, values)
        if problem := check_output(name, outputs[name], expected, tolerance).problem:
            return problem
    return ""


def _is_fair(solution: Solution) -> bool:
    errors: dict[Value, Any] = {}
    exact: dict[Value, NDArray] = {}
    for node in solution.graph.nodes:
        inputs = node.arrays(solution.arrays)
        if not is_settled(node, inputs, [solution.arrays[value] for value in node.outputs]):
            return False
        # An engine may join a quantization to the node before it.
        doubtful = exact if isinstance(node.op, QuantizeLinear) else errors
        has_exact_inputs = doubtful.keys().isdisjoint(node.given_inputs)
        for value, y in zip(node.outputs, unrounded(node, inputs), strict=True):
            error, exact[value] = roundoff(node, inputs, y, has_exact_inputs), y
            if not np.max(error) < math.inf:
                return False
            if np.any(error) or not has_exact_inputs or _is_rounded(solution.arrays[value], y):
                errors[value] = error
    directions = _DIRECTIONS[: None if len(errors) > 1 else 2] if errors else ()
    random = np.random.default_rng(0)
    trials = (_with_errors(solution, exact, errors, pair, random) for pair in directions)
    return not any(mismatch(solution, outputs) for outputs in trials)


def _is_rounded(stored: NDArray, y: NDArray) -> bool:
    return y.dtype.kind == "f" and not np.array_equal(stored, y, equal_nan=True)


def _with_errors(
    solution: Solution,
    exact: dict[Value, NDArray],
    errors: dict[Value, Any],
    directions: tuple[int, int],
    random: np.random.Generator,
) -> dict[str, NDArray]:
    """The outputs of an implementation that errs at each node as far as it may."""
    live = dict(solution.arrays)
    for node in solution.graph.nodes:
        if errors.keys().isdisjoint(node.given_inputs):
            results = [exact[value] for value in node.outputs]
        else:
            results = unrounded(node, node.arrays(live))
        for value, y in zip(node.outputs, results, strict=True):
            if value in errors:
                sign = directions[node.index % 2] or random.choice([-1, 1], y.shape)
                y = _moved(value, y, sign * errors[value], random)
            live[value] = y
    outputs = solution.graph.outputs.items()
    return {name: live[value].astype(value.descriptor.type.dtype) for name, value in outputs}


def _moved(value: Value, y: NDArray, error: Any, random: np.random.Generator) -> NDArray:
    info = value.descriptor.type
    if info.is_float:  # Uneven, so that equal values do not stay equal.
        return np.asarray(y + error * random.uniform(0.9, 1, y.shape))
    if not np.any(error):
        return y
    return np.asarray(np.clip(y.astype(np.int64) + error, info.min, info.max)).astype(info.dtype)
