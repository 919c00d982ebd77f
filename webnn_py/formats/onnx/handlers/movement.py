"""ONNX's constants, shapes and data movement."""

import math

import numpy as np

from webnn_py.decompositions.composer import Unsupported, from_end
from webnn_py.decompositions.movement import count_along, pad_from_input, pad_with
from webnn_py.formats.onnx.node import OnnxNode, OnnxResult, handles
from webnn_py.formats.onnx.tensors import type_name
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import MAX_TENSOR_BYTES


@handles("Constant")
def constant(node: OnnxNode) -> OnnxResult:
    kinds = {"": None, "_float": "f4", "_floats": "f4", "_int": "i8", "_ints": "i8"}
    for suffix, dtype in kinds.items():
        if (value := node.attribute(f"value{suffix}", None)) is not None:
            return np.asarray(value, dtype)
    raise Unsupported("webnn_py has written it for dense numbers only")


@handles("ConstantOfShape")
def constant_of_shape(node: OnnxNode) -> OnnxResult:
    value, shape = node.attribute("value", np.zeros(1, np.float32)), node.integers(0) or []
    if math.prod(shape) * value.itemsize > MAX_TENSOR_BYTES:
        raise Unsupported(f"a tensor of shape {shape} is over {MAX_TENSOR_BYTES} bytes")
    return np.broadcast_to(value.reshape(()), shape)


@handles("Range")
def range_(node: OnnxNode) -> OnnxResult:
    start, limit, step = (node.constant(index).item() for index in range(3))
    count = max(0, math.ceil((limit - start) / step))
    if count * 8 > MAX_TENSOR_BYTES:
        raise Unsupported(f"a range of {count} elements is too long")
    return np.asarray(start + step * np.arange(count)).astype(node.constant(0).dtype)


@handles("Shape")
def shape(node: OnnxNode) -> OnnxResult:
    start, end = node.attribute("start", 0), node.attribute("end", None)
    return np.array(node.shape(0)[start:end], np.int64)


@handles("Size")
def size(node: OnnxNode) -> OnnxResult:
    return np.array(math.prod(node.shape(0)), np.int64)


def _reshaped(node: OnnxNode, shape: list[int]) -> OnnxResult:
    known = node.known(0)
    return node.builder.reshape(node.input(0), shape) if known is None else known.reshape(shape)


def _empty(node: OnnxNode, shape: list[int]) -> NDArray:
    return np.zeros(shape, node.onnx_type(0))


@handles("Reshape")
def reshape(node: OnnxNode) -> OnnxResult:
    old, new = node.shape(0), node.integers(1, "shape") or []
    if not node.attribute("allowzero", 0):
        new = [size or old[axis] for axis, size in enumerate(new)]
    if new.count(-1) == 1:
        new[new.index(-1)] = math.prod(old) // -math.prod(new)
    return _reshaped(node, new)


@handles("Flatten")
def flatten(node: OnnxNode) -> OnnxResult:
    shape, axis = node.shape(0), node.attribute("axis", 1)
    return _reshaped(node, [math.prod(shape[:axis]), math.prod(shape[axis:])])


@handles("Squeeze")
def squeeze(node: OnnxNode) -> OnnxResult:
    shape, given = node.shape(0), node.integers(1, "axes")
    ones = [axis for axis, size in enumerate(shape) if size == 1]
    axes = [from_end(axis, len(shape)) for axis in (ones if given is None else given)]
    return _reshaped(node, [size for axis, size in enumerate(shape) if axis not in axes])


@handles("Unsqueeze")
def unsqueeze(node: OnnxNode) -> OnnxResult:
    shape, axes = list(node.shape(0)), node.integers(1, "axes") or []
    rank = len(shape) + len(axes)
    for axis in sorted(from_end(axis, rank) for axis in axes):
        shape.insert(axis, 1)
    return _reshaped(node, shape)


@handles("Transpose")
def transpose(node: OnnxNode) -> OnnxResult:
    return node.builder.transpose(node.input(0), permutation=node.attribute("perm", None))


@handles("Concat")
def concat(node: OnnxNode) -> OnnxResult:
    parts = [node.input(i) for i in range(node.input_count) if 0 not in node.shape(i)]
    if not parts:
        empties = [node.constant(i) for i in range(node.input_count)]
        return np.concatenate(empties, node.attribute("axis"))
    return node.builder.concat(parts, from_end(node.attribute("axis"), len(parts[0].shape)))


@handles("Split")
def split(node: OnnxNode) -> list[OnnxResult]:
    shape, sizes = list(node.shape(0)), node.integers(1, "split")
    axis = node.axis(0)
    node.ignore("num_outputs")
    if not sizes:
        most = -(-shape[axis] // node.output_count)
        sizes = [max(0, min(most, shape[axis] - i * most)) for i in range(node.output_count)]
    parts = iter(node.builder.split(node.input(0), [size for size in sizes if size], axis=axis))
    shape[axis] = 0
    return [next(parts) if size else _empty(node, shape) for size in sizes]


@handles("Slice")
def slice_(node: OnnxNode) -> OnnxResult:
    shape, starts, ends = node.shape(0), node.integers(1, "starts") or [], node.integers(2, "ends")
    axes = node.integers(3, "axes") or range(len(starts))
    steps = node.integers(4) or [1] * len(starts)
    ranges = [range(size) for size in shape]
    for axis, start, end, step in zip(axes, starts, ends or [], steps, strict=True):
        size = shape[from_end(axis, len(shape))]
        # Going backwards, ONNX clamps a start before the beginning to 0 where Python gives nothing.
        ranges[axis] = range(size)[max(start, -size) : end : step]
    if not all(ranges):
        return _empty(node, [len(taken) for taken in ranges])
    return node.builder.take_ranges(node.input(0), ranges)


@handles("Pad")
def pad(node: OnnxNode) -> OnnxResult:
    b, x, pads = node.builder, node.input(0), node.integers(1, "pads") or []
    rank, mode = len(x.shape), node.only("mode", "constant", "edge", "reflect", "wrap")
    before, after = [0] * rank, [0] * rank
    axes = node.integers(3) or range(rank)
    for axis, start, end in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        before[from_end(axis, rank)], after[axis] = start, end
    if min(pads, default=0) < 0:
        edges = zip(before, x.shape, after, strict=True)
        kept = [range(max(0, -start), size + min(0, end)) for start, size, end in edges]
        x = b.take_ranges(x, kept)
        before, after = ([max(0, amount) for amount in side] for side in (before, after))
    if mode != "constant":
        node.ignore(2, "value")
        return pad_from_input(b, x, before, after, mode)
    if node.has(2) and node.known(2) is None:
        return pad_with(b, x, before, after, node.input(2))
    value = node.constant(2).item() if node.has(2) else node.attribute("value", 0)
    return b.pad(x, before, after, value=value)


@handles("Tile")
def tile(node: OnnxNode) -> OnnxResult:
    return node.builder.tile(node.input(0), node.integers(1) or [])


@handles("Expand")
def expand(node: OnnxNode) -> OnnxResult:
    shape = np.broadcast_shapes(node.shape(0), tuple(node.integers(1) or ()))
    return _empty(node, list(shape)) if 0 in shape else node.builder.expand(node.input(0), shape)


@handles("Trilu")
def trilu(node: OnnxNode) -> OnnxResult:
    upper, reach = bool(node.attribute("upper", 1)), max(node.shape(0)[-2:])
    diagonal = max(-reach, min(reach, *node.integers(1) or [0]))
    return node.builder.triangular(node.input(0), upper=upper, diagonal=diagonal)


@handles("DepthToSpace", "SpaceToDepth")
def move_blocks(node: OnnxNode) -> OnnxResult:
    b, x, block = node.builder, node.input(0), node.attribute("blocksize")
    batch, channels, height, width = x.shape
    # i and j run within a block.
    deep, wide = "nijchw" if node.only("mode", "DCR", "CRD") == "DCR" else "ncijhw", "nchiwj"
    if node.op_type == "DepthToSpace":
        source, target, channels = deep, wide, channels // block**2
        shape = (batch, channels, height * block, width * block)
    else:
        source, target, height, width = wide, deep, height // block, width // block
        shape = (batch, channels * block**2, height, width)
    sizes = dict(zip("nchwij", (batch, channels, height, width, block, block), strict=True))
    return b.regrouped(x, [sizes[c] for c in source], [source.index(c) for c in target], shape)


@handles("EyeLike")
def eye(node: OnnxNode) -> OnnxResult:
    b, stated, diagonal = node.builder, node.attribute("dtype", None), node.attribute("k", 0)
    (rows, columns), zero = node.shape(0), b.constant(0, data_type="int32")
    offsets = b.sub(count_along(b, zero, columns, 0), count_along(b, zero, rows, 1))
    flags = b.equal(offsets, b.scalar(max(-rows, min(diagonal, columns)), offsets))
    return b.converted(flags, b.carrier(node.onnx_type(0) if stated is None else type_name(stated)))
