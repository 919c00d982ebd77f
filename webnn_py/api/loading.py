"""`load`: a model or a saved graph, on a context."""

import os
from collections.abc import Mapping
from pathlib import Path

from webnn_py.api.context import MLContext, build_on
from webnn_py.api.graph import MLGraph
from webnn_py.builder.calls import Call
from webnn_py.devices.cpu import CPU
from webnn_py.formats import read_graph
from webnn_py.formats.target import Target
from webnn_py.operators.arguments import refuse, to_integer


def load(
    path: str | os.PathLike[str], context: MLContext, dimensions: Mapping[str, int] | None = None
) -> MLGraph:
    """Build an ONNX or TFLite model, or a file written by `MLGraph.save`, on the context.

    `dimensions` fixes a model's free dimensions by name.
    """
    with Call("load"):
        if not isinstance(path, str | os.PathLike):
            raise refuse("path", "a path", path)
        if not isinstance(context, MLContext):
            raise refuse("context", "an MLContext", context)
        if not isinstance(dimensions, Mapping | None):
            raise refuse("dimensions", "a mapping from names to sizes", dimensions)
        sizes = {k: to_integer(f"the dimension {k!r}", v) for k, v in (dimensions or {}).items()}
        with context._call("load"):
            target = target_of(context)
        return build_on(context, read_graph(Path(path), target, sizes))


def target_of(context: MLContext) -> Target:
    limits = context._device.limits
    return Target(CPU.compute, limits, context._extended, limits.has_int64)
