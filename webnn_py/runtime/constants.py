"""The values of a plan that are known at build time."""

from collections.abc import Mapping
from typing import Any

from webnn_py.graph.nodes import Node, Value, last_uses, prune
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.runtime import sharing
from webnn_py.runtime.engine import Conversion, Operation
from webnn_py.runtime.sharing import MIN_SHARED_BYTES, Recipe

# A constant, as some kernel wants it.
Use = tuple[Value, Conversion | None]

# What takes more nodes than this to compute is not shared between plans.
_MAX_DEPTH = 4


def prepared_constants(
    uses: set[Use], folds: Mapping[Node[Any], Operation], backend: Backend
) -> dict[Use, Array]:
    """`folds` are the nodes of constants alone, in order. Each runs at most once, and not at all
    if another plan has the arrays that come of it."""
    makers = {value: node for node in folds for value in node.outputs}

    def recipe(value: Value, depth: int = 0) -> Recipe | None:
        if value.data is not None:
            return sharing.recipe_of(value.data)
        node = makers[value]
        parts = [recipe(v, depth + 1) if depth < _MAX_DEPTH else None for v in node.given_inputs]
        places = tuple(map(bool, node.inputs)), node.outputs.index(value)
        step = folds[node].maker, repr(node.op), places
        return sharing.derived(step, list(filter(None, parts))) if all(parts) else None

    prepared: dict[Use, Array] = {}
    missing: dict[Value, list[tuple[Conversion | None, Recipe | None]]] = {}
    for value, convert in uses:
        found = recipe(value) if value.descriptor.byte_length >= MIN_SHARED_BYTES else None
        found = found and sharing.derived((backend, convert), [found])
        if found and (x := sharing.recall(found)) is not None:
            prepared[value, convert] = x
        else:
            missing.setdefault(value, []).append((convert, found))

    def settle(value: Value, x: Array) -> None:
        for convert, found in missing.get(value, ()):
            prepared[value, convert] = convert(x) if convert else x
            if found:
                sharing.remember(found, prepared[value, convert])

    def upload(value: Value) -> Array:
        assert value.data is not None
        return backend.upload(value.data, value.descriptor.data_type)

    for value in (value for value in missing if value.data is not None):
        settle(value, upload(value))
    nodes, live = prune(list(folds), missing), dict[Value, Array]()
    for node, dying in zip(nodes, last_uses(nodes, ()), strict=True):
        arrays = [v and (live[v] if v.data is None else upload(v)) for v in node.inputs]
        for value, x in zip(node.outputs, folds[node](*arrays), strict=True):
            live[value] = x
            settle(value, x)
        for value in dying:
            live.pop(value, None)
    return prepared
