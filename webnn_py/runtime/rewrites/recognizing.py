"""Rewrites that recognize what exporters write out. They apply to float32 only: in float16, each
operator's rounding is part of the result."""

import math
from typing import Any

from webnn_py.graph.nodes import Node, Value
from webnn_py.operators.activations import Softmax
from webnn_py.operators.elementwise import Add, Div, Erf, Mul, Sqrt, Sub
from webnn_py.operators.matrices import Matmul
from webnn_py.operators.reductions import ReduceMean
from webnn_py.runtime.fused import Attention, WrittenGelu, WrittenLayerNorm
from webnn_py.runtime.rewrites.base import Replacement, Sweep, either_way, rewritten, scalar


def is_float32(node: Node[Any], *kinds: type) -> bool:
    return (
        isinstance(node.op, kinds) and node.output.data_type == "float32" and node.output.size > 0
    )


def _scaled(sweep: Sweep, value: Value | None) -> tuple[Value, float] | None:
    """x and c, if the value is x times the number c, or x over its reciprocal."""
    if node := sweep.producer(value, Div):
        divisor = scalar(node.inputs[1], node.given_inputs[0])
        return (node.given_inputs[0], 1 / divisor) if divisor else None
    for x, other in either_way(sweep.producer(value, Mul)):
        if (factor := scalar(other, x)) is not None:
            return x, factor
    return None


def _unscaled(sweep: Sweep, value: Value | None, factor: float) -> Value | None:
    found = _scaled(sweep, value)
    return found[0] if found and math.isclose(found[1], factor, rel_tol=1e-7) else None


def _one_plus_erf(sweep: Sweep, value: Value | None) -> Value | None:
    """x, if the value is 1 + erf(x / sqrt(2))."""
    for term, one in either_way(sweep.producer(value, Add)):
        if (erf := sweep.producer(term, Erf)) and scalar(one, term) == 1:
            return _unscaled(sweep, erf.inputs[0], math.sqrt(0.5))
    return None


def recognize_gelu(sweep: Sweep, node: Node[Any]) -> Replacement:
    """The product of x, a half, and 1 + erf(x / sqrt(2)), in any order."""
    if not is_float32(node, Mul):
        return None
    for pair, last in either_way(node):
        for first, second in either_way(sweep.producer(pair, Mul)):
            for x, half, gate in (
                (first, second, last),
                (first, last, second),
                (last, first, second),
            ):
                if scalar(half, x) == 0.5 and _one_plus_erf(sweep, gate) is x:
                    return rewritten(node, WrittenGelu(), x)
    return None


def averaged(sweep: Sweep, value: Value | None) -> Value | None:
    """x, if the value is its mean along the last axis."""
    mean = sweep.producer(value, ReduceMean)
    if not mean or not mean.op.keep_dimensions:
        return None
    return mean.inputs[0] if mean.op.reduced_axes(mean.input) == (mean.input.rank - 1,) else None


def recognize_layer_normalization(sweep: Sweep, node: Node[Any]) -> Replacement:
    """d / sqrt(mean(d * d) + epsilon), where d is x - mean(x)."""
    if not is_float32(node, Div):
        return None
    centred, root = sweep.producer(node.inputs[0], Sub), sweep.producer(node.inputs[1], Sqrt)
    if not centred or not root or averaged(sweep, centred.inputs[1]) is not centred.inputs[0]:
        return None
    for variance, term in either_way(sweep.producer(root.inputs[0], Add)):
        square, epsilon = sweep.producer(averaged(sweep, variance), Mul), scalar(term, variance)
        if square and square.inputs == centred.outputs * 2 and epsilon is not None:
            return rewritten(node, WrittenLayerNorm(epsilon), centred.inputs[0], None, None)
    return None


def absorb_scale_and_bias(sweep: Sweep, node: Node[Any]) -> Replacement:
    if not is_float32(node, Mul, Add):
        return None
    for value, vector in either_way(node):
        norm = sweep.sole_producer(value, WrittenLayerNorm)
        if norm and vector.descriptor.shape == value.descriptor.shape[-1:]:
            x, scale, bias = norm.inputs
            if isinstance(node.op, Add) and not bias:
                return rewritten(node, norm.op, x, scale, vector)
            if isinstance(node.op, Mul) and not bias and not scale:
                return rewritten(node, norm.op, x, vector, None)
    return None


def recognize_attention(sweep: Sweep, node: Node[Any]) -> Replacement:
    """softmax(query @ keys * scale + mask) @ values, over a batch of heads."""
    if not is_float32(node, Matmul) or node.output.rank != 4:
        return None
    softmax = sweep.sole_producer(node.inputs[0], Softmax)
    if not softmax or softmax.op.axis != softmax.input.rank - 1:
        return None
    logits = softmax.given_inputs[0]
    for scores, mask in [(logits, None), *either_way(sweep.sole_producer(logits, Add))]:
        scaled = sweep.sole_producer(scores, Mul, Div) and _scaled(sweep, scores)
        unscaled, scale = scaled or (scores, 1.0)
        product = sweep.sole_producer(unscaled, Matmul)
        # The reciprocal of an extreme divisor would not fit float32.
        if product and product.output == softmax.input and 2**-20 <= scale <= 1:
            tensors = [*product.given_inputs, node.given_inputs[1]]
            if all(
                v.descriptor.shape[:-2] == node.output.shape[:-2] and v.descriptor.size
                for v in tensors
            ):
                return rewritten(node, Attention(scale), *tensors, mask)
    return None
