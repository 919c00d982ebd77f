"""The calls of the records as nodes, with random operands, on the reference device."""

from functools import cache

import numpy as np

from tests.helpers.saved_graphs import recorded_graph
from webnn_py import ml
from webnn_py.api.graph import source_of
from webnn_py.devices.cpu import REFERENCE
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Node, Value


@cache
def _nodes():
    return source_of(recorded_graph(ml.create_context(extended=True))).nodes


def recorded_nodes(name):
    """A record's valid call and its variants."""
    return [node for node in _nodes() if node.op.name == name]


def random_operands(node, seed=0):
    """Floats have either sign, and integers are 0 or 1. An absent operand is None."""
    random = np.random.default_rng(seed)

    def draw(d):
        x = random.normal(0, 3, d.shape) if d.type.is_float else random.integers(0, 2, d.shape)
        return np.asarray(x).astype(d.type.dtype)

    return [value and draw(value.descriptor) for value in node.inputs]


def computed(op, arrays):
    """The operator's results on arrays of any shapes and types that it takes."""
    given = [None if x is None else Descriptor(x.dtype.name, x.shape) for x in arrays]
    op = op.resolve(given[0])
    made = op.infer(*given)
    outputs = tuple(map(Value, [made] if isinstance(made, Descriptor) else made))
    node = Node(op, tuple(d and Value(d) for d in given), outputs)
    return REFERENCE.engine.compute(node, [None if x is None else np.asarray(x) for x in arrays])
