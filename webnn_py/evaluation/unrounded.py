"""Running a node with every float in float64, and with no rounding of its results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from webnn_py.backends.numpy.wide import WideBackend
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node
from webnn_py.kernels import SHARED_KERNELS
from webnn_py.operators.base import FLOATS
from webnn_py.runtime.engine import ReferenceEngine

_ENGINE = ReferenceEngine("reference", WideBackend(FLOATS), SHARED_KERNELS)


def doubles(arrays: Sequence[NDArray | None]) -> list[Any]:
    return [None if x is None else x.astype(np.float64) for x in arrays]


def unrounded(node: Node[Any], inputs: Sequence[NDArray | None]) -> list[NDArray]:
    return _ENGINE.compute(node, inputs)
