"""A whole TFLite model: its inputs, each operator in turn, and its outputs."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.errors import DataError, ValidationError
from webnn_py.formats.target import Target
from webnn_py.formats.tflite.handlers import HANDLERS
from webnn_py.formats.tflite.node import TfliteNode
from webnn_py.formats.tflite.reading import (
    OperatorRecord,
    Subgraph,
    TensorRecord,
    read_subgraph,
    reading,
)
from webnn_py.formats.tflite.tensors import Stored, TfliteBuilder, TfliteTensor
from webnn_py.graph.nodes import Graph
from webnn_py.transforms.composer import Unsupported

# Shape computations are no larger than this. Work on weights stays in the graph.
_MAX_FOLDED = 64


def read_tflite(path: Path, target: Target, sizes: Mapping[str, int]) -> Graph:
    subgraph = read_subgraph(path)
    inputs = [subgraph.tensors[index] for index in subgraph.inputs]
    free = [f"{record.name}[{axis}]" for record in inputs for axis in record.free_axes]
    if unknown := [name for name in sizes if name not in free]:
        raise ValidationError(
            f"the model has no free dimension {unknown[0]!r}; its free dimensions are {free}"
        )
    builder = TfliteBuilder(target)
    with reading(str(path)):
        _Translator(subgraph, builder).run(sizes)
    return builder.finish_model(path)


class _Translator:
    def __init__(self, subgraph: Subgraph, builder: TfliteBuilder) -> None:
        self._subgraph, self._builder = subgraph, builder
        # None marks what a refused operator would have made.
        self._tensors: dict[int, TfliteTensor | None] = {}

    def run(self, sizes: Mapping[str, int]) -> None:
        subgraph, builder = self._subgraph, self._builder
        for index in subgraph.inputs:
            record, self._tensors[index] = subgraph.tensors[index], None
            shape = [sizes.get(f"{record.name}[{i}]", size) for i, size in enumerate(record.shape)]
            with builder.refusing("input", record.name):
                x = builder.add_input(record.name, shape, _accepted(record).type_name)
                self._tensors[index] = TfliteTensor(record, x)
        for place, operator in enumerate(subgraph.operators):
            builder.label = (
                subgraph.tensors[operator.outputs[0]].name if operator.outputs else f"#{place}"
            )
            with reading(f"operator {place}, {operator.name} [{builder.label}]"):
                made: Sequence[TfliteTensor | None] = []
                with builder.refusing(operator.name, builder.label):
                    made = self._translate(operator)
                if rewritten := [index for index in operator.outputs if index in self._tensors]:
                    raise DataError(f"writes tensor {rewritten[0]}, which has a value already")
                made = made or [None] * len(operator.outputs)
                self._tensors.update(zip(operator.outputs, made, strict=True))
        for index in subgraph.outputs:
            record = subgraph.tensors[index]
            with builder.refusing("output", record.name):
                if tensor := self._read(index):
                    builder.add_output(record.name, builder.operand(tensor), record.type_name)

    def _read(self, index: int) -> TfliteTensor | None:
        if index not in self._tensors:
            record = _accepted(self._subgraph.tensors[index])
            if (array := record.array()) is None:
                raise DataError(f"tensor {index}, {record.name!r}, is read before it has a value")
            self._tensors[index] = TfliteTensor(record, array)
        return self._tensors[index]

    def _translate(self, operator: OperatorRecord) -> list[TfliteTensor]:
        """The operator's outputs, or none if an input was refused."""
        if operator.name not in HANDLERS:
            raise Unsupported("this operator is not imported")
        outputs = [_accepted(self._subgraph.tensors[index]) for index in operator.outputs]
        given = {index: self._read(index) for index in operator.inputs if index >= 0}
        if not all(given.values()):
            return []
        inputs = [given.get(index) for index in operator.inputs]
        results = _folded(self._builder.target, operator, inputs, outputs) or _results(
            TfliteNode(self._builder, operator, inputs, outputs)
        )
        return list(map(TfliteTensor, outputs, results))


def _accepted(record: TensorRecord) -> TensorRecord:
    if record.refusal:
        raise Unsupported(record.refusal)
    return record


def _results(node: TfliteNode) -> list[Stored]:
    result = HANDLERS[node.name](node)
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
    if operator.name == "DEQUANTIZE" or not all(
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
