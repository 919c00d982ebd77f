"""What runs where, and how torch is kept from changing results."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.helpers.graphs import apply, build, run
from webnn_py import MLContext, MLGraphBuilder, NotSupportedError, ml
from webnn_py.backends.torch.primitives import SerialTorchBackend
from webnn_py.backends.torch.replay import ReplayedPlan
from webnn_py.devices import open_device
from webnn_py.devices.gpu import SinglePrecisionGpu
from webnn_py.graph.descriptors import Descriptor

HAS_GPU = torch.cuda.is_available() or torch.backends.mps.is_available()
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


def test_only_a_real_gpu_is_accelerated():
    assert ml.create_context(device_type="gpu").accelerated == HAS_GPU
    assert ml.create_context(power_preference="high-performance").accelerated == HAS_GPU
    assert not ml.create_context(power_preference="high-performance", accelerated=False).accelerated
    assert not any(ml.create_context(device_type=d).accelerated for d in ("cpu", "npu", "gpu:cpu"))


def python(code):
    prelude = "import sys\nfrom webnn_py import *\n"
    return subprocess.run([sys.executable, "-c", prelude + code], capture_output=True, text=True)


def test_gpu_warns_once_if_it_runs_on_the_cpu():
    code = "import warnings; warnings.simplefilter('always')\n"
    stderr = python(code + "ml.create_context(device_type='gpu')\n" * 2).stderr
    assert stderr.count("runs torch on the CPU") == (0 if HAS_GPU else 1)


def test_without_torch_the_error_names_the_extra():
    stderr = python("sys.modules['torch'] = None; ml.create_context(device_type='gpu')").stderr
    assert "NotSupportedError" in stderr and ".[gpu]" in stderr


@pytest.fixture
def lowered_precision():
    torch.set_float32_matmul_precision("medium")
    torch.set_default_dtype(torch.float64)
    with torch.autocast("cuda" if torch.cuda.is_available() else "cpu"):
        yield
    torch.set_default_dtype(torch.float32)
    torch.set_float32_matmul_precision("highest")


def product_errors():
    a, b = RANDOM.random((2, 256, 256), np.float32)
    x, filter = (
        RANDOM.random((8, 64, 16, 16), np.float32),
        RANDOM.random((64, 64, 3, 3), np.float32),
    )
    exact = torch.conv2d(torch.tensor(x).double(), torch.tensor(filter).double()).numpy()
    with_weights = run("gpu", lambda builder, a: builder.matmul(a, builder.constant(b)), a=a)
    return (
        np.abs(with_weights / (a.astype(float) @ b) - 1).max(),
        np.abs(apply("gpu", "matmul", a, b) / (a.astype(float) @ b) - 1).max(),
        np.abs(apply("gpu", "conv2d", x, filter) / exact - 1).max(),
    )


def test_float32_products_are_float32():
    assert max(product_errors()) < 3e-6
    assert torch.backends.cudnn.allow_tf32


def test_the_callers_torch_settings_neither_change_results_nor_are_changed(lowered_precision):
    assert max(product_errors()) < 3e-6
    assert torch.get_float32_matmul_precision() == "medium"
    assert torch.get_default_dtype() == torch.float64


def test_without_float64_a_node_falls_back_and_says_so():
    context = MLContext(SinglePrecisionGpu("gpu", "as MPS", open_device("gpu:cpu").engine))
    builder = MLGraphBuilder(context)
    graph = builder.build(
        {"y": builder.softmax(builder.neg(builder.input("x", [2], "float32")), 0)}
    )
    assert [node.device for node in graph.placement] == ["gpu:cpu", "cpu"]
    assert "float64" in graph.placement[1].reason
    assert context.compute(graph, {"x": np.ones(2, np.float32)})["y"].tolist() == [0.5, 0.5]


class WithoutWhatMpsLacks(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        assert getattr(result, "dtype", None) != torch.float64
        assert not any(name in str(function) for name in ("scatter_reduce", "argmax", "argmin"))
        return result


@pytest.mark.parametrize(
    ("make", "x", "expected"),
    [
        (lambda b, x: b.scatter_elements(x, b.constant(np.int32([0, 0])), x), [1.0, 2], [2, 2]),
        (lambda b, x: b.scatter_nd(x, b.constant(np.int32([[0], [0]])), x), [1.0, 2], [2, 2]),
        (lambda b, x: b.arg_max(x, 0), [1, np.nan, 2], 1),
        (lambda b, x: b.arg_min(x, 0), [1, np.nan, 0], 1),
        (lambda b, x: b.cast(x, "bfloat16"), np.int32([16842753]), [16908288]),
        (lambda b, x: b.cast(x, "bfloat16"), np.ones(1, bool), [1]),
        (lambda b, x: b.sign(x), np.array([-3], ml_dtypes.bfloat16), [-1]),
    ],
)
def test_what_mps_lacks_or_gets_wrong_is_not_asked_of_it(make, x, expected):
    x = np.float32(x) if isinstance(x, list) else x
    as_mps = SinglePrecisionGpu("gpu", "as MPS", open_device("gpu:cpu").engine)
    context = MLContext(as_mps, extended=True)
    builder = MLGraphBuilder(context)
    graph = builder.build({"y": make(builder, builder.input("x", x.shape, x.dtype.name))})
    with WithoutWhatMpsLacks():
        assert context.compute(graph, {"x": x})["y"].tolist() == expected


def test_threads_take_turns_on_the_back_end_of_mps():
    backend = SerialTorchBackend(torch.device("cpu"))
    with ThreadPoolExecutor(4) as pool:
        with backend.running():
            calls = [
                pool.submit(backend.upload, np.ones(1, np.float32), "float32"),
                pool.submit(backend.download, torch.ones(1), "float32"),
                pool.submit(backend.zeros, Descriptor("float32", (1,))),
                pool.submit(backend.running()(lambda: np.ones(1))),
            ]
            assert not wait(calls, 0.2).done
        assert [call.result().item() for call in calls] == [1, 1, 0, 1]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("device", ["cpu", "gpu:cpu"])
def test_a_forked_child_computes(device):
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


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_replayed_graph_takes_new_inputs_and_leaves_old_outputs():
    context = MLContext(replace(open_device("gpu:cuda"), plan=ReplayedPlan))
    builder = MLGraphBuilder(context)
    x = builder.input("x", [2], "float32")
    graph = builder.build({"y": builder.relu(builder.mul(x, x))})
    source = context.create_tensor([2], "float32", writable=True)
    targets = [context.create_tensor([2], "float32", readable=True) for _ in range(3)]
    for value, target in enumerate(targets):
        context.write_tensor(source, np.float32([value, -3]))
        context.dispatch(graph, {"x": source}, {"y": target})
    assert [context.read_tensor(y).tolist() for y in targets] == [[0, 9], [1, 9], [4, 9]]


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
