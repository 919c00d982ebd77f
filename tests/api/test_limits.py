"""Limits and failed allocations. What could take the machine's memory runs in a capped child."""

import functools
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.graphs import DEVICES, build, run
from tests.helpers.systems import needs_memory_cap
from webnn_py import MLGraphBuilder, OperationError, ValidationError, compare, ml
from webnn_py.backends.numpy.primitives import NUMPY
from webnn_py.graph import budget

GIB = 2**28  # float32 elements
ONE = np.ones(1, np.float32)


def cap_memory(headroom):
    import resource

    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + headroom, resource.RLIM_INFINITY))


def in_child(function, *arguments, status=0):
    code = f"from {__name__} import *; {function.__name__}{arguments}"
    root = Path(__file__).parents[2]
    child = subprocess.run(
        [sys.executable, "-c", code], cwd=root, capture_output=True, text=True, timeout=120
    )
    assert child.returncode == status, child.stderr
    return child


def summed(builder, x, terms):
    for term in terms:
        x = builder.add(x, term)
    return x


def many_filled_constants(builder, x):
    return summed(builder, x, (builder.constant(i, [GIB], "float32") for i in range(100)))


def many_folded_results(builder, x):
    """Each is needed only briefly, but would be computed at build and kept."""
    filled = builder.constant(1, [GIB], "float32")
    return summed(builder, x, (builder.linear(filled, alpha=i) for i in range(100)))


def many_live_results(builder, x):
    wide = builder.expand(x, [GIB])
    return summed(builder, x, [builder.linear(wide, alpha=i) for i in range(100)])


def many_weights_to_rewrite(builder, x):
    x, side = builder.expand(x, [1, 2**14]), 2**14
    statistic = builder.constant(1, [side], "float32")
    for _ in range(100):
        x = builder.gemm(x, builder.constant(1, [side, side], "float32"))
        x = builder.batch_normalization(x, statistic, statistic)
    return x


def refuse_large_graphs():
    cap_memory(2**28)
    makers = many_filled_constants, many_folded_results, many_live_results, many_weights_to_rewrite
    for device in ("cpu", "npu", "reference"):
        for make in makers:
            with pytest.raises(OperationError, match=r"needs 10\d\.\d GiB .* is 64 GiB"):
                build(device, make, x=ONE)
    context = ml.create_context()
    builder = MLGraphBuilder(context)
    for call in (
        lambda: context.create_tensor([2 * GIB], "float32"),
        lambda: builder.constant(0, [2 * GIB], "float32"),
        lambda: builder.expand(builder.constant(ONE), [2 * GIB]),
    ):
        with pytest.raises(ValidationError, match="at most 2147483647 bytes"):
            call()

    # Large, but within the limit: 16 GiB of weights, and 200 GiB that is never live at once.
    x = builder.input("x", [1], "float32")
    y = functools.reduce(builder.max, [builder.constant(i, [GIB], "float32") for i in range(16)], x)
    y = functools.reduce(builder.max, [x] * 200, y)
    assert len(builder.build({"y": y}).placement) == 216


@needs_memory_cap
def test_large_graphs_are_judged_before_anything_is_allocated():
    in_child(refuse_large_graphs)


def test_the_memory_limit_counts_inputs_constants_and_live_results(monkeypatch):
    def make(builder, x):  # At the peak: x, the constant, and two results.
        return builder.neg(builder.neg(builder.add(x, builder.constant(1, [10], "float32"))))

    x = np.zeros(10, np.float32)
    monkeypatch.setattr(budget, "MAX_GRAPH_BYTES", 160)
    assert run("cpu", make, x=x).tolist() == [1] * 10
    monkeypatch.setattr(budget, "MAX_GRAPH_BYTES", 159)
    with pytest.raises(OperationError, match="the limit is"):
        build("cpu", make, x=x)


def test_weights_that_stay_quantized_count_as_they_are_stored(monkeypatch):
    def make(builder, x):
        for _ in range(20):
            steps = builder.constant(1, [64, 64], "int4")
            scale = builder.constant(1 / 64, [1, 64], "float32")
            zero = builder.constant(0, [1, 64], "int4")
            x = builder.matmul(x, builder.dequantize_linear(steps, scale, zero))
        return x

    monkeypatch.setattr(budget, "MAX_GRAPH_BYTES", 5 * 64 * 64 * 4)
    assert (run("cpu", make, x=np.ones((1, 64), np.float32)) == 1).all()


def test_the_node_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(budget, "MAX_NODES", 10)
    context = ml.create_context()
    builder = MLGraphBuilder(context)
    x = builder.input("x", [1], "float32")
    y = summed(builder, x, [x] * 10)
    with pytest.raises(OperationError, match="at most 10 nodes"):
        builder.neg(y)
    assert context.compute(builder.build({"y": y}), {"x": ONE})["y"] == 11


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("data_type", ["float32", "float16", "int64", "uint8"])
def test_a_filled_constant_computes_like_an_array(device, data_type):
    x = np.arange(2**15).reshape(2, -1).astype(data_type) % 100
    y = run(device, lambda b, x: b.add(x, b.constant(3, x.shape, data_type)), x=x)
    assert (y == x + 3).all()


def run_out_of_memory():
    large = np.zeros(GIB, np.float32)  # Address space only.
    for device in DEVICES:
        cap_memory(2**36)
        fail_every_call(device, *build(device, lambda b, x: b.tile(x, [GIB]), x=ONE), large)


def fail_every_call(device, context, graph, large):
    def negated(shape):
        builder = MLGraphBuilder(context)
        return builder.build({"y": builder.neg(builder.constant(2, shape, "float32"))})

    small = context.create_tensor([1], "float32")
    tensor = context.create_tensor([GIB], "float32", readable=True, writable=True)
    cap_memory(2**29)
    for name, call in {
        "build": lambda: negated([GIB]),
        "constant": lambda: MLGraphBuilder(context).constant(large),
        "create_constant_tensor": lambda: context.create_constant_tensor(large),
        "create_tensor": lambda: context.create_tensor([GIB], "float32"),
        "write_tensor": lambda: context.write_tensor(tensor, large),
        "dispatch": lambda: context.dispatch(graph, {"x": small}, {"y": tensor}),
        "compute": lambda: context.compute(graph, {"x": ONE}),
        "read_tensor": lambda: context.read_tensor(tensor),
        f"tile on {device}": lambda: compare(graph, devices=[], baseline=device),
    }.items():
        with pytest.raises(OperationError, match=f"^{name}: out of memory"):
            call()
        assert context.lost is None
        assert context.compute(negated([2]), {})["y"].tolist() == [-2, -2]


@needs_memory_cap
def test_running_out_of_memory_leaves_the_context_usable():
    in_child(run_out_of_memory)


@pytest.mark.parametrize("allocate", [lambda x: bytes(2**60), lambda x: np.empty([2**40] * 2)])
def test_a_kernel_that_fails_to_allocate_lets_go_of_the_run(monkeypatch, allocate):
    def make(builder, x):
        return builder.abs(builder.tile(x, [1, 1, 2**10, 2**10]))

    monkeypatch.setattr(NUMPY, "abs", allocate)
    x = np.ones((1, 1, 2, 2), np.float32)
    context, graph = build("cpu", make, x=x)
    tracemalloc.start()
    with pytest.raises(OperationError, match="compute: out of memory") as held:
        context.compute(graph, {"x": x})
    now, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held.value.__cause__
    assert now < 2**20 < 2**24 <= peak


def run_capped_command(*arguments):
    import webnn_py.cli.app

    cap_memory(2**28)
    webnn_py.cli.main(arguments)


@needs_memory_cap
@pytest.mark.parametrize("input_size", [1, GIB], ids=["in a kernel", "for the random inputs"])
def test_the_command_line_says_out_of_memory_in_one_line(tmp_path, input_size):
    builder = MLGraphBuilder(ml.create_context())
    y = builder.tile(builder.input("x", [input_size], "float32"), [GIB // input_size])
    builder.build({"y": y}).save(tmp_path / "graph")
    child = in_child(run_capped_command, "run", str(tmp_path / "graph"), status=2)
    (line,) = child.stderr.splitlines()
    assert line.startswith("error:") and "out of memory" in line
