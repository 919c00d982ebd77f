"""Rewriting a graph node by node."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from webnn_py.graph.nodes import NO_ORIGIN, Graph, Node, Value, prune


class Piece(NamedTuple):
    """What stands for a node. An output may be a constant, or one of the node's own inputs."""

    nodes: Sequence[Node[Any]]
    outputs: Sequence[Value]


def rewrite(
    graph: Graph,
    step: Callable[[Node[Any]], Piece | list[Node[Any]] | None],
    *,
    inputs: Mapping[str, Value] | None = None,
    before: Sequence[Node[Any]] = (),
    at_output: Callable[[str, Value], Piece] | None = None,
    keep_unused: bool = False,
) -> Graph:
    """With what `step` gives in place of each node, or the node itself for None. All else stays.

    Later nodes read a piece's outputs in place of the node's; `step` gets them so, with their
    index. A new node without an origin gets that of the one that it replaces. New `inputs` take
    the state with them into their types, and the nodes `before` go first.
    """
    nodes = list(before)
    renamed: dict[Any, Value] = {}
    for node in graph.nodes:
        if renamed and not renamed.keys().isdisjoint(node.inputs):
            operands = tuple(renamed.get(value, value) for value in node.inputs)
            node = Node(node.op, operands, node.outputs, node.label, node.index, node.origin)
        if (made := step(node)) is None:
            nodes.append(node)
            continue
        if isinstance(made, Piece):
            renamed.update(zip(node.outputs, made.outputs, strict=True))
        for new in made.nodes if isinstance(made, Piece) else made:
            nodes.append(replace(new, origin=node.origin) if new.origin is NO_ORIGIN else new)
    outputs = {name: renamed.get(value, value) for name, value in graph.outputs.items()}
    if at_output:
        for name, value in outputs.items():
            last, (outputs[name],) = at_output(name, value)
            nodes += last
    inputs = graph.inputs if inputs is None else inputs
    state = {
        name: x.astype(inputs[name].descriptor.type.dtype, copy=False)
        for name, x in graph.state.items()
    }
    kept = tuple(nodes) if keep_unused else prune(nodes, outputs.values())
    return replace(graph, inputs=inputs, outputs=outputs, nodes=kept, state=state)
