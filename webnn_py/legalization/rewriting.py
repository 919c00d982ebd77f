"""Rules that write one node as others of the same meaning, and the builder that they use."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer, Unsupported
from webnn_py.errors import ValidationError
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node, Value, prune
from webnn_py.graph.rewriting import Piece
from webnn_py.operators.base import Operator
from webnn_py.operators.limits import Limits

# The least and the greatest element of those integer values for which they are known.
Bounds: TypeAlias = Mapping[Value, tuple[int, int]]
# The results of a node whose operands are constants, or have their arrays in the mapping.
Folding: TypeAlias = Callable[[Node[Any], Mapping[Value, NDArray]], Sequence[NDArray]]
# From a builder, the node and its operands to its results; or None if the rule does not apply.
Writing: TypeAlias = Callable[..., MLOperand | Sequence[MLOperand] | None]


class Rewriter(Composer):
    """Adds nodes to values that exist already."""

    def __init__(self, label: str = "", bounds: Bounds | None = None) -> None:
        super().__init__(Limits(), extended=True)
        self.label, self._bounds = label, bounds or {}

    def operand(self, value: Value) -> MLOperand:
        return MLOperand(self, value)

    def bounds(self, value: Value) -> tuple[int, int]:
        return bounds_of(value, self._bounds)

    def apply(self, op: Operator, *operands: MLOperand | None, **options: Any) -> list[MLOperand]:
        """The operator on other operands, and perhaps with other options."""
        return self._many(replace(op, **options) if options else op, "", *operands)

    def standing_for(self, y: MLOperand, output: Value, node: Node[Any]) -> MLOperand:
        """With the type, the shape and the origin of that output of the node."""
        y = self.reshaped(self.converted(y, output.descriptor.data_type), output.descriptor.shape)
        return y if self.value(y) in node.inputs else self.stand_for(y, output.origin)

    def piece(self, results: Iterable[MLOperand]) -> Piece:
        outputs = list(map(self.value, results))
        return Piece(prune(self._nodes, outputs), outputs)


def bounds_of(value: Value, known: Bounds) -> tuple[int, int]:
    if value.data is not None and value.data.size:
        return int(value.data.min()), int(value.data.max())
    return known.get(value, (value.descriptor.type.min, value.descriptor.type.max))


@dataclass(frozen=True)
class Rule:
    kind: str
    # What becomes of the node, as in "written with exp".
    words: str
    operators: tuple[type[Operator], ...]
    write: Writing
    # Whether its nodes round more often than the one did, so that float16 is better widened.
    rounds: bool = False

    def apply(self, node: Node[Any], bounds: Bounds, widen: bool = False) -> Piece | None:
        builder = Rewriter(node.label, bounds)
        operands = [value and builder.operand(value) for value in node.inputs]
        try:
            if widen:
                operands = [x and builder.widened(x) for x in operands]
            made = self.write(builder, node, *operands)
            if made is None:
                return None
            results = zip(
                [made] if isinstance(made, MLOperand) else made, node.outputs, strict=True
            )
            return builder.piece(builder.standing_for(y, value, node) for y, value in results)
        except (Unsupported, ValidationError):
            return None


class Rules(list[Rule]):
    """Rules of one kind, the least intrusive first. A rule's results get the shape and the type
    of the node's own, so it need not reshape or cast them."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def add(
        self, words: str, *operators: type[Operator], rounds: bool = False
    ) -> Callable[[Writing], Writing]:
        def register(write: Writing) -> Writing:
            self.append(Rule(self._kind, words, operators, write, rounds))
            return write

        return register
