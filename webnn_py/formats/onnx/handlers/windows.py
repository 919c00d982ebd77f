"""The attributes that ONNX's convolutions and pools share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

from webnn_py.formats.building import Unsupported
from webnn_py.formats.onnx.node import OnnxNode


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

    def padded(self, total: int, auto_pad: str) -> "Slide":
        """Share the padding between both ends. Only SAME_UPPER puts an odd element last."""
        total = max(total, 0)
        before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        return replace(self, before=before, after=total - before)


class WindowOptions(TypedDict):
    padding: list[int]
    strides: list[int]
    dilations: list[int]


def window_options(plane: Sequence[Slide]) -> WindowOptions:
    return {
        "padding": [pad for slide in plane for pad in (slide.before, slide.after)],
        "strides": [slide.stride for slide in plane],
        "dilations": [slide.dilation for slide in plane],
    }


def per_axis(node: OnnxNode, name: str, default: Sequence[int], least: int) -> list[int]:
    values = list(node.attribute(name, None) or default)
    if len(values) != len(default) or any(value < least for value in values):
        raise Unsupported(f"{name} must be {len(default)} numbers from {least} up, not {values}")
    return values


def read_auto_pad(node: OnnxNode) -> str:
    return str(node.only("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""))


def stated_slides(node: OnnxNode, sizes: Sequence[int], kernel: Sequence[int]) -> list[Slide]:
    """With the padding of `pads` alone."""
    rank = len(sizes)
    if not rank or len(kernel) != rank or min(kernel) < 1:
        raise Unsupported(f"the kernel {list(kernel)} does not suit the image {list(sizes)}")
    strides = per_axis(node, "strides", [1] * rank, 1)
    dilations = per_axis(node, "dilations", [1] * rank, 1)
    pads = per_axis(node, "pads", [0] * 2 * rank, 0)
    if any(pads) and read_auto_pad(node) == "VALID":
        raise Unsupported(f"auto_pad=VALID contradicts pads={pads}")
    return list(map(Slide, sizes, kernel, strides, dilations, pads[:rank], pads[rank:]))


def read_slides(node: OnnxNode, sizes: Sequence[int], kernel: Sequence[int]) -> list[Slide]:
    """With `auto_pad` applied as in Conv and the pools."""
    slides, auto_pad = stated_slides(node, sizes, kernel), read_auto_pad(node)
    if not auto_pad.startswith("SAME"):
        return slides
    return [s.padded(s.span - 1 - (s.size - 1) % s.stride, auto_pad) for s in slides]
