"""Converting a weight once, for all the sizes and trials whose graphs hold it."""

import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from webnn_py.evaluation.subjects import folded
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph, Node, Value, folded_constant
from webnn_py.graph.rewriting import rewrite
from webnn_py.legalization.retyping import cast_node, converted_constant, typed, with_types
from webnn_py.operators.elementwise import Mul
from webnn_py.runtime.sharing import MIN_SHARED_BYTES, Recipe, derived, recipe_of

# Unlike what the runtime shares, a result does not keep its sources alive.
_MADE: "weakref.WeakValueDictionary[Hashable, NDArray]" = weakref.WeakValueDictionary()
# How each result came about, by its id. A weight that is scaled and then halved is so known by the
# model's own array, also once the scaled one is gone.
_RECIPES: dict[int, tuple[Hashable, list["weakref.ref[NDArray]"]]] = {}


def _recipe(x: NDArray) -> Recipe:
    key, references = _RECIPES.get(id(x), (None, []))
    sources = tuple(source for get in references if (source := get()) is not None)
    return Recipe(key, sources) if key and len(sources) == len(references) else recipe_of(x)


def _made_once(step: Hashable, values: Sequence[Value], make: Callable[[], Any]) -> NDArray:
    """For as long as some graph holds the result, and some graph the constants."""
    arrays = [value.data for value in values if value.data is not None]
    if all(x.nbytes < MIN_SHARED_BYTES for x in arrays):
        return np.asarray(make())
    key, sources = derived(step, list(map(_recipe, arrays)))
    if (made := _MADE.get(key)) is None:
        made = _MADE[key] = np.asarray(make())
        _RECIPES[id(made)] = key, list(map(weakref.ref, sources))
        weakref.finalize(made, _RECIPES.pop, id(made), None)
        for x in sources:  # The key has their addresses, which other arrays may get later.
            weakref.finalize(x, _MADE.pop, key, None)
    return made


def retyped_weight(value: Value, data_type: str) -> Value:
    data = _made_once(data_type, [value], lambda: converted_constant(value, data_type).data)
    return folded_constant(cast_node(value, typed(value, data_type), ""), data)


def scaled_weight(value: Value, exponent: int) -> Value:
    x = value.data
    assert x is not None
    with np.errstate(over="ignore"):
        factor = Value(Descriptor(x.dtype.name, ()), np.array(2.0**exponent, x.dtype))
        node = Node(Mul(), (value, factor), (typed(value, x.dtype.name),))
        return folded_constant(node, _made_once(exponent, [value], lambda: np.ldexp(x, exponent)))


def folded_weights(node: Node[Any], arrays: Mapping[Value, NDArray]) -> list[NDArray]:
    if arrays or len(node.outputs) > 1:
        return folded(node, arrays)
    step = repr(node.op), tuple(map(bool, node.inputs))
    return [_made_once(step, node.given_inputs, lambda: folded(node, {})[0])]


def retyped_graph(graph: Graph, types: Mapping[str, str]) -> Graph:
    """As `with_types` gives it."""

    @cache
    def changed(value: Value) -> Value:
        data_type = types.get(value.descriptor.data_type)
        return retyped_weight(value, data_type) if data_type and value.data is not None else value

    def step(node: Node[Any]) -> list[Node[Any]]:
        return [replace(node, inputs=tuple(value and changed(value) for value in node.inputs))]

    return with_types(rewrite(graph, step, keep_unused=True), types)
