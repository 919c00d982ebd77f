"""Walking ONNX nodes in order: fold each, hand it to its handler, or inline its body."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import onnx

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.errors import DataError, ValidationError
from webnn_py.formats.building import MALFORMED, missing_operator
from webnn_py.formats.onnx.bodies import bound_node, has_standard_body, standard_body
from webnn_py.formats.onnx.control import CONTROL_FLOW, Body, Tensors, sources_of
from webnn_py.formats.onnx.folding import fold, inferred_outputs, settled
from webnn_py.formats.onnx.handlers import HANDLERS
from webnn_py.formats.onnx.node import NeedsConstant, OnnxNode, OnnxResult
from webnn_py.formats.onnx.ordering import needed_nodes
from webnn_py.formats.onnx.scope import Scope
from webnn_py.formats.onnx.tensors import OnnxBuilder, OnnxTensor
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import InFile

MAX_NESTING = 64
MAX_NODES = 1_000_000

_INEXPRESSIBLE = {
    "the shape of its result depends on the data": "Compress NonMaxSuppression NonZero Unique",
    "its result is random": "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform "
    "RandomUniformLike",
    "it has no strings": "ImageDecoder RegexFullMatch StringConcat StringNormalizer StringSplit",
    "it has no sequences or optionals": "ConcatFromSequence Optional OptionalGetElement "
    "OptionalHasElement SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert "
    "SequenceLength SequenceMap SplitToSequence",
}
_PREDICATES = {"And", "Equal", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less", "LessOrEqual"}


class Visit(NamedTuple):
    """A node of the file, with its call's attributes filled in, and what it gave."""

    path: tuple[int | str, ...]
    label: str
    proto: onnx.NodeProto
    scope: Scope
    results: Tensors


class Translator:
    """Goes on past a node that it must refuse, so that the builder lists them all."""

    def __init__(self, model: onnx.ModelProto, builder: OnnxBuilder) -> None:
        self.builder = builder
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        # In the order in which they end, and the last scope of each body by its path.
        self.visits: list[Visit] = []
        self.scopes: dict[tuple[int | str, ...], Scope] = {}
        self._depth = self._count = 0
        self._folded: dict[object, list[NDArray]] = {}

    def run(
        self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], scope: Scope
    ) -> list[OnnxTensor | None]:
        """Translate what the outputs depend on. An empty name is an output that nothing reads."""
        self._depth += 1
        self._count += len(nodes) or 1
        if self._depth > MAX_NESTING or self._count > MAX_NODES:
            raise DataError(
                f"its functions and branches nest over {MAX_NESTING} deep, "
                f"or come to over {MAX_NODES} nodes"
            )
        wanted, self.scopes[scope.place] = set(outputs), scope
        for position in needed_nodes(nodes, wanted):
            proto = bound_node(nodes[position], scope)
            in_file = scope.call or InFile((*scope.place, position), proto.name)
            self._visit(proto, [bool(n) and n in wanted for n in proto.output], scope, in_file)
        self._depth -= 1
        return [scope[name] if name else None for name in outputs]

    def _visit(
        self, proto: onnx.NodeProto, wanted: list[bool], scope: Scope, in_file: InFile
    ) -> None:
        label = scope.fixed_label or proto.name or next(name for name in proto.output if name)
        inputs = [scope[name] if name else None for name in proto.input]
        is_whole = all(x or not name for name, x in zip(proto.input, inputs, strict=True))
        results: Sequence[OnnxTensor | None] = []
        try:
            if is_whole:
                results = self._translate(proto, inputs, wanted, scope, label, in_file)
            elif not self._is_known(proto, scope):
                raise missing_operator(_name(proto), _INEXPRESSIBLE)
        except (Unsupported, *MALFORMED) as error:
            if isinstance(error, NeedsConstant):
                self.builder.needs.append((error.tensor.sources, error.tensor.shape))
            is_clear = isinstance(error, Unsupported | ValidationError)
            self.builder.refuse(_name(proto), error if is_clear else f"malformed: {error}", label)
        if not results:
            results = self._stand_ins(proto, inputs, scope)
        # Only its shape can make a known result of a tensor that is not known.
        if any(x and (x.varies or x.array is None) for x in inputs):
            for tensor in (x for x in results if x and x.array is not None and x not in inputs):
                tensor.varies = True
        for index, name in enumerate(proto.output):
            self._define(scope, name, results[index] if index < len(results) else None)
        if not scope.call:
            self.visits.append(Visit(in_file.path, scope.path + label, proto, scope, results))

    def _define(self, scope: Scope, name: str, tensor: OnnxTensor | None) -> None:
        scope[name] = tensor
        if tensor and name and not scope.call:
            self.builder.name(tensor, InFile(scope.place, name))

    def _is_known(self, proto: onnx.NodeProto, scope: Scope) -> bool:
        return (
            _name(proto) in (*HANDLERS, *CONTROL_FLOW)
            or (proto.domain, proto.op_type, proto.overload) in self._functions
            or has_standard_body(proto, scope)
        )

    def _translate(
        self,
        proto: onnx.NodeProto,
        inputs: list[OnnxTensor | None],
        wanted: list[bool],
        scope: Scope,
        label: str,
        in_file: InFile,
    ) -> Sequence[OnnxTensor | None]:
        attributes = {attribute.name: attribute for attribute in proto.attribute}
        opset = scope.opsets.get(proto.domain, 1)
        node = OnnxNode(proto.op_type, opset, inputs, attributes, wanted, self.builder)
        self.builder.begin(scope.path + label, in_file)
        if function := self._functions.get((proto.domain, proto.op_type, proto.overload)):
            inner = scope.calling(function, proto, in_file)
            inner.path += f"{label}/"
            return self._inline(function, inputs, wanted, inner)
        if control := CONTROL_FLOW.get(_name(proto)):
            inner_results = control(node, inputs, partial(self._body, node, scope, in_file))
            return [x and _outside(x) for x in inner_results]
        if _name(proto) == "Identity" and node.known(0) is not None:
            return inputs  # Exporters share weights this way.
        if folded := fold(proto, inputs, scope.opsets, self._folded):
            folded[0].origin = node if proto.op_type == "Cast" else None
            return folded
        if handler := HANDLERS.get(_name(proto)):
            given = handler(node)
            results = list(given) if isinstance(given, Sequence) else [given]
            node.check_all_read()
            for index, is_wanted in enumerate(wanted):
                if is_wanted and (index >= len(results) or results[index] is None):
                    raise Unsupported(f"webnn_py has not written its output {index}")
            return [self._tensor(result, node, inputs) for result in results]
        if has_standard_body(proto, scope):
            body = standard_body(proto, inputs, scope)
            inner = scope.calling(body, proto, in_file)
            inner.fixed_label, inner.call = label, in_file
            return self._inline(body, inputs, wanted, inner)
        raise missing_operator(_name(proto), _INEXPRESSIBLE)

    def _body(self, node: OnnxNode, scope: Scope, owner: InFile, attribute: str) -> Body:
        body, label, place = node.attribute(attribute), self.builder.label, (*owner.path, attribute)
        outputs = [info.name for info in body.output]
        if node.op_type == "If":
            outputs = [name if node.wants(index) else "" for index, name in enumerate(outputs)]
        # All steps share the body's initializers.
        constants = Scope(scope.opsets, self.builder.path, body, scope, place)

        def run(inputs: Tensors) -> Tensors:
            inner = Scope(scope.opsets, self.builder.path, None, constants, place)
            inner.declared = constants.declared
            for info, tensor in zip(body.input, inputs, strict=True):
                self._define(inner, info.name, tensor)
            results = self.run(body.node, outputs, inner)
            self.builder.begin(label, owner)
            return results

        return run

    def _tensor(
        self, result: OnnxResult, node: OnnxNode, inputs: list[OnnxTensor | None]
    ) -> OnnxTensor | None:
        if not isinstance(result, MLOperand):
            return None if result is None else OnnxTensor.of(result)
        name = result.data_type
        if name == "uint8" and _gives_bool(node):
            name = "bool"
        sources = sources_of(inputs)
        origin = node if node.op_type in ("Cast", "Exp", "ReduceMax", "ReduceSum", "Sub") else None
        return OnnxTensor(name, result.shape, operand=result, sources=sources, origin=origin)

    def _inline(
        self,
        function: onnx.FunctionProto,
        inputs: list[OnnxTensor | None],
        wanted: list[bool],
        inner: Scope,
    ) -> list[OnnxTensor | None]:
        inner.update((name, x) for name, x in zip(function.input, inputs, strict=False) if x)
        inner.absent = {"", *function.input} - inner.keys()
        if len(wanted) > len(function.output):
            raise Unsupported(f"it has {len(wanted)} outputs, and its body {len(function.output)}")
        names = [name if use else "" for name, use in zip(function.output, wanted, strict=False)]
        return self.run(function.node, names, inner)

    def _stand_ins(
        self, proto: onnx.NodeProto, inputs: list[OnnxTensor | None], scope: Scope
    ) -> list[OnnxTensor | None]:
        """Inputs in place of a refused node's outputs, so that later nodes are checked too."""
        inferred = inferred_outputs(proto, inputs, scope.opsets)
        results: list[OnnxTensor | None] = [None] * len(proto.output)
        for index, name in enumerate(proto.output):
            with suppress(Unsupported, ValidationError):
                found = inferred.get(name) or settled(scope.declared.get(name, onnx.TypeProto()))
                if found:
                    x = self.builder.input(name, found[1], self.builder.carrier(found[0]))
                    results[index] = OnnxTensor(*found, operand=x, sources=sources_of(inputs))
        return results


def _outside(x: OnnxTensor) -> OnnxTensor:
    """A body's result as a tensor of its own, since another path may give another."""
    if x.array is None:
        return replace(x, origin=None)
    return replace(OnnxTensor.of(x.array), sources=x.sources, varies=True)


def _name(proto: onnx.NodeProto) -> str:
    return f"{proto.domain}.{proto.op_type}" if proto.domain else str(proto.op_type)


def _gives_bool(node: OnnxNode) -> bool:
    """Whether a uint8 result is ONNX's bool."""
    if node.op_type == "Cast":
        return bool(node.attribute("to") == onnx.TensorProto.BOOL)
    if node.op_type == "EyeLike" and node.stated("dtype"):
        return bool(node.attribute("dtype") == onnx.TensorProto.BOOL)
    like = 1 if node.op_type in ("Where", "CastLike", "QLinearWhere") else 0
    return node.op_type in _PREDICATES or (node.has(like) and node.onnx_type(like) == "bool")
