"""A graph as the builder calls that would make it again, in the specification's spelling."""

import math
import sys
from dataclasses import fields
from typing import Any

from webnn_py.builder.signatures import signature_of
from webnn_py.graph.data_types import cast_number
from webnn_py.graph.names import camel_case
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.operators.arguments import option_kinds


def identify_values(graph: Graph) -> dict[Value, str]:
    """An identifier for every value. None holds users' text, so all are safe in source code."""
    ids = {value: f"input_{index}" for index, value in enumerate(graph.inputs.values())}
    ids |= {value: f"constant_{index}" for index, value in enumerate(graph.constants)}
    for index, node in enumerate(graph.nodes):
        for place, value in enumerate(node.outputs):
            ids[value] = f"{node.op.name}_{index}" + (f"_{place}" if len(node.outputs) > 1 else "")
    return ids


def operands_of(node: Node[Any], ids: dict[Value, str]) -> dict[str, str | list[str]]:
    """The identifier of each operand that is given."""
    slots = node.op.operands
    if slots[0].variadic:
        return {camel_case(slots[0].name): [ids[value] for value in node.given_inputs]}
    pairs = zip(slots, node.inputs, strict=False)
    return {camel_case(slot.name): ids[value] for slot, value in pairs if value is not None}


def options_of(node: Node[Any]) -> dict[str, Any]:
    """The arguments and options that are not operands.

    A field that declares a default of its own is an addition to WebNN. It is left out at that
    default, so that a graph that does not use it stays readable by browsers and older releases.
    """
    kinds = option_kinds(type(node.op))  # type: ignore[arg-type]
    options = {}
    for field in fields(node.op):
        value = getattr(node.op, field.name)
        if value is None or value == field.default:
            continue
        if kinds[field.name] is float and math.isinf(value):
            # It overflowed in the cast to the input's type. The builder takes only finite ones.
            value = math.copysign(sys.float_info.max, value)
        options[camel_case(field.name)] = value
    return options


def is_extended_node(node: Node[Any]) -> bool:
    """Whether it uses anything that WebNN lacks."""
    descriptors = (value.descriptor for value in (*node.given_inputs, *node.outputs))
    has_convention = getattr(node.op, "convention", "webnn") != "webnn"
    return has_convention or any(d.type.extended or not d.size for d in descriptors)


def changed_options(node: Node[Any]) -> dict[str, Any]:
    """Those of `options_of`, and the label, that a call must give because no default does."""
    defaults, changed = signature_of(node.op.name).options, {}
    for key, value in {**options_of(node), "label": node.label}.items():
        default = defaults.get(key)
        if isinstance(value, float) and default is not None:
            default = cast_number(default, node.input.data_type)  # as the node holds its own
        if repr(value) != repr(default):  # not ==, which takes -0 for 0
            changed[key] = value
    return changed


def needs_extended(graph: Graph) -> bool:
    return any(map(is_extended_node, graph.nodes))
