"""Builder methods: matrix products."""

from webnn_py.builder.core import BuilderCore, MLOperand
from webnn_py.operators import matrices as ops


class MatricesMethods(BuilderCore):
    def matmul(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """The product over the last two axes; the others broadcast."""
        return self._one(ops.Matmul(), label, a, b)

    def gemm(
        self,
        a: MLOperand,
        b: MLOperand,
        *,
        c: MLOperand | None = None,
        alpha: float = 1.0,
        beta: float = 1.0,
        a_transpose: bool = False,
        b_transpose: bool = False,
        label: str = "",
    ) -> MLOperand:
        """alpha * a @ b + beta * c."""
        return self._by_name(ops.Gemm, locals())[0]
