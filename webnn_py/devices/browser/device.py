"""The browser as a device. Tensors stay in Python, and cross to the browser for each run."""

import itertools
import os
import re
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from webnn_py.devices.browser.program import program_of
from webnn_py.devices.browser.remote import RemoteSession
from webnn_py.devices.browser.session import Session, session_for
from webnn_py.devices.browser.switches import Invocation, invocation_for
from webnn_py.devices.device import UNKNOWN_HARDWARE, Device, Executable, Placement
from webnn_py.devices.options import DEFAULT_TIMEOUT, parse_timeout, seconds_for, split_options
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

# Browsers know `deviceType`, the specification's newer options, or both.
CONTEXT_OPTIONS: dict[str | None, dict[str, Any]] = {
    None: {},
    "cpu": {"deviceType": "cpu", "accelerated": False},
    "gpu": {"deviceType": "gpu", "powerPreference": "high-performance"},
    "npu": {"deviceType": "npu", "powerPreference": "low-power"},
}

_NAME = re.compile("browser(:remote)?(?::(cpu|gpu|npu))?")
_LARGEST_PORT = 65535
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
    # WebNN's `deviceType`, if one is asked for.
    kind: str | None
    # How to start the browser, by the environment as it was when the device was opened. A remote
    # device has only a port, which is 0 if any will do.
    source: Invocation | int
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
        wanted, used = self.kind, executable.devices
        if used and wanted and used != [wanted]:
            return f"it ran on {' and '.join(used)}"
        return None if used else UNKNOWN_HARDWARE

    def placement(self, graph: Graph, executable: Executable) -> tuple[Placement, ...]:
        """A browser says where a whole graph runs, and nothing of single nodes."""
        assert isinstance(executable, BrowserGraph)
        name, reason = self.name, None
        wanted, used = self.kind, executable.devices
        if wanted and used and wanted not in used:
            name = name.removesuffix(wanted) + "+".join(used)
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
        self._seconds = seconds_for(self._graph, device.timeout)
        self._id = next(_graph_ids)
        weakref.finalize(self, _session(device.source).release, self._id).atexit = False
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
        request |= {"id": self._id, "context": CONTEXT_OPTIONS[self._device.kind]}
        return _session(self._device.source).ask(request, self._seconds, parts)


def _bytes_of(arrays: Iterable[tuple[Value, NDArray]]) -> list[memoryview]:
    return [to_bytes(array, value.descriptor.data_type).data for value, array in arrays]


def _name_of(node: Node[Any]) -> str:
    return f"{node.op.name} [{node.label}]" if node.label else str(node.op.name)


def _session(source: Invocation | int) -> Session:
    if isinstance(source, Invocation):
        from webnn_py.devices.browser.launching import LaunchedSession

        return session_for(source, lambda: LaunchedSession(source))
    session = session_for("remote", lambda: RemoteSession(source))
    if source not in (0, session.server.port):
        raise ValidationError(
            f"remote devices share one page, which is on port {session.server.port} already; "
            f"give port={source} to the first of them"
        )
    return session


def open_device(text: str) -> Browser | None:
    name, options = split_options(text)
    if not (match := _NAME.fullmatch(name)):
        return None
    is_remote, kind = match.groups()
    known = {"timeout": "timeout=SECONDS"} | ({"port": "port=NUMBER"} if is_remote else {})
    if unknown := next((key for key in options if key not in known), None):
        takes = " and ".join(known.values())
        raise ValidationError(f"{name} has no option {unknown!r}; it takes {takes}")
    if "timeout" in options:
        timeout = parse_timeout(options["timeout"])
    else:
        variable = "WEBNN_BROWSER_TIMEOUT"
        timeout = parse_timeout(os.environ.get(variable, "").strip() or None, variable)
    if not is_remote:
        require("playwright.async_api", "browser")
    source = _port(options.get("port", "0")) if is_remote else invocation_for(kind)
    return _described(name, kind, source).with_timeout(timeout)


def _port(text: str) -> int:
    if not re.fullmatch("[0-9]{1,5}", text) or int(text) > _LARGEST_PORT:
        raise ValidationError(f"port= must be a whole number up to {_LARGEST_PORT}, not {text!r}")
    return int(text)


@cache
def _described(name: str, kind: str | None, source: Invocation | int) -> Browser:
    session, request = _session(source), {"action": "describe", "context": CONTEXT_OPTIONS[kind]}
    try:
        facts, _ = session.ask(request, DEFAULT_TIMEOUT)
    except OperationError as error:
        raise NotSupportedError(f"{name} gave no working WebNN context: {error}") from None
    used = facts.get("devices", [])
    clauses = [f"{name}: WebNN in {session.browser}"]
    if used:
        clauses.append(f"which reports that a trial graph runs on {' and '.join(used)}")
    else:
        clauses.append("which does not report what hardware it uses")
    if "accelerated" in facts:
        clauses.append(f"and that `accelerated` is {str(facts['accelerated']).lower()}")
    return Browser(
        name,
        ", ".join(clauses) + ("" if used else f"; {UNKNOWN_HARDWARE}"),
        kind,
        source,
        DEFAULT_TIMEOUT,
        accelerated=not {"gpu", "npu"}.isdisjoint(used),
        knows_hardware=bool(used),
        has_builder=True,
        limits=limits_from(facts["limits"]),
    )
