"""A whole TFLite model: its inputs, each operator in turn, and its outputs."""

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.errors import DataError
from webnn_py.formats.building import missing_operator
from webnn_py.formats.files import Declared, ModelFile
from webnn_py.formats.target import Target
from webnn_py.formats.tflite.fixed_point import in_fixed_point
from webnn_py.formats.tflite.handlers import HANDLERS
from webnn_py.formats.tflite.node import TfliteNode
from webnn_py.formats.tflite.reading import (
    OperatorRecord,
    Subgraph,
    TensorRecord,
    read_content,
    reading,
)
from webnn_py.formats.tflite.tensors import Stored, TfliteBuilder, TfliteTensor
from webnn_py.formats.tflite.variables import VARIABLE_OPERATORS, Variables
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, InFile

# Shape computations are no larger than this. Work on weights stays in the graph.
_MAX_FOLDED = 64


_INEXPRESSIBLE = {
    "the shape of its result depends on the data": "NON_MAX_SUPPRESSION_V4 "
    "NON_MAX_SUPPRESSION_V5 SEGMENT_SUM UNIQUE WHERE",
    "its result is random": "MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM",
    "it has no strings or tables": "HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE "
    "SKIP_GRAM",
    "it has no branches or loops": "IF WHILE STABLEHLO_CASE STABLEHLO_WHILE",
}


class TfliteFile(ModelFile):
    def __init__(self, source: Path | bytes, name: str) -> None:
        self.name, content = name, read_content(source) if isinstance(source, Path) else source
        with reading(name):
            self._subgraph = Subgraph(content)
            self._variables = Variables(content, self._subgraph)
        records = [self._subgraph.tensors[index] for index in self._subgraph.inputs]
        self.inputs = {record.name: _declared(record) for record in records}
        self.state = self._variables.initial
        self.default_sizes = {f"{r.name}[{i}]": r.shape[i] for r in records for i in r.free_axes}

    def translate(
        self,
        target: Target,
        shapes: Mapping[str, tuple[int, ...]],
        baked: Mapping[str, NDArray],
        offered: Collection[str] = (),
    ) -> Graph:
        builder = TfliteBuilder(target)
        with reading(self.name):
            _Translator(self._subgraph, self._variables, builder).run(shapes, baked)
        return builder.finish_model(self, shapes)


def _declared(record: TensorRecord) -> Declared:
    sizes = enumerate(record.shape)
    shape = tuple(f"{record.name}[{i}]" if i in record.free_axes else size for i, size in sizes)
    return Declared("object" if record.refusal else record.type_name, shape)


class _Translator:
    def __init__(self, subgraph: Subgraph, variables: Variables, builder: TfliteBuilder) -> None:
        self._subgraph, self._variables, self._builder = subgraph, variables, builder
        # None marks what a refused operator would have made.
        self._tensors: dict[int, TfliteTensor | None] = {}
        self._state: dict[str, TfliteTensor] = {}

    def run(self, shapes: Mapping[str, tuple[int, ...]], baked: Mapping[str, NDArray]) -> None:
        subgraph, builder = self._subgraph, self._builder
        for index in subgraph.inputs:
            record, self._tensors[index] = subgraph.tensors[index], None
            name = record.name
            with builder.refusing("input", name):
                _accepted(record)
                if name in baked:
                    self._tensors[index] = TfliteTensor(record, baked[name])
                else:
                    x = builder.add_input(name, shapes[name], record.type_name)
                    self._tensors[index] = TfliteTensor(record, x, frozenset([name]))
        for name, record in self._variables.records.items():
            with builder.refusing("state", name):
                x = builder.add_input(name, record.shape, self._variables.initial[name].dtype.name)
                x = builder.converted(x, builder.carrier(record.type_name))
                self._state[name] = TfliteTensor(record, x)
        for place, operator in enumerate(subgraph.operators):
            name = subgraph.tensors[operator.outputs[0]].name if operator.outputs else f"#{place}"
            builder.begin(name, InFile((place,), name))
            with reading(f"operator {place}, {operator.name} [{name}]"):
                made: Sequence[TfliteTensor | None] = []
                with builder.refusing(operator.name, name):
                    made = self._translate(operator)
                if rewritten := [index for index in operator.outputs if index in self._tensors]:
                    raise DataError(f"writes tensor {rewritten[0]}, which has a value already")
                for result in made:
                    if result and isinstance(result.stored, MLOperand):
                        builder.stand_for(result.stored, InFile((), result.record.name))
                made = made or [None] * len(operator.outputs)
                self._tensors.update(zip(operator.outputs, made, strict=True))
        for index in subgraph.outputs:
            record = subgraph.tensors[index]
            with builder.refusing("output", record.name):
                if tensor := self._read(index):
                    builder.add_output(record.name, builder.operand(tensor), record.type_name)
        for name, first in self._variables.initial.items():
            with builder.refusing("state", name):
                if last := self._state.get(name):
                    if last.stored.shape != first.shape:
                        raise Unsupported("WebNN cannot express state whose shape changes")
                    builder.add_output(name, builder.operand(last), first.dtype.name)

    def _read(self, index: int) -> TfliteTensor | None:
        if index not in self._tensors:
            record = _accepted(self._subgraph.tensors[index])
            if record.is_variable:
                return self._state.get(record.name)
            if record.array is None:
                raise DataError(f"tensor {index}, {record.name!r}, is read before it has a value")
            self._tensors[index] = TfliteTensor(record, record.array)
        return self._tensors[index]

    def _use_variable(self, operator: OperatorRecord) -> list[TfliteTensor]:
        if operator.name == "CALL_ONCE" and self._variables.refusal:
            raise Unsupported(self._variables.refusal)
        if operator.name == "READ_VARIABLE":
            record = _accepted(self._subgraph.tensors[operator.outputs[0]])
            held = self._state.get(self._variables.handles[operator.inputs[0]])
            return [TfliteTensor(record, held.stored)] if held else []
        if operator.name == "ASSIGN_VARIABLE" and (tensor := self._read(operator.inputs[1])):
            self._state[self._variables.handles[operator.inputs[0]]] = tensor
        return []

    def _translate(self, operator: OperatorRecord) -> list[TfliteTensor]:
        """The operator's outputs, or none if an input was refused."""
        if operator.name in VARIABLE_OPERATORS:
            return self._use_variable(operator)
        if operator.name not in HANDLERS:
            raise missing_operator(operator.name, _INEXPRESSIBLE)
        outputs = [_accepted(self._subgraph.tensors[index]) for index in operator.outputs]
        given = {index: self._read(index) for index in operator.inputs if index >= 0}
        if not all(given.values()):
            return []
        inputs = [given.get(index) for index in operator.inputs]
        node = TfliteNode(self._builder, operator, inputs, outputs)
        results = _folded(self._builder.target, operator, inputs, outputs) or _results(node)
        self._state.update(node.new_state)
        sources = frozenset[str]().union(*(x.sources for x in inputs if x))
        return [
            TfliteTensor(output, y, sources if isinstance(y, MLOperand) else frozenset())
            for output, y in zip(outputs, results, strict=True)
        ]


def _accepted(record: TensorRecord) -> TensorRecord:
    if record.refusal:
        raise Unsupported(record.refusal)
    return record


def _results(node: TfliteNode) -> list[Stored]:
    result = in_fixed_point(node) or HANDLERS[node.name](node)
    node.check_options()
    results = [result] if isinstance(result, MLOperand | np.ndarray) else result
    if len(results) != len(node.outputs):
        raise DataError(f"lists {len(node.outputs)} outputs, but makes {len(results)}")
    return [
        node.finished(y, output) if isinstance(y, MLOperand) else y
        for y, output in zip(results, node.outputs, strict=True)
    ]


def _folded(
    target: Target,
    operator: OperatorRecord,
    inputs: Sequence[TfliteTensor | None],
    outputs: Sequence[TensorRecord],
) -> list[Stored]:
    """The results of a shape computation; none for any other operator."""
    if operator.name in ("DEQUANTIZE", "DENSIFY") or not all(
        isinstance(x.stored, np.ndarray)
        and x.stored.size <= _MAX_FOLDED
        and not x.record.quantization
        for x in filter(None, inputs)
    ):
        return []
    builder = TfliteBuilder(Target(target.compute, extended=True))
    results = _results(TfliteNode(builder, operator, inputs, outputs))
    operands = {
        str(place): builder.identity(y)
        for place, y in enumerate(results)
        if isinstance(y, MLOperand) and math.prod(y.shape) <= _MAX_FOLDED
    }
    if len(operands) < len(results) or any(output.quantization for output in outputs):
        return []
    arrays = target.compute(builder.finish(operands), {})
    return [arrays[name] for name in operands]
