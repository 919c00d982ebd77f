"""ONNX Runtime as a device, with any of its execution providers."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from webnn_py.builder import GraphBuilder
from webnn_py.devices.device import UNKNOWN_HARDWARE, Device, Executable, Placement
from webnn_py.errors import NotSupportedError, OperationError, RefusalError, printable
from webnn_py.extras import require
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import NO_ORIGIN, Graph, Value
from webnn_py.legalization.retyping import with_edge_types
from webnn_py.operators.limits import Limits

_SUFFIX = "ExecutionProvider"
_CPU = f"CPU{_SUFFIX}"
# Any other provider chooses its hardware itself, which may well be the CPU.
_ON_THE_CPU = ("cpu", "azure", "xnnpack", "dnnl", "acl")
_ON_A_GPU = ("cuda", "tensorrt", "nvtensorrtrtx", "rocm", "migraphx", "dml")
_FATAL_ONLY = 4
# numpy has none of these, so they cross as the next wider type.
_CARRIERS = {"int4": "int8", "uint4": "uint8", "bfloat16": "float32"}


@dataclass(frozen=True, eq=False)
class OnnxRuntime(Device):
    provider: str

    def compile(self, graph: Graph) -> "OnnxSession":
        return OnnxSession(self.provider, graph)

    def placement(self, graph: Graph, executable: Executable) -> tuple[Placement, ...]:
        assert isinstance(executable, OnnxSession)
        fallback = "onnxruntime:CPU", f"ONNX Runtime gave it to its CPU, not to {self.provider}"
        return tuple(
            Placement(node.label, node.op.name, *fallback if on_cpu else (self.name, None))
            for node, on_cpu in zip(graph.nodes, executable.fallbacks(graph), strict=True)
        )


class OnnxSession:
    def __init__(self, provider: str, graph: Graph) -> None:
        import onnxruntime

        from webnn_py.formats.onnx.writer import OnnxWriter, needs_external_data, write_onnx

        self._provider, self._outputs = provider, list(graph.output_descriptors.values())
        graph = with_edge_types(_prepared(graph), _edge_type)
        self._inputs = graph.input_descriptors
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY  # Errors come as exceptions too.
        if provider != _CPU:
            options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            path, is_large = Path(folder, "model.onnx"), needs_external_data(graph)
            try:
                writer = write_onnx(graph, path) if is_large else OnnxWriter(graph)
            except NotSupportedError as error:
                raise RefusalError(str(error)) from None
            model = str(path) if is_large else writer.model.SerializeToString()
            self._origins = writer.labels
            del writer
            try:
                self._session = onnxruntime.InferenceSession(
                    model, options, [provider], enable_fallback=False
                )
            except Exception as error:  # Each of its statuses is a class of its own.
                raise RefusalError(f"ONNX Runtime refuses it with {_words(error)}") from None
        if provider not in self._session.get_providers():
            raise NotSupportedError(f"ONNX Runtime lists {provider}, but could not start it")

    def run(self, inputs: Sequence[NDArray]) -> list[NDArray]:
        feeds = {
            name: np.asarray(x, descriptor.type.dtype)
            for (name, descriptor), x in zip(self._inputs.items(), inputs, strict=True)
        }
        try:
            results = self._session.run(None, feeds)
        except Exception as error:
            raise OperationError(f"ONNX Runtime failed with {_words(error)}") from None
        pairs = zip(results, self._outputs, strict=True)
        return [y.astype(descriptor.type.dtype, copy=False) for y, descriptor in pairs]

    def fallbacks(self, graph: Graph) -> list[bool]:
        """For each node, whether the CPU runs any of it in place of the provider."""
        if self._provider == _CPU:
            return [False] * len(graph.nodes)
        parts = self._session.get_provider_graph_assignment_info()
        if all(part.ep_name == _CPU for part in parts):
            return [True] * len(graph.nodes)
        names = (node.name for part in parts if part.ep_name == _CPU for node in part.get_nodes())
        labels = {self._origins.get(name) for name in names}
        return [node.label in labels for node in _prepared(graph).nodes]


def _edge_type(role: str, name: str, value: Value) -> str:
    return _CARRIERS.get(value.descriptor.data_type, value.descriptor.data_type)


def _prepared(graph: Graph) -> Graph:
    """Only a label leads back from what ONNX Runtime says of a node. A device forgets the model's
    file, so it clamps every index and has the graph's own inputs."""
    nodes = (
        replace(n, label=n.label or f"{n.op.name}_{n.index}", origin=NO_ORIGIN) for n in graph.nodes
    )
    return Graph(graph.inputs, graph.outputs, tuple(nodes))


def _trial_graph() -> Graph:
    builder = GraphBuilder(Limits(), extended=False)
    return builder.finish({"y": builder.relu(builder.input("x", [1], "float32"))})


def _words(error: Exception) -> str:
    return printable(" ".join(str(error).split()).removeprefix("[ONNXRuntimeError] : "))


def open_device(name: str) -> Device | None:
    require("onnx", "onnxruntime")
    onnxruntime: Any = require("onnxruntime", "onnxruntime")
    present = {p.removesuffix(_SUFFIX): p for p in onnxruntime.get_available_providers()}
    wanted = name.partition(":")[2] if ":" in name else "CPU"
    for short, provider in present.items():
        if wanted.lower() in (short.lower(), provider.lower()):
            is_known, is_gpu = short.lower() in _ON_THE_CPU + _ON_A_GPU, short.lower() in _ON_A_GPU
            description = f"{name}: ONNX Runtime {onnxruntime.__version__} with {provider}"
            description += "" if is_known else f"; {UNKNOWN_HARDWARE}"
            if is_gpu:  # A build lists its providers whether or not their hardware is there.
                OnnxSession(provider, _trial_graph())
            return OnnxRuntime(
                name, description, provider, accelerated=is_gpu, knows_hardware=is_known
            )
    raise NotSupportedError(
        f"this ONNX Runtime has no provider {wanted!r}; those present are {', '.join(present)}"
    )
