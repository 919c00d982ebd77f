"""The patterns that rewrites recognize, as WebNN's own operators, for a graph that is to ship."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from webnn_py.graph.nodes import Graph, Node, prune
from webnn_py.operators.activations import Gelu
from webnn_py.operators.normalization import LayerNormalization
from webnn_py.runtime.fused import WrittenGelu, WrittenLayerNorm
from webnn_py.runtime.rewrites import recognizing, rewrite, simplifying

_PASSES = (
    (simplifying.square_by_multiplying,),
    (
        recognizing.recognize_gelu,
        recognizing.recognize_layer_normalization,
        recognizing.absorb_scale_and_bias,
    ),
)


def with_patterns_joined(graph: Graph, is_wanted: Callable[[Node[Any]], bool]) -> Graph:
    """A joined node has the label and the index of the pattern's last one."""
    joined = {}
    for node in rewrite(graph, _PASSES, {node.index for node in graph.nodes}).nodes:
        if isinstance(node.op, WrittenGelu):
            joined[node.index] = replace(node, op=Gelu())
        elif isinstance(node.op, WrittenLayerNorm):
            op = LayerNormalization(node.op.epsilon, (node.input.rank - 1,))
            joined[node.index] = replace(node, op=op)
    joined = {index: node for index, node in joined.items() if is_wanted(node)}
    nodes = [joined.get(node.index, node) for node in graph.nodes]
    return replace(graph, nodes=prune(nodes, graph.outputs.values())) if joined else graph
