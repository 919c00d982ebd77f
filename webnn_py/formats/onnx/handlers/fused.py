"""What ONNX Runtime's optimizer fuses round a product or an embedding."""

from collections.abc import Sequence

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.decompositions.products import matrix_product
from webnn_py.formats.onnx.handlers.matrices import scaled_product
from webnn_py.formats.onnx.handlers.windows import convolve
from webnn_py.formats.onnx.node import OnnxNode, handles
from webnn_py.graph.names import snake_case

# The names of the parameters that each takes.
_ACTIVATIONS = {
    **dict.fromkeys(("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign", "HardSwish"), ()),
    **dict.fromkeys(("LeakyRelu", "Elu"), ("alpha",)),
    "HardSigmoid": ("alpha", "beta"),
    "Clip": ("min_value", "max_value"),
}


def _activated(node: OnnxNode, x: MLOperand, parameters: Sequence[float]) -> MLOperand:
    if not (name := node.only("activation", "", *_ACTIVATIONS)):
        return x
    if len(parameters) < len(_ACTIVATIONS[name]):
        raise Unsupported(f"its activation {name} needs {len(_ACTIVATIONS[name])} parameters")
    method = getattr(node.builder, "clamp" if name == "Clip" else snake_case(name))
    y: MLOperand = method(x, **dict(zip(_ACTIVATIONS[name], parameters, strict=False)))
    return y


@handles("com.microsoft.FusedConv")
def convolution(node: OnnxNode) -> MLOperand:
    y = convolve(node, node.input(0), node.input(1), node.optional(2))
    y = node.builder.plus(y, node.optional(3))
    return _activated(node, y, node.attribute("activation_params", []))


@handles("com.microsoft.FusedGemm")
def gemm(node: OnnxNode) -> MLOperand:
    node.ignore("activation_gamma")  # No activation that is written takes a third parameter.
    parameters = node.stated("activation_alpha", "activation_beta").values()
    y = scaled_product(node, node.input(0), node.input(1), node.optional(2))
    return _activated(node, y, list(parameters))


@handles("com.microsoft.FusedMatMul")
def matmul(node: OnnxNode) -> MLOperand:
    b, factors = node.builder, []
    for x, rolls, flips in zip(
        node.inputs(), ("transBatchA", "transBatchB"), ("transA", "transB"), strict=True
    ):
        last = len(x.shape) - 1
        x = b.transposed(x, [*range(1, last), 0, last]) if node.attribute(rolls, 0) else x
        factors.append(b.adjoint(x) if node.attribute(flips, 0) and last else x)
    return b.times(matrix_product(b, *factors), node.attribute("alpha", 1.0))


@handles("com.microsoft.BiasAdd")
def bias_add(node: OnnxNode) -> MLOperand:
    return node.builder.add(node.builder.add(node.input(0), node.input(1)), node.input(2))


@handles("com.microsoft.BiasSplitGelu")
def gated_gelu(node: OnnxNode) -> MLOperand:
    b = node.builder
    value, gate = b.split(b.add(*node.inputs()), 2, axis=len(node.shape(0)) - 1)
    return b.mul(value, b.gelu(gate))


@handles("com.microsoft.EmbedLayerNormalization")
def embedding(node: OnnxNode) -> list[MLOperand]:
    """Gives the normalized sum, how many tokens each row of the mask has, and the sum."""
    node.ignore("mask_index_type")  # It only says whether the second output is wanted.
    b, (batch, length), data_type = node.builder, node.shape(0), node.onnx_type(2)
    places = node.input(8) if node.has(8) else b.counting(length)
    total = b.widened(b.gather(node.input(2), node.input(0)))
    total = b.add(total, b.widened(b.gather(node.input(3), places)))
    if node.has(1):
        total = b.add(total, b.widened(b.gather(node.input(4), node.input(1))))
    scale, bias = (b.widened(node.input(index)) for index in (5, 6))
    epsilon = node.attribute("epsilon", 1e-12)
    y = b.layer_normalization(total, scale=scale, bias=bias, axes=[2], epsilon=epsilon)
    counts = b.constant(0, [batch], "int32")
    if mask := node.optional(7):
        counts = b.reduce_sum(b.cast(b.equal(mask, b.scalar(1, mask)), "int32"), axes=[1])
    return [b.converted(y, data_type), counts, b.converted(total, data_type)]
