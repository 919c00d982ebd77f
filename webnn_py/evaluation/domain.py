"""The range of each input for which an adapted graph is to hold, and inputs from all over it."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from webnn_py.backends.llvm.settings import work_of
from webnn_py.errors import ValidationError
from webnn_py.evaluation.criterion import Criterion
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.intervals import Interval, interval_of
from webnn_py.evaluation.padding import Padding
from webnn_py.files import suggestion
from webnn_py.graph.data_types import DataType, NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Node
from webnn_py.operators.arguments import refuse
from webnn_py.operators.indexing import Gather
from webnn_py.operators.movement import Identity, Reshape

# A float input that `is_whole` here has only the two ends as its values.
Box = Mapping[str, Interval]

_STYLES = "ends", "low", "high", "zero", "uniform"
# A graph gets as many probes as this many multiplications pay for, within these bounds.
_PROBE_WORK, _MIN_PROBES, _MAX_PROBES = 1 << 27, 3, 32
# What a node costs beside its arithmetic.
_NODE_WORK = 1 << 16
# An input of only 0 and a negative number that is larger than this is taken for a mask.
_MASK_SIZE = 4096


class _Table(NamedTuple):
    length: int
    # The rows with its "low" and its "high" element, if it is a constant.
    extremes: dict[str, int]


def _table_of(node: Node[Gather]) -> _Table:
    x, axis = node.given_inputs[0].data, node.op.axis
    places = {} if x is None or not x.size else {"low": x.argmin(), "high": x.argmax()}
    rows = {end: int(np.unravel_index(at, node.input.shape)[axis]) for end, at in places.items()}
    return _Table(node.input.shape[axis], rows)


class Domain:
    """`stated` has the ranges that the user gave, and `measured` those of the sets."""

    def __init__(self, sets: InputSets, criterion: Criterion, ranges: Any) -> None:
        self._graphs, self._sets = sets.distinct_graphs(), sets
        # An input that is empty at some size is none of that size's graph.
        inputs = (graph.input_descriptors.items() for graph in self._graphs)
        self.types = {name: descriptor.type for items in inputs for name, descriptor in items}
        self.stated = _checked(ranges, self.types, self._graphs[0].absent)
        self.measured: dict[str, Interval] = {}
        self._middles: dict[str, float] = {}
        # The float inputs that hold more than 0 and one other number.
        self._varied: set[str] = set()
        for place, graph in enumerate(sets.graphs):
            padding = Padding(graph, criterion, sets.given(place))
            for name, x in sets[place].items():
                self.note(name, padding.without(graph.inputs[name], x))

    def check_stated(self) -> None:
        for name, (low, high, _) in self.stated.items():
            least, most, _ = self.measured.get(name, (low, high, True))
            if name not in self._sets.random and not low <= least <= most <= high:
                raise ValidationError(
                    f"the range of {name!r} is {low}:{high}, "
                    f"but its values run from {least} to {most}"
                )

    def note(self, name: str, x: NDArray) -> None:
        info = self.types[name]
        x = x[np.isfinite(x)] if info.is_float else x
        if x.size and (info.is_float or info.is_integer):
            low, high, is_whole = interval_of(x, info)
            old = self.measured.get(name, Interval(low, high, is_whole))
            self.measured[name] = Interval(
                min(low, old.low), max(high, old.high), is_whole and old.is_whole
            )
            if name not in self._middles:
                self._middles[name] = float(np.median(x.astype(np.float64)))
            other = old.low or old.high or low or high
            if info.is_float and not ((x == 0) | (x == other)).all():
                self._varied.add(name)

    @cached_property
    def _tables(self) -> dict[str, _Table]:
        """For each input that only picks rows of tables, the shortest of them."""
        inputs = (graph.inputs.items() for graph in self._graphs)
        names = {value: name for name, value in chain(*inputs)}
        tables, otherwise = defaultdict(list), set()
        for node in chain(*(graph.nodes for graph in self._graphs)):
            for place, value in enumerate(node.given_inputs):
                if value in names and isinstance(node.op, Reshape | Identity):
                    names[node.outputs[0]] = names[value]
                elif value in names and place == 1 and isinstance(node.op, Gather):
                    tables[names[value]].append(node)
                elif value in names:
                    otherwise.add(names[value])
        return {
            name: _table_of(min(nodes, key=lambda node: node.input.shape[node.op.axis]))
            for name, nodes in tables.items()
            if name not in otherwise
        }

    def box(self, share: float = 1) -> Box:
        """With a lesser `share`, the ranges of quantities are drawn in towards their medians."""
        found = {}
        for name, (low, high, is_whole) in (self.measured | self.stated).items():
            is_integer = self.types[name].is_integer
            if is_whole and low >= 0 and high <= 1 and name not in self.stated:
                low, high = 0, 1
            elif not is_integer and name not in self._varied and low < -_MASK_SIZE:
                high, is_whole = 0, True
            elif name in self._tables and name not in self.stated:
                low, high = min(low, 0), max(high, self._tables[name].length - 1)
            elif share < 1 and name not in self._tables and (low, high) != (0, 1):
                middle, is_whole = min(max(self._middles.get(name, low), low), high), is_integer
                ends = (middle + share * (end - middle) for end in (low, high))
                low, high = map(round, ends) if is_integer else ends
            else:
                is_whole = is_integer
            found[name] = Interval(low, high, is_whole)
        return found

    def probes(self, box: Box, place: int) -> Iterator[dict[str, NDArray]]:
        """Seeded inputs of the sizes of one set, most of them at the box's corners, where sums are
        largest. There are none if the box rests on random values."""
        box = {name: x for name, x in box.items() if name in self._sets.graphs[place].inputs}
        graph, random = self._sets.graphs[place], np.random.default_rng(0)
        work = work_of(graph.nodes) + _NODE_WORK * len(graph.nodes)
        count = min(max(_PROBE_WORK // work, _MIN_PROBES), _MAX_PROBES)
        for number in range(count if box and not self._sets.random else 0):
            inputs = self._sets[place]
            for name, interval in box.items():
                style = _STYLES[number] if number < len(_STYLES) else random.choice(_STYLES)
                if (table := self._tables.get(name)) and style in table.extremes:
                    row = min(max(table.extremes[style], interval.low), interval.high)
                    interval = Interval(row, row, True)
                elif table and style == "ends":
                    style = "uniform"
                inputs[name] = _drawn(random, style, interval, graph.inputs[name].descriptor)
            yield inputs


def _drawn(
    random: "np.random.Generator", style: str, interval: Interval, descriptor: Descriptor
) -> NDArray:
    (low, high, is_whole), shape, dtype = interval, descriptor.shape, descriptor.type.dtype
    carrier: Any = np.float64 if descriptor.type.is_float else np.int64 if low < 0 else np.uint64
    if style == "uniform" and not is_whole:
        return np.asarray(random.uniform(low, high, shape)).astype(dtype)
    if style == "uniform" and descriptor.type.is_integer:
        return np.asarray(random.integers(low, high, shape, carrier, endpoint=True)).astype(dtype)
    choices = {"low": [low], "high": [high], "zero": [min(max(0, low), high)]}.get(
        style, [low, high]
    )
    return np.asarray(random.choice(np.array(choices, carrier), shape)).astype(dtype)


def _checked(
    ranges: Any, types: Mapping[str, DataType], absent: Container[str]
) -> dict[str, Interval]:
    if not isinstance(ranges, Mapping | None):
        raise refuse("ranges", "a mapping from names to pairs of integers", ranges)
    found = {}
    for name, ends in (ranges or {}).items():
        if name in absent and name not in types:
            continue
        if name not in types:
            hint = suggestion(str(name), types) or f"; the inputs are {list(types)}"
            raise ValidationError(f"a range is given for {name!r}, which is no input{hint}")
        info = types[name]
        if not info.is_integer:
            raise ValidationError(f"a range is for an integer input, and {name!r} is {info.name}")
        is_pair = isinstance(ends, tuple | list | np.ndarray) and np.shape(ends) == (2,)
        if not is_pair or not all(isinstance(end, int | np.integer) for end in ends):
            raise refuse(f"the range of {name!r}", "a pair of integers", ends)
        low, high = map(int, ends)
        if not info.min <= low <= high <= info.max:
            raise ValidationError(
                f"the range of {name!r} must run upwards and fit {info.name}, unlike {low}:{high}"
            )
        found[name] = Interval(low, high, True)
    return found
