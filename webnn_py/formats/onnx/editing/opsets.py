"""One opset for the user's nodes and ours: the model's own, unless an edit needs a later one."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import onnx
import onnx_ir as ir
from onnx_ir.passes.common import InlinePass

from webnn_py.errors import NotSupportedError, printable
from webnn_py.formats.onnx.editing.drafting import OURS, RANK, RETYPED, GraphDraft, adopted, type_of
from webnn_py.formats.onnx.scope import Scope
from webnn_py.formats.onnx.tensors import element_type
from webnn_py.formats.onnx.writer import OPSET

# Operators broadcast from here on.
_OLDEST = 7
# Before it, these take all the later axes together.
_ONE_AXIS, _SOFTMAXES = 13, ("Softmax", "LogSoftmax", "Hardmax")
_Option = onnx.defs.OpSchema.FormalParameterOption


def _schema(op_type: str, opset: int) -> Any:
    with suppress(onnx.defs.SchemaError):
        return onnx.defs.get_schema(op_type, opset)
    return None


def _types(values: Sequence[ir.Value | None]) -> list[str | None]:
    return [type_of(x) if x else None for x in values]


def _allows(schema: Any, types: Sequence[str | None]) -> bool:
    slots, chosen = list(schema.inputs), dict[str, str]()
    slots += slots[-1:] * len(types)
    for slot, own in zip(slots, types, strict=False):
        if own and slot.is_homogeneous and chosen.setdefault(slot.type_str, own) != own:
            return False
        name = onnx.TensorProto.DataType.Name(element_type(own)).lower() if own else ""
        if name and f"tensor({name})" not in slot.types:
            return False
    return True


def takes_types(proto: onnx.NodeProto, types: Sequence[str | None], scope: Scope) -> bool:
    """Whether the node does, at its own opset or at a later one. Only ONNX's own are known."""
    own = scope.opsets.get("", OPSET)
    schemas = (_schema(proto.op_type, opset) for opset in (own, max(own, OPSET)))
    return bool(proto.domain) or any(not one or _allows(one, types) for one in schemas)


def settle_opset(model: ir.Model, draft: GraphDraft) -> str:
    """Gives the operator that made it raise the opset, if one did."""
    old = model.opset_imports.get("", OPSET)
    edited = [node for node in model.graph.all_nodes() if OURS in node.meta or RETYPED in node.meta]
    needs = {_least_opset(node, old, draft): node.op_type for node in edited if not node.domain}
    new = max(needs, default=old)
    if new > old:
        InlinePass()(model)  # A function must have the model's opset.
        for node in list(model.graph.all_nodes()):
            if not node.domain and OURS not in node.meta:
                _upgrade(node, old, new)
    model.opset_imports[""] = new
    for node in (node for node in edited if OURS in node.meta):
        inputs, attributes = _at_opset(node, _schema(node.op_type, new), draft)
        node.resize_inputs(len(inputs))
        node.attributes.clear()
        node.attributes.update({a.name: a for a in ir.convenience.convert_attributes(attributes)})
    return needs[new] if new > old else ""


def _least_opset(node: ir.Node, old: int, draft: GraphDraft) -> int:
    for opset in range(max(old, _OLDEST), OPSET):
        schema = _schema(node.op_type, opset)
        if OURS in node.meta:
            if schema and _fits(node, schema, draft):
                return opset
        elif not schema or _allows(schema, _types(node.inputs)):
            return opset
    return max(old, OPSET)


def _at_opset(
    node: ir.Node, schema: Any, draft: GraphDraft
) -> tuple[Sequence[ir.Value | None], Mapping[str, Any]]:
    """The inputs and attributes of a node of ours, as that version of its operator has them."""
    inputs, attributes = list(node.inputs), dict[str, Any](node.attributes)
    for name in {"axes", "split"} & schema.attributes.keys():
        if len(inputs) == 2 and inputs[1] in draft.constants and inputs[1]:
            attributes[name], inputs = draft.constants[inputs[1]].tolist(), inputs[:1]
    is_dense = "dilations" in attributes and set(attributes["dilations"].value) == {1}
    if is_dense and "dilations" not in schema.attributes:
        del attributes["dilations"]
    return inputs, attributes


def _fits(node: ir.Node, schema: Any, draft: GraphDraft) -> bool:
    inputs, attributes = _at_opset(node, schema, draft)
    if node.op_type in _SOFTMAXES and schema.since_version < _ONE_AXIS:
        return _is_on_last_axis(node)
    slots = zip(schema.inputs, inputs, strict=False)
    return (
        schema.min_input <= len(inputs) <= schema.max_input
        and all(x or slot.option == _Option.Optional for slot, x in slots)
        and attributes.keys() <= schema.attributes.keys()
        and _allows(schema, _types(inputs))
    )


def _is_on_last_axis(node: ir.Node) -> bool:
    return node.attributes.get_int("axis", 1) in (-1, node.outputs[0].meta.get(RANK, 0) - 1)


def _outline(schema: Any) -> Any:
    defaults = {name: a.default_value.SerializeToString() for name, a in schema.attributes.items()}
    return defaults, len(schema.inputs)


def _upgrade(node: ir.Node, old: int, new: int) -> None:
    """ONNX's converter gets one node at a time, since it keeps little else of a model."""
    before, after = (_schema(node.op_type, opset) for opset in (old, new))
    if not before or node.op_type in ("Cast", "Constant") or _outline(before) == _outline(after):
        return
    if node.op_type in _SOFTMAXES and _is_on_last_axis(node):
        node.attributes.add(ir.AttrInt64("axis", -1))
        return
    if node.op_type == "Split" and len(node.inputs) == 1 and "split" not in node.attributes:
        if "num_outputs" in after.attributes:
            node.attributes.add(ir.AttrInt64("num_outputs", len(node.outputs)))
        return
    proto = ir.serde.serialize_node(node)
    given = {f"x{place}": x for place, x in enumerate(node.inputs) if x}
    proto.input[:] = [f"x{place}" if x else "" for place, x in enumerate(node.inputs)]
    converted = _converted(proto, given, old, new)
    nodes = adopted(converted, given)
    made = {value.name: value for one in nodes for value in one.outputs}
    results = [made[value.name] for value in node.outputs]
    for one in nodes:
        one.name = node.name if one.op_type == node.op_type else f"{node.name}/{one.op_type}"
        for value in (value for value in one.outputs if value not in results):
            value.name = f"{one.name}_output"
    for value, result in zip(node.outputs, results, strict=True):
        result.meta.update(value.meta)
    assert node.graph is not None
    ir.convenience.replace_nodes_and_values(node.graph, node, [node], nodes, node.outputs, results)


def _converted(
    proto: onnx.NodeProto, given: Mapping[str, ir.Value], old: int, new: int
) -> list[onnx.NodeProto]:
    inputs = [
        onnx.helper.make_tensor_value_info(
            name,
            x.dtype or onnx.TensorProto.FLOAT,
            [None] * x.meta[RANK] if RANK in x.meta else None,
        )
        for name, x in given.items()
    ]
    outputs = [onnx.ValueInfoProto(name=name) for name in proto.output if name]
    graph = onnx.helper.make_graph([proto], "node", inputs, outputs)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", old)])
    try:
        graph = onnx.version_converter.convert_version(model, new).graph
    except Exception as error:  # Its adapters raise types of their own.
        cause = f"its {proto.op_type} [{proto.name}] cannot be converted: {error}"
        raise NotSupportedError(printable(f"an edit needs opset {new}, but {cause}")) from None
    constants = (
        onnx.helper.make_node("Constant", [], [x.name], value=x) for x in graph.initializer
    )
    return [*constants, *graph.node]
