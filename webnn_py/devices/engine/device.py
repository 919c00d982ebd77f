"""An engine as a device. Tensors stay in this process, and cross to the child for each run."""

import itertools
import os
import sys
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from webnn_py.devices import installed_engines
from webnn_py.devices.device import UNKNOWN_HARDWARE, Device, Executable
from webnn_py.devices.engine.process import EngineHost, EngineProcess, LoadError
from webnn_py.devices.engine.programs import builder_program, onnx_program
from webnn_py.devices.options import parse_timeout, seconds_for, split_options
from webnn_py.errors import (
    NotSupportedError,
    OperationError,
    RefusalError,
    ValidationError,
    printable,
)
from webnn_py.extras import require
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.nodes import Graph
from webnn_py.operators import OPERATORS
from webnn_py.operators.limits import ANY, Limits

_MAX_IDLE_HOSTS = 4
_MAX_WORDS = 2000
_keys = itertools.count()


@dataclass(frozen=True, eq=False)
class EngineDevice(Device):
    host: EngineHost
    # The seconds after which a tiny graph counts as hung.
    timeout: float

    def with_timeout(self, seconds: float) -> "EngineDevice":
        return replace(self, timeout=seconds)

    def compile(self, graph: Graph) -> "EngineGraph":
        return EngineGraph(self, graph)

    def hardware_note(self, executable: Executable) -> str | None:
        if self.knows_hardware or UNKNOWN_HARDWARE in self.description:
            return super().hardware_note(executable)
        return "the hardware is unknown, beyond what the engine says of itself"

    def words(self, exception: str) -> str:
        """What to quote of an exception's class and text."""
        return printable(" ".join(exception.split())[:_MAX_WORDS])


class EngineGraph:
    """A graph in the engine. It is built again if the process that held it has gone."""

    def __init__(self, device: EngineDevice, graph: Graph) -> None:
        self._device, self._graph, self._key = device, graph, next(_keys)
        self._seconds = seconds_for(graph, device.timeout)
        with device.host.turn(device.timeout) as process:
            self._build(process)

    def run(self, inputs: Sequence[NDArray]) -> list[NDArray]:
        named = dict(zip(self._graph.inputs, inputs, strict=True))
        arrays = [np.asarray(named[n], DATA_TYPES[t].dtype) for n, (t, _) in self._inputs.items()]
        with self._device.host.turn(self._device.timeout) as process:
            if process is not self._process:
                try:
                    self._build(process)
                except RefusalError as error:
                    raise OperationError(f"the graph could not be built again: {error}") from None
            _, parts = self._ask(process, {"action": "run"}, arrays)
        triples = zip(parts, self._outputs.values(), self._graph.outputs.values(), strict=True)
        return [
            part.view(DATA_TYPES[sent].dtype)
            .reshape(shape)
            .astype(value.descriptor.type.dtype, copy=False)
            for part, (sent, shape), value in triples
        ]

    def _build(self, process: EngineProcess) -> None:
        program = (builder_program if self._device.has_builder else onnx_program)(self._graph)
        answer, _ = self._ask(process, {"action": "build", **program.request}, program.arrays)
        weakref.finalize(self, process.release, self._key).atexit = False
        self._inputs, self._outputs = program.request["inputs"], program.request["outputs"]
        self._process, self.labels, self.notes = process, program.labels, answer["notes"]

    def _ask(
        self, process: EngineProcess, request: dict[str, Any], arrays: Sequence[NDArray]
    ) -> tuple[dict[str, Any], list[NDArray]]:
        answer, parts = process.ask(request | {"key": self._key}, self._seconds, arrays)
        title = self._device.host.title
        if "broken" in answer:
            raise OperationError(printable(f"{title} gave the wrong thing: {answer['broken']}"))
        if "raised" in answer:
            words = self._device.words(answer["raised"])
            if answer["is_panic"]:
                process.stop()
                raise OperationError(f"{title} crashed with {words}")
            if request["action"] == "build":
                raise RefusalError(f"{title} refuses it with {words}")
            raise OperationError(f"{title} failed with {words}")
        return answer, parts


def loaded_host(
    name: str, title: str, source: str, options: dict[str, str], timeout: float
) -> EngineHost:
    """`source` is an absolute path, or what an entry point may name."""
    changed = os.stat(source).st_mtime_ns if os.path.isabs(source) else os.getcwd()
    host = _shared_host(title, source, tuple(options.items()), (changed, *sys.path))
    try:
        with host.turn(timeout):
            return host
    except OperationError as error:
        is_usage = isinstance(error, LoadError) and error.by_options
        kind = ValidationError if is_usage else NotSupportedError
        raise kind(f"{printable(name)} cannot be used: {error}") from None


@lru_cache(_MAX_IDLE_HOSTS)
def _shared_host(
    title: str, source: str, options: tuple[tuple[str, str], ...], version: object
) -> EngineHost:
    """A new `version` gets a new process, since other code may load."""
    return EngineHost(title, source, dict(options))


def open_device(name: str) -> EngineDevice | None:
    head, options = split_options(name)
    timeout = parse_timeout(options.pop("timeout", None))
    if (source := _source(head)) is None:
        return None
    host = loaded_host(name, "the engine", source, options, timeout)
    facts = host.facts
    if facts["kind"] != "build":
        require("onnx", "onnx")
    text = facts.get("describe", f"an engine that does not describe itself; {UNKNOWN_HARDWARE}")
    if not isinstance(text, str):
        raise NotSupportedError(f"{name}: describe() must give text, not {type(text).__name__}")
    return EngineDevice(
        name,
        printable(f"{name}: {' '.join(text.split())}"),
        host,
        timeout,
        knows_hardware=False,
        has_builder=facts["kind"] == "build",
        limits=_limits(name, facts["limits"]) if "limits" in facts else Limits(),
    )


def _source(head: str) -> str | None:
    family, _, source = head.partition(":")
    if family != "engine":
        return installed_engines().get(head)
    if source.endswith(".py"):
        path = os.path.abspath(os.path.expanduser(source))
        if not os.path.isfile(path):
            raise NotSupportedError(printable(f"{head} cannot be used: there is no file {path}"))
        return path
    if not all(part.isidentifier() for part in source.split(".")):
        raise ValidationError(
            f"{head!r} must be engine:FILE.py or engine:MODULE, with any options as ,key=value"
        )
    return source


def _limits(name: str, table: Any) -> Limits:
    from webnn_py.devices.npu.profile import check_profile

    source = f"{name}: limits() must give a dict in the form of opSupportLimits()"
    if isinstance(table, dict):
        check_profile({"limits": table}, Path(source))
    if not isinstance(table, dict) or table.keys().isdisjoint([*OPERATORS, ANY]):
        raise NotSupportedError(f"{source}, with at least one operator, not {table!r:.80}")
    return Limits(table)
