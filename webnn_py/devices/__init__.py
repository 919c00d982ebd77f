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
        ("browser", "browser:cpu", "browser:gpu", "browser:npu", "browser:remote"),
    ),
    "onnxruntime": ("webnn_py.devices.onnxruntime", ("onnxruntime",)),
    "engine": ("webnn_py.devices.engine", ()),
}


def installed_engines() -> dict[str, str]:
    """What each name in the entry point group stands for. None can replace a device of ours."""
    from importlib.metadata import entry_points

    found = sorted(entry_points(group="webnn_py.engines"), key=lambda entry: entry.name)
    return {e.name: e.value for e in found if e.name.partition(":")[0] not in DEVICES}


def device_names() -> list[str]:
    return [*(name for _, names in DEVICES.values() for name in names), *installed_engines()]


def open_device(name: str) -> Device:
    head, _ = split_options(name)
    module, _ = DEVICES.get(head.partition(":")[0], DEVICES["engine"])
    device: Device | None = import_module(module).open_device(name)
    if device is not None:
        return device
    if head != name and head in device_names():
        raise ValidationError(f"the device {head} takes no options, and was named as {name!r}")
    patterns = "onnxruntime:PROVIDER, engine:FILE.py, engine:MODULE and npu:FILE.json"
    known = f"{', '.join(device_names())}, {patterns}"
    raise ValidationError(f"there is no device {name!r}; the devices are {known}")
