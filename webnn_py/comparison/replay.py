"""Running one node at a time, on numpy arrays of the values' own types."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from webnn_py.compiler.engine import Engine
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node, Value

Arrays: TypeAlias = Sequence[NDArray | None]


def inputs_of(node: Node[Any], live: Mapping[Value, NDArray]) -> Arrays:
    return [None if value is None else live.get(value, value.data) for value in node.inputs]


def replay(engine: Engine, node: Node[Any], inputs: Arrays) -> list[NDArray]:
    xp = engine.backend
    with xp.running():
        results = engine.bind(node)(
            *[
                None if value is None or x is None else xp.upload(x, value.descriptor.data_type)
                for value, x in zip(node.inputs, inputs, strict=True)
            ]
        )
    pairs = zip(results, node.outputs, strict=True)
    return [xp.download(x, value.descriptor.data_type) for x, value in pairs]
