"""ONNX's convolutions, pools, normalizations, products, recurrent networks and resizing."""

import numpy as np
import onnx
import pytest

import webnn_py
from tests.helpers.onnx_models import check_node, make_model
from tests.judges.libraries import judged_by
from webnn_py import NotSupportedError, onnx_backend

each = pytest.mark.parametrize


def floats(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def one_node(operator, arrays, outputs=1, opset=21, **attributes):
    domain, _, op_type = operator.rpartition(".")
    inputs = {f"x{index}": x for index, x in enumerate(arrays)}
    results = [f"y{index}" for index in range(outputs)]
    node = onnx.helper.make_node(op_type, inputs, results, domain=domain, **attributes)
    return make_model([node], inputs, results, opset=opset), inputs


def run(operator, *arrays, **options):
    return onnx_backend.run_model(*one_node(operator, arrays, **options))


@each(
    "attributes",
    [
        {"pads": [0, 1, 2, 3], "strides": [2, 1], "dilations": [1, 2]},
        {"auto_pad": "SAME_UPPER", "strides": [2, 2]},
        {"auto_pad": "SAME_LOWER", "strides": [3, 1]},
        {"auto_pad": "VALID"},
    ],
)
def test_convolutions(attributes):
    x, w = floats(2, 4, 7, 6), floats(4, 2, 3, 2)
    check_node("Conv", x, w, floats(4), group=2, **attributes)
    check_node("ConvTranspose", x, w, floats(4), group=2, **attributes)


def test_convolutions_of_signals():
    for operator in ("Conv", "ConvTranspose"):
        check_node(operator, floats(2, 3, 9), floats(3, 3, 4), pads=[1, 2], strides=[2])


@each(
    "attributes",
    [
        {"output_shape": [8, 9]},
        {"output_shape": [10, 11]},
        {"output_shape": [8, 8], "auto_pad": "SAME_UPPER"},
        {"output_padding": [1, 0], "pads": [1, 0, 0, 2]},
    ],
)
def test_transposed_output_sizes(attributes):
    x, w = floats(1, 2, 4, 5), floats(2, 3, 3, 3)
    check_node("ConvTranspose", x, w, floats(3), strides=[2, 2], **attributes)


def test_output_padding_beyond_the_stride():
    arrays = np.float32([[[1, 2]]]), np.float32([[[10, 100]]]), np.float32([5])
    [y] = run("ConvTranspose", *arrays, output_padding=[2], dilations=[3], pads=[0, 1])
    np.testing.assert_array_equal(y, [[[15, 25, 5, 105, 205, 5]]])


@each("rank", [1, 2, 3])
@each("ceil_mode", [0, 1])
@each(
    ("operator", "attributes"),
    [
        ("MaxPool", {}),
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1}),
        ("LpPool", {}),
        ("LpPool", {"p": 3}),
    ],
)
def test_pools(operator, attributes, ceil_mode, rank):
    x = floats(2, 2, *(7, 6, 5)[:rank])
    for kernel, stride, dilation, pads in [(3, 2, 1, (1, 1)), (2, 3, 1, (0, 1)), (2, 1, 2, (1, 0))]:
        check_node(
            operator,
            x,
            kernel_shape=[kernel] * rank,
            strides=[stride] * rank,
            dilations=[dilation] * rank,
            pads=np.repeat(pads, rank).tolist(),
            ceil_mode=ceil_mode,
            **attributes,
        )


@each("shape", [(2, 3, 5), (2, 3, 4, 5), (2, 3, 2, 4, 3)])
def test_whole_planes(shape):
    for operator in ("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"):
        check_node(operator, floats(*shape))
    scale, bias = floats(2, 3)
    check_node("InstanceNormalization", floats(*shape), scale, bias, epsilon=0.01)
    check_node("BatchNormalization", floats(*shape), scale, bias, -bias, scale**2)


def test_layer_normalizations():
    x, (scale, bias, shift) = floats(2, 3, 4), floats(3, 4)
    check_node("LayerNormalization", x, scale, bias, outputs=3)
    check_node("LayerNormalization", x, floats(3, 1), bias, axis=1)
    check_node("RMSNormalization", x, floats(3, 4), axis=1, opset=23)
    check_node("SimplifiedLayerNormalization", x, scale, outputs=2)
    check_node("com.microsoft.SkipLayerNormalization", x, floats(3, 4), scale, bias, shift)
    check_node("com.microsoft.SkipSimplifiedLayerNormalization", x, x**2, scale, shift)


@each("epsilon", [1e-12, 1e-6, 1e-5])
def test_float16_keeps_a_small_epsilon(epsilon):
    x = floats(3, 8, dtype=np.float16) * np.float16([[0], [1e-4], [300]])
    scale = floats(8, dtype=np.float16)
    check_node("LayerNormalization", x, scale, epsilon=epsilon, tolerance=2e-3)
    check_node("RMSNormalization", x, scale, epsilon=epsilon, opset=23, tolerance=2e-3)


def test_group_normalizations():
    x, (scale, bias, shift) = floats(2, 6, 3, 4), floats(3, 6)
    check_node("GroupNormalization", x, scale, bias, num_groups=2)
    check_node("GroupNormalization", x, scale[:2], bias[:2], num_groups=2, opset=18)
    skip = floats(2, 6)
    total = x + (skip + shift)[:, :, None, None]
    [plain] = run("GroupNormalization", total, scale, bias, num_groups=2)
    fused = {"groups": 2, "activation": 0, "channels_last": 0}
    [first] = run("com.microsoft.GroupNorm", total, scale, bias, **fused)
    np.testing.assert_allclose(first, plain, atol=1e-5)
    arrays = np.moveaxis(x, 1, 3).copy(), scale, bias, skip, shift
    y, summed = run("com.microsoft.SkipGroupNorm", *arrays, outputs=2, groups=2, activation=1)
    np.testing.assert_allclose(np.moveaxis(y, 3, 1), plain / (1 + np.exp(-plain)), atol=1e-5)
    np.testing.assert_allclose(np.moveaxis(summed, 3, 1), total, atol=1e-5)


def test_norms():
    check_node("LRN", floats(2, 6, 3, 3), size=3, alpha=0.5, beta=0.6, bias=2.0)
    for p in (1, 2):
        check_node("LpNormalization", floats(3, 4) * np.float32([1, 0, 1, 1]), p=p, axis=0)


@each("shapes", [((4,), (4,)), ((4,), (2, 4, 3)), ((2, 3, 4), (4,)), ((2, 1, 3, 4), (5, 4, 2))])
def test_matmul(shapes):
    a, b = (floats(*shape) for shape in shapes)
    check_node("MatMul", a, b)
    check_node("MatMul", (a * 9000).astype(np.int32), (b * 9000).astype(np.int32))


@each("dtype", [np.float32, np.int32])
@judged_by(onnx="1.24")
def test_gemm_of_a_batch(dtype):
    a, b, c = (np.rint(floats(*shape) * 5).astype(dtype) for shape in [(2, 4, 3), (5, 4), (5,)])
    [y] = run("Gemm", a, b, c, opset=29, transA=1, transB=1, alpha=2.0, beta=-3.0)
    np.testing.assert_array_equal(y, 2 * a.swapaxes(1, 2) @ b.T - 3 * c, strict=True)


def test_gemm_does_not_round_alpha_to_float16():
    a = np.full((1, 1), 1000, np.float16)
    np.testing.assert_array_equal(run("Gemm", a, a, alpha=1e-8)[0], np.float16([[0.01]]))


@each(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij, ...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("iji->j", [(3, 2, 3)]),
        ("iijj,k->kji", [(1, 1, 3, 3), (2,)]),
        ("iii", [(3, 3, 3)]),
        ("ab,bc,cd,b->da", [(2, 3), (3, 4), (4, 5), (3,)]),
        ("ij,ij->i", [(2, 1), (1, 3)]),
        ("bA", [(2, 3)]),
        (",i...->...i", [(), (2, 3, 4)]),
    ],
)
@each("dtype", [np.float32, np.int32])
def test_einsum(equation, shapes, dtype):
    arrays = [np.asarray(np.rint(floats(*shape) * 5), dtype) for shape in shapes]
    [actual] = run("Einsum", *arrays, equation=equation)
    np.testing.assert_array_equal(actual, np.einsum(equation, *arrays), strict=True)


@each("direction", ["forward", "reverse", "bidirectional"])
@each(
    ("operator", "extra", "attributes"),
    [
        ("GRU", "", {}),
        ("GRU", "", {"linear_before_reset": 1}),
        ("GRU", "lengths", {"linear_before_reset": 1}),
        ("GRU", "", {"clip": 0.5}),
        ("LSTM", "", {}),
        ("LSTM", "lengths", {}),
        ("LSTM", "peepholes", {}),
        ("LSTM", "", {"clip": 0.5, "input_forget": 1}),
    ],
)
def test_recurrent(operator, extra, attributes, direction):
    count, is_lstm = 1 + (direction == "bidirectional"), operator == "LSTM"
    rows, state = 5 * (3 + is_lstm), floats(count, 3, 5)
    arrays = [floats(4, 3, 2), floats(count, rows, 2), floats(count, rows, 5)]
    arrays += [floats(count, 2 * rows), np.int32([4, 2, 0]) if extra == "lengths" else None, state]
    if is_lstm:
        arrays += [-state, floats(count, 15) if extra == "peepholes" else None]
    check_node(
        operator, *arrays, outputs=2 + is_lstm, hidden_size=5, direction=direction, **attributes
    )


@each(
    "transform",
    ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"],
)
@each(
    "attributes",
    [
        {},
        {"nearest_mode": "floor"},
        {"nearest_mode": "ceil"},
        {"nearest_mode": "round_prefer_ceil"},
        {"mode": "linear"},
        {"mode": "cubic"},
        {"mode": "cubic", "exclude_outside": 1, "cubic_coeff_a": -0.5},
    ],
)
def test_resize(transform, attributes):
    x = floats(1, 2, 10, 6)
    options = {"coordinate_transformation_mode": transform, "constant": (2, 3), **attributes}
    for scales in ([2, 3], [0.7, 1.3], [1, 0.5]):
        check_node("Resize", x, None, np.float32([1, 1, *scales]), **options)
    for sizes in ([5, 12], [1, 8]):
        check_node("Resize", x, None, None, np.int64([1, 2, *sizes]), **options)


@each("mode", ["nearest", "linear"])
def test_older_resizing(mode):
    x, scales = floats(1, 2, 4, 5), np.float32([1, 1, 2, 1.5])
    check_node("Upsample", x, scales, constant=[1], opset=9, mode=mode)
    check_node("Resize", x, 1 / scales, constant=[1], opset=10, mode=mode)


@each(
    ("operator", "arrays", "attributes", "expected"),
    [
        ("Conv", [floats(1, 2, 5, 5), floats(3, 2, 3, 3), floats(3)], {}, "conv2d"),
        ("MaxPool", [floats(1, 2, 5, 5)], {"kernel_shape": [2, 2], "ceil_mode": 1}, "maxPool2d"),
        ("LayerNormalization", [floats(2, 4), floats(4), floats(4)], {}, "layerNormalization"),
        ("GRU", [floats(2, 1, 3), floats(1, 6, 3), floats(1, 6, 2)], {}, "gru"),
        (
            "Upsample",
            [floats(1, 1, 2, 2)],
            {"scales": [1.0, 1.0, 2.0, 3.0], "opset": 7},
            "resample2d",
        ),
    ],
)
def test_one_node_where_one_fits(operator, arrays, attributes, expected, tmp_path):
    onnx.save(one_node(operator, arrays, **attributes)[0], tmp_path / "model.onnx")
    graph = webnn_py.load(tmp_path / "model.onnx", webnn_py.ml.create_context())
    assert [entry.operator for entry in graph.placement] == [expected]


@each(
    ("operator", "arrays", "attributes", "reason"),
    [
        ("Conv", [floats(1, 1, 2, 2, 2)] * 2, {}, "one or two axes"),
        ("MaxPool", [floats(1, 1, 4)], {"kernel_shape": [2], "pads": [2, 0]}, "only padding"),
        ("MaxPool", [floats(1, 1, 4)], {"kernel_shape": [2], "outputs": 2}, "output 1"),
        (
            "AveragePool",
            [floats(1, 1, 6)],
            {
                "kernel_shape": [2],
                "dilations": [2],
                "strides": [2],
                "ceil_mode": 1,
                "count_include_pad": 1,
            },
            "divisor",
        ),
        ("Einsum", [floats(2, 3)], {"equation": "ijk"}, "does not suit"),
    ],
)
def test_refusals(operator, arrays, attributes, reason):
    with pytest.raises(NotSupportedError, match=reason):
        run(operator, *arrays, **attributes)
