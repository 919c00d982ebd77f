"""Windows that slide along any number of axes, and pooling with them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer


@dataclass(frozen=True)
class Slide:
    """A window moving along one axis. The defaults leave an axis of size 1 as it is."""

    size: int = 1
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def padded(self, total: int, odd_last: bool) -> "Slide":
        """Share the padding between both ends."""
        total = max(total, 0)
        before = total // 2 if odd_last else total - total // 2
        return replace(self, before=before, after=total - before)

    def same(self, odd_last: bool = True) -> "Slide":
        """With the padding that gives one output for each stride of the input."""
        return self.padded(self.span - 1 - (self.size - 1) % self.stride, odd_last)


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


def has_empty_window(slide: Slide) -> bool:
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
