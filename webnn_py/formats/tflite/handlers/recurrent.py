"""TFLite's recurrent operators, which keep their state in variable inputs."""

import math
from collections.abc import Callable

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.decompositions.fixed_point import rescaled
from webnn_py.decompositions.recurrent import MAX_UNROLLED_STEPS, item
from webnn_py.formats.tflite.fixed_point import centred, is_exact, scale_of, stored
from webnn_py.formats.tflite.node import FUSED_BOUNDS, TfliteNode, handles
from webnn_py.graph.data_types import DATA_TYPES

_HIDDEN, _CELL = 18, 19
_TANH = 4


def _activated(node: TfliteNode, x: MLOperand) -> MLOperand:
    """By the schema's ActivationFunctionType."""
    b, code = node.builder, node.option("fusedActivationFunction")
    if code not in (*FUSED_BOUNDS, _TANH):
        raise Unsupported(f"webnn_py has not written the activation {code}")
    return b.tanh(x) if code == _TANH else b.bounded(x, *FUSED_BOUNDS[code])


def _state(node: TfliteNode, index: int, batch: int) -> MLOperand:
    return node.builder.reshaped(node.real(index), [batch, math.prod(node.shape(index)) // batch])


def _as_kept(node: TfliteNode, index: int, y: MLOperand) -> MLOperand:
    """Quantized state is rounded at each step."""
    b, record = node.builder, node.tensor(index).record
    found = record.quantization
    return b.dequantized(b.quantized(y, found, record.type_name), found) if found else y


def _over_time(node: TfliteNode, step: Callable[[MLOperand], MLOperand]) -> MLOperand:
    b, x = node.builder, node.real(0)
    if "SEQUENCE" not in node.name:
        return step(x)
    axis = 0 if node.option("timeMajor") else 1
    if x.shape[axis] > MAX_UNROLLED_STEPS:
        raise Unsupported(f"it may have up to {MAX_UNROLLED_STEPS} steps, not {x.shape[axis]}")
    x = b.transposed(x, [axis, 1 - axis, 2])
    return b.stack([step(item(b, x, place)) for place in range(x.shape[0])], axis)


def _batch(node: TfliteNode) -> int:
    return node.shape(0)[int("SEQUENCE" in node.name and bool(node.option("timeMajor")))]


def _clipped(node: TfliteNode, x: MLOperand, option: str) -> MLOperand:
    bound = node.option(option)
    return node.builder.clamp(x, min_value=-bound, max_value=bound) if bound > 0 else x


@handles("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def simple_network(node: TfliteNode) -> MLOperand:
    node.make_weights_signed(1, 2)
    b, hidden = node.builder, _state(node, 4, _batch(node))
    weights, recurrent, bias = map(node.real, (1, 2, 3))

    def step(x: MLOperand) -> MLOperand:
        nonlocal hidden
        fresh = b.gemm(x, weights, c=bias, b_transpose=True)
        hidden = _activated(node, b.gemm(hidden, recurrent, c=fresh, b_transpose=True))
        return hidden

    y = _over_time(node, step)
    node.keep(4, hidden)
    return y


@handles("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(node: TfliteNode) -> MLOperand:
    """From input 1 come the weights, recurrent weights, peepholes and biases of the gates; then
    the projection, the state, and the gates' layer normalizations."""
    if node.name == "LSTM" and node.option("kernelType"):
        raise Unsupported("webnn_py has not written its basic kernel")
    if node.quantization(0) is None:
        node.make_weights_signed(*range(1, 12), 16)
    elif node.has(21) or node.has(16):
        raise Unsupported("webnn_py has not written a quantized one that normalizes or projects")
    b, batch = node.builder, _batch(node)
    given = {i: node.real(i) for i in node.places if node.has(i) and i not in (0, _HIDDEN, _CELL)}
    hidden, cell = _state(node, _HIDDEN, batch), _state(node, _CELL, batch)

    def saturated(x: MLOperand) -> MLOperand:
        """The integer kernel holds a gate's sum in 16 bits, of which 12 are the fraction."""
        return b.clamp(x, min_value=-8, max_value=8) if node.quantization(0) else x

    def gate(x: MLOperand, number: int, peephole: int | None = None) -> MLOperand:
        bias, scale = given[12 + number], given.get(20 + number)
        total = b.gemm(x, given[1 + number], c=None if scale else bias, b_transpose=True)
        total = saturated(b.gemm(hidden, given[5 + number], c=saturated(total), b_transpose=True))
        total = b.add(total, b.mul(cell, given[peephole])) if peephole in given else total
        return (
            b.layer_normalization(total, scale=scale, bias=bias, epsilon=1e-8) if scale else total
        )

    def step(x: MLOperand) -> MLOperand:
        nonlocal hidden, cell
        forget = b.sigmoid(gate(x, 1, 10))
        admit = b.sigmoid(gate(x, 0, 9)) if 1 in given else b.linear(forget, alpha=-1, beta=1)
        total = b.add(b.mul(forget, cell), b.mul(admit, _activated(node, gate(x, 2))))
        cell = _as_kept(node, _CELL, _clipped(node, total, "cellClip"))
        y = b.mul(b.sigmoid(gate(x, 3, 11)), _activated(node, cell))
        if 16 in given:
            y = _clipped(node, b.gemm(y, given[16], c=given.get(17), b_transpose=True), "projClip")
        hidden = _as_kept(node, _HIDDEN, y)
        return hidden

    node.option("projClip")  # Without a projection it clips nothing.
    y = _over_time(node, step)
    node.keep(_HIDDEN, hidden)
    node.keep(_CELL, cell)
    return y


@handles("SVDF")
def svdf(node: TfliteNode) -> MLOperand:
    """Each filter remembers its last few features, and weighs them by their age."""
    b, batch = node.builder, _batch(node)
    (filters, memory), rank = node.shape(2), node.option("rank")
    is_quantized, record = node.quantization(0) is not None, node.tensor(4).record
    if not is_quantized:
        node.make_weights_signed(1, 2)
    if exact := is_exact(node, 0, 1, 2, 4):
        terms = b.mul(b.with_axis(centred(node, 0), 1), centred(node, 1))
        factor = scale_of(node, 0) * scale_of(node, 1) / scale_of(node, 4)
        newest = rescaled(b, b.reduce_sum(terms, axes=[2]), factor)
        info = DATA_TYPES[record.type_name]
        newest = b.cast(b.clamp(newest, min_value=info.min, max_value=info.max), record.type_name)
    else:
        newest = node.finished(b.gemm(node.real(0), node.real(1), b_transpose=True), record)
    state = b.with_axis(newest, 2)
    if memory > 1:
        older = b.section(b.reshape(node.stored(4), [batch, filters, memory]), 2, 1, memory - 1)
        state = b.concat([older, state], 2)
    node.keep(4, state)
    if exact:
        past, ages = b.cast(state, "int64"), centred(node, 2)
        bias = centred(node, 3) if node.has(3) else None
    else:
        past = b.dequantized(state, record.quantization) if record.quantization else state
        ages, bias = node.real(2), node.bias(3, 4, 2)
    terms = b.reshape(b.mul(past, ages), [batch, filters // rank, rank * memory])
    y = b.plus(b.reduce_sum(terms, axes=[2]), bias)
    if not is_quantized:
        return _activated(node, y)
    node.option("fusedActivationFunction")  # The integer kernel only saturates.
    if not exact:
        return y
    factor = scale_of(node, 4) * scale_of(node, 2) / scale_of(node)
    return stored(node, rescaled(b, y, factor), (-np.inf, np.inf))
