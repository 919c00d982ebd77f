"""ONNX Runtime's quantized and fused operators, and functions that WebNN lacks."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from tests.helpers.graphs import ulps
from tests.helpers.onnx_models import check_node, make_model, run_peer
from webnn_py import NotSupportedError
from webnn_py.onnx_backend import run_model

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def ours(operator, *arrays, opset=21, **attributes):
    domain, _, name = operator.rpartition(".")
    inputs = {f"x{place}": x for place, x in enumerate(arrays)}
    node = make_node(name, list(inputs), ["y"], domain=domain, **attributes)
    return run_model(make_model([node], inputs, ["y"], opset=opset), inputs)[0]


@pytest.mark.parametrize(
    "name", ["Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Expm1", "Log1p", "Sinh"]
)
def test_functions_over_their_whole_range(name):
    everywhere = RANDOM.integers(0, 2**32, 100_000, np.uint32).view(np.float32)
    edges = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 89.4, -89.4, 3.4e38]
    x = np.concatenate([everywhere, floats(50_000), floats(9999) / 1e4 + 1, np.float32(edges)])
    with np.errstate(all="ignore"):
        exact = getattr(np, name.lower())(x.astype(np.float64))
    assert ulps(ours(name, x, opset=onnx.defs.onnx_opset_version()), exact).max() <= 4


def test_clip_stops_infinity():
    x = np.float32([np.inf, -np.inf, 1])
    assert ours("Clip", x, np.float32(0)).tolist() == [np.finfo("f").max, 0, 1]
    check_node("Clip", x, np.float32(0), constant=[0, 1])
    check_node("Clip", x, None, np.float32(2), constant=[2])


@pytest.mark.parametrize("kind", ["", "Simplified"])
def test_a_skip_is_summed_in_float32(kind):
    x = np.float16([[[10000, 20000, 30000, 40000]]])
    y = ours(f"com.microsoft.Skip{kind}LayerNormalization", x, x, np.ones(4, "float16"))
    row = np.arange(1, 5) - (0 if kind else 2.5)
    np.testing.assert_allclose(y[0, 0], row / np.sqrt(np.square(row).mean()), rtol=1e-3)


def quantized(*shape, dtype=np.uint8, scale=0.03):
    info = np.iinfo(dtype)
    zero = dtype(info.min + 120)
    return RANDOM.integers(info.min, info.max, shape).astype(dtype), np.float32(scale), zero


IMAGE, OUT = quantized(1, 3, 5, 5), (np.float32(0.05), np.uint8(110))
UNIT = np.float32(1 / 256), np.uint8(0)
STEPS, *SCALE_AND_ZERO = quantized(4, 6, dtype=np.int8)
# Without VNNI, ONNX Runtime saturates a pair of products whose int8 weights pass 63.
WEIGHTS = STEPS // 2, *SCALE_AND_ZERO
QUANTIZED = [
    ("QLinearAdd", [*IMAGE, *quantized(5, scale=0.02), *OUT], {}),
    ("QLinearMul", [*IMAGE, *quantized(5, scale=0.02), *OUT], {}),
    ("QLinearSigmoid", [*IMAGE, *UNIT], {}),
    ("QLinearLeakyRelu", [*IMAGE, *OUT], {"alpha": 0.3}),
    ("QLinearSoftmax", [*IMAGE, *UNIT], {"axis": 2, "opset": 13}),
    ("QLinearSoftmax", [*IMAGE, *UNIT], {"axis": 2, "opset": 11}),
    ("QLinearGlobalAveragePool", [*IMAGE, *OUT], {}),
    ("QLinearGlobalAveragePool", [*IMAGE, *OUT], {"channels_last": 1}),
    ("QLinearAveragePool", [*IMAGE, *OUT], {"kernel_shape": [2, 3], "pads": [1, 0, 0, 1]}),
    ("QLinearConcat", [*OUT, *IMAGE, *quantized(1, 2, 5, 5, scale=0.06)], {"axis": 1}),
    ("QLinearWhere", [floats(5) > 0, *IMAGE, *quantized(5, scale=0.06), *OUT], {}),
    (
        "QGemm",
        [*quantized(2, 6), *WEIGHTS, np.int32([900, -500, 0, 7]), np.float32(0.2), OUT[1]],
        {"transB": 1, "alpha": 0.5},
    ),
]


@pytest.mark.parametrize(("name", "arrays", "attributes"), QUANTIZED)
def test_quantized_operators(name, arrays, attributes):
    """ONNX Runtime's kernels round their own way, so a tie may go either."""
    constants = {f"x{place}": x for place, x in enumerate(arrays)}
    node = make_node(name, list(constants), ["y"], domain="com.microsoft", **attributes)
    first = next(key for key, x in constants.items() if x.ndim > 1)
    inputs = {first: constants.pop(first)}
    model = make_model([node], inputs, ["y"], constants)
    (actual,), (expected,) = run_model(model, inputs), run_peer(model, inputs)
    assert actual.dtype == expected.dtype and len(np.unique(expected)) > 1
    np.testing.assert_allclose(actual.astype(int), expected, atol=1)


def test_products_of_integers_that_give_floats():
    a, b, bias = quantized(2, 4), WEIGHTS, floats(6)
    check_node("com.microsoft.QGemm", *a, *b, constant=range(1, 6))
    check_node("com.microsoft.MatMulIntegerToFloat", a[0], b[0], a[1], b[1], a[2], b[2], bias)
    check_node("com.microsoft.DynamicQuantizeMatMul", floats(2, 4), *b, bias)


def test_fused_products():
    x, w = floats(1, 2, 5, 5), floats(3, 2, 3, 3)
    for name, values in (("Relu", [0.0]), ("Clip", [-0.5, 1.0]), ("HardSigmoid", [0.3, 0.4])):
        more = {} if name == "Relu" else {"activation_params": values}
        arrays = x, w, floats(3), floats(1, 3, 3, 3)
        check_node("com.microsoft.FusedConv", *arrays, activation=name, **more)
    options = {"activation": "LeakyRelu", "activation_alpha": 0.3, "transB": 1, "beta": 2.0}
    check_node("com.microsoft.FusedGemm", floats(2, 3), floats(4, 3), floats(4), **options)
    options = {"transBatchA": 1, "transB": 1, "alpha": 0.5}
    check_node("com.microsoft.FusedMatMul", floats(4, 2, 3), floats(2, 5, 3), **options)


def test_fused_embedding():
    ids, segments, mask = np.int32([[[3, 0, 4]], [[0, 1, 1]], [[1, 1, 0]]])
    tables = floats(5, 8), floats(6, 8), floats(2, 8), floats(8), floats(8)
    check_node("com.microsoft.EmbedLayerNormalization", ids, segments, *tables, mask, outputs=3)


@pytest.mark.parametrize("direction", ["forward", "bidirectional"])
def test_a_network_without_gates(direction):
    n = 1 + (direction != "forward")
    arrays = floats(4, 2, 3), floats(n, 5, 3), floats(n, 5, 5), floats(n, 10), np.int32([4, 2])
    check_node("RNN", *arrays, outputs=2, direction=direction, hidden_size=5, clip=1.5)


def test_short_time_transform_and_others():
    arrays = floats(2, 40, 1), np.int64(7), floats(12), np.int64(12)
    check_node("STFT", *arrays, constant=[1, 3], tolerance=1e-4)
    check_node("EyeLike", floats(3, 4), k=1, dtype=onnx.TensorProto.INT32)
    check_node("TopK", np.float32([[1, -np.inf, 1, -np.inf]]), np.int64([4]), outputs=2)


def test_a_refusal_says_whose_gap_it_is():
    for name, words in (("NonZero", "WebNN cannot express it"), ("Det", "has not written")):
        with pytest.raises(NotSupportedError, match=words):
            ours(name, floats(2, 2))
