"""A graph as the data from which page.js builds it."""

import json
import math
from typing import Any

from webnn_py.builder.signatures import signature_of
from webnn_py.formats.calls import changed_options, identify_values, operands_of
from webnn_py.formats.saved.format import LARGEST_SAFE_INTEGER
from webnn_py.graph.nodes import Graph, Node, Value

# A browser ignores an option that it does not know, so each is sent under its older name too.
_OLDER_NAMES = {"outputShapeRounding": "roundingType"}


def program_of(graph: Graph) -> dict[str, Any]:
    """The constants' bytes are not part of it. They follow in the order of `graph.constants`."""
    ids = identify_values(graph)
    return {
        "inputs": [_operand(ids[value], value) for value in graph.inputs.values()],
        "constants": [_operand(ids[value], value) for value in graph.constants],
        "calls": [_call(node, ids) for node in graph.nodes],
        "outputs": [
            _operand(f"output_{place}", value) | {"operand": ids[value]}
            for place, value in enumerate(graph.outputs.values())
        ],
    }


def _operand(name: str, value: Value) -> dict[str, Any]:
    descriptor = {"dataType": value.descriptor.data_type, "shape": value.descriptor.shape}
    return {"name": name, "descriptor": descriptor, "length": value.descriptor.byte_length}


def _call(node: Node[Any], ids: dict[Value, str]) -> dict[str, Any]:
    given = {key: _literal(value) for key, value in changed_options(node).items()}
    given |= {old: given[new] for new, old in _OLDER_NAMES.items() if new in given}
    for key, operand in operands_of(node, ids).items():
        is_list = isinstance(operand, list)
        given[key] = [{"operand": name} for name in operand] if is_list else {"operand": operand}
    arguments = [given.pop(key) for key in signature_of(node.op.name).arguments]
    results = [ids[value] for value in node.outputs]
    return {"method": node.op.name, "values": [*arguments, given], "results": results}


def _literal(value: Any) -> Any:
    """Numbers that JSON would lose go as text."""
    if isinstance(value, list | tuple):
        return [_literal(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": json.dumps(value)}
    if isinstance(value, int) and abs(value) > LARGEST_SAFE_INTEGER:
        return {"bigint": str(value)}
    return value
