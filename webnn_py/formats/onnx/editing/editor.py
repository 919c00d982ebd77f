"""Making the adapted graph out of the user's own nodes, and out of ours where those will not do.

Two kinds of thing get a value in the draft: the values of the adapted graph, and the tensors of the
file. The file's are needed for all that was folded at load, such as shapes and causal masks.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import onnx
import onnx_ir as ir

from webnn_py.errors import NotSupportedError, printable
from webnn_py.formats.onnx.editing.assumptions import Assumptions
from webnn_py.formats.onnx.editing.correspondence import Correspondence
from webnn_py.formats.onnx.editing.drafting import NAME, OURS, RANK, RETYPED, GraphDraft, type_of
from webnn_py.formats.onnx.editing.keeping import KeptNode, held_type, with_attribute
from webnn_py.formats.onnx.editing.measuring import Axis, Measurer
from webnn_py.formats.onnx.editing.replacing import Spelling, replacement
from webnn_py.formats.onnx.editing.tracing import reads
from webnn_py.formats.onnx.editing.versions import FilePath, body_of, is_conversion, path_of
from webnn_py.formats.onnx.editing.workpiece import Held, Workpiece
from webnn_py.formats.onnx.tensors import OnnxTensor, element_type
from webnn_py.formats.onnx.translation import Visit
from webnn_py.graph.nodes import Node, Value


def _is_within(path: FilePath, outer: FilePath) -> bool:
    return path[: len(outer)] == outer


class Editor:
    """For the branches that one family of versions takes. A `place` is the path of the graph in
    which a value is wanted. `write_switch` makes an If, and notes how it holds its results."""

    def __init__(
        self,
        work: Workpiece,
        family: Correspondence,
        assumptions: Assumptions,
        write_switch: Callable[["Editor", Visit], None],
    ) -> None:
        self.family, self.trace, self._twins = family, family.trace, family.twins
        self._work, self._assumptions, self._write_switch = work, assumptions, write_switch

    def write_body(self, place: FilePath) -> None:
        """Going in order keeps each search for operands short."""
        for value in self.family.values_of(place):
            self._value(value, place)

    def check_left_out(self) -> None:
        """Once all is written."""
        self._assumptions.check_left_out(
            lambda visit: visit.path in self._work.copied or self.family.stays(visit.path)
        )

    def held(self, tensor: OnnxTensor) -> Held:
        """In the type and at the scale that cost nothing."""
        trace, work = self.trace, self._work
        if tensor in trace.inputs:
            return Held(work.inputs[trace.inputs[tensor]])
        if not (visit := trace.makers.get(tensor)):
            return work.initializer(tensor)
        if (key := trace.keys[tensor]) not in work.held:
            if trace.is_switch(visit):
                self._write_switch(self, visit)
            elif first := self.family.first_form(tensor):
                x = self.read(tensor, first, body_of(visit.path))
                work.held[key] = Held(x, self.family.exponent(first))
            else:
                self._copy_unchanged(visit)
        return work.held[key]

    def restored(self, tensor: OnnxTensor, place: FilePath) -> ir.Value:
        """As it was in the user's file."""
        x, exponent = self.held(tensor)
        return self._work.draft(place).converted(x, tensor.type_name, -exponent)

    def read(self, tensor: OnnxTensor, value: Value, place: FilePath) -> ir.Value:
        """The value for one who reads it as that tensor. It passes through the nodes that did
        nothing at this size, as x[:512] does for a short x."""
        trace, draft = self.trace, self._work.draft(place)
        if self._is_past_switch(tensor, value):
            return self._like(value, self.held(tensor), draft)
        if not (source := trace.passed_on(tensor)):
            return self._value(value, place)
        visit = trace.makers[tensor]
        if self.family.exponent(value) and visit.proto.op_type == "Pad":
            self._assumptions.check_padding(visit)
        x = draft.cast(self.read(source, value, place), held_type(source, value))
        proto, is_retyped = visit.proto, type_of(x) != source.type_name
        if is_retyped and proto.op_type == "CastLike":
            return x
        if is_retyped and proto.op_type == "Cast":
            proto = with_attribute(proto, "to", element_type(type_of(x)))
        given = {}
        for name, other in reads(visit).items():
            given[name] = x if other is source else self.restored(other, place)
            if "float" in other.type_name and other.type_name == source.type_name:
                given[name] = draft.cast(given[name], type_of(x))
        index = visit.results.index(tensor)
        types = {index: type_of(x) if is_retyped else tensor.type_name}
        return self._copy(visit, proto, given, types, draft)[index]

    def stand_for(self, x: ir.Value, tensor: OnnxTensor, data_type: str) -> None:
        x.dtype = ir.DataType(element_type(data_type))
        x.name = x.meta[NAME] = self.trace.names.get(tensor, x.name)
        x.meta[RANK] = len(tensor.shape)

    def _is_past_switch(self, tensor: OnnxTensor, value: Value) -> bool:
        """Whether it is the result of an If that only passed the value on."""
        trace, first = self.trace, self.trace.tensor(value)
        visit = trace.makers.get(tensor)
        if not (visit and first and trace.is_switch(visit)) or tensor.array is not None:
            return False
        is_inside = first in trace.makers and _is_within(trace.makers[first].path, visit.path)
        return trace.value(first) is trace.value(tensor) and not is_inside

    def _like(self, value: Value, held: Held, draft: GraphDraft) -> ir.Value:
        """In the value's type and at its scale."""
        exponent = self.family.exponent(value) - held.exponent
        return draft.converted(held.value, value.descriptor.data_type, exponent)

    def _value(self, value: Value, place: FilePath) -> ir.Value:
        """It may be bool where the value is uint8."""
        family, work, draft = self.family, self._work, self._work.draft(place)
        if value in family.inputs:
            return work.inputs[family.inputs[value]]
        if found := draft.found(value):
            return found[0]
        if not (node := family.makers.get(value)):
            return draft.remember(value, [self._constant(value, place)])[0]
        if held := self._held_elsewhere(value, node, place):
            return self._like(value, held, draft)
        place = home if _is_within(place, home := self.trace.home(node)) else place
        kept = family.kept.get(value)
        made = self._copy_kept(kept, place) if kept else self._replace(node, place)
        for result, x in made.items():
            work.draft(place).remember(result, [x])
            if tensor := family.made_as(result):
                work.held[self.trace.keys[tensor]] = Held(x, family.exponent(result))
        return made[value]

    def _held_elsewhere(self, value: Value, node: Node[Any], place: FilePath) -> Held | None:
        """By an If, or by what another family has made."""
        trace, path, tensor = self.trace, path_of(node), self.family.made_as(value)
        if _is_within(place, trace.home(node)):
            if tensor and trace.is_switch(trace.makers[tensor]):
                return self.held(tensor)
            return self._work.held.get(trace.keys[tensor]) if tensor else None
        ends = (n for n, step in enumerate(path) if isinstance(step, str))
        visit = trace.visits[path[: next(n for n in ends if not _is_within(place, path[: n + 1]))]]
        if is_conversion(node) or not (tensor or trace.has_one_branch(visit)):
            return None  # It is shared by chance, and can be made again.
        for result in filter(None, visit.results):
            if tensor and trace.value(result) is trace.value(tensor):
                return self.held(result)
        raise NotSupportedError(
            printable(f"a mask leaves a branch of the If {visit.label!r}, and cannot be rewritten ")
            + "while both branches stay; write another format, or export the model first"
        )

    def _copy(
        self,
        visit: Visit,
        proto: onnx.NodeProto,
        given: Mapping[str, ir.Value],
        types: Mapping[int, str],
        draft: GraphDraft,
    ) -> Sequence[ir.Value]:
        """`types` has those of the outputs that may have changed."""
        if found := draft.found(key := (visit.path, *given.values())):
            return found
        node = draft.copy(proto, given, visit.scope.path)
        self._work.copied.add(visit.path)
        if any(type_of(given[name]) != x.type_name for name, x in reads(visit).items()):
            node.meta[RETYPED] = True
        for index, (x, tensor) in enumerate(zip(node.outputs, visit.results, strict=False)):
            if tensor and x.name and (index in types or not types):
                self.stand_for(x, tensor, types.get(index, tensor.type_name))
        return draft.remember(key, node.outputs)

    def _copy_unchanged(self, visit: Visit) -> None:
        place, is_measure = body_of(visit.path), visit.proto.op_type in ("Shape", "Size")
        given = {
            name: self.held(x).value if is_measure else self.restored(x, place)
            for name, x in reads(visit).items()
        }
        outputs = self._copy(visit, visit.proto, given, {}, self._work.draft(place))
        for x, tensor in zip(outputs, visit.results, strict=False):
            if tensor and tensor in self.trace.keys and not self.family.first_form(tensor):
                self._work.held.setdefault(self.trace.keys[tensor], Held(x))

    def _copy_kept(self, kept: KeptNode, place: FilePath) -> dict[Value, ir.Value]:
        draft, visit, given = self._work.draft(place), kept.visit, {}
        if any(map(self.family.exponent, (*kept.operands.values(), *kept.results.values()))):
            self._assumptions.check_scaled(visit)
        for name, tensor in reads(visit).items():
            value = kept.operands.get(name)
            x = self.read(tensor, value, place) if value else self.restored(tensor, place)
            given[name] = draft.cast(x, kept.types[name])
        types = {i: held_type(y, v) for i, v in kept.results.items() if (y := visit.results[i])}
        outputs = self._copy(visit, kept.proto, given, types, draft)
        return {value: outputs[index] for index, value in kept.results.items()}

    def _constant(self, value: Value, place: FilePath) -> ir.Value:
        if source := self.family.source(value):
            return self.restored(source, place)
        if value.data is None or self.family.varies(value):
            if not value.made_by:
                return self._grown(value, place)
            return self._replace(value.made_by, place)[value.made_by.outputs[0]]
        if not (tensor := self.trace.tensor(value)):
            return self._work.draft(place).constant(value.data)
        visit = self.trace.makers.get(tensor)
        if visit and visit.proto.op_type == "Constant":
            node = ir.node("Constant", [], {"value": ir.tensor(value.data)}, name=visit.label)
            self._work.draft(body_of(visit.path)).graph.append(node)
            x = node.outputs[0]
        else:
            name = self.trace.names.get(tensor, tensor.in_file.name if tensor.in_file else "")
            x = self._work.draft(place).constant(value.data, name)
        self.stand_for(x, tensor, value.descriptor.data_type)
        return x

    def _grown(self, value: Value, place: FilePath) -> ir.Value:
        """A constant of our own that differs with the size."""
        reader = self.family.first_readers.get(value)
        label = reader.label if reader else ""
        twins = self._twins.checked(value, label, has_sizes=True)
        arrays = [twin.data for twin in twins.values() if twin.data is not None]
        if not arrays or not (x := self._measurer(reader, twins, place).tensor(arrays)):
            raise self._twins.needs_sizes(label)
        return x

    def _replace(self, node: Node[Any], place: FilePath) -> dict[Value, ir.Value]:
        family, draft = self.family, self._work.draft(place)
        unknown = [
            v is not None and family.is_constant(v) and family.varies(v) for v in node.inputs
        ]
        visit = self.trace.visits.get(self.trace.owner(node))
        # Both branches of an If that gives way are computed, so an index may be out of range.
        spell = partial(
            Spelling, unknown=unknown, clamps=bool(visit and visit.proto.op_type == "If")
        )
        first, twins = spell(node), {0: node}
        if not is_conversion(node):
            twins = self._twins.checked(node, node.label, first.has_sizes)
            if visit:
                parameters = (x for x in reads(visit).values() if not x.operand)
                self._assumptions.check_numbers(visit, parameters)
        own = {value: tensor for value in node.outputs if (tensor := family.made_as(value))}

        def operand(index: int) -> ir.Value:
            value = node.inputs[index]
            assert value
            return draft.cast(self._operand(node, value, place), value.descriptor.data_type)

        def name(op_type: str) -> str:
            is_heir = own and visit and visit.proto.op_type == op_type
            return node.label if is_heir else "/".join(filter(None, (node.label, op_type)))

        spellings = [first, *map(spell, [*twins.values()][1:])]
        measurer = cache(partial(self._measurer, node, twins, place))
        if not (results := replacement(draft, spellings, operand, measurer, name)):
            raise self._twins.needs_sizes(node.label)
        for value, x in zip(node.outputs, results, strict=True):
            x.meta.setdefault(RANK, value.descriptor.rank)
            maker = x.producer()
            if value in own and maker and OURS in maker.meta and NAME not in x.meta:
                self.stand_for(x, own[value], type_of(x))
        return dict(zip(node.outputs, results, strict=True))

    def _operand(self, node: Node[Any], value: Value, place: FilePath) -> ir.Value:
        """As the user's node read it, if it did. Other nodes may share a conversion."""
        origins = () if is_conversion(node) else (node.origin, *node.origin.joined)
        paths = (self.trace.whole(origin.in_file.path) for origin in origins if origin.in_file)
        for visit in filter(None, map(self.trace.visits.get, paths)):
            for tensor in reads(visit).values():
                if (own := self.trace.value(tensor)) and own.origin and own.origin == value.origin:
                    return self.read(tensor, value, place)
        return self._value(value, place)

    def _measurer(
        self, node: Node[Any] | None, versions: Collection[int], place: FilePath
    ) -> Measurer:
        axes = list(self._operand_axes(node, versions, place)) if node else []
        all_sizes = [self._twins.versions[index].sizes for index in versions]
        for name, (_, shape) in self.trace.declared.items():
            for axis, free in enumerate(shape or ()):
                if isinstance(free, str) and free in all_sizes[0]:
                    series = tuple(sizes[free] for sizes in all_sizes)
                    axes.append(Axis(series, partial(self._work.inputs.__getitem__, name), axis))
        return Measurer(self._work.draft(place), axes)

    def _operand_axes(
        self, node: Node[Any], versions: Collection[int], place: FilePath
    ) -> Iterator[Axis]:
        """Of its own operands, and then of those read before it for the same node of the file."""
        fragment = self._twins.fragments.get(self.trace.owner(node), [])
        for reader in (node, *(other for other in fragment[::-1] if other.index < node.index)):
            for value in reader.given_inputs:
                twins = self._twins.of(value)
                shapes = [twins[index].descriptor.shape for index in versions if index in twins]
                is_ours = self.family.is_constant(value) and not self.family.source(value)
                if not is_ours and len(shapes) == len(versions) and len({*map(len, shapes)}) == 1:
                    tensor = partial(self._operand, reader, value, place)
                    for axis, sizes in enumerate(zip(*shapes, strict=True)):
                        yield Axis(sizes, tensor, axis)
