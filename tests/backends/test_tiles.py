"""Generated convolutions and pools, at the sizes where their way of dividing the work changes."""

import math

import numpy as np
import pytest

from tests.backends.guards import guarded_memory
from tests.helpers.graphs import run
from webnn_py.backends.llvm import settings

pytestmark = pytest.mark.skipif(not settings.host(), reason="needs llvmlite, and AVX2 or Arm")


def whole(*shape):
    """Their sums are exact in any order, so one misplaced term shows."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(np.float32)


def convolution(size, filter, adds_input=False, **options):
    def make(b, x):
        weights, bias = b.constant(whole(*filter)), b.constant(whole(filter[0]))
        y = b.conv2d(x, weights, bias=bias, input_layout="nhwc", **options)
        return b.relu(b.add(y, x) if adds_input else y)

    return make, whole(*size, filter[1] * options.get("groups", 1))


def depthwise(size, channels, window, **options):
    return convolution(size, (channels, 1, *window), groups=channels, **options)


def pool(kind, window):
    def make(b, x):
        return getattr(b, kind)(x, window_dimensions=window, layout="nhwc")

    return make, whole(1, 9, 13, 19)


def wide_rows(b, x):
    """The rows of `wide` have gaps between them, which each kind of reader must step over."""
    wide = b.conv2d(x, b.constant(whole(512, 3, 1, 1)), input_layout="nhwc")
    narrow = b.conv2d(wide, b.constant(whole(3, 512, 1, 1)), input_layout="nhwc")
    parts = wide, narrow, b.max_pool2d(wide, layout="nhwc"), b.reduce_sum(wide, axes=[3])
    return b.concat([b.reshape(part, [math.prod(part.shape)]) for part in parts], 0)


CASES = {
    "rows with gaps": (wide_rows, whole(1, 11, 13, 3)),
    "uneven bands": convolution((1, 53, 61), (36, 36, 1, 1), adds_input=True),
    "bands of a deep sum": convolution((1, 23, 19), (20, 1400, 1, 1)),
    "bands in groups": convolution((2, 15, 17), (6, 5, 3, 3), groups=2, padding=[1, 1, 1, 1]),
    "two bands": convolution((1, 7, 7), (40, 200, 3, 3), padding=[1, 1, 1, 1]),
    "one band": convolution((1, 15, 17), (264, 264, 1, 1), adds_input=True),
    "a last panel of one vector and a bit": convolution((1, 5, 9), (61, 7, 1, 1)),
    "runs that overlap": depthwise((2, 3, 17), 19, (3, 3), padding=[1] * 4, adds_input=True),
    "a short run": depthwise((1, 7, 7), 16, (3, 3), strides=[2, 2]),
    "a window by rows": depthwise((1, 15, 30), 9, (5, 7), strides=[1, 2], dilations=[2, 3]),
    "a window by taps": depthwise((1, 4, 20), 5, (2, 11)),
    "a maximum by rows": pool("max_pool2d", [4, 3]),
    "an average by rows": pool("average_pool2d", [4, 8]),
}


@pytest.mark.parametrize("vectors", [("portable", 4, 12), ("avx2", 8, 6), ("avx512", 16, 12)])
@pytest.mark.parametrize("name", CASES)
def test_it_agrees_with_reference_and_stays_within_its_buffers(name, vectors, monkeypatch):
    """LLVM splits a vector that the processor lacks, so each width runs anywhere."""
    make, x = CASES[name]
    expected = run("reference", make, x=x)
    monkeypatch.setenv("WEBNN_GENERATE", "always")
    monkeypatch.setattr(settings, "chosen_vectors", lambda: settings.Vectors(*vectors))
    for threads, at_end in (("1", False), ("3", True)):
        monkeypatch.setenv("WEBNN_THREADS", threads)
        with guarded_memory(at_end):
            np.testing.assert_array_equal(run("cpu", make, x=x), expected)
