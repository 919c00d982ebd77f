"""Files of graphs: one folder for each format, with its reader and its writer."""

from collections.abc import Mapping
from pathlib import Path

from webnn_py.errors import DataError, ValidationError
from webnn_py.extras import require
from webnn_py.formats.target import Target
from webnn_py.graph.nodes import Graph

MAX_MODEL_BYTES = 64 * 2**30


def _head(path: Path) -> bytes:
    from webnn_py.files import open_binary

    with open_binary(path, MAX_MODEL_BYTES) as file:
        return file.read(64)


def is_saved_graph(path: Path) -> bool:
    head = _head(path)
    return head[8:9] == b"{" and head[5:8] == bytes(3)


def read_graph(path: Path, target: Target, sizes: Mapping[str, int]) -> Graph:
    """The file's first bytes tell its format, whatever its name."""
    head = _head(path)
    if head.startswith(b"version https://git-lfs"):
        raise DataError(f"{path}: a Git LFS pointer, not the model; fetch it with `git lfs pull`")
    if is_saved_graph(path):
        from webnn_py.formats.saved.reader import read_saved

        if sizes:
            raise ValidationError(f"a saved graph has no free dimension {next(iter(sizes))!r}")
        return read_saved(path, target)
    if head[4:8] == b"TFL3" or path.suffix.lower() == ".tflite":
        require("ai_edge_litert.schema_py_generated", "tflite")
        from webnn_py.formats.tflite.model import read_tflite

        return read_tflite(path, target, sizes)
    require("onnx", "onnx")
    from webnn_py.formats.onnx.model import read_onnx

    return read_onnx(path, target, sizes)


def check_export_name(path: Path) -> None:
    if path.suffix.lower() not in (".mjs", ".js", ".onnx"):
        raise DataError(f"{path}: the name must end in .mjs or .js for JavaScript, or in .onnx")


def exported_paths(graph: Graph, path: Path) -> list[Path]:
    """The files that `export_graph` writes."""
    if path.suffix.lower() != ".onnx":
        from webnn_py.formats.javascript.writer import weights_path

        return [path, weights_path(path)]
    require("onnx", "onnx")
    from webnn_py.formats.onnx.writer import data_path, needs_external_data

    return [path, data_path(path)] if needs_external_data(graph) else [path]


def export_graph(graph: Graph, path: Path) -> None:
    """As ONNX for .onnx, and otherwise as a JavaScript module."""
    check_export_name(path)
    if path.suffix.lower() == ".onnx":
        require("onnx", "onnx")
        from webnn_py.formats.onnx.writer import write_onnx

        write_onnx(graph, path)
    else:
        from webnn_py.formats.javascript.writer import write_module

        write_module(graph, path)
