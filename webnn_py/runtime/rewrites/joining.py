"""The patterns that rewrites recognize, as WebNN's own operators, for a graph that is to ship."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.graph.rewriting import rewrite
from webnn_py.legalization.rewriting import Rewriter
from webnn_py.operators.activations import Gelu
from webnn_py.operators.elementwise import Add, Div, Mul, Pow, Reciprocal, Sqrt
from webnn_py.operators.normalization import LayerNormalization
from webnn_py.runtime.fused import WrittenGelu, WrittenLayerNorm, WrittenRmsNorm
from webnn_py.runtime.rewrites import after_passes, recognizing, simplifying
from webnn_py.runtime.rewrites.base import Replacement, Sweep, either_way, rewritten, scalar


def _rooted(sweep: Sweep, value: Value | None, power: float = 0.5) -> Value | None:
    """x, if the value is x to the power, which is 0.5 or -0.5."""
    node = sweep.producer(value, Sqrt, Pow, Reciprocal, Div)
    if node is None:
        return None
    first, last = node.given_inputs[0], node.given_inputs[-1]
    if isinstance(node.op, Sqrt | Pow):
        own = scalar(last, first) if isinstance(node.op, Pow) else 0.5
        return first if own == power else None
    is_inverse = isinstance(node.op, Reciprocal) or scalar(first, last) == 1
    return _rooted(sweep, last, -power) if is_inverse else None


def _recognize_rms_normalization(sweep: Sweep, node: Node[Any]) -> Replacement:
    """x / sqrt(mean(x * x) + epsilon), however the division is spelled."""
    if not isinstance(node.op, Div | Mul) or node.output.data_type != "float32":
        return None
    is_divided = isinstance(node.op, Div)
    for x, other in either_way(node)[: 1 if is_divided else 2]:
        total = _rooted(sweep, other, 0.5 if is_divided else -0.5)
        for mean, term in either_way(sweep.producer(total, Add)):
            square = sweep.producer(recognizing.averaged(sweep, mean), Mul)
            if square and square.inputs == (x, x) and (epsilon := scalar(term, mean)) is not None:
                return rewritten(node, WrittenRmsNorm(epsilon), x)
    return None


def _as_layer_normalization(node: Node[Any]) -> list[Node[Any]]:
    """Beside its own negative, a row has the mean 0, and its mean square as the variance."""
    b, last = Rewriter(node.label), node.input.rank - 1
    x = b.operand(node.given_inputs[0])
    y = b.layer_normalization(b.concat([x, b.neg(x)], last), axes=[last], epsilon=node.op.epsilon)
    *first, final = b.piece([b.section(y, last, 0, x.shape[last])]).nodes
    return [*first, replace(final, outputs=node.outputs)]


_PASSES = (
    (simplifying.square_by_multiplying,),
    (
        recognizing.recognize_gelu,
        recognizing.recognize_layer_normalization,
        recognizing.absorb_scale_and_bias,
        _recognize_rms_normalization,
    ),
)


def _as_operators(node: Node[Any]) -> list[Node[Any]]:
    if isinstance(node.op, WrittenGelu):
        return [replace(node, op=Gelu())]
    if isinstance(node.op, WrittenLayerNorm):
        return [replace(node, op=LayerNormalization(node.op.epsilon, (node.input.rank - 1,)))]
    return _as_layer_normalization(node) if isinstance(node.op, WrittenRmsNorm) else []


def with_patterns_joined(graph: Graph, is_wanted: Callable[[Node[Any]], bool]) -> Graph:
    """The nodes that stand for a pattern have the label and the origin of its last one."""
    recognized = after_passes(graph, _PASSES, {node.origin.place for node in graph.nodes})
    patterns = {node.outputs[0]: node for node in recognized.nodes}
    makers = {value: node for node in graph.nodes for value in node.outputs}

    def step(last: Node[Any]) -> list[Node[Any]] | None:
        if not (pattern := patterns.get(last.outputs[0])) or not (nodes := _as_operators(pattern)):
            return None
        parts = [last]
        for part in parts:
            inner = (value for value in part.given_inputs if value not in pattern.inputs)
            parts += (makers[value] for value in inner if value in makers)
        origin = last.origin.joining(part.origin for part in parts)
        nodes = [replace(node, origin=origin) for node in nodes]
        return nodes if all(map(is_wanted, nodes)) else None

    return rewrite(graph, step)
