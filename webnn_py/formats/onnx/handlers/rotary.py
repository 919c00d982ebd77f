"""ONNX: rotary position embeddings, and the layout of attention heads."""

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.formats.building import LabellingBuilder, Unsupported
from webnn_py.formats.onnx.handlers.quantization import section
from webnn_py.formats.onnx.node import Handlers, OnnxNode

HANDLERS = Handlers()


def split_heads(builder: LabellingBuilder, x: MLOperand, heads: int) -> MLOperand:
    """[batch, sequence, hidden] as [batch, heads, sequence, head size]."""
    batch, length, hidden = x.shape
    by_head = builder.reshape(x, [batch, length, heads, hidden // heads])
    return builder.transpose(by_head, permutation=[0, 2, 1, 3])


def merge_heads(builder: LabellingBuilder, x: MLOperand) -> MLOperand:
    batch, heads, length, size = x.shape
    by_token = builder.transpose(x, permutation=[0, 2, 1, 3])
    return builder.reshape(by_token, [batch, length, heads * size])


def counting(builder: LabellingBuilder, length: int) -> MLOperand:
    return builder.constant(np.arange(length, dtype=np.int32))


def token_positions(builder: LabellingBuilder, ids: MLOperand, length: int) -> MLOperand:
    """[batch or 1, sequence], from all the positions or from the first alone."""
    if len(ids.shape) == 2 and ids.shape[1] == length:
        return ids
    first = builder.converted(builder.reshaped(ids, [1, 1]), "int32")
    return builder.add(first, counting(builder, length))


def rotated(
    builder: LabellingBuilder, x: MLOperand, cos: MLOperand, sin: MLOperand, interleaved: bool
) -> MLOperand:
    """Turn the leading pairs of each head by angles of shape [batch or 1, sequence, pairs]."""
    batch, length, pairs = cos.shape
    outer, size = x.shape[:3], x.shape[3]
    axis, pair_shape, angle_shape = (
        (4, [pairs, 2], [pairs, 1]) if interleaved else (3, [2 * pairs], [pairs])
    )
    cos, sin = (builder.reshape(part, [batch, 1, length, *angle_shape]) for part in (cos, sin))
    paired = builder.reshaped(section(builder, x, 3, 0, 2 * pairs), [*outer, *pair_shape])
    real, imaginary = builder.split(paired, 2, axis=axis)
    halves = [
        builder.sub(builder.mul(real, cos), builder.mul(imaginary, sin)),
        builder.add(builder.mul(real, sin), builder.mul(imaginary, cos)),
    ]
    turned = builder.reshaped(builder.concat(halves, axis), [*outer, 2 * pairs])
    if 2 * pairs == size:
        return turned
    return builder.concat([turned, section(builder, x, 3, 2 * pairs, size)], 3)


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


@HANDLERS.add("RotaryEmbedding")
def rotary_embedding(node: OnnxNode) -> MLOperand:
    return _embed(node, 1, node.optional(3))


@HANDLERS.add("com.microsoft.RotaryEmbedding")
def microsoft_rotary_embedding(node: OnnxNode) -> MLOperand:
    node.only("scale", 1.0)
    node.only("is_packed_batching", 0)
    return _embed(node, 2, node.input(1))
