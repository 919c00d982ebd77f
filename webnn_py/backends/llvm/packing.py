"""Constants, laid out at build as the kernels read them."""

from typing import Any

import numpy as np

from webnn_py.backends.llvm import memory
from webnn_py.graph.data_types import NDArray
from webnn_py.operators.layouts import permutation


def dense(layout: tuple[int, ...] | None, is_half: bool, data_type: str, x: Any) -> NDArray:
    """In C order, once its axes are in that order."""
    x = np.transpose(x, layout) if layout else np.asarray(x)
    return memory.as_dense(x.astype(np.float16) if is_half else x, data_type)


def panels(
    layout: str, groups: int, columns: int, width: int, data_type: str, offset: int, x: NDArray
) -> NDArray:
    """[group, panel, depth, width] of x plus the offset. The type "uint4" gives half that width.
    If x has fewer columns than that, as a scale may, each stands for several."""
    x = x.transpose(permutation(layout, "hwio" if len(layout) == 4 else "io"))
    x = np.moveaxis(x.reshape(*x.shape[:-1], groups, -1), -2, 0)  # [group, depth..., column]
    x = x if x.shape[-1] == columns else x.repeat(columns // x.shape[-1], -1)
    depth, is_nibbles = x[0, ..., 0].size, data_type == "uint4"
    outer = groups, -(-columns // width), depth
    result = memory.empty((*outer, width >> is_nibbles), "uint8" if is_nibbles else data_type)
    step = max(1, (1 << 18) // (groups * depth * width))  # So that copies on the way stay small.
    for first in range(0, outer[1], step):
        part: NDArray = x[..., first * width : (first + step) * width].reshape(groups, depth, -1)
        if missing := -part.shape[2] % width:
            part = np.pad(part, [(0, 0), (0, 0), (0, missing)])
        part = (part + offset if offset else part).reshape(groups, depth, -1, width).swapaxes(1, 2)
        if is_nibbles:
            part = part[..., : width // 2] | part[..., width // 2 :] << 4
        result[:, first : first + step] = part
    return result


def grouped_panels(width: int, group: int, shift: int, x: NDArray) -> NDArray:
    """A matrix of bytes plus the shift, as int8 [panel, group, column, place in the group]. Zeros
    fill up the last panel and the last group."""
    x = (x + np.uint8(shift % 256)).view(np.int8) if shift else x
    x = np.pad(x, [(0, -x.shape[0] % group), (0, -x.shape[1] % width)])
    result = memory.empty((x.shape[1] // width, x.shape[0] // group, width, group), "int8")
    for place in range(group):  # numpy is slow to copy along a short last axis.
        result[..., place] = x[place::group].reshape(result.shape[1], -1, width).swapaxes(0, 1)
    return result


def column_sums(shift: int, x: NDArray) -> NDArray:
    return memory.as_dense(x.sum(0, np.int32) + shift * len(x), "int32")
