"""Inputs for a graph, where the caller gives only some or none."""

from collections.abc import Mapping

import numpy as np

from webnn_py.api.context import check_inputs
from webnn_py.builder.data import Data
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph


def complete_inputs(
    graph: Graph, given: Mapping[str, Data]
) -> tuple[dict[str, NDArray], list[str]]:
    """Checked arrays for all inputs, and the names of those that got seeded random values."""
    wanted = {name: value.descriptor for name, value in graph.inputs.items()}
    # A name that the graph lacks is probably a misspelt one, so report both.
    is_sound = isinstance(given, Mapping) and given.keys() <= wanted.keys()
    absent = [name for name in wanted if name not in given] if is_sound else []
    if absent:
        generator = np.random.default_rng(0)
        given = {**given, **{name: _random(generator, wanted[name]) for name in absent}}
    return check_inputs(given, wanted), absent


def _random(generator: "np.random.Generator", descriptor: Descriptor) -> NDArray:
    info, shape = descriptor.type, descriptor.shape
    if info.kind in ("float", "complex"):
        values: NDArray = generator.standard_normal(shape, np.float32)
    elif info.bits < 32:
        values = generator.integers(info.min, info.max, shape, np.int32, endpoint=True)
    else:  # Usually indices or masks, for which 0 and 1 are always valid.
        values = generator.integers(0, 2, shape, np.int8)
    return np.asarray(values).astype(info.dtype)
