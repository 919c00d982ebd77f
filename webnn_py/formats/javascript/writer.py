"""A graph as an ES module for a browser's MLGraphBuilder, with its weights in a second file."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from webnn_py.builder.signatures import signature_of
from webnn_py.files import atomic_write, check_companion
from webnn_py.formats.calls import changed_options, identify_values, operands_of
from webnn_py.formats.saved.format import LARGEST_SAFE_INTEGER
from webnn_py.graph.data_types import cast_number, to_bytes
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph, Node, Value

_ALIGNMENT = 16

_MODULE = """\
// A WebNN graph, written by webnn-py export.

export const inputs = {{
{inputs}}};

export const outputs = {{
{outputs}}};

async function fetchWeights() {{
  const url = new URL({url}, import.meta.url);
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot fetch ${{url}}: status ${{response.status}}`);
  return response.arrayBuffer();
}}

async function checkedWeights(weights) {{
  weights ??= await fetchWeights();
  if (weights.byteLength !== {size} || ArrayBuffer.isView(weights)) {{
    throw new TypeError("weights must be an ArrayBuffer of {size} bytes");
  }}
  return weights;
}}
{state}
/** Build the graph on an MLContext. `weights` is an ArrayBuffer; by default it is fetched. */
export async function build(context, weights) {{
  weights = await checkedWeights(weights);
  const builder = new MLGraphBuilder(context);
  const constant = (descriptor, offset, length) =>
    builder.constant(descriptor, new Uint8Array(weights, offset, length));

{statements}
  return builder.build({{
{results}  }});
}}
"""

_STATE = """
/** The bytes of the first value of each input that is state. Later ones come from the outputs. */
export async function state(weights) {{
  weights = await checkedWeights(weights);
  return {{
{slices}  }};
}}
"""


def _weights_path(module: Path) -> Path:
    return module.with_suffix(".bin")


def _url(weights: Path) -> str:
    return "./" + quote(os.fsencode(weights.name))


def reserve_module(module: Path) -> list[Path]:
    """An older module has the name and the size of its own weights in its text."""
    weights = _weights_path(module)
    check_companion(weights, module, lambda size: [_url(weights), f"ArrayBuffer of {size} bytes"])
    return [module, weights]


def write_module(source: Graph, module: Path) -> None:
    """Write both files. Neither replaces an older one until both are whole."""
    weights = _weights_path(module)
    offsets, size, state = {}, 0, source.state_constants
    for constant in (*source.constants, *state.values()):
        offsets[constant] = size + -size % _ALIGNMENT
        size = offsets[constant] + constant.descriptor.byte_length
    ids = identify_values(source)
    slices = {
        name: f"weights.slice({offsets[value]}, {offsets[value] + value.descriptor.byte_length})"
        for name, value in state.items()
    }
    text = _MODULE.format(
        inputs=_members(
            {name: js_descriptor(v.descriptor) for name, v in source.inputs.items()}, "  "
        ),
        outputs=_members(
            {name: js_descriptor(v.descriptor) for name, v in source.outputs.items()}, "  "
        ),
        url=js_literal(_url(weights)),
        size=size,
        state=_STATE.format(slices=_members(slices, "    ")) if state else "",
        statements="".join(f"  {line};\n" for line in _statements(source, ids, offsets)),
        results=_members({name: ids[value] for name, value in source.outputs.items()}, "    "),
    )
    with atomic_write(module) as module_file:
        module_file.write(text.encode())
        module_file.flush()
        with atomic_write(weights) as file:
            for constant in offsets:
                assert constant.data is not None
                file.write(bytes(offsets[constant] - file.tell()))
                file.write(to_bytes(constant.data, constant.descriptor.data_type).data)


def _statements(graph: Graph, ids: dict[Value, str], offsets: Mapping[Value, int]) -> Iterator[str]:
    for name, value in graph.inputs.items():
        yield f"const {ids[value]} = builder.input({js_literal(name)}, inputs[{js_literal(name)}])"
    pending = dict(offsets)
    for node in graph.nodes:
        for value in node.given_inputs:
            if value in pending:
                span = f"{pending.pop(value)}, {value.descriptor.byte_length}"
                yield f"const {ids[value]} = constant({js_descriptor(value.descriptor)}, {span})"
        yield js_call(node, ids)


def js_call(node: Node[Any], ids: dict[Value, str]) -> str:
    signature, data_type = signature_of(node.op.name), node.input.data_type
    code = {
        key: _array(operand) if isinstance(operand, list) else operand
        for key, operand in operands_of(node, ids).items()
    }
    for key, value in changed_options(node).items():
        code[key] = js_literal(_shortened(value) if data_type == "float32" else value)
    arguments = [code.pop(key) for key in signature.arguments]
    if code:
        arguments.append(js_object(code))
    names = [ids[value] for value in node.outputs]
    target = _array(names) if signature.returns_list else names[0]
    return f"const {target} = builder.{node.op.name}({', '.join(arguments)})"


def _shortened(value: Any) -> Any:
    """0.1 for 0.10000000149011612: the fewest digits that give the same float32."""
    if not isinstance(value, float) or cast_number(value, "float32") != value:
        return value
    short = float(str(np.float32(value)))
    return short if cast_number(short, "float32") == value else value


def js_literal(value: Any) -> str:
    if isinstance(value, tuple):
        return _array(map(js_literal, value))
    if isinstance(value, int) and abs(value) > LARGEST_SAFE_INTEGER:
        return f"{value}n"
    # Python's JSON is ASCII, and spells NaN, the infinities and -0.0 as JavaScript does.
    return json.dumps(value).replace("<", r"\u003c")


def _key(name: str) -> str:
    if name == "__proto__":  # as a plain key, even in quotes, it would set the prototype
        return f"[{js_literal(name)}]"
    return name if re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name) else js_literal(name)


def _array(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def js_object(members: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{_key(name)}: {code}" for name, code in members.items()) + "}"


def _members(members: Mapping[str, str], indent: str) -> str:
    return "".join(f"{indent}{_key(name)}: {code},\n" for name, code in members.items())


def js_descriptor(descriptor: Descriptor) -> str:
    data_type, shape = js_literal(descriptor.data_type), js_literal(descriptor.shape)
    return js_object({"dataType": data_type, "shape": shape})
