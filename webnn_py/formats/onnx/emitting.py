"""A node as ONNX nodes. What has no direct form is first rewritten by `legalization.rules`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node, Value
from webnn_py.operators.layouts import has_empty_window
from webnn_py.operators.pooling import slides_of

# A value of the graph, the name of an ONNX tensor, a new constant, or an absent input.
Operand = Value | str | NDArray | None


class Emitter(Protocol):
    """Each method adds one ONNX node for the node in hand. Only `main` takes its label."""

    def main(self, *inputs: Operand, outputs: int = 1, **attributes: Any) -> list[str]: ...

    def helper(self, op_type: str, *inputs: Operand, **attributes: Any) -> str: ...

    def cast(self, x: Operand, data_type: str) -> str: ...


@dataclass(frozen=True)
class Form:
    op_type: str
    emit: Callable[..., Sequence[str]]
    applies: Callable[[Node[Any]], Any]


FORMS: dict[str, Form] = {}


def _form(
    when: Callable[[Node[Any]], Any] = lambda node: True, /, **op_types: str
) -> Callable[[Callable[..., Sequence[str]]], None]:
    return lambda emit: FORMS.update({k: Form(v, emit, when) for k, v in op_types.items()})


def _named_alike(names: str) -> dict[str, str]:
    return {name: name[0].upper() + name[1:] for name in names.split()}


def _longs(numbers: Any) -> NDArray:
    return np.array(list(numbers), np.int64)


def _like(node: Node[Any], value: float, shape: Sequence[int] = ()) -> NDArray:
    return np.full(shape, value, node.input.type.dtype)


@_form(
    **_named_alike(
        "abs add ceil cos div elu erf exp floor gelu hardSigmoid hardSwish identity leakyRelu log "
        "max min mul neg pow reciprocal relu sigmoid sign sin softmax softplus softsign sqrt sub "
        "tan tanh concat"
    ),
    roundEven="Round",
    matmul="MatMul",
)
def _direct(e: Emitter, node: Node[Any], *inputs: Value) -> list[str]:
    return e.main(*inputs, **vars(node.op))  # Their options have the names of ONNX's attributes.


@_form(lambda node: node.input == node.output, prelu="PRelu")
def _prelu(e: Emitter, node: Node[Any], x: Value, slope: Value) -> list[str]:
    return e.main(x, slope)


@_form(
    **_named_alike("equal greater greaterOrEqual isNaN"),
    lesser="Less",
    lesserOrEqual="LessOrEqual",
    isInfinite="IsInf",
)
def _predicate(e: Emitter, node: Node[Any], *inputs: Value) -> list[str]:
    return [e.cast(e.main(*inputs)[0], "uint8")]


@_form(logicalAnd="And", logicalOr="Or", logicalXor="Xor", logicalNot="Not")
def _logical(e: Emitter, node: Node[Any], *inputs: Value) -> list[str]:
    return [e.cast(e.main(*(e.cast(x, "bool") for x in inputs))[0], "uint8")]


@_form(where="Where")
def _where(e: Emitter, node: Node[Any], condition: Value, *choices: Value) -> list[str]:
    return e.main(e.cast(condition, "bool"), *choices)


@_form(clamp="Clip")
def _clamp(e: Emitter, node: Node[Any], x: Value) -> list[str]:
    # ONNX's own default is the largest finite number.
    info, (low, high) = node.input.type, node.op.bounds
    least, most = (-math.inf, math.inf) if info.is_float else (info.min, info.max)
    low, high = least if low is None else low, most if high is None else high
    return e.main(x, _like(node, low), _like(node, high))


@_form(
    lambda node: (
        not (node.input.type.is_float and node.output.type.bits < 8)
        and node.output.data_type != "complex64"
    ),
    cast="Cast",
)
def _cast(e: Emitter, node: Node[Any], x: Value) -> list[str]:
    return e.main(x, to=node.output.type)


def _granularity(node: Node[Any]) -> tuple[list[int], dict[str, int]] | None:
    """The parameters' shape and the attributes, if ONNX has such blocks."""
    shape, blocks = node.input.shape, node.given_inputs[1].descriptor.shape
    varying = [axis for axis, count in enumerate(blocks) if count != 1]
    coarse = [axis for axis, count in enumerate(blocks) if count != shape[axis]]
    if not varying:
        return [], {}
    if len(varying) == 1 and varying[0] not in coarse:
        return [blocks[varying[0]]], {"axis": varying[0]}
    axis = coarse[0] if coarse else 0
    attributes = {"axis": axis, "block_size": shape[axis] // blocks[axis]}
    return (list(blocks), attributes) if len(coarse) <= 1 else None


def _has_onnx_blocks(node: Node[Any]) -> bool:
    _, scale, zero = node.given_inputs
    if zero.descriptor.type.bits == 32:  # Only for a bias, whose zero point is 0.
        is_bias = node.op.name == "dequantizeLinear" and zero.data is not None
        if not is_bias or zero.data.any():  # type: ignore[union-attr]
            return False
    # ONNX would divide in float16.
    is_coarse = node.op.name == "quantizeLinear" and scale.descriptor.data_type != "float32"
    return not is_coarse and _granularity(node) is not None


@_form(_has_onnx_blocks, **_named_alike("quantizeLinear dequantizeLinear"))
def _quantization(e: Emitter, node: Node[Any], x: Value, *parameters: Value) -> list[str]:
    shape, attributes = _granularity(node) or ([], {})

    def shaped(p: Value) -> Operand:
        if list(p.descriptor.shape) == shape:
            return p
        if p.data is not None:
            return p.data.reshape(shape)
        if p.descriptor.type.bits < 8:  # Runtimes lack Reshape for these.
            wide = e.helper("Reshape", e.cast(p, p.descriptor.type.byte_type), _longs(shape))
            return e.cast(wide, p.descriptor.data_type)
        return e.helper("Reshape", p, _longs(shape))

    return e.main(x, *map(shaped, parameters), **attributes)


@_form(gemm="Gemm")
def _gemm(e: Emitter, node: Node[Any], *inputs: Value) -> list[str]:
    op = node.op
    return e.main(
        *inputs, alpha=op.alpha, beta=op.beta, transA=op.a_transpose, transB=op.b_transpose
    )


@_form(
    lambda node: node.op.input_layout == "nchw" and node.op.filter_layout in ("oihw", "iohw"),
    conv2d="Conv",
    convTranspose2d="ConvTranspose",
)
def _convolution(e: Emitter, node: Node[Any], x: Value, weights: Value, bias: Value) -> list[str]:
    op, window, more = node.op, weights.descriptor.shape[2:], dict[str, Any]()
    if op.name == "convTranspose2d":
        more["output_padding"] = [
            node.output.shape[2 + axis]
            - (node.input.shape[2 + axis] - 1) * op.strides[axis]
            - op.span(axis, window[axis])
            + op.total_padding(axis)
            for axis in (0, 1)
        ]
    more |= {"pads": [*op.padding[::2], *op.padding[1::2]], "kernel_shape": list(window)}
    return e.main(
        x, weights, bias, strides=op.strides, dilations=op.dilations, group=op.groups, **more
    )


def _has_plain_windows(node: Node[Any]) -> bool:
    """Runtimes want less padding than window, and differ on a window of padding alone."""
    return node.op.layout == "nchw" and not any(
        has_empty_window(s) or max(s.before, s.after) >= s.kernel for s in slides_of(node)
    )


@_form(_has_plain_windows, averagePool2d="AveragePool", l2Pool2d="LpPool", maxPool2d="MaxPool")
def _pool(e: Emitter, node: Node[Any], x: Value) -> list[str]:
    op, slides = node.op, slides_of(node)
    pads = [s.before for s in slides] + [s.after for s in slides]
    window = op.window(node.input)
    return e.main(x, kernel_shape=window, strides=op.strides, dilations=op.dilations, pads=pads)


def _resizes_planes(node: Node[Any]) -> bool:
    """Only whole factors are safe from a tie that a runtime's rounding breaks the other way."""
    old, new = node.input.shape, node.output.shape
    if node.op.mode == "linear":
        return node.input.type.is_float and old[:2] == new[:2]
    return not any(length % size for size, length in zip(old, new, strict=True))


@_form(_resizes_planes, resample2d="Resize")
def _resample(e: Emitter, node: Node[Any], x: Value) -> list[str]:
    mode = "linear" if node.op.mode == "linear" else "nearest"
    return e.main(x, None, None, _longs(node.output.shape), mode=mode)


def _normalizes_as_onnx(node: Node[Any]) -> bool:
    axes, rank = list(node.op.parameter_axes(node.input)), node.input.rank
    if node.op.name == "layerNormalization":
        return bool(axes) and axes == list(range(rank - len(axes), rank))
    return axes == [1]


@_form(
    _normalizes_as_onnx,
    **_named_alike("batchNormalization instanceNormalization layerNormalization"),
)
def _normalization(e: Emitter, node: Node[Any], x: Value, *parameters: Any) -> list[str]:
    axes, (*moments, scale, bias) = node.op.parameter_axes(node.input), parameters
    shape = [node.input.shape[axis] for axis in axes]
    more = {"axis": axes[0]} if node.op.name == "layerNormalization" else {}
    scale, bias = scale or _like(node, 1, shape), bias or (None if more else _like(node, 0, shape))
    return e.main(x, scale, bias, *moments, epsilon=node.op.epsilon, **more)


@_form(
    lambda node: node.op.reduced_axes(node.input),
    **_named_alike(
        "reduceL1 reduceL2 reduceLogSum reduceLogSumExp reduceMax reduceMean reduceMin reduceSum "
        "reduceSumSquare"
    ),
    reduceProduct="ReduceProd",
)
def _reduction(e: Emitter, node: Node[Any], x: Value) -> list[str]:
    return e.main(x, _longs(node.op.reduced_axes(node.input)), keepdims=node.op.keep_dimensions)


@_form(lambda node: node.output.data_type == "int64", **_named_alike("argMax argMin"))
def _arg_extreme(e: Emitter, node: Node[Any], x: Value) -> list[str]:
    return e.main(x, axis=node.op.axis, keepdims=node.op.keep_dimensions)


@_form(cumulativeSum="CumSum")
def _cumulative_sum(e: Emitter, node: Node[Any], x: Value) -> list[str]:
    op = node.op
    return e.main(x, np.array(op.axis, np.int64), exclusive=op.exclusive, reverse=op.reversed)


@_form(**_named_alike("gather gatherElements gatherND scatterElements scatterND"))
def _indexing(e: Emitter, node: Node[Any], x: Value, indices: Value, *updates: Value) -> list[str]:
    """WebNN clamps an index, where ONNX fails. Browsers take max and min of integers, but no
    clamp."""
    shape, has_axis = node.input.shape, hasattr(node.op, "axis")
    sizes = np.array(shape[node.op.axis] if has_axis else shape[: indices.descriptor.shape[-1]])
    data_type = "int32" if indices.descriptor.data_type == "int32" else "int64"
    low, high = (np.asarray(end, data_type) for end in (-sizes, sizes - 1))
    places: Operand
    if indices.data is not None:
        places = np.asarray(np.clip(indices.data.astype(data_type), low, high))
    else:
        places = indices if indices.descriptor.data_type == data_type else e.cast(indices, "int64")
        if not node.origin.indices_in_range:
            places = e.helper("Min", e.helper("Max", places, low), high)
    if not has_axis and data_type != "int64":
        places = e.cast(places, "int64")
    return e.main(x, places, *updates, **vars(node.op))


# ONNX allows a Reshape of 4-bit values, but runtimes lack it.
@_form(lambda node: node.input.type.bits >= 8, **_named_alike("expand reshape tile"))
def _to_shape(e: Emitter, node: Node[Any], x: Value) -> list[str]:
    more = {"allowzero": 1} if node.op.name == "reshape" and not node.output.size else {}
    return e.main(x, _longs(getattr(node.op, "repetitions", node.output.shape)), **more)


@_form(lambda node: node.input.rank, transpose="Transpose")
def _transpose(e: Emitter, node: Node[Any], x: Value) -> list[str]:
    return e.main(x, perm=node.op.order(node.input))


@_form(lambda node: node.input.rank, pad="Pad")
def _pad(e: Emitter, node: Node[Any], x: Value) -> list[str]:
    op, mode = node.op, node.op.mode.replace("reflection", "reflect")
    value = _like(node, op.value) if mode == "constant" else None
    return e.main(x, _longs([*op.beginning_padding, *op.ending_padding]), value, mode=mode)


@_form(lambda node: node.input.rank, slice="Slice", reverse="Slice")
def _slice(e: Emitter, node: Node[Any], x: Value) -> list[str]:
    op, shape = node.op, node.input.shape
    if op.name == "slice":
        cuts = [(taken.start, taken.stop, taken.step) for taken in op.ranges()]
    else:
        axes = range(len(shape)) if op.axes is None else op.axes
        cuts = [(-1, -n - 1, -1) if axis in axes else (0, n, 1) for axis, n in enumerate(shape)]
    starts, ends, steps = map(_longs, zip(*cuts, strict=True))
    return e.main(x, starts, ends, _longs(range(len(shape))), steps)


@_form(split="Split")
def _split(e: Emitter, node: Node[Any], x: Value) -> list[str]:
    sizes = _longs(value.descriptor.shape[node.op.axis] for value in node.outputs)
    return e.main(x, sizes, outputs=len(sizes), axis=node.op.axis)


@_form(triangular="Trilu")
def _triangular(e: Emitter, node: Node[Any], x: Value) -> list[str]:
    return e.main(x, np.array(node.op.diagonal, np.int64), upper=node.op.upper)


@_form(
    # The peephole of ONNX's output gate sees the new cell state, and WebNN's the old.
    lambda node: node.op.layout == "zrn" or (node.op.layout == "iofg" and not node.inputs[5]),
    gru="GRU",
    lstm="LSTM",
)
def _network(e: Emitter, node: Node[Any], *inputs: Any) -> list[str]:
    op, count = node.op, node.output.shape[0]
    zeros = _like(node, 0, (count, op.gates * op.hidden_size))
    biases = [bias or zeros for bias in inputs[3:5]]
    sequence, *states = e.main(
        *inputs[:3],
        e.helper("Concat", *biases, axis=1) if any(inputs[3:5]) else None,
        None,
        *inputs[-op.states :],
        outputs=1 + op.states,
        hidden_size=op.hidden_size,
        direction={"backward": "reverse", "both": "bidirectional"}.get(op.direction, "forward"),
        activations=[name.capitalize() for name in op.activations] * count,
        **({"linear_before_reset": op.reset_after} if op.name == "gru" else {}),
    )
    return [*states, sequence][: len(node.outputs)]
