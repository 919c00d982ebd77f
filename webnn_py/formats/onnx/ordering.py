"""Which of a graph's nodes are needed, and in what order."""

from collections import defaultdict
from collections.abc import Sequence

import onnx


def needed_nodes(nodes: Sequence[onnx.NodeProto], wanted: set[str]) -> list[int]:
    """The positions of those that the wanted names depend on. Adds to `wanted` all they read."""
    live = []
    for index in reversed(_sorted(nodes)):
        if any(name and name in wanted for name in nodes[index].output):
            live.append(index)
            wanted.update(names_read(nodes[index]))
    return live[::-1]


def _sorted(nodes: Sequence[onnx.NodeProto]) -> list[int]:
    """ONNX demands sorted nodes, but ONNX Runtime does not, and its float16 converter appends its
    casts. Nodes in order stay so; those in a cycle come last, and fail when they are read."""
    to_come = {name for proto in nodes for name in proto.output if name}
    readers: defaultdict[str, list[int]] = defaultdict(list)
    missing, order = [], []
    for index, proto in enumerate(nodes):
        awaited = to_come.intersection(names_read(proto))
        missing.append(len(awaited))
        for name in awaited:
            readers[name].append(index)
        ready = [] if awaited else [index]
        while ready:
            order.append(ready.pop())
            made = nodes[order[-1]].output
            to_come.difference_update(made)
            for reader in (r for name in made for r in readers.pop(name, ())):
                missing[reader] -= 1
                if not missing[reader]:
                    ready.append(reader)
    return order + [index for index, count in enumerate(missing) if count]


def names_read(proto: onnx.NodeProto) -> list[str]:
    """A subgraph can read any name of the graphs around it, unless it has its own."""
    names = list(proto.input)
    for attribute in proto.attribute:
        if attribute.HasField("g"):
            body = attribute.g
            sparse = (tensor.values for tensor in body.sparse_initializer)
            own = {part.name for part in (*body.input, *body.initializer, *sparse)}
            own.update(name for inner in body.node for name in inner.output)
            read = [name for inner in body.node for name in names_read(inner)]
            names += [n for n in (*read, *(info.name for info in body.output)) if n not in own]
    return names
