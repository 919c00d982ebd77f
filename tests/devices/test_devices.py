"""What runs where."""

import subprocess
import sys

import numpy as np
import pytest

from tests.helpers.graphs import apply, build
from tests.helpers.systems import needs_fork
from webnn_py import NotSupportedError, ml

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("data_type", "rank", "device", "reason"),
    [
        ("float16", 5, "npu", None),
        ("int8", 1, "npu", None),
        ("float16", 6, "cpu", "rank"),
        ("float32", 1, "cpu", "float32"),
        ("int64", 1, "cpu", "int64"),
    ],
)
def test_the_npu_says_what_fell_back_and_why(data_type, rank, device, reason):
    x = np.ones([1] * rank, data_type)
    _, graph = build("npu", lambda builder, x: builder.abs(x, label="it"), x=x)
    (node,) = graph.placement
    assert (node.label, node.operator, node.device) == ("it", "abs", device)
    assert reason in node.reason if reason else node.reason is None


@pytest.mark.parametrize("name", ["tpu", "gpu:", "gpu:cuda:x", "CPU", "cpu:0"])
def test_an_unknown_device_lists_the_known_ones(name):
    with pytest.raises(TypeError, match="cpu, gpu"):
        ml.create_context(device_type=name)


def test_a_device_that_is_insisted_on_is_not_replaced():
    with pytest.raises(NotSupportedError, match="gpu:cuda:99"):
        ml.create_context(device_type="gpu:cuda:99")


def python(code):
    prelude = "import sys\nfrom webnn_py import *\n"
    return subprocess.run([sys.executable, "-c", prelude + code], capture_output=True, text=True)


def test_without_torch_the_error_names_the_extra():
    stderr = python("sys.modules['torch'] = None; ml.create_context(device_type='gpu')").stderr
    assert "NotSupportedError" in stderr and ".[gpu]" in stderr


@needs_fork
@pytest.mark.parametrize("device", ["cpu", "gpu:cpu"])
def test_a_forked_child_computes(device):
    ml.create_context(device_type=device)  # Here a missing extra skips the test.
    code = f"""
import os, signal, numpy as np
context = ml.create_context(device_type={device!r})
b, x = MLGraphBuilder(context), np.ones((1, 16, 128, 128), np.float32)
y = b.conv2d(b.input("x", x.shape, "float32"), b.constant(1, [16, 16, 3, 3], "float32"))
graph = b.build({{"y": b.gelu(b.relu(y))}})
def compute():
    print(context.compute(graph, {{"x": x}})["y"].min(), flush=True)
compute()
if os.fork():
    os.wait()
else:
    signal.alarm(60)
compute()
"""
    assert python(code).stdout.split() == ["144.0"] * 3


@pytest.mark.parametrize("view", [np.s_[::-1], np.s_[0::-1], np.s_[::2]])
def test_strided_and_read_only_arrays_reach_torch(view):
    x = np.arange(6, dtype=np.float32)[view]
    assert apply("gpu", "neg", x).tolist() == (-x).tolist()
    x.flags.writeable = False
    assert apply("gpu", "neg", x).tolist() == (-x).tolist()


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_torchs_convolution_agrees_with_the_shared_kernel(groups):
    x = RANDOM.integers(-4, 5, (2, 9, 8, 4)).astype(np.float32)
    filter = RANDOM.integers(-4, 5, (3, 2, 4 // groups, 8)).astype(np.float32)
    options = {"padding": [2, 0, 1, 3], "strides": [2, 1], "dilations": [1, 2], "groups": groups}
    options |= {"input_layout": "nhwc", "filter_layout": "hwio"}
    native, shared = (apply(device, "conv2d", x, filter, **options) for device in ("gpu", "cpu"))
    np.testing.assert_array_equal(native, shared)


def test_a_convolution_whose_windows_are_padding_alone(forced):
    """oneDNN crashes if it is left to pad this."""
    x = np.ones((1, 1, 20_000, 1), np.float32)
    options = {"padding": [1] * 4, "strides": [1, 2], "dilations": [2, 3]}
    y = apply(forced, "conv2d", x, np.ones((1, 1, 1, 1), np.float32), **options)
    assert y.shape == (1, 1, 20_002, 2) and not y.any()


@pytest.mark.parametrize("groups", [1, 2])
def test_padding_that_no_window_sees_takes_no_memory(forced, groups):
    x, far = np.float32([[[[1, 2], [3, 4]]] * 2]), 2**27
    filter = np.ones((2, 2 // groups, 2, 2), np.float32)
    y = apply(forced, "conv2d", x, filter, padding=[far] * 4, strides=[far, far], groups=groups)
    assert y[0].tolist() == [[[0, 0, 0], [0, 20 // groups, 0], [0, 0, 0]]] * 2


def test_the_axis_that_shrinks_goes_first():
    x = np.arange(2**20, dtype=np.float32).reshape(1, 1, 1, -1)
    assert (apply("cpu", "resample2d", x, sizes=[2**20, 1]) == 2**19 - 1).all()
    options = {"window_dimensions": [1, 2**20], "padding": [2**20, 0, 0, 0]}
    assert apply("cpu", "max_pool2d", x, **options).ravel()[-2:].tolist() == [0, 2**20 - 1]
