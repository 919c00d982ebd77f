"""The search for the fewest nodes, in few islands, that must stay in float32."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Set
from typing import Any, NamedTuple, TypeAlias

from webnn_py.evaluation.criterion import Criterion, error_of
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.program import Program
from webnn_py.evaluation.sensitivity import sensitivities
from webnn_py.evaluation.sizing import Running, node_keys, value_keys
from webnn_py.graph.nodes import Graph, Node, Value, float_inputs, float_outputs
from webnn_py.operators.activations import Relu
from webnn_py.operators.conversion import Cast
from webnn_py.operators.elementwise import Abs, Mul, Neg

# The search aims at this share of the bound, to leave room for inputs that it has not seen.
_MARGIN = 0.9
_MAX_SETS_RANKED = 8
# The price of all the error, in nodes, starts at this share of the graph and rises by this factor.
_FIRST_PRICE, _RISE = 0.02, 1.1
_MAX_STEPS = 160
# A set is run if it is this much larger than the last, and its estimated error this near the aim.
_GROWTH, _NEAR = 1.1, 3

# The share of the squared error that goes away when all of some nodes are in float32.
_Shares: TypeAlias = dict[frozenset[int], float]
# Gives what to run for the keys of the nodes that stay in float32.
Trial: TypeAlias = Callable[[Set[Hashable]], Running]


def _is_exact(node: Node[Any]) -> bool:
    """Whether its results need no rounding once its operands are rounded."""
    if isinstance(node.op, Mul):
        factors = (v.data for v in node.given_inputs if v.data is not None and v.data.size == 1)
        return any(abs(math.frexp(x.item())[0]) == 0.5 for x in factors)
    return node.op.moves or isinstance(node.op, Abs | Cast | Neg | Relu)


class Candidates(NamedTuple):
    """The graph at one size. `half` has the indices of the nodes that are to be float16, and
    `free` those of them that may stay in float32 instead."""

    graph: Graph
    half: Set[int]
    free: Set[int]


class _Wiring:
    """How the nodes at one size hang together. Counterparts at all sizes have one number."""

    def __init__(self, graph: Graph, numbers: dict[Hashable, int]) -> None:
        self.graph = graph
        self.numbers = [numbers.setdefault(key, len(numbers)) for key in node_keys(graph)]
        self.exact = {node.index for node in graph.nodes if _is_exact(node)}
        self.touching: dict[Value, set[int]] = defaultdict(set)
        # The nodes that compute each value, or pass it on unchanged from those that do.
        self.sources: dict[Value, frozenset[int]] = defaultdict(frozenset)
        for node, number in zip(graph.nodes, self.numbers, strict=True):
            before = float_inputs(node) if node.index in self.exact else []
            sources = frozenset([number]).union(*(self.sources[value] for value in before))
            self.sources.update(dict.fromkeys(node.outputs, sources))
            for value in (*float_inputs(node), *float_outputs(node)):
                self.touching[value].add(number)


class IslandSearch:
    """`candidates` has an entry for the graph of each set that choices may use. The sets of nodes
    that it takes and gives are sets of their keys. The criterion must be a smooth one."""

    def __init__(
        self, candidates: Mapping[Graph, Candidates], evidence: Evidence, criterion: Criterion
    ) -> None:
        self._evidence, self._criterion = evidence, criterion
        self._places = evidence.sets.by_size(evidence.seen)
        self._numbers: dict[Hashable, int] = {}
        self._wirings = {k: _Wiring(one.graph, self._numbers) for k, one in candidates.items()}
        self._half, self._free = set[int](), set[int]()
        # The nodes that make or read each value that a cast may be needed for.
        self._meetings: dict[Hashable, set[int]] = defaultdict(set)
        for original, (graph, half, free) in candidates.items():
            wiring, keys = self._wirings[original], value_keys(graph)
            self._half.update(wiring.numbers[index] for index in half)
            self._free.update(wiring.numbers[index] for index in free)
            for value, numbers in wiring.touching.items():
                if value.data is None:
                    self._meetings[keys[value]] |= numbers

    def error(self, trial: Trial, wide: Set[Hashable], enough: float = math.inf) -> float:
        """On the sets that choices may use. It stops at one whose error is past `enough`."""
        self._evidence.progress(f"trying {len(wide):,} nodes in float32")
        places, graphs, scores = list(self._places), self._evidence.sets.graphs, []
        found = self._evidence.scores(trial(wide), places, self._criterion)
        for place, score in zip(places, found, strict=True):
            scores.append(score)
            if error_of(score) > enough and not self._criterion.is_mean:
                # It is likely to fail again.
                self._places.sort(key=lambda i: (i != place, graphs[i] is not graphs[place]))
                return error_of(score)
        return error_of(*scores)

    def run(self, trial: Trial, needed: Set[Hashable], error: float, bound: float) -> set[Hashable]:
        """A set with those that are `needed`, and few more; `error` is that without any more.
        If none is enough, it has all that may be."""
        everything = self._keys(self._free)
        if everything <= needed or (least := self.error(trial, everything, bound)) > bound:
            return everything
        aim = max(_MARGIN * bound, least) if len(self._evidence.sets) > 1 else bound
        shares = self._shares(trial(needed))
        tried = first = {self._numbers[key] for key in needed}
        for step in range(_MAX_STEPS):
            wide = self._cheapest(shares, first, _FIRST_PRICE * len(self._half) * _RISE**step)
            # The smooth metrics that are means, cosine and kl, go with the square of a difference.
            left = sum(share for nodes, share in shares.items() if not nodes <= wide)
            is_near = min(error, 1) * left ** (1 if self._criterion.is_mean else 0.5) <= _NEAR * aim
            is_new = len(wide) > _GROWTH * len(tried)
            if is_near and is_new and self.error(trial, self._keys(tried := wide), aim) <= aim:
                return self._keys(wide)
        return everything

    def _keys(self, numbers: set[int]) -> set[Hashable]:
        return {key for key, number in self._numbers.items() if number in numbers}

    def _shares(self, running: Running) -> _Shares:
        """Sets of inputs with a larger error count for more."""
        evidence = self._evidence
        totals: _Shares = defaultdict(float)
        places = self._places[:_MAX_SETS_RANKED]
        outputs = list(evidence.outputs(running, places))
        for place, actual in zip(places, outputs, strict=True):
            evidence.progress(f"finding what is sensitive on {evidence.sets.names[place]}")
            expected, scales = evidence.expected(place), evidence.scales()
            errors = {
                name: scales[name].pull(*pair) for name, pair in expected.paired(actual).items()
            }
            wiring = self._wirings[evidence.sets.graphs[place]]
            found = sensitivities(wiring.graph, evidence.sets[place], errors)
            found = {
                k: x for k, x in found.items() if math.isfinite(x) and k[0] not in wiring.exact
            }
            error = error_of(evidence.score(actual, expected, self._criterion.smoothed()))
            weight = min(error, 1) ** 2 / (sum(found.values()) or 1)
            for (reader, value), effect in found.items():
                readers = {wiring.numbers[reader]} if reader >= 0 else set()
                totals[(wiring.sources[value] | readers) & self._half] += weight * effect
        whole = sum(totals.values()) or 1
        return {nodes: total / whole for nodes, total in totals.items()}

    def _cheapest(self, shares: _Shares, needed: set[int], price: float) -> set[int]:
        """A node in float32 costs 1, and so does a cast. That makes this a minimum cut."""
        program = Program()
        for index in sorted(self._half):
            program.charge([(index, 1)], 0, 1)
            if index in needed:
                program.charge([(index, -1)], -1, math.inf)
            elif index not in self._free:
                program.require([(index, 1)])
        for group, share in shares.items():
            program.charge([(group, -1)], -1, price * share)
            for index in group:
                program.charge([(group, 1), (index, -1)], 0, math.inf)
        for value, indices in self._meetings.items():
            if indices <= self._half:
                every, some = (value, "every"), (value, "some")
                program.charge([(some, 1), (every, -1)], 0, 1)
                for index in indices:
                    program.charge([(every, 1), (index, -1)], 0, math.inf)
                    program.charge([(index, 1), (some, -1)], 0, math.inf)
        return self._half.intersection(program.solve(0, 1))
