"""The table from names to devices."""

from importlib import import_module

from webnn_py.devices.device import Device
from webnn_py.devices.options import split_options
from webnn_py.errors import ValidationError

# By the part of a name before its colon: the module whose `open_device(name)` gives the device,
# or None if it has none of that name; and the names to show. A module loads on first use.
DEVICES: dict[str, tuple[str, tuple[str, ...]]] = {
    "cpu": ("webnn_py.devices.cpu", ("cpu",)),
    "gpu": ("webnn_py.devices.gpu", ("gpu", "gpu:cuda", "gpu:mps", "gpu:cpu")),
    "npu": ("webnn_py.devices.npu", ("npu", "npu:float16")),
    "reference": ("webnn_py.devices.cpu", ("reference",)),
    "browser": (
        "webnn_py.devices.browser",
        ("browser", "browser:cpu", "browser:gpu", "browser:npu"),
    ),
    "onnxruntime": ("webnn_py.devices.onnxruntime", ("onnxruntime",)),
}


def device_names() -> list[str]:
    return [name for _, names in DEVICES.values() for name in names]


def open_device(name: str) -> Device:
    entry = DEVICES.get(split_options(name)[0].partition(":")[0])
    device: Device | None = import_module(entry[0]).open_device(name) if entry else None
    if device is None:
        known = f"{', '.join(device_names())}, onnxruntime:PROVIDER and npu:FILE.json"
        raise ValidationError(f"there is no device {name!r}; the devices are {known}")
    return device
