"""Padding, and operations that count places."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer
from webnn_py.graph.descriptors import Descriptor, check_dimensions
from webnn_py.operators.reductions import CumulativeSum
from webnn_py.operators.rules import with_size


def gathered(builder: Composer, x: MLOperand, axis: int, places: Any) -> MLOperand:
    if np.array_equal(places, range(x.shape[axis])):
        return x
    return builder.gather(x, builder.constant(np.asarray(places, np.int32)), axis=axis)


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
            x = gathered(builder, x, axis, places)
    return x


def pad_with(
    builder: Composer, x: MLOperand, before: Sequence[int], after: Sequence[int], value: MLOperand
) -> MLOperand:
    """Padding with a value that is not known at build time."""
    ones = builder.expand(builder.constant(1, data_type="uint8"), x.shape)
    inside = builder.pad(ones, before, after)
    return builder.where(inside, builder.pad(x, before, after), builder.reshaped(value, []))


def running_total(
    builder: Composer,
    combine: Callable[[MLOperand, MLOperand], MLOperand],
    neutral: int,
    x: MLOperand,
    along: CumulativeSum,
) -> MLOperand:
    """The cumulative sum with `combine` for its addition, in steps that double."""
    axis, size = along.axis, x.shape[along.axis]

    def shifted(y: MLOperand, step: int) -> MLOperand:
        none = [0] * len(y.shape)
        some = with_size(tuple(none), axis, step)
        padded = builder.pad(y, *((none, some) if along.reversed else (some, none)), value=neutral)
        return builder.section(padded, axis, step * along.reversed, size)

    x = shifted(x, 1) if along.exclusive else x
    for power in range((size - 1).bit_length()):
        x = combine(x, shifted(x, 2**power))
    return x


def count_along(builder: Composer, like: MLOperand, length: int, trailing: int) -> MLOperand:
    """0 to length - 1, followed by axes of size 1. The graph counts, so loading takes no memory."""
    ones = builder.expand(builder.scalar(1, like), [length, *[1] * trailing])
    return builder.cumulative_sum(ones, 0, exclusive=True)


def is_hot(builder: Composer, indices: MLOperand, depth: int, axis: int) -> MLOperand:
    """Flags along a new axis, each set at the place that its index names."""
    places = count_along(builder, indices, depth, len(indices.shape) - axis)
    return builder.equal(builder.with_axis(indices, axis), places)
