"""Values, the nodes that connect them, and whole graphs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor

Op = TypeVar("Op", covariant=True)


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    """An edge of the graph. A constant has `data`, which nothing may write to."""

    descriptor: Descriptor
    data: NDArray | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Node(Generic[Op]):
    """One use of an operator. `inputs` follow its operand table; an absent one is None."""

    op: Op
    inputs: tuple[Value | None, ...]
    outputs: tuple[Value, ...]
    label: str = ""
    # The place in the graph as it was built. A rewritten node keeps it, like the label.
    index: int = -1

    @property
    def given_inputs(self) -> list[Value]:
        return [value for value in self.inputs if value is not None]

    def arrays(self, live: Mapping[Value, NDArray]) -> list[NDArray | None]:
        """The array of each input, from `live` or from the constant itself."""
        return [None if value is None else live.get(value, value.data) for value in self.inputs]

    @property
    def input(self) -> Descriptor:
        """The descriptor of the first input."""
        return self.given_inputs[0].descriptor

    @property
    def output(self) -> Descriptor:
        """The descriptor of the first output."""
        return self.outputs[0].descriptor


@dataclass(frozen=True, eq=False)
class Graph:
    """Named inputs and outputs, and the nodes between them in an order that they can run in."""

    inputs: Mapping[str, Value]
    outputs: Mapping[str, Value]
    nodes: tuple[Node[Any], ...]
    # Of a model: the first value of each input that is its state.
    state: Mapping[str, NDArray] = field(default_factory=dict)
    # Of a model: its inputs that are none of the graph's, with the value if one was baked in.
    absent: Mapping[str, NDArray | None] = field(default_factory=dict)

    @property
    def input_descriptors(self) -> dict[str, Descriptor]:
        return {name: value.descriptor for name, value in self.inputs.items()}

    @property
    def output_descriptors(self) -> dict[str, Descriptor]:
        return {name: value.descriptor for name, value in self.outputs.items()}

    @property
    def constants(self) -> list[Value]:
        """Each constant once, in the order of first use."""
        used = (value for node in self.nodes for value in node.given_inputs)
        return list(dict.fromkeys(value for value in used if value.data is not None))

    @property
    def state_constants(self) -> dict[str, Value]:
        """The first state as new constants, each of the type that its input has now."""
        inputs = self.input_descriptors
        return {
            name: Value(inputs[name], x.astype(inputs[name].type.dtype, copy=False))
            for name, x in self.state.items()
        }


def part_of(nodes: Sequence[Node[Any]], outputs: Iterable[Value]) -> Graph:
    """Some nodes as a graph. What they read and do not make is an input, unless it is constant."""
    made = {value for node in nodes for value in node.outputs}
    read = dict.fromkeys(value for node in nodes for value in node.given_inputs)
    inputs = [value for value in read if value not in made and value.data is None]
    return Graph(
        {f"x{place}": value for place, value in enumerate(inputs)},
        {f"y{place}": value for place, value in enumerate(outputs)},
        tuple(nodes),
    )


def prune(nodes: Sequence[Node[Any]], outputs: Iterable[Value]) -> tuple[Node[Any], ...]:
    """The nodes that the outputs depend on, in their order."""
    needed = set(outputs)
    kept = []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.outputs):
            kept.append(node)
            needed.update(node.given_inputs)
    return tuple(reversed(kept))


def assembled(
    inputs: Mapping[str, Value], outputs: Mapping[str, Value], nodes: Sequence[Node[Any]]
) -> Graph:
    """The nodes that the outputs depend on, numbered in order."""
    needed = enumerate(prune(nodes, outputs.values()))
    return Graph(inputs, outputs, tuple(replace(node, index=index) for index, node in needed))


def last_uses(nodes: Sequence[Node[Any]], kept: Iterable[Value]) -> list[list[Value]]:
    """For each node, the values other than `kept` that nothing needs once it has run."""
    seen = set(kept)
    dying = []
    for node in reversed(nodes):
        dying.append(
            [v for v in dict.fromkeys((*node.given_inputs, *node.outputs)) if v not in seen]
        )
        seen.update(dying[-1])
    return dying[::-1]


def float_inputs(node: Node[Any]) -> list[Value]:
    return [value for value in dict.fromkeys(node.given_inputs) if value.descriptor.type.is_float]


def float_outputs(node: Node[Any]) -> list[Value]:
    return [value for value in node.outputs if value.descriptor.type.is_float]
