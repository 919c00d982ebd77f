"""Networks as their cells, and cells as arithmetic."""

from typing import Any

from webnn_py.builder import MLOperand
from webnn_py.decompositions.recurrent import MAX_UNROLLED_STEPS, item
from webnn_py.graph.nodes import Node
from webnn_py.legalization.rewriting import Rewriter, Rules
from webnn_py.operators import recurrent as ops

RULES = Rules("operator")


def _gates(b: Rewriter, x: MLOperand, layout: str) -> dict[str, MLOperand]:
    return dict(zip(layout, b.split(x, len(layout), axis=len(x.shape) - 1), strict=True))


@RULES.add("written with gemm", ops.GruCell, rounds=True)
def _gru_cell(b: Rewriter, node: Node[Any], x: MLOperand, *operands: Any) -> MLOperand:
    op, (weight, recurrent, hidden, bias, recurrent_bias) = node.op, operands
    gate, candidate = (getattr(b, name) for name in op.activations)
    new = _gates(b, b.gemm(x, weight, c=bias, b_transpose=True), op.layout)
    old = _gates(b, b.gemm(hidden, recurrent, c=recurrent_bias, b_transpose=True), op.layout)
    update, reset = (gate(b.add(new[name], old[name])) for name in "zr")
    carried = b.mul(reset, old["n"])
    if not op.reset_after:
        size = op.hidden_size
        rows, offset = (p and b.section(p, 0, 2 * size, size) for p in (recurrent, recurrent_bias))
        carried = b.gemm(b.mul(reset, hidden), rows, c=offset, b_transpose=True)
    rest = b.sub(b.scalar(1, x), update)
    return b.add(b.mul(update, hidden), b.mul(rest, candidate(b.add(new["n"], carried))))


@RULES.add("written with gemm", ops.LstmCell, rounds=True)
def _lstm_cell(b: Rewriter, node: Node[Any], x: MLOperand, *operands: Any) -> list[MLOperand]:
    weight, recurrent, hidden, cell, bias, recurrent_bias, peephole = operands
    gate, candidate, squash = (getattr(b, name) for name in node.op.activations)
    feedback = b.gemm(hidden, recurrent, c=recurrent_bias, b_transpose=True)
    sums = _gates(b, b.add(b.gemm(x, weight, c=bias, b_transpose=True), feedback), node.op.layout)
    for name, weights in _gates(b, peephole, "iof").items() if peephole else ():
        sums[name] = b.add(sums[name], b.mul(weights, cell))
    cell = b.add(b.mul(gate(sums["f"]), cell), b.mul(gate(sums["i"]), candidate(sums["g"])))
    return [b.mul(gate(sums["o"]), squash(cell)), cell]


@RULES.add("unrolled into cells", ops.Network, rounds=True)
def _unrolled(b: Rewriter, node: Node[Any], x: MLOperand, *operands: Any) -> Any:
    op = node.op
    if op.steps > MAX_UNROLLED_STEPS:
        return None
    shared = {name: getattr(op, name) for name in ("hidden_size", "activations", "layout")}
    is_gru = isinstance(op, ops.Gru)
    cell = ops.GruCell(**shared, reset_after=op.reset_after) if is_gru else ops.LstmCell(**shared)
    zeros, runs = b.constant(0, node.output.shape[1:], x.data_type), []
    for direction in range(node.output.shape[0]):
        own = [operand and item(b, operand, direction) for operand in operands]
        states, sequence = [state or zeros for state in own[-op.states :]], {}
        for step in range(op.steps)[:: -1 if direction or op.direction == "backward" else 1]:
            states = b.apply(cell, item(b, x, step), *own[:2], *states, *own[2 : -op.states])
            sequence[step] = states[0]
        runs.append([*states, b.stack([sequence[step] for step in range(op.steps)], 0)])
    results = [b.stack(parts, len(parts[0].shape) - 2) for parts in zip(*runs, strict=True)]
    return results[: len(node.outputs)]
