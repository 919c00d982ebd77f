"""Devices by name. A device is a back end, limits, and a precision policy."""

from webnn_py.devices.device import CPU, Device
from webnn_py.devices.gpu import open_gpu
from webnn_py.devices.npu import open_npu
from webnn_py.errors import ValidationError

DEVICE_NAMES = ("cpu", "gpu", "gpu:cuda", "gpu:mps", "gpu:cpu", "npu")


def open_device(name: str) -> Device:
    kind, _, variant = name.partition(":")
    if name == "cpu":
        return CPU
    if kind == "gpu" and name != "gpu:" and (device := open_gpu(variant)):
        return device
    if name == "npu":
        return open_npu()
    raise ValidationError(f"there is no device {name!r}; the devices are {', '.join(DEVICE_NAMES)}")
