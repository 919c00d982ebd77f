"""Operators that move elements without changing them."""

import itertools

from .graphs import case, describe, operator
from .scalars import EVERY_TYPE, INF, NAN, saturate
from .tensors import awkward, put, tabulate, tensor


@operator("identity")
def identity(x):
    return x


@operator("reshape")
def reshape(x, shape):
    return tensor(x.data_type, x.data, shape)


@operator("expand")
def expand(x, shape):
    return tabulate(x.data_type, shape, lambda index: x.stretched(index, shape))


def _remap(x, shape, source):
    """Move each axis on its own: `source(axis, position)` is the position to read."""
    return tabulate(
        x.data_type, shape, lambda at: x[list(itertools.starmap(source, enumerate(at)))]
    )


@operator("transpose")
def transpose(x, permutation=None):
    axes = range(len(x.shape))
    order = list(reversed(axes)) if permutation is None else permutation
    shape = [x.shape[axis] for axis in order]
    return tabulate(x.data_type, shape, lambda at: x[[at[order.index(axis)] for axis in axes]])


@operator("reverse")
def reverse(x, axes=None):
    flipped = range(len(x.shape)) if axes is None else axes
    return _remap(x, x.shape, lambda axis, at: x.shape[axis] - 1 - at if axis in flipped else at)


@operator("tile")
def tile(x, repetitions):
    shape = [size * count for size, count in zip(x.shape, repetitions, strict=True)]
    return _remap(x, shape, lambda axis, at: at % x.shape[axis])


@operator("slice")
def take_slice(x, starts, sizes, strides=None):
    strides = strides or [1] * len(sizes)
    shape = [len(range(0, size, stride)) for size, stride in zip(sizes, strides, strict=True)]
    return _remap(x, shape, lambda axis, at: starts[axis] + at * strides[axis])


@operator("split")
def split(x, splits, axis=0):
    sizes = splits if isinstance(splits, list) else [x.shape[axis] // splits] * splits
    origin = [0] * len(x.shape)
    return [
        take_slice(x, put(origin, axis, sum(sizes[:number])), put(x.shape, axis, size))
        for number, size in enumerate(sizes)
    ]


@operator("concat")
def concat(parts, axis):
    owners = [(part, position) for part in parts for position in range(part.shape[axis])]

    def element(index):
        part, position = owners[index[axis]]
        return part[put(index, axis, position)]

    return tabulate(parts[0].data_type, put(parts[0].shape, axis, len(owners)), element)


@operator("pad")
def pad(x, before, after, mode="constant", value=0):
    def element(index):
        source = []
        for position, start, size in zip(index, before, x.shape, strict=True):
            at, last = position - start, size - 1
            if mode == "constant" and not 0 <= at <= last:
                return saturate(value, x.data_type)
            source.append(min(max(at, 0), last) if mode == "edge" else last - abs(last - abs(at)))
        return x[source]

    shape = [sum(sizes) for sizes in zip(before, x.shape, after, strict=True)]
    return tabulate(x.data_type, shape, element)


@operator("triangular")
def triangular(x, upper=True, diagonal=0):
    def element(index):
        offset = index[-1] - index[-2]
        return x[index] if (offset >= diagonal if upper else offset <= diagonal) else 0

    return tabulate(x.data_type, x.shape, element)


def counting(shape, data_type="float32"):
    """1, 2, 3 and so on, so that every misplaced element shows."""
    numbers = itertools.count(1)
    return tabulate(data_type, shape, lambda _: next(numbers))


def _padding(before, after):
    return {"beginningPadding": before, "endingPadding": after}


# Operator, input shape, arguments, options.
VARIANTS = [
    ("identity", [], {}, {}),
    ("reshape", [1, 1], {"newShape": []}, {}),
    ("reshape", [6, 2], {"newShape": [1, 2, 1, 3, 1, 1, 2, 1]}, {}),
    ("expand", [], {"newShape": [2, 3]}, {}),
    ("expand", [2, 1, 2], {"newShape": [2, 2, 3, 2]}, {}),
    ("transpose", [], {}, {}),
    ("transpose", [2, 3, 4], {}, {"permutation": [1, 2, 0]}),
    ("transpose", [2, 1, 3, 1, 2, 2], {}, {"permutation": [4, 0, 5, 1, 3, 2]}),
    ("reverse", [], {}, {}),
    ("reverse", [2, 3], {}, {"axes": []}),
    ("reverse", [2, 3, 2], {}, {"axes": [2, 0]}),
    ("tile", [], {"repetitions": []}, {}),
    ("tile", [2, 1, 2], {"repetitions": [2, 3, 2]}, {}),
    ("slice", [], {"starts": [], "sizes": []}, {}),
    ("slice", [4, 7], {"starts": [1, 1], "sizes": [3, 5]}, {"strides": [2, 3]}),
    ("slice", [3, 4], {"starts": [2, 0], "sizes": [1, 4]}, {"strides": [1, 4]}),
    ("pad", [], _padding([], []), {}),
    ("pad", [2, 2], _padding([1, 0], [0, 2]), {}),
    ("pad", [2, 3], _padding([3, 0], [1, 4]), {"mode": "edge"}),
    ("pad", [2, 2, 3], _padding([1, 0, 2], [0, 1, 2]), {"mode": "reflection"}),
    ("triangular", [2, 3, 4], {}, {"diagonal": 1}),
    ("triangular", [4, 3], {}, {"diagonal": -2}),
    ("triangular", [4, 3], {}, {"upper": False, "diagonal": -1}),
    ("triangular", [2, 3], {}, {"upper": False, "diagonal": 2**31 - 1}),
    ("triangular", [2, 3], {}, {"diagonal": -(2**31)}),
    ("triangular", [2, 3], {}, {"diagonal": 9}),
]
PAD_VALUES = [
    ("float32", NAN),
    ("float32", -INF),
    ("float16", 2**-24),
    ("float16", 1e5),
    ("int8", -300),
    ("uint8", -1),
    ("int32", -3.9),
    ("int32", NAN),
    ("uint32", 2**32 - 1),
    ("int64", -(2**53) - 1),
    ("uint64", 2**64 - 1),
    ("int4", 9),
]


def cases():
    for data_type in EVERY_TYPE:
        yield from _every_operator(awkward(data_type, [3, 3], start=1))
    for name, shape, arguments, options in VARIANTS:
        note = describe({"shape": shape} | arguments | options)
        yield case(name, note, options, input=counting(shape), **arguments)
    for data_type, value in PAD_VALUES:
        x = counting([2], data_type)
        yield case("pad", f"value {value}", {"value": value}, input=x, **_padding([1], [2]))
    x = counting([2, 6])
    yield case("split", "in equal parts", {"axis": 1}, input=x, splits=3, results=3)
    yield case("split", "in one part", input=x, splits=1, results=1)
    yield case("concat", "one input", inputs=[x], axis=0)
    yield case("concat", "three inputs", inputs=[counting([2, n, 2]) for n in (1, 3, 2)], axis=1)


def _every_operator(x):
    for name in ("identity", "transpose", "reverse", "triangular"):
        yield case(name, "extremes", input=x)
    yield case("reshape", "extremes", input=x, newShape=[9])
    yield case("expand", "extremes", input=x, newShape=[2, 3, 3])
    yield case("tile", "extremes", input=x, repetitions=[1, 2])
    yield case("slice", "extremes", input=x, starts=[1, 0], sizes=[2, 3])
    yield case("split", "extremes", input=x, splits=[1, 2], results=2)
    yield case("concat", "extremes", inputs=[x, awkward(x.data_type, [3, 1])], axis=1)
    yield case("pad", "extremes", {"mode": "reflection"}, input=x, **_padding([0, 1], [0, 1]))
