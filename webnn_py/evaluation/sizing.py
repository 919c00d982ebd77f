"""One model's graphs at several sizes, and which of their nodes are the same."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np

from webnn_py.formats.files import ModelFile
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node

# Gives the graph that takes a set of inputs, and the same object for sets of the same sizes.
Sizing: TypeAlias = Callable[[Mapping[str, NDArray]], Graph]


def sizing_of(file: ModelFile, target: Target, dimensions: Mapping[str, int]) -> Sizing:
    """The graphs share the file's weights. Each has its own values for what must be baked in."""
    made: dict[Hashable, list[Graph]] = defaultdict(list)

    def graph_for(given: Mapping[str, NDArray]) -> Graph:
        examples = {name: x for name, x in given.items() if name in file.inputs}
        alike = made[tuple(file.shapes(dimensions, examples).values())]
        for graph in alike:
            baked = ((name, x) for name, x in graph.absent.items() if x is not None)
            if all(np.array_equal(examples.get(name, x), x) for name, x in baked):
                return graph
        alike.append(file.graph(target, dimensions, examples=examples))
        return alike[-1]

    return graph_for


def node_keys(graph: Graph) -> list[Hashable]:
    """For each node, what its counterparts at other sizes have too."""
    counts: Counter[Hashable] = Counter()
    keys: list[Hashable] = []
    for node in graph.nodes:
        counts[kind := (node.origin.in_file, node.op.name)] += 1
        keys.append((*kind, counts[kind]))
    return keys


def counterparts(source: Graph, graph: Graph) -> dict[Node[Any], Node[Any]]:
    """For the nodes of `source`, those of `graph`. Some sizes have no need of some nodes."""
    nodes = dict(zip(node_keys(graph), graph.nodes, strict=True))
    pairs = zip(source.nodes, node_keys(source), strict=True)
    return {node: nodes[key] for node, key in pairs if key in nodes}
