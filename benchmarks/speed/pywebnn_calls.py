"""A workload as calls to pywebnn 0.5's builder, whose spelling differs from the specification's."""

import pickle

import webnn_py
from webnn_py.api.graph import source_of
from webnn_py.formats.calls import identify_values, operands_of, options_of
from webnn_py.graph.names import snake_case

KEYWORD_OPERANDS = ("bias", "c")


def write_calls(workload, path):
    graph = source_of(
        webnn_py.load(workload.path, webnn_py.ml.create_context(), workload.dimensions)
    )
    ids = identify_values(graph) | {value: name for name, value in graph.inputs.items()}
    calls = []
    for node in graph.nodes:
        method, operands = snake_case(node.op.name), operands_of(node, ids)
        named = {key: operands.pop(key) for key in KEYWORD_OPERANDS if key in operands}
        options = {snake_case(key): value for key, value in options_of(node).items()}
        options = {
            "pads" if key == "padding" else key: value
            for key, value in options.items()
            if (key, value) != ("output_shape_rounding", "floor")
        }
        if "pads" in options:
            top, bottom, left, right = options["pads"]
            options["pads"] = [top, left, bottom, right]
        calls.append((method, list(operands.values()), named, options, ids[node.outputs[0]]))
    constants = {ids[value]: value.data for value in graph.constants}
    output = ids[next(iter(graph.outputs.values()))]
    path.write_bytes(pickle.dumps((constants, calls, output)))
