"""How long each node of a compiled graph takes."""

from collections.abc import Mapping
from timeit import repeat
from typing import NamedTuple

import numpy as np

from webnn_py.builder.calls import Call
from webnn_py.devices.device import Device, Executable
from webnn_py.graph.data_types import NDArray
from webnn_py.runtime.plan import Plan

RUNS = 7


class Timing(NamedTuple):
    """Nodes that a rewrite joined have one timing, under the label and place of the last."""

    place: int
    label: str
    operator: str
    output: str
    seconds: float


def time_nodes(
    device: Device, executable: Executable, inputs: Mapping[str, NDArray]
) -> list[Timing]:
    """The median of several runs. A device that takes only whole graphs has one timing."""
    with Call("--profile", "", device.storage.failures):
        arrays = [device.storage.upload(x, x.dtype.name) for x in inputs.values()]
        if not isinstance(executable, Plan):
            seconds = np.median(repeat(lambda: executable.run(arrays), number=1, repeat=RUNS))
            return [Timing(0, "the whole graph", "graph", "", float(seconds))]
        medians = np.median([executable.time_steps(arrays) for _ in range(RUNS)], axis=0)
    return [
        Timing(node.index, node.label, node.op.name, str(node.output), float(seconds))
        for (node, *_), seconds in zip(executable.steps, medians, strict=True)
    ]
