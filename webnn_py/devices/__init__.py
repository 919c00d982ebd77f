"""Devices by name. A device is a back end, limits, and a precision policy."""

from pathlib import Path

from webnn_py.devices.device import CPU, REFERENCE, Device
from webnn_py.devices.gpu import open_gpu
from webnn_py.devices.npu import npu_with, shipped_npu
from webnn_py.devices.profile import SHIPPED, read_profile
from webnn_py.errors import ValidationError

DEVICE_NAMES = ("cpu", "gpu", "gpu:cuda", "gpu:mps", "gpu:cpu", *SHIPPED, "reference")


def open_device(name: str) -> Device:
    kind, _, variant = name.partition(":")
    if name in ("cpu", "reference"):
        return CPU if name == "cpu" else REFERENCE
    if kind == "gpu" and name != "gpu:" and (device := open_gpu(variant)):
        return device
    if name in SHIPPED:
        return shipped_npu(name)
    if kind == "npu" and variant.lower().endswith(".json"):
        return npu_with(name, read_profile(Path(variant).expanduser()))
    known = ", ".join(DEVICE_NAMES)
    raise ValidationError(f"there is no device {name!r}; the devices are {known} and npu:FILE.json")
