"""The options after a device's name, and the rule for when a real engine has hung."""

import math
import os
import re

from webnn_py.errors import ValidationError
from webnn_py.graph.descriptors import MAX_TENSOR_BYTES
from webnn_py.graph.nodes import Graph

DEFAULT_TIMEOUT = 30
# A graph gets the timeout once more for each so many bytes of its values, and so many nodes.
_BYTES_PER_TIMEOUT = 64 * 2**20
_NODES_PER_TIMEOUT = 500
# Any other comma is part of a path, or of a value such as HETERO:GPU,CPU.
_OPTION = re.compile(r",\s*(\w[\w.-]*)=")


def split_options(text: str) -> tuple[str, dict[str, str]]:
    """`NAME,key=value,...` as the name and its options."""
    if text.startswith("npu:"):
        return text, {}
    cuts = [*(match.start() for match in _OPTION.finditer(text)), len(text)]
    # A file's own name may look like an option.
    cut = next((cut for cut in cuts if os.path.isfile(text[:cut].partition(":")[2])), cuts[0])
    _, *parts = _OPTION.split(text[cut:])
    options = dict(zip(parts[::2], parts[1::2], strict=True))
    if 2 * len(options) < len(parts):
        raise ValidationError(f"the device {text!r} has the same option twice")
    return text[:cut], options


def kind_in(text: str) -> str | None:
    """WebNN's `deviceType` that a device's name asks for, as `browser:remote:npu` does."""
    parts = split_options(text)[0].split(":")
    return next((part for part in parts if part in ("cpu", "gpu", "npu")), None)


def parse_timeout(text: str | None, source: str = "timeout=") -> float:
    """The seconds after which a tiny graph counts as hung. `source` is what an error names."""
    try:
        seconds = float(DEFAULT_TIMEOUT if text is None else text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise ValidationError(f"{source} must be a positive number of seconds, not {text!r}")
    return seconds


def seconds_for(graph: Graph, timeout: float) -> float:
    """How long one build or one run of the graph may take."""
    values = {value for node in graph.nodes for value in node.given_inputs}
    sizes = (value.descriptor.byte_length for value in values | {*graph.outputs.values()})
    # A forbidden call may name a size that nothing could hold, which earns no time.
    size = sum(size for size in sizes if size <= MAX_TENSOR_BYTES)
    return timeout * (1 + size / _BYTES_PER_TIMEOUT + len(graph.nodes) / _NODES_PER_TIMEOUT)
