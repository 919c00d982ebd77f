"""Values, the nodes that connect them, and whole graphs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, TypeVar

from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.interface import Interface

Op = TypeVar("Op", covariant=True)
_MAX_REMEMBERED_BYTES = 1 << 14


class InFile(NamedTuple):
    """A node or a tensor of a model's file.

    A node's path is its position. In ONNX that follows the path of the call whose function it is
    in, or the path and the attribute of the node whose subgraph it is in: (3, "then_branch", 0).
    A tensor has the path of the body that names it, which is empty for the main graph.
    """

    path: tuple[int | str, ...]
    name: str


class Origin(NamedTuple):
    """What a node was. Several nodes have one origin if together they stand for one."""

    # The position in the graph as it was built; -1 for what a rewrite adds at the graph's edges.
    place: int = -1
    in_file: InFile | None = None
    # The other nodes whose work it has taken over.
    joined: tuple["Origin", ...] = ()
    # Whether its file demands indices in range, as ONNX does, so that nothing relies on a clamp.
    indices_in_range: bool = False
    # Its results are held as themselves times 2 to this power.
    exponent: int = 0

    def joining(self, others: Iterable["Origin"]) -> "Origin":
        parts = (part[:2] for other in (self, *others) for part in (other, *other.joined))
        _, *joined = (Origin(*part) for part in dict.fromkeys(parts))
        return self._replace(joined=tuple(joined))


NO_ORIGIN = Origin()


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    """An edge of the graph. A constant has `data`, which nothing may write to."""

    descriptor: Descriptor
    data: NDArray | None = None
    # The tensor that it stands for, perhaps in another type or at another scale.
    origin: InFile | None = None
    # Of a constant that was computed from others: the node that did it. At another size those may
    # be others, so a file with free dimensions needs the node.
    made_by: "Node[Any] | None" = None


@dataclass(frozen=True, slots=True, eq=False)
class Node(Generic[Op]):
    """One use of an operator. `inputs` follow its operand table; an absent one is None."""

    op: Op
    inputs: tuple[Value | None, ...]
    outputs: tuple[Value, ...]
    label: str = ""
    # The position in its graph, which the graph sets.
    index: int = -1
    origin: Origin = NO_ORIGIN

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
    interface: Interface = field(default_factory=Interface)

    def __post_init__(self) -> None:
        """A node that has another position, or none yet, is copied."""
        nodes = (
            n if n.index == index else Node(n.op, n.inputs, n.outputs, n.label, index, n.origin)
            for index, n in enumerate(self.nodes)
        )
        object.__setattr__(self, "nodes", tuple(nodes))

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


def folded_constant(node: Node[Any], data: NDArray) -> Value:
    """The node's one result. It keeps no large operand alive."""

    def light(value: Value) -> Value:
        is_large = value.descriptor.byte_length > _MAX_REMEMBERED_BYTES
        return replace(value, data=None) if is_large else value

    (result,) = node.outputs
    made_by = Node(node.op, tuple(v and light(v) for v in node.inputs), (result,), node.label)
    return Value(result.descriptor, data, result.origin, made_by)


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
    needed: set[Value | None] = set(outputs)
    kept = []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.outputs):
            kept.append(node)
            needed.update(node.inputs)
    return tuple(reversed(kept))


def as_built(graph: Graph) -> Graph:
    """With each node's position as the place of its origin."""
    if all(node.origin.place == node.index for node in graph.nodes):
        return graph
    nodes = (replace(n, origin=n.origin._replace(place=n.index)) for n in graph.nodes)
    return replace(graph, nodes=tuple(nodes))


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
