"""WPT's rule for how far a result may be from the expected one."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from webnn_py.graph.nodes import Node
from webnn_py.operators.base import FLOATS, Operator


class Tolerance(NamedTuple):
    metric: Literal["ULP", "ATOL"]
    value: float


def graph_tolerance(nodes: Sequence[Node[Operator]], data_type: str) -> Tolerance:
    """The sum of the operators' shares, for a graph whose first output has this type."""
    if len(nodes) == 1 and data_type in FLOATS and (absolute := nodes[0].op.absolute_tolerances):
        return Tolerance("ATOL", absolute[data_type != "float32"])
    return Tolerance(
        "ULP",
        sum(node.op.ulp(data_type, [v.descriptor for v in node.given_inputs]) for node in nodes),
    )
