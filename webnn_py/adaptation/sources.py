"""The user's node that a node of an adapted graph stands for. A failure names only those."""

from typing import Any

from webnn_py.graph.nodes import Graph, Node


def source_node(index: int, adapted: Graph, original: Graph) -> Node[Any]:
    """What was added at an output stands for the node before it, and at an input for one after."""
    node = adapted.nodes[index]
    before, after = set(node.given_inputs), set(node.outputs)
    for other in (node, *reversed(adapted.nodes[:index]), *adapted.nodes[index + 1 :]):
        is_linked = before.intersection(other.outputs) or after.intersection(other.given_inputs)
        if other is node or is_linked:
            if other.origin.place >= 0:
                return original.nodes[other.origin.place]
            before.update(other.given_inputs)
            after.update(other.outputs)
    return node
