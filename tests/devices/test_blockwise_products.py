"""Products of weights that are quantized in blocks, which every device fuses in its own way."""

import numpy as np
import pytest

from tests.helpers.graphs import run

CHANNELS, DEPTH = 6, 8


@pytest.mark.parametrize("is_constant", [True, False], ids=["constant", "input"])
@pytest.mark.parametrize("blocks", [(1, 1), (2, 1), (3, 1), (6, 1), (1, 2), (3, 4)], ids=str)
@pytest.mark.parametrize("operator", ["matmul", "gemm", "oihw", "hwio"])
def test_each_block_keeps_its_scale_and_zero_point(forced, operator, blocks, is_constant):
    random = np.random.default_rng(0)
    x = random.integers(-9, 9, (5, DEPTH), np.int8)
    steps = random.integers(-99, 99, (CHANNELS, DEPTH), np.int8)
    order = random.permutation(np.prod(blocks)).reshape(blocks)
    scales, zeros = (order + 1).astype(np.float32), (5 - order).astype(np.int8)
    block = np.ones((CHANNELS // blocks[0], DEPTH // blocks[1]), int)
    expected = x @ ((steps - np.kron(zeros, block)) * np.kron(scales, block)).T

    arrange = {
        "matmul": np.transpose,
        "gemm": np.asarray,
        "oihw": lambda a: a[:, :, None, None],
        "hwio": lambda a: a.T[None, None],
    }[operator]
    steps, scales, zeros = (np.ascontiguousarray(arrange(a)) for a in (steps, scales, zeros))
    x = x.reshape(*[1] * (steps.ndim - 2), *x.shape)

    def make(b, x, weights=None):
        def unit(zero_type):
            shape = [1] * steps.ndim
            return b.constant(np.ones(shape, np.float32)), b.constant(np.zeros(shape, zero_type))

        x = b.dequantize_linear(x, *unit(np.int8))
        weights = b.constant(steps) if is_constant else weights
        weights = b.dequantize_linear(weights, b.constant(scales), b.constant(zeros))
        if operator == "matmul":
            y = b.matmul(x, weights)
        elif operator == "gemm":
            y = b.gemm(x, weights, b_transpose=True)
        else:
            y = b.conv2d(x, weights, input_layout="nhwc", filter_layout=operator)
        return b.quantize_linear(y, *unit(np.int32))

    y = run(forced, make, x=x, **({} if is_constant else {"weights": steps}))
    np.testing.assert_array_equal(y.reshape(expected.shape), expected)
