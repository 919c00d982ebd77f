"""How torch is kept from changing results."""

from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from importlib import import_module

import ml_dtypes
import numpy as np
import pytest

from tests.devices.test_devices import python
from tests.helpers.graphs import apply, run
from webnn_py import MLContext, MLGraphBuilder, ml
from webnn_py.devices import open_device
from webnn_py.devices.gpu import SinglePrecisionGpu
from webnn_py.graph.descriptors import Descriptor

torch = pytest.importorskip("torch")
TorchDispatchMode = import_module("torch.utils._python_dispatch").TorchDispatchMode
SerialTorchBackend = import_module("webnn_py.backends.torch.primitives").SerialTorchBackend
ReplayedPlan = import_module("webnn_py.backends.torch.replay").ReplayedPlan

HAS_GPU = torch.cuda.is_available() or torch.backends.mps.is_available()
RANDOM = np.random.default_rng(0)


def test_only_a_real_gpu_is_accelerated():
    assert ml.create_context(device_type="gpu").accelerated == HAS_GPU
    assert ml.create_context(power_preference="high-performance").accelerated == HAS_GPU
    assert not ml.create_context(power_preference="high-performance", accelerated=False).accelerated
    assert not any(ml.create_context(device_type=d).accelerated for d in ("cpu", "npu", "gpu:cpu"))


def test_gpu_warns_once_if_it_runs_on_the_cpu():
    code = "import warnings; warnings.simplefilter('always')\n"
    stderr = python(code + "ml.create_context(device_type='gpu')\n" * 2).stderr
    assert stderr.count("runs torch on the CPU") == (0 if HAS_GPU else 1)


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
