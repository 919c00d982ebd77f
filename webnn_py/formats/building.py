"""What the model importers share: a graph's edges, and listing all that cannot be imported."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from webnn_py.builder import MLOperand
from webnn_py.errors import NotSupportedError, ValidationError, printable
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.nodes import Graph
from webnn_py.transforms.composer import Composer, Unsupported
from webnn_py.transforms.narrowing import carrier_of

Source = TypeVar("Source")
Made = TypeVar("Made")
_MAX_NODES_NAMED = 8

# What a node with senseless attributes or shapes makes its handler raise.
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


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

    def carrier(self, type_name: str) -> str:
        """The type that stands for one of the model's inside the graph."""
        if type_name not in DATA_TYPES:
            raise Unsupported(f"WebNN has no data type {type_name.replace('object', 'string')}")
        return carrier_of(type_name, self.target.int64)

    def _edge_type(self, type_name: str) -> str:
        """At the graph's edges bool stays bool, where that type exists."""
        return type_name if self.extended and type_name == "bool" else self.carrier(type_name)

    def add_input(self, name: str, shape: Sequence[int], type_name: str) -> MLOperand:
        self.label = name
        x = self.input(name, shape, self._edge_type(type_name))
        return self.converted(x, self.carrier(type_name))

    def add_output(self, name: str, x: MLOperand, type_name: str) -> None:
        """WebNN wants a node between an input or a constant and an output."""
        self.label = name
        y = self.converted(x, self._edge_type(type_name))
        self._outputs[name] = self.identity(y) if self.is_source(y) else y

    def refuse(self, operator: str, cause: object, label: str) -> None:
        self._refused[f"{operator}: {str(cause).replace(f' [{label}]', '')}"].append(label)

    @contextmanager
    def refusing(self, operator: str, label: str) -> Iterator[None]:
        """Note what the block cannot express, and go on."""
        try:
            yield
        except (Unsupported, ValidationError) as error:
            self.refuse(operator, error, label)

    def finish_model(self, model: object) -> Graph:
        lines = []
        for cause, labels in self._refused.items():
            more = len(labels) - _MAX_NODES_NAMED
            named = ", ".join(labels[:_MAX_NODES_NAMED]) + (f" and {more} more" if more > 0 else "")
            lines.append(printable(f"  {cause} (at {named})"))
        if lines:
            raise NotSupportedError("\n".join([f"{model} cannot be expressed in WebNN:", *lines]))
        return self.finish(self._outputs)
