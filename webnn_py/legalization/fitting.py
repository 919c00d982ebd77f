"""Rewriting the nodes that a target refuses, by the shortest chain of rules that it takes."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from webnn_py.graph.nodes import Graph, Node, Value, folded_constant, part_of
from webnn_py.graph.rewriting import Piece, rewrite
from webnn_py.legalization.rewriting import Folding, Rule, bounds_of
from webnn_py.legalization.rules import RULES
from webnn_py.legalization.tidying import does_nothing, tidied
from webnn_py.operators.convolution import Convolution
from webnn_py.operators.movement import Reshape, Transpose

_MAX_DEPTH = 5
_MAX_ROUNDS = 3
# Folding may make a constant this large, or any that is no larger than what it replaces.
_SMALL_CONSTANT_BYTES = 1 << 16


class Rewrite(NamedTuple):
    """What became of a node, and why. It has no `kind` if no rule helps."""

    node: Node[Any]
    reason: str
    kind: str = ""
    words: str = ""


class _Unfit(Exception):
    """No rule helps a node of a piece, so the rest need not be tried."""


@dataclass
class Fitter:
    # Why the target will not take a node, if it will not.
    refusal: Callable[[Node[Any]], str | None]
    # Without it, nothing is folded.
    fold: Folding | None = None
    bounds: dict[Value, tuple[int, int]] = field(default_factory=dict)
    # The depth to which each kind of node has been searched in vain.
    _hopeless: dict[Hashable, int] = field(default_factory=dict)

    def fitted(self, graph: Graph) -> tuple[Graph, list[Rewrite]]:
        """The same graph if nothing is refused."""
        done: list[Rewrite] = []
        for _ in range(_MAX_ROUNDS):
            reasons = {node: reason for node in graph.nodes if (reason := self.refusal(node))}
            graph, rewrites = self.rewritten(graph, reasons)
            done += (one for one in rewrites if one.kind)
            if not any(one.kind for one in rewrites):
                return graph, done + rewrites
        return graph, done + [Rewrite(n, why) for n in graph.nodes if (why := self.refusal(n))]

    def rewritten(
        self, graph: Graph, reasons: dict[Node[Any], str], avoided: Collection[str] = ()
    ) -> tuple[Graph, list[Rewrite]]:
        """With those nodes replaced, whatever `refusal` says of them, and by no rule that has
        the avoided words."""
        rewrites, outputs = list[Rewrite](), set(graph.outputs.values())
        relaid = {n.outputs[0]: n for n in graph.nodes if isinstance(n.op, Reshape | Transpose)}

        def step(node: Node[Any]) -> Piece | None:
            if (original := graph.nodes[node.index]) not in reasons:
                return None
            if isinstance(node.op, Convolution):
                node = self._with_constants(node, relaid)
            found = self._shortest(node, not outputs.isdisjoint(node.outputs), avoided)
            rewrites.append(Rewrite(original, reasons[original], *found[1:] if found else ()))
            if not found:
                return None
            for old, new in zip(node.outputs, found[0].outputs, strict=True):
                if old in self.bounds:
                    self.bounds.setdefault(new, self.bounds[old])
            return found[0]

        fitted = rewrite(graph, step) if reasons else graph
        if not any(one.kind for one in rewrites):
            return graph, rewrites
        return tidied(fitted, set(graph.nodes) - reasons.keys(), self.refusal), rewrites

    def _with_constants(self, node: Node[Any], relaid: Mapping[Value, Node[Any]]) -> Node[Any]:
        """Reading a constant in place of one that is only laid out anew, so that what a rule does
        to a filter is folded. Chromium gets a long chain of such movements wrong."""

        def settled(value: Value) -> Value:
            piece = value in relaid and self._folded(self._with_constants(relaid[value], relaid))
            return piece.outputs[0] if piece else value

        return replace(node, inputs=tuple(value and settled(value) for value in node.inputs))

    def _shortest(
        self, node: Node[Any], is_output: bool, avoided: Collection[str]
    ) -> tuple[Piece, str, str] | None:
        if not is_output and does_nothing(node):
            return Piece([], node.given_inputs[:1]), "no-op", "dropped, as it does nothing"
        if not is_output and _is_small(node) and (piece := self._folded(node)):
            return piece, "constant", "folded into a constant"
        if self._is_passing(node):
            return None
        for depth in range(_MAX_DEPTH):
            for rule, piece in self._pieces(node):
                if rule.words not in avoided and (fitted := self._fit_all(piece, depth, is_output)):
                    return fitted, rule.kind, rule.words
        if not is_output and (piece := self._folded(node)):
            return piece, "constant", "folded into a constant"
        return None

    def _is_passing(self, node: Node[Any]) -> bool:
        """A reshape to or from too high a rank goes away once its neighbours are rewritten."""
        return isinstance(node.op, Reshape) and " rank " in (self.refusal(node) or "")

    def _pieces(self, node: Node[Any]) -> Iterator[tuple[Rule, Piece]]:
        has_halves = any(v.descriptor.data_type == "float16" for v in node.given_inputs)
        for rule in (rule for rule in RULES if isinstance(node.op, rule.operators)):
            for widen in (True, False) if rule.rounds and has_halves else (False,):
                piece = rule.apply(node, self.bounds, widen)
                if piece and self._kind(node) not in map(self._kind, piece.nodes):
                    yield rule, piece

    def _fit_all(self, piece: Piece, depth: int, is_output: bool = False) -> Piece | None:
        def step(node: Node[Any]) -> Piece:
            is_last = is_output and not set(piece.outputs).isdisjoint(node.outputs)
            if not (inner := self._fit(node, depth, is_last)):
                raise _Unfit
            return inner

        try:
            fitted = rewrite(part_of(*piece), step)
        except _Unfit:
            return None
        return Piece(fitted.nodes, list(fitted.outputs.values()))

    def _fit(self, node: Node[Any], depth: int, is_output: bool) -> Piece | None:
        if not is_output and _is_small(node, 8) and (piece := self._folded(node)):
            return piece
        if not self.refusal(node) or self._is_passing(node):
            return Piece([node], node.outputs)
        kind = self._kind(node), is_output
        if depth > self._hopeless.get(kind, 0):
            for inner_depth in range(self._hopeless.get(kind, 0), depth):
                for _, piece in self._pieces(node):
                    if fitted := self._fit_all(piece, inner_depth, is_output):
                        return fitted
                self._hopeless[kind] = max(inner_depth + 1, self._hopeless.get(kind, 0))
        return None

    def _folded(self, node: Node[Any]) -> Piece | None:
        if not self.fold or any(value.data is None for value in node.given_inputs):
            return None
        if len(arrays := self.fold(node, {})) == 1:
            return Piece([], [folded_constant(node, arrays[0])])
        pairs = zip(node.outputs, arrays, strict=True)
        return Piece([], [replace(value, data=array) for value, array in pairs])

    def _kind(self, node: Node[Any]) -> Hashable:
        operands = (
            v and (v.descriptor, v.data is None, v.descriptor.type.is_integer and self._span(v))
            for v in (*node.inputs, *node.outputs)
        )
        return repr(node.op), *operands

    def _span(self, value: Value) -> tuple[int, int] | None:
        is_wide = value.descriptor.type.bits >= 32
        return bounds_of(value, self.bounds) if is_wide else None


def _is_small(node: Node[Any], growth: int = 1) -> bool:
    read, made = (
        sum(v.descriptor.byte_length for v in values)
        for values in (node.given_inputs, node.outputs)
    )
    is_quantized = node.op.name == "dequantizeLinear"
    return not is_quantized and made <= max(growth * read, _SMALL_CONSTANT_BYTES)
