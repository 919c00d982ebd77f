"""Whether the user's node can stay: it can if, on other operands and perhaps in other types, our
reader makes of it just the nodes that the adapted graph has."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import onnx

from webnn_py.errors import WebNNError
from webnn_py.formats.onnx.bodies import schema_of
from webnn_py.formats.onnx.editing.opsets import takes_types
from webnn_py.formats.onnx.editing.tracing import ANY_TARGET, Trace, reads
from webnn_py.formats.onnx.reading import messages_in, read_tensor
from webnn_py.formats.onnx.scope import Scope
from webnn_py.formats.onnx.tensors import OnnxBuilder, OnnxTensor, element_type
from webnn_py.formats.onnx.translation import Translator, Visit
from webnn_py.graph.nodes import Node, Value

Nodes: TypeAlias = Sequence[Node[Any]]
_HALVING = "float32", "float16"


@dataclass(eq=False)
class KeptNode:
    visit: Visit
    proto: onnx.NodeProto
    # The value of the adapted graph for each name that it reads as an operand.
    operands: dict[str, Value]
    # The type for each name that it reads.
    types: dict[str, str]
    # The values that it gives, by the place of each among its outputs.
    results: dict[int, Value]


@dataclass
class _Match:
    """Of some nodes with some of the adapted graph, which have the same operators and shapes."""

    nodes: dict[Node[Any], Node[Any]]
    values: dict[Value, Value]

    @property
    def retypings(self) -> set[tuple[str, str]]:
        pairs = ((a.descriptor.data_type, b.descriptor.data_type) for a, b in self.values.items())
        return {(old, new) for old, new in pairs if old != new}

    def is_exact(self, operands: Mapping[Value | None, Value]) -> bool:
        """Whether they compute the same, if those values are given."""
        made = {value for node in self.nodes for value in node.outputs}
        return all(old.op == new.op for old, new in self.nodes.items()) and all(
            old.descriptor == new.descriptor
            and (old in made or operands.get(old) is new or is_same_constant(old, new))
            for old, new in self.values.items()
        )


def is_same_constant(a: Value, b: Value) -> bool:
    if a.data is None or b.data is None:
        return False
    return a.data is b.data or np.array_equal(a.data, b.data, equal_nan=a.descriptor.type.is_float)


def kept_node(
    model: onnx.ModelProto, trace: Trace, visit: Visit, old: Nodes, new: Nodes
) -> KeptNode | None:
    """`old` and `new` are the nodes that come from it, in the trace and in the adapted graph."""
    made = {value: node for node in old for value in node.outputs}
    named = zip(visit.proto.output, visit.results, strict=False)
    outputs = (trace.value(tensor) if name and tensor else None for name, tensor in named)
    given = {place: value for place, value in enumerate(outputs) if value and value in made}
    results = {i: found for i, v in given.items() if (found := _result(v, made[v], new, given))}
    if not results or not (match := _match(old, new, {given[i]: results[i] for i in results})):
        return None
    tensors = reads(visit)
    values = {name: trace.value(tensor) for name, tensor in tensors.items()}
    operands = {name: match.values[v] for name, v in values.items() if v and v in match.values}
    kept = KeptNode(visit, visit.proto, operands, _types(visit, tensors, operands), results)
    if match.is_exact({values[name]: value for name, value in operands.items()}):
        return kept
    if any(f.name == visit.proto.op_type for f in model.functions):
        return None  # Its body is edited instead.
    if not _may_retype_bodies(visit.proto, match):
        return None
    kept.proto = _edited_node(kept, match, trace)
    if not takes_types(kept.proto, [kept.types.get(n) for n in kept.proto.input], visit.scope):
        return None
    return kept if _reads_as(model, trace, kept, new) else None


def _result(old: Value, maker: Node[Any], new: Nodes, all_old: Mapping[int, Value]) -> Value | None:
    """If casts or an addend follow the node, its own result has no origin."""
    alike = [
        value
        for node in new
        if node.op.name == maker.op.name
        for value in node.outputs
        if value.descriptor.shape == old.descriptor.shape
    ]
    named = (value for value in alike if value.origin == old.origin)
    nameless = (value for value in reversed(alike) if not value.origin and len(all_old) == 1)
    return next(named, None) or next(nameless, None)


def _match(old: Nodes, new: Nodes, results: Mapping[Value, Value]) -> _Match | None:
    match, makers = _Match({}, dict(results)), {v: node for node in new for v in node.outputs}
    for node in reversed(old):
        twins = {makers.get(match.values[v]) for v in node.outputs if v in match.values}
        if not twins:
            continue
        twin = twins.pop()
        if twins or not twin or twin.op.name != node.op.name or _form(twin) != _form(node):
            return None
        match.nodes[node] = twin
        for a, b in zip((*node.inputs, *node.outputs), (*twin.inputs, *twin.outputs), strict=True):
            first = match.values.setdefault(a, b) if a and b else None
            if first and b and first is not b and not is_same_constant(first, b):
                return None
    return match


def _form(node: Node[Any]) -> list[tuple[int, ...] | None]:
    return [v.descriptor.shape if v else None for v in (*node.inputs, None, *node.outputs)]


def held_type(tensor: OnnxTensor, value: Value) -> str:
    """The type in the file of a value that stands for the tensor."""
    data_type = value.descriptor.data_type
    return "bool" if (tensor.type_name, data_type) == ("bool", "uint8") else data_type


def _types(
    visit: Visit, tensors: Mapping[str, OnnxTensor], operands: Mapping[str, Value]
) -> dict[str, str]:
    """What is no operand of ours, such as a bound of Clip, follows those that it must be like."""
    types = {name: tensor.type_name for name, tensor in tensors.items()}
    new = {name: held_type(tensors[name], value) for name, value in operands.items()}
    kinds = {name: own for name, own in types.items() if "float" in own}
    if (schema := schema_of(visit.proto, visit.scope)) and visit.proto.op_type != "Pow":
        slots = [slot.type_str for slot in schema.inputs]
        slots += slots[-1:] * len(visit.proto.input)
        named = zip(visit.proto.input, slots, strict=False)
        kinds |= {name: f"{slot} {types[name]}" for name, slot in named if name}
    by_kind = {kinds[name]: own for name, own in new.items() if name in kinds}
    return {name: by_kind.get(kinds.get(name, ""), own) for name, own in types.items()} | new


def _may_retype_bodies(proto: onnx.NodeProto, match: _Match) -> bool:
    """Our reader does not mind the types that a body declares, or those of a Resize's scales."""
    if not match.retypings or not any(attribute.HasField("g") for attribute in proto.attribute):
        return True
    has_resize = any(getattr(part, "op_type", "") == "Resize" for part in messages_in(proto))
    return match.retypings == {_HALVING} and not has_resize


def _edited_node(kept: KeptNode, match: _Match, trace: Trace) -> onnx.NodeProto:
    proto = copy.deepcopy(kept.visit.proto)
    for old, new in match.nodes.items():
        if getattr(old.op, "epsilon", None) != getattr(new.op, "epsilon", None):
            proto = with_attribute(proto, "epsilon", float(new.op.epsilon))
    if proto.op_type == "Cast" and (tensor := kept.visit.results[0]):
        proto = with_attribute(proto, "to", element_type(held_type(tensor, kept.results[0])))
    if _HALVING in match.retypings:
        for attribute in proto.attribute:
            _halve_body(attribute.g, trace)
    return proto


def with_attribute(proto: onnx.NodeProto, name: str, value: float) -> onnx.NodeProto:
    proto = copy.deepcopy(proto)
    attribute = next((a for a in proto.attribute if a.name == name), None) or proto.attribute.add()
    attribute.MergeFrom(onnx.helper.make_attribute(name, value))
    return proto


def _halve_body(body: onnx.GraphProto, trace: Trace) -> None:
    wide, half = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16
    for part in list(messages_in(body)):
        if isinstance(part, onnx.TypeProto.Tensor) and part.elem_type == wide:
            part.elem_type = half
        elif isinstance(part, onnx.AttributeProto) and (part.name, part.i) == ("to", wide):
            part.i = half
        elif isinstance(part, onnx.TensorProto) and part.data_type == wide:
            with np.errstate(over="ignore"):
                x = read_tensor(part, trace.path).astype(np.float16)
            part.CopyFrom(onnx.numpy_helper.from_array(x, part.name))


def _reads_as(model: onnx.ModelProto, trace: Trace, kept: KeptNode, new: Nodes) -> bool:
    builder = OnnxBuilder(ANY_TARGET, trace.path)
    scope, operands = Scope(kept.visit.scope.opsets, trace.path), dict[Value | None, Value]()
    try:
        for name, tensor in reads(kept.visit).items():
            value, own = kept.operands.get(name), kept.types[name]
            known = value.data if value else tensor.array
            if known is not None:
                with np.errstate(over="ignore"):
                    scope[name] = OnnxTensor.of(known.astype(own, copy=False))
            else:
                x = builder.input(name, tensor.shape, builder.carrier(own))
                scope[name] = replace(tensor, type_name=own, operand=x, origin=None)
                operands |= {builder.value(x): value} if value else {}
        names = [kept.proto.output[place] for place in kept.results]
        tensors = Translator(model, builder).run([kept.proto], names, scope)
        outputs = {str(i): x.operand for i, x in enumerate(tensors) if x and x.operand}
        if len(outputs) < len(names):
            return False
        graph = builder.finish(outputs)
    except WebNNError:
        return False
    results = dict(zip(graph.outputs.values(), kept.results.values(), strict=True))
    match = _match(graph.nodes, new, results)
    return bool(match and match.is_exact(operands))
