"""For each operator, a graph of one node, and data that tells the ways of rounding apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from webnn_py.builder import GraphBuilder
from webnn_py.builder.signatures import signature_of
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Shape
from webnn_py.graph.names import camel_case
from webnn_py.graph.nodes import Graph
from webnn_py.operators import OPERATORS
from webnn_py.operators.conversion import Cast, QuantizeLinear
from webnn_py.operators.limits import Limits
from webnn_py.operators.reductions import Reduction

ROWS, IMAGE = (16, 32), (1, 8, 8, 8)
ORDINARY, SHORT_SUMS, _INFINITE = "ordinary numbers", "sums of one term", "infinities"
_OPPOSED = "infinities of both signs"
# Kinds of data, with the exponents of 2 between which the magnitudes lie. They reach both ends of
# float16's range and of float32's.
_REGIMES = (
    (ORDINARY, -1, 1),
    ("negative numbers", -4, 4),
    ("large numbers", 3, 7),
    ("large numbers", 12, 18),
    ("small numbers", -20, -8),
    ("small numbers", -14.01, -13.99),  # Rounding decides whether these are subnormal.
    ("large numbers", 124, 128),
    ("small numbers", -135, -120),
    (_INFINITE, -1, 1),
)
# The sum or the largest of many numbers is subnormal only if all are among the very least, and
# their product only if none is.
_LEAST = tuple(("small numbers", *e) for e in ((-7, -3), (-19, -16), (-24, -21), (-134, -132)))


@dataclass(frozen=True)
class Weights:
    """A constant, as a model would have it, since engines pack those for their fast kernels."""

    shape: Shape
    size: float = 1


@dataclass(frozen=True)
class Bias:
    """It tells a narrow result from a narrow sum. Every type holds its numbers, and half of them
    are 0, which leaves the least results in view."""

    length: int


def _indices(*shape: int) -> NDArray:
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape) % ROWS[0]


_WINDOW = {"input": IMAGE, "windowDimensions": [3, 3]}
_CONVOLUTION = {"input": IMAGE, "filter": Weights((8, 8, 3, 3)), "bias": Bias(8)}
_STATISTICS = {"mean": Weights((8,)), "variance": Weights((8,))}


def _cell(gates: int, *lead: int) -> dict[str, Any]:
    weights = Weights((*lead, gates * 4, 4), 1 / 8)
    return {"input": (*lead, 32, 4), "weight": weights, "recurrentWeight": weights, "hiddenSize": 4}


# What a call needs besides operands of the shape ROWS. A tuple is the shape of an input.
_CALLS: dict[str, dict[str, Any]] = {
    "matmul": {"a": (16, 64), "b": Weights((64, 32))},
    "gemm": {"a": (16, 64), "b": Weights((64, 32)), "c": Bias(32)},
    "conv2d": _CONVOLUTION,
    "convTranspose2d": _CONVOLUTION,
    "averagePool2d": _WINDOW,
    "l2Pool2d": _WINDOW,
    "maxPool2d": _WINDOW,
    "resample2d": {"input": IMAGE, "mode": "linear", "scales": [1.5, 1.5]},
    "batchNormalization": {"input": IMAGE, **_STATISTICS},
    "instanceNormalization": {"input": IMAGE},
    "softmax": {"axis": 1},
    "cumulativeSum": {"axis": 1},
    "reduceProduct": {"input": (128, 4), "axes": [1]},
    "argMax": {"input": (64, 64), "axis": 1},
    "argMin": {"input": (64, 64), "axis": 1},
    # Every type holds these coefficients, so it does not matter how a device rounds them.
    "linear": {"alpha": 0.75, "beta": 0},
    "leakyRelu": {"alpha": 3 / 256},
    "hardSigmoid": {"alpha": 3 / 16},
    "where": {"condition": np.uint8(_indices(*ROWS) % 2)},
    "quantizeLinear": {"zeroPoint": np.zeros(ROWS, np.int8)},
    "concat": {"axis": 0},
    "expand": {"newShape": [2, *ROWS]},
    "pad": {"beginningPadding": [0, 1], "endingPadding": [0, 1]},
    "reshape": {"newShape": [*ROWS[::-1]]},
    "slice": {"starts": [1, 0], "sizes": [15, 32]},
    "split": {"splits": 2},
    "tile": {"repetitions": [1, 2]},
    "gather": {"indices": _indices(16)},
    "gatherElements": {"indices": _indices(16, 32)},
    "gatherND": {"indices": _indices(16, 1)},
    "scatterElements": {"indices": _indices(1, 32), "updates": (1, 32)},
    "scatterND": {"indices": _indices(8, 1), "updates": (8, 32)},
    "dequantizeLinear": {
        "input": np.int8(_indices(*ROWS) - 7),
        "zeroPoint": np.zeros(ROWS, np.int8),
    },
    "gru": {**_cell(3, 1), "steps": 1},
    "lstm": {**_cell(4, 1), "steps": 1},
    "gruCell": {**_cell(3), "hiddenState": (32, 4)},
    "lstmCell": {**_cell(4), "hiddenState": (32, 4), "cellState": (32, 4)},
}


def float_operators() -> list[str]:
    return [
        name for name, op in OPERATORS.items() if any("float32" in s.types for s in op.operands)
    ]


def probe_graphs(name: str, data_type: str) -> list[Graph]:
    """The later ones settle what the first leaves open."""
    calls = [_CALLS.get(name, {})]
    if name == "cast":  # To its own type, it hides whether the operand or the result was rounded.
        calls = [{"dataType": target} for target in (data_type, "int32")]
    elif name in ("reduceLogSumExp", "reduceProduct"):  # Other terms hide a subnormal one.
        calls.append({"input": (256, 1)})
    return [_graph(name, data_type, call) for call in calls]


def _graph(name: str, data_type: str, needs: dict[str, Any]) -> Graph:
    operator, signature = OPERATORS[name], signature_of(name)
    builder, random = GraphBuilder(Limits(), False), np.random.default_rng(0)
    values: dict[str, Any] = {
        camel_case(slot.name): ROWS for slot in operator.operands if not slot.optional
    }
    if issubclass(operator, Reduction):
        values |= {"input": (64, 32), "axes": [1]}
    given = values | needs

    def operand(key: str, value: Any) -> Any:
        if key == "inputs":
            return [operand(f"input{i}", value) for i in range(2)]
        if isinstance(value, tuple):
            return builder.input(key, value, data_type)
        if isinstance(value, Weights):
            value = (value.size * 2 ** random.uniform(-1, 1, value.shape)).astype(data_type)
        if isinstance(value, Bias):
            value = np.resize(np.array([0, 3 / 128], data_type), value.length)
        return builder.constant(value)

    call = {key: operand(key, x) if key in signature.operands else x for key, x in given.items()}
    return builder.finish({f"y{i}": y for i, y in enumerate(signature.call(builder, call))})


def probe_inputs(graph: Graph) -> Iterator[tuple[str, dict[str, NDArray]]]:
    """By regime. The first depends on no overflow, no subnormal and no order of a sum."""
    random, (node,) = np.random.default_rng(1), graph.nodes
    is_sum, combines = node.op.sums, not (node.op.is_element_wise or node.op.moves)
    regimes = ((SHORT_SUMS, -1, 1),) * is_sum + _REGIMES + _LEAST * combines
    regimes += ((_OPPOSED, -1, 1),) * (not is_sum)
    if isinstance(node.op, Cast) and not node.output.type.is_float:
        regimes = regimes[:3]  # What an integer cannot hold is up to the device.
    descriptors = graph.input_descriptors
    info = next(iter(descriptors.values())).type
    for regime, low, high in regimes:
        if 2.0**low > info.largest or 2.0**high < info.smallest_normal * info.epsilon:
            continue
        arrays: list[NDArray] = []
        for descriptor in descriptors.values():
            shape = descriptor.shape
            x, picks = 2 ** random.uniform(low, high, shape), random.random(shape)
            if regime == SHORT_SUMS:
                x *= _lone_places(shape)
            elif regime == _INFINITE:
                x[picks < 0.03] = np.inf
            elif regime != ORDINARY:  # A sum of both signs would cancel, and hide the rounding.
                x *= random.choice([-1, 1], (shape[0], *[1] * len(shape[1:])) if is_sum else shape)
            if regime == _OPPOSED:
                x[picks < 0.25] *= np.inf
            if arrays and arrays[0].shape == shape:
                near = arrays[0] * (1 + 2 ** random.uniform(-14, -7, shape))
                ordinary = 2 ** random.uniform(-1, 1, shape)
                x = np.choose(random.integers(0, 3, shape), [x, near, ordinary])
            if arrays and isinstance(node.op, QuantizeLinear):
                x /= 50  # Many steps, so that a last digit can tip one.
            arrays.append(np.minimum(x, info.largest, where=np.isfinite(x), out=x))
        inputs = {k: x.astype(info.dtype) for k, x in zip(descriptors, arrays, strict=True)}
        yield _INFINITE if regime == _OPPOSED else regime, inputs


def _lone_places(shape: Shape) -> NDArray:
    """One in each row, or of an image one in each window."""
    places = np.zeros(shape, bool)
    if len(shape) == 2:
        places[range(shape[0]), np.arange(shape[0]) % 2] = True
    else:
        places[:, 0, ::3, ::3] = True
    return places
