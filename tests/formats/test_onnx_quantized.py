"""ONNX's quantized operators, against ONNX Runtime and against integer arithmetic."""

import ml_dtypes
import numpy as np
import onnx
import pytest

from tests.helpers.onnx_models import check_node, make_model
from tests.judges.libraries import judged_by
from webnn_py import NotSupportedError, onnx_backend

N_BITS = "com.microsoft.MatMulNBits"
GATHER = "com.microsoft.GatherBlockQuantized"


def integers(dtype, *shape):
    limits, rng = ml_dtypes.iinfo(dtype), np.random.default_rng(shape)
    return np.asarray(rng.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def floats(*shape, low=-1.0, high=1.0):
    return np.asarray(np.random.default_rng(shape).uniform(low, high, shape), np.float32)


def scales(*shape):
    return floats(*shape, low=0.004, high=0.02)


def run(op_type, *arrays, **attributes):
    inputs = {f"x{index}": x for index, x in enumerate(arrays)}
    node = onnx.helper.make_node(op_type, list(inputs), ["y"], **attributes)
    return onnx_backend.run_model(make_model([node], inputs, ["y"]), inputs)[0]


@pytest.mark.parametrize("constant", [(), (1, 2)])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((), {}),
        ((6,), {}),
        ((4,), {"axis": -1}),
        ((3, 3, 4), {"block_size": 2}),
        ((3, 2, 4), {"block_size": 4}),
        ((3, 6, 1), {"block_size": 16, "axis": 2}),
    ],
)
def test_linear_quantization(shape, attributes, constant):
    for zero in (integers(np.uint8, *shape), None):
        for operator, x in [
            ("QuantizeLinear", floats(3, 6, 4)),
            ("DequantizeLinear", integers(np.uint8, 3, 6, 4)),
        ]:
            check_node(operator, x, scales(*shape), zero, constant=constant, **attributes)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_four_bits_with_a_short_last_block(dtype):
    arrays = integers(dtype, 3, 7), scales(3, 2), integers(dtype, 3, 2)
    check_node("DequantizeLinear", *arrays, constant=(0, 1, 2), block_size=4)


def test_microsoft_domain():
    check_node("com.microsoft.QuantizeLinear", floats(2, 3), scales(), np.int8(3))
    check_node("com.microsoft.DequantizeLinear", integers(np.int8, 2, 3), scales(3), axis=1)


def test_scales_that_do_not_match_the_axis_are_refused():
    with pytest.raises(NotSupportedError, match="2 scales for an axis of size 4"):
        run("QuantizeLinear", floats(3, 4), scales(2))


@pytest.mark.parametrize("x", [floats(5, 7), scales(9), -scales(9), np.zeros(3, np.float32)])
def test_dynamic_quantization(x):
    check_node("DynamicQuantizeLinear", x, outputs=3)


def test_matmul_integer_is_exact_past_float32():
    a, b = integers(np.uint8, 2, 3, 3001) | 0xE1, integers(np.uint8, 3001, 4) | 0xE1
    a_zero, b_zero = np.uint8([0, 1, 2]), np.uint8([0, 1, 2, 3])
    expected = (a.astype(int) - a_zero[:, None]) @ (b.astype(int) - b_zero)
    np.testing.assert_array_equal(run("MatMulInteger", a, b, a_zero, b_zero), expected)
    np.testing.assert_array_equal(run("MatMulInteger", a[0, 0], b), a[0, 0].astype(int) @ b)
    check_node("MatMulInteger", a, b, np.uint8(1), b_zero, constant=(1, 2, 3))


@pytest.mark.parametrize(
    ("x", "weights", "attributes"),
    [
        ((2, 3, 5, 5), (4, 3, 3, 3), {"pads": [1, 0, 2, 1], "strides": [2, 1]}),
        ((2, 200, 4, 4), (4, 100, 3, 3), {"group": 2}),
        ((1, 2, 24, 24), (2, 2, 23, 23), {}),
        ((1, 300, 6), (2, 300, 3), {}),
    ],
)
def test_conv_integer_is_exact_past_float32(x, weights, attributes):
    x, weights = integers(np.uint8, *x) | 0xE1, integers(np.uint8, *weights) | 0xE1
    check_node("ConvInteger", x, weights, np.uint8(3), np.uint8(1), **attributes)


def test_qlinear_products():
    unit, output = (scales(), np.uint8(120)), (np.float32(0.05), np.uint8(128))
    a, b = integers(np.uint8, 2, 3, 8), integers(np.uint8, 8, 4)
    check_node("QLinearMatMul", a, *unit, b, scales(4), integers(np.uint8, 4), *output)
    x, weights = integers(np.uint8, 1, 2, 5, 5), integers(np.uint8, 4, 2, 3, 3)
    bias = np.int32([900, -4000, 0, 77])
    check_node("QLinearConv", x, *unit, weights, scales(4), unit[1], *output, bias, pads=[1] * 4)


@pytest.mark.parametrize("inner", [64, 40])
@pytest.mark.parametrize(
    ("bits", "zero"), [(4, None), (4, "packed"), (4, "float"), (8, None), (8, "packed")]
)
def test_matmul_n_bits(bits, zero, inner):
    blocks = -(-inner // 16)
    zero = {
        "packed": integers(np.uint8, 5 * -(-blocks * bits // 8)),
        "float": floats(5, blocks, low=0, high=15),
    }.get(zero)
    weights = integers(np.uint8, 5, blocks, 2 * bits)
    arrays = floats(2, 3, inner), weights, scales(5 * blocks), zero, None, floats(5)
    check_node(N_BITS, *arrays, constant=(1, 2, 3), K=inner, N=5, bits=bits, block_size=16)


def test_matmul_n_bits_refuses_other_widths():
    arrays = floats(1, 16), integers(np.uint8, 1, 1, 6), scales(1)
    with pytest.raises(NotSupportedError, match="bits=3"):
        run("MatMulNBits", *arrays, domain="com.microsoft", K=16, N=1, bits=3, block_size=16)


@pytest.mark.parametrize("has_zero", [False, True])
@pytest.mark.parametrize(
    ("data", "zero", "attributes"),
    [
        (integers(ml_dtypes.int4, 6, 40), integers(ml_dtypes.int4, 6, 3), {}),
        (integers(ml_dtypes.uint4, 6, 40), integers(ml_dtypes.uint4, 6, 3), {"gather_axis": 1}),
        (integers(np.uint8, 6, 24), integers(np.uint8, 6, 2), {}),
        (integers(np.uint8, 6, 48), integers(np.uint8, 6, 3), {"bits": 8}),
    ],
)
@judged_by(onnxruntime="1.31")
def test_gather_block_quantized(data, zero, attributes, has_zero):
    arrays = data, np.int64([[5, 0, 99], [-2, 3, -99]]), scales(6, 3), zero if has_zero else None
    check_node(GATHER, *arrays, constant=(0, 2, 3), block_size=16, **attributes)
