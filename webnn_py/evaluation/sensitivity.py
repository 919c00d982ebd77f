"""How far the rounding of each value to float16 moves the outputs, from one backward pass."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from webnn_py.devices.cpu import CPU, WIDE
from webnn_py.evaluation.subjects import Live
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node, Value, float_inputs
from webnn_py.legalization.retyping import with_types
from webnn_py.operators import activations, matrices, normalization, reductions

# The root mean square of float16's relative rounding error.
_ROUNDING = 2**-11 / 2.4
_STEP = 1e-5
# A table that is gathered from is not worth a gradient of its own size.
_MAX_TABLE = 1 << 20


def sensitivities(
    graph: Graph, inputs: Mapping[str, NDArray], errors: Mapping[str, NDArray]
) -> dict[tuple[int, Value], float]:
    """For each node's index and each float32 value that it reads, the square of what rounding the
    value there adds to the outputs' relative error, along `errors`. Those are errors that were
    seen, so they point where the graph is sensitive. An output's reader has the index -1."""
    live: Live = {v: inputs[k].astype(v.descriptor.type.dtype) for k, v in graph.inputs.items()}
    for node in graph.nodes:
        live.update(zip(node.outputs, CPU.engine.compute(node, node.arrays(live)), strict=True))
    gradients: Live = {}
    for name, error in errors.items():
        if (value := graph.outputs[name]).descriptor.type.is_float:
            gradients[value] = error.astype("f")
    found = {(-1, value): _effect(live[value], g) for value, g in gradients.items()}
    random = np.random.default_rng(0)
    for node in reversed(graph.nodes):
        if not gradients.keys().isdisjoint(node.outputs):
            later = [gradients.pop(v, np.zeros(v.descriptor.shape, "f")) for v in node.outputs]
            for value in float_inputs(node):
                x = live.get(value, value.data)
                assert x is not None
                if value.data is not None and x.size > _MAX_TABLE:
                    # Its roundings are independent, and count about as much as the result's.
                    found[node.index, value] = _effect(live[node.outputs[0]], later[0])
                    continue
                places = (place for place, other in enumerate(node.inputs) if other is value)
                total = sum(_gradient(node, place, live, later, random) for place in places)
                gradient = np.nan_to_num(total, nan=0, posinf=0, neginf=0).astype(np.float32)
                found[node.index, value] = _effect(x, gradient)
                if value.data is None:
                    gradients[value] = gradients.get(value, 0) + gradient
        for value in node.outputs:
            del live[value]
    return found


def _effect(x: NDArray, gradient: NDArray) -> float:
    """Roundings count as independent, plus the one that really happens, which may be biased."""
    lost = np.nan_to_num(x.astype(np.float16) - x, nan=0, posinf=0, neginf=0)
    spread = np.where(lost == 0, 0, x) * gradient.astype(np.float64) * _ROUNDING
    return float(np.square(spread).sum() + np.sum(lost * gradient, dtype=np.float64) ** 2 / 4)


def _gradient(
    node: Node[Any], place: int, live: Live, later: list[NDArray], random: np.random.Generator
) -> NDArray:
    op, arrays, y, g = node.op, list[Any](node.arrays(live)), live[node.outputs[0]], later[0]
    x = arrays[place]
    if op.is_element_wise:
        return _summed_to(x.shape, g * _slope(node, place, arrays))
    if op.moves:
        return _moved_back(node, place, arrays, later)
    if isinstance(op, matrices.Matmul):
        a, b = (matrix.swapaxes(-1, -2) for matrix in arrays)
        return _summed_to(x.shape, a @ g if place else g @ b)
    if isinstance(op, matrices.Gemm):
        if place == 2:
            return _summed_to(x.shape, g * op.beta)
        flips = op.a_transpose, op.b_transpose
        a, b = (m if is_flipped else m.T for m, is_flipped in zip(arrays, flips, strict=False))
        product = op.alpha * (a @ g if place else g @ b)
        return np.asarray(product.T if flips[place] else product)
    if isinstance(op, activations.Softmax):
        return np.asarray(y * (g - (g * y).sum(op.axis, keepdims=True)))
    if isinstance(op, reductions.ReduceSum | reductions.ReduceMean):
        axes = op.reduced_axes(node.input)
        g = g.reshape([1 if axis in axes else size for axis, size in enumerate(x.shape)])
        count = op.count(node.input) if isinstance(op, reductions.ReduceMean) else 1
        return np.broadcast_to(g / count, x.shape)
    if isinstance(op, normalization.LayerNormalization) and place == 0:
        axes = tuple(op.parameter_axes(node.input))
        if axes == tuple(range(x.ndim - len(axes), x.ndim)):
            deviation = np.sqrt(x.var(axes, keepdims=True) + op.epsilon)
            z = (x - x.mean(axes, keepdims=True)) / deviation
            g = g if arrays[1] is None else g * arrays[1]
            mean, along = (term.mean(axes, keepdims=True) for term in (g, g * z))
            return np.asarray((g - mean - z * along) / deviation)
    # Any other operator is taken to pass a relative error on as it is.
    gain = math.sqrt(np.square(g * y, dtype=float).sum() / (np.square(x, dtype=float).sum() or 1))
    return np.asarray(gain * random.choice([-1, 1], x.shape))


def _in_doubles(node: Node[Any], arrays: Sequence[NDArray | None]) -> list[NDArray]:
    """On the wide engine, whose float16 is float64."""
    bare = replace(node, inputs=tuple(v and Value(v.descriptor) for v in node.inputs))
    (twin,) = with_types(Graph({}, {}, (bare,)), {"float32": "float16"}).nodes
    is_cast = node.op.name == "cast"
    return WIDE.engine.compute(twin if is_cast else replace(twin, op=node.op), arrays)


def _slope(node: Node[Any], place: int, arrays: list[Any]) -> Any:
    x = arrays[place].astype(np.float64)
    step = np.abs(x) * _STEP + 1e-12
    low, high = (
        _in_doubles(node, [*arrays[:place], np.asarray(moved), *arrays[place + 1 :]])[0]
        for moved in (x - step, x + step)
    )
    return (high - low) / (2 * step) if node.output.type.is_float else np.zeros(low.shape)


def _moved_back(node: Node[Any], place: int, arrays: list[Any], later: list[NDArray]) -> NDArray:
    """Moving each element's number shows where that element goes."""
    x = arrays[place]
    marked = [np.zeros(a.shape) if a.dtype.kind == "f" else a for a in arrays]
    marked[place] = np.arange(1.0, x.size + 1).reshape(x.shape)
    blank = replace(node, op=replace(node.op, value=0)) if node.op.name == "pad" else node
    total = sum(
        np.bincount(numbers.astype(np.int64).ravel(), g.ravel(), x.size + 1)
        for numbers, g in zip(_in_doubles(blank, marked), later, strict=True)
    )
    return np.asarray(total)[1:].reshape(x.shape)


def _summed_to(shape: Sequence[int], x: Any) -> NDArray:
    """Undo a broadcast."""
    x = np.sum(x, tuple(range(np.ndim(x) - len(shape))))
    ones = tuple(axis for axis, size in enumerate(shape) if size == 1)
    return np.asarray(np.sum(x, ones, keepdims=True))
