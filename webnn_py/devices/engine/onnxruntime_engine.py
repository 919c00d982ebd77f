"""ONNX Runtime as an engine. It runs in the child, and imports nothing of the package."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import onnxruntime

_SUFFIX = "ExecutionProvider"
_CPU = f"CPU{_SUFFIX}"
_FATAL_ONLY = 4
_BEST_FIRST = ("NPU", "GPU", "CPU")


class Provider(NamedTuple):
    name: str
    options: dict[str, str]
    # Of a plugin: the one of its devices to use.
    device: Any = None


def describe(provider: str, **options: str) -> dict[str, Any]:
    try:
        chosen = _provider(provider, **options)
    except LookupError as error:
        return {"missing": str(error)}
    kind = chosen.device.device.type.name if chosen.device else chosen.options.get("device_type")
    return {
        "version": onnxruntime.__version__,
        "provider": chosen.name,
        "options": chosen.options,
        "asked_for": kind,
    }


def prepare_serialized(
    model: bytes, weights: dict[str, Any], provider: str, **options: str
) -> "PreparedSession":
    return PreparedSession(model, weights, _provider(provider, **options))


class PreparedSession:
    def __init__(self, model: bytes, weights: dict[str, Any], provider: Provider) -> None:
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = _FATAL_ONLY  # Errors come as exceptions too.
        # Its threads would spin on after a run, and take the cores from the parent.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        if weights:
            lengths = [x.size for x in weights.values()]
            settings.add_external_initializers_from_files_in_memory(
                list(weights), list(weights.values()), lengths
            )
        if provider.name != _CPU:
            settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        if provider.device:
            settings.add_provider_for_devices([provider.device], provider.options)
        listed = None if provider.device else [(provider.name, provider.options)]
        session = onnxruntime.InferenceSession(model, settings, listed, enable_fallback=False)
        if provider.name not in session.get_providers():
            raise RuntimeError(f"it lists {provider.name}, but could not start it")
        self._session, self._names = session, [x.name for x in session.get_inputs()]
        self.notes: dict[str, Any] = {"all_fell_back": False, "fell_back": []}
        if provider.name != _CPU:
            parts = session.get_provider_graph_assignment_info()
            on_cpu = [part for part in parts if part.ep_name == _CPU]
            names = [node.name for part in on_cpu for node in part.get_nodes()]
            self.notes = {"all_fell_back": len(on_cpu) == len(parts), "fell_back": names}

    def run(self, inputs: list[Any]) -> Any:
        return self._session.run(None, dict(zip(self._names, inputs, strict=True)))


@cache
def _provider(wanted: str, /, library: str = "", **options: str) -> Provider:
    short = _short(wanted)
    built_in = {_short(name): name for name in onnxruntime.get_available_providers()}
    if short in built_in and not library:
        return Provider(built_in[short], _defaults(short) | options)
    if not (library := library or _installed_plugin(short)):
        present = ", ".join(name.removesuffix(_SUFFIX) for name in built_in.values())
        raise LookupError(
            f"this ONNX Runtime has no provider {wanted!r}; those present are {present}. "
            "For a plugin, install its package, or add ,library=FILE"
        )
    before = {device.ep_name for device in onnxruntime.get_ep_devices()}
    # A plugin may take its name from this.
    onnxruntime.register_execution_provider_library(wanted.removesuffix(_SUFFIX) + _SUFFIX, library)
    new = [device for device in onnxruntime.get_ep_devices() if device.ep_name not in before]
    devices = [device for device in new if _short(device.ep_name) == short]
    kind = options.pop("device_type", "").upper()
    for best in [kind] if kind else _BEST_FIRST:
        for device in devices:
            if best in (device.device.type.name, device.ep_metadata.get("ov_device")):
                return Provider(device.ep_name, options, device)
    found = ", ".join(f"{device.ep_name} on {device.device.type.name}" for device in new)
    raise LookupError(
        f"the plugin {library} has no {kind or 'device'} for {wanted} here; "
        f"it found {found or 'none'}"
    )


def _short(name: str) -> str:
    return name.lower().removesuffix(_SUFFIX.lower())


def _installed_plugin(short: str) -> str:
    """Their packages have names like onnxruntime_qnn and onnxruntime_ep_nv_tensorrt_rtx."""
    for module in pkgutil.iter_modules():
        if module.name.replace("_", "") in (f"onnxruntime{short}", f"onnxruntimeep{short}"):
            return str(getattr(import_module(module.name), "get_library_path", str)())
    return ""


def _defaults(short: str) -> dict[str, str]:
    """QNN needs none: it takes its NPU, and float16, by itself."""
    if short == "coreml":
        return {"ModelFormat": "MLProgram"}  # The older format takes no float16.
    if short == "openvino":  # It would take the CPU.
        present = import_module("onnxruntime.capi.onnxruntime_pybind11_state")
        names = present.get_available_openvino_device_ids()
        best = [name for kind in _BEST_FIRST for name in names if name.startswith(kind)]
        return {"device_type": best[0]} if best else {}
    return {}
