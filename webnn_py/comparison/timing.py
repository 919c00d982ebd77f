"""How long each node of a compiled graph takes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from webnn_py.api import MLGraph
from webnn_py.api.calls import Call
from webnn_py.graph.data_types import NDArray

RUNS = 7


class Timing(NamedTuple):
    """Nodes that a rewrite joined have one timing, under the label and place of the last."""

    place: int
    label: str
    operator: str
    output: str
    seconds: float


def time_nodes(graph: MLGraph, inputs: Mapping[str, NDArray]) -> list[Timing]:
    """The median of several runs."""
    plan = graph._plan
    with Call("profile", "", plan.backend.failures):
        arrays = [plan.backend.upload(inputs[k], d.data_type) for k, d in graph.inputs.items()]
        medians = np.median([plan.profile(arrays) for _ in range(RUNS)], axis=0)
    return [
        Timing(node.index, node.label, node.op.name, str(node.output), float(seconds))
        for (node, *_), seconds in zip(plan.steps, medians, strict=True)
    ]
