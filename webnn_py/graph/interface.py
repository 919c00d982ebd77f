"""What a model's file shows to the application that runs it, and its graph does not."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Edge(NamedTuple):
    """An input or an output, with the file's own type."""

    type_name: str
    shape: tuple[int, ...]
    # The type that the graph had there when it was read; empty for an input that it lacks.
    carrier: str = ""


@dataclass(frozen=True)
class Interface:
    """The edges are in the file's order."""

    inputs: Mapping[str, Edge] = field(default_factory=dict)
    outputs: Mapping[str, Edge] = field(default_factory=dict)
    # Such as the producer and the version, by ONNX's names.
    fields: Mapping[str, str | int] = field(default_factory=dict)
    # Whatever else its author has noted.
    properties: Mapping[str, str] = field(default_factory=dict)
