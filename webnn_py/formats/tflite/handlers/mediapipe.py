"""MediaPipe's custom operators. Their options are the bytes of a C structure of integers."""

import struct

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.decompositions.movement import is_hot
from webnn_py.errors import DataError
from webnn_py.formats.tflite.handlers.layers import transposed_method
from webnn_py.formats.tflite.node import TfliteNode, handles
from webnn_py.operators.layouts import Slide

_SAME, _VALID = 1, 2


def _options(node: TfliteNode, count: int) -> list[int]:
    """The padding, then sizes."""
    padding, *sizes = struct.unpack_from(f"<{count}i", node.custom_options)
    if padding not in (_SAME, _VALID) or min(sizes[:4]) < 1:
        raise DataError(f"its options {[padding, *sizes]} are no padding and strides")
    return [padding, *sizes]


@handles("CUSTOM Convolution2DTransposeBias")
def transposed_convolution(node: TfliteNode) -> MLOperand:
    x, (padding, *strides), slides = node.real(0), _options(node, 3), []
    for size, kernel, stride in zip(x.shape[1:3], node.shape(1)[1:3], strides[::-1], strict=True):
        if padding == _SAME:
            slides.append(Slide(size * stride, kernel, stride).same())
        else:
            slides.append(Slide((size - 1) * stride + kernel, kernel, stride))
    return transposed_method(node, x, slides)(x, node.real(1), bias=node.real(2))


def _window(node: TfliteNode) -> tuple[int, int]:
    _, *strides, width, height, activation = _options(node, 6)
    if strides != [width, height] or activation:
        raise Unsupported("webnn_py has written it only for windows that tile, with no activation")
    return height, width


@handles("CUSTOM MaxPoolingWithArgmax2D")
def pool_with_places(node: TfliteNode) -> list[MLOperand]:
    """A place counts within its window, and is a float."""
    b, x, (height, width) = node.builder, node.real(0), _window(node)
    batch, rows, columns, depth = x.shape
    if rows % height or columns % width:
        raise Unsupported("webnn_py has written it only for an image of whole windows")
    rows, columns = rows // height, columns // width
    parts = [batch * rows, height, columns, width * depth]
    windows = b.regrouped(x, parts, [0, 2, 1, 3], [batch, rows, columns, height * width, depth])
    places = b.cast(b.arg_max(windows, 3), node.outputs[1].type_name)
    return [b.reduce_max(windows, axes=[3]), places]


@handles("CUSTOM MaxUnpooling2D")
def unpool(node: TfliteNode) -> MLOperand:
    b, x, (height, width) = node.builder, node.real(0), _window(node)
    batch, rows, columns, depth = x.shape
    flags = is_hot(b, b.converted(node.stored(1), "int32"), height * width, 3)
    windows = b.where(flags, b.with_axis(x, 3), b.scalar(0, x))
    parts = [batch * rows, columns, height, width * depth]
    return b.regrouped(windows, parts, [0, 2, 1, 3], [batch, rows * height, columns * width, depth])
