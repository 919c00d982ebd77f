"""Forms of a graph for which an engine needs less working memory to prepare its weights."""

from itertools import accumulate
from typing import Any

from webnn_py.graph.nodes import Graph, Node
from webnn_py.legalization.fitting import Fitter, Rewrite
from webnn_py.legalization.rules import RULES
from webnn_py.legalization.rules.quantization import LAYOUT_RULES

# Of the bytes that are computed from constants. What is folded makes the file larger.
FOLDED_SHARES = (0, 1 / 8, 1 / 4, 1 / 2, 1)


def _of_constants(graph: Graph) -> list[Node[Any]]:
    return [node for node in graph.nodes if all(v.data is not None for v in node.given_inputs)]


def lighter_graph(
    graph: Graph, fitter: Fitter, reason: str, share: float
) -> tuple[Graph, list[Rewrite]]:
    """With a share of the weights folded, the largest first, and no blocks in the rest."""
    (blocks_as_axes,), every_rule = LAYOUT_RULES, {rule.words for rule in RULES}
    nodes = sorted(_of_constants(graph), key=lambda node: -node.output.byte_length)
    *starts, total = accumulate((node.output.byte_length for node in nodes), initial=0)
    count = sum(start < share * total for start in starts)
    folded, first = fitter.rewritten(graph, dict.fromkeys(nodes[:count], reason), every_rule)
    blocked = (
        node
        for node in _of_constants(folded)
        if isinstance(node.op, blocks_as_axes.operators) and blocks_as_axes.apply(node, {})
    )
    lighter, second = fitter.rewritten(
        folded, dict.fromkeys(blocked, reason), every_rule - {blocks_as_axes.words}
    )
    return lighter, [rewrite for rewrite in (*first, *second) if rewrite.kind]
