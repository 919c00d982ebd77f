"""torch on CUDA, on MPS, or on the CPU where there is no GPU."""

import os
import platform
import re
import warnings
from functools import cache
from typing import Any

from webnn_py.compiler.engine import Engine
from webnn_py.compiler.plan import Plan
from webnn_py.compiler.rewrites import TORCH_PASSES
from webnn_py.devices.device import Device
from webnn_py.errors import NotSupportedError
from webnn_py.extras import require
from webnn_py.graph.nodes import Graph, Node
from webnn_py.kernels import SHARED_KERNELS
from webnn_py.kernels.base import KernelTable, Width


class SinglePrecisionGpu(Device):
    """MPS. Accuracy comes first, so what needs float64 runs on the cpu."""

    def why_not(self, node: Node[Any]) -> str | None:
        if self.engine.kernel(node).width is Width.DOUBLE:
            return "MPS has no float64, which this operator needs to meet its tolerance"
        for value in (*node.given_inputs, *node.outputs):
            if value.descriptor.data_type in ("uint64", "complex64"):
                return f"MPS lacks operations on {value.descriptor.data_type}"
        return None


class ReplayingGpu(Device):
    """CUDA, where a dispatch replays the kernel launches that the first one recorded."""

    def compile(self, graph: Graph) -> Plan:
        from webnn_py.compiler.replay import ReplayedPlan

        return ReplayedPlan(*self._lowered(graph))


def real_gpu() -> str | None:
    """The kind of GPU that torch can use here, if torch is installed and there is one."""
    try:
        torch = require("torch", "gpu")
    except NotSupportedError:
        return None
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


def open_gpu(variant: str) -> Device | None:
    """The device `gpu:VARIANT`, or `gpu` for no variant. None if no device has that name."""
    if not re.fullmatch(r"|cpu|meta|mps|cuda(:[0-9]{1,4})?", variant):
        return None
    torch = require("torch", "gpu")
    kind, _, index = (variant or real_gpu() or _cpu_with_warning()).partition(":")
    if kind == "cuda":
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if int(index or 0) >= count:
            raise NotSupportedError(f"gpu:{variant} cannot be had: torch sees {count} CUDA devices")
        return _torch_device(f"cuda:{int(index or torch.cuda.current_device())}")
    if kind == "mps" and not torch.backends.mps.is_available():
        raise NotSupportedError("gpu:mps cannot be had: torch finds no MPS device")
    return _torch_device(kind)


@cache
def _cpu_with_warning() -> str:
    message = (
        "no CUDA or MPS device was found, so gpu runs torch on the CPU (gpu:cpu asks for that)"
    )
    warnings.warn(message, RuntimeWarning, stacklevel=5)
    return "cpu"


@cache
def _torch_device(name: str) -> Device:
    import torch

    from webnn_py.backends.torch_backend import TorchBackend
    from webnn_py.kernels import onednn_native, torch_native

    device = torch.device(name)
    places = {"cpu": "the CPU", "mps": "MPS", "meta": "its meta device"}
    place = places.get(name) or f"{torch.cuda.get_device_name(device)} ({name})"
    kernels = KernelTable(torch_native.KERNELS, SHARED_KERNELS)
    is_x86 = name == "cpu" and platform.machine() in ("x86_64", "AMD64")
    if is_x86 and torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        kernels = KernelTable(onednn_native.KERNELS, kernels)
    replays = device.type == "cuda" and os.environ.get("WEBNN_CUDA_GRAPHS") == "1"
    return (SinglePrecisionGpu if name == "mps" else ReplayingGpu if replays else Device)(
        f"gpu: torch {torch.__version__} on {place}",
        Engine(f"gpu:{name}", TorchBackend(device), kernels, passes=TORCH_PASSES),
        accelerated=device.type in ("cuda", "mps"),
    )
