"""An If that stays. Each branch is edited by a family of versions that takes it."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import onnx
import onnx_ir as ir

from webnn_py.errors import printable
from webnn_py.formats.onnx.editing.drafting import GraphDraft, type_of
from webnn_py.formats.onnx.editing.editor import Editor
from webnn_py.formats.onnx.editing.keeping import held_type
from webnn_py.formats.onnx.editing.versions import FilePath, body_of
from webnn_py.formats.onnx.editing.workpiece import Held, Workpiece
from webnn_py.formats.onnx.ordering import names_read
from webnn_py.formats.onnx.tensors import OnnxTensor, element_type
from webnn_py.formats.onnx.translation import Visit


class _Branch(NamedTuple):
    draft: GraphDraft
    results: list[Held]


def write_switch(work: Workpiece, editors: Sequence[Editor], lead: Editor, visit: Visit) -> None:
    """The `lead` sets the type and the scale of each result. A branch that no family takes stays
    as it is, with conversions around it."""
    wanted = {i: x for i, x in enumerate(visit.results) if x and visit.proto.output[i]}
    proto, place = _giving(visit.proto, list(wanted)), body_of(visit.path)
    bodies, tensors = {a.name: a.g for a in proto.attribute}, list(wanted.values())
    branches: dict[str, _Branch] = {}
    for editor in (lead, *editors):
        for name, body in bodies.items():
            if name not in branches and (*visit.path, name) in editor.trace.scopes:
                branches[name] = _edited(work, editor, (*visit.path, name), body)
    forms = list(map(partial(_form, lead), tensors, next(iter(branches.values())).results))
    node = _copy_without(work.draft(place), lead, visit, proto, list(branches))
    work.copied.add(visit.path)
    for name, body in bodies.items():
        if name in branches:
            node.attributes.add(ir.AttrGraph(name, branches[name].draft.graph))
        else:
            branches[name] = _unedited(node.attributes[name].as_graph(), work.draft(place), tensors)
            note = f"no input takes the {name} of the If {visit.label!r}, so it was not adapted"
            work.edited.notes.append(printable(note))
        draft, results = branches[name]
        for info, (x, own), (data_type, exponent) in zip(body.output, results, forms, strict=True):
            y = draft.give(draft.converted(x, data_type, exponent - own), info.name)
            y.shape = ir.serde.deserialize_type_proto_for_shape(info.type)
    for y, tensor, (data_type, exponent) in zip(node.outputs, tensors, forms, strict=True):
        lead.stand_for(y, tensor, data_type)
        work.held[lead.trace.keys[tensor]] = Held(y, exponent)


def _edited(work: Workpiece, editor: Editor, path: FilePath, body: onnx.GraphProto) -> _Branch:
    draft, scope = work.draft(path), editor.trace.scopes[path]
    draft.graph.name, draft.graph.doc_string = body.name, body.doc_string or None
    editor.write_body(path)
    return _Branch(draft, [editor.held(x) for info in body.output if (x := scope[info.name])])


def _unedited(graph: ir.Graph, outer: GraphDraft, tensors: Sequence[OnnxTensor]) -> _Branch:
    results = list(graph.outputs)
    graph.outputs.clear()
    for x, tensor in zip(results, tensors, strict=True):
        x.dtype = ir.DataType(element_type(tensor.type_name))
    return _Branch(GraphDraft(graph, outer), list(map(Held, results)))


def _form(lead: Editor, tensor: OnnxTensor, inside: Held) -> tuple[str, int]:
    """The type and the exponent of a result."""
    if first := lead.family.first_form(tensor):
        return held_type(tensor, first), lead.family.exponent(first)
    return "bool" if tensor.type_name == "bool" else type_of(inside.value), inside.exponent


def _copy_without(
    draft: GraphDraft, lead: Editor, visit: Visit, proto: onnx.NodeProto, branches: Sequence[str]
) -> ir.Node:
    proto, place = copy.deepcopy(proto), body_of(visit.path)
    for attribute in (a for a in proto.attribute if a.name in branches):
        attribute.g.Clear()
    tensors = {name: visit.scope[name] for name in names_read(proto) if name}
    given = {name: lead.restored(tensor, place) for name, tensor in tensors.items() if tensor}
    return draft.copy(proto, given, visit.scope.path)


def _giving(proto: onnx.NodeProto, places: list[int]) -> onnx.NodeProto:
    """A copy with only those outputs."""
    proto = copy.deepcopy(proto)
    for outputs in (proto.output, *(attribute.g.output for attribute in proto.attribute)):
        for place in sorted(set(range(len(outputs))).difference(places), reverse=True):
            del outputs[place]
    return proto
