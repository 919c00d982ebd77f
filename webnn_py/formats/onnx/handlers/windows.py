"""ONNX: convolutions and pools, and the attributes that they share."""

import math
from collections.abc import Sequence

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.decompositions.windows import pooled, rounded_up, window_options, with_zeros
from webnn_py.formats.onnx.node import OnnxNode, handles
from webnn_py.operators.layouts import Slide, has_empty_window


def _per_axis(node: OnnxNode, name: str, default: Sequence[int], least: int) -> list[int]:
    values = list(node.attribute(name, None) or default)
    if len(values) != len(default) or any(value < least for value in values):
        raise Unsupported(f"{name} must be {len(default)} numbers from {least} up, not {values}")
    return values


def _read_auto_pad(node: OnnxNode) -> str:
    return str(node.only("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""))


def _stated_slides(node: OnnxNode, sizes: Sequence[int], kernel: Sequence[int]) -> list[Slide]:
    """With the padding of `pads` alone."""
    rank = len(sizes)
    if not rank or len(kernel) != rank or min(kernel) < 1:
        raise Unsupported(f"the kernel {list(kernel)} does not suit the image {list(sizes)}")
    strides = _per_axis(node, "strides", [1] * rank, 1)
    dilations = _per_axis(node, "dilations", [1] * rank, 1)
    pads = _per_axis(node, "pads", [0] * 2 * rank, 0)
    if any(pads) and _read_auto_pad(node) == "VALID":
        raise Unsupported(f"auto_pad=VALID contradicts pads={pads}")
    return list(map(Slide, sizes, kernel, strides, dilations, pads[:rank], pads[rank:]))


def _read_slides(node: OnnxNode, sizes: Sequence[int], kernel: Sequence[int]) -> list[Slide]:
    """With `auto_pad` applied as in Conv and the pools."""
    slides, auto_pad = _stated_slides(node, sizes, kernel), _read_auto_pad(node)
    if not auto_pad.startswith("SAME"):
        return slides
    return [slide.same(auto_pad == "SAME_UPPER") for slide in slides]


def convolve(
    node: OnnxNode, x: MLOperand, weights: MLOperand, bias: MLOperand | None = None
) -> MLOperand:
    """Convolve floats as the node's Conv attributes say."""
    slides = _read_slides(node, x.shape[2:], _kernel(node, x, weights))
    y = node.builder.conv2d(
        _as_image(node, x),
        _as_image(node, weights),
        bias=bias,
        groups=node.attribute("group", 1),
        **window_options([Slide(), *slides][-2:]),
    )
    return node.builder.reshaped(y, y.shape[:2] + y.shape[-len(slides) :])


@handles("Conv")
def conv(node: OnnxNode) -> MLOperand:
    return convolve(node, node.input(0), node.input(1), node.optional(2))


@handles("ConvTranspose")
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
    slides = _stated_slides(node, x.shape[2:], _kernel(node, x, weights))
    extras = _per_axis(node, "output_padding", [0] * len(slides), 0)
    auto_pad, stated = _read_auto_pad(node), node.attribute("output_shape", None)
    if not stated and not auto_pad.startswith("SAME"):
        return slides, extras
    targets = stated[-len(slides) :] if stated else [s.size * s.stride for s in slides]
    for axis, (slide, target) in enumerate(zip(slides, targets, strict=True)):
        excess = (slide.size - 1) * slide.stride + slide.span + extras[axis] - target
        if excess < 0 and not stated:
            raise Unsupported(f"auto_pad={auto_pad} would need negative padding")
        slides[axis] = slide.padded(excess, auto_pad == "SAME_UPPER")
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


@handles("AveragePool", "GlobalAveragePool")
def average_pool(node: OnnxNode) -> MLOperand:
    return averaged(node, node.input(0))


def averaged(node: OnnxNode, x: MLOperand) -> MLOperand:
    builder, slides = node.builder, _slides(node, x)
    if node.attribute("count_include_pad", 0):
        # What ceil_mode adds beyond the stated padding is still not counted.
        stated = _read_slides(node, x.shape[2:], [slide.kernel for slide in slides])
        if any(a.dilation > 1 and a.after > b.after for a, b in zip(slides, stated, strict=True)):
            raise Unsupported(
                "ONNX's tests and ONNX Runtime disagree on the divisor of a dilated window "
                "that ceil_mode moves past the padding, with count_include_pad"
            )
        afters = [min(a.after, b.after) for a, b in zip(slides, stated, strict=True)]
        x, slides = with_zeros(builder, x, slides, afters)
    return pooled(builder, builder.average_pool2d, x, slides)


@handles("MaxPool", "GlobalMaxPool")
def max_pool(node: OnnxNode) -> MLOperand:
    node.ignore("storage_order")  # It orders the indices, an output that is refused.
    slides = _slides(node, node.input(0))
    if any(map(has_empty_window, slides)):
        raise Unsupported("a window holds only padding, and so has no maximum")
    return pooled(node.builder, node.builder.max_pool2d, node.input(0), slides)


@handles("LpPool", "GlobalLpPool")
def lp_pool(node: OnnxNode) -> MLOperand:
    builder, x, p = node.builder, node.input(0), node.attribute("p", 2)
    slides = _slides(node, x)
    if p == 2:
        return pooled(builder, builder.l2_pool2d, x, slides)
    if p < 1:
        raise Unsupported(f"p must be at least 1, not {p}")
    wide = builder.widened(x)
    powers = builder.pow(builder.abs(wide), builder.scalar(p, wide))
    powers, slides = with_zeros(builder, powers, slides, [slide.after for slide in slides])
    means = pooled(builder, builder.average_pool2d, powers, slides)
    sums = builder.mul(means, builder.scalar(math.prod(slide.kernel for slide in slides), wide))
    return builder.converted(builder.pow(sums, builder.scalar(1 / p, wide)), x.data_type)


def _slides(node: OnnxNode, x: MLOperand) -> list[Slide]:
    sizes = x.shape[2:]
    if "Global" in node.op_type:
        return [Slide(size, kernel=size) for size in sizes]
    slides = _read_slides(node, sizes, node.attribute("kernel_shape"))
    return list(map(rounded_up, slides)) if node.attribute("ceil_mode", 0) else slides
