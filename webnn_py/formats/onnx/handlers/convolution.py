"""ONNX: convolution and its transpose, over one or two axes."""

from webnn_py.builder import MLOperand
from webnn_py.formats.building import Unsupported
from webnn_py.formats.onnx.handlers.windows import (
    Slide,
    per_axis,
    read_auto_pad,
    read_slides,
    stated_slides,
    window_options,
)
from webnn_py.formats.onnx.node import Handlers, OnnxNode

HANDLERS = Handlers()


def convolve(node: OnnxNode, x: MLOperand, weights: MLOperand, bias: MLOperand | None) -> MLOperand:
    """Convolve floats as the node's Conv attributes say."""
    slides = read_slides(node, x.shape[2:], _kernel(node, x, weights))
    y = node.builder.conv2d(
        _as_image(node, x),
        _as_image(node, weights),
        bias=bias,
        groups=node.attribute("group", 1),
        **window_options([Slide(), *slides][-2:]),
    )
    return node.builder.reshaped(y, y.shape[:2] + y.shape[-len(slides) :])


@HANDLERS.add("Conv")
def conv(node: OnnxNode) -> MLOperand:
    return convolve(node, node.input(0), node.input(1), node.optional(2))


@HANDLERS.add("ConvTranspose")
def conv_transpose(node: OnnxNode) -> MLOperand:
    builder, x, weights = node.builder, node.input(0), node.input(1)
    rank = len(x.shape) - 2
    slides, extras = _transposed_slides(node, x, weights)
    slides, extras = [Slide(), *slides][-2:], [0, *extras][-2:]
    x = _as_image(node, x)
    # WebNN's output_padding stays below the stride; each zero added to the input gives a stride.
    zeros = [extra // slide.stride for extra, slide in zip(extras, slides, strict=True)]
    if any(zeros):
        x = builder.pad(x, [0, 0, 0, 0], [0, 0, *zeros])
    y = builder.conv_transpose2d(
        x,
        _as_image(node, weights),
        bias=node.optional(2),
        groups=node.attribute("group", 1),
        output_padding=[extra % slide.stride for extra, slide in zip(extras, slides, strict=True)],
        **window_options(slides),
    )
    return builder.reshaped(y, y.shape[:2] + y.shape[-rank:])


def _transposed_slides(
    node: OnnxNode, x: MLOperand, weights: MLOperand
) -> tuple[list[Slide], list[int]]:
    """The windows, and how many elements each axis of the output gains at its end."""
    slides = stated_slides(node, x.shape[2:], _kernel(node, x, weights))
    extras = per_axis(node, "output_padding", [0] * len(slides), 0)
    auto_pad, stated = read_auto_pad(node), node.attribute("output_shape", None)
    if not stated and not auto_pad.startswith("SAME"):
        return slides, extras
    targets = stated[-len(slides) :] if stated else [s.size * s.stride for s in slides]
    for axis, (slide, target) in enumerate(zip(slides, targets, strict=True)):
        excess = (slide.size - 1) * slide.stride + slide.span + extras[axis] - target
        if excess < 0 and not stated:
            raise Unsupported(f"auto_pad={auto_pad} would need negative padding")
        slides[axis] = slide.padded(excess, auto_pad)
        extras[axis] += max(-excess, 0)
    return slides, extras


def _kernel(node: OnnxNode, x: MLOperand, weights: MLOperand) -> list[int]:
    if len(x.shape) not in (3, 4):
        raise Unsupported(f"WebNN convolves over one or two axes, not {len(x.shape) - 2}")
    kernel = list(weights.shape[2:])
    node.only("kernel_shape", kernel)
    return kernel


def _as_image(node: OnnxNode, x: MLOperand) -> MLOperand:
    """A signal becomes an image of one row."""
    return node.builder.reshaped(x, x.shape[:2] + (1, *x.shape[2:])[-2:])
