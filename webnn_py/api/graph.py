"""MLGraph."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from types import MappingProxyType

from webnn_py.builder.calls import Call
from webnn_py.devices.device import Device, Executable, Placement
from webnn_py.errors import InvalidStateError
from webnn_py.formats import export_graph
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph
from webnn_py.operators.arguments import refuse


class MLGraph:
    """A compiled graph. Made by `MLGraphBuilder.build`."""

    def __init__(self, context: object, device: Device, source: Graph) -> None:
        self._context = context
        self._device = device
        self._inputs = source.input_descriptors
        self._outputs = source.output_descriptors
        self._compiled: tuple[Graph, Executable] | None = source, device.compile(source)

    @property
    def inputs(self) -> Mapping[str, Descriptor]:
        """The `shape` and `data_type` of each input that the outputs depend on."""
        return MappingProxyType(self._inputs)

    @property
    def outputs(self) -> Mapping[str, Descriptor]:
        """The `shape` and `data_type` of each output."""
        return MappingProxyType(self._outputs)

    @cached_property
    def placement(self) -> tuple[Placement, ...]:
        """For each node, its `label` and `operator`, the `device` that runs it, and the `reason`
        if that is a fallback."""
        return self._device.placement(*self._alive())

    @property
    def devices(self) -> list[str]:
        """Which of "cpu", "gpu" and "npu" run its nodes. A proposal that Chromium has taken up."""
        return self._device.kinds(*self._alive())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph and its constants as one safetensors file, which `load` reads on any
        device. A failed save leaves an older file whole."""
        from webnn_py.formats.saved.writer import save_graph

        with Call("save"):
            if not isinstance(path, str | os.PathLike):
                raise refuse("path", "a path", path)
            save_graph(source_of(self), Path(path))

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write ONNX if the path ends in .onnx, and a JavaScript module with its weights if it
        ends in .mjs or .js. A failed export leaves older files whole."""
        with Call("export"):
            if not isinstance(path, str | os.PathLike):
                raise refuse("path", "a path", path)
            export_graph(source_of(self), Path(path))

    def destroy(self) -> None:
        """Release the constants and the compiled form. Calling this again does nothing."""
        self._compiled = None

    def _alive(self) -> tuple[Graph, Executable]:
        compiled = self._compiled
        if compiled is None:
            raise InvalidStateError("the graph has been destroyed")
        return compiled


def source_of(graph: MLGraph) -> Graph:
    """The graph as it was built, which belongs to no device."""
    if not isinstance(graph, MLGraph):
        raise refuse("graph", "an MLGraph", graph)
    return graph._alive()[0]


def executable_of(graph: MLGraph) -> Executable:
    return graph._alive()[1]
