"""What the writer and the reader of saved graphs agree on. docs/formats.md describes it."""

import hashlib
import json
import math
import re
import struct
from collections.abc import Mapping
from typing import Any

from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.interface import Edge, Interface

VERSION = 2
METADATA_KEY = "webnn_graph"
LARGEST_SAFE_INTEGER = 2**53 - 1

# Part of the format: every other type, present or future, is stored as its packed bytes.
_NATIVE_TYPES = {"float32", "float16", "int32", "uint32", "int64", "uint64", "int8", "uint8"}
_PLAIN_NAN = "7ff8000000000000"


def stored_as(descriptor: Descriptor) -> Descriptor:
    """The tensor in the file that holds a constant."""
    if descriptor.data_type in _NATIVE_TYPES:
        return descriptor
    return Descriptor("uint8", (descriptor.byte_length,))


def checksum_of(document: Mapping[str, Any], tensors: Mapping[str, NDArray]) -> str:
    content = {key: value for key, value in document.items() if key != "checksum"}
    digest = hashlib.sha256(json.dumps(content, separators=(",", ":"), sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].reshape(-1).view("u1").data)
    return digest.hexdigest()


def encode_interface(interface: Interface) -> dict[str, Any]:
    def entries(edges: Mapping[str, Edge]) -> list[dict[str, Any]]:
        return [
            {"name": name, "dataType": edge.type_name, "shape": edge.shape, "carrier": edge.carrier}
            for name, edge in edges.items()
        ]

    return {
        "inputs": entries(interface.inputs),
        "outputs": entries(interface.outputs),
        "fields": dict(interface.fields),
        "properties": dict(interface.properties),
    }


def decode_interface(entry: Mapping[str, Any]) -> Interface:
    inputs, outputs = (
        {e["name"]: Edge(e["dataType"], tuple(map(int, e["shape"])), e["carrier"]) for e in edges}
        for edges in (entry["inputs"], entry["outputs"])
    )
    return Interface(inputs, outputs, entry["fields"], entry["properties"])


def encode_option(value: Any) -> Any:
    """A number that a JSON reader could change or refuse becomes a string."""
    if isinstance(value, tuple):
        return [encode_option(item) for item in value]
    if isinstance(value, int) and abs(value) > LARGEST_SAFE_INTEGER:
        return str(value)
    if not isinstance(value, float):
        return value
    if math.isnan(value):
        bits = struct.pack(">d", value).hex()
        return "NaN" if bits == _PLAIN_NAN else f"NaN:{bits}"
    return {"inf": "Infinity", "-inf": "-Infinity", "-0.0": "-0"}.get(repr(value), value)


def decode_option(value: Any) -> Any:
    """The inverse of `encode_option`."""
    if isinstance(value, list):
        return [decode_option(item) for item in value]
    if not isinstance(value, str):
        return value
    if value in ("Infinity", "-Infinity", "-0"):
        return float(value)
    if nan := re.fullmatch("NaN(?::([7f]ff[0-9a-f]{13}))?", value):
        return struct.unpack(">d", bytes.fromhex(nan[1] or _PLAIN_NAN))[0]
    return int(value) if re.fullmatch("-?[0-9]{1,20}", value) else value
