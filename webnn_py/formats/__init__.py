"""Files of graphs: one folder for each format, with its reader and its writer."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from webnn_py.errors import DataError
from webnn_py.extras import require
from webnn_py.formats.files import ModelFile
from webnn_py.graph.nodes import Graph

if TYPE_CHECKING:
    import onnx

    from webnn_py.formats.javascript.writer import SizedGraph

MAX_MODEL_BYTES = 64 * 2**30


def _head(path: Path) -> bytes:
    from webnn_py.files import note_reading, open_binary

    note_reading(path, "the model")
    with open_binary(path, MAX_MODEL_BYTES) as file:
        return file.read(64)


def _is_saved(head: bytes) -> bool:
    return head[8:9] == b"{" and head[5:8] == bytes(3)


def open_model_file(source: "Path | bytes | onnx.ModelProto") -> ModelFile:
    """The first bytes tell the format, whatever the file's name."""
    name = str(source) if isinstance(source, Path) else "the model"
    head = _head(source) if isinstance(source, Path) else b""
    head = source[:64] if isinstance(source, bytes) else head
    if head.startswith(b"version https://git-lfs"):
        raise DataError(f"{name}: a Git LFS pointer, not the model; fetch it with `git lfs pull`")
    if isinstance(source, Path | bytes) and _is_saved(head):
        from webnn_py.formats.saved.reader import SavedFile

        return SavedFile(source, name)
    if isinstance(source, Path | bytes) and (
        head[4:8] == b"TFL3" or name.lower().endswith(".tflite")
    ):
        require("ai_edge_litert.schema_py_generated", "tflite")
        from webnn_py.formats.tflite.model import TfliteFile

        return TfliteFile(source, name)
    require("onnx", "onnx")
    from webnn_py.formats.onnx.model import OnnxFile

    return OnnxFile(source, name)


def check_export_name(path: Path) -> None:
    if path.suffix.lower() not in (".mjs", ".js", ".onnx"):
        raise DataError(f"{path}: the name must end in .mjs or .js for JavaScript, or in .onnx")


def reserve_export(graph: Graph, path: Path) -> list[Path]:
    """The files that `export_graph` writes. Raises if one of them may not be replaced."""
    check_export_name(path)
    if path.suffix.lower() != ".onnx":
        from webnn_py.formats.javascript.writer import reserve_module

        return reserve_module(path)
    require("onnx", "onnx")
    from webnn_py.formats.onnx.writer import reserve_onnx

    return reserve_onnx(graph, path)


def export_graph(graph: Graph, path: Path) -> list[Path]:
    """As ONNX for .onnx, and otherwise as a JavaScript module. Gives the files."""
    if path.suffix.lower() != ".onnx":
        return export_module([({}, graph)], path)
    paths = reserve_export(graph, path)
    from webnn_py.formats.onnx.writer import write_onnx

    write_onnx(graph, path)
    return paths


def export_module(graphs: "Iterable[SizedGraph]", path: Path) -> list[Path]:
    """One JavaScript module for a model's graphs at several sizes. Gives the files."""
    from webnn_py.formats.javascript.writer import reserve_module, write_module

    check_export_name(path)
    paths = reserve_module(path)
    write_module(graphs, path)
    return paths
