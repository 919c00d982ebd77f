"""One pass over a graph, in which rules replace nodes."""

from collections import Counter
from collections.abc import Callable, Sequence, Set
from functools import partial
from typing import Any, TypeAlias

from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.graph.rewriting import Piece, rewrite
from webnn_py.operators.base import Operator

# A rule answers with the nodes that give the same outputs, or an existing value that equals the
# one output, or None to leave the node. Whatever is then unused is pruned.
Replacement: TypeAlias = Node[Any] | list[Node[Any]] | Value | None
Rule: TypeAlias = Callable[["Sweep", Node[Any]], Replacement]


class Sweep:
    """What a rule may ask about the nodes before the present one.

    Rules see only the nodes whose origin has a place in `own`, which are computed alike.
    """

    def __init__(self, graph: Graph, own: Set[int]) -> None:
        self._graph, self._own = graph, own
        self._uses = Counter(v for node in graph.nodes for v in node.inputs)
        self._uses.update(graph.outputs.values())
        self._producers: dict[Value | None, Node[Any]] = {}
        self._varying = set(graph.inputs.values())
        # For a rule that must remember what it has met.
        self.seen: dict[object, Any] = {}

    def producer(self, value: Value | None, *kinds: type[Operator]) -> Node[Any] | None:
        node = self._producers.get(value)
        if node and isinstance(node.op, kinds) and node.origin.place in self._own:
            return node
        return None

    def sole_producer(self, value: Value | None, *kinds: type[Operator]) -> Node[Any] | None:
        """Like `producer`, where the value is read only once."""
        return self.producer(value, *kinds) if self._uses[value] <= 1 else None

    def is_constant(self, value: Value) -> bool:
        return value not in self._varying

    def run(self, rules: Sequence[Rule]) -> Graph:
        return rewrite(self._graph, partial(self._step, rules))

    def _step(self, rules: Sequence[Rule], node: Node[Any]) -> Piece | list[Node[Any]] | None:
        answer: Replacement = None
        for rule in rules if node.origin.place in self._own else ():
            if (answer := rule(self, node)) is not None:
                break
        if isinstance(answer, Value):
            self._uses[answer] += self._uses[node.outputs[0]]
            return Piece([], [answer])
        nodes = answer if isinstance(answer, list) else [answer or node]
        for new in nodes:
            for value in new.outputs:
                self._producers[value] = new
            if not self._varying.isdisjoint(new.inputs):
                self._varying.update(new.outputs)
        return nodes if answer else None


def rewritten(node: Node[Any], op: Operator, *inputs: Value | None) -> Node[Any]:
    """Another way to the node's outputs, with its label and origin."""
    return Node(op, inputs, node.outputs, node.label, node.index, node.origin)


def either_way(node: Node[Any] | None) -> list[tuple[Value, Value]]:
    """The two inputs of a commutative node, in both orders."""
    if node is None:
        return []
    a, b = node.given_inputs
    return [(a, b), (b, a)]


def scalar(value: Value | None, beside: Value) -> float | None:
    """The number in a constant of one element, if that leaves the shape of `beside` as it is."""
    if value is None or value.data is None or value.data.size != 1:
        return None
    return float(value.data.item()) if value.descriptor.rank <= beside.descriptor.rank else None
