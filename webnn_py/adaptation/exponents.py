"""Choosing the scale of each value, as an integer program over the operators' algebra."""

import math
from collections.abc import Iterator, Mapping, Set
from typing import Any

from webnn_py.adaptation.scaling import Site, equations_of
from webnn_py.evaluation.program import Program
from webnn_py.evaluation.ranges import HEADROOM, Sizes
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.nodes import Graph, Node, Value, float_inputs, float_outputs
from webnn_py.operators import elementwise, movement, normalization, reductions

_HALF = DATA_TYPES["float16"]
# What one power of two costs: of each fault, and of each remedy.
_OVERFLOW, _NO_HEADROOM, _UNDERFLOW = 20_000, 2_000, 200
_NEW_NODE, _NEW_CONSTANT, _ANY_SCALE = 30, 1, 0.1
_MAX_EXPONENT = 100
_DIVISORS = {
    elementwise.Div: 1,
    elementwise.Reciprocal: 0,
    elementwise.Pow: 0,
    elementwise.Sqrt: 0,
    elementwise.Log: 0,
}
_ADDING = elementwise.Add, elementwise.Sub, reductions.ReduceMean, movement.Movement


def choose_exponents(
    graph: Graph, narrow: Set[Site], peaks: Mapping[Value, float], sizes: Sizes, smallest: float
) -> dict[Site, int]:
    """The `narrow` sites are held in float16, where an ordinary value should not go below
    `smallest`. As few values as possible change their scale, and as little as possible."""
    program, floors = Program(), _floors(graph, sizes)
    for site in sites_of(graph):
        reader, value = site if isinstance(site, tuple) else (None, site)
        if isinstance(site, Value):
            program.charge_either_way([(site, 1)], _ANY_SCALE)
        elif value.data is None:
            program.charge_either_way([(site, 1), (value, -1)], _NEW_NODE)
        else:
            program.charge_either_way([(site, 1)], _NEW_CONSTANT)
        if site not in narrow:
            continue
        if peak := peaks.get(value):
            spare = HEADROOM if value.data is None else 1
            for share, cost in ((1, _OVERFLOW), (spare, _NO_HEADROOM)):
                room = math.floor(math.log2(_HALF.largest / share / peak))
                program.charge([(site, 1)], room, cost)
        if floor := floors.get(value):
            # A normalization holds its epsilon beside the square of its input.
            is_squared = reader and isinstance(reader.op, normalization.Normalization)
            least = (
                smallest**0.5 if is_squared and reader and value is reader.inputs[0] else smallest
            )
            program.charge([(site, -1)], math.floor(math.log2(floor / least)), _UNDERFLOW)
    if program.is_met_by_zeros:
        return {}
    for value in graph.inputs.values():
        program.require([(value, 1)])
    for value in graph.outputs.values():
        program.require([((None, value), 1)])
    for node in graph.nodes:
        for equation in equations_of(node):
            program.require(equation)
    return program.solve(-_MAX_EXPONENT, _MAX_EXPONENT)


def sites_of(graph: Graph) -> Iterator[Site]:
    yield from (value for value in graph.inputs.values() if value.descriptor.type.is_float)
    for node in graph.nodes:
        yield from ((node, value) for value in float_inputs(node))
        yield from float_outputs(node)
    yield from ((None, v) for v in graph.outputs.values() if v.descriptor.type.is_float)


def _floors(graph: Graph, sizes: Sizes) -> dict[Value, float]:
    """The size at which each value must still have its digits. That is its mean magnitude, but
    every row counts in what will be divided by, and an addend counts only beside its sum."""
    floors: dict[Value, float] = {}
    needs: dict[Value, float] = dict.fromkeys(graph.outputs.values(), 0)
    dividing: set[Value] = set()

    def settle(value: Value) -> float:
        own = (sizes.least_row if value in dividing else sizes.typical).get(value, 0)
        floors[value] = own and max(own, needs.get(value, 0))
        return floors[value]

    for node in reversed(graph.nodes):
        floor = min(map(settle, node.outputs))
        for value in float_inputs(node):
            need = floor if isinstance(node.op, _ADDING) else 0
            needs[value] = min(needs.get(value, math.inf), need)
            is_positive = sizes.get(value, (0,))[0] >= 0
            if is_positive and (_divides_by(node, value) or node.outputs[0] in dividing):
                dividing.add(value)
    for value in (*graph.inputs.values(), *graph.constants):
        settle(value)
    return floors


def _divides_by(node: Node[Any], value: Value) -> bool:
    return type(node.op) in _DIVISORS and node.inputs[_DIVISORS[type(node.op)]] is value
