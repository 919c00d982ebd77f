"""The emulated accelerator."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from webnn_py.backends.numpy_backend import NUMPY
from webnn_py.compiler.engine import Engine
from webnn_py.devices.device import Device
from webnn_py.devices.limits import Limits
from webnn_py.graph.nodes import Node
from webnn_py.kernels import SHARED_KERNELS


@dataclass(frozen=True, kw_only=True)
class Npu(Device):
    hardware: Limits

    def why_not(self, node: Node[Any]) -> str | None:
        return self.hardware.refusal(node)


@cache
def open_npu() -> Device:
    profile = json.loads((Path(__file__).parent / "profiles/npu.json").read_bytes())
    engine = Engine("npu", NUMPY, SHARED_KERNELS)
    return Npu("npu: emulated on the CPU", engine, hardware=Limits(profile["limits"]))
