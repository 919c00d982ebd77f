"""What an output holds: classes, scores, vectors or plain numbers."""

from typing import Any

from webnn_py.evaluation.expectations import Expected
from webnn_py.evaluation.metrics import are_shares
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.operators.activations import Gelu, Relu, Tanh
from webnn_py.operators.conversion import DequantizeLinear, QuantizeLinear
from webnn_py.operators.elementwise import Div, Mul
from webnn_py.operators.matrices import Gemm, Matmul
from webnn_py.operators.movement import Reshape
from webnn_py.operators.validation import data_operands


def kind_of(graph: Graph, value: Value, expected: Expected) -> str:
    """Scores are what a softmax gives, or a last layer with little after it."""
    if expected.is_exact:
        return "classes"
    if expected.values.shape[-1:] <= (1,):
        return "numbers"
    if are_shares(expected.values):
        return "scores"
    last = value
    for node in reversed(graph.nodes):
        if value in node.outputs:
            if value is last and isinstance(node.op, Gelu | Relu | Tanh):
                break  # These end a layer of features, such as a pooler.
            if isinstance(node.op, Gemm | Matmul):
                return "scores"
            whole = (v for v in data_operands(node) if v.descriptor.size == node.output.size)
            varying = [v for v in whole if v.data is None]
            if len(varying) != 1 or not _keeps_scores(node):
                break
            (value,) = varying
    return "vectors"


def _keeps_scores(node: Node[Any]) -> bool:
    """A bias, a mask or a temperature does, unlike a norm's division of each row."""
    if isinstance(node.op, Mul | Div):
        return any(value.descriptor.size == 1 for value in node.given_inputs)
    kinds = Reshape | QuantizeLinear | DequantizeLinear
    return node.op.is_element_wise or isinstance(node.op, kinds)
