"""ONNX Runtime as a device, with any of its execution providers."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from webnn_py.builder import GraphBuilder
from webnn_py.devices.device import UNKNOWN_HARDWARE, Executable, Placement
from webnn_py.devices.engine.device import EngineDevice, EngineGraph, loaded_host
from webnn_py.devices.engine.programs import label_of
from webnn_py.devices.options import parse_timeout, split_options
from webnn_py.errors import NotSupportedError, OperationError, RefusalError, printable
from webnn_py.extras import require
from webnn_py.graph.nodes import Graph
from webnn_py.operators.limits import Limits

_ENGINE = Path(__file__).absolute().parent / "engine" / "onnxruntime_engine.py"
# Any other provider chooses its hardware itself, which may well be the CPU.
_ON_THE_CPU = ("cpu", "azure", "xnnpack", "dnnl", "acl")
_ON_A_GPU = ("cuda", "tensorrt", "nvtensorrtrtx", "rocm", "migraphx", "dml")
_PREAMBLE = re.compile(r"^\w+: \[ONNXRuntimeError\] : ")


@dataclass(frozen=True, eq=False)
class OnnxRuntime(EngineDevice):
    provider: str

    def words(self, exception: str) -> str:
        return super().words(_PREAMBLE.sub("", exception))

    def placement(self, graph: Graph, executable: Executable) -> tuple[Placement, ...]:
        """A node has fallen back if the CPU runs any of it in place of the provider."""
        assert isinstance(executable, EngineGraph)
        labels = {executable.labels.get(name) for name in executable.notes["fell_back"]}
        fallback = "onnxruntime:CPU", f"ONNX Runtime gave it to its CPU, not to {self.provider}"
        return tuple(
            Placement(node.label, node.op.name, *fallback if on_cpu else (self.name, None))
            for node in graph.nodes
            for on_cpu in [executable.notes["all_fell_back"] or label_of(node) in labels]
        )


def open_device(name: str) -> OnnxRuntime:
    head, options = split_options(name)
    timeout = parse_timeout(options.pop("timeout", None))
    require("onnx", "onnxruntime")
    if not _is_installed():  # Only the child needs it loaded.
        require("onnxruntime", "onnxruntime")
    options["provider"] = head.partition(":")[2] if ":" in head else "CPU"
    host = loaded_host(name, "ONNX Runtime", str(_ENGINE), options, timeout)
    facts = host.facts["describe"]
    if "missing" in facts:
        raise NotSupportedError(printable(facts["missing"]))
    provider, asked_for = facts["provider"], facts["asked_for"]
    short = provider.removesuffix("ExecutionProvider").lower()
    is_gpu = short in _ON_A_GPU
    is_known = is_gpu or short in _ON_THE_CPU or asked_for == "CPU"
    clauses = [f"{name}: ONNX Runtime {facts['version']} with {provider}"]
    clauses += [f"{key}={value}" for key, value in facts["options"].items() if key not in options]
    if asked_for and "device_type" not in facts["options"]:
        clauses.append(f"a plugin that was given the {asked_for}")
    description = printable(", ".join(clauses)) + ("" if is_known else f"; {UNKNOWN_HARDWARE}")
    device = OnnxRuntime(
        name, description, host, timeout, provider, accelerated=is_gpu, knows_hardware=is_known
    )
    if short != "cpu":  # A provider is listed whether or not its hardware and options are right.
        _try_out(device)
    return device


def _try_out(device: OnnxRuntime) -> None:
    builder = GraphBuilder(Limits(), extended=False)
    try:
        device.compile(builder.finish({"y": builder.relu(builder.input("x", [1], "float32"))}))
        return
    except OperationError as error:
        cause = str(error)
    except RefusalError as error:  # Why a provider did not start is only in the log.
        with device.host.turn(device.timeout) as process:
            process.stop()
            cause = f"{error}{process.last_words()}"
    raise NotSupportedError(f"{printable(device.name)} fails on a trial graph: {cause}")


def _is_installed() -> bool:
    try:
        return find_spec("onnxruntime") is not None
    except (ImportError, ValueError):
        return False
