"""What an ONNX model says about itself, and the notes that our writer leaves for our reader."""

import json
from typing import Any

import onnx

from webnn_py.errors import DataError
from webnn_py.graph.interface import Interface

# Gives outputs their names back, where our writer had to change them.
OUTPUT_NAMES_KEY = "webnn_py.outputs"
# Lists the inputs that are state. The initializer of each has its first value.
STATE_KEY = "webnn_py.state"


def _fields(model: onnx.ModelProto) -> dict[str, tuple[Any, str]]:
    """The message and the attribute that hold each."""
    own = ("producer_name", "producer_version", "domain", "model_version", "doc_string")
    of_graph = {f"graph_{name}": (model.graph, name) for name in ("name", "doc_string")}
    return {name: (model, name) for name in own} | of_graph


def read_metadata(model: onnx.ModelProto) -> Interface:
    fields = {key: value for key, place in _fields(model).items() if (value := getattr(*place))}
    entries = (e for e in model.metadata_props if e.key not in (OUTPUT_NAMES_KEY, STATE_KEY))
    return Interface(fields=fields, properties={entry.key: entry.value for entry in entries})


def write_metadata(model: onnx.ModelProto, interface: Interface) -> None:
    for key, (message, name) in _fields(model).items():
        if key in interface.fields:
            setattr(message, name, interface.fields[key])
    for key, value in interface.properties.items():
        model.metadata_props.add(key=key, value=value)


def own_note(model: onnx.ModelProto, key: str, kind: type[Any], name: str) -> Any:
    text = next((entry.value for entry in model.metadata_props if entry.key == key), "")
    try:
        return kind(json.loads(text or "[]"))
    except (ValueError, TypeError, RecursionError):
        what = "object" if kind is dict else "array"
        raise DataError(f"{name}: its metadata {key} is not a JSON {what}") from None
