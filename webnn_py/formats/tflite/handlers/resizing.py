"""TFLite's resizing: resample2d where it reads the same places, otherwise gathers."""

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.decompositions.resizing import MAX_LENGTH
from webnn_py.formats.tflite.node import TfliteNode, handles
from webnn_py.formats.tflite.reading import UNSCALED
from webnn_py.graph.data_types import NDArray

_AXES = (1, 2)


def _lengths(node: TfliteNode) -> list[int]:
    lengths = node.integers(1)
    if len(lengths) != 2 or not all(0 < length <= MAX_LENGTH for length in lengths):
        raise Unsupported(f"it takes two new sizes from 1 to {MAX_LENGTH}, not {lengths[:8]}")
    return lengths


def _sources(node: TfliteNode, size: int, length: int) -> NDArray:
    """Where each element of the output lies, in float32 as TFLite works it out."""
    corner = int(node.option("alignCorners") and length > 1)
    steps = np.arange(length, dtype=np.float32) + (0.5 if node.option("halfPixelCenters") else 0)
    return steps * (np.float32(size - corner) / np.float32(length - corner))


@handles("RESIZE_NEAREST_NEIGHBOR")
def nearest(node: TfliteNode) -> MLOperand:
    builder, x, lengths = node.builder, node.stored(0), _lengths(node)
    picks, repeats = [], x.data_type in ("float32", "float16", "int8", "uint8")
    for size, length in zip(x.shape[1:3], lengths, strict=True):
        places = _sources(node, size, length).astype(np.float64)
        places += 0.5 if node.option("alignCorners") else 0
        picks.append(np.minimum(places, size - 1).astype(np.int32))
        repeats &= length % size == 0 and np.array_equal(
            picks[-1], np.arange(length) * size // length
        )
    if repeats:
        return builder.resample2d(x, mode="nearest-neighbor", sizes=lengths, axes=_AXES)
    for axis, indices in zip(_AXES, picks, strict=True):
        x = builder.gather(x, builder.constant(indices), axis=axis)
    return x


@handles("RESIZE_BILINEAR")
def bilinear(node: TfliteNode) -> MLOperand:
    if node.quantization(0) is None:
        return _interpolated(node, node.real(0))
    # LiteRT blends the stored values, whatever the output's scale.
    y = _interpolated(node, node.builder.dequantized(node.stored(0), UNSCALED))
    return node.builder.quantized(y, UNSCALED, node.outputs[0].type_name)


def _interpolated(node: TfliteNode, x: MLOperand) -> MLOperand:
    builder, lengths = node.builder, _lengths(node)
    if node.option("halfPixelCenters"):
        if node.option("alignCorners"):
            raise Unsupported("TFLite forbids align_corners together with half_pixel_centers")
        return builder.resample2d(x, mode="linear", sizes=lengths, axes=_AXES)
    for axis, length in zip(_AXES, lengths, strict=True):
        places = np.minimum(_sources(node, x.shape[axis], length), x.shape[axis] - 1)
        share = (places % 1).reshape(-1, *[1] * (3 - axis))
        terms = [
            builder.mul(
                builder.gather(x, builder.constant(indices.astype(np.int32)), axis=axis),
                builder.converted(builder.constant(weights), x.data_type),
            )
            for indices, weights in [(np.floor(places), 1 - share), (np.ceil(places), share)]
        ]
        x = builder.add(*terms)
    return x
