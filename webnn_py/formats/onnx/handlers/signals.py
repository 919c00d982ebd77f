"""ONNX's Fourier transforms."""

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported, from_end
from webnn_py.decompositions.fourier import MAX_LENGTH, fourier
from webnn_py.decompositions.movement import count_along
from webnn_py.formats.onnx.node import OnnxNode, handles


@handles("DFT")
def transform(node: OnnxNode) -> MLOperand:
    b, x, last = node.builder, node.input(0), len(node.shape(0)) - 1
    stated = node.constant(2).item() if node.has(2) else -2
    axis = from_end(node.attribute("axis", 1) if node.opset < 20 else stated, last + 1)
    node.only("inverse", 0)
    is_half = node.attribute("onesided", 0)
    length = node.constant(1).item() if node.has(1) else x.shape[axis]
    order = [*(other for other in range(last) if other != axis), axis, last]
    y = fourier(b, b.transposed(x, order), length, length // 2 + 1 if is_half else length)
    return b.transposed(y, np.argsort(order).tolist())


@handles("STFT")
def short_time_transform(node: OnnxNode) -> MLOperand:
    b, x, step = node.builder, node.input(0), node.constant(1).item()
    x = b.with_axis(x, 2) if len(x.shape) == 2 else x
    length = node.constant(3).item() if node.has(3) else node.shape(2 if node.has(2) else 0)[-1]
    length = length if node.has(2) or node.has(3) else x.shape[1]
    if step < 1 or not 0 < length <= min(x.shape[1], MAX_LENGTH):
        raise Unsupported(f"frames of {length} every {step} must fit the signal, and {MAX_LENGTH}")
    within = b.counting(length)
    starts = b.times(count_along(b, within, (x.shape[1] - length) // step + 1, 1), step)
    frames = b.gather(x, b.add(starts, within), axis=1)
    frames = b.mul(frames, b.reshape(node.input(2), [length, 1])) if node.has(2) else frames
    return fourier(b, frames, length, length // 2 + 1 if node.attribute("onesided", 1) else length)
