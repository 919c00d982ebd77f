"""A whole ONNX model: its inputs with their free dimensions, and its outputs."""

from collections.abc import Mapping
from math import prod
from pathlib import Path

import numpy as np
import onnx

from webnn_py.builder import MLOperand
from webnn_py.errors import DataError, NotSupportedError, ValidationError
from webnn_py.formats.building import LabellingBuilder, Unsupported
from webnn_py.formats.onnx.reading import read_model
from webnn_py.formats.onnx.scope import Scope
from webnn_py.formats.onnx.tensors import OnnxTensor, OnnxTensors, type_name
from webnn_py.formats.onnx.translation import Translator
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import MAX_DIMENSION, MAX_RANK
from webnn_py.graph.nodes import Graph


def read_onnx(path: Path, target: Target, sizes: Mapping[str, int]) -> Graph:
    builder = LabellingBuilder(target.limits, target.extended)
    model = read_model(path)
    shapes = _input_shapes(model.graph, sizes)
    outputs = translate(
        model, Translator(model, OnnxTensors(builder, path, target.int64)), shapes, {}, path
    )
    return builder.finish(outputs)


def fed_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Older models list their initializers as inputs too."""
    initialized = {proto.name for proto in graph.initializer}
    return [info for info in graph.input if info.name not in initialized]


def _input_shapes(graph: onnx.GraphProto, sizes: Mapping[str, int]) -> dict[str, tuple[int, ...]]:
    """A free dimension without a name is called after its place, as in `image[0]`."""
    shapes: dict[str, list[str | int]] = {}
    for info in fed_inputs(graph):
        if info.type.HasField("tensor_type") and not info.type.tensor_type.HasField("shape"):
            raise NotSupportedError(f"the model does not give the rank of its input {info.name!r}")
        shapes[info.name] = [
            dim.dim_value
            if dim.HasField("dim_value") and dim.dim_value >= 0
            else dim.dim_param or f"{info.name}[{axis}]"
            for axis, dim in enumerate(info.type.tensor_type.shape.dim)
        ]
    free = list(dict.fromkeys(d for shape in shapes.values() for d in shape if isinstance(d, str)))
    faults = [f"the model has no free dimension {name!r}" for name in sizes if name not in free]
    if missing := [name for name in free if name not in sizes]:
        flags = " ".join(f"--dim {name}=N" for name in missing)
        keywords = ", ".join(f"{name!r}: N" for name in missing)
        faults.append(f"fix its free dimensions with {flags}, or dimensions={{{keywords}}}")
    elif faults:
        faults.append(f"its free dimensions are {free}")
    if faults:
        raise ValidationError("; ".join(faults))
    return {
        name: tuple(sizes[dim] if isinstance(dim, str) else dim for dim in shape)
        for name, shape in shapes.items()
    }


def translate(
    model: onnx.ModelProto,
    translator: Translator,
    shapes: Mapping[str, tuple[int, ...]],
    baked: Mapping[str, NDArray],
    name: object,
) -> dict[str, MLOperand]:
    """The outputs, by name. `baked` inputs become constants."""
    tensors, refusals = translator.tensors, translator.refusals
    opsets = {entry.domain.removeprefix("ai.onnx"): entry.version for entry in model.opset_import}
    newest = onnx.defs.onnx_opset_version()
    if not 1 <= opsets.get("", newest) <= newest:
        raise NotSupportedError(f"{name}: opset {opsets['']} is unknown; the newest is {newest}")
    scope = Scope(opsets, tensors, model.graph)
    for info in fed_inputs(model.graph):
        try:
            array = baked.get(info.name)
            scope[info.name] = (
                _input(info, shapes[info.name], tensors) if array is None else OnnxTensor.of(array)
            )
        except (Unsupported, ValidationError) as error:
            refusals.add("input", error, info.name)
            scope[info.name] = None
    outputs = {}
    try:
        names = [info.name for info in model.graph.output]
        for output, tensor in zip(
            names, translator.run(model.graph.node, names, scope), strict=True
        ):
            try:
                if tensor:
                    outputs[output] = _output(output, tensor, tensors)
            except (Unsupported, ValidationError) as error:
                refusals.add("output", error, output)
    except DataError as error:
        raise DataError(
            str(error) if str(error).startswith(str(name)) else f"{name}: {error}"
        ) from None
    refusals.raise_if_any(name)
    return outputs


def _input(info: onnx.ValueInfoProto, shape: tuple[int, ...], tensors: OnnxTensors) -> OnnxTensor:
    if not info.type.HasField("tensor_type"):
        raise Unsupported("WebNN has tensors only, and no sequences, maps or optionals")
    name = type_name(info.type.tensor_type.elem_type)
    builder, empty = tensors.builder, None
    if 0 in shape:
        if len(shape) > MAX_RANK or min(shape) < 0 or prod(filter(None, shape)) > MAX_DIMENSION:
            raise Unsupported(f"no tensor can have the shape {list(shape[:9])}")
        empty = np.zeros(shape, name)
    if empty is not None and not builder.extended:  # Such as an empty key cache: nothing to feed.
        return OnnxTensor.of(empty)
    data_type = tensors.webnn_type(name)
    operand = builder.input(info.name, shape, name if _keeps_bool(name, builder) else data_type)
    builder.label = info.name
    return OnnxTensor(
        name, shape, empty, builder.converted(operand, data_type), frozenset([info.name])
    )


def _output(name: str, tensor: OnnxTensor, tensors: OnnxTensors) -> MLOperand:
    builder, operand = tensors.builder, tensors.operand(tensor)
    if _keeps_bool(tensor.type_name, builder):
        return builder.cast(operand, "bool", label=name)
    return builder.as_output(operand, name)


def _keeps_bool(onnx_type: str, builder: LabellingBuilder) -> bool:
    """Inside a graph bool is always uint8; at its edges it stays bool where that type exists."""
    return onnx_type == "bool" and builder.extended
