"""How the shapes and sizes in a valid call of each operator go together."""

import math
from collections.abc import Callable
from itertools import pairwise

from webnn_py.generation.drafts import Draft
from webnn_py.graph.data_types import DATA_TYPES, WEBNN_TYPES
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.names import camel_case
from webnn_py.operators import (
    activations,
    conversion,
    convolution,
    indexing,
    matrices,
    movement,
    normalization,
    pooling,
    recurrent,
    reductions,
)
from webnn_py.operators.arguments import number_options
from webnn_py.operators.base import Operator
from webnn_py.operators.layouts import reorder
from webnn_py.operators.rules import with_size

Recipe = Callable[[Draft], None]
_RECIPES: dict[type, Recipe] = {}


def follow_recipe(draft: Draft) -> Draft:
    next(_RECIPES[kind] for kind in draft.declared.__mro__ if kind in _RECIPES)(draft)
    return draft


def _recipe(*operators: type[Operator]) -> Callable[[Recipe], Recipe]:
    def register(recipe: Recipe) -> Recipe:
        _RECIPES.update(dict.fromkeys(operators, recipe))
        return recipe

    return register


def _number(d: Draft) -> float:
    """One that the call's type holds."""
    info = DATA_TYPES[d.data_type]
    if info.is_float:
        return d.random.randint(-24, 24) / 8
    return d.random.randint(max(info.min, -9), min(info.max, 9))


@_recipe(Operator)
def _element_wise(d: Draft) -> None:
    shape = d.main_shape()
    for key in d.slots:
        d.operand(key, d.narrower(shape) if len(d.slots) > 1 else shape)
    _coefficients(d)


def _coefficients(d: Draft) -> None:
    for key in map(camel_case, number_options(d.declared)):
        d.maybe(key, _number(d) if d.chance() else round(d.random.uniform(-2, 2), 3))


@_recipe(activations.Clamp)
def _clamp(d: Draft) -> None:
    d.input()
    for key, bound in zip(("minValue", "maxValue"), sorted([_number(d), _number(d)]), strict=True):
        d.maybe(key, bound)


@_recipe(activations.Softmax, reductions.CumulativeSum, reductions.ArgExtreme)
def _along_an_axis(d: Draft) -> None:
    d.axis(d.input())
    if d["outputDataType"]:
        d.maybe("outputDataType", d.random.choice(["int32", "int64"]))


@_recipe(reductions.Reduction, movement.Reverse)
def _over_axes(d: Draft) -> None:
    d.maybe("axes", d.some_axes(d.input()))


@_recipe(conversion.Cast)
def _cast(d: Draft) -> None:
    d.input()
    d["dataType"] = d.random.choice(WEBNN_TYPES)


@_recipe(conversion.QuantizeLinear, conversion.DequantizeLinear)
def _quantization(d: Draft) -> None:
    blocks = [d.divisor(size) if d.chance() else 1 for size in d.input()]
    d.operand("scale", blocks)
    d.operand("zeroPoint", blocks)


@_recipe(matrices.Matmul)
def _matmul(d: Draft) -> None:
    batch, (rows, depth, columns) = d.shape(d.rank(2) - 2, 6), d.sizes(3, 6)
    d.operand("a", (*d.narrower(batch), rows, depth))
    d.operand("b", (*d.narrower(batch), depth, columns))


@_recipe(matrices.Gemm)
def _gemm(d: Draft) -> None:
    rows, depth, columns = d.sizes(3, 7)
    d.operand("a", (depth, rows) if d["aTranspose"] else (rows, depth))
    d.operand("b", (columns, depth) if d["bTranspose"] else (depth, columns))
    d.operand("c", d.narrower((rows, columns)))
    _coefficients(d)


def _spans(d: Draft, window: list[int]) -> list[int]:
    """Give the options of a sliding window, and say how far it reaches."""
    d.maybe("padding", d.integers(4, 0, 2) if d.chance() else sorted(d.integers(1, 0, 2) * 4))
    for key in ("strides", "dilations"):
        d.maybe(key, d.integers(2, 1, d.random.randint(1, 3)))
    return [(size - 1) * step + 1 for size, step in zip(window, d["dilations"], strict=True)]


def _paddings(d: Draft) -> list[int]:
    return [sum(d["padding"][:2]), sum(d["padding"][2:])]


def _plane(d: Draft, spans: list[int]) -> list[int]:
    """A height and a width that the window fits."""
    pairs = zip(spans, _paddings(d), strict=True)
    return [max(1, span - padding) + d.sizes(1, 5)[0] - 1 for span, padding in pairs]


@_recipe(convolution.Convolution)
def _convolution(d: Draft) -> None:
    d.maybe("groups", d.random.randint(1, 3))
    window, (batch, inputs, outputs) = d.integers(2, 1, 3), d.sizes(3, 2)
    groups, spans = d["groups"], _spans(d, window)
    if d.operator == "conv2d":
        plane, filter = _plane(d, spans), (outputs * groups, inputs, *window)
    else:
        plane, filter = _transposed_plane(d, spans), (outputs, inputs * groups, *window)
    d.operand("input", reorder((batch, inputs * groups, *plane), "nchw", d["inputLayout"]))
    d.operand("filter", reorder(filter, "oihw", d["filterLayout"]))
    d.operand("bias", [outputs * groups])


def _transposed_plane(d: Draft, spans: list[int]) -> list[int]:
    plane, least = [], []
    for span, padding, stride in zip(spans, _paddings(d), d["strides"], strict=True):
        plane.append(max(0, (padding - span) // stride + 1) + d.random.randint(1, 3))
        least.append((plane[-1] - 1) * stride + span - padding)
    extra = [d.random.randrange(stride) for stride in d["strides"]]
    if d.chance(0.3):
        d["outputSizes"] = [a + b for a, b in zip(least, extra, strict=True)]
    else:
        d.maybe("outputPadding", extra)
    return plane


@_recipe(pooling.Pool2d)
def _pool(d: Draft) -> None:
    window = plane = d.integers(2, 1, 4)
    spans = _spans(d, window)
    if spans != window or d.chance(0.8):
        d["windowDimensions"], plane = window, _plane(d, spans)
    d.operand("input", reorder((*d.sizes(2, 2), *plane), "nchw", d["layout"]))
    if d.chance(0.2):
        rounded = d.random.choice([math.floor, math.ceil])
        axes = zip(plane, _paddings(d), spans, d["strides"], strict=True)
        d["outputSizes"] = [rounded((n + pad - span) / step) + 1 for n, pad, span, step in axes]


@_recipe(pooling.Resample2d)
def _resample(d: Draft) -> None:
    shape = d.input(48)
    d.maybe("axes", d.random.sample(range(4), 2))
    if d.chance():
        d["sizes"] = d.sizes(2, 7)
    else:
        scales = [d.random.choice([0.5, 0.75, 1, 1.5, 2, 3]) for _ in range(2)]
        d["scales"] = [
            s if s * shape[a] >= 1 else 1 for s, a in zip(scales, d["axes"], strict=True)
        ]


@_recipe(normalization.Normalization)
def _normalization(d: Draft) -> None:
    shape = d.input()
    d.maybe("epsilon", d.random.choice([2**-14, 0.001, 0.25]))
    if d.operator == "layerNormalization":
        d.maybe("axes", d.some_axes(shape))
        axes = range(1, len(shape)) if d["axes"] is None else d["axes"]
    else:
        axes = [d["layout"].index("c") if d["layout"] else d.axis(shape)]
    for key in list(d.slots)[1:]:
        d.operand(key, [shape[axis] for axis in axes])


@_recipe(recurrent.Recurrent)
def _recurrent(d: Draft) -> None:
    steps, batch, features, hidden = d.integers(4, 1, 3)
    d["hiddenSize"] = hidden
    d.maybe("activations", d.random.choices(["relu", "sigmoid", "tanh"], k=d.declared.gates - 1))
    directions = [2 if d["direction"] == "both" else 1] if d["direction"] else []
    if directions:
        d["steps"] = steps
    d.operand("input", [steps] * len(directions) + [batch, features])
    shapes = d.declared.shapes(batch, features, hidden)
    for key, shape in zip(list(d.slots)[1:], shapes, strict=True):
        d.operand(key, (*directions, *shape))


@_recipe(indexing.Gather)
def _gather(d: Draft) -> None:
    shape = d.input(24)
    d.axis(shape)
    d.operand("indices", d.shape(d.rank(0, d.max_rank + 1 - len(shape)), 6))


@_recipe(indexing.GatherElements, indexing.ScatterElements)
def _by_elements(d: Draft) -> None:
    shape = d.input(48)
    axis = d.axis(shape)
    indices = with_size(shape, axis, d.random.randint(1, shape[axis] + 1))
    for key in list(d.slots)[1:]:
        d.operand(key, indices)


@_recipe(indexing.GatherND, indexing.ScatterND)
def _by_coordinates(d: Draft) -> None:
    shape = d.input(48)
    coordinates = d.random.randint(1, len(shape))
    places = d.shape(d.rank(0, d.max_rank - max(1, len(shape) - coordinates)), 4)
    d.operand("indices", (*places, coordinates))
    if "updates" in d.slots:
        d.operand("updates", places + shape[coordinates:])


@_recipe(movement.Concat)
def _concat(d: Draft) -> None:
    shape = d.main_shape(24)
    axis, sizes = d.axis(shape), d.integers(d.random.randint(1, 4), 1, 3)
    d["inputs"] = [Descriptor(d.data_type, with_size(shape, axis, size)) for size in sizes]


@_recipe(movement.Expand)
def _expand(d: Draft) -> None:
    d["newShape"] = d.shape(d.rank())
    d.operand("input", d.narrower(d["newShape"]))


@_recipe(movement.Pad)
def _pad(d: Draft) -> None:
    shape = d.input(24)
    limits = [min(2, size - 1) if d["mode"] == "reflection" else 2 for size in shape]
    padded = d.some_axes(shape)[:3]
    for key in ("beginningPadding", "endingPadding"):
        d[key] = [d.random.randint(0, n) * (axis in padded) for axis, n in enumerate(limits)]
    d.maybe("value", _number(d))


@_recipe(movement.Reshape)
def _reshape(d: Draft) -> None:
    left = math.prod(d.input())
    d["newShape"] = []
    for _ in range(d.rank(int(left > 1)) - 1):
        d["newShape"].append(d.divisor(left))
        left //= d["newShape"][-1]
    if left > 1 or d.chance():
        d["newShape"].append(left)


@_recipe(movement.Slice)
def _slice(d: Draft) -> None:
    shape = d.input()
    d["starts"] = [d.random.randrange(size) for size in shape]
    d["sizes"] = [
        d.random.randint(1, n - start) for n, start in zip(shape, d["starts"], strict=True)
    ]
    d.maybe("strides", d.integers(len(shape), 1, 3))


@_recipe(movement.Split)
def _split(d: Draft) -> None:
    shape = d.input()
    size = shape[d.axis(shape)]
    edges = [0, *(cut for cut in range(1, size) if d.chance(0.4)), size]
    d["splits"] = d.divisor(size) if d.chance() else [b - a for a, b in pairwise(edges)]


@_recipe(movement.Tile)
def _tile(d: Draft) -> None:
    d["repetitions"] = d.shape(len(d.input(24)), 8)


@_recipe(movement.Transpose)
def _transpose(d: Draft) -> None:
    rank = len(d.input())
    d.maybe("permutation", d.random.sample(range(rank), rank))


@_recipe(movement.Triangular)
def _triangular(d: Draft) -> None:
    d.input()
    d.maybe("diagonal", d.random.randint(-5, 5))
