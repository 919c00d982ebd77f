"""Each rewrite fires where it should, not where it must not, and keeps the result."""

import tracemalloc
from unittest.mock import patch

import ml_dtypes
import numpy as np
import pytest
import scipy.special

from tests.helpers.graphs import build
from tests.helpers.written import number, written_gelu, written_layer_norm
from webnn_py.api.graph import executable_of
from webnn_py.runtime.fused import Region

RANDOM = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return RANDOM.standard_normal(shape).astype(dtype)


def compiled(device, make, **arrays):
    """The operators of the plan's steps, and its result. Inputs must come through unchanged."""
    context, graph = build(device, make, **arrays)
    copies = {name: x.copy() for name, x in arrays.items()}
    first, second = (context.compute(graph, arrays)["y"] for _ in range(2))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_equal(arrays, copies)
    with patch.dict("os.environ", WEBNN_GENERATE="never"):  # A region would hide them.
        graph = build(device, make, **arrays)[1]
    return [step.node.op.name for step in executable_of(graph).steps], first


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def test_common_subexpressions_run_once(forced):
    x = normal(5)
    steps, y = compiled(forced, lambda b, x: b.max(b.sin(x), b.neg(b.sin(x))), x=x)
    assert steps == ["sin", "neg", "max"]
    assert_close(y, np.abs(np.sin(x)))


def test_options_that_differ_in_the_sign_of_zero_are_not_common():
    def make(b, x):
        return b.concat([b.pad(x, [1], [0], value=zero) for zero in (0.0, -0.0)], 0)

    _, y = compiled("cpu", make, x=np.ones(1, np.float32))
    assert np.signbit(y).tolist() == [False, False, True, False]


def test_copies_reshapes_and_transposes_cancel(forced):
    def make(b, x):
        y = b.transpose(b.transpose(b.identity(x), permutation=[1, 2, 0]), permutation=[2, 0, 1])
        return b.neg(b.cast(b.reshape(b.reshape(y, [24]), x.shape), "float32"))

    x = normal(2, 3, 4)
    steps, y = compiled(forced, make, x=x)
    assert (steps, y.tolist()) == (["neg"], (-x).tolist())


def test_transposes_join(forced):
    x = normal(2, 3, 4)
    steps, y = compiled(
        forced, lambda b, x: b.transpose(b.transpose(x, permutation=[1, 0, 2])), x=x
    )
    assert (steps, y.tolist()) == (["transpose"], x.transpose(1, 0, 2).T.tolist())


def test_a_narrowing_cast_stays(forced):
    x = np.float32([1 + 2**-11, 65520, 2**-25, -1e-9, 0.1, 65519, np.nan])
    _, y = compiled(forced, lambda b, x: b.cast(b.cast(x, "float16"), "float32"), x=x)
    np.testing.assert_array_equal(y, [1, np.inf, 0, 0, 0.0999755859375, 65504, np.nan])
    assert np.signbit(y[3])


def test_rounding_to_float16_at_and_beside_every_tie(forced):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    with np.errstate(all="ignore"):
        ties = np.append((halves[:-1] + halves[1:]) / 2, np.float32([65520, 1e10, -3e38, 1e-40]))
        x = np.concatenate([halves, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        expected = x.astype(np.float16).astype(np.float32)
    _, y = compiled(forced, lambda b, x: b.cast(b.cast(x, "float16"), "float32"), x=x)
    np.testing.assert_array_equal(y, expected)
    assert (np.signbit(y) == np.signbit(expected))[~np.isnan(x)].all()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_chain_rounds_after_each_operator(forced, dtype):
    def make(b, x, row, column):
        y = b.div(b.sub(row, b.add(b.mul(x, x), column)), row)
        return b.relu(b.div(column, b.clamp(b.mul(b.sub(y, x), row), max_value=2)))

    x, row, column = (
        normal(40, 50, dtype=dtype),
        normal(50, dtype=dtype),
        normal(40, 1, dtype=dtype),
    )
    x[0, :3] = np.nan, np.inf, 300
    steps, y = compiled(forced, make, x=x, row=row, column=column)
    assert steps == ["mul", "chain", "chain"]
    with np.errstate(all="ignore"):
        expected = column / np.minimum(((row - (x * x + column)) / row - x) * row, 2)
    np.testing.assert_array_equal(y, np.maximum(expected, 0))


def test_a_chain_overwrites_nothing_that_is_read_again(forced):
    def make(b, x):
        first, twin = b.exp(x), b.exp(x)
        view = b.reshape(b.identity(twin), x.shape)
        return b.concat([b.add(first, x), b.relu(b.sub(view, x)), b.relu(b.identity(x))], 0)

    x = normal(6)
    _, y = compiled(forced, make, x=x)
    assert_close(y, np.concatenate([np.exp(x) + x, np.exp(x) - x, np.maximum(x, 0)]))


@pytest.mark.parametrize("product", ["conv2d", "gemm"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_batch_normalization_folds_in_float32_only(forced, product, dtype):
    x, w, bias, mean, scale, shift = (normal(*s, dtype=dtype) for s in [(2, 3), (4, 3), *[[4]] * 4])
    variance = np.abs(normal(4, dtype=dtype)) + 1

    def make(b, x):
        c = b.constant
        if product == "gemm":
            y = b.gemm(x, c(w), c=c(bias), b_transpose=True)
        else:
            y = b.conv2d(b.reshape(x, [2, 3, 1, 1]), c(w[..., None, None]), bias=c(bias))
        return b.batch_normalization(y, c(mean), c(variance), scale=c(scale), bias=c(shift))

    steps, y = compiled(forced, make, x=x)
    assert ("batchNormalization" in steps) == (dtype is np.float16)
    expected = (np.float64(x) @ w.T + bias - mean) / np.sqrt(variance + 1e-5) * scale + shift
    np.testing.assert_allclose(y.reshape(2, 4), expected, atol=30 * np.finfo(dtype).eps)


def test_a_bias_needs_no_buffer_of_its_own(forced):
    x, w, bias = normal(2, 3, 4), normal(4, 5), normal(5)
    steps, y = compiled(
        forced, lambda b, x: b.add(b.constant(bias), b.matmul(x, b.constant(w))), x=x
    )
    assert steps == (["dense"] if forced == "gpu" else ["matmul", "chain"])
    assert_close(y, np.float64(x) @ w + bias)


@pytest.mark.parametrize("root, is_gelu", [(2**0.5, True), (1.4, False)])
def test_gelu_is_recognized(forced, root, is_gelu):
    x = normal(100) * 3
    steps, y = compiled(forced, lambda b, x: written_gelu(b, x, root), x=x)
    assert (steps == ["writtenGelu"]) == is_gelu
    assert_close(y, x * (1 + scipy.special.erf(np.float64(x) / root)) / 2)


@pytest.mark.parametrize("axis", [0, 1])
def test_layer_normalization_is_recognized_along_the_last_axis(forced, axis):
    x, scale, bias = normal(8, 8), normal(8), normal(8)

    def make(b, x):
        return b.add(b.mul(written_layer_norm(b, x, axis), b.constant(scale)), b.constant(bias))

    steps, y = compiled(forced, make, x=x)
    assert (steps == ["writtenLayerNorm"]) == (axis == 1)
    mean, variance = (f(np.float64(x), axis, keepdims=True) for f in (np.mean, np.var))
    assert_close(y, (x - mean) / np.sqrt(variance + 0.25) * scale + bias)


def test_float16_overflows_where_it_was_written_to(forced):
    _, y = compiled(forced, written_layer_norm, x=np.float16([[300, -300]]))
    assert y.tolist() == [[0, 0]]


def test_attention_is_recognized(forced):
    def make(b, q, k, v, mask):
        logits = b.add(b.div(b.matmul(q, k), number(b, 2, q)), mask)
        return b.matmul(b.softmax(logits, 3), v)

    q, k, v = normal(1, 2, 5, 4), normal(1, 2, 4, 6), normal(1, 2, 6, 3)
    mask = np.triu(np.full((5, 6), -np.inf, np.float32))  # The first row is masked out whole.
    steps, y = compiled(forced, make, q=q, k=k, v=v, mask=mask)
    assert steps == ["attention"]
    with np.errstate(all="ignore"):
        assert_close(y, scipy.special.softmax(np.float64(q) @ k / 2 + mask, 3) @ v)


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("blocks", [(2, 6), (1, 1), (16, 3)])
@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_four_bit_weights_are_not_kept_as_floats(forced, rows, blocks, dtype):
    steps, zero = (RANDOM.integers(0, 16, shape).astype(dtype) for shape in [(16, 6), blocks])
    x, scale = normal(rows, 16), normal(*blocks)

    def make(b, x):
        return b.matmul(x, b.dequantize_linear(*map(b.constant, (steps, scale, zero))))

    names, y = compiled(forced, make, x=x)
    assert names == ["quantizedProduct"]
    block = np.ones(np.floor_divide((16, 6), blocks))
    weights = (np.float64(steps) - np.kron(np.float64(zero), block)) * np.kron(scale, block)
    np.testing.assert_allclose(y, x @ weights, atol=1e-4)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_four_bit_weights_are_held_once(forced, dtype):
    steps, x = RANDOM.integers(0, 16, (2048, 1024)).astype(dtype), normal(1, 1024)

    def make(b, x):
        scale, zero = b.constant(1, [2048, 1], "float32"), b.constant(steps[:, :1])
        return b.gemm(x, b.dequantize_linear(b.constant(steps), scale, zero), b_transpose=True)

    build(forced, make, x=x)  # So that no import is counted.
    tracemalloc.start()
    _context, _graph = build(forced, make, x=x)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    # The graph has a byte for each, and generated kernels have their own half a byte.
    is_packed = isinstance(executable_of(_graph).steps[0].node.op, Region)
    assert steps.size < held - is_packed * steps.size // 2 < 1.5 * steps.size


@pytest.mark.parametrize("size, dilation", [(3, 1), (3, 2), (5, 1)])
@pytest.mark.parametrize("strides", [(1, 1), (2, 1), (2, 2), (3, 3)])
@pytest.mark.parametrize("padding", [(0, 0, 0, 0), (1, 1, 1, 1), (0, 4, 5, 2)])
def test_depthwise_convolution(forced, size, dilation, strides, padding):
    torch = pytest.importorskip("torch")

    x, w, bias = normal(2, 11, 9, 8), normal(11, 1, size, size), normal(11)
    options = {"strides": strides, "dilations": [dilation] * 2, "padding": padding, "groups": 11}
    _, y = compiled(
        forced, lambda b, x: b.conv2d(x, b.constant(w), bias=b.constant(bias), **options), x=x
    )
    padded = np.pad(x, [(0, 0), (0, 0), padding[:2], padding[2:]])
    arrays = (torch.tensor(array).double() for array in (padded, w, bias))
    assert_close(y, torch.conv2d(*arrays, strides, 0, dilation, 11).numpy())


def test_weights_that_many_nodes_share_are_laid_out_once(forced):
    def make(b, x):
        w = b.constant(normal(4, 4, 3, 3))
        for _ in range(5):
            x = b.conv2d(x, w, padding=[1] * 4)
        return x

    _, graph = build(forced, make, x=normal(1, 4, 3, 3))
    assert len({step.reads[1] for step in executable_of(graph).steps}) == 1


@pytest.mark.parametrize("device", ["reference", "npu:float16"])
def test_some_devices_run_nodes_as_written(device):
    steps, _ = compiled(device, written_gelu, x=normal(4))
    assert steps == ["div", "erf", "add", "mul", "mul"]


def test_a_grouped_convolution_whose_filter_is_a_view(forced):
    x, w = normal(2, 6, 7, 7), normal(10, 3, 1, 3)

    def make(b, x):
        return b.conv2d(x, b.transpose(b.constant(w), permutation=[0, 3, 2, 1]), groups=2)

    windows = np.lib.stride_tricks.sliding_window_view(x.reshape(2, 2, 3, 7, 7), 3, 4)
    expected = np.einsum("ngirck,goki->ngorc", windows, w.reshape(2, 5, 3, 3))
    assert_close(compiled(forced, make, x=x)[1], expected.reshape(2, 10, 7, 5))


@pytest.mark.parametrize(
    ("x", "weight", "mean", "variance", "scale", "expected"),
    [
        (1000 + 2**-13, 1, 1000, 1e-4, 1, 2**-13 / 1.1e-4**0.5),
        (1e6 + 1, 1, 1e6, 9, 1, 1 / 3),
        (1e30, 1e-30, 0, 1, 1e-20, 1e-20),
    ],
)
def test_batch_normalization_that_would_cancel_or_underflow_is_not_folded(
    x, weight, mean, variance, scale, expected
):
    def make(b, x):
        w, m, v, s = (b.constant(np.float32(c)) for c in ([[weight]], [mean], [variance], [scale]))
        return b.batch_normalization(b.gemm(x, w), m, v, scale=s)

    np.testing.assert_allclose(compiled("cpu", make, x=np.float32([[x]]))[1], expected, rtol=1e-5)


def test_written_layer_normalization_of_a_large_mean(forced):
    x = np.float32([[1e20] * 768, [2**20 + 1, 2**20 - 1] * 384])
    y = compiled(forced, written_layer_norm, x=x)[1]
    assert_close(y, [[0] * 768, [1.25**-0.5, -(1.25**-0.5)] * 384])


def test_four_bit_weights_that_many_nodes_share_are_held_once(forced):
    def make(b, x):
        steps, zero = (b.constant(1, shape, "int4") for shape in ([4, 4], [1, 1]))
        weights = b.dequantize_linear(steps, b.constant(normal(1, 1)), zero)
        return b.matmul(b.matmul(x, weights), weights)

    steps = executable_of(build(forced, make, x=normal(1, 4))[1]).steps
    assert len({register for step in steps for register in step.reads[1:]}) == 3
