"""A whole ONNX model: its inputs with their free dimensions, and its outputs."""

import json
from collections.abc import Mapping
from math import prod
from pathlib import Path

import numpy as np
import onnx

from webnn_py.errors import DataError, NotSupportedError, ValidationError
from webnn_py.formats.onnx.reading import OUTPUT_NAMES_KEY, read_model
from webnn_py.formats.onnx.scope import Scope
from webnn_py.formats.onnx.tensors import OnnxBuilder, OnnxTensor, type_name
from webnn_py.formats.onnx.translation import Translator
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import MAX_DIMENSION, MAX_RANK
from webnn_py.graph.nodes import Graph
from webnn_py.transforms.composer import Unsupported


def read_onnx(path: Path, target: Target, sizes: Mapping[str, int]) -> Graph:
    model = read_model(path)
    return translate(model, OnnxBuilder(target, path), _input_shapes(model.graph, sizes), {}, path)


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
    builder: OnnxBuilder,
    shapes: Mapping[str, tuple[int, ...]],
    baked: Mapping[str, NDArray],
    name: object,
) -> Graph:
    """`baked` inputs become constants."""
    opsets = {entry.domain.removeprefix("ai.onnx"): entry.version for entry in model.opset_import}
    newest = onnx.defs.onnx_opset_version()
    if not 1 <= opsets.get("", newest) <= newest:
        raise NotSupportedError(f"{name}: opset {opsets['']} is unknown; the newest is {newest}")
    scope = Scope(opsets, builder.path, model.graph)
    for info in fed_inputs(model.graph):
        scope[info.name] = OnnxTensor.of(baked[info.name]) if info.name in baked else None
        if info.name not in baked:
            with builder.refusing("input", info.name):
                scope[info.name] = _input(info, shapes[info.name], builder)
    try:
        names = [info.name for info in model.graph.output]
        results = Translator(model, builder).run(model.graph.node, names, scope)
        for output, tensor in zip(_own_names(model, names), results, strict=True):
            if tensor:
                with builder.refusing("output", output):
                    builder.add_output(output, builder.operand(tensor), tensor.type_name)
    except DataError as error:
        raise DataError(
            str(error) if str(error).startswith(str(name)) else f"{name}: {error}"
        ) from None
    return builder.finish_model(name)


def _own_names(model: onnx.ModelProto, outputs: list[str]) -> list[str]:
    text = next(
        (entry.value for entry in model.metadata_props if entry.key == OUTPUT_NAMES_KEY), ""
    )
    try:
        changed = dict(json.loads(text or "{}"))
    except (ValueError, TypeError, RecursionError):
        raise DataError(f"its metadata {OUTPUT_NAMES_KEY} is not a JSON object") from None
    return [str(changed.get(name, name)) for name in outputs]


def _input(info: onnx.ValueInfoProto, shape: tuple[int, ...], builder: OnnxBuilder) -> OnnxTensor:
    if not info.type.HasField("tensor_type"):
        raise Unsupported("WebNN has tensors only, and no sequences, maps or optionals")
    name = type_name(info.type.tensor_type.elem_type)
    empty = None
    if 0 in shape:
        if len(shape) > MAX_RANK or min(shape) < 0 or prod(filter(None, shape)) > MAX_DIMENSION:
            raise Unsupported(f"no tensor can have the shape {list(shape[:9])}")
        empty = np.zeros(shape, name)
    if empty is not None and not builder.extended:  # Such as an empty key cache: nothing to feed.
        return OnnxTensor.of(empty)
    operand = builder.add_input(info.name, shape, name)
    return OnnxTensor(name, shape, empty, operand, frozenset([info.name]))
