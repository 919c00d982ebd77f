"""A graph in the form that an engine takes: a saved graph's JSON, or ONNX."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from webnn_py.errors import NotSupportedError, RefusalError
from webnn_py.formats.saved.writer import saved_form
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import NO_ORIGIN, Graph, Node, Value, prune
from webnn_py.legalization.retyping import with_edge_types

# numpy has none of these, so they enter and leave an ONNX model as the next wider type.
_CARRIERS = {"int4": "int8", "uint4": "uint8", "bfloat16": "float32"}


class EngineProgram(NamedTuple):
    # The arguments of the child's `build`.
    request: dict[str, Any]
    arrays: list[NDArray]
    # The label of the node that each ONNX node was made for.
    labels: dict[str, str]


def bare(graph: Graph) -> Graph:
    """What the outputs need. A device forgets the model's file, so it clamps every index and has
    the graph's own inputs. Engines differ on an input that nothing reads, so there is none."""
    nodes = prune(graph.nodes, graph.outputs.values())
    read = {*graph.outputs.values(), *(value for node in nodes for value in node.given_inputs)}
    inputs = {name: value for name, value in graph.inputs.items() if value in read}
    return Graph(inputs, graph.outputs, tuple(replace(n, origin=NO_ORIGIN) for n in nodes))


def label_of(node: Node[Any]) -> str:
    """Only a label leads back from what an ONNX engine says of a node."""
    return node.label or f"{node.op.name}_{node.index}"


def builder_program(graph: Graph) -> EngineProgram:
    document, tensors = saved_form(bare(graph))
    constants = {name: (x.dtype.name, x.shape) for name, x in tensors.items()}
    request = {"graph": document, "constants": constants, **_edges(bare(graph))}
    return EngineProgram(request, list(tensors.values()), {})


def onnx_program(graph: Graph) -> EngineProgram:
    """Weights travel beside the model, uncopied and past protobuf's limit. Each is a file of its
    own name to ONNX."""
    from webnn_py.formats.onnx.writer import OnnxWriter

    nodes = tuple(replace(node, label=label_of(node)) for node in graph.nodes)
    graph = with_edge_types(bare(replace(graph, nodes=nodes)), _edge_type)
    weights: dict[str, NDArray] = {}

    def set_aside(tensor: Any, raw: memoryview) -> None:
        weights[tensor.name] = np.asarray(raw)
        tensor.data_location = tensor.EXTERNAL
        tensor.external_data.add(key="location", value=tensor.name)

    try:
        writer = OnnxWriter(graph, set_aside)
    except NotSupportedError as error:
        raise RefusalError(str(error)) from None
    names = [tensor.name for tensor in writer.model.graph.initializer if tensor.name in weights]
    model = np.frombuffer(writer.model.SerializeToString(), np.uint8)
    request = {"graph": None, "constants": names, **_edges(graph)}
    return EngineProgram(request, [*(weights[name] for name in names), model], writer.labels)


def _edge_type(role: str, name: str, value: Value) -> str:
    return _CARRIERS.get(value.descriptor.data_type, value.descriptor.data_type)


def _edges(graph: Graph) -> dict[str, Any]:
    sides = {"inputs": graph.input_descriptors, "outputs": graph.output_descriptors}
    return {
        side: {name: (d.data_type, d.shape) for name, d in descriptors.items()}
        for side, descriptors in sides.items()
    }
