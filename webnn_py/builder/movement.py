"""Builder methods: operators that move or mask elements."""

from collections.abc import Sequence

from webnn_py.builder.core import BuilderCore, MLOperand
from webnn_py.operators import movement as ops
from webnn_py.operators.arguments import to_sequence


class MovementMethods(BuilderCore):
    def concat(self, inputs: Sequence[MLOperand], axis: int, *, label: str = "") -> MLOperand:
        """Join the inputs along the axis."""
        with self._call("concat", label):
            operands = to_sequence("inputs", inputs, lambda name, operand: operand)
            ops.check_tensor_count("inputs", len(operands))
        return self._one(ops.Concat(axis), label, *operands)

    def expand(self, input: MLOperand, new_shape: Sequence[int], *, label: str = "") -> MLOperand:
        """Broadcast to a larger shape."""
        return self._one(ops.Expand(new_shape), label, input)

    def identity(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """The input, unchanged."""
        return self._one(ops.Identity(), label, input)

    def pad(
        self,
        input: MLOperand,
        beginning_padding: Sequence[int],
        ending_padding: Sequence[int],
        *,
        mode: ops.PaddingMode = "constant",
        value: float = 0,
        label: str = "",
    ) -> MLOperand:
        """Add elements before and after each axis."""
        return self._by_name(ops.Pad, locals())[0]

    def reshape(self, input: MLOperand, new_shape: Sequence[int], *, label: str = "") -> MLOperand:
        """The same elements in another shape."""
        return self._one(ops.Reshape(new_shape), label, input)

    def reverse(
        self, input: MLOperand, *, axes: Sequence[int] | None = None, label: str = ""
    ) -> MLOperand:
        """Turn the axes round, by default all."""
        return self._one(ops.Reverse(axes), label, input)

    def slice(
        self,
        input: MLOperand,
        starts: Sequence[int],
        sizes: Sequence[int],
        *,
        strides: Sequence[int] | None = None,
        label: str = "",
    ) -> MLOperand:
        """Along each axis, every stride-th of the `size` elements from `start`."""
        return self._by_name(ops.Slice, locals())[0]

    def split(
        self, input: MLOperand, splits: int | Sequence[int], *, axis: int = 0, label: str = ""
    ) -> list[MLOperand]:
        """Cut into a number of equal parts, or into parts of the given sizes."""
        return self._by_name(ops.Split, locals())

    def tile(self, input: MLOperand, repetitions: Sequence[int], *, label: str = "") -> MLOperand:
        """Repeat along each axis."""
        return self._one(ops.Tile(repetitions), label, input)

    def transpose(
        self, input: MLOperand, *, permutation: Sequence[int] | None = None, label: str = ""
    ) -> MLOperand:
        """Reorder the axes, by default in reverse."""
        return self._one(ops.Transpose(permutation), label, input)

    def triangular(
        self, input: MLOperand, *, upper: bool = True, diagonal: int = 0, label: str = ""
    ) -> MLOperand:
        """Keep one triangle of each matrix, from the given diagonal, and zero the rest."""
        return self._by_name(ops.Triangular, locals())[0]
