"""Comparisons, logical operators and selection."""

import math
from operator import eq, ge, gt, le, lt, ne

from .binary import pairs
from .graphs import case, operator
from .scalars import ARITHMETIC, EVERY_TYPE, FLOATS
from .tensors import awkward, column, elementwise, extremes, sample, tensor

COMPARISONS = {
    "equal": eq,
    "notEqual": ne,
    "greater": gt,
    "greaterOrEqual": ge,
    "lesser": lt,
    "lesserOrEqual": le,
}
CONNECTIVES = {
    "logicalAnd": lambda a, b: a != 0 and b != 0,
    "logicalOr": lambda a, b: a != 0 or b != 0,
    "logicalXor": lambda a, b: (a != 0) != (b != 0),
}
PREDICATES = {"logicalNot": lambda a: a == 0, "isNaN": math.isnan, "isInfinite": math.isinf}


def _boolean(function):
    return lambda *operands: elementwise(function, *operands, data_type="uint8")


for _name, _function in (COMPARISONS | CONNECTIVES | PREDICATES).items():
    operator(_name)(_boolean(_function))


@operator("where")
def where(condition, chosen, other):
    return elementwise(lambda a, b, test: a if test else b, chosen, other, condition)


def cases():
    for name in COMPARISONS:
        for data_type in ARITHMETIC:
            yield case(name, "extremes", **pairs(data_type))
    truths = [0, 1, 2, 128, 255]
    for name in CONNECTIVES:
        yield case(
            name, "any nonzero is true", a=column("uint8", truths), b=tensor("uint8", truths)
        )
    yield case("logicalNot", "any nonzero is true", a=tensor("uint8", truths))
    yield case("logicalNot", "scalar", a=tensor("uint8", [0], []))
    for name in ("isNaN", "isInfinite"):
        for data_type in FLOATS:
            yield case(name, "extremes", a=tensor(data_type, extremes(data_type)))
    condition = tensor("uint8", [1, 0, 255, 2, 0], [5, 1])
    for data_type in EVERY_TYPE:
        chosen, other = awkward(data_type, [5, 2]), awkward(data_type, [2], start=8)
        yield case("where", "extremes", condition=condition, trueValue=chosen, falseValue=other)
    chosen, other = sample("float32", [2, 1, 1]), sample("float32", [2])
    yield case("where", "three shapes", condition=condition, trueValue=chosen, falseValue=other)
