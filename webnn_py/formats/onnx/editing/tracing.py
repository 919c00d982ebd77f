"""What our reader makes of each node and tensor of the file, at one size."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from webnn_py.formats.onnx.editing.versions import (
    FilePath,
    Version,
    body_of,
    is_conversion,
    path_of,
)
from webnn_py.formats.onnx.model import OnnxFile
from webnn_py.formats.onnx.ordering import names_read
from webnn_py.formats.onnx.tensors import OnnxBuilder, OnnxTensor
from webnn_py.formats.onnx.translation import Visit
from webnn_py.formats.target import Target
from webnn_py.graph.nodes import InFile, Node, Value

# ONNX's reader folds with an evaluator of its own.
ANY_TARGET = Target(lambda graph, inputs: {})


def reads(visit: Visit) -> dict[str, OnnxTensor]:
    """The node's inputs, and what its subgraphs take from around it."""
    return {name: x for name in names_read(visit.proto) if name and (x := visit.scope[name])}


class Trace:
    """A switch is an If whose branches are edited where they are. Any other node with a body
    counts as one, with all that is in it."""

    def __init__(self, file: OnnxFile, version: Version, fixed: Mapping[str, int]) -> None:
        baked = {name: x for name, x in version.original.absent.items() if x is not None}
        fed = version.original.input_descriptors.items()
        blanks = {name: np.broadcast_to(0, x.shape) for name, x in fed if name in file.inputs}
        shapes = file.shapes({**version.sizes, **fixed}, {**blanks, **baked})
        self._builder = OnnxBuilder(ANY_TARGET, file.path)
        self.graph, translator = file.translation(self._builder, shapes, baked)
        self.scopes, self.declared, self.path = translator.scopes, file.inputs, file.path
        nested = (v for v in translator.visits if any(a.HasField("g") for a in v.proto.attribute))
        self._wholes = {visit.path for visit in nested if not self._may_switch(visit, version)}
        self.visits = {v.path: v for v in translator.visits if self.whole(v.path) == v.path}
        top = self.scopes[()]
        self.inputs = {x: name for name in (*file.inputs, *file.state) if (x := top[name])}
        self.baked = {x for x, name in self.inputs.items() if name in baked}
        # Of each tensor that a node gives: that node, and the tensor's name beside it.
        self.makers: dict[OnnxTensor, Visit] = {}
        self.keys: dict[OnnxTensor, InFile] = {}
        # The name that it has in the outermost function, once functions are inlined.
        self.names: dict[OnnxTensor, str] = {}
        self._firsts: dict[InFile | None, OnnxTensor] = {}
        for visit in self.visits.values():
            self._note(visit)
        for tensor in filter(None, top.values()):
            self._note_value(tensor)

    def _may_switch(self, visit: Visit, version: Version) -> bool:
        """An If on data is read as `where`, and can stay if the adapted graph has no more."""
        if visit.proto.op_type != "If" or self.has_one_branch(visit):
            return bool(visit.proto.op_type == "If")
        old, new = (
            [n.op.name for n in graph.nodes if path_of(n) == visit.path and not is_conversion(n)]
            for graph in (self.graph, version.adapted)
        )
        return old == new

    def has_one_branch(self, visit: Visit) -> bool:
        return reads(visit)[visit.proto.input[0]].array is not None

    def is_switch(self, visit: Visit) -> bool:
        return visit.proto.op_type == "If" and visit.path not in self._wholes

    def _note(self, visit: Visit) -> None:
        given = list(reads(visit).values())
        for operand in given:
            self._note_value(operand)
        for name, tensor in zip(visit.proto.output, visit.results, strict=False):
            if name and tensor and tensor not in given:
                self.makers.setdefault(tensor, visit)
                self.keys.setdefault(tensor, InFile(visit.scope.place, name))
                self.names[tensor] = visit.scope.path + name
                self._note_value(tensor)

    def _note_value(self, tensor: OnnxTensor) -> None:
        if (value := self.value(tensor)) and value.origin:
            self._firsts.setdefault(value.origin, tensor)

    def whole(self, path: FilePath) -> FilePath:
        """That of the node that the path counts as."""
        return next((path[:n] for n in range(1, len(path)) if path[:n] in self._wholes), path)

    def owner(self, node: Node[Any]) -> FilePath:
        return self.whole(path_of(node))

    def home(self, node: Node[Any]) -> FilePath:
        return body_of(self.owner(node))

    def value(self, tensor: OnnxTensor) -> Value | None:
        """None if no node has read it as an operand."""
        return self._builder.value(tensor.operand) if tensor.operand else None

    def tensor(self, value: Value | None) -> OnnxTensor | None:
        """The first that a value of this or of the adapted graph stands for."""
        return self._firsts.get(value.origin) if value else None

    def passed_on(self, tensor: OnnxTensor) -> OnnxTensor | None:
        """The tensor that it is, if its node does nothing at this size. At another it may."""
        visit, value = self.makers.get(tensor), self.value(tensor)
        given = reads(visit).values() if visit and value and not self.is_switch(visit) else ()
        return next((x for x in given if self.value(x) is value), None)

    def behind(self, tensor: OnnxTensor) -> list[OnnxTensor]:
        """A known tensor and those that vary among what it is computed from, as far as shapes."""
        found = [tensor]
        for x in found:
            if (visit := self.makers.get(x)) and visit.proto.op_type not in ("Shape", "Size"):
                found += {y for y in reads(visit).values() if y.varies and y not in found}
        return found
