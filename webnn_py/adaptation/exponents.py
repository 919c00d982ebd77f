"""Choosing the scale of each value, as an integer program over the operators' algebra."""

import math
from collections.abc import Hashable, Mapping, Set
from typing import Any, TypeAlias

from webnn_py.adaptation.scaling import Equation, Site, equations_of, power_of
from webnn_py.evaluation.program import Program
from webnn_py.evaluation.ranges import HEADROOM, Sizes
from webnn_py.evaluation.sizing import node_keys, value_keys
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.nodes import Graph, Node, Value, float_inputs, float_outputs
from webnn_py.operators import elementwise, movement, normalization, reductions

_HALF = DATA_TYPES["float16"]
# What one power of two costs: of each fault, and of each remedy.
_OVERFLOW, _NO_HEADROOM, _UNDERFLOW = 20_000, 2_000, 200
_NEW_NODE, _NEW_CONSTANT, _ANY_SCALE = 30, 1, 0.1
# A logarithm's constant is rounded and a factor is not, so the factor comes first.
_NEW_ADDEND = 40
_MAX_EXPONENT = 100
_DIVISORS = {
    elementwise.Div: 1,
    elementwise.Reciprocal: 0,
    elementwise.Pow: 0,
    elementwise.Sqrt: 0,
    elementwise.Log: 0,
}
_ADDING = elementwise.Add, elementwise.Sub, reductions.ReduceMean, movement.Movement

# The keys of sites, each with the factor of its exponent.
_Sum: TypeAlias = tuple[tuple[Hashable, float], ...]


class ExponentProgram:
    """One scale for each site, whatever the size. As few values as possible change their scale,
    and as little as possible."""

    def __init__(self) -> None:
        # The limit of each sum of exponents, with the cost of passing it. The tightest one counts.
        self._limits: dict[tuple[_Sum, float], float] = {}
        self._equations: dict[_Sum, None] = {}
        self._keys: set[Hashable] = set()

    def add(
        self,
        graph: Graph,
        narrow: Set[Site],
        peaks: Mapping[Value, float],
        sizes: Sizes,
        smallest: float,
    ) -> None:
        """The graph at one size. The `narrow` sites are held in float16, where an ordinary value
        should not go below `smallest`."""
        keys, floors = site_keys(graph), _floors(graph, sizes)
        self._keys.update(keys.values())

        def by_keys(terms: Equation) -> _Sum:
            return tuple((keys[site], factor) for site, factor in terms)

        def charge(terms: Equation, limit: float, cost: float) -> None:
            row = by_keys(terms), cost
            self._limits[row] = min(limit, self._limits.get(row, limit))

        for site in keys:
            reader, value = site if isinstance(site, tuple) else (None, site)
            for sign in (1, -1):
                if isinstance(site, Value):
                    charge([(site, sign)], 0, _ANY_SCALE)
                elif value.data is None:
                    charge([(site, sign), (value, -sign)], 0, _NEW_NODE)
                else:
                    charge([(site, sign)], 0, _NEW_CONSTANT)
                if reader and reader.op.is_logarithm:
                    charge([(site, sign)], 0, _NEW_ADDEND)
            peak = peaks.get(value, 0)
            if reader and isinstance(reader.op, reductions.ReduceLogSum):  # It holds the sum too.
                peak = max(peak, math.exp(sizes.get(reader.outputs[0], (0, -math.inf))[1]))
            if site in narrow and peak:
                spare = HEADROOM if value.data is None else 1
                for share, cost in ((1, _OVERFLOW), (spare, _NO_HEADROOM)):
                    charge([(site, 1)], math.floor(math.log2(_HALF.largest / share / peak)), cost)
            if site in narrow and (floor := floors.get(value)):
                # A normalization holds its epsilon beside the square of its input.
                is_norm = reader and isinstance(reader.op, normalization.Normalization)
                is_squared = is_norm and reader and value is reader.inputs[0]
                least = smallest**0.5 if is_squared else smallest
                charge([(site, -1)], math.floor(math.log2(floor / least)), _UNDERFLOW)
        edges: list[Site] = [*graph.inputs.values(), *((None, v) for v in graph.outputs.values())]
        equations: list[Equation] = [[(site, 1)] for site in edges if site in keys]
        equations += (equation for node in graph.nodes for equation in equations_of(node))
        self._equations |= dict.fromkeys(map(by_keys, equations))

    def solve(self) -> dict[Hashable, int]:
        """By the key of each site."""
        program = Program()
        for (terms, cost), limit in self._limits.items():
            program.charge(terms, limit, cost)
        for equation in self._equations:
            program.require(equation)
        ends = -_MAX_EXPONENT, _MAX_EXPONENT
        found = {} if program.is_met_by_zeros else program.solve_in_order(*ends)
        return {key: found.get(key, 0) for key in self._keys}


def exponents_at(graph: Graph, chosen: Mapping[Hashable, int]) -> dict[Site, int]:
    """They meet the equations of every node, even at a size that the choice did not know of.
    A node that is new or different there passes on its operand's scale, or else takes none."""
    keys, found = site_keys(graph), dict[Site, int]()
    for node in graph.nodes:
        sites = _sites_of(node)
        passed = next((found[value] for value in float_inputs(node) if found.get(value)), 0)
        known = {site: chosen[keys[site]] for site in sites if keys[site] in chosen}
        tries = (known, dict.fromkeys(sites, passed))
        found |= next((e for e in tries if len(e) == len(sites) and _meets_equations(node, e)), {})
    return found


def _meets_equations(node: Node[Any], exponents: Mapping[Site, int]) -> bool:
    return not any(sum(exponents[site] * k for site, k in terms) for terms in equations_of(node))


def _sites_of(node: Node[Any]) -> list[Site]:
    return [*((node, value) for value in float_inputs(node)), *float_outputs(node)]


def site_keys(graph: Graph) -> dict[Site, Hashable]:
    """For each site of a float, what its counterparts at other sizes have too."""
    values = value_keys(graph)
    keys: dict[Site, Hashable] = {
        value: values[value] for value in graph.inputs.values() if value.descriptor.type.is_float
    }
    for node, key in zip(graph.nodes, node_keys(graph), strict=True):
        keys |= {(node, v): (key, "operand", node.inputs.index(v)) for v in float_inputs(node)}
        keys |= {value: values[value] for value in float_outputs(node)}
    outputs = graph.outputs.items()
    return keys | {(None, v): ("output", name) for name, v in outputs if v.descriptor.type.is_float}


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
    return floors | {v: min(x, floors.get(v) or x) for v, x in _logged_floors(graph, sizes).items()}


def _logged_floors(graph: Graph, sizes: Sizes) -> dict[Value, float]:
    """Every element counts in a logarithm's operand, and in the positive values that make it."""
    floors: dict[Value, float] = {}
    for node in reversed(graph.nodes):
        y, power = node.outputs[0], power_of(node)
        for x in float_inputs(node) if y in floors or node.op.is_logarithm else ():
            low, high = sizes.get(x, (0, 0))
            if x.data is not None or low < 0:
                continue
            if node.op.is_logarithm:
                floor = low if node.op.is_element_wise else sizes.least_row.get(x, 0)
            elif power == 1:
                floor = max(low, floors[y])
            elif node.op.multiplies or (power or 0) > 0:
                floor = max(low, high * (floors[y] / sizes.magnitude(y)) ** (1 / (power or 1)))
            else:
                continue
            if 0 < floor <= high:
                floors[x] = min(floor, floors.get(x, floor))
    return floors


def _divides_by(node: Node[Any], value: Value) -> bool:
    return type(node.op) in _DIVISORS and node.inputs[_DIVISORS[type(node.op)]] is value
