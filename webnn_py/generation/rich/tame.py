"""The data of plain cases, and of some rich ones. Most of it is fair at the first draw.

Sums have terms of one sign, functions stay where their plain formulas do not cancel, integers do
not overflow, and recurrent networks compute exactly.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from webnn_py.generation.drafts import Draft
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators import activations, elementwise
from webnn_py.operators.normalization import Normalization
from webnn_py.operators.recurrent import Recurrent

Ranges = Sequence[tuple[float, float]]

_EITHER_SIGN: Ranges = ((-8, -0.25), (0.25, 8))
_SMALL: Ranges = ((-0.125, -0.01), (0.01, 0.125))
_POSITIVE: Ranges = ((0.5, 2),)
# By operator with an operand or a type, by operator, or by operand.
_RANGES: dict[str, Ranges] = {
    "gelu": ((-1, -0.25), (0.25, 6)),
    "hardSwish": ((-6, -3.1), (-1.5, 6)),
    "log": ((0.01, 100),),
    "log float16": ((0.4, 2.7),),  # Further out, one ULP is more than the absolute tolerance.
    "pow a": ((0.5, 4),),
    "pow b": ((-3, 3),),
    "reduceLogSum": ((2, 8),),
    "reduceLogSumExp": ((1, 4),),
    "reduceProduct": ((-1.5, -0.625), (0.625, 1.5)),
    "softmax": ((-1, 1),),
    "softplus": ((-0.5, 8),),
    "sqrt": ((0.01, 100),),
    "tan": ((-1.2, 1.2),),
    "mean": _SMALL,
    "scale": _POSITIVE,
    "variance": _POSITIVE,
}
_INTEGER_RANGES: dict[str, tuple[int, int]] = {
    "div a": (-100, 100),
    "pow a": (-4, 4),
    "pow b": (0, 3),
    "reduceProduct": (-2, 3),
    "sub a": (9, 100),
}
_SUMS_OF_WEIGHTS = ("averagePool2d", "resample2d")
_ARITHMETIC = ("abs", "add", "div", "mul", "neg", "prelu", "sub", "dequantizeLinear")


def give_tame_data(d: Draft) -> None:
    """Put an array in place of each descriptor, and mend the options that would cancel."""
    if issubclass(d.declared, Recurrent):
        d["activations"] = ["relu"] * (d.declared.gates - 1)
    if d.operator == "gemm":
        d.values.update({key: abs(d[key]) for key in ("alpha", "beta") if key in d.values})
    sign = d.random.choice([1, -1])
    for key in d.given:
        d.change(key, partial(_array, d, key, sign))


def _array(d: Draft, key: str, sign: int, descriptor: Descriptor) -> NDArray:
    if key == "indices":
        return fair_indices(d, descriptor)
    draw = _floats(d, key, sign) if descriptor.type.is_float else _integers(d, key, descriptor)
    values = np.array([draw() for _ in range(descriptor.size)], object)
    if issubclass(d.declared, Normalization) and key == "input":
        # Signs in a checkerboard keep each mean far from every element.
        values *= 1 - 2 * (np.indices(descriptor.shape).sum(0).ravel() % 2)
    return np.array(values.tolist(), descriptor.type.dtype).reshape(descriptor.shape)


def _lookup(table: dict[str, Any], d: Draft, key: str) -> Any:
    names = f"{d.operator} {key}", f"{d.operator} {d.data_type}", d.operator, key
    return next((table[name] for name in names if name in table), None)


def _floats(d: Draft, key: str, sign: int) -> Callable[[], float]:
    declared, random = d.declared, d.random
    ranges = _lookup(_RANGES, d, key) or _EITHER_SIGN
    if issubclass(declared, Recurrent):
        return lambda: random.choice([-1, 0, 1, 1])
    if issubclass(declared, elementwise.Relation) or d.operator in ("roundEven", "sign"):
        return lambda: random.randint(-6, 6) / 2
    if issubclass(declared, elementwise.FloatTest):
        return lambda: random.choice([math.nan, math.inf, -math.inf, 0, random.uniform(-8, 8)])
    if issubclass(declared, Normalization):
        ranges = {"input": ((2, 3),), "bias": _SMALL}.get(key, ranges)
    elif declared.sums or d.operator in _SUMS_OF_WEIGHTS:
        ranges = ((-2, -0.5),) if sign < 0 and key not in ("filter", "b") else _POSITIVE
    elif d.operator == "cast" and DATA_TYPES[d["dataType"]].is_integer:
        target = DATA_TYPES[d["dataType"]]
        ranges = ((max(target.min, -1000), min(target.max, 1000)),)

    def draw() -> float:
        x = random.uniform(*random.choice(ranges))
        if issubclass(declared, activations.Affine):
            term, offset = d["alpha"] * x, d["beta"]
            if abs(term + offset) < 0.75 * max(abs(term), abs(offset)):
                return -x
        return x

    return draw


def _integers(d: Draft, key: str, descriptor: Descriptor) -> Callable[[], int]:
    declared, info = d.declared, descriptor.type
    low, high = _lookup(_INTEGER_RANGES, d, key) or (info.min, info.max)
    if d.operator == "cast":
        target = DATA_TYPES[d["dataType"]]
        low, high = (-2048, 2048) if target.is_float else (target.min, target.max)
    elif key == "condition" or d.operator.startswith("logical"):
        return lambda: d.random.choice([0, 0, 1, d.random.randint(2, 255)])
    elif issubclass(declared, elementwise.Relation) or d.operator in ("clamp", "sign"):
        low, high = -4, 4
    elif declared.sums or d.operator in _ARITHMETIC or key == "zeroPoint":
        low, high = _lookup(_INTEGER_RANGES, d, key) or (-9, 9)
    low, high = max(low, info.min), min(high, info.max)
    avoids_zero = d.operator == "reduceProduct" or (d.operator, key) == ("div", "b")
    return lambda: d.random.randint(low, high) or int(avoids_zero)


def fair_indices(d: Draft, descriptor: Descriptor) -> NDArray:
    """In range, and for a scatter as distinct as there is room for."""
    shape, is_scatter = d["input"].shape, "updates" in d.slots

    def places(size: int, count: int) -> list[int]:
        if is_scatter and count <= size:
            return d.random.sample(range(size), count)
        return d.random.choices(range(size), k=count)

    sizes: Any
    if d.operator.endswith("ND"):
        sizes = shape[: descriptor.shape[-1]]
        flat = places(math.prod(sizes), descriptor.size // len(sizes))
        indices = np.stack(np.unravel_index(flat, sizes), -1)
    elif is_scatter:
        sizes, template = shape[d["axis"]], np.empty(descriptor.shape)
        indices = np.apply_along_axis(lambda line: places(sizes, len(line)), d["axis"], template)
    else:
        sizes = shape[d["axis"]]
        indices = np.array(places(sizes, descriptor.size))
    is_negative = [descriptor.type.kind == "int" and d.chance(0.25) for _ in range(indices.size)]
    indices = indices - np.reshape(is_negative, indices.shape) * sizes
    return np.asarray(indices, descriptor.type.dtype).reshape(descriptor.shape)
