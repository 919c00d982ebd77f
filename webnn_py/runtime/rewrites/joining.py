"""The patterns that rewrites recognize, as WebNN's own operators, for a graph that is to ship."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from webnn_py.graph.nodes import Graph, Node, Value, prune
from webnn_py.legalization.rewriting import Rewriter
from webnn_py.operators.activations import Gelu
from webnn_py.operators.elementwise import Add, Div, Mul, Pow, Reciprocal, Sqrt
from webnn_py.operators.normalization import LayerNormalization
from webnn_py.runtime.fused import WrittenGelu, WrittenLayerNorm, WrittenRmsNorm
from webnn_py.runtime.rewrites import recognizing, rewrite, simplifying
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
    return [replace(n, index=node.index) for n in (*first, replace(final, outputs=node.outputs))]


_PASSES = (
    (simplifying.square_by_multiplying,),
    (
        recognizing.recognize_gelu,
        recognizing.recognize_layer_normalization,
        recognizing.absorb_scale_and_bias,
        _recognize_rms_normalization,
    ),
)


def with_patterns_joined(graph: Graph, is_wanted: Callable[[Node[Any]], bool]) -> Graph:
    """The nodes that stand for a pattern have the label and the index of its last one."""
    joined: dict[int, list[Node[Any]]] = {}
    for node in rewrite(graph, _PASSES, {node.index for node in graph.nodes}).nodes:
        if isinstance(node.op, WrittenGelu):
            joined[node.index] = [replace(node, op=Gelu())]
        elif isinstance(node.op, WrittenLayerNorm):
            op = LayerNormalization(node.op.epsilon, (node.input.rank - 1,))
            joined[node.index] = [replace(node, op=op)]
        elif isinstance(node.op, WrittenRmsNorm):
            joined[node.index] = _as_layer_normalization(node)
    joined = {index: nodes for index, nodes in joined.items() if all(map(is_wanted, nodes))}
    nodes = [new for node in graph.nodes for new in joined.get(node.index, [node])]
    return replace(graph, nodes=prune(nodes, graph.outputs.values())) if joined else graph
