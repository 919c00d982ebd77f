"""How long each node of a compiled graph takes."""

from collections import defaultdict
from collections.abc import Mapping
from timeit import repeat
from typing import Any, NamedTuple

import numpy as np

from webnn_py.builder.calls import Call
from webnn_py.devices.device import Device, Executable
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node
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
        runs = [executable.time_steps(arrays) for _ in range(RUNS)]
    totals: dict[Node[Any], float] = defaultdict(float)
    for same in zip(*runs, strict=True):
        totals[same[0][0]] += float(np.median([seconds for _, seconds in same]))
    return [Timing(n.origin.place, n.label, n.op.name, str(n.output), s) for n, s in totals.items()]
