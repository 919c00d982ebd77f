"""One model's graphs at several sizes, and which of their nodes are the same."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from webnn_py.errors import ValidationError
from webnn_py.evaluation.subjects import Subject
from webnn_py.formats.files import ModelFile
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node, Value

# Gives the graph that takes a set of inputs, and the same object for sets of the same sizes.
Sizing: TypeAlias = Callable[[Mapping[str, NDArray]], Graph]
# Gives what runs in place of a set's graph.
Running: TypeAlias = Callable[[Graph], Subject]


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


def shown_sizes(file: ModelFile, arrays: Mapping[str, NDArray]) -> dict[str, int]:
    """Those of the model's free dimensions that the arrays have."""
    return {
        free: size
        for name, (_, shape) in file.inputs.items()
        if name in arrays and shape and len(shape) == arrays[name].ndim
        for free, size in zip(shape, arrays[name].shape, strict=True)
        if isinstance(free, str)
    }


def listed_sizing(file: ModelFile, target: Target, lists: Mapping[str, Sequence[int]]) -> Sizing:
    """Each set is at sizes among those listed. What it does not show has the first of its list."""
    sizings = cache(lambda *sizes: sizing_of(file, target, dict(zip(lists, sizes, strict=True))))

    def graph_for(given: Mapping[str, NDArray]) -> Graph:
        shown, chosen = shown_sizes(file, given), []
        for name, sizes in lists.items():
            chosen.append(shown.get(name, sizes[0]) if len(sizes) > 1 else sizes[0])
            if chosen[-1] not in sizes:
                listed = ",".join(map(str, sizes))
                raise ValidationError(
                    f"the dimension {name!r} is {chosen[-1]}, but --dim lists only {listed}"
                )
        return sizings(*chosen)(given)

    return graph_for


def node_keys(graph: Graph) -> list[Hashable]:
    """For each node, what its counterparts at other sizes have too."""
    counts: Counter[Hashable] = Counter()
    keys: list[Hashable] = []
    for node in graph.nodes:
        counts[kind := (node.origin.in_file, node.label, node.op.name)] += 1
        keys.append((*kind, counts[kind]))
    return keys


def keys_of(graph: Graph, indices: Iterable[int]) -> set[Hashable]:
    return set(map(node_keys(graph).__getitem__, indices))


def indices_of(graph: Graph, keys: Collection[Hashable]) -> set[int]:
    return {index for index, key in enumerate(node_keys(graph)) if key in keys}


def value_keys(graph: Graph) -> dict[Value, Hashable]:
    """As `node_keys`. A constant is known by its first reader."""
    keys: dict[Value, Hashable] = {value: ("input", name) for name, value in graph.inputs.items()}
    for node, key in zip(graph.nodes, node_keys(graph), strict=True):
        for place, value in enumerate(node.given_inputs):
            keys.setdefault(value, (key, "constant", place))
        keys |= {value: (key, "result", place) for place, value in enumerate(node.outputs)}
    return keys


def counterparts(source: Graph, graph: Graph) -> dict[Node[Any], Node[Any]]:
    """For the nodes of `source`, those of `graph`. Some sizes have no need of some nodes."""
    nodes = dict(zip(node_keys(graph), graph.nodes, strict=True))
    pairs = zip(source.nodes, node_keys(source), strict=True)
    return {node: nodes[key] for node, key in pairs if key in nodes}
