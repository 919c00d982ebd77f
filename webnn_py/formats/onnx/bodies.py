"""Function bodies: ONNX's own definitions of operators, and calls bound into them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import onnx

from webnn_py.decompositions.composer import Unsupported
from webnn_py.formats.onnx.scope import Scope
from webnn_py.formats.onnx.tensors import OnnxTensor


def schema_of(proto: onnx.NodeProto, scope: Scope) -> Any:
    with suppress(onnx.defs.SchemaError, KeyError, TypeError):
        return onnx.defs.get_schema(proto.op_type, scope.opsets[proto.domain], proto.domain)
    return None


def has_standard_body(proto: onnx.NodeProto, scope: Scope) -> bool:
    schema = schema_of(proto, scope)
    return bool(schema and (schema.has_function or schema.has_context_dependent_function))


def standard_body(
    proto: onnx.NodeProto, inputs: Sequence[OnnxTensor | None], scope: Scope
) -> onnx.FunctionProto:
    """The operator in terms of simpler ones, for the opset nearest the model's."""
    schema, opset = schema_of(proto, scope), scope.opsets[proto.domain]
    if unknown := [a.name for a in proto.attribute if a.name not in schema.attributes]:
        raise Unsupported(f"webnn_py has not written its attribute {', '.join(unknown)}")
    versions = schema.function_opset_versions or schema.context_dependent_function_opset_versions
    version = max((v for v in versions if v <= opset), default=min(versions))
    if schema.function_opset_versions:
        raw = schema.get_function_with_opset_version(version)
    else:
        types = [(x.type_proto() if x else onnx.TypeProto()).SerializeToString() for x in inputs]
        call = proto.SerializeToString()
        try:
            raw = schema.get_context_dependent_function_with_opset_version(version, call, types)
        except (RuntimeError, onnx.shape_inference.InferenceError) as error:
            raise Unsupported(f"malformed: {error}") from None
    body: onnx.FunctionProto = onnx.FunctionProto.FromString(raw)
    if not body.node:
        raise Unsupported("ONNX gives no body for it with these attributes and types")
    body.attribute_proto.extend(
        a.default_value for a in schema.attributes.values() if a.default_value.type
    )
    return body


def bound_node(proto: onnx.NodeProto, scope: Scope) -> onnx.NodeProto:
    """The node with a function call's attributes and absent inputs filled in."""
    is_plain = len(scope.absent) == 1 and proto.domain != "ai.onnx"
    if is_plain and not any(attribute.ref_attr_name for attribute in proto.attribute):
        return proto
    bound = onnx.NodeProto(
        op_type=proto.op_type,
        domain="" if proto.domain == "ai.onnx" else proto.domain,
        overload=proto.overload,
        name=proto.name,
        input=["" if name in scope.absent else name for name in proto.input],
        output=proto.output,
    )
    for attribute in proto.attribute:
        reference = attribute.ref_attr_name
        if source := (scope.attributes.get(reference) if reference else attribute):
            bound.attribute.append(source)
            bound.attribute[-1].name = attribute.name
    return bound
