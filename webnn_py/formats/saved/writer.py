"""From a graph to one safetensors file."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from webnn_py.errors import DataError
from webnn_py.files import atomic_write
from webnn_py.formats.calls import identify_values, needs_extended, operands_of, options_of
from webnn_py.formats.saved.format import (
    METADATA_KEY,
    VERSION,
    checksum_of,
    encode_interface,
    encode_option,
    stored_as,
)
from webnn_py.graph.data_types import NDArray, to_bytes
from webnn_py.graph.nodes import Graph, Node, Value


def save_graph(graph: Graph, path: Path) -> None:
    """The same graph always gives the same bytes."""
    from safetensors import SafetensorError
    from safetensors.numpy import save

    document, tensors = saved_form(graph)
    metadata = {METADATA_KEY: json.dumps(document, separators=(",", ":"), allow_nan=False)}
    try:
        content = save(tensors, metadata)
    except SafetensorError as error:
        raise DataError(f"{path}: cannot be written: {error}") from None
    with atomic_write(path) as file:
        file.write(content)


def saved_form(graph: Graph) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """The JSON of a saved graph, and its tensors by id."""
    ids, state = identify_values(graph), graph.state_constants
    constants = graph.constants
    ids |= {value: f"state_{place}" for place, value in enumerate(state.values())}

    def entry(value: Value) -> dict[str, Any]:
        descriptor = value.descriptor
        return {"id": ids[value], "dataType": descriptor.data_type, "shape": descriptor.shape}

    document: dict[str, Any] = {
        "version": VERSION,
        **({"extended": True} if needs_extended(graph) else {}),
        "inputs": [{"name": name, **entry(value)} for name, value in graph.inputs.items()],
        "constants": [entry(value) for value in constants],
        "nodes": [_node_entry(node, ids) for node in graph.nodes],
        "outputs": [{"name": name, **entry(value)} for name, value in graph.outputs.items()],
    }
    if state:
        document["state"] = [{"name": name, **entry(value)} for name, value in state.items()]
    if graph.interface.outputs:
        document["interface"] = encode_interface(graph.interface)
    tensors = {ids[value]: _tensor(value) for value in (*constants, *state.values())}
    document["checksum"] = checksum_of(document, tensors)
    return document, tensors


def _node_entry(node: Node[Any], ids: dict[Value, str]) -> dict[str, Any]:
    entry = {
        "operator": node.op.name,
        "label": node.label,
        "operands": operands_of(node, ids),
        "options": {name: encode_option(value) for name, value in options_of(node).items()},
        "outputs": [ids[value] for value in node.outputs],
        "indicesInRange": node.origin.indices_in_range,
    }
    return {key: value for key, value in entry.items() if value}


def _tensor(constant: Value) -> NDArray:
    assert constant.data is not None
    if stored_as(constant.descriptor) == constant.descriptor:
        return np.asarray(constant.data, order="C")
    return to_bytes(constant.data, constant.descriptor.data_type)
