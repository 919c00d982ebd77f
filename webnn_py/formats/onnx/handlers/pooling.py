"""ONNX: pooling, over any number of axes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from webnn_py.builder import MLOperand
from webnn_py.formats.building import LabellingBuilder, Unsupported
from webnn_py.formats.onnx.handlers.precision import widened
from webnn_py.formats.onnx.handlers.windows import Slide, read_slides, window_options
from webnn_py.formats.onnx.node import Handlers, OnnxNode

HANDLERS = Handlers()


@HANDLERS.add("AveragePool", "GlobalAveragePool")
def average_pool(node: OnnxNode) -> MLOperand:
    builder, x, slides = node.builder, node.input(0), _slides(node)
    if node.attribute("count_include_pad", 0):
        # What ceil_mode adds beyond the stated padding is still not counted.
        stated = read_slides(node, x.shape[2:], [slide.kernel for slide in slides])
        if any(a.dilation > 1 and a.after > b.after for a, b in zip(slides, stated, strict=True)):
            raise Unsupported(
                "ONNX's tests and ONNX Runtime disagree on the divisor of a dilated window "
                "that ceil_mode moves past the padding, with count_include_pad"
            )
        afters = [min(a.after, b.after) for a, b in zip(slides, stated, strict=True)]
        x, slides = _with_zeros(builder, x, slides, afters)
    return _pool(builder, builder.average_pool2d, x, slides)


@HANDLERS.add("MaxPool", "GlobalMaxPool")
def max_pool(node: OnnxNode) -> MLOperand:
    node.ignore("storage_order")  # It orders the indices, an output that is refused.
    slides = _slides(node)
    if any(map(_has_empty_window, slides)):
        raise Unsupported("a window holds only padding, and so has no maximum")
    return _pool(node.builder, node.builder.max_pool2d, node.input(0), slides)


@HANDLERS.add("LpPool", "GlobalLpPool")
def lp_pool(node: OnnxNode) -> MLOperand:
    builder, x, slides, p = node.builder, node.input(0), _slides(node), node.attribute("p", 2)
    if p == 2:
        return _pool(builder, builder.l2_pool2d, x, slides)
    if p < 1:
        raise Unsupported(f"p must be at least 1, not {p}")
    wide = widened(builder, x)
    powers = builder.pow(builder.abs(wide), builder.scalar(p, wide))
    powers, slides = _with_zeros(builder, powers, slides, [slide.after for slide in slides])
    means = _pool(builder, builder.average_pool2d, powers, slides)
    sums = builder.mul(means, builder.scalar(math.prod(slide.kernel for slide in slides), wide))
    return builder.converted(builder.pow(sums, builder.scalar(1 / p, wide)), x.data_type)


def _slides(node: OnnxNode) -> list[Slide]:
    sizes = node.shape(0)[2:]
    if node.op_type.startswith("Global"):
        return [Slide(size, kernel=size) for size in sizes]
    slides = read_slides(node, sizes, node.attribute("kernel_shape"))
    return list(map(_rounded_up, slides)) if node.attribute("ceil_mode", 0) else slides


def _rounded_up(slide: Slide) -> Slide:
    """ceil_mode as padding: unlike WebNN, ONNX drops a last window that starts past the input."""
    end = slide.before + slide.size
    last_start = -((slide.span - end - slide.after) // slide.stride) * slide.stride
    if last_start >= end:
        last_start -= slide.stride
    if last_start < 0:
        return slide
    return replace(slide, after=max(last_start + slide.span - end, 0))


def _has_empty_window(slide: Slide) -> bool:
    if max(slide.before, slide.after) >= slide.span + slide.stride:
        return True
    starts = range(-slide.before, slide.size + slide.after - slide.span + 1, slide.stride)
    if not starts:
        return False
    if starts[0] + slide.span <= 0 or starts[-1] >= slide.size:
        return True
    # A dilated window can also step over a small input.
    return slide.dilation > slide.size and any(
        start < 0 and start % slide.dilation >= slide.size for start in starts
    )


def _with_zeros(
    builder: LabellingBuilder, x: MLOperand, slides: list[Slide], afters: list[int]
) -> tuple[MLOperand, list[Slide]]:
    """Turn padding into real zeros, which an average counts."""
    befores = [slide.before for slide in slides]
    if any(befores + afters):
        x = builder.pad(x, [0, 0, *befores], [0, 0, *afters])
    return x, [
        replace(slide, size=size, before=0, after=slide.after - after)
        for slide, size, after in zip(slides, x.shape[2:], afters, strict=True)
    ]


def _pool(
    builder: LabellingBuilder, pool: Callable[..., MLOperand], x: MLOperand, slides: Sequence[Slide]
) -> MLOperand:
    def over(image: MLOperand, *plane: Slide) -> MLOperand:
        return pool(image, window_dimensions=[s.kernel for s in plane], **window_options(plane))

    if len(slides) == 2:
        return over(x, *slides)
    # These pools are separable, so other ranks go one axis at a time.
    shape = list(x.shape)
    for axis, slide in enumerate(slides, 2):
        planes = [shape[0], math.prod(shape[1:axis]), shape[axis], math.prod(shape[axis + 1 :])]
        x = over(builder.reshaped(x, planes), slide, Slide())
        shape[axis] = x.shape[2]
    return builder.reshaped(x, shape)
