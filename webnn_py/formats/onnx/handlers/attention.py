"""ONNX: rotary embeddings, and ONNX Runtime's attention operators."""

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.attention import (
    attention_scores,
    grouped_product,
    masked,
    merge_heads,
    padding_bias,
    rotated,
    softmax_with_sink,
    split_heads,
    token_positions,
    unstacked,
    updated_cache,
    visible_keys,
)
from webnn_py.decompositions.composer import Unsupported
from webnn_py.formats.onnx.handlers.quantization import shaped
from webnn_py.formats.onnx.node import OnnxNode, handles


def _filled(node: OnnxNode, index: int) -> MLOperand | None:
    """An optional input, of which an empty one counts as absent."""
    return node.input(index) if node.has(index) and 0 not in node.shape(index) else None


def _attend(
    node: OnnxNode, heads: list[MLOperand], past: list[MLOperand | None], mask: MLOperand | None
) -> list[MLOperand]:
    """The output, and the keys and values so far. The bias is input 5 of both callers."""
    builder, query = node.builder, heads[0]
    key, value = (
        new if old is None else builder.concat([old, new], 2)
        for old, new in zip(past, heads[1:], strict=True)
    )
    scores = attention_scores(builder, query, key, node.attribute("scale", 0.0))
    scores = builder.plus(scores, _filled(node, 5))
    penalty = node.attribute("mask_filter_value", -1e4)
    if mask is not None:
        scores = builder.add(scores, padding_bias(builder, mask, scores, penalty))
    length, total = scores.shape[2:]
    if node.attribute("unidirectional", 0) and length > 1:
        queries = np.arange(length, dtype=np.int32)[:, None] + (total - heads[1].shape[2])
        earlier = builder.lesser_or_equal(builder.counting(total), builder.constant(queries))
        scores = masked(builder, scores, earlier)
    return [merge_heads(builder, builder.matmul(builder.softmax(scores, 3), value)), key, value]


@handles("com.microsoft.MultiHeadAttention")
def multi_head_attention(node: OnnxNode) -> list[MLOperand]:
    builder, count, bias = node.builder, node.attribute("num_heads"), _filled(node, 3)
    given = [node.input(index) for index in range(3) if node.has(index)]
    parts = [p for x in given for p in (unstacked(builder, x) if len(x.shape) == 5 else [x])]
    if len(parts) != 3:
        raise Unsupported("it needs a query, a key and a value")
    heads = []
    for index, x in enumerate(parts):
        # Keys and values that come split into heads have had their bias.
        if len(x.shape) == 3:
            if bias is not None:
                x = builder.add(x, builder.section(bias, 0, index * parts[0].shape[2], x.shape[2]))
            x = split_heads(builder, x, count)
        heads.append(x)
    return _attend(node, heads, [_filled(node, 6), _filled(node, 7)], _filled(node, 4))


@handles("com.microsoft.Attention")
def attention(node: OnnxNode) -> list[MLOperand | None]:
    node.only("do_rotary", 0)
    node.only("past_present_share_buffer", 0)
    node.ignore("rotary_embedding_dim")
    builder, count = node.builder, node.attribute("num_heads")
    projected = builder.plus(builder.matmul(node.input(0), node.input(1)), _filled(node, 2))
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


@handles("com.microsoft.GroupQueryAttention")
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
    positions = builder.add(builder.reshape(start, [batch, 1]), builder.counting(length))

    interleaved = node.attribute("rotary_interleaved", 0)
    node.ignore(7, 8, 9)
    if node.attribute("do_rotary", 0):
        ids = _rotary_positions(node, positions)
        cos, sin = (builder.gather(node.input(index), ids) for index in (7, 8))
        query, key = (rotated(builder, x, cos, sin, interleaved) for x in (query, key))
    key = updated_cache(builder, _filled(node, 3), key, start, total)
    value = updated_cache(builder, _filled(node, 4), value, start, total)

    scores = attention_scores(builder, query, key, node.attribute("scale", 0.0))
    if (softcap := node.attribute("softcap", 0.0)) > 0:
        cap = builder.scalar(softcap, scores)
        scores = builder.mul(builder.tanh(builder.div(scores, cap)), cap)
    if (bias := _filled(node, 10)) is not None:
        bias = builder.lengthened(builder.section(bias, 3, 0, total), 3, total)
        scores = builder.add(scores, bias)
    window = node.attribute("local_window_size", -1)
    scores = masked(builder, scores, visible_keys(builder, positions, last, total, window))
    if node.attribute("smooth_softmax", 0) == 1 or node.has(11):
        sink = (
            shaped(node, 11, [query.shape[1], 1, 1]) if node.has(11) else builder.scalar(0, scores)
        )
        weights = softmax_with_sink(builder, scores, sink)
    else:
        weights = builder.softmax(scores, 3)
    return [merge_heads(builder, grouped_product(builder, weights, value)), key, value]


def _rotary_positions(node: OnnxNode, positions: MLOperand) -> MLOperand:
    if not node.has(9):
        return positions
    builder, ids, length = node.builder, node.input(9), positions.shape[1]
    if node.constant(6).item() == length:
        # A first prompt counts on from the first id alone.
        ids = builder.slice(ids, [0] * len(ids.shape), [1] * len(ids.shape))
    return token_positions(builder, ids, length)


def _embed(node: OnnxNode, cos_index: int, ids: MLOperand | None) -> MLOperand:
    builder, x = node.builder, node.input(0)
    cos, sin = node.input(cos_index), node.input(cos_index + 1)
    width, is_merged = 2 * cos.shape[-1], len(x.shape) == 3
    heads = node.attribute("num_heads", 0)
    if is_merged:
        x = split_heads(builder, x, heads or x.shape[2] // width)
    wanted = node.attribute("rotary_embedding_dim", 0) or x.shape[3]
    if wanted != width:
        raise Unsupported(f"it rotates {wanted} values a head, but its caches are for {width}")
    if ids is not None:
        positions = token_positions(builder, ids, x.shape[2])
        cos, sin = builder.gather(cos, positions), builder.gather(sin, positions)
    result = rotated(builder, x, cos, sin, node.attribute("interleaved", 0))
    return merge_heads(builder, result) if is_merged else result


@handles("RotaryEmbedding")
def rotary_embedding(node: OnnxNode) -> MLOperand:
    return _embed(node, 1, node.optional(3))


@handles("com.microsoft.RotaryEmbedding")
def microsoft_rotary_embedding(node: OnnxNode) -> MLOperand:
    node.only("scale", 1.0)
    node.only("is_packed_batching", 0)
    return _embed(node, 2, node.input(1))
