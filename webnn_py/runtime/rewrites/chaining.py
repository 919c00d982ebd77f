"""Rewrites that gather element-wise nodes into chains, which reuse one buffer."""

from dataclasses import replace
from typing import Any

from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Node, Value
from webnn_py.operators.activations import Clamp, Gelu, Relu, Sigmoid, Softmax, Tanh
from webnn_py.operators.base import Operator
from webnn_py.operators.convolution import Conv2d
from webnn_py.operators.elementwise import Add, Div, Erf, Exp, Mul, Sqrt, Sub
from webnn_py.operators.matrices import Gemm, Matmul
from webnn_py.operators.movement import Reshape
from webnn_py.runtime import fused
from webnn_py.runtime.fused import MAX_CHAIN_OPERANDS, MAX_LINKS, Chain, Link
from webnn_py.runtime.rewrites.base import Replacement, Sweep, rewritten

# Every kernel of these gives a new array, which a chain may overwrite.
_MAKE_A_BUFFER = (
    *(Add, Sub, Mul, Div, Erf, Exp, Sqrt, Gelu, Sigmoid, Softmax, Tanh, Conv2d, Gemm, Matmul),
    *(Chain, fused.Dense, fused.QuantizedProduct, fused.WrittenGelu, fused.WrittenLayerNorm),
)
# The link when the chain is the left operand, and when it is the right one.
_BINARY: dict[type[Operator], tuple[Link, Link]] = {
    Add: (Link("add"), Link("add")),
    Mul: (Link("mul"), Link("mul")),
    Sub: (Link("sub"), Link("rsub")),
    Div: (Link("div"), Link("rdiv")),
}


def _can_be_chained(node: Node[Any]) -> bool:
    output = node.output
    return output.data_type in ("float32", "float16") and output.rank > 0 and output.size > 0


def _links(node: Node[Any]) -> tuple[Link, ...]:
    """The node as a link, for each input that the chain could come through."""
    if isinstance(node.op, Relu):
        return (Link("clamp", 0.0),)
    if isinstance(node.op, Clamp) and node.op.bounds != (None, None):
        return (Link("clamp", *node.op.bounds),)
    if isinstance(node.op, fused.WrittenGelu):
        return (Link("gelu"),)
    return _BINARY.get(type(node.op), ())


def extend_chain(sweep: Sweep, node: Node[Any]) -> Replacement:
    found = []
    for position, link in enumerate(_links(node)):
        value = node.given_inputs[position]
        head = sweep.sole_producer(value, *_MAKE_A_BUFFER)
        if head and value.descriptor == node.output and not sweep.is_constant(value):
            found.append((head, link, node.given_inputs[1 - position : 2 - position]))
    if not found or not _can_be_chained(node):
        return None
    head, link, operands = max(found, key=lambda candidate: candidate[0].origin.place)
    rounds = link.takes_operand and node.output.data_type == "float16"
    links = (link, Link("round")) if rounds else (link,)
    if isinstance(head.op, Chain):
        longer, inputs = head.op.links + links, (*head.inputs, *operands)
        if len(longer) <= MAX_LINKS and len(inputs) <= 1 + MAX_CHAIN_OPERANDS:
            return rewritten(node, Chain(longer), *inputs)
    return rewritten(node, Chain(links), *head.outputs, *operands)


def move_bias_into_chain(sweep: Sweep, node: Node[Any]) -> Replacement:
    """Where a convolution adds its bias in a pass of its own, that pass can do more."""
    if not isinstance(node.op, Conv2d) or not _can_be_chained(node):
        return None
    x, filter, bias = node.inputs
    if bias is None or sweep.is_constant(node.given_inputs[0]):
        return None
    shape = bias.descriptor.shape + ((1, 1) if node.op.input_layout == "nchw" else ())
    column = Value(bias.descriptor.with_shape(shape))
    sums = Value(Descriptor("float32", node.output.shape))
    links = (Link("add"), Link("round")) if node.output.data_type == "float16" else (Link("add"),)
    return [
        replace(node, op=Reshape(shape), inputs=(bias,), outputs=(column,)),
        replace(node, inputs=(x, filter, None), outputs=(sums,)),
        rewritten(node, Chain(links), sums, column),
    ]
