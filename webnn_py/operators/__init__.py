"""The operators of WebNN, one module a family."""

from webnn_py.operators import (
    activations,
    conversion,
    convolution,
    elementwise,
    indexing,
    matrices,
    movement,
    normalization,
    pooling,
    recurrent,
    reductions,
)
from webnn_py.operators.base import Operator

_FAMILIES = (
    activations,
    conversion,
    convolution,
    elementwise,
    indexing,
    matrices,
    movement,
    normalization,
    pooling,
    recurrent,
    reductions,
)

# A class that others derive from only holds what they share; the leaves are the operators.
OPERATORS: dict[str, type[Operator]] = {
    member.name: member
    for family in _FAMILIES
    for member in vars(family).values()
    if isinstance(member, type) and issubclass(member, Operator) and not member.__subclasses__()
}
