"""Tensors as flat lists, and the sample data that cases are made from."""

import itertools
import math
import random
from dataclasses import dataclass, replace

from .scalars import FLOATS, INF, LARGEST, NAN, TINIEST, exact, limits, store


@dataclass(frozen=True)
class Tensor:
    data_type: str
    shape: list
    data: list
    constant: bool = False

    def __getitem__(self, index):
        offset = 0
        for position, size in zip(index, self.shape, strict=True):
            assert 0 <= position < size
            offset = offset * size + position
        return self.data[offset]

    def exact(self, *index):
        return exact(self[index])

    def stretched(self, index, shape):
        """The element that covers `index` of `shape`, by broadcasting or in blocks."""
        skipped = len(shape) - len(self.shape)
        axes = zip(index[skipped:], self.shape, shape[skipped:], strict=True)
        return self[[position * own // whole for position, own, whole in axes]]


def positions(shape):
    return itertools.product(*map(range, shape))


def put(index, axis, position):
    return [*index[:axis], position, *index[axis + 1 :]]


def tensor(data_type, data, shape=None):
    shape = [len(data)] if shape is None else list(shape)
    assert len(data) == math.prod(shape)
    return Tensor(data_type, shape, [store(value, data_type) for value in data])


def tabulate(data_type, shape, element):
    return tensor(data_type, [element(index) for index in positions(shape)], shape)


def broadcast(*shapes):
    return [max(sizes) for sizes in itertools.zip_longest(*map(reversed, shapes), fillvalue=1)][
        ::-1
    ]


def elementwise(function, *operands, data_type=None):
    shape = broadcast(*(x.shape for x in operands))
    return tabulate(
        data_type or operands[0].data_type,
        shape,
        lambda index: function(*(x.stretched(index, shape) for x in operands)),
    )


def arrange(layout, **sizes):
    """Sizes or positions, given by letter, in the order of a layout such as "nhwc"."""
    return [sizes[letter] for letter in layout]


def relayout(x, source, target):
    shape = arrange(target, **dict(zip(source, x.shape, strict=True)))
    return tabulate(x.data_type, shape, lambda at: x[[at[target.index(axis)] for axis in source]])


def constant(x):
    return replace(x, constant=True)


def column(data_type, data):
    return tensor(data_type, data, [len(data), 1])


def rows(data_type, *data):
    return tensor(data_type, [value for row in data for value in row], [len(data), len(data[0])])


def filled(data_type, shape, value):
    return Tensor(data_type, shape, [store(value, data_type)] * math.prod(shape))


def sample(data_type, shape, low=-4, high=4, *, step=None, seed=0):
    """Repeatable values in a range. On a coarse `step`, sums of products are exact in any order."""
    source = random.Random(repr((data_type, shape, low, high, seed)))
    values = [low + (high - low) * source.random() for _ in positions(shape)]
    if step:
        values = [round(value / step) * step for value in values]
    return tensor(data_type, values, shape)


def eighths(data_type, shape, low=-4, high=4, *, seed=0):
    return sample(data_type, shape, low, high, step=1 / 8, seed=seed)


def extremes(data_type):
    """The values that a detour through another type would lose."""
    if data_type in FLOATS:
        tiny, huge = TINIEST[data_type], LARGEST[data_type]
        return [-INF, -huge, -1.5, -tiny, -0.0, tiny, 3, huge, INF, NAN]
    low, high = limits(data_type)
    beyond_floats = 2**53 + 1 if high > 2**53 else 2**24 + 1
    values = {low, low + 1, -7, -1, 0, 1, 3, beyond_floats, high // 2 + 1, high - 1, high}
    return sorted(value for value in values if low <= value <= high)


def awkward(data_type, shape, start=0):
    """A tensor that cycles through the extremes of its type."""
    cycle = itertools.cycle(extremes(data_type))
    return tensor(data_type, list(itertools.islice(cycle, start, start + math.prod(shape))), shape)
