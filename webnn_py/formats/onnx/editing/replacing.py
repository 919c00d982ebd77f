"""One node of our graph as ONNX nodes that hold at every size."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import onnx
import onnx_ir as ir

from webnn_py.formats.onnx.editing.drafting import GraphDraft, type_of
from webnn_py.formats.onnx.editing.measuring import Measurer
from webnn_py.formats.onnx.emitting import FORMS, Operand
from webnn_py.formats.onnx.tensors import type_name
from webnn_py.formats.onnx.writer import OPSET, attribute_value, lowered
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.nodes import Graph, Node, Value, part_of
from webnn_py.legalization.rewriting import Rewriter
from webnn_py.operators.activations import Linear

# Their operands or attributes spell out sizes.
_SIZED = {"AveragePool", "Expand", "LpPool", "MaxPool", "Pad", "Reshape", "Resize", "Slice"}
_SIZED |= {"Split", "Tile"}


class _Step(NamedTuple):
    """An ONNX node. An operand is a name, which is empty if it is absent, or a constant."""

    op_type: str
    operands: list[str | NDArray]
    attributes: dict[str, Any]
    outputs: list[str]

    @property
    def outline(self) -> tuple[Any, ...]:
        names = [x if isinstance(x, str) else None for x in self.operands]
        return self.op_type, names, self.attributes, self.outputs


def _direct(node: Node[Any]) -> Graph:
    """As nodes that have a form in ONNX. A target may lack float32, so `linear` is not widened."""
    if not isinstance(node.op, Linear):
        return lowered(part_of([node], node.outputs))
    b = Rewriter(node.label)
    y = b.times(b.operand(node.given_inputs[0]), node.op.alpha)
    return part_of(*b.piece([b.offset(y, node.op.beta) if node.op.beta else y]))


class Spelling:
    """What the writer emits for a node at one size. Its inputs are named by their places."""

    def __init__(self, node: Node[Any], unknown: Sequence[bool], clamps: bool) -> None:
        """The `unknown` inputs differ with the size, even if they are constants."""
        pairs = zip(node.inputs, unknown, strict=True)
        inputs = [v and Value(v.descriptor, None if is_open else v.data) for v, is_open in pairs]
        origin = node.origin if clamps else node.origin._replace(indices_in_range=True)
        node = replace(node, inputs=tuple(inputs), origin=origin)
        graph = _direct(node)
        self.steps: list[_Step] = []
        self._names = {value: str(place) for place, value in enumerate(inputs) if value}
        for part in graph.nodes:
            self._form = FORMS[part.op.name]
            names = self._form.emit(self, part, *part.inputs)
            self._names.update(zip(part.outputs, names, strict=True))
        self.results = [self._names[value] for value in graph.outputs.values()]

    @property
    def has_sizes(self) -> bool:
        return any(step.op_type in _SIZED for step in self.steps)

    def main(self, *inputs: Operand, outputs: int = 1, **attributes: Any) -> list[str]:
        return self._add(self._form.op_type, inputs, attributes, outputs)

    def helper(self, op_type: str, *inputs: Operand, **attributes: Any) -> str:
        return self._add(op_type, inputs, attributes, 1)[0]

    def cast(self, x: Operand, data_type: str) -> str:
        return self.helper("Cast", x, to=DATA_TYPES[data_type])

    def _add(
        self, op_type: str, inputs: Sequence[Operand], given: dict[str, Any], count: int
    ) -> list[str]:
        operands = list(map(self._operand, inputs))
        while isinstance(operands[-1], str) and not operands[-1]:
            operands.pop()
        attributes = {key: attribute_value(x) for key, x in given.items() if x is not None}
        outputs = [f"{len(self.steps)}.{place}" for place in range(count)]
        self.steps.append(_Step(op_type, operands, attributes, outputs))
        return outputs

    def _operand(self, x: Operand) -> str | NDArray:
        if not isinstance(x, Value):
            return "" if x is None else x
        return self._names[x] if x in self._names or x.data is None else x.data


def replacement(
    draft: GraphDraft,
    spellings: Sequence[Spelling],
    operand: Callable[[int], ir.Value],
    measurer: Callable[[], Measurer],
    name: Callable[[str], str],
) -> list[ir.Value] | None:
    """The node's results, or None if its spellings differ in a way that no size explains."""
    first, made = spellings[0], dict[str, ir.Value]()
    if any([s.outline for s in one.steps] != [s.outline for s in first.steps] for one in spellings):
        return None

    def named(key: str) -> ir.Value:
        return made[key] if key in made else operand(int(key))

    for step, *others in zip(*(one.steps for one in spellings), strict=True):
        inputs: list[ir.Value | None] = []
        for place, x in enumerate(step.operands):
            if isinstance(x, str):
                inputs.append(named(x) if x else None)
                continue
            arrays: list[Any] = [x, *(other.operands[place] for other in others)]
            is_new_shape = (step.op_type, place) == ("Reshape", 1) and not step.attributes
            if not (tensor := measurer().tensor(arrays, is_new_shape)):
                return None
            inputs.append(tensor)
        made.update(zip(step.outputs, _added(draft, step, inputs, name(step.op_type)), strict=True))
    return list(map(named, first.results))


def _added(
    draft: GraphDraft, step: _Step, inputs: Sequence[ir.Value | None], name: str
) -> Sequence[ir.Value]:
    if step.op_type == "Cast" and inputs[0]:
        return [draft.cast(inputs[0], type_name(step.attributes["to"]), name)]
    schema = onnx.defs.get_schema(step.op_type, OPSET)
    kinds = {slot.type_str: type_of(x) for slot, x in zip(schema.inputs, inputs, strict=False) if x}
    # A result that is like no operand is a truth value or an index.
    result = schema.outputs[0]
    own = kinds.get(result.type_str, "bool" if "tensor(bool)" in result.types else "int64")
    return draft.add(step.op_type, inputs, step.attributes, name, [own] * len(step.outputs))
