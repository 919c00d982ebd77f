"""Windows that slide along any number of axes, and pooling with them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer
from webnn_py.operators.layouts import Slide


def window_options(plane: Sequence[Slide]) -> dict[str, Any]:
    return {
        "padding": [pad for slide in plane for pad in (slide.before, slide.after)],
        "strides": [slide.stride for slide in plane],
        "dilations": [slide.dilation for slide in plane],
    }


def rounded_up(slide: Slide) -> Slide:
    """ceil_mode as padding: unlike WebNN, ONNX drops a last window that starts past the input."""
    end = slide.before + slide.size
    last_start = -((slide.span - end - slide.after) // slide.stride) * slide.stride
    if last_start >= end:
        last_start -= slide.stride
    if last_start < 0:
        return slide
    return replace(slide, after=max(last_start + slide.span - end, 0))


def with_zeros(
    builder: Composer, x: MLOperand, slides: list[Slide], afters: list[int]
) -> tuple[MLOperand, list[Slide]]:
    """Turn padding into real zeros, which an average counts."""
    befores = [slide.before for slide in slides]
    if any(befores + afters):
        x = builder.pad(x, [0, 0, *befores], [0, 0, *afters])
    return x, [
        replace(slide, size=size, before=0, after=slide.after - after)
        for slide, size, after in zip(slides, x.shape[2:], afters, strict=True)
    ]


def pooled(
    builder: Composer, pool: Callable[..., MLOperand], x: MLOperand, slides: Sequence[Slide]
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
