"""Devices by name. A device is a back end, limits, and a precision policy."""

from pathlib import Path

from webnn_py.devices.device import CPU, REFERENCE, Device
from webnn_py.devices.gpu import open_gpu
from webnn_py.errors import ValidationError

DEVICE_NAMES = ("cpu", "gpu", "gpu:cuda", "gpu:mps", "gpu:cpu", "npu", "npu:float16", "reference")


def open_device(name: str) -> Device:
    kind, _, variant = name.partition(":")
    if name in ("cpu", "reference"):
        return CPU if name == "cpu" else REFERENCE
    if kind == "gpu" and name != "gpu:" and (device := open_gpu(variant)):
        return device
    if kind == "npu":
        from webnn_py.devices import npu, profile

        if name in profile.SHIPPED:
            return npu.shipped_npu(name)
        if variant.lower().endswith(".json"):
            return npu.npu_with(name, profile.read_profile(Path(variant).expanduser()))
    known = ", ".join(DEVICE_NAMES)
    raise ValidationError(f"there is no device {name!r}; the devices are {known} and npu:FILE.json")
