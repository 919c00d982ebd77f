"""What the model importers share: a graph's edges, and listing all that cannot be imported."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.builder.data import Data, describe
from webnn_py.decompositions.composer import Composer, Unsupported
from webnn_py.decompositions.narrowing import carrier_of
from webnn_py.errors import ValidationError, printable
from webnn_py.formats.files import ModelFile, NeedsValues
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.descriptors import Shape
from webnn_py.graph.interface import Edge
from webnn_py.graph.nodes import Graph, InFile, Origin, Value

Source = TypeVar("Source")
Made = TypeVar("Made")
_MAX_NODES_NAMED = 8
_CANNOT_EXPRESS = "WebNN cannot express"

# What a node with senseless attributes or shapes makes its handler raise.
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def is_plain(x: NDArray) -> bool:
    """Whether a graph can hold the array as it is."""
    return x.flags.c_contiguous and x.flags.aligned and x.dtype.name in DATA_TYPES


def missing_operator(name: str, inexpressible: Mapping[str, str]) -> Unsupported:
    """`inexpressible` gives the operators, between spaces, that each reason holds for."""
    for reason, names in inexpressible.items():
        if name in names.split():
            return Unsupported(f"{_CANNOT_EXPRESS} it, because {reason}")
    return Unsupported("webnn_py has not written this operator yet")


class Handlers(dict[str, Callable[[Source], Made]]):
    """What builds each of a format's operators, by name."""

    def add(self, *names: str) -> Callable[[Callable[[Source], Made]], None]:
        return lambda handler: self.update(dict.fromkeys(names, handler))


class ModelBuilder(Composer):
    """Keeps every node that cannot be imported, by cause, so that one error lists them all."""

    def __init__(self, target: Target) -> None:
        super().__init__(target.limits, target.extended)
        self.target = target
        self._refused: dict[str, list[str]] = defaultdict(list)
        self._outputs: dict[str, MLOperand] = {}
        self._edges: dict[str, Edge] = {}
        # Each tensor that a node needs at build time: the inputs that it comes from, and its shape.
        self.needs: list[tuple[frozenset[str], Shape]] = []

    def constant(
        self, data: Data | float, shape: Sequence[int] | None = None, data_type: str | None = None
    ) -> MLOperand:
        """A reader never writes to an array, so the graphs of a model can share it."""
        if not isinstance(data, np.ndarray) or shape or data_type or not is_plain(data):
            return super().constant(data, shape, data_type)
        with self._call("constant"):
            descriptor = describe("the constant", data.shape, data.dtype.name, self.extended)
            return MLOperand(self, self._at_boundary("constant", Value(descriptor, data)))

    def begin(self, label: str, node: InFile | None = None) -> None:
        """The nodes to come stand for this one of the file's."""
        self.label, self._origin = label, Origin(in_file=node)

    def trust_indices(self, in_range: bool) -> None:
        """Whether the file demands that the indices of the nodes to come are in range."""
        self._origin = self._origin._replace(indices_in_range=in_range)

    def carrier(self, type_name: str) -> str:
        """The type that stands for one of the model's inside the graph."""
        if type_name not in DATA_TYPES:
            raise Unsupported(f"WebNN has no data type {type_name.replace('object', 'string')}")
        return carrier_of(type_name, self.target.int64)

    def _edge_type(self, type_name: str) -> str:
        """At the graph's edges bool stays bool, where that type exists."""
        return type_name if self.extended and type_name == "bool" else self.carrier(type_name)

    def add_input(self, name: str, shape: Sequence[int], type_name: str) -> MLOperand:
        self.begin(name)
        tensor = InFile((), name)
        x = self.stand_for(self.input(name, shape, self._edge_type(type_name)), tensor)
        return self.stand_for(self.converted(x, self.carrier(type_name)), tensor)

    def add_output(self, name: str, x: MLOperand, type_name: str) -> None:
        """WebNN wants a node between an input or a constant and an output."""
        self.begin(name)
        y = self.converted(x, self._edge_type(type_name))
        y = self.identity(y) if self.is_source(y) else y
        self._outputs[name] = self.stand_for(y, InFile((), name))
        self._edges[name] = Edge(type_name, y.shape, y.data_type)

    def refuse(self, operator: str, cause: object, label: str) -> None:
        self._refused[f"{operator}: {str(cause).replace(f' [{label}]', '')}"].append(label)

    @contextmanager
    def refusing(self, operator: str, label: str) -> Iterator[None]:
        """Note what the block cannot express, and go on."""
        try:
            yield
        except (Unsupported, ValidationError) as error:
            self.refuse(operator, error, label)

    def finish_model(self, file: ModelFile, shapes: Mapping[str, Shape]) -> Graph:
        if self._refused:
            raise self._refusal(file, shapes)
        graph = self.finish(self._outputs)
        carriers = {name: x.data_type for name, x in graph.input_descriptors.items()}
        inputs = {
            name: Edge(declared.type_name, shapes[name], carriers.get(name, ""))
            for name, declared in file.inputs.items()
            if name in carriers or name not in file.state
        }
        return replace(graph, interface=replace(file.metadata, inputs=inputs, outputs=self._edges))

    def _refusal(self, file: ModelFile, shapes: Mapping[str, Shape]) -> NeedsValues:
        lines = [f"{file.name} cannot be loaded:"]
        for cause, labels in self._refused.items():
            more = len(labels) - _MAX_NODES_NAMED
            named = ", ".join(labels[:_MAX_NODES_NAMED]) + (f" and {more} more" if more > 0 else "")
            lines.append(printable(f"  {cause} (at {named})"))
        needs = [(name, shape) for sources, shape in self.needs for name in sources]
        needed = frozenset(name for name, _ in needs)
        data = {name for name, shape in needs if not file.is_control(name, shapes[name], shape)}
        names = printable(", ".join(sorted(data or needed)))
        if data:
            lines.append(
                "a WebNN graph has its shapes and steps fixed before it runs, but this model "
                f"computes some of them from its data: {names}"
            )
        elif needed:
            lines.append(f"to bake in a value for {names}, give it with --input, or in constants=")
        if file.way_out and (data or any(_CANNOT_EXPRESS in cause for cause in self._refused)):
            lines.append(file.way_out)
        return NeedsValues("\n".join(lines), needed, bool(data))
