"""Matrix products."""

from collections.abc import Sequence

from webnn_py.errors import ValidationError
from webnn_py.graph.descriptors import Descriptor, Shape
from webnn_py.operators.base import FLOATS, Operator, Slot
from webnn_py.operators.rules import broadcast, check_stretches_to


class Matmul(Operator):
    multiplies = True
    takes_empty = True
    _a = Slot("a", FLOATS, min_rank=2)
    operands = (_a, _a.partner("b"))
    sums = True

    def infer(self, a: Descriptor, b: Descriptor) -> Descriptor:
        matrix = _product_shape(a.shape[-2:], b.shape[-2:])
        batch = broadcast(**{"the batch of a": a.shape[:-2], "the batch of b": b.shape[:-2]})
        return a.with_shape(batch + matrix)

    def ulp(self, data_type: str, inputs: Sequence[Descriptor]) -> int:
        return 2 * inputs[0].shape[-1]


class Gemm(Operator):
    multiplies = True
    takes_empty = True
    _a = Slot("a", FLOATS, 2, 2)
    operands = (
        _a,
        _a.partner("b"),
        Slot("c", FLOATS, 0, 2, same_type_as="a", optional=True),
    )
    sums = True
    alpha: float
    beta: float
    a_transpose: bool
    b_transpose: bool

    def infer(self, a: Descriptor, b: Descriptor, c: Descriptor | None) -> Descriptor:
        shape = _product_shape(
            a.shape[::-1] if self.a_transpose else a.shape,
            b.shape[::-1] if self.b_transpose else b.shape,
        )
        if c is not None:
            check_stretches_to("c", c.shape, shape)
        return a.with_shape(shape)

    def ulp(self, data_type: str, inputs: Sequence[Descriptor]) -> int:
        total = 2 * inputs[0].shape[0 if self.a_transpose else 1] + (self.alpha != 1)
        if len(inputs) == 3 and self.beta != 0:
            total += 1 + (self.beta != 1)
        return total


def _product_shape(a: Shape, b: Shape) -> Shape:
    if a[1] != b[0]:
        raise ValidationError(f"the columns of a {list(a)} must equal the rows of b {list(b)}")
    return a[0], b[1]
