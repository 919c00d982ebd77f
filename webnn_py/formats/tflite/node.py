"""What a handler sees of one TFLite operator."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.errors import DataError
from webnn_py.formats.building import Handlers
from webnn_py.formats.tflite.reading import OperatorRecord, Quantization, TensorRecord
from webnn_py.formats.tflite.tensors import Stored, TfliteBuilder, TfliteTensor
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.descriptors import Shape

# By the schema's ActivationFunctionType: NONE, RELU, RELU_N1_TO_1 and RELU6.
FUSED_BOUNDS = {0: (-math.inf, math.inf), 1: (0, math.inf), 2: (-1, 1), 3: (0, 6)}
CLAMPS = {"RELU": (0, math.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}
_FUSED = "fusedActivationFunction"
_MAX_INTEGERS = 2**14
# Options that cannot change a result, and why. Any other that is set must be read by its handler.
HARMLESS_OPTIONS = {
    "it repeats a type": "inDataType outDataType outType outputType quantizedBiasType",
    "it repeats a shape or a count": "depthMultiplier newShape num numSplits valuesCount",
    "it says how LiteRT rounds activations, which stay float here": "asymmetricQuantizeInputs",
    "it chooses between two roundings, which only an extended context follows": "potScaleInt16",
}


class TfliteNode:
    def __init__(
        self,
        builder: TfliteBuilder,
        operator: OperatorRecord,
        inputs: Sequence[TfliteTensor | None],
        outputs: Sequence[TensorRecord],
    ) -> None:
        self.builder, self.name, self.outputs = builder, operator.name, outputs
        self._options, self._inputs = operator.options, inputs
        self.places = range(len(inputs))
        self.custom_options = operator.custom_options
        # What the operator leaves in its variable inputs, by their names.
        self.new_state: dict[str, TfliteTensor] = {}
        self._has_widened = False
        self._read = set(" ".join(HARMLESS_OPTIONS.values()).split())

    def option(self, name: str, default: Any = 0) -> Any:
        """A field of the operator's options, by its name in the schema's object classes."""
        self._read.add(name)
        return default if self._options is None else getattr(self._options, name)

    def check_options(self) -> None:
        if self._options is not None:
            defaults, given = vars(type(self._options)()), vars(self._options)
            for name in sorted(given.keys() - self._read):
                is_empty = defaults[name] is None and not np.size(given[name])
                if not is_empty and not np.array_equal(given[name], defaults[name]):
                    raise Unsupported(f"webnn_py has not written its option {name}")

    def keep(self, index: int, y: MLOperand) -> None:
        """Leave a result in a variable input, for the model's next run."""
        record = self.tensor(index).record
        if not record.is_variable:
            raise DataError(f"input {index} must be a variable")
        y = self.builder.reshaped(self.finished(y, record), self.shape(index))
        self.new_state[record.name] = TfliteTensor(record, y)

    def make_weights_signed(self, *indices: int) -> None:
        """Beside float activations, LiteRT reads weights as symmetric and signed, whatever their
        type and zero point say."""
        self._inputs = inputs = list(self._inputs)
        for index in filter(self.has, indices):
            record, stored = self.tensor(index).record, self.tensor(index).stored
            if not (found := record.quantization):
                continue
            record = replace(record, quantization=replace(found, zero_point=0 * found.zero_point))
            if record.type_name == "uint8":
                record = replace(record, type_name="int8")
                if isinstance(stored, np.ndarray):
                    stored = stored.view(np.int8)
                else:
                    stored = self.builder.cast(stored, "int8")
            inputs[index] = TfliteTensor(record, stored)

    def has(self, index: int) -> bool:
        return index in self.places and self._inputs[index] is not None

    def tensor(self, index: int) -> TfliteTensor:
        if index not in self.places or (tensor := self._inputs[index]) is None:
            raise DataError(f"input {index} is missing")
        return tensor

    def shape(self, index: int) -> Shape:
        return tuple(self.tensor(index).stored.shape)

    def quantization(self, index: int) -> Quantization | None:
        return self.tensor(index).record.quantization

    def constant(self, index: int) -> NDArray:
        if isinstance(stored := self.tensor(index).stored, MLOperand):
            self.builder.needs.append((self.tensor(index).sources, stored.shape))
            raise Unsupported(f"input {index} must be known when the graph is built")
        return stored

    def integers(self, index: int) -> list[int]:
        if (array := self.constant(index)).size > _MAX_INTEGERS:
            raise DataError(f"input {index} has {array.size} numbers, too many for its purpose")
        return [int(number) for number in array.flat]

    def axis(self, axis: int, rank: int) -> int:
        if not -rank <= axis < rank:
            raise DataError(f"the axis {axis} does not fit rank {rank}")
        return int(axis % rank)

    def axes(self) -> list[int]:
        """The axes of input 0 that input 1 lists."""
        return [self.axis(axis, len(self.shape(0))) for axis in self.integers(1)]

    def stored(self, index: int) -> MLOperand:
        """An input as it is stored, for operators that only move values."""
        return self.builder.operand(self.tensor(index))

    def indices(self, index: int) -> MLOperand:
        x = self.stored(index)
        return x if x.data_type == "int64" else self.builder.converted(x, "int32")

    def real(self, index: int, move: Callable[[MLOperand], MLOperand] = lambda x: x) -> MLOperand:
        """The numbers that an input stands for. `move` rearranges them, if it can before the
        dequantize, which an NPU wants next to its product."""
        builder, x, quantization = self.builder, self.stored(index), self.quantization(index)
        if quantization is None:
            if self.tensor(index).record.type_name in ("int16", "uint16"):
                x, self._has_widened = builder.converted(x, "int32"), True
            return move(x)
        if quantization.scale.size == 1 and DATA_TYPES[x.data_type].bits >= 8:
            return builder.dequantized(move(x), quantization)
        return move(builder.dequantized(x, quantization))

    def bias(self, index: int, source: int, weights: int) -> MLOperand | None:
        """An integer bias counts in the accumulator's units, whatever scale it states."""
        if not self.has(index):
            return None
        builder, stored = self.builder, self.tensor(index).stored
        first, second = self.quantization(source), self.quantization(weights)
        if first is None or second is None:
            return self.real(index)
        unit = first.scale.astype(np.float64) * second.scale
        if self.tensor(index).record.type_name == "int32":
            units = Quantization(unit, np.zeros(unit.shape, np.int32), 0)
            return builder.dequantized(
                builder.reshaped(self.stored(index), stored.shape[-1:]), units
            )
        if isinstance(stored, MLOperand):
            factor = builder.constant(unit.astype(np.float32))
            return builder.mul(builder.cast(stored, "float32"), factor)
        return builder.constant((stored * unit).astype(np.float32))

    def _fused_bounds(self) -> tuple[float, float]:
        code = self.option(_FUSED) if hasattr(self._options, _FUSED) else 0
        if code not in FUSED_BOUNDS:
            raise Unsupported(f"TFLite's kernels do not agree on the fused activation {code}")
        return FUSED_BOUNDS[code]

    def stored_bounds(
        self, quantization: Quantization, bounds: tuple[float, float] | None = None
    ) -> tuple[int, int]:
        """The stored values within real bounds, by default those of the fused activation."""
        info = DATA_TYPES[self.outputs[0].type_name]
        with np.errstate(over="ignore"):
            steps = np.array(bounds or self._fused_bounds(), np.float32) / quantization.scale
        steps = np.trunc(steps.astype(np.float64) + np.copysign(0.5, steps))
        low, high = np.clip(steps + quantization.zero_point, info.min, info.max)
        return int(low), int(high)

    def activated(self, y: MLOperand) -> MLOperand:
        """The stored output, after the fused activation."""
        builder, output, (low, high) = self.builder, self.outputs[0], self._fused_bounds()
        quantization, info = output.quantization, DATA_TYPES[output.type_name]
        if quantization and quantization.scale.size == 1 and info.bits == 8:
            # Quantizing keeps order, so the clamp can follow it, and often has nothing left to do.
            y, (low, high) = self.finished(y, output), self.stored_bounds(quantization)
            is_idle = (low, high) == (info.min, info.max)
            return y if is_idle else builder.clamp(y, min_value=low, max_value=high)
        return self.finished(builder.bounded(y, low, high), output)

    def finished(self, y: MLOperand, output: TensorRecord) -> MLOperand:
        """A handler's result as the output stores it."""
        builder, type_name = self.builder, output.type_name
        if output.quantization and DATA_TYPES[y.data_type].is_float:
            return builder.quantized(y, output.quantization, type_name)
        if self._has_widened and type_name in ("int16", "uint16"):
            return builder.cast_to(y, type_name)
        if y.data_type != builder.carrier(type_name):
            raise Unsupported(f"its inputs give {y.data_type}, but its output is {type_name}")
        return y


TfliteResult = Stored | Sequence[Stored]


HANDLERS = Handlers[TfliteNode, TfliteResult]()
handles = HANDLERS.add
