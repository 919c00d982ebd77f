"""The search for a small set of nodes that, kept in float32, repair an npu's outputs."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from webnn_py.comparison.measures import measure
from webnn_py.devices.device import Device
from webnn_py.devices.npu.arithmetic import NpuEngine
from webnn_py.devices.npu.device import Npu, npu_with
from webnn_py.devices.npu.profile import Profile
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node

# When these run out the set is larger than it need be, and still proved.
_MAX_RUNS = 200


def suggest(
    device: Device,
    graph: Graph,
    inputs: Mapping[str, NDArray],
    expected: Sequence[NDArray],
    max_error: float,
) -> dict[str, Any] | None:
    """None for a device that has no precision to give up."""
    if not isinstance(device, Npu) or not isinstance(device.engine, NpuEngine):
        return None
    labels = Counter(node.label for node in graph.nodes)

    def profile(nodes: Sequence[Node[Any]]) -> Profile:
        names = [n.label if n.label and labels[n.label] == 1 else n.index for n in nodes]
        return device.profile | {"keepFloat32": [*device.profile.get("keepFloat32", ()), *names]}

    def error(nodes: Sequence[Node[Any]]) -> float:
        return _output_error(npu_with("trial", profile(nodes)), graph, inputs, expected)

    def answer(found: float, nodes: Sequence[Node[Any]] | None, message: str) -> dict[str, Any]:
        return {
            "max_error": max_error,
            "error": found if math.isfinite(found) else None,
            "profile": None if nodes is None else profile(nodes),
            "message": message,
        }

    if (found := error([])) <= max_error:
        return answer(found, None, f"the outputs are already within {max_error:g} ({found:.3g})")
    kept = [node for node, engine, _ in device.assign(graph).values() if engine is device.engine]
    if (found := error(kept)) > max_error:
        return answer(found, None, f"even with every node kept, the error is {found:.3g}")

    # Drop ever smaller runs of neighbours, and only where a rerun shows that they can go.
    runs, size = 0, len(kept)
    while size > 1 and runs < _MAX_RUNS:
        size, start = (size + 1) // 2, 0
        while start < len(kept) and runs < _MAX_RUNS:
            rest, runs = kept[:start] + kept[start + size :], runs + 1
            if (trial := error(rest)) <= max_error:
                kept, found = rest, trial
            else:
                start += size
    summary = f"with {len(kept)} of {len(graph.nodes)} nodes kept in float32"
    return answer(found, kept, f"{summary}, a rerun gives an error of {found:.3g}")


def _output_error(
    device: Device, graph: Graph, inputs: Mapping[str, NDArray], expected: Sequence[NDArray]
) -> float:
    """The worst relative error of a real run; infinite if it is finite elsewhere than expected."""
    worst = 0.0
    for actual, wanted in zip(device.compute(graph, inputs).values(), expected, strict=True):
        difference = measure(actual, wanted, wanted.dtype.name)
        if difference.infinities or (np.isfinite(actual) != np.isfinite(wanted)).any():
            return math.inf
        worst = max(worst, difference.relative)
    return worst
