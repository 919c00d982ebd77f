"""An If whose condition was known at load. Each branch is edited by a family that takes it."""

import copy
from collections.abc import Sequence

import onnx
import onnx_ir as ir

from webnn_py.formats.onnx.editing.drafting import Draft, type_of
from webnn_py.formats.onnx.editing.editor import Editor
from webnn_py.formats.onnx.editing.tracing import reads
from webnn_py.formats.onnx.editing.versions import body_of
from webnn_py.formats.onnx.editing.workpiece import Held, Workpiece
from webnn_py.formats.onnx.ordering import names_read
from webnn_py.formats.onnx.tensors import element_type
from webnn_py.formats.onnx.translation import Visit


def write_switch(work: Workpiece, editors: Sequence[Editor], lead: Editor, visit: Visit) -> None:
    """The branch of the `lead` sets the type and the scale of each result. One that no family
    takes stays as it is, with conversions around it."""
    wanted = {i: x for i, x in enumerate(visit.results) if x and visit.proto.output[i]}
    proto, place = _giving(visit.proto, list(wanted)), body_of(visit.path)
    bodies = {attribute.name: attribute.g for attribute in proto.attribute}
    drafts, results = dict[str, Draft](), dict[str, list[Held]]()
    for editor in (lead, *editors):
        for name, body in bodies.items():
            if name not in drafts and (
                scope := editor.trace.scopes.get(inner := (*visit.path, name))
            ):
                editor.write_body(inner)
                drafts[name] = work.draft(inner)
                results[name] = [editor.held(x) for info in body.output if (x := scope[info.name])]
                for field in ("node", "initializer", "sparse_initializer", "value_info"):
                    body.ClearField(field)
    forms = [
        ("bool" if tensor.type_name == "bool" else type_of(x), exponent)
        for tensor, (x, exponent) in zip(wanted.values(), next(iter(results.values())), strict=True)
    ]
    infos = {name: list(body.output) for name, body in bodies.items()}
    for name in drafts:
        bodies[name].ClearField("output")
    given = {name: lead.restored(reads(visit)[name], place) for name in names_read(proto) if name}
    node = work.draft(place).copy(proto, given, visit.scope.path)
    for name, body in bodies.items():
        if name in drafts:
            graph = drafts[name].graph
            graph.name, graph.doc_string = body.name, body.doc_string or None
            node.attributes.add(ir.AttrGraph(name, graph))
        else:
            graph = node.attributes[name].as_graph()
            drafts[name], results[name] = (
                Draft(graph, work.draft(place)),
                list(map(Held, graph.outputs)),
            )
            for x, tensor in zip(graph.outputs, wanted.values(), strict=True):
                x.dtype = ir.DataType(element_type(tensor.type_name))
            graph.outputs.clear()
            work.edited.notes.append(
                f"no input takes the {name} of the If {visit.label!r}, so it was not adapted"
            )
        for info, (x, own), (data_type, exponent) in zip(
            infos[name], results[name], forms, strict=True
        ):
            y = drafts[name].give(drafts[name].converted(x, data_type, exponent - own), info.name)
            y.shape = ir.serde.deserialize_type_proto_for_shape(info.type)
    for y, tensor, (data_type, exponent) in zip(node.outputs, wanted.values(), forms, strict=True):
        lead.stand_for(y, tensor, data_type)
        work.held[lead.trace.keys[tensor]] = Held(y, exponent)


def _giving(proto: onnx.NodeProto, places: list[int]) -> onnx.NodeProto:
    """A copy with only those outputs."""
    proto = copy.deepcopy(proto)
    for outputs in (proto.output, *(attribute.g.output for attribute in proto.attribute)):
        for place in sorted(set(range(len(outputs))).difference(places), reverse=True):
            del outputs[place]
    return proto
