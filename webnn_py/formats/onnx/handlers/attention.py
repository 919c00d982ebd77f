"""ONNX Runtime's attention operators. Heads are laid out as [batch, heads, sequence, size]."""

import math

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.formats.building import LabellingBuilder, Unsupported
from webnn_py.formats.onnx.handlers.quantization import lengthened, section, shaped
from webnn_py.formats.onnx.handlers.rotary import (
    counting,
    merge_heads,
    rotated,
    split_heads,
    token_positions,
)
from webnn_py.formats.onnx.node import Handlers, OnnxNode
from webnn_py.graph.data_types import DATA_TYPES

HANDLERS = Handlers()


def _filled(node: OnnxNode, index: int) -> MLOperand | None:
    """An optional input, of which an empty one counts as absent."""
    return node.input(index) if node.has(index) and 0 not in node.shape(index) else None


def _plus(builder: LabellingBuilder, x: MLOperand, addend: MLOperand | None) -> MLOperand:
    return x if addend is None else builder.add(x, addend)


def _grouped_product(builder: LabellingBuilder, a: MLOperand, b: MLOperand) -> MLOperand:
    """Heads of `a` that share a head of `b` are stacked as rows, so `b` is never repeated."""
    batch, heads, rows, inner = a.shape
    stacked = builder.reshaped(a, [batch, b.shape[1], heads // b.shape[1] * rows, inner])
    return builder.reshaped(builder.matmul(stacked, b), [batch, heads, rows, b.shape[3]])


def _scores(node: OnnxNode, query: MLOperand, key: MLOperand) -> MLOperand:
    builder = node.builder
    scale = node.attribute("scale", 0.0) or query.shape[3] ** -0.5
    # Scaling first keeps a float16 product in range.
    scaled = builder.mul(query, builder.scalar(scale, query))
    return _grouped_product(builder, scaled, builder.transpose(key, permutation=[0, 1, 3, 2]))


def _masked(builder: LabellingBuilder, scores: MLOperand, visible: MLOperand) -> MLOperand:
    # Minus infinity would make NaN of a padding token that sees nothing.
    lowest = builder.scalar(-DATA_TYPES[scores.data_type].largest, scores)
    return builder.where(visible, scores, lowest)


def _padding_bias(node: OnnxNode, mask: MLOperand, scores: MLOperand) -> MLOperand:
    """A mask holds flags, or each sequence's end, or all the ends and then all the starts."""
    builder, (batch, _, _, total) = node.builder, scores.shape
    if len(mask.shape) in (2, 3):
        flags = builder.reshape(mask, [mask.shape[0], 1, math.prod(mask.shape[1:-1]), total])
        visible = builder.greater(flags, builder.scalar(0, flags))
    elif mask.shape in ((batch,), (2 * batch,)):
        bounds, keys = builder.reshape(mask, [*mask.shape, 1, 1, 1]), counting(builder, total)
        visible = builder.lesser(keys, section(builder, bounds, 0, 0, batch))
        if mask.shape != (batch,):
            started = builder.greater_or_equal(keys, section(builder, bounds, 0, batch, batch))
            visible = builder.logical_and(visible, started)
    else:
        raise Unsupported(f"a mask of shape {list(mask.shape)} is not supported")
    penalty = max(node.attribute("mask_filter_value", -1e4), -DATA_TYPES[scores.data_type].largest)
    return builder.where(visible, builder.scalar(0, scores), builder.scalar(penalty, scores))


def _attend(
    node: OnnxNode, heads: list[MLOperand], past: list[MLOperand | None], mask: MLOperand | None
) -> list[MLOperand]:
    """The output, and the keys and values so far. The bias is input 5 of both callers."""
    builder, query = node.builder, heads[0]
    key, value = (
        new if old is None else builder.concat([old, new], 2)
        for old, new in zip(past, heads[1:], strict=True)
    )
    scores = _plus(builder, _scores(node, query, key), _filled(node, 5))
    node.ignore("mask_filter_value")
    if mask is not None:
        scores = builder.add(scores, _padding_bias(node, mask, scores))
    length, total = scores.shape[2:]
    if node.attribute("unidirectional", 0) and length > 1:
        queries = np.arange(length, dtype=np.int32)[:, None] + (total - heads[1].shape[2])
        earlier = builder.lesser_or_equal(counting(builder, total), builder.constant(queries))
        scores = _masked(builder, scores, earlier)
    return [merge_heads(builder, builder.matmul(builder.softmax(scores, 3), value)), key, value]


def _unstacked(builder: LabellingBuilder, x: MLOperand) -> list[MLOperand]:
    """[batch, sequence, heads, n, size] as n of [batch, sequence, hidden]."""
    batch, length, heads, count, size = x.shape
    parts = builder.split(x, count, axis=3)
    return [builder.reshape(part, [batch, length, heads * size]) for part in parts]


@HANDLERS.add("com.microsoft.MultiHeadAttention")
def multi_head_attention(node: OnnxNode) -> list[MLOperand]:
    builder, count, bias = node.builder, node.attribute("num_heads"), _filled(node, 3)
    given = [node.input(index) for index in range(3) if node.has(index)]
    parts = [p for x in given for p in (_unstacked(builder, x) if len(x.shape) == 5 else [x])]
    if len(parts) != 3:
        raise Unsupported("it needs a query, a key and a value")
    heads = []
    for index, x in enumerate(parts):
        # Keys and values that come split into heads have had their bias.
        if len(x.shape) == 3:
            if bias is not None:
                x = builder.add(x, section(builder, bias, 0, index * parts[0].shape[2], x.shape[2]))
            x = split_heads(builder, x, count)
        heads.append(x)
    return _attend(node, heads, [_filled(node, 6), _filled(node, 7)], _filled(node, 4))


@HANDLERS.add("com.microsoft.Attention")
def attention(node: OnnxNode) -> list[MLOperand | None]:
    node.only("do_rotary", 0)
    node.only("past_present_share_buffer", 0)
    node.ignore("rotary_embedding_dim")
    builder, count = node.builder, node.attribute("num_heads")
    projected = _plus(builder, builder.matmul(node.input(0), node.input(1)), _filled(node, 2))
    parts = builder.split(projected, node.attribute("qkv_hidden_sizes", 3), axis=2)
    past: list[MLOperand | None] = [None, None]
    if (both := _filled(node, 4)) is not None:
        past = [builder.reshape(x, both.shape[1:]) for x in builder.split(both, 2)]
    heads = [split_heads(builder, x, count) for x in parts]
    output, *present = _attend(node, heads, past, _filled(node, 3))
    if not node.wants(1):
        return [output, None]
    return [output, builder.reshape(builder.concat(present, 0), [2, *present[0].shape])]


def _grouped_heads(node: OnnxNode) -> list[MLOperand]:
    builder, shared = node.builder, node.attribute("kv_num_heads")
    counts = [node.attribute("num_heads"), shared, shared]
    if not node.has(1):
        return builder.split(split_heads(builder, node.input(0), sum(counts)), counts, axis=1)
    return [split_heads(builder, node.input(index), count) for index, count in enumerate(counts)]


def _cache_length(node: OnnxNode, length: int) -> int:
    """The caches grow to total_sequence_length, unless they already have the room."""
    past = node.shape(3)[2] if node.has(3) else 0
    if node.known(6) is None and not (past and (node.wants(1) or node.wants(2))):
        return past + length
    return max(past, int(node.constant(6).item()))


def _updated_cache(
    builder: LabellingBuilder, past: MLOperand | None, new: MLOperand, start: MLOperand, total: int
) -> MLOperand:
    """Each sequence's past up to its `start`, then the new tokens, then zeros."""
    if past is None:
        return lengthened(builder, new, 2, total)
    is_past = builder.lesser(builder.reshape(counting(builder, total), [total, 1]), start)
    kept = builder.where(is_past, lengthened(builder, past, 2, total), builder.scalar(0, past))
    places = np.moveaxis(np.indices(new.shape[:3], np.int32), 0, -1)
    shift = builder.pad(start, [0, 0, 0, 2], [0, 0, 0, 0])
    return builder.scatter_nd(kept, builder.add(builder.constant(places), shift), new)


def _visible_keys(node: OnnxNode, positions: MLOperand, last: MLOperand, total: int) -> MLOperand:
    builder, keys = node.builder, counting(node.builder, total)
    queries = builder.reshape(positions, [positions.shape[0], 1, positions.shape[1], 1])
    visible = builder.lesser_or_equal(keys, builder.min(queries, last))
    window = node.attribute("local_window_size", -1)
    if window < 0:
        return visible
    near = builder.greater(keys, builder.sub(queries, builder.scalar(window, queries)))
    return builder.logical_and(visible, near)


def _weights(node: OnnxNode, scores: MLOperand) -> MLOperand:
    """Softmax, in which a sink takes a share that goes to no key."""
    builder, (batch, heads, length, total) = node.builder, scores.shape
    if node.attribute("smooth_softmax", 0) != 1 and not node.has(11):
        return builder.softmax(scores, 3)
    sink = shaped(node, 11, [heads, 1, 1]) if node.has(11) else builder.scalar(0, scores)
    with_sink = builder.concat([scores, builder.expand(sink, [batch, heads, length, 1])], 3)
    return section(builder, builder.softmax(with_sink, 3), 3, 0, total)


@HANDLERS.add("com.microsoft.GroupQueryAttention")
def group_query_attention(node: OnnxNode) -> list[MLOperand]:
    for name in ("sliding_window_cache", "qk_output", "kv_cache_bit_width"):
        node.only(name, 0)
    node.only("k_quant_type", "NONE")
    node.only("v_quant_type", "NONE")
    node.only("causal", 1)
    builder, (query, key, value) = node.builder, _grouped_heads(node)
    batch, _, length, _ = query.shape
    if key.shape[2] != length:
        raise Unsupported("its query and key differ in sequence length")
    total, last = _cache_length(node, length), shaped(node, 5, [batch, 1, 1, 1])
    # A first prompt may be padded on the right, and so end before its last token.
    start = builder.max(
        builder.sub(last, builder.scalar(length - 1, last)), builder.scalar(0, last)
    )
    positions = builder.add(builder.reshape(start, [batch, 1]), counting(builder, length))

    interleaved = node.attribute("rotary_interleaved", 0)
    node.ignore(7, 8, 9)
    if node.attribute("do_rotary", 0):
        ids = _rotary_positions(node, positions)
        cos, sin = (builder.gather(node.input(index), ids) for index in (7, 8))
        query, key = (rotated(builder, x, cos, sin, interleaved) for x in (query, key))
    key = _updated_cache(builder, _filled(node, 3), key, start, total)
    value = _updated_cache(builder, _filled(node, 4), value, start, total)

    scores = _scores(node, query, key)
    if (softcap := node.attribute("softcap", 0.0)) > 0:
        cap = builder.scalar(softcap, scores)
        scores = builder.mul(builder.tanh(builder.div(scores, cap)), cap)
    if (bias := _filled(node, 10)) is not None:
        bias = lengthened(builder, section(builder, bias, 3, 0, total), 3, total)
        scores = builder.add(scores, bias)
    scores = _masked(builder, scores, _visible_keys(node, positions, last, total))
    output = _grouped_product(builder, _weights(node, scores), value)
    return [merge_heads(builder, output), key, value]


def _rotary_positions(node: OnnxNode, positions: MLOperand) -> MLOperand:
    if not node.has(9):
        return positions
    builder, ids, length = node.builder, node.input(9), positions.shape[1]
    if node.constant(6).item() == length:
        # A first prompt counts on from the first id alone.
        ids = builder.slice(ids, [0] * len(ids.shape), [1] * len(ids.shape))
    return token_positions(builder, ids, length)
