"""Kernels of the activation functions, in forms that stay accurate in the tails."""

import math

from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import Width, define, on_halves
from webnn_py.kernels.elementwise import primitive
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.operators import activations as ops

define(ops.Tanh, Width.SINGLE)(primitive("tanh"))


@define(ops.Relu, Width.STORED)
def relu(xp: Backend, node: object, x: Array) -> Array:
    return xp.clip(x, 0, None)


@define(ops.Sigmoid, Width.SINGLE)
def sigmoid(xp: Backend, node: object, x: Array) -> Array:
    # Neither exponential can overflow, so subnormal results survive.
    return xp.exp(xp.clip(x, None, 0)) / (1 + xp.exp(-xp.abs(x)))


@define(ops.Softplus, Width.SINGLE)
def softplus(xp: Backend, node: Node[ops.Softplus], x: Array) -> Array:
    return xp.clip(x, 0, None) + xp.log1p(xp.exp(-xp.abs(x)))


@define(ops.Softsign, Width.SINGLE)
def softsign(xp: Backend, node: Node[ops.Softsign], x: Array) -> Array:
    finite = xp.clip(x, -1e30, 1e30)
    return finite / (1 + xp.abs(finite))


@define(ops.Gelu, Width.DOUBLE)
def gelu(xp: Backend, node: Node[ops.Gelu], x: Array) -> Array:
    # 1 + erf cancels for negative inputs. The clip keeps infinity from meeting zero.
    return 0.5 * xp.clip(x, -100, None) * xp.erfc(x * -math.sqrt(0.5))


@define(ops.HardSwish, Width.SINGLE)
def hard_swish(xp: Backend, node: Node[ops.HardSwish], x: Array) -> Array:
    inner = xp.clip(x, -3, 3)
    return xp.where(x >= 3, x, inner * (inner + 3) / 6)


@define(ops.Elu, Width.SINGLE)
def elu(xp: Backend, node: Node[ops.Elu], x: Array) -> Array:
    return xp.where(x < 0, node.op.alpha * xp.expm1(x), x)


@define(ops.LeakyRelu, Width.SINGLE)
def leaky_relu(xp: Backend, node: Node[ops.LeakyRelu], x: Array) -> Array:
    return xp.where(x < 0, node.op.alpha * x, x)


@define(ops.Prelu, Width.SINGLE)
def prelu(xp: Backend, node: Node[ops.Prelu], x: Array, slope: Array) -> Array:
    return xp.where(x < 0, slope * x, x)


@define(ops.Linear, Width.DOUBLE)
def linear(xp: Backend, node: Node[ops.Affine], x: Array) -> Array:
    return node.op.alpha * x + node.op.beta


@define(ops.HardSigmoid, Width.DOUBLE)
def hard_sigmoid(xp: Backend, node: Node[ops.HardSigmoid], x: Array) -> Array:
    return xp.clip(linear(xp, node, x), 0, 1)


@define(ops.Clamp, Width.STORED)
def clamp(xp: Backend, node: Node[ops.Clamp], x: Array) -> Array:
    (low, high), data_type = node.op.bounds, node.input.data_type
    if data_type != "uint64":
        return x if low is None and high is None else xp.clip(x, low, high)
    x = xp.sortable(x, data_type)
    for choose, bound in ((xp.maximum, low), (xp.minimum, high)):
        if bound is not None:
            x = choose(x, xp.sortable(xp.full((), bound, data_type), data_type))
    return xp.sortable(x, data_type)


@define(ops.Softmax, Width.DOUBLE)
@define(ops.Softmax, Width.SINGLE, when=on_halves)
def softmax(xp: Backend, node: Node[ops.Softmax], x: Array) -> Array:
    # In float32 the subtraction alone would cost up to 64 ULP across a gap of 100.
    axes = [node.op.axis]
    weights = xp.exp(x - xp.reduce("max", x, axes))
    return weights / xp.sum(weights, axes)
