"""Plain graphs and nodes, for tests of the functions that take those."""

import numpy as np

from webnn_py import MLGraphBuilder, ml
from webnn_py.api.graph import source_of
from webnn_py.devices import open_device
from webnn_py.devices.cpu import REFERENCE
from webnn_py.evaluation.subjects import Subject

INF, NAN = np.inf, np.nan


def floats(*values):
    return np.float32(values)


def scalar(b, value, data_type="float32"):
    return b.constant(value, data_type=data_type)


def graph_of(make, **arrays):
    """`make(builder, *inputs)` gives the output "y", or a dict of outputs."""
    builder = MLGraphBuilder(ml.create_context(device_type="reference", extended=True))
    made = make(builder, *(builder.input(k, x.shape, x.dtype.name) for k, x in arrays.items()))
    return source_of(builder.build(made if isinstance(made, dict) else {"y": made}))


def node_of(operator, *arrays, **options):
    """One node, and the arrays of its operands by their values."""
    named = {f"x{place}": x for place, x in enumerate(arrays)}
    graph = graph_of(lambda b, *xs: getattr(b, operator)(*xs, **options), **named)
    return graph.nodes[0], {graph.inputs[name]: x for name, x in named.items()}


def computed(nodes, live):
    """All the arrays, once `reference` has run the nodes."""
    live = dict(live)
    with np.errstate(all="ignore"):
        for node in nodes:
            results = REFERENCE.engine.compute(node, node.arrays(live))
            live.update(zip(node.outputs, results, strict=True))
    return live


def result_of(graph, **arrays):
    live = computed(graph.nodes, {value: arrays[name] for name, value in graph.inputs.items()})
    return live[graph.outputs["y"]]


def on_device(graph, name="npu:float16"):
    return Subject(name, open_device(name), graph)


def names_in(graph):
    return [node.op.name for node in graph.nodes]
