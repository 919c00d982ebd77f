"""The browser as a device. Tensors stay in Python, and cross to the browser for each run."""

import itertools
import math
import os
import re
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from webnn_py.devices.browser.program import program_of
from webnn_py.devices.browser.switches import Invocation, invocation_for
from webnn_py.devices.device import UNKNOWN_HARDWARE, Device, Executable, Placement
from webnn_py.errors import (
    NotSupportedError,
    OperationError,
    RefusalError,
    ValidationError,
    printable,
)
from webnn_py.extras import require
from webnn_py.formats.calls import needs_extended
from webnn_py.graph.data_types import NDArray, from_bytes, to_bytes
from webnn_py.graph.nodes import Graph, Node, Value, prune
from webnn_py.operators.limits import Limits

if TYPE_CHECKING:
    from webnn_py.devices.browser.session import Session

# Browsers know `deviceType`, the specification's newer options, or both.
CONTEXT_OPTIONS: dict[str, dict[str, Any]] = {
    "browser": {},
    "browser:cpu": {"deviceType": "cpu", "accelerated": False},
    "browser:gpu": {"deviceType": "gpu", "powerPreference": "high-performance"},
    "browser:npu": {"deviceType": "npu", "powerPreference": "low-power"},
}

_DEFAULT_TIMEOUT = 30
# A graph gets the timeout once more for each so many bytes of its values, and so many nodes.
_BYTES_PER_TIMEOUT = 64 * 2**20
_NODES_PER_TIMEOUT = 500
_BRANDS = ("Microsoft Edge", "Google Chrome")
_PREAMBLE = re.compile(r"Failed to execute '\w+' on 'MLGraphBuilder': ")
_graph_ids = itertools.count()


@dataclass(frozen=True, eq=False)
class BrowserLimits(Limits):
    """It answers with what the browser reported, and refuses by `table`, which takes more."""

    reported: Limits = field(default_factory=Limits)

    def to_dict(self, extended: bool = False) -> dict[str, Any]:
        return self.reported.to_dict(extended)


def limits_from(dump: Mapping[str, Any]) -> Limits:
    """Chromium denies gathers a scalar result, yet runs them; so that is left to the engine."""
    table = dict(dump)
    for name in table.keys() & {"gather", "gatherND"}:
        result = table[name].get("output", {})
        ranks = result.get("rankRange", {}) | {"min": 0}
        table[name] = table[name] | {"output": result | {"rankRange": ranks}}
    return BrowserLimits(table, reported=Limits(dump))


@dataclass(frozen=True, eq=False)
class Browser(Device):
    # By the environment as it was when the device was opened.
    invocation: Invocation
    # The seconds after which a tiny graph counts as hung.
    timeout: float

    def with_timeout(self, seconds: float) -> "Browser":
        return replace(self, timeout=seconds)

    def compile(self, graph: Graph) -> "BrowserGraph":
        if needs_extended(graph):
            raise RefusalError(
                "a browser takes only WebNN, and this graph has an extended data type, "
                "an empty tensor or an extended rounding convention"
            )
        return BrowserGraph(self, graph)

    def kinds(self, graph: Graph, executable: Executable) -> list[str]:
        assert isinstance(executable, BrowserGraph)
        return executable.devices

    def hardware_note(self, executable: Executable) -> str | None:
        assert isinstance(executable, BrowserGraph)
        wanted, used = CONTEXT_OPTIONS[self.name].get("deviceType"), executable.devices
        if used and wanted and used != [wanted]:
            return f"it ran on {' and '.join(used)}"
        return None if used else UNKNOWN_HARDWARE

    def placement(self, graph: Graph, executable: Executable) -> tuple[Placement, ...]:
        """A browser says where a whole graph runs, and nothing of single nodes."""
        assert isinstance(executable, BrowserGraph)
        name, reason = self.name, None
        wanted, used = CONTEXT_OPTIONS[name].get("deviceType"), executable.devices
        if wanted and used and wanted not in used:
            name = f"browser:{'+'.join(used)}"
            reason = f"the browser reports that the graph runs on {' and '.join(used)}"
        return tuple(Placement(node.label, node.op.name, name, reason) for node in graph.nodes)


class BrowserGraph:
    """A graph in the browser. It is built again if the context that held it has gone."""

    def __init__(self, device: Browser, graph: Graph) -> None:
        # A browser forgets an input that no output depends on, and then refuses a tensor for it.
        nodes = prune(graph.nodes, graph.outputs.values())
        read = {value for node in nodes for value in node.given_inputs}
        self._is_read = [value in read for value in graph.inputs.values()]
        inputs = {name: value for name, value in graph.inputs.items() if value in read}
        self._device, self._graph = device, Graph(inputs, graph.outputs, nodes)
        size = sum(value.descriptor.byte_length for value in read | {*graph.outputs.values()})
        scale = 1 + size / _BYTES_PER_TIMEOUT + len(nodes) / _NODES_PER_TIMEOUT
        self._seconds = device.timeout * scale
        self._id = next(_graph_ids)
        weakref.finalize(self, _session(device.invocation).release, self._id).atexit = False
        self.devices = self._build()

    def run(self, inputs: Sequence[NDArray]) -> list[NDArray]:
        arrays = itertools.compress(inputs, self._is_read)
        parts = _bytes_of(zip(self._graph.inputs.values(), arrays, strict=True))
        answer, data = self._ask({"action": "run"}, parts)
        if "missing" in answer:
            self._build()
            answer, data = self._ask({"action": "run"}, parts)
        descriptors = self._graph.output_descriptors.values()
        ends = list(itertools.accumulate(descriptor.byte_length for descriptor in descriptors))
        if "missing" in answer:
            raise OperationError("the browser lost its context before the graph could run")
        if len(data) != ends[-1]:
            raise OperationError(f"the browser gave {len(data)} bytes of results, not {ends[-1]}")
        pieces = np.split(np.frombuffer(data, np.uint8), ends[:-1])
        return [
            np.require(from_bytes(piece, descriptor.data_type, descriptor.shape), requirements="A")
            for piece, descriptor in zip(pieces, descriptors, strict=True)
        ]

    def _build(self) -> list[str]:
        """The kinds of device that run the graph, if the browser tells."""
        graph = self._graph
        parts = _bytes_of((v, v.data) for v in graph.constants if v.data is not None)
        answer, _ = self._ask({"action": "build", **program_of(graph)}, parts)
        if "refused" in answer:
            place = 0 if len(graph.nodes) == 1 else answer["call"]
            node = "" if place is None else f"{_name_of(graph.nodes[place])}: "
            words = " ".join(_PREAMBLE.sub("", answer["refused"], count=1).split())
            raise RefusalError(printable(f"{node}the browser refuses it with {words}"))
        return list(answer.get("devices", ()))

    def _ask(
        self, request: dict[str, Any], parts: Sequence[memoryview]
    ) -> tuple[dict[str, Any], bytearray]:
        request |= {"id": self._id, "context": CONTEXT_OPTIONS[self._device.name]}
        return _session(self._device.invocation).ask(request, self._seconds, parts)


def _bytes_of(arrays: Iterable[tuple[Value, NDArray]]) -> list[memoryview]:
    return [to_bytes(array, value.descriptor.data_type).data for value, array in arrays]


def _name_of(node: Node[Any]) -> str:
    return f"{node.op.name} [{node.label}]" if node.label else str(node.op.name)


def _session(invocation: Invocation) -> "Session":
    from webnn_py.devices.browser.session import session_for

    return session_for(invocation)


def open_device(name: str) -> Browser | None:
    if name not in CONTEXT_OPTIONS:
        return None
    require("playwright.async_api", "browser")
    timeout, invocation = _timeout(), invocation_for(CONTEXT_OPTIONS[name].get("deviceType"))
    return _described(name, invocation).with_timeout(timeout)


def _timeout() -> float:
    text = os.environ.get("WEBNN_BROWSER_TIMEOUT", "").strip()
    try:
        seconds = float(text or _DEFAULT_TIMEOUT)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise ValidationError(
            f"WEBNN_BROWSER_TIMEOUT must be a positive number of seconds, not {text!r}"
        )
    return seconds


@cache
def _described(name: str, invocation: Invocation) -> Browser:
    session, options = _session(invocation), CONTEXT_OPTIONS[name]
    try:
        facts, _ = session.ask({"action": "describe", "context": options}, _DEFAULT_TIMEOUT)
    except OperationError as error:
        raise NotSupportedError(f"{name} gave no working WebNN context: {error}") from None
    brand = next((brand for brand in _BRANDS if brand in facts["brands"]), "Chromium")
    used = facts.get("devices", [])
    clauses = [f"{name}: WebNN in {brand} {session.version}"]
    if not session.sandboxed:
        clauses.append("without its sandbox")
    if used:
        clauses.append(f"which reports that a trial graph runs on {' and '.join(used)}")
    else:
        clauses.append("which does not report what hardware it uses")
    if "accelerated" in facts:
        clauses.append(f"and that `accelerated` is {str(facts['accelerated']).lower()}")
    return Browser(
        name,
        ", ".join(clauses) + ("" if used else f"; {UNKNOWN_HARDWARE}"),
        invocation,
        _DEFAULT_TIMEOUT,
        accelerated=not {"gpu", "npu"}.isdisjoint(used),
        knows_hardware=bool(used),
        has_builder=True,
        limits=limits_from(facts["limits"]),
    )
