"""Dynamically quantized layers in float16, against ONNX Runtime on the original."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from tests.adaptation.test_float16 import error
from tests.helpers.onnx_models import make_model, run_peer
from webnn_py import adapt, load, ml

QUANTIZE = make_node("DynamicQuantizeLinear", ["x"], ["q", "unit", "zero"])
RESCALE = [
    make_node("Cast", ["total"], ["real"], to=onnx.TensorProto.FLOAT),
    make_node("Mul", ["unit", "scale"], ["units"]),
    make_node("Mul", ["real", "units"], ["y"]),
]
PRODUCT = [QUANTIZE, make_node("MatMulInteger", ["q", "w", "zero"], ["total"]), *RESCALE]
CONVOLUTION = [QUANTIZE, make_node("ConvInteger", ["q", "w", "zero"], ["total"]), *RESCALE]
WITH_BIAS = [
    QUANTIZE,
    make_node("MatMulInteger", ["q", "w", "zero"], ["sum"]),
    make_node("Add", ["sum", "bias"], ["biased"]),
    make_node("Transpose", ["biased"], ["total"]),
    *RESCALE,
]
FUSED = [make_node("DynamicQuantizeMatMul", ["x", "w", "scale"], ["y"], domain="com.microsoft")]
TO_FLOAT = [
    QUANTIZE,
    make_node(
        "MatMulIntegerToFloat", ["q", "w", "unit", "scale", "zero"], ["y"], domain="com.microsoft"
    ),
]
LAYERS = {
    "product": (PRODUCT, (3, 16), (16, 2)),
    "long product": (PRODUCT, (3, 1500), (1500, 2)),
    "vector": (PRODUCT, (16,), (16, 2)),
    "bias": (WITH_BIAS, (3, 16), (16, 2)),
    "convolution": (CONVOLUTION, (1, 4, 5, 5), (2, 4, 3, 3)),
    "long convolution": (CONVOLUTION, (1, 300, 5), (2, 300, 3)),
    "fused": (FUSED, (3, 16), (16, 2)),
    "to float": (TO_FLOAT, (3, 16), (16, 2)),
}


@pytest.mark.parametrize(
    ("name", "device", "float16"),
    [*((name, "npu:float16", False) for name in LAYERS), ("long product", "npu", True)],
)
def test_the_sum_is_scaled_before_it_overflows(name, device, float16, tmp_path):
    nodes, shape, weight_shape = LAYERS[name]
    random = np.random.default_rng(0)
    *sets, unseen = ({"x": np.float32(random.uniform(-1, 4, shape))} for _ in range(3))
    # Without VNNI, ONNX Runtime saturates a pair of products whose int8 weights pass 63.
    low, high, data_type = (60, 128, "uint8") if "conv" in name else (48, 64, "int8")
    weights = random.integers(low, high, weight_shape).astype(data_type)
    constants = {"w": weights, "scale": np.float32(1e-4), "bias": np.int32([90_000, -70_000])}
    onnx.save(model := make_model(nodes, unseen, ["y"], constants), tmp_path / "layer.onnx")
    context = ml.create_context(device_type=device)
    result = adapt(load(tmp_path / "layer.onnx", ml.create_context()), context, sets, float16)
    assert error(context.compute(result.graph, unseen)["y"], run_peer(model, unseen)[0]) < 0.003
    assert "float32" not in {change["kind"] for change in result.to_dict()["changes"]}
