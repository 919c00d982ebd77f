"""Rounding float32 to float16's values, without numpy's slow float16."""

import numpy as np

from webnn_py.graph.data_types import NDArray

_MIN_ELEMENTS, _BLOCK = 1 << 14, 1 << 15


def round_to_half(x: NDArray) -> NDArray:
    """The result is carried in float32, as the next node will want it."""
    if x.dtype != np.float32 or x.size < _MIN_ELEMENTS or not x.ndim:
        return x.astype(np.float16).astype(np.float32)
    y = np.array(x, order="K")
    flat = y.ravel("K")
    for start in range(0, len(flat), _BLOCK):
        _round_in_place(flat[start : start + _BLOCK])
    return y


def _round_in_place(y: NDArray) -> None:
    """Adding and subtracting a large enough number leaves only float16's bits."""
    bits = y.view(np.uint32)
    sign, magic = bits & 0x80000000, bits & 0x7F800000
    magic.clip(np.uint32(0x38800000), np.uint32(0x47000000), out=magic)
    magic += 0x06C00000
    y += magic.view(np.float32)
    y -= magic.view(np.float32)
    y *= 2.0**112  # What float16 cannot hold overflows.
    y *= 2.0**-112
    bits |= sign
