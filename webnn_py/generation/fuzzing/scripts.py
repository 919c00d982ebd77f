"""A case as JavaScript, for a bug report or a browser's console."""

from collections.abc import Iterator

from webnn_py.devices.device import Device
from webnn_py.devices.options import kind_in
from webnn_py.formats.javascript.writer import js_call, js_descriptor, js_literal, js_object
from webnn_py.generation.sketches import Solution
from webnn_py.graph.data_types import to_bytes
from webnn_py.graph.nodes import Graph, Value


def _opening_lines(graph: Graph, device: Device) -> Iterator[str]:
    """They define `context`, `builder` and the inputs."""
    kind = kind_in(device.name) if device.name.startswith("browser:") else ""
    options = js_object({"deviceType": js_literal(kind)}) if kind else ""
    yield f"const context = await navigator.ml.createContext({options});"
    yield "const builder = new MLGraphBuilder(context);"
    for name, value in graph.inputs.items():
        arguments = f"{js_literal(name)}, {js_descriptor(value.descriptor)}"
        yield f"const {name} = builder.input({arguments});"


def forbidden_lines(graph: Graph, device: Device) -> Iterator[str]:
    yield from _opening_lines(graph, device)
    ids = {value: name for name, value in (*graph.inputs.items(), *graph.outputs.items())}
    yield f"{js_call(graph.nodes[0], ids)};"
    yield 'console.log("accepted, where a TypeError is expected");'


def script_lines(solution: Solution, device: Device) -> Iterator[str]:
    graph, ids = solution.graph, solution.names
    yield from _opening_lines(graph, device)
    for value in graph.constants:
        arguments = f"{js_descriptor(value.descriptor)}, {_typed_array(solution, value)}"
        yield f"const {ids[value]} = builder.constant({arguments});"
    yield from (f"{js_call(node, ids)};" for node in graph.nodes)
    yield f"const graph = await builder.build({{{', '.join(graph.outputs)}}});"
    yield "const inputs = {}, outputs = {};"
    for group, values, use in (
        ("inputs", graph.inputs, "writable"),
        ("outputs", graph.outputs, "readable"),
    ):
        for name, value in values.items():
            descriptor = f"{js_descriptor(value.descriptor)[:-1]}, {use}: true}}"
            yield f"{group}.{name} = await context.createTensor({descriptor});"
    for name, value in graph.inputs.items():
        yield f"context.writeTensor(inputs.{name}, {_typed_array(solution, value)});"
    yield "context.dispatch(graph, inputs, outputs);"
    for name, value in graph.outputs.items():
        actual = f"new {_array_class(value)}(await context.readTensor(outputs.{name}))"
        yield f'console.log("actual  ", {actual}.join());'
        yield f'console.log("expected", {_typed_array(solution, value)}.join());'


def _array_class(value: Value) -> str:
    info = value.descriptor.type
    if info.bits < 8:
        return "Uint8Array"
    return f"{'Big' * (info.bits == 64)}{info.name.capitalize()}Array"


def _typed_array(solution: Solution, value: Value) -> str:
    x, info = solution.arrays.get(value, value.data), value.descriptor.type
    assert x is not None
    numbers = (to_bytes(x, info.name) if info.bits < 8 else x).ravel().tolist()
    items = (f"{n}n" if info.bits == 64 else js_literal(n).removesuffix(".0") for n in numbers)
    return f"new {_array_class(value)}([{', '.join(items)}])"
