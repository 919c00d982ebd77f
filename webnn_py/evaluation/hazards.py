"""Where a run relied on something that the specification leaves open."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from webnn_py.backends.numpy.primitives import NUMPY
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node
from webnn_py.kernels.pooling import real_elements
from webnn_py.operators import indexing
from webnn_py.operators.activations import Clamp
from webnn_py.operators.conversion import Cast, QuantizeLinear
from webnn_py.operators.elementwise import Div
from webnn_py.operators.pooling import Pool2d


def hazards(node: Node[Any], inputs: Sequence[Any], outputs: Sequence[NDArray]) -> Iterator[str]:
    if not node.output.size:
        return
    for count, what in _open_cases(node, inputs):
        if count:
            yield f"{what} ({count}); browsers may differ here"
    if node.output.data_type == "float16":
        count = np.count_nonzero(np.isinf(outputs[0].astype(np.float16)))
        pairs = ((x, v.descriptor.type) for x, v in zip(inputs, node.inputs, strict=True) if v)
        if count and all(np.isfinite(x.astype(info.dtype)).all() for x, info in pairs):
            yield f"finite inputs give infinities in float16, on every device ({count})"


def _open_cases(node: Node[Any], inputs: Sequence[Any]) -> Iterator[tuple[Any, str]]:
    op, target = node.op, node.output.type
    if isinstance(op, Cast) and node.input.type.is_float and target.is_integer:
        whole = np.trunc(inputs[0].astype(np.float64))
        fits = (whole >= target.min) & (whole < float(target.max + 1))
        yield np.count_nonzero(~fits), f"values that are NaN or out of range for {target.name}"
    elif isinstance(op, Div) and not target.is_float:
        yield np.count_nonzero(inputs[1] == 0), "integer divisors that are zero"
    elif isinstance(op, QuantizeLinear):
        yield np.count_nonzero(inputs[1] <= 0), "scales that are not positive"
    elif isinstance(op, Pool2d):
        yield np.count_nonzero(real_elements(NUMPY, node) == 0), "windows of padding alone"
    elif isinstance(op, Clamp):
        bounds = (op.min_value or 0, op.max_value or 0)
        yield sum(map(math.isnan, bounds)), "bounds that are NaN"
    elif any(slot.name == "indices" for slot in op.operands):
        yield from _open_indices(node, inputs[1].astype(np.int64))


def _open_indices(node: Node[Any], indices: NDArray) -> Iterator[tuple[Any, str]]:
    op, shape = node.op, node.input.shape
    by_coordinates = isinstance(op, indexing.GatherND | indexing.ScatterND)
    sizes = np.array(shape[: indices.shape[-1]] if by_coordinates else shape[op.axis], np.int64)
    yield np.count_nonzero((indices < -sizes) | (indices >= sizes)), "indices out of range"
    places = np.clip(indices, -sizes, sizes - 1) % sizes
    if isinstance(op, indexing.ScatterND):
        rows = places.reshape(-1, indices.shape[-1])
        yield len(rows) - len(np.unique(rows, axis=0)), "repeated indices"
    elif isinstance(op, indexing.ScatterElements):
        gaps = np.diff(np.sort(places, op.axis), axis=op.axis)
        yield np.count_nonzero(gaps == 0), "repeated indices"
