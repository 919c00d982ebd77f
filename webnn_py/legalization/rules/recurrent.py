"""Networks as their cells, and cells as arithmetic."""

from typing import Any

from webnn_py.builder import MLOperand
from webnn_py.decompositions.recurrent import Advance, Cell, unrolled
from webnn_py.graph.nodes import Node
from webnn_py.legalization.rewriting import Rewriter, Rules
from webnn_py.operators import recurrent as ops

RULES = Rules("operator")


@RULES.add("written with gemm", ops.GruCell, ops.LstmCell, rounds=True)
def _cell(b: Rewriter, node: Node[Any], x: MLOperand, *operands: Any) -> list[MLOperand]:
    op, end = node.op, 2 + len(node.outputs)
    parameters, states = operands[:2] + operands[end:], operands[2:end]
    reset_after = isinstance(op, ops.GruCell) and op.reset_after
    cell = Cell(b, op.layout, op.activations, *parameters, reset_after=reset_after)
    return cell.advance(x, *states)


@RULES.add("unrolled into cells", ops.Network, rounds=True)
def _unrolled(b: Rewriter, node: Node[Any], x: MLOperand, *operands: Any) -> list[MLOperand]:
    op = node.op
    shared = {name: getattr(op, name) for name in ("hidden_size", "activations", "layout")}
    is_gru = isinstance(op, ops.Gru)
    cell = ops.GruCell(**shared, reset_after=op.reset_after) if is_gru else ops.LstmCell(**shared)

    def cell_of(_: int, *own: MLOperand | None) -> Advance:
        return lambda x, *states: b.apply(cell, x, *own[:2], *states, *own[2:])

    parameters, states = operands[: -op.states], operands[-op.states :]
    return unrolled(b, cell_of, x, parameters, states, op.direction, op.return_sequence)
