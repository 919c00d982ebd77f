"""Making the adapted graph out of the user's own nodes, and out of ours where those will not do.

Two kinds of thing get a value in the draft: the values of the adapted graph, and the tensors of the
file. The file's are needed for all that was folded at load, such as shapes and causal masks.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import onnx
import onnx_ir as ir

from webnn_py.errors import NotSupportedError, printable
from webnn_py.formats.onnx.editing.drafting import NAME, OURS, RANK, RETYPED, Draft, type_of
from webnn_py.formats.onnx.editing.keeping import Kept, held_type, is_same_constant, kept_node
from webnn_py.formats.onnx.editing.measuring import Axis, Measurer, are_same
from webnn_py.formats.onnx.editing.replacing import Spelling, replacement
from webnn_py.formats.onnx.editing.tracing import Trace, is_switch, reads
from webnn_py.formats.onnx.editing.versions import FilePath, Twins, body_of, path_of
from webnn_py.formats.onnx.editing.workpiece import Held, Workpiece
from webnn_py.formats.onnx.tensors import OnnxTensor, element_type
from webnn_py.formats.onnx.translation import Visit
from webnn_py.graph.nodes import Graph, Node, Value


def _is_within(path: FilePath, outer: FilePath) -> bool:
    return path[: len(outer)] == outer


def _is_conversion(node: Node[Any]) -> bool:
    """Whether it gives its operand in another type or at another scale."""
    last = node.given_inputs[-1]
    is_scaling = node.op.name == "mul" and last.data is not None and not last.descriptor.shape
    is_same = node.given_inputs[0].origin == node.outputs[0].origin
    return is_same and (is_scaling or node.op.name == "cast")


def _by_path(graph: Graph) -> dict[FilePath, list[Node[Any]]]:
    """The nodes that come from each of the file's, or from within it."""
    found = defaultdict(list)
    for node in graph.nodes:
        path = path_of(node)
        for end in range(1, len(path) + 1):
            found[path[:end]].append(node)
    return found


class Editor:
    """For the branches that one family of versions takes. A `place` is the path of the graph in
    which a value is wanted. `write_switch` makes an If, and notes how it holds its results."""

    def __init__(
        self,
        work: Workpiece,
        trace: Trace,
        twins: Twins,
        write_switch: Callable[["Editor", Visit], None],
    ) -> None:
        self.trace, self._work, self._twins, self._write_switch = trace, work, twins, write_switch
        self.adapted = adapted = twins.versions[0].adapted
        self._makers = {value: node for node in adapted.nodes for value in node.outputs}
        self._inputs = {value: work.inputs[name] for name, value in adapted.inputs.items()}
        # The form in which each tensor is first made.
        self._firsts = {trace.tensor(value): value for value in self._inputs}
        for value, node in self._makers.items():
            visit = (tensor := trace.tensor(value)) and trace.makers.get(tensor)
            if visit and visit.path == trace.owner(node) and not _is_conversion(node):
                self._firsts.setdefault(tensor, value)
        self._staying: set[FilePath] = set()
        self._kept = {v: kept for kept in self._kept_nodes() for v in kept.results.values()}
        self._varies = cache(self._differs)

    def _kept_nodes(self) -> Iterator[Kept]:
        old, new = _by_path(self.trace.graph), _by_path(self.adapted)
        for path, visit in sorted(self.trace.visits.items(), key=lambda item: len(item[0])):
            if is_switch(visit) or self._is_in_kept_node(path):
                continue
            if kept := kept_node(self._work.model, self.trace, visit, old[path], new[path]):
                self._staying.add(path)
                yield kept

    def _is_in_kept_node(self, path: FilePath) -> bool:
        return any(path[:end] in self._staying for end in range(len(path)))

    def write_body(self, place: FilePath) -> None:
        """Going in order keeps each search for operands short."""
        for value, node in self._makers.items():
            is_inner = path_of(node) in self._staying or self._is_in_kept_node(path_of(node))
            if self.trace.home(node) == place and (value in self._kept or not is_inner):
                self._value(value, place)

    def held(self, tensor: OnnxTensor) -> Held:
        """In the type and at the scale that cost nothing."""
        trace, work = self.trace, self._work
        if tensor in trace.inputs:
            return Held(work.inputs[trace.inputs[tensor]])
        if not (visit := trace.makers.get(tensor)):
            return work.initializer(tensor)
        if (key := trace.keys[tensor]) not in work.held:
            place, first = body_of(visit.path), self._firsts.get(trace.tensor(trace.value(tensor)))
            if is_switch(visit):
                self._write_switch(self, visit)
            elif first:
                work.held[key] = Held(self.read(tensor, first, place), self._exponent(first))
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
        if not (source := trace.passed_on(tensor)):
            if self._is_past_switch(tensor, value):
                return self._like(value, self.held(tensor), draft)
            return self._value(value, place)
        visit = trace.makers[tensor]
        x = draft.cast(self.read(source, value, place), held_type(source, value))
        is_retyped = type_of(x) != source.type_name
        if is_retyped and visit.proto.op_type in ("Cast", "CastLike"):
            return x
        given = {}
        for name, other in reads(visit).items():
            given[name] = x if other is source else self.restored(other, place)
            if "float" in other.type_name and other.type_name == source.type_name:
                given[name] = draft.cast(given[name], type_of(x))
        index = visit.results.index(tensor)
        types = {index: type_of(x) if is_retyped else tensor.type_name}
        return self._copy(visit, visit.proto, given, types, draft)[index]

    def _is_past_switch(self, tensor: OnnxTensor, value: Value) -> bool:
        """Whether it is the result of an If that only passed the value on."""
        visit, first = self.trace.makers.get(tensor), self.trace.tensor(value)
        if not visit or not is_switch(visit) or not first or tensor.array is not None:
            return False
        maker = self.trace.makers.get(first)
        is_inside = maker and _is_within(maker.path, visit.path)
        return self.trace.value(first) is self.trace.value(tensor) and not is_inside

    def _like(self, value: Value, held: Held, draft: Draft) -> ir.Value:
        """In the value's type and at its scale."""
        if (type_of(held.value), value.descriptor.data_type) == ("bool", "uint8"):
            return held.value
        exponent = self._exponent(value) - held.exponent
        return draft.converted(held.value, value.descriptor.data_type, exponent)

    def _exponent(self, value: Value) -> int:
        if not (node := self._makers.get(value)) or not value.descriptor.type.is_float:
            return 0
        if not _is_conversion(node):
            return node.origin.exponent
        factors = (x.data.item() for x in node.given_inputs[1:] if x.data is not None)
        return self._exponent(node.given_inputs[0]) + sum(round(math.log2(x)) for x in factors)

    def _value(self, value: Value, place: FilePath) -> ir.Value:
        """It may be bool where the value is uint8."""
        draft, node = self._work.draft(place), self._makers.get(value)
        if value in self._inputs:
            return self._inputs[value]
        if found := draft.found(value):
            return found[0]
        if not node:
            return draft.remember(value, [self._constant(value, place)])[0]
        home, tensor = self.trace.home(node), self.trace.tensor(value)
        key = self.trace.keys.get(tensor) if tensor and self._firsts.get(tensor) is value else None
        if not _is_within(place, home) and not _is_conversion(node):
            return self._like(value, self._out_of_branch(value, node, place), draft)
        if key in self._work.held:  # Another family has made it.
            return self._like(value, self._work.held[key], draft)
        place = home if _is_within(place, home) else place
        draft = self._work.draft(place)
        kept = self._kept.get(value)
        made = self._copy_kept(kept, place) if kept else self._replace(node, place)
        for result, x in made.items():
            draft.remember(result, [x])
            if (tensor := self.trace.tensor(result)) and self._firsts.get(tensor) is result:
                self._work.held[self.trace.keys[tensor]] = Held(x, self._exponent(result))
        return made[value]

    def _out_of_branch(self, value: Value, node: Node[Any], place: FilePath) -> Held:
        trace, path = self.trace, path_of(node)
        ends = (n for n, step in enumerate(path) if isinstance(step, str))
        end = next(n for n in ends if not _is_within(place, path[: n + 1]))
        visit, first = trace.visits[path[:end]], trace.tensor(value)
        for tensor in filter(None, visit.results):
            if first and trace.value(tensor) is trace.value(first):
                return self.held(tensor)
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
        draft: Draft,
    ) -> Sequence[ir.Value]:
        """`types` has those of the outputs that have changed."""
        if found := draft.found(key := (visit.path, *given.values())):
            return found
        node = draft.copy(proto, given, visit.scope.path)
        if any(type_of(given[name]) != x.type_name for name, x in reads(visit).items()):
            node.meta[RETYPED] = True
        for index, (x, tensor) in enumerate(zip(node.outputs, visit.results, strict=False)):
            if tensor:
                self.stand_for(x, tensor, types.get(index, tensor.type_name))
        return draft.remember(key, node.outputs)

    def stand_for(self, x: ir.Value, tensor: OnnxTensor, data_type: str) -> None:
        x.dtype = ir.DataType(element_type(data_type))
        x.name = x.meta[NAME] = self.trace.names.get(tensor, x.name)
        x.meta[RANK] = len(tensor.shape)

    def _copy_unchanged(self, visit: Visit) -> None:
        place, is_measure = body_of(visit.path), visit.proto.op_type in ("Shape", "Size")
        given = {
            name: self.held(x).value if is_measure else self.restored(x, place)
            for name, x in reads(visit).items()
        }
        outputs = self._copy(visit, visit.proto, given, {}, self._work.draft(place))
        for x, tensor in zip(outputs, visit.results, strict=False):
            if tensor and tensor in self.trace.keys:
                self._work.held.setdefault(self.trace.keys[tensor], Held(x))

    def _copy_kept(self, kept: Kept, place: FilePath) -> dict[Value, ir.Value]:
        draft, visit, given = self._work.draft(place), kept.visit, {}
        for name, tensor in reads(visit).items():
            value = kept.operands.get(name)
            x = self.read(tensor, value, place) if value else self.restored(tensor, place)
            given[name] = draft.cast(x, kept.types[name])
        results = {i: (visit.results[i], value) for i, value in kept.results.items()}
        types = {i: held_type(tensor, value) for i, (tensor, value) in results.items() if tensor}
        outputs = self._copy(visit, kept.proto, given, types, draft)
        for index, x in enumerate(outputs):
            if index not in types:  # Nothing reads it, and its type may have changed.
                x.meta.pop(NAME, None)
        return {value: outputs[index] for index, value in kept.results.items()}

    def _differs(self, value: Value) -> bool:
        """Whether a constant does, from one size to another."""
        if value.made_by and any(map(self._varies, value.made_by.given_inputs)):
            return True
        if tensor := self._source(value):
            return tensor.varies
        twins = self._twins.of(value).values()
        if len({twin.descriptor for twin in twins}) > 1:
            return True
        arrays = [twin.data for twin in twins if twin.data is not None]
        return bool(arrays) and not value.made_by and not are_same(arrays)

    def _source(self, constant: Value) -> OnnxTensor | None:
        """The tensor that it is, unchanged."""
        tensor = None if constant.made_by else self.trace.tensor(constant)
        own = tensor and self.trace.value(tensor)
        return (
            tensor if own and (constant.data is None or is_same_constant(own, constant)) else None
        )

    def _constant(self, value: Value, place: FilePath) -> ir.Value:
        draft, tensor = self._work.draft(place), self.trace.tensor(value)
        if source := self._source(value):
            return self.restored(source, place)
        if value.made_by and (value.data is None or self._varies(value)):
            return self._replace(value.made_by, place)[value.made_by.outputs[0]]
        if value.data is None or self._varies(value):
            return self._measured(value, place)
        if not tensor:
            return draft.constant(value.data)
        name = self.trace.names.get(tensor) or (tensor.in_file and tensor.in_file.name) or ""
        visit = self.trace.makers.get(tensor)
        if visit and visit.proto.op_type == "Constant":
            attributes = {"value": ir.tensor(value.data)}
            node = ir.node("Constant", [], attributes, name=visit.label)
            self._work.draft(body_of(visit.path)).graph.append(node)
            x = node.outputs[0]
        else:
            x = draft.constant(value.data, name)
        self.stand_for(x, tensor, value.descriptor.data_type)
        x.meta[NAME] = x.name
        return x

    def _measured(self, value: Value, place: FilePath) -> ir.Value:
        """A constant of our own that differs with the size."""
        reader = next((n for n in self.adapted.nodes if value in n.inputs), None)
        label = reader.label if reader else "that reads a constant"
        twins = self._twins.checked(value, label, has_sizes=True)
        arrays = [twin.data for twin in twins.values() if twin.data is not None]
        axes = [*(self._axes(reader, twins, place) if reader else ()), *self._input_axes(twins)]
        if not arrays or not (x := Measurer(self._work.draft(place), axes).tensor(arrays)):
            raise self._twins.needs_sizes(label)
        return x

    def _replace(self, node: Node[Any], place: FilePath) -> dict[Value, ir.Value]:
        trace, draft = self.trace, self._work.draft(place)
        unknown = [i for i, v in enumerate(node.inputs) if v and self._is_unknown(v)]
        first, is_plain = Spelling(node, unknown), _is_conversion(node) or node.op.name == "cast"
        twins = {0: node} if is_plain else self._twins.checked(node, node.label, first.has_sizes)
        visit = None if is_plain else trace.visits.get(trace.owner(node))
        if visit:
            self._check_not_baked(visit)
        own = {v: x for v in node.outputs if self._firsts.get(x := trace.tensor(v)) is v and x}

        def operand(index: int) -> ir.Value:
            value = node.inputs[index]
            assert value
            x = self._value(value, place) if is_plain else self._operand(node, value, place)
            return draft.cast(x, value.descriptor.data_type)

        def name(op_type: str) -> str:
            is_heir = own and visit and visit.proto.op_type == op_type
            return node.label if is_heir else f"{node.label}/{op_type}".lstrip("/")

        @cache
        def measurer() -> Measurer:
            return Measurer(draft, [*self._axes(node, twins, place), *self._input_axes(twins)])

        spellings = [first, *(Spelling(twin, unknown) for twin in [*twins.values()][1:])]
        if not (results := replacement(draft, spellings, operand, measurer, name)):
            raise self._twins.needs_sizes(node.label)
        made = dict(zip(node.outputs, results, strict=True))
        for value, x in made.items():
            x.meta.setdefault(RANK, value.descriptor.rank)
        for value, tensor in own.items():
            x = made[value]
            if (maker := x.producer()) and OURS in maker.meta and NAME not in x.meta:
                self.stand_for(x, tensor, type_of(x))
        return made

    def _is_unknown(self, value: Value) -> bool:
        return value not in self._makers and value not in self._inputs and self._varies(value)

    def _visits(self, node: Node[Any]) -> Iterator[Visit]:
        """Those whose work it does."""
        places = (origin.in_file for origin in (node.origin, *node.origin.joined))
        paths = (self.trace.whole(in_file.path) for in_file in places if in_file)
        return (self.trace.visits[path] for path in paths if path in self.trace.visits)

    def _operand(self, node: Node[Any], value: Value, place: FilePath) -> ir.Value:
        """As the user's node read it, if it did."""
        for visit in self._visits(node):
            for tensor in reads(visit).values():
                if (
                    value.origin
                    and (own := self.trace.value(tensor))
                    and own.origin == value.origin
                ):
                    return self.read(tensor, value, place)
        return self._value(value, place)

    def _check_not_baked(self, visit: Visit) -> None:
        for tensor in reads(visit).values():
            if not tensor.operand and (name := self.trace.baked_behind(tensor)):
                raise NotSupportedError(
                    printable(f"the node {visit.label!r} must be written in a way that depends on ")
                    + printable(f"the input {name!r}; export the model with its value first")
                )

    def _axes(
        self, node: Node[Any], versions: Mapping[int, Any], place: FilePath
    ) -> Iterator[Axis]:
        """Those of its operands, and then of what was read before it for the same node."""
        fragment = self._twins.fragments[self.trace.owner(node)] if node.index >= 0 else []
        for reader in (node, *(other for other in fragment[::-1] if other.index < node.index)):
            for value in reader.given_inputs:
                twins = self._twins.of(value)
                is_known = value in self._makers or value in self._inputs or self._source(value)
                shapes = [twins[i].descriptor.shape for i in versions if i in twins]
                if is_known and len(shapes) == len(versions) and len(set(map(len, shapes))) == 1:
                    tensor = partial(self._operand, reader, value, place)
                    for axis, sizes in enumerate(zip(*shapes, strict=True)):
                        yield Axis(sizes, tensor, axis)

    def _input_axes(self, versions: Mapping[int, Any]) -> Iterator[Axis]:
        all_sizes = [self._twins.versions[place].sizes for place in versions]
        for name, (_, shape) in self.trace.declared.items():
            for axis, free in enumerate(shape or ()):
                if isinstance(free, str) and free in all_sizes[0]:
                    series = tuple(sizes[free] for sizes in all_sizes)
                    yield Axis(series, partial(self._work.inputs.__getitem__, name), axis)
