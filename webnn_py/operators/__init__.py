"""The operators of WebNN, one module a family."""

from webnn_py.operators import (  # noqa: F401 (importing a family declares it)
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
from webnn_py.operators.base import DECLARED, Operator

# A class that others derive from only holds what they share; the leaves are the operators.
OPERATORS: dict[str, type[Operator]] = {
    operator.name: operator
    for operator in sorted(DECLARED, key=lambda operator: operator.__module__)
    if not operator.__subclasses__()
}
