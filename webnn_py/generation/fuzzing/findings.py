"""A finding as two files: a table that `test` runs, and JavaScript for a bug report."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from webnn_py.devices.device import Device
from webnn_py.errors import printable
from webnn_py.files import atomic_write
from webnn_py.formats.javascript.writer import js_call, js_descriptor, js_literal, js_object
from webnn_py.generation.fuzzing.search import Discovery
from webnn_py.generation.sketches import Solution
from webnn_py.generation.tables import table_entry
from webnn_py.generation.writing import render_json
from webnn_py.graph.data_types import to_bytes
from webnn_py.graph.nodes import Value


def title_of(finding: Discovery) -> str:
    operators = [step.operator for step in finding.solution.sketch.steps]
    details = ", ".join(sorted(finding.cause.traits.difference(operators)))
    title = f"{finding.failure.kind}: {', '.join(operators)}"
    return f"{title} ({details})" if details else title


def write_finding(finding: Discovery, device: Device, folder: Path) -> Path:
    """Gives the table's path. It follows from the cause, with a number if another file has it."""
    solution, failure, title = finding.solution, finding.failure, title_of(finding)
    operators = dict.fromkeys(step.operator for step in solution.sketch.steps)
    digest = hashlib.sha256(repr(sorted(finding.cause.traits)).encode()).hexdigest()[:6]
    stem = f"{'-'.join(operators)}-{failure.kind}-{digest}"
    remarks = [
        title,
        failure.message,
        f"Shrunk from case {finding.number} of seed {finding.seed} on {device.description}",
    ]
    entry = table_entry(title, solution) | {"mustBuild": True}
    lines = [*(f"// {printable(remark)}" for remark in remarks), *_script(solution, device)]
    table = render_json({"description": "\n".join(remarks), "tests": [entry]})
    contents = {".mjs": ("\n".join(lines) + "\n").encode(), ".json": table.encode()}
    for name in chain([stem], (f"{stem}-{number}" for number in count(2))):
        files = {folder / f"{name}{suffix}": content for suffix, content in contents.items()}
        if all(_is_free_for(path, content) for path, content in files.items()):
            break
    for path, content in files.items():
        with atomic_write(path) as file:
            file.write(content)
    return path


def _is_free_for(path: Path, content: bytes) -> bool:
    with suppress(OSError):
        return not os.path.lexists(path) or (path.is_file() and path.read_bytes() == content)
    return False


def _script(solution: Solution, device: Device) -> Iterator[str]:
    graph, ids = solution.graph, solution.names
    engine, _, kind = device.name.partition(":")
    options = js_object({"deviceType": js_literal(kind)}) if engine == "browser" and kind else ""
    yield f"const context = await navigator.ml.createContext({options});"
    yield "const builder = new MLGraphBuilder(context);"
    for name, value in graph.inputs.items():
        arguments = f"{js_literal(name)}, {js_descriptor(value.descriptor)}"
        yield f"const {name} = builder.input({arguments});"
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
