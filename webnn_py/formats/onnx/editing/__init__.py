"""The user's own ONNX model, with the changes that were made to its graph."""

from collections.abc import Mapping, Sequence

from webnn_py.errors import NotSupportedError
from webnn_py.formats.onnx.editing.storing import EditedModel
from webnn_py.formats.onnx.editing.telling import telling_sizes
from webnn_py.formats.onnx.editing.versions import Version
from webnn_py.formats.onnx.model import OnnxFile

__all__ = ["EditedModel", "Version", "edited_model", "telling_sizes"]


def edited_model(
    file: OnnxFile, versions: Sequence[Version], fixed: Mapping[str, int]
) -> EditedModel:
    """Only the `fixed` dimensions lose their freedom."""
    edited = EditedModel(*file.contents())
    if any(version.adapted is not version.original for version in versions):
        raise NotSupportedError("webnn_py has not written this edit yet")
    _fix_dimensions(edited, fixed)
    return edited


def _fix_dimensions(edited: EditedModel, fixed: Mapping[str, int]) -> None:
    graph = edited.model.graph
    for info in (*graph.input, *graph.output, *graph.value_info):
        for axis, dim in enumerate(info.type.tensor_type.shape.dim):
            if (name := dim.dim_param or f"{info.name}[{axis}]") in fixed:
                dim.dim_value = fixed[name]
