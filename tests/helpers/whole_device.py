"""A device that offers only `compile`, as a browser does, and in which a test can plant a fault."""

from dataclasses import dataclass, field

from webnn_py.devices.cpu import REFERENCE
from webnn_py.devices.device import Device


@dataclass(frozen=True, eq=False)
class WholeDevice(Device):
    # Each takes a graph and gives the one that really runs.
    faults: list = field(default_factory=list)
    compiled: list = field(default_factory=list)

    def compile(self, graph):
        self.compiled.append(len(graph.nodes))
        for fault in self.faults:
            graph = fault(graph)
        return Opaque(graph)


class Opaque:
    def __init__(self, graph):
        self._graph, self._executable = graph, REFERENCE.compile(graph)

    def run(self, inputs):
        named = dict(zip(self._graph.inputs, inputs, strict=True))
        return list(REFERENCE.run(self._executable, self._graph, named).values())


WHOLE = WholeDevice("whole", "whole: a device for tests")


def open_device(name):
    return WHOLE if name == "whole" else None
