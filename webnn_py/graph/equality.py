"""Whether two graphs are the same."""

import numpy as np

from webnn_py.graph.nodes import Graph, Value


def is_same_graph(a: Graph, b: Graph) -> bool:
    """The same edges, and the same labelled nodes in the same order, on the same constants."""
    if a.input_descriptors != b.input_descriptors or list(a.outputs) != list(b.outputs):
        return False
    if len(a.nodes) != len(b.nodes):
        return False
    twins = {value: b.inputs[name] for name, value in a.inputs.items()}

    def are_twins(x: Value | None, y: Value | None) -> bool:
        if x is None or y is None:
            return x is y
        return twins.get(x) is y or _is_same_constant(x, y)

    for one, other in zip(a.nodes, b.nodes, strict=True):
        # As text, because == takes -0 for 0.
        if (repr(one.op), one.label) != (repr(other.op), other.label):
            return False
        if len(one.inputs) != len(other.inputs) or not all(
            map(are_twins, one.inputs, other.inputs)
        ):
            return False
        twins.update(zip(one.outputs, other.outputs, strict=True))
    return all(map(are_twins, a.outputs.values(), b.outputs.values()))


def _is_same_constant(x: Value, y: Value) -> bool:
    if x.data is None or y.data is None or x.descriptor != y.descriptor:
        return False
    bits = f"u{min(x.data.itemsize, 8)}"
    return np.array_equal(np.ravel(x.data).view(bits), np.ravel(y.data).view(bits))
