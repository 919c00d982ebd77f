"""The user's own ONNX model, with the changes that were made to its graph."""

from collections.abc import Mapping, Sequence
from functools import partial

from webnn_py.errors import printable
from webnn_py.formats.onnx.editing.assumptions import Assumptions
from webnn_py.formats.onnx.editing.correspondence import Correspondence
from webnn_py.formats.onnx.editing.editor import Editor
from webnn_py.formats.onnx.editing.keeping import held_type
from webnn_py.formats.onnx.editing.storing import EditedModel
from webnn_py.formats.onnx.editing.switches import write_switch
from webnn_py.formats.onnx.editing.telling import telling_sizes
from webnn_py.formats.onnx.editing.tracing import Trace
from webnn_py.formats.onnx.editing.versions import Twins, Version, branches_of, families
from webnn_py.formats.onnx.editing.workpiece import Workpiece
from webnn_py.formats.onnx.model import OnnxFile

__all__ = ["EditedModel", "Version", "branches_of", "edited_model", "telling_sizes"]

_MAX_NAMED = 3


def edited_model(
    file: OnnxFile, versions: Sequence[Version], fixed: Mapping[str, int]
) -> EditedModel:
    """Only the `fixed` dimensions lose their freedom. Raises NotSupportedError if another must."""
    edited = EditedModel(*file.contents(), file.path)
    if any(version.adapted is not version.original for version in versions):
        names = {node.name: node.op_type for node in edited.model.graph.node if node.name}
        _edit(edited, file, versions, fixed)
        _note_replaced(edited, names)
    _fix_dimensions(edited, fixed)
    return edited


def _edit(
    edited: EditedModel, file: OnnxFile, versions: Sequence[Version], fixed: Mapping[str, int]
) -> None:
    free = [name for name in file.free_dimensions if name not in fixed]
    groups = families(versions, free)
    trace_of = partial(Trace, file, fixed=fixed)
    traces = [trace_of(family[0]) for family in groups]
    types = {name: tensor.type_name for tensor, name in traces[0].inputs.items()}
    for trace, family in reversed(list(zip(traces, groups, strict=True))):
        fed = family[0].adapted.inputs
        types |= {name: held_type(x, fed[name]) for x, name in trace.inputs.items() if name in fed}
    work, editors = Workpiece(edited, types), list[Editor]()
    for trace, family in zip(traces, groups, strict=True):
        found = Correspondence(work.model, trace, Twins(family, free, trace.owner))
        assumptions = Assumptions(trace, found.twins, trace_of)
        editors.append(Editor(work, found, assumptions, partial(write_switch, work, editors)))
    _write_outputs(work, editors[0])
    for editor in editors:
        editor.check_left_out()
    work.finish()


def _write_outputs(work: Workpiece, editor: Editor) -> None:
    draft, scope = work.draft(()), editor.trace.scopes[()]
    editor.write_body(())
    names = dict.fromkeys(info.name for info in work.model.graph.output)
    for name, value in zip(names, editor.family.adapted.outputs.values(), strict=True):
        tensor = scope[name]
        assert tensor
        if name not in work.inputs:
            draft.give(draft.cast(editor.read(tensor, value, ()), held_type(tensor, value)), name)


def _note_replaced(edited: EditedModel, old: Mapping[str, str]) -> None:
    new = {node.name: node.op_type for node in edited.model.graph.node}
    if gone := [name for name, op_type in old.items() if new.get(name) != op_type]:
        more = f" and {len(gone) - _MAX_NAMED:,} more" * (len(gone) > _MAX_NAMED)
        named = printable(", ".join(gone[:_MAX_NAMED]))
        edited.notes.append(f"{len(gone):,} of its {len(old):,} nodes were replaced: {named}{more}")


def _fix_dimensions(edited: EditedModel, fixed: Mapping[str, int]) -> None:
    graph = edited.model.graph
    for info in (*graph.input, *graph.output, *graph.value_info):
        for axis, dim in enumerate(info.type.tensor_type.shape.dim):
            if (name := dim.dim_param or f"{info.name}[{axis}]") in fixed:
                dim.dim_value = fixed[name]
