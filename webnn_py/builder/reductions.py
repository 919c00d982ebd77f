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
        return self._by_name(ops.ReduceL1, locals())[0]

    def reduce_l2(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The root of the sum of squares over the axes, by default all."""
        return self._by_name(ops.ReduceL2, locals())[0]

    def reduce_log_sum(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The logarithm of the sum over the axes, by default all."""
        return self._by_name(ops.ReduceLogSum, locals())[0]

    def reduce_log_sum_exp(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The logarithm of the sum of exponentials over the axes, by default all."""
        return self._by_name(ops.ReduceLogSumExp, locals())[0]

    def reduce_max(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The largest element over the axes, by default all."""
        return self._by_name(ops.ReduceMax, locals())[0]

    def reduce_mean(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The mean over the axes, by default all."""
        return self._by_name(ops.ReduceMean, locals())[0]

    def reduce_min(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The smallest element over the axes, by default all."""
        return self._by_name(ops.ReduceMin, locals())[0]

    def reduce_product(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The product over the axes, by default all."""
        return self._by_name(ops.ReduceProduct, locals())[0]

    def reduce_sum(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The sum over the axes, by default all."""
        return self._by_name(ops.ReduceSum, locals())[0]

    def reduce_sum_square(
        self,
        input: MLOperand,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> MLOperand:
        """The sum of squares over the axes, by default all."""
        return self._by_name(ops.ReduceSumSquare, locals())[0]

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
        return self._by_name(ops.ArgMin, locals())[0]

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
        return self._by_name(ops.ArgMax, locals())[0]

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
        return self._by_name(ops.CumulativeSum, locals())[0]
