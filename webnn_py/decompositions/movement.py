"""Padding, and operations that count places."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer
from webnn_py.graph.descriptors import Descriptor, check_dimensions


def pad_from_input(
    builder: Composer, x: MLOperand, before: Sequence[int], after: Sequence[int], mode: Any
) -> MLOperand:
    """Padding in one of numpy's modes that repeat the input; gathers do what `pad` cannot."""
    edges = list(zip(before, x.shape, after, strict=True))
    if mode == "edge" or (mode == "reflect" and all(max(a, b) < size for a, size, b in edges)):
        return builder.pad(x, before, after, mode="edge" if mode == "edge" else "reflection")
    check_dimensions(Descriptor("int32", tuple(map(sum, edges))), "the output")
    for axis, (start, size, end) in enumerate(edges):
        if start or end:
            places = np.pad(np.arange(size, dtype=np.int32), (start, end), mode)
            x = builder.gather(x, builder.constant(places), axis=axis)
    return x


def pad_with(
    builder: Composer, x: MLOperand, before: Sequence[int], after: Sequence[int], value: MLOperand
) -> MLOperand:
    """Padding with a value that is not known at build time."""
    ones = builder.expand(builder.constant(1, data_type="uint8"), x.shape)
    inside = builder.pad(ones, before, after)
    return builder.where(inside, builder.pad(x, before, after), builder.reshaped(value, []))


def count_along(builder: Composer, like: MLOperand, length: int, trailing: int) -> MLOperand:
    """0 to length - 1, followed by axes of size 1. The graph counts, so loading takes no memory."""
    ones = builder.expand(builder.scalar(1, like), [length, *[1] * trailing])
    return builder.cumulative_sum(ones, 0, exclusive=True)


def is_hot(builder: Composer, indices: MLOperand, depth: int, axis: int) -> MLOperand:
    """Flags along a new axis, each set at the place that its index names."""
    places = count_along(builder, indices, depth, len(indices.shape) - axis)
    return builder.equal(builder.with_axis(indices, axis), places)
