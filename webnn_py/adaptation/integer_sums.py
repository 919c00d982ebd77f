"""Sums of integer products, kept as floats so that a scale can pass through them.

WebNN multiplies only floats, so an integer product is a float one with a cast after it. The sum
is far too large for float16, but what the model wants is that sum times a small scale.
"""

from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Any

from webnn_py.adaptation.changes import Change, place_of
from webnn_py.adaptation.fills import FillBuilder
from webnn_py.adaptation.needs import NeedsOf
from webnn_py.adaptation.plans import PlanStage
from webnn_py.builder import MLOperand
from webnn_py.graph.nodes import Graph, Node, Value, float_inputs
from webnn_py.graph.rewriting import rewrite
from webnn_py.operators.conversion import Cast, DequantizeLinear
from webnn_py.operators.convolution import Conv2d
from webnn_py.operators.elementwise import Add, Mul, Sub
from webnn_py.operators.matrices import Matmul
from webnn_py.operators.validation import data_operands


@dataclass(frozen=True)
class KeepSumsAsFloats:
    """A step."""

    needs: NeedsOf

    def __call__(self, stage: PlanStage) -> PlanStage:
        return stage.after(*with_float_sums(stage.graph, self.needs(stage.original).narrow))


def with_float_sums(graph: Graph, places: Set[int]) -> tuple[Graph, list[Change]]:
    """Each node between the cast to int32 and the cast back gets a twin with its origin, which
    works on floats. The node itself stays if something else reads it."""
    sums = _whole_sums(graph, places)
    b, twins, changes = FillBuilder(), dict[Value, MLOperand](), list[Change]()
    words, reason = "an integer sum stays a float", "it must be scaled before it overflows float16"

    def as_float(value: Value) -> MLOperand:
        return twins.get(value) or b.cast(b.operand(value), "float32")

    def step(node: Node[Any]) -> list[Node[Any]] | None:
        op, first, data = node.op, node.given_inputs[0], data_operands(node)
        b.label = node.label
        if isinstance(op, Cast) and first in sums and op.data_type == "int32":
            twins[node.outputs[0]] = b.operand(first)
        elif isinstance(op, Cast) and first in twins and node.output.type.is_float:
            changes.append(Change("type", "", words, reason, place_of(node)))
            return [replace(node, inputs=(b.value(twins[first]),))]
        elif (op.moves or isinstance(op, Add | Sub)) and twins.keys() & set(data):
            operands = (as_float(v) if v in data else b.operand(v) for v in node.given_inputs)
            for value, y in zip(node.outputs, b.apply(op, *operands), strict=True):
                twins[value] = b.stand_for(y, value.origin)
        return [*b.drained(), node]

    rewritten = rewrite(graph, step) if sums else graph
    return rewritten if changes else graph, changes


def _whole_sums(graph: Graph, places: Set[int]) -> set[Value]:
    """The products of matrices and the convolutions that a cast to int32 does not round."""
    whole, sums = set[Value](), set[Value]()

    def is_whole(value: Value) -> bool:
        return value in whole if value.data is None else not (value.data % 1).any()

    for node in graph.nodes:
        op, operands = node.op, float_inputs(node)
        is_source = isinstance(op, Cast | DequantizeLinear) and node.input.type.is_integer
        is_product = isinstance(op, Matmul | Conv2d)
        keeps = is_product or isinstance(op, Add | Sub | Mul) or op.moves
        is_reached = is_source or (keeps and not whole.isdisjoint(operands))
        if is_reached and all(map(is_whole, operands)) and not getattr(op, "value", 0) % 1:
            whole.update(node.outputs)
            if node.origin.place in places if is_product else not sums.isdisjoint(operands):
                sums.update(node.outputs)
    return sums
