"""The emulated accelerator: a model of a class of hardware, set by a profile."""

from pathlib import Path

from webnn_py.devices.npu.device import Npu, npu_with, shipped_npu
from webnn_py.devices.npu.profile import SHIPPED, read_profile


def open_device(name: str) -> Npu | None:
    if name in SHIPPED:
        return shipped_npu(name)
    if name.lower().endswith(".json"):
        return npu_with(name, read_profile(Path(name.removeprefix("npu:")).expanduser()))
    return None
