"""What the model importers share: labelling nodes, and listing all that cannot be imported."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from webnn_py.builder import GraphBuilder, MLOperand
from webnn_py.errors import NotSupportedError, ValidationError, printable
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.descriptors import Descriptor, check_dimensions
from webnn_py.operators.base import Operator

_MAX_NODES_NAMED = 8

# What a node with senseless attributes or shapes makes its handler raise.
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class Unsupported(Exception):
    """A node has no exact equivalent in WebNN. The text says why."""


def as_fed(name: str, array: NDArray, data_type: str) -> NDArray:
    """Narrow an array of a model's own type to the type that stands for it, if the values fit."""
    narrowed = {"bool": "uint8", "int64": "int32", "int8": "int4", "uint8": "uint4"}
    if narrowed.get(array.dtype.name) != data_type:
        return array
    narrow = array.astype(DATA_TYPES[data_type].dtype)
    if (lost := narrow.astype(array.dtype) != array).any():
        raise ValidationError(f"{name} must fit {data_type} here, but holds {array[lost].flat[0]}")
    return narrow


class LabellingBuilder(GraphBuilder):
    """Gives `label` to every node made without one, so one source node can become several."""

    label = ""

    def _many(self, op: Operator, label: str, *operands: MLOperand | None) -> list[MLOperand]:
        return super()._many(op, label or self.label, *operands)

    def reshaped(self, x: MLOperand, shape: Sequence[int]) -> MLOperand:
        """`reshape`, without a node if the shape stays."""
        return x if x.shape == tuple(shape) else self.reshape(x, shape)

    def converted(self, x: MLOperand, data_type: str) -> MLOperand:
        """`cast`, without a node if the type stays."""
        return x if x.data_type == data_type else self.cast(x, data_type)

    def as_output(self, x: MLOperand, name: str) -> MLOperand:
        """WebNN wants a node between an input or a constant and an output."""
        return self.identity(x, label=name) if self.is_source(x) else x

    def scalar(self, value: float, like: MLOperand) -> MLOperand:
        return self.constant(value, data_type=like.data_type)

    def take_ranges(self, x: MLOperand, ranges: Sequence[range]) -> MLOperand:
        """The elements at a range of places along each axis. A range may run backwards."""
        forward = [r[:1] if len(r) == 1 else r if r.step > 0 else r[::-1] for r in ranges]
        if tuple(map(len, forward)) != x.shape:
            strides = [r.step if len(r) > 1 else 1 for r in forward]
            sizes = [
                (len(r) - 1) * stride + 1 if r else 0
                for r, stride in zip(forward, strides, strict=True)
            ]
            starts = [r.start for r in forward]
            x = self.slice(x, starts, sizes, strides=strides if set(strides) != {1} else None)
        backward = [axis for axis, r in enumerate(ranges) if r.step < 0 and len(r) > 1]
        return self.reverse(x, axes=backward) if backward else x

    def pad_from_input(
        self, x: MLOperand, before: Sequence[int], after: Sequence[int], mode: Any
    ) -> MLOperand:
        """Padding in one of numpy's modes that repeat the input; gathers do what `pad` cannot."""
        edges = list(zip(before, x.shape, after, strict=True))
        if mode == "edge" or (mode == "reflect" and all(max(a, b) < size for a, size, b in edges)):
            return self.pad(x, before, after, mode="edge" if mode == "edge" else "reflection")
        check_dimensions(Descriptor("int32", tuple(map(sum, edges))), "the output")
        for axis, (start, size, end) in enumerate(edges):
            if start or end:
                places = np.pad(np.arange(size, dtype=np.int32), (start, end), mode)
                x = self.gather(x, self.constant(places), axis=axis)
        return x

    def tanh_gelu(self, x: MLOperand) -> MLOperand:
        """gelu's tanh approximation, through the sigmoid so that the negative tail survives."""
        slope = 2 * math.sqrt(2 / math.pi)
        factor = self.linear(self.mul(x, x), alpha=0.044715 * slope, beta=slope)
        return self.mul(x, self.sigmoid(self.mul(x, factor)))

    def log_softmax(self, x: MLOperand, axis: int) -> MLOperand:
        x = self.sub(x, self.reduce_max(x, axes=[axis], keep_dimensions=True))
        return self.sub(x, self.reduce_log_sum_exp(x, axes=[axis], keep_dimensions=True))


class Refusals:
    """Every node that cannot be imported, by cause."""

    def __init__(self) -> None:
        self._nodes: dict[str, list[str]] = defaultdict(list)

    def add(self, operator: str, cause: object, label: str) -> None:
        self._nodes[f"{operator}: {str(cause).replace(f' [{label}]', '')}"].append(label)

    def raise_if_any(self, model: object) -> None:
        lines = []
        for cause, labels in self._nodes.items():
            more = len(labels) - _MAX_NODES_NAMED
            named = ", ".join(labels[:_MAX_NODES_NAMED]) + (f" and {more} more" if more > 0 else "")
            lines.append(printable(f"  {cause} (at {named})"))
        if lines:
            raise NotSupportedError("\n".join([f"{model} cannot be expressed in WebNN:", *lines]))
