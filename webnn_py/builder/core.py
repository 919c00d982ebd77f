"""What a builder does besides operators: inputs, constants, recording nodes, and the graph."""

from collections.abc import Mapping, Sequence
from typing import Any

from webnn_py.builder.calls import Call
from webnn_py.builder.data import Data, copy_constant, describe
from webnn_py.errors import ValidationError
from webnn_py.graph.budget import check_memory, check_node_count
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import NO_ORIGIN, Graph, Node, Origin, Value, prune
from webnn_py.operators.arguments import refuse, to_string
from webnn_py.operators.base import Operator, Slot
from webnn_py.operators.limits import Limits
from webnn_py.operators.validation import fill_slots, validate


class Described:
    """Something with a data type and a shape."""

    __slots__ = ()
    _descriptor: Descriptor

    @property
    def data_type(self) -> str:
        return self._descriptor.data_type

    @property
    def shape(self) -> tuple[int, ...]:
        return self._descriptor.shape

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._descriptor}>"


class MLOperand(Described):
    """A tensor within a graph under construction."""

    __slots__ = ("_descriptor", "_owner", "_value")

    def __init__(self, owner: object, value: Value) -> None:
        self._owner = owner
        self._value = value
        self._descriptor = value.descriptor


class BuilderCore:
    # That of the nodes to come.
    _origin = NO_ORIGIN

    def __init__(self, limits: Limits, extended: bool) -> None:
        self._limits, self._extended = limits, extended
        self._nodes: list[Node[Any]] = []
        self._input_names: dict[Value, str] = {}

    def input(self, name: str, shape: Sequence[int], data_type: str) -> MLOperand:
        """A named input of the graph."""
        with self._call("input"):
            if not to_string("name", name):
                raise ValidationError("name must not be empty")
            value = Value(describe(repr(name), shape, data_type, self._extended))
            self._input_names[self._at_boundary("input", value)] = name
            return MLOperand(self, value)

    def constant(
        self, data: Data | float, shape: Sequence[int] | None = None, data_type: str | None = None
    ) -> MLOperand:
        """A copy of an array; or raw bytes or a number, with `shape` and `data_type`."""
        with self._call("constant"):
            value = Value(*copy_constant(data, shape, data_type, self._extended))
            return MLOperand(self, self._at_boundary("constant", value))

    def _graph_to(self, outputs: Mapping[str, MLOperand]) -> Graph:
        if not isinstance(outputs, Mapping) or not outputs:
            raise refuse("outputs", "a mapping from at least one name to an operand", outputs)
        values = {}
        for name, operand in outputs.items():
            if not to_string("the name of an output", name):
                raise ValidationError("the name of an output must not be empty")
            values[name] = value = self._at_boundary(
                "output", self._value(f"output {name!r}", operand)
            )
            if self._is_source(value):
                raise ValidationError(
                    f"output {name!r} must not be an input or a constant; pass it through identity"
                )
        nodes = tuple(
            Node(n.op, n.inputs, n.outputs, n.label, index, Origin(index, *n.origin[1:]))
            for index, n in enumerate(prune(self._nodes, values.values()))
        )
        for node in nodes:
            if reason := node.op.undefined(node.input):
                with Call(node.op.name, node.label):
                    raise ValidationError(reason)
        used = {value for node in nodes for value in node.inputs}
        inputs: dict[str, Value] = {}
        for value, name in self._input_names.items():
            if value in used and inputs.setdefault(name, value) is not value:
                raise ValidationError(f"two inputs must not share the name {name!r}")
        graph = Graph(inputs, values, nodes)
        check_memory(graph, folded=False)
        return graph

    def _is_source(self, value: Value) -> bool:
        return value in self._input_names or value.data is not None

    def _at_boundary(self, role: str, value: Value) -> Value:
        self._limits.check_boundary(role, value.descriptor)
        return value

    def _call(self, name: str, label: str = "") -> Call:
        return Call(name, label)

    def _value(self, name: str, operand: object) -> Value:
        if not isinstance(operand, MLOperand):
            raise ValidationError(f"{name} must be an MLOperand, not {type(operand).__name__}")
        if operand._owner is not self:
            raise ValidationError(f"{name} belongs to another builder")
        return operand._value

    def _operand(self, slot: Slot, operand: MLOperand | None) -> Value | None:
        return None if operand is None and slot.optional else self._value(slot.name, operand)

    def _many(self, op: Operator, label: str, *operands: MLOperand | None) -> list[MLOperand]:
        """Validate a call and record its node. Operands follow the operator's table."""
        with self._call(op.name, label):
            to_string("label", label)
            inputs = tuple(map(self._operand, fill_slots(op.operands, len(operands)), operands))
            op, descriptors = validate(
                op, [value.descriptor if value else None for value in inputs], self._extended
            )
            node = Node(op, inputs, tuple(map(Value, descriptors)), label, -1, self._origin)
            self._limits.check(node)
            check_node_count(len(self._nodes) + 1)
            self._nodes.append(node)
            return [MLOperand(self, value) for value in node.outputs]

    def _one(self, op: Operator, label: str, *operands: MLOperand | None) -> MLOperand:
        return self._many(op, label, *operands)[0]

    def _by_name(self, operator: type[Operator], arguments: Mapping[str, Any]) -> list[MLOperand]:
        """`_many` on a method's arguments, which are named as the operator's options and slots."""
        options: tuple[str, ...] = operator.__match_args__
        op = operator(*[arguments[name] for name in options])
        return self._many(op, arguments["label"], *[arguments[slot.name] for slot in op.operands])
