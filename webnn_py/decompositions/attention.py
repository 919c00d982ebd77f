"""Attention and rotary embeddings. Heads are laid out as [batch, heads, sequence, size]."""

import math

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer, Unsupported
from webnn_py.graph.data_types import DATA_TYPES


def split_heads(builder: Composer, x: MLOperand, heads: int) -> MLOperand:
    """[batch, sequence, hidden] as [batch, heads, sequence, head size]."""
    batch, length, hidden = x.shape
    by_head = builder.reshape(x, [batch, length, heads, hidden // heads])
    return builder.transpose(by_head, permutation=[0, 2, 1, 3])


def merge_heads(builder: Composer, x: MLOperand) -> MLOperand:
    batch, heads, length, size = x.shape
    by_token = builder.transpose(x, permutation=[0, 2, 1, 3])
    return builder.reshape(by_token, [batch, length, heads * size])


def token_positions(builder: Composer, ids: MLOperand, length: int) -> MLOperand:
    """[batch or 1, sequence], from all the positions or from the first alone."""
    if len(ids.shape) == 2 and ids.shape[1] == length:
        return ids
    first = builder.converted(builder.reshaped(ids, [1, 1]), "int32")
    return builder.add(first, builder.counting(length))


def rotated(
    builder: Composer, x: MLOperand, cos: MLOperand, sin: MLOperand, interleaved: bool
) -> MLOperand:
    """Turn the leading pairs of each head by angles of shape [batch or 1, sequence, pairs]."""
    batch, length, pairs = cos.shape
    outer, size = x.shape[:3], x.shape[3]
    axis, pair_shape, angle_shape = (
        (4, [pairs, 2], [pairs, 1]) if interleaved else (3, [2 * pairs], [pairs])
    )
    cos, sin = (builder.reshape(part, [batch, 1, length, *angle_shape]) for part in (cos, sin))
    paired = builder.reshaped(builder.section(x, 3, 0, 2 * pairs), [*outer, *pair_shape])
    real, imaginary = builder.split(paired, 2, axis=axis)
    halves = [
        builder.sub(builder.mul(real, cos), builder.mul(imaginary, sin)),
        builder.add(builder.mul(real, sin), builder.mul(imaginary, cos)),
    ]
    turned = builder.reshaped(builder.concat(halves, axis), [*outer, 2 * pairs])
    if 2 * pairs == size:
        return turned
    return builder.concat([turned, builder.section(x, 3, 2 * pairs, size)], 3)


def unstacked(builder: Composer, x: MLOperand) -> list[MLOperand]:
    """[batch, sequence, heads, n, size] as n of [batch, sequence, hidden]."""
    batch, length, heads, count, size = x.shape
    parts = builder.split(x, count, axis=3)
    return [builder.reshape(part, [batch, length, heads * size]) for part in parts]


def grouped_product(builder: Composer, a: MLOperand, b: MLOperand) -> MLOperand:
    """Heads of `a` that share a head of `b` are stacked as rows, so `b` is never repeated."""
    batch, heads, rows, inner = a.shape
    stacked = builder.reshaped(a, [batch, b.shape[1], heads // b.shape[1] * rows, inner])
    return builder.reshaped(builder.matmul(stacked, b), [batch, heads, rows, b.shape[3]])


def attention_scores(
    builder: Composer, query: MLOperand, key: MLOperand, scale: float
) -> MLOperand:
    """A scale of 0 stands for the usual one."""
    # Scaling first keeps a float16 product in range.
    scaled = builder.mul(query, builder.scalar(scale or query.shape[3] ** -0.5, query))
    return grouped_product(builder, scaled, builder.adjoint(key))


def masked(builder: Composer, scores: MLOperand, visible: MLOperand) -> MLOperand:
    # Minus infinity would make NaN of a padding token that sees nothing.
    lowest = builder.scalar(-DATA_TYPES[scores.data_type].largest, scores)
    return builder.where(visible, scores, lowest)


def padding_bias(
    builder: Composer, mask: MLOperand, scores: MLOperand, penalty: float
) -> MLOperand:
    """A mask holds flags, or each sequence's end, or all the ends and then all the starts."""
    batch, _, _, total = scores.shape
    if len(mask.shape) in (2, 3):
        flags = builder.reshape(mask, [mask.shape[0], 1, math.prod(mask.shape[1:-1]), total])
        visible = builder.greater(flags, builder.scalar(0, flags))
    elif mask.shape in ((batch,), (2 * batch,)):
        bounds, keys = builder.reshape(mask, [*mask.shape, 1, 1, 1]), builder.counting(total)
        visible = builder.lesser(keys, builder.section(bounds, 0, 0, batch))
        if mask.shape != (batch,):
            started = builder.greater_or_equal(keys, builder.section(bounds, 0, batch, batch))
            visible = builder.logical_and(visible, started)
    else:
        raise Unsupported(f"a mask of shape {list(mask.shape)} is not supported")
    penalty = max(penalty, -DATA_TYPES[scores.data_type].largest)
    return builder.where(visible, builder.scalar(0, scores), builder.scalar(penalty, scores))


def updated_cache(
    builder: Composer, past: MLOperand | None, new: MLOperand, start: MLOperand, total: int
) -> MLOperand:
    """Each sequence's past up to its `start`, then the new tokens, then zeros."""
    if past is None:
        return builder.lengthened(new, 2, total)
    is_past = builder.lesser(builder.reshape(builder.counting(total), [total, 1]), start)
    kept = builder.where(is_past, builder.lengthened(past, 2, total), builder.scalar(0, past))
    places = np.moveaxis(np.indices(new.shape[:3], np.int32), 0, -1)
    shift = builder.pad(start, [0, 0, 0, 2], [0, 0, 0, 0])
    return builder.scatter_nd(kept, builder.add(builder.constant(places), shift), new)


def visible_keys(
    builder: Composer, positions: MLOperand, last: MLOperand, total: int, window: int
) -> MLOperand:
    """Each query sees the keys up to its own, as far back as a window that is not negative."""
    keys = builder.counting(total)
    queries = builder.reshape(positions, [positions.shape[0], 1, positions.shape[1], 1])
    visible = builder.lesser_or_equal(keys, builder.min(queries, last))
    if window < 0:
        return visible
    near = builder.greater(keys, builder.sub(queries, builder.scalar(window, queries)))
    return builder.logical_and(visible, near)


def softmax_with_sink(builder: Composer, scores: MLOperand, sink: MLOperand) -> MLOperand:
    """Softmax, in which a sink takes a share that goes to no key."""
    batch, heads, length, total = scores.shape
    with_sink = builder.concat([scores, builder.expand(sink, [batch, heads, length, 1])], 3)
    return builder.section(builder.softmax(with_sink, 3), 3, 0, total)
