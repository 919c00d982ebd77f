"""Writes small TFLite models, and runs them with LiteRT's reference kernels and with webnn_py."""

from dataclasses import dataclass

import numpy as np
import pytest

from webnn_py import load, ml

schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
litert = pytest.importorskip("ai_edge_litert.interpreter")
flatbuffers = pytest.importorskip("flatbuffers")


@dataclass
class Tensor:
    """A constant if it has `data`. `scale` and `zero_point` are numbers, or lists along `axis`."""

    shape: tuple = ()
    type: str = "float32"
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    data: object = None
    signature: tuple | None = None
    is_variable: bool = False


def constant(data, type=None, **quantization):
    data = np.asarray(data)
    type = type or {"int64": "int32", "float64": "float32"}.get(data.dtype.name, data.dtype.name)
    return Tensor(data.shape, type, data=data, **quantization)


def operator(name, inputs, outputs, options=None, **fields):
    """`options` names a table of the schema, as "Conv2D" does Conv2DOptions, or is a custom
    operator's bytes. None is no input."""
    return name, inputs, outputs, options, fields


def _bytes(tensor):
    if tensor.type == "int4":
        nibbles = np.append(tensor.data, [0] * (tensor.data.size % 2)).astype(np.uint8) & 15
        return nibbles[0::2] | nibbles[1::2] << 4
    return np.frombuffer(tensor.data.astype(tensor.type).tobytes(), np.uint8)


def _table(kind, **fields):
    table = getattr(schema, f"{kind}T")()
    assert set(fields) <= set(vars(table))
    vars(table).update(fields)
    return table


def _tensor(name, tensor, buffers):
    kind = getattr(schema.TensorType, tensor.type.upper())
    table = _table("Tensor", name=name, type=kind, shape=list(tensor.shape))
    table.shapeSignature, table.isVariable = tensor.signature, tensor.is_variable
    if tensor.data is not None:
        table.buffer = len(buffers)
        buffers.append(_table("Buffer", data=_bytes(tensor)))
    if tensor.scale is not None:
        scale = np.atleast_1d(np.float32(tensor.scale))
        table.quantization = _table(
            "QuantizationParameters",
            scale=scale,
            zeroPoint=np.zeros(scale.shape, np.int64) + tensor.zero_point,
            quantizedDimension=tensor.axis,
        )
    return table


def _code(name):
    code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    table = _table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127))
    table.version = 2 if name == "BROADCAST_TO" else 1  # LiteRT has no first version of it.
    table.customCode = name if code == schema.BuiltinOperator.CUSTOM else None
    return table


def _pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def write_model(path, tensors, operators, inputs, outputs, appended=False, edit=None):
    """`tensors` maps names to `Tensor`s, and the rest refers to them by name.

    `appended` stores the buffers after the flatbuffer; `edit` may change the schema's `ModelT`.
    """
    place = {name: index for index, name in enumerate(tensors)} | {None: -1}
    buffers = [schema.BufferT()]
    graph = _table(
        "SubGraph",
        tensors=[_tensor(name, tensor, buffers) for name, tensor in tensors.items()],
        inputs=[place[name] for name in inputs],
        outputs=[place[name] for name in outputs],
        operators=[],
    )
    for index, (_, reads, writes, options, fields) in enumerate(operators):
        table = _table("Operator", opcodeIndex=index)
        table.inputs, table.outputs = [place[n] for n in reads], [place[n] for n in writes]
        if isinstance(options, bytes):
            table.customOptions = list(options)
        elif options:
            table.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            table.builtinOptions = _table(f"{options}Options", **fields)
        graph.operators.append(table)
    codes = [_code(name) for name, *_ in operators]
    model = _table("Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers)
    tail = b""
    if appended:
        for buffer in buffers[1:]:
            data = buffer.data.tobytes()
            buffer.data, buffer.offset, buffer.size = None, 4096 + len(tail), len(data)
            tail += data + bytes(-len(data) % 16)
    if edit:
        edit(model)
    head = _pack(model)
    assert not tail or len(head) <= 4096
    path.write_bytes(head.ljust(4096, b"\0") + tail if tail else head)
    return path


def interpreter(path):
    result = litert.Interpreter(
        model_content=path.read_bytes(),
        experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF,
    )
    result.allocate_tensors()
    return result


def run_litert(path, feeds):
    model = interpreter(path)
    for details in model.get_input_details():
        model.set_tensor(details["index"], feeds[details["name"]])
    model.invoke()
    return {d["name"]: model.get_tensor(d["index"]) for d in model.get_output_details()}


def run_webnn(path, feeds, device="cpu", extended=False, dimensions=None):
    """Feeds are converted to the types that stand for theirs."""
    context = ml.create_context(device_type=device, extended=extended)
    graph = load(path, context, dimensions)
    return context.compute(
        graph, {n: feeds[n].astype(d.data_type) for n, d in graph.inputs.items()}
    )
