"""A graph as an ES module for a browser's MLGraphBuilder, with its weights in a second file."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias
from urllib.parse import quote

import numpy as np

from webnn_py.builder.signatures import signature_of
from webnn_py.files import atomic_write, check_companion
from webnn_py.formats.calls import changed_options, identify_values, operands_of
from webnn_py.formats.javascript.sharing import Source, shared_code, split_at_numbers
from webnn_py.formats.saved.format import LARGEST_SAFE_INTEGER
from webnn_py.graph.data_types import cast_number, to_bytes
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph, Node, Value

_ALIGNMENT = 16

# A model's graph, with the sizes of free dimensions by which `build` picks it.
SizedGraph: TypeAlias = tuple[Mapping[str, int], Graph]

_MODULE = """\
// A WebNN graph, written by webnn-py. Its functions are at the end.

{forms}const versions = [
{versions}];
{descriptors}
const weightsUrl = () => new URL({url}, import.meta.url);

function checkedWeights(weights) {{
  if (weights.byteLength !== {size} || ArrayBuffer.isView(weights)) {{
    throw new TypeError("weights must be an ArrayBuffer of {size} bytes");
  }}
  return weights;
}}

{functions}"""

_FORM = """{{
  inputs: {{
{inputs}  }},
  outputs: {{
{outputs}  }},
  state: {state},
  unused: {unused},
  addNodes(builder, constant) {{
{statements}
    return {{
{results}    }};
  }},
}}"""

_ONLY_DESCRIPTORS = "\nexport const {inputs, outputs} = versions[0];\n"


class _Weights:
    """Appends constants to a file. Those with the same bytes are stored once."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._offsets, self.size = file, dict[bytes, int](), 0

    def offset_of(self, constant: Value) -> int:
        assert constant.data is not None
        data = to_bytes(constant.data, constant.descriptor.data_type).data
        if (digest := hashlib.sha256(data).digest()) not in self._offsets:
            self.size += self._file.write(bytes(-self.size % _ALIGNMENT))
            self._offsets[digest] = self.size
            self.size += self._file.write(data)
        return self._offsets[digest]


def _weights_path(module: Path) -> Path:
    return module.with_suffix(".bin")


def _url(weights: Path) -> str:
    return "./" + quote(os.fsencode(weights.name))


def reserve_module(module: Path) -> list[Path]:
    """An older module has the name and the size of its own weights in its text."""
    weights = _weights_path(module)
    check_companion(weights, module, lambda size: [_url(weights), f"ArrayBuffer of {size} bytes"])
    return [module, weights]


def write_module(graphs: Iterable[SizedGraph], module: Path) -> None:
    """Write both files. Neither replaces an older one until both are whole. The graphs are taken
    one at a time, so a generator need not hold the weights of all."""
    path = _weights_path(module)
    with atomic_write(path) as weights_file:
        weights = _Weights(weights_file)
        sources = [(sizes, split_at_numbers(_form(graph, weights))) for sizes, graph in graphs]
        forms, versions = _forms_and_versions(sources)
        text = _MODULE.format(
            forms="".join(forms),
            versions="".join(versions),
            descriptors=_ONLY_DESCRIPTORS if len(versions) == 1 else "",
            url=js_literal(_url(path)),
            size=weights.size,
            functions=Path(__file__).with_name("functions.js").read_text(encoding="ascii"),
        )
        weights_file.flush()
        with atomic_write(module) as module_file:
            module_file.write(text.encode())


def _forms_and_versions(
    sources: Sequence[tuple[Mapping[str, int], Source]],
) -> tuple[list[str], list[str]]:
    """Sizes whose code differs only in numbers share a form, which is a function of those."""
    alike = defaultdict(list)
    for place, (_, source) in enumerate(sources):
        alike[source.around].append(place)
    forms, versions = [], [""] * len(sources)
    for index, (around, places) in enumerate(alike.items()):
        code, rows = shared_code(around, [sources[place][1].numbers for place in places])
        forms.append(f"const form_{index} = (n) => ({code});\n\n")
        for place, row in zip(places, rows, strict=True):
            sizes = js_object({name: str(size) for name, size in sources[place][0].items()})
            versions[place] = f"  {{sizes: {sizes}, ...form_{index}({_array(row)})}},\n"
    return forms, versions


def _form(graph: Graph, weights: _Weights) -> str:
    """All that the module's functions need to know of one graph, as an object."""
    ids, state = identify_values(graph), graph.state_constants
    offsets = {value: weights.offset_of(value) for value in (*graph.constants, *state.values())}
    spans = {
        name: js_literal((offsets[value], offsets[value] + value.descriptor.byte_length))
        for name, value in state.items()
    }
    return _FORM.format(
        inputs=_descriptors(graph.input_descriptors),
        outputs=_descriptors(graph.output_descriptors),
        state=js_object(spans),
        unused=js_literal(tuple(name for name, baked in graph.absent.items() if baked is None)),
        statements="".join(f"    {line};\n" for line in _statements(graph, ids, offsets)),
        results=_members({name: ids[value] for name, value in graph.outputs.items()}, " " * 6),
    )


def _descriptors(named: Mapping[str, Descriptor]) -> str:
    return _members({name: js_descriptor(each) for name, each in named.items()}, " " * 4)


def _statements(graph: Graph, ids: dict[Value, str], offsets: Mapping[Value, int]) -> Iterator[str]:
    for name, value in graph.inputs.items():
        text = js_literal(name)
        yield f"const {ids[value]} = builder.input({text}, this.inputs[{text}])"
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
