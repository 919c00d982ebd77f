"""The range of each value on the baseline, and which nodes are close to overflowing."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from webnn_py.evaluation.subjects import Live, Subject, Watcher
from webnn_py.graph.data_types import DATA_TYPES, DataType, NDArray
from webnn_py.graph.nodes import Graph, Node, Value

# The next input is likely to come this many times closer to a limit.
HEADROOM = 4
# A weight's ordinary size shows in this many of its elements.
_SAMPLE = 1 << 16


def finite_range(x: NDArray) -> tuple[float, float] | None:
    x = x.real if x.dtype.kind in "fiuc" else x.astype(np.float64)
    if x.size and np.isfinite(ends := (float(x.min()), float(x.max()))).all():
        return ends
    x = x[np.isfinite(x)]
    return (float(x.min()), float(x.max())) if x.size else None


def held_type(subject: Subject, node: Node[Any], value: Value) -> DataType:
    """A node's results may have more range than its operands."""
    if value in node.outputs and subject.stepper.accumulator(node) == "float16":
        return DATA_TYPES["float16"]
    if value in node.outputs:
        return DATA_TYPES[subject.stepper.result_type(node, value.descriptor.data_type)]
    return subject.precision(node, value)


class Ranges(dict[Value, tuple[float, float]]):
    """The smallest and the largest finite element of each value, over all that it has seen."""

    def __init__(self, constants: Iterable[Value] = ()) -> None:
        for value in constants:
            assert value.data is not None
            self.note(value, value.data)

    def note(self, value: Value, x: NDArray) -> None:
        if found := finite_range(x):
            low, high = self.get(value, found)
            self[value] = min(low, found[0]), max(high, found[1])

    def watcher(self, graph: Graph, inputs: Mapping[str, NDArray]) -> Watcher:
        """Note the inputs now, and each result as it comes."""
        for name, value in graph.inputs.items():
            self.note(value, inputs[name])

        def watch(node: Node[Any], live: Live, results: list[NDArray]) -> None:
            for value, x in zip(node.outputs, results, strict=True):
                self.note(value, x)

        return watch

    def observe(self, baseline: Subject, inputs: Mapping[str, NDArray]) -> None:
        baseline.watched(inputs, self.watcher(baseline.graph, inputs))

    def take_in(self, other: "Ranges", twins: Mapping[Node[Any], Node[Any]]) -> None:
        """The ranges of the same nodes at another size."""
        for theirs, ours in twins.items():
            for source, value in zip(theirs.outputs, ours.outputs, strict=False):
                if source in other:
                    self.note(value, np.array(other[source]))

    def magnitude(self, value: Value) -> float:
        return max(map(abs, self.get(value, (0.0,))))

    def of_node(self, node: Node[Any]) -> list[float] | None:
        ends = [end for value in node.outputs for end in self.get(value, ())]
        return [min(ends), max(ends)] if ends else None

    def crowded(self, subject: Subject) -> tuple[set[Value], set[Value]]:
        """The results that are near or past the largest number that the device holds. First those
        that the data put there; then those that only carry a huge constant, as a mask's do."""
        by_data: set[Value] = set()
        by_constant: set[Value] = set()

        def is_crowded(node: Node[Any], value: Value) -> bool:
            info = held_type(subject, node, value)
            return info.is_float and self.magnitude(value) * HEADROOM > info.largest

        for node in subject.graph.nodes:
            constants = [value for value in node.given_inputs if value.data is not None]
            by_constant.update(value for value in constants if is_crowded(node, value))
            inherited = [self.magnitude(v) for v in node.given_inputs if v in by_constant]
            for value in node.outputs:
                if is_crowded(node, value):
                    is_mask = self.magnitude(value) <= 2 * max(inherited, default=0)
                    (by_constant if is_mask else by_data).add(value)
        return by_data, by_constant

    def short_of_headroom(self, subject: Subject) -> list[Node[Any]]:
        """The nodes whose results fit the device now, but only just."""
        by_data, _ = self.crowded(subject)
        return [
            node
            for node in subject.graph.nodes
            if not by_data.isdisjoint(node.outputs)
            and max(map(self.magnitude, node.outputs))
            <= held_type(subject, node, node.outputs[0]).largest
        ]


class Sizes(Ranges):
    """How large a graph's values get, and also how small."""

    def __init__(self, constants: Iterable[Value]) -> None:
        # The ranges, widened by what the probes reach.
        self.probed = Ranges()
        # The mean magnitude, in the set where it is least; and that of the least row but zeros.
        self.typical: dict[Value, float] = {}
        self.least_row: dict[Value, float] = {}
        super().__init__(constants)

    def note(self, value: Value, x: NDArray) -> None:
        super().note(value, x)
        if not value.descriptor.type.is_float or not x.size:
            return
        if value.data is not None and x.size > _SAMPLE:
            x = x.flat[:: x.size // _SAMPLE | 1]
        sizes = np.abs(x, dtype=np.float64).reshape(-1, x.shape[-1] if x.ndim else 1)
        rows = sizes.mean(1)
        if not np.isfinite(rows).all():
            rows = np.where(np.isfinite(sizes), sizes, 0).mean(1)
        if (rows := rows[rows > 0]).size:
            self.typical[value] = min(self.typical.get(value, math.inf), float(rows.mean()))
            self.least_row[value] = min(self.least_row.get(value, math.inf), float(rows.min()))
