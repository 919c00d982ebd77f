"""torch on CUDA, on MPS, or on the CPU where there is no GPU."""

import os
import platform
import re
import warnings
from functools import cache
from typing import Any

from webnn_py.devices.device import Device
from webnn_py.devices.local import LocalDevice
from webnn_py.errors import NotSupportedError
from webnn_py.extras import require
from webnn_py.graph.nodes import Node
from webnn_py.kernels import SHARED_KERNELS
from webnn_py.kernels.base import KernelTable, Width
from webnn_py.operators.indexing import ScatterElements, ScatterND
from webnn_py.operators.reductions import ArgExtreme
from webnn_py.runtime import fused_kernels
from webnn_py.runtime.engine import Engine
from webnn_py.runtime.plan import Plan
from webnn_py.runtime.rewrites import TORCH_PASSES


class SinglePrecisionGpu(LocalDevice):
    """MPS. Accuracy comes first, so what needs float64 runs on the cpu."""

    def why_not(self, node: Node[Any]) -> str | None:
        if self.engine.kernel(node).width is Width.DOUBLE:
            return "MPS has no float64, which this operator needs to meet its tolerance"
        for value in (*node.given_inputs, *node.outputs):
            if value.descriptor.data_type in ("uint64", "complex64"):
                return f"MPS lacks operations on {value.descriptor.data_type}"
        if isinstance(node.op, ScatterElements | ScatterND):
            return "MPS may lack the scatter of int64 that puts repeated indices in order"
        if isinstance(node.op, ArgExtreme) and node.input.type.is_float:
            return "MPS skips NaN when it looks for an extreme"
        if node.outputs[0].descriptor.data_type == "bfloat16" and node.input.type.is_integer:
            return "MPS has no float64, which rounding an integer to bfloat16 needs"
        return None


def real_gpu() -> str | None:
    """The kind of GPU that torch can use here, if torch is installed and there is one."""
    try:
        torch = require("torch", "gpu")
    except NotSupportedError:
        return None
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


def open_device(name: str) -> Device | None:
    if not re.fullmatch(r"gpu(:(cpu|meta|mps|cuda(:[0-9]{1,4})?))?", name):
        return None
    torch, variant = require("torch", "gpu"), name.partition(":")[2]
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

    from webnn_py.backends.torch import kernels as torch_kernels
    from webnn_py.backends.torch import onednn
    from webnn_py.backends.torch.primitives import SerialTorchBackend, TorchBackend
    from webnn_py.backends.torch.replay import ReplayedPlan

    device = torch.device(name)
    places = {"cpu": "the CPU", "mps": "MPS", "meta": "its meta device"}
    place = places.get(name) or f"{torch.cuda.get_device_name(device)} ({name})"
    kernels = KernelTable(torch_kernels.KERNELS, fused_kernels.KERNELS, SHARED_KERNELS)
    is_x86 = name == "cpu" and platform.machine() in ("x86_64", "AMD64")
    if is_x86 and torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        kernels = KernelTable(onednn.KERNELS, kernels)
    if name == "cpu" and hasattr(os, "register_at_fork"):
        # A forked child has none of OpenMP's threads, and would wait for them for ever.
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
    backend = (SerialTorchBackend if name == "mps" else TorchBackend)(device)
    replays = device.type == "cuda" and os.environ.get("WEBNN_CUDA_GRAPHS") == "1"
    return (SinglePrecisionGpu if name == "mps" else LocalDevice)(
        f"gpu:{name}",
        f"gpu: torch {torch.__version__} on {place}",
        Engine(f"gpu:{name}", backend, kernels, passes=TORCH_PASSES),
        accelerated=device.type in ("cuda", "mps"),
        plan=ReplayedPlan if replays else Plan,
    )
