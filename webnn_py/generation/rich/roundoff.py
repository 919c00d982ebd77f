"""How far a sound implementation of one node may be from the exact result.

It takes a third of the node's share of WPT's tolerance, in ULP of the largest term of the plain
formula. So the bound grows where terms cancel, and is infinite where a term is out of range.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from webnn_py.evaluation.terms import averaged_axes, normalization_terms, terms_of, variance_of
from webnn_py.evaluation.unrounded import doubles, unrounded
from webnn_py.graph.data_types import DataType, NDArray
from webnn_py.graph.nodes import Node
from webnn_py.kernels.conversion import in_blocks
from webnn_py.operators import (
    activations,
    conversion,
    convolution,
    elementwise,
    matrices,
    normalization,
    pooling,
    recurrent,
    reductions,
)

# One rounding of the exact result.
_ROUND_ONCE = (
    *(elementwise.Add, elementwise.Sub, elementwise.Mul, activations.Prelu, activations.LeakyRelu),
    *(conversion.Cast, conversion.DequantizeLinear),
)
# Sums of products, and nothing else. A convolution may go through a transform.
_PLAIN_SUMS = (
    *(matrices.Matmul, matrices.Gemm, activations.Linear, reductions.CumulativeSum),
    *(reductions.ReduceSum, reductions.ReduceL1),
)


def roundoff(node: Node[Any], inputs: Sequence[Any], y: NDArray, has_exact_inputs: bool) -> Any:
    """A bound for each element of `y`, the unrounded first result, or one bound for all."""
    op, info, xs = node.op, node.output.type, doubles(inputs)
    if isinstance(op, conversion.QuantizeLinear):
        return _quantization_error(node, xs, has_exact_inputs)
    if isinstance(op, recurrent.Recurrent):
        return 0 if has_exact_inputs and _counts_exactly(op, xs, y) else math.inf
    share = op.ulp(info.name, [value.descriptor for value in node.given_inputs])
    if not info.is_float:
        return share if isinstance(op, pooling.Resample2d) else 0
    absolute = op.absolute_tolerances[info.bits == 16] / 3 if op.absolute_tolerances else 0
    if not share:
        return absolute
    if isinstance(op, normalization.InstanceNormalization):
        share = min(op.ulps)  # A third of float16's share is more than the value itself.
    terms = np.maximum(_largest_term(node, xs, y), np.abs(y))
    error = np.where(terms == 0, 0, max(share / 3, 0.5) * _spacing(terms, info))
    if absolute:  # The operator alone must meet this one.
        error = np.minimum(error, absolute)
    if has_exact_inputs and isinstance(op, _ROUND_ONCE):
        error = np.where((terms == np.abs(y)) & (y.astype(info.dtype) == y), 0, error)
    elif has_exact_inputs and isinstance(op, _PLAIN_SUMS):
        error = np.where(terms * info.epsilon < _grain_of_terms(op, xs), 0, error)
    if isinstance(op, conversion.Cast):  # Only a cast is sure to overflow to infinity.
        return np.where(terms > info.largest, 0, error)
    is_from_infinity = np.isinf(y) & any(x is not None and np.isinf(x).any() for x in xs)
    return np.where(is_from_infinity, 0, np.where(terms <= info.largest / 2, error, math.inf))


def _spacing(magnitude: NDArray, info: DataType) -> Any:
    return np.ldexp(info.epsilon, np.frexp(magnitude)[1] - 1)


def _grain(x: Any) -> float:
    """The largest power of two that divides every element, up to 1."""
    return next((2.0**-k for k in range(12) if not np.any(np.ldexp(x, k) % 1)), 0)


def _grain_of_terms(op: Any, xs: Sequence[Any]) -> float:
    factors = [*xs, getattr(op, "alpha", None), getattr(op, "beta", None)]
    return math.prod(_grain(x) for x in factors if x is not None)


def _counts_exactly(op: recurrent.Recurrent, xs: Sequence[Any], y: NDArray) -> bool:
    """WPT's tolerance leaves no room for a sigmoid or a tanh, but small integers need none."""
    are_units = all(np.isin(x, (-1, 0, 1)).all() for x in xs if x is not None)
    return set(op.activations) == {"relu"} and are_units and bool(np.abs(y).max() <= 256)


def _quantization_error(node: Node[Any], xs: Sequence[Any], has_exact_inputs: bool) -> Any:
    """A step, near a tie or after a float operator that may really run on integers."""
    x, scale, zero_point = in_blocks(*xs)
    steps, info = x / scale, node.input.type
    reach = info.largest / 2 if node.output.type.bits <= 8 else 0.25 / info.epsilon
    if (np.abs(steps) + np.abs(zero_point)).max() > reach or scale.max() * info.smallest_normal > 1:
        return math.inf
    is_near_tie = np.abs(steps % 1 - 0.5) <= 2 * info.epsilon * (np.abs(steps) + np.abs(zero_point))
    is_exact = (np.frexp(scale)[0] == 0.5) & (zero_point % 2 == 0) & (steps % 0.5 == 0)
    return np.where(is_near_tie & ~is_exact | (not has_exact_inputs), 1, 0).reshape(xs[0].shape)


def _unless_tiny(terms: Any, node: Node[Any], *factors: NDArray) -> Any:
    """Infinity if a product of these factors could be subnormal."""
    least = math.prod(np.abs(x[x != 0]).min(initial=1) for x in factors)
    return terms if least >= node.output.type.smallest_normal else math.inf


def _unless_huge(terms: Any, node: Node[Any], partial_result: Any) -> Any:
    return np.where(partial_result <= node.output.type.largest / 2, terms, math.inf)


def _largest_term(node: Node[Any], xs: Sequence[Any], y: NDArray) -> Any:
    """Of the operator's plain formula, where that may be larger than the result."""
    op, x = node.op, xs[0]
    match op:
        case reductions.ReduceSum() | reductions.CumulativeSum() | activations.Linear():
            return terms_of(node, xs)
        case reductions.ReduceMean():
            return _of_mean(node, xs, op.count(node.input))
        case pooling.AveragePool2d():
            return _of_mean(node, xs, math.prod(op.window(node.input)))
        case matrices.Matmul() | convolution.Convolution():
            return _unless_tiny(terms_of(node, xs), node, x, xs[1])
        case matrices.Gemm():
            terms = _unless_tiny(terms_of(node, xs), node, x, xs[1])
            return _unless_huge(terms, node, np.abs(x).sum() * np.abs(xs[1]).max())
        case reductions.ReduceSumSquare():
            return _unless_huge(_unless_tiny(0, node, x, x), node, y)
        case reductions.ReduceL2() | pooling.L2Pool2d():
            return _unless_huge(_unless_tiny(0, node, x, x), node, y * y)
        case reductions.ReduceProduct():
            sizes = np.where(x == 0, 1, np.abs(x))
            least, most = (unrounded(node, [f(sizes, 1)])[0] for f in (np.minimum, np.maximum))
            return _unless_huge(0, node, np.maximum(most, 4 / least))
        case reductions.ReduceLogSum():
            return np.exp(terms_of(node, xs) - y)
        case reductions.ReduceLogSumExp():
            return 1 + math.log(op.count(node.input))
        case pooling.Resample2d():  # A rounded coordinate lets a little of each neighbour in.
            longest = max(node.input.shape[axis] for axis in op.axes)
            return terms_of(node, xs) + np.abs(x).max() * longest / 32
        case normalization.Normalization():
            return _of_normalization(node, xs)
        case activations.Softmax():  # The rounding of an exponent grows with its size.
            return np.where(y == 0, 0, y * (x.max(op.axis, keepdims=True) - x) / 2)
    return _of_element_wise(node, xs, y)


def _of_element_wise(node: Node[Any], xs: Sequence[Any], y: NDArray) -> Any:
    op, x, size = node.op, xs[0], np.abs(xs[0])
    match op:
        case elementwise.Pow():
            return np.where(y == 0, 0, np.abs(y * np.log(np.abs(y))) / 4)
        case elementwise.Div():
            return _unless_tiny(0, node, 1 / xs[1])
        case conversion.DequantizeLinear():
            is_exact = size.max() + np.abs(xs[2]).max() <= 1 / node.output.type.epsilon
            return 0 if is_exact else math.inf
        case activations.HardSigmoid():
            terms = terms_of(node, xs)
            return np.where(np.abs(op.alpha * x + op.beta - 0.5) > 0.5 + terms / 64, 0, terms)
        case activations.HardSwish():
            return _unless_huge(np.where(size > 3.1, 0, size * (size + 3) / 6), node, 6 * size)
        case activations.Gelu():
            return size / 4
        case activations.Elu():
            return np.where(x < 0, abs(op.alpha) / 2, 0)
        case activations.Softplus():
            return _unless_huge(0.5, node, np.exp(x))
        case activations.Softsign():
            return _unless_huge(0, node, 4 * size)
        case activations.Tanh():
            return 0.25
    return 0


def _of_mean(node: Node[Any], xs: Sequence[Any], count: int) -> Any:
    terms = _unless_tiny(terms_of(node, xs), node, xs[0] / count)
    return _unless_huge(terms, node, terms * count)


def _of_normalization(node: Node[Any], xs: Sequence[Any]) -> Any:
    info, variance = node.output.type, variance_of(node, xs)
    if isinstance(node.op, normalization.BatchNormalization):
        terms = terms_of(node, xs)
    else:  # The variance may be a difference of two means.
        squares = (xs[0] * xs[0]).sum(averaged_axes(node), keepdims=True)
        count = xs[0].size // squares.size
        terms = normalization_terms(node, xs, squares / count / variance / 2)
        terms = _unless_huge(terms, node, squares)
    # Below this, it matters whether a subnormal epsilon is flushed.
    return np.where(variance >= info.smallest_normal / info.epsilon, terms, math.inf)
