"""Rewrites that change no bit of any result."""

from typing import Any

from webnn_py.graph.nodes import Node
from webnn_py.legalization.tidying import composed, does_nothing
from webnn_py.operators.elementwise import Mul, Pow
from webnn_py.operators.movement import Reshape, Transpose
from webnn_py.runtime.rewrites.base import Replacement, Sweep, rewritten, scalar


def drop_copy(sweep: Sweep, node: Node[Any]) -> Replacement:
    return node.inputs[0] if does_nothing(node) else None


def join_movements(sweep: Sweep, node: Node[Any]) -> Replacement:
    kind = type(node.op)
    if kind in (Reshape, Transpose) and (first := sweep.producer(node.inputs[0], kind)):
        joined = composed(first, node)
        return drop_copy(sweep, joined) or joined
    return None


def square_by_multiplying(sweep: Sweep, node: Node[Any]) -> Replacement:
    if isinstance(node.op, Pow) and scalar(node.inputs[1], node.given_inputs[0]) == 2:
        return rewritten(node, Mul(), node.inputs[0], node.inputs[0])
    return None


def share_common_subexpression(sweep: Sweep, node: Node[Any]) -> Replacement:
    if len(node.outputs) > 1:
        return None
    earlier = sweep.seen.setdefault((node.op, node.inputs), node)
    # Options of 0.0 and -0.0 are equal, but do not give the same result.
    return earlier.outputs[0] if earlier is not node and repr(earlier.op) == repr(node.op) else None
