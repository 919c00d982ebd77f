"""8-bit convolutions as TFLite's reference kernels compute them: a sum of integers, rounded twice.

Rounding once instead moves about one value in a thousand by a step, which a deep model magnifies.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.formats.tflite.node import TfliteNode
from webnn_py.formats.tflite.reading import UNSCALED
from webnn_py.formats.tflite.tensors import TfliteBuilder
from webnn_py.graph.data_types import NDArray

Product = Callable[[MLOperand, MLOperand, MLOperand | None], MLOperand]


def convolved(node: TfliteNode, product: Product, source: int, bias: int) -> MLOperand:
    """The stored output of `product(x, weights, bias)`. The weights are input 1."""
    builder, output = node.builder, node.outputs[0]
    first, second, last = node.quantization(source), node.quantization(1), output.quantization
    if not (
        builder.has_fixed_point
        and (first and second and last)
        and output.type_name in ("int8", "uint8")
        and first.scale.size == last.scale.size == 1
    ):
        return node.activated(product(node.real(source), node.real(1), node.bias(bias, source, 1)))
    x, weights = (
        builder.dequantized(node.stored(index), replace(q, scale=np.ones_like(q.scale)))
        for index, q in [(source, first), (1, second)]
    )
    offsets = builder.dequantized(node.stored(bias), UNSCALED) if node.has(bias) else None
    total = builder.quantized(product(x, weights, offsets), UNSCALED, "int32")
    # The older uint8 kernels multiply the two scales in float32.
    unit = first.scale.astype(np.float32 if output.type_name == "uint8" else np.float64)
    steps = _rescaled(builder, total, (unit * second.scale).astype(np.float64) / last.scale)
    y = builder.add(steps, builder.scalar(int(last.zero_point[0]), steps))
    low, high = node.stored_bounds(last)
    return builder.cast(builder.clamp(y, min_value=low, max_value=high), output.type_name)


def _rescaled(builder: TfliteBuilder, total: MLOperand, factor: NDArray) -> MLOperand:
    """Multiply by a 31-bit fraction, ties upward; divide by a power of two, ties away from zero.

    Both roundings fit in one nudge before a division that truncates.
    """
    # Beyond these limits every result is zero, or saturates.
    fraction, exponent = np.frexp(np.clip(factor, 2.0**-32, 2.0**9))
    multiplier = np.floor(fraction * 2**31 + 0.5).astype(np.int64)
    divisor = np.int64(1) << (31 - exponent).astype(np.int64)
    nudge = divisor // 2 + np.where(exponent < 0, 2**30, 0)
    wide = builder.mul(builder.cast(total, "int64"), builder.constant(multiplier))
    is_negative = builder.lesser(wide, builder.scalar(0, wide))
    nudges = builder.where(is_negative, builder.constant(1 - nudge), builder.constant(nudge))
    return builder.div(builder.add(wide, nudges), builder.constant(divisor))
