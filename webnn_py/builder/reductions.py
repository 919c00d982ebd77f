"""Builder methods: reductions, argMin and argMax, and the cumulative sum."""

from collections.abc import Sequence

from webnn_py.builder.core import BuilderCore, MLOperand
from webnn_py.operators import reductions as ops


class ReductionsMethods(BuilderCore):
    def reduce_l1(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The sum of absolute values over the axes, by default all."""
        op = ops.ReduceL1(axes=axes, keep_dimensions=keep_dimensions)
        return self._one(op, label, input)

    def reduce_l2(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The root of the sum of squares over the axes, by default all."""
        op = ops.ReduceL2(axes=axes, keep_dimensions=keep_dimensions)
        return self._one(op, label, input)

    def reduce_log_sum(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The logarithm of the sum over the axes, by default all."""
        op = ops.ReduceLogSum(axes=axes, keep_dimensions=keep_dimensions)
        return self._one(op, label, input)

    def reduce_log_sum_exp(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The logarithm of the sum of exponentials over the axes, by default all."""
        op = ops.ReduceLogSumExp(axes=axes, keep_dimensions=keep_dimensions)
        return self._one(op, label, input)

    def reduce_max(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The largest element over the axes, by default all."""
        op = ops.ReduceMax(axes=axes, keep_dimensions=keep_dimensions)
        return self._one(op, label, input)

    def reduce_mean(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The mean over the axes, by default all."""
        op = ops.ReduceMean(axes=axes, keep_dimensions=keep_dimensions)
        return self._one(op, label, input)

    def reduce_min(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The smallest element over the axes, by default all."""
        op = ops.ReduceMin(axes=axes, keep_dimensions=keep_dimensions)
        return self._one(op, label, input)

    def reduce_product(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The product over the axes, by default all."""
        op = ops.ReduceProduct(axes=axes, keep_dimensions=keep_dimensions)
        return self._one(op, label, input)

    def reduce_sum(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The sum over the axes, by default all."""
        op = ops.ReduceSum(axes=axes, keep_dimensions=keep_dimensions)
        return self._one(op, label, input)

    def reduce_sum_square(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The sum of squares over the axes, by default all."""
        op = ops.ReduceSumSquare(axes=axes, keep_dimensions=keep_dimensions)
        return self._one(op, label, input)

    def arg_min(
        self,
        input: MLOperand,
        axis: int,
        *,
        keep_dimensions: bool = False,
        output_data_type: str = "int32",
        label: str = "",
    ) -> MLOperand:
        """The index of the first smallest element along the axis."""
        op = ops.ArgMin(
            axis=axis, keep_dimensions=keep_dimensions, output_data_type=output_data_type
        )
        return self._one(op, label, input)

    def arg_max(
        self,
        input: MLOperand,
        axis: int,
        *,
        keep_dimensions: bool = False,
        output_data_type: str = "int32",
        label: str = "",
    ) -> MLOperand:
        """The index of the first largest element along the axis."""
        op = ops.ArgMax(
            axis=axis, keep_dimensions=keep_dimensions, output_data_type=output_data_type
        )
        return self._one(op, label, input)

    def cumulative_sum(
        self,
        input: MLOperand,
        axis: int,
        *,
        exclusive: bool = False,
        reversed: bool = False,
        label: str = "",
    ) -> MLOperand:
        """Running totals along the axis."""
        op = ops.CumulativeSum(axis=axis, exclusive=exclusive, reversed=reversed)
        return self._one(op, label, input)
