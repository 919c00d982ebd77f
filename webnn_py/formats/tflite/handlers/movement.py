"""TFLite: operators that rearrange stored values, quantized or not."""

import math
from collections.abc import Sequence

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.decompositions.movement import pad_from_input, pad_with
from webnn_py.errors import DataError
from webnn_py.formats.tflite.node import TfliteNode, TfliteResult, handles

_MAX_RANGE = 2**22


@handles("SHAPE", "RANK")
def shape_of(node: TfliteNode) -> TfliteResult:
    shape = node.shape(0)
    return np.array(shape if node.name == "SHAPE" else len(shape), node.outputs[0].type_name)


@handles("BROADCAST_ARGS")
def broadcast_shape(node: TfliteNode) -> TfliteResult:
    shape = np.broadcast_shapes(node.integers(0), node.integers(1))
    return np.array(shape, node.outputs[0].type_name)


@handles("RANGE")
def count_up(node: TfliteNode) -> TfliteResult:
    start, limit, step = (node.constant(index).reshape(()) for index in range(3))
    count = math.ceil((limit - start) / step) if step else -1
    if not 0 <= count <= _MAX_RANGE:
        raise Unsupported(f"a range must have from 0 to {_MAX_RANGE} elements, not {count}")
    return np.asarray(start + step * np.arange(count), start.dtype)


@handles("RESHAPE")
def reshape(node: TfliteNode) -> TfliteResult:
    x = node.stored(0)
    if node.has(1) and len(node.shape(1)) == 1:
        shape = node.integers(1)
    elif (stated := node.option("newShape", None)) is not None:
        # Older converters write a scalar's shape as [0].
        shape = [] if list(stated) == [0] else [int(size) for size in stated]
    else:
        shape = list(node.outputs[0].shape)
    if -1 in shape:
        shape[shape.index(-1)] = math.prod(x.shape) // -math.prod(shape)
    return node.builder.reshape(x, shape)


@handles("SQUEEZE")
def squeeze(node: TfliteNode) -> TfliteResult:
    shape, stated = node.shape(0), node.option("squeezeDims", None)
    axes = {node.axis(axis, len(shape)) for axis in (() if stated is None else stated)}
    kept = [size for axis, size in enumerate(shape) if (axis not in axes if axes else size != 1)]
    return node.builder.reshape(node.stored(0), kept)


@handles("EXPAND_DIMS")
def expand_dims(node: TfliteNode) -> TfliteResult:
    axis = node.axis(node.integers(1)[0], len(node.shape(0)) + 1)
    return node.builder.with_axis(node.stored(0), axis)


@handles("TRANSPOSE")
def transpose(node: TfliteNode) -> TfliteResult:
    return node.builder.transpose(node.stored(0), permutation=node.axes())


@handles("REVERSE_V2")
def reverse(node: TfliteNode) -> TfliteResult:
    return node.builder.reverse(node.stored(0), axes=node.axes())


@handles("TILE", "BROADCAST_TO")
def repeat(node: TfliteNode) -> TfliteResult:
    method = node.builder.tile if node.name == "TILE" else node.builder.expand
    return method(node.stored(0), node.integers(1))


@handles("FILL")
def fill(node: TfliteNode) -> TfliteResult:
    return node.builder.expand(node.stored(1), node.integers(0))


@handles("ZEROS_LIKE")
def zeros_like(node: TfliteNode) -> TfliteResult:
    return node.builder.expand(node.builder.scalar(0, node.stored(0)), node.shape(0))


def _in_output_units(node: TfliteNode, index: int) -> MLOperand:
    source, target = node.quantization(index), node.outputs[0].quantization
    if source and target and not source.has_units_of(target):
        return node.finished(node.real(index), node.outputs[0])
    return node.stored(index)


@handles("CONCATENATION")
def concatenate(node: TfliteNode) -> TfliteResult:
    if node.option("fusedActivationFunction"):
        raise Unsupported("TFLite's kernel takes no fused activation")
    places = [index for index in node.places if 0 not in node.shape(index)] or node.places
    parts = [_in_output_units(node, index) for index in places]
    return node.builder.concat(parts, node.axis(node.option("axis"), len(node.shape(0))))


@handles("PACK")
def pack(node: TfliteNode) -> TfliteResult:
    axis = node.axis(node.option("axis"), len(node.shape(0)) + 1)
    return node.builder.stack([node.stored(index) for index in node.places], axis)


@handles("UNPACK")
def unpack(node: TfliteNode) -> TfliteResult:
    shape = list(node.shape(0))
    axis = node.axis(node.option("axis"), len(shape))
    del shape[axis]
    parts = node.builder.split(node.stored(0), len(node.outputs), axis=axis)
    return [node.builder.reshape(part, shape) for part in parts]


@handles("SPLIT")
def split(node: TfliteNode) -> TfliteResult:
    axis = node.axis(node.integers(0)[0], len(node.shape(1)))
    return node.builder.split(node.stored(1), len(node.outputs), axis=axis)


@handles("SPLIT_V")
def split_by_sizes(node: TfliteNode) -> TfliteResult:
    x, sizes = node.stored(0), node.integers(1)
    axis = node.axis(node.integers(2)[0], len(x.shape))
    if -1 in sizes:
        sizes[sizes.index(-1)] = x.shape[axis] - sum(sizes) - 1
    return node.builder.split(x, sizes, axis=axis)


@handles("SLICE")
def take_block(node: TfliteNode) -> TfliteResult:
    edges = zip(node.integers(1), node.integers(2), node.shape(0), strict=True)
    sizes = [whole - start if size == -1 else size for start, size, whole in edges]
    return node.builder.slice(node.stored(0), node.integers(1), sizes)


@handles("STRIDED_SLICE")
def strided_slice(node: TfliteNode) -> TfliteResult:
    x, entries = node.stored(0), list(zip(*map(node.integers, (1, 2, 3)), strict=True))
    ranges: list[range] = []
    shape: list[int] = []

    def masked(mask: str, place: int) -> bool:
        return bool(node.option(f"{mask}Mask") >> place & 1)

    def take_whole(until: int) -> None:
        shape.extend(sizes := x.shape[len(ranges) : until])
        ranges.extend(map(range, sizes))

    for place, (begin, end, stride) in enumerate(entries):
        if masked("ellipsis", place):
            later = sum(not masked("newAxis", i) for i in range(place + 1, len(entries)))
            take_whole(len(x.shape) - later)
        elif masked("newAxis", place):
            shape.append(1)
        else:
            whole = range(x.shape[len(ranges)])
            start = None if masked("begin", place) else begin
            if masked("shrinkAxis", place):
                ranges.append(whole[whole[start or 0] :][:1])
                continue
            if node.option("offset"):
                end += whole[start::stride].start
            ranges.append(whole[start : None if masked("end", place) else end : stride])
            shape.append(len(ranges[-1]))
    take_whole(len(x.shape))
    ranges = [places or range(0) for places in ranges]
    return node.builder.reshaped(node.builder.take_ranges(x, ranges), shape)


def _padded(node: TfliteNode, edges: Sequence[int], value: float | None = None) -> MLOperand:
    """`edges` has the amounts before and after each axis in turn. The default value is zero."""
    if value is None:
        quantization = node.outputs[0].quantization
        value = int(quantization.zero_point[0]) if quantization else 0
    return node.builder.pad(node.stored(0), edges[0::2], edges[1::2], value=value)


@handles("PAD", "PADV2")
def pad(node: TfliteNode) -> TfliteResult:
    edges = node.integers(1)
    if not node.has(2):
        return _padded(node, edges)
    if isinstance(value := node.tensor(2).stored, np.ndarray):
        return _padded(node, edges, value.item() + 0)  # Adding turns a bool into a number.
    return pad_with(node.builder, node.stored(0), edges[0::2], edges[1::2], value)


@handles("MIRROR_PAD")
def mirror_pad(node: TfliteNode) -> TfliteResult:
    edges, mode = node.integers(1), ("reflect", "symmetric")[node.option("mode")]
    if any(not 0 <= edge <= node.shape(0)[place // 2] for place, edge in enumerate(edges)):
        raise DataError(f"the padding {edges} does not fit {list(node.shape(0))}")
    return pad_from_input(node.builder, node.stored(0), edges[0::2], edges[1::2], mode)


@handles("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
def move_depth(node: TfliteNode) -> TfliteResult:
    (n, h, w, c), block = node.shape(0), node.option("blockSize")
    if node.name == "SPACE_TO_DEPTH":
        parts = [n * (h // block), block, w // block, block * c]
        shape = [n, h // block, w // block, c * block**2]
    else:
        parts = [n * h, w, block, c // block]
        shape = [n, h * block, w * block, c // block**2]
    return node.builder.regrouped(node.stored(0), parts, [0, 2, 1, 3], shape)


@handles("SPACE_TO_BATCH_ND")
def space_to_batch(node: TfliteNode) -> TfliteResult:
    blocks, x = node.integers(1), _padded(node, [0, 0, *node.integers(2), 0, 0])
    batch, *sizes, depth = x.shape
    counts = [size // block for size, block in zip(sizes, blocks, strict=True)]
    parts = [batch, *(n for pair in zip(counts, blocks, strict=True) for n in pair), depth]
    last = len(parts) - 1
    order = [*range(2, last, 2), 0, *range(1, last, 2), last]
    return node.builder.regrouped(x, parts, order, [batch * math.prod(blocks), *counts, depth])


@handles("BATCH_TO_SPACE_ND")
def batch_to_space(node: TfliteNode) -> TfliteResult:
    blocks, crops, (batch, *counts, depth) = node.integers(1), node.integers(2), node.shape(0)
    batch, rank = batch // math.prod(blocks), len(blocks)
    order = [rank, *(n for axis in range(rank) for n in (rank + 1 + axis, axis)), 2 * rank + 1]
    sizes = [count * block for count, block in zip(counts, blocks, strict=True)]
    parts = [*blocks, batch, *counts, depth]
    y = node.builder.regrouped(node.stored(0), parts, order, [batch, *sizes, depth])
    kept = [size - sum(crops[2 * axis : 2 * axis + 2]) for axis, size in enumerate(sizes)]
    return node.builder.slice(y, [0, *crops[0::2], 0], [batch, *kept, depth])
