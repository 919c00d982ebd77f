"""MLGraph."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType

from webnn_py.compiler.plan import Plan
from webnn_py.devices.device import Device, Placement
from webnn_py.errors import InvalidStateError
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph


class MLGraph:
    """A compiled graph. Made by `MLGraphBuilder.build`."""

    def __init__(self, context: object, device: Device, source: Graph) -> None:
        self._context = context
        self._device = device
        self._inputs = {name: value.descriptor for name, value in source.inputs.items()}
        self._outputs = {name: value.descriptor for name, value in source.outputs.items()}
        self._compiled: tuple[Graph, Plan] | None = source, device.compile(source)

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
        return self._device.placement(self._source)

    def destroy(self) -> None:
        """Release the constants and the compiled form. Calling this again does nothing."""
        self._compiled = None

    def _alive(self) -> tuple[Graph, Plan]:
        compiled = self._compiled
        if compiled is None:
            raise InvalidStateError("the graph has been destroyed")
        return compiled

    @property
    def _source(self) -> Graph:
        return self._alive()[0]

    @property
    def _plan(self) -> Plan:
        return self._alive()[1]
