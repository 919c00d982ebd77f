"""`load`: models and saved graphs, built through the public builder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from webnn_py.api import MLContext, MLGraph
from webnn_py.api.calls import Call
from webnn_py.errors import DataError, ValidationError
from webnn_py.extras import require
from webnn_py.operators.arguments import refuse, to_integer

MAX_MODEL_BYTES = 64 * 2**30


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
        return load_file(Path(path), context, sizes, has_int64(context.op_support_limits()))


def has_int64(limits: Mapping[str, Any]) -> bool:
    """Whether int64 can both enter a graph and be computed with."""
    rows = limits["input"], limits["constant"], limits["gather"]["indices"], limits["cast"]["input"]
    return all("int64" in row["dataTypes"] for row in rows if row["dataTypes"])


def load_file(path: Path, context: MLContext, sizes: Mapping[str, int], int64: bool) -> MLGraph:
    """The file's first bytes tell its format, whatever its name."""
    from webnn_py.files import open_binary

    with open_binary(path, MAX_MODEL_BYTES) as file:
        head = file.read(64)
    if head.startswith(b"version https://git-lfs"):
        raise DataError(f"{path}: a Git LFS pointer, not the model; fetch it with `git lfs pull`")
    if head[8:9] == b"{" and head[5:8] == bytes(3):
        from webnn_py.importers.saved import load_saved

        if sizes:
            raise ValidationError(f"a saved graph has no free dimension {next(iter(sizes))!r}")
        return load_saved(path, context)
    if head[4:8] == b"TFL3" or path.suffix.lower() == ".tflite":
        require("ai_edge_litert.schema_py_generated", "tflite")
        from webnn_py.importers.tflite.model import load_tflite

        return load_tflite(path, context, sizes, int64)
    require("onnx", "onnx")
    from webnn_py.importers.onnx.model import load_onnx

    return load_onnx(path, context, sizes, int64)
