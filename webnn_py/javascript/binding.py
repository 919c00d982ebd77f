"""The Python side of `navigator.ml`: objects by handle, and the calls that scripts make on them."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from webnn_py.api import MLContext, MLGraph, MLGraphBuilder, MLOperand, MLTensor, ml
from webnn_py.api.context import device_of
from webnn_py.api.graph import source_of
from webnn_py.builder.calls import Call
from webnn_py.builder.signatures import signature_of
from webnn_py.errors import (
    InvalidStateError,
    NotSupportedError,
    OperationError,
    ValidationError,
    WebNNError,
)
from webnn_py.graph.data_types import NDArray, to_bytes
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph
from webnn_py.javascript.declarations import declarations
from webnn_py.javascript.worker import Stopped
from webnn_py.operators.arguments import to_choice

_BYTES_AN_OBJECT = 1024
_DOM_EXCEPTIONS = (InvalidStateError, NotSupportedError, OperationError)
_ELEMENTS = {
    "ArrayBuffer": "uint8",
    "BigInt64Array": "int64",
    "BigUint64Array": "uint64",
    "Float16Array": "float16",
    "Float32Array": "float32",
    "Int8Array": "int8",
    "Int32Array": "int32",
    "Uint8Array": "uint8",
    "Uint32Array": "uint32",
}


def _elements(kind: str, data: Any, data_type: str) -> NDArray:
    """A buffer's bytes as the elements of its view. float16 may come as Uint16Array."""
    if (kind, data_type) == ("Uint16Array", "float16"):
        kind = "Float16Array"
    if kind not in _ELEMENTS:
        raise ValidationError(f"the data of a {data_type} tensor must not be a {kind}")
    dtype = np.dtype(_ELEMENTS[kind])
    return np.frombuffer(data, dtype, len(data) // dtype.itemsize)


def _tensor_elements(kind: str, data: Any, tensor: MLTensor) -> NDArray:
    """WPT reads and writes int32 tensors through a Uint32Array, and onnxruntime-web reads any
    tensor through an Int8Array. Chromium allows both."""
    is_bytes = kind == "Int8Array" or (kind, tensor.data_type) == ("Uint32Array", "int32")
    return _elements("Uint8Array" if is_bytes else kind, data, tensor.data_type)


def _byte_length(tensor: MLTensor) -> int:
    return Descriptor(tensor.data_type, tensor.shape).byte_length


def answer_of(call: Callable[..., Any], arguments: list[Any], data: bytes) -> tuple[Any, Any]:
    """The name of an error and its message, or None and the result; and then the bytes."""
    try:
        result = call(*arguments, data=data)
    except Stopped:
        raise
    except WebNNError as error:
        # The rest are TypeErrors, as a file that cannot be had is on the web.
        kind = next((kind for kind in _DOM_EXCEPTIONS if isinstance(error, kind)), TypeError)
        return [kind.__name__, str(error)], b""
    value, raw = result if isinstance(result, tuple) else (result, b"")
    return [None, value], raw


class Binding:
    """`calls` take a script's arguments and `data`, and give a result, or that and its bytes.

    With a `context`, every context is on its device, whatever `deviceType` asks for.
    """

    def __init__(
        self,
        context: MLContext | None,
        on_build: Callable[[MLContext, MLGraph], None] | None = None,
    ) -> None:
        self._model, self._on_build = context, on_build or self._keep
        self._contexts: dict[int, MLContext] = {}
        self._objects: dict[int, Any] = {}
        self._sizes: dict[int, int] = {}
        self._handles = count(1)
        # What the script's builders, graphs and tensors hold here, outside the worker.
        self.bytes_held = 0
        self.last_graph: Graph | None = None
        self.graphs_built = 0
        self.calls: dict[str, Callable[..., Any]] = {
            "declarations": lambda data: declarations(),
            "createContext": self._create_context,
            "limits": lambda context, data: self._objects[context].op_support_limits(),
            "createTensor": self._create_tensor,
            "createConstantTensor": self._create_constant_tensor,
            "writeTensor": self._write_tensor,
            "readTensor": self._read_tensor,
            "dispatch": self._dispatch,
            "createBuilder": self._create_builder,
            "input": self._input,
            "constant": self._constant,
            "scalar": self._scalar,
            "constantFromTensor": self._constant_from_tensor,
            "operator": self._operator,
            "build": self._build,
            "destroy": self._destroy,
            "release": self._release,
        }

    def _hold(self, thing: object, size: int = 0) -> int:
        handle = next(self._handles)
        self._objects[handle] = thing
        self._charge(handle, _BYTES_AN_OBJECT + size)
        return handle

    def _charge(self, handle: int, size: int) -> None:
        self._sizes[handle] = self._sizes.get(handle, 0) + size
        self.bytes_held += size

    def _refund(self, handle: int) -> int:
        size = self._sizes.pop(handle, 0)
        self.bytes_held -= size
        return size

    def _release(self, handles: list[int], data: bytes) -> None:
        for handle in handles:
            self._refund(handle)
            del self._objects[handle]
            self._contexts.pop(handle, None)

    def _destroy(self, handle: int, data: bytes) -> object:
        thing = self._objects[handle]
        thing.destroy()
        self._refund(handle)
        return thing.lost.message if isinstance(thing, MLContext) and thing.lost else None

    def _create_context(
        self, kind: str | None, preference: Any, accelerated: bool, data: bytes
    ) -> list[Any]:
        with Call("createContext"):
            if kind is not None:
                to_choice("deviceType", kind, ("cpu", "gpu", "npu"))
        context = ml.create_context(
            device_type="cpu" if self._model else kind,
            power_preference=preference,
            accelerated=accelerated,
        )
        context = MLContext(device_of(self._model)) if self._model else context
        return [self._hold(context), context.accelerated]

    def _described(self, thing: MLOperand | MLTensor, size: int = 0) -> list[Any]:
        return [self._hold(thing, size), thing.data_type, thing.shape]

    def _create_tensor(
        self, context: int, shape: Any, data_type: str, readable: bool, writable: bool, data: bytes
    ) -> list[Any]:
        create = self._objects[context].create_tensor
        tensor = create(shape, data_type, readable=readable, writable=writable)
        return self._described(tensor, _byte_length(tensor))

    def _create_constant_tensor(
        self, context: int, shape: Any, data_type: str, kind: str, data: bytes
    ) -> list[Any]:
        create = self._objects[context].create_constant_tensor
        tensor = create(_elements(kind, data, data_type), shape=shape, data_type=data_type)
        return self._described(tensor, len(data))

    def _write_tensor(self, context: int, handle: int, kind: str, data: bytes) -> None:
        tensor = self._objects[handle]
        self._objects[context].write_tensor(tensor, _tensor_elements(kind, data, tensor))

    def _read_tensor(
        self, context: int, handle: int, kind: str | None, length: int, data: bytes
    ) -> tuple[None, Any]:
        read, tensor = self._objects[context].read_tensor, self._objects[handle]
        if kind is None:
            return None, to_bytes(read(tensor), tensor.data_type).data
        target = bytearray(min(length, _byte_length(tensor)))  # WPT gives larger ones.
        read(tensor, _tensor_elements(kind, target, tensor))
        return None, target

    def _named(self, pairs: list[tuple[str, int]]) -> dict[str, Any]:
        return {name: self._objects[handle] for name, handle in pairs}

    def _dispatch(self, context: int, graph: int, inputs: Any, outputs: Any, data: bytes) -> None:
        dispatch = self._objects[context].dispatch
        dispatch(self._objects[graph], self._named(inputs), self._named(outputs))

    def _input(self, builder: int, name: str, shape: Any, data_type: str, data: bytes) -> list[Any]:
        self._charge(builder, _BYTES_AN_OBJECT)
        return self._described(self._objects[builder].input(name, shape, data_type))

    def _constant(self, builder: int, shape: Any, data_type: str, kind: str, data: bytes) -> Any:
        operand = self._objects[builder].constant(
            _elements(kind, data, data_type), shape, data_type
        )
        self._charge(builder, len(data))
        return self._described(operand)

    def _scalar(self, builder: int, data_type: str, number: float, data: bytes) -> list[Any]:
        return self._described(self._objects[builder].constant(number, data_type=data_type))

    def _constant_from_tensor(self, builder: int, tensor: int, data: bytes) -> list[Any]:
        return self._described(self._objects[builder].constant(self._objects[tensor]))

    def _operator(self, builder: int, name: str, pairs: Any, data: bytes) -> list[Any]:
        signature, values, held = signature_of(name), dict(pairs), self._objects
        for key in signature.operands & values.keys():
            given = values[key]
            values[key] = [held[x] for x in given] if isinstance(given, list) else held[given]
        self._charge(builder, _BYTES_AN_OBJECT)
        return list(map(self._described, signature.call(held[builder], values)))

    def _create_builder(self, context: int, data: bytes) -> int:
        handle = self._hold(MLGraphBuilder(self._objects[context]))
        self._contexts[handle] = self._objects[context]
        return handle

    def _build(self, builder: int, outputs: Any, data: bytes) -> list[Any]:
        graph = self._objects[builder].build(self._named(outputs))
        self._on_build(self._contexts[builder], graph)
        return [self._hold(graph, self._refund(builder)), graph.devices]

    def _keep(self, context: MLContext, graph: MLGraph) -> None:
        self.last_graph = source_of(graph)
        self.graphs_built += 1
