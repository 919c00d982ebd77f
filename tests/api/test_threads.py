"""Many threads on one context, and many rounds without a leak. `WEBNN_ROUNDS` sets how many."""

import gc
import os
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Barrier, Event

import numpy as np
import pytest

from tests.helpers.graphs import DEVICES, build
from webnn_py import InvalidStateError, MLGraphBuilder, ValidationError, ml
from webnn_py.api.graph import executable_of

THREADS = 8
ROUNDS = int(os.environ.get("WEBNN_ROUNDS", "200"))
WARM_UP = ROUNDS // 5
SHAPE = (256, 128)
WEIGHTS = np.random.default_rng(0).integers(-1, 2, (128, 128))
BIAS = np.arange(128) % 5


@pytest.fixture(autouse=True)
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def layers(builder, x):
    """Chains that work in place, beside values that others read. Exact, even in float16."""
    weights, bias = (builder.constant(a.astype(x.data_type)) for a in (WEIGHTS, BIAS))
    hidden = builder.relu(builder.add(builder.matmul(x, weights), bias))
    y = builder.sub(builder.mul(builder.add(hidden, x), bias), hidden)
    return builder.concat([y, builder.softmax(builder.sub(x, x), 1)], 0)


def expected_of(x):
    hidden = np.maximum(x @ WEIGHTS + BIAS, 0)
    return np.concatenate([(hidden + x) * BIAS - hidden, np.full(SHAPE, 1 / 128)])


def together(*jobs):
    barrier = Barrier(len(jobs))
    with ThreadPoolExecutor(len(jobs)) as pool:
        for future in [pool.submit(lambda job: (barrier.wait(), job()), job) for job in jobs]:
            future.result()


def negation(context):
    builder = MLGraphBuilder(context)
    return builder.build({"y": builder.neg(builder.input("x", [2], "float32"))})


@pytest.mark.parametrize("data_type", ["float32", "float16"])
@pytest.mark.parametrize("device", DEVICES)
def test_eight_threads_dispatch_one_graph_while_others_build_and_destroy(device, data_type):
    context, graph = build(device, layers, x=np.zeros(SHAPE, data_type))

    def dispatch(seed):
        x = np.random.default_rng(seed).integers(-2, 3, SHAPE)
        source = context.create_tensor(SHAPE, data_type, readable=True, writable=True)
        target = context.create_tensor(graph.outputs["y"].shape, data_type, readable=True)
        for values in (x, -x) * 2:
            expected = expected_of(values)
            context.write_tensor(source, values.astype(data_type))
            context.dispatch(graph, {"x": source}, {"y": target})
            assert (context.read_tensor(target) == expected).all()
            assert (context.read_tensor(source) == values).all()
            assert (context.compute(graph, {"x": values.astype(data_type)})["y"] == expected).all()

    def churn():
        for _ in range(8):
            other = negation(context)
            assert context.compute(other, {"x": np.float32([1, 2])})["y"].tolist() == [-1, -2]
            other.destroy()
            build(device, layers, x=np.zeros(SHAPE, data_type))[0].destroy()

    together(*(lambda seed=seed: dispatch(seed) for seed in range(THREADS)), churn, churn)


@pytest.mark.parametrize("device", DEVICES)
def test_a_context_destroyed_under_its_threads_gives_right_results_or_our_errors(device):
    context, busy = ml.create_context(device_type=device), Event()

    def work():
        with suppress(InvalidStateError, ValidationError):
            while True:
                source = context.create_tensor([2], "float32", writable=True)
                target = context.create_tensor([2], "float32", readable=True)
                context.write_tensor(source, np.float32([1, 2]))
                context.dispatch(negation(context), {"x": source}, {"y": target})
                assert context.read_tensor(target).tolist() == [-1, -2]
                busy.set()
        assert context.lost

    together(*[work] * THREADS, lambda: (busy.wait(30), context.destroy()))
    assert busy.is_set()


def test_a_tensor_destroyed_during_a_dispatch_stays_destroyed(monkeypatch):
    context = ml.create_context()
    graph = negation(context)
    source, target = (context.create_tensor([2], "float32", readable=True) for _ in range(2))
    run = executable_of(graph).run
    monkeypatch.setattr(
        executable_of(graph), "run", lambda arrays: (target.destroy(), run(arrays))[1]
    )
    context.dispatch(graph, {"x": source}, {"y": target})
    with pytest.raises(InvalidStateError, match="destroyed"):
        context.read_tensor(target)


def test_a_context_destroyed_during_a_build_gives_no_graph(monkeypatch):
    context = ml.create_context()
    own = context._own
    monkeypatch.setattr(context, "_own", lambda graph: (context.destroy(), own(graph))[1])
    with pytest.raises(InvalidStateError, match="the context is lost"):
        negation(context)


def one_round(device, number):
    """No two rounds have the same options, names or labels. Shapes repeat after the warm-up,
    which thus fills oneDNN's bounded cache of convolutions."""
    context = ml.create_context(device_type=device)
    builder = MLGraphBuilder(context)
    data_type, name = ("float32", "float16")[number % 2], f"x{number}"
    turn = number % WARM_UP
    shape = [1, 2, 32 + turn % 13, 32 + turn % 17]
    filter = builder.constant(np.ones((32, 2, 3, 3), data_type))
    x = builder.input(name, shape, data_type)
    y = builder.conv2d(x, filter, padding=[turn % 3] * 2 + [turn % 5] * 2, label=name)
    y = builder.clamp(y, min_value=-1 - number, max_value=1 + number)
    y = builder.max_pool2d(y, window_dimensions=[2, 2], strides=[1 + number % 7, 1 + number])
    y = builder.softmax(builder.linear(y, alpha=number), 1)
    graph = builder.build({"y": y})
    source = context.create_tensor(shape, data_type)
    target = context.create_tensor(y.shape, data_type, readable=True)
    context.dispatch(graph, {name: source}, {"y": target})
    assert (context.read_tensor(target) == 1 / 32).all()
    context.destroy()
    return weakref.ref(context)


def footprint():
    cached = type(cache(id))
    for thing in gc.get_objects():
        if type(thing) is cached and thing.cache_info().maxsize:
            thing.cache_clear()  # Only a cache without a bound is a leak.
    sys._clear_type_cache()
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return np.array([sys.getallocatedblocks(), pages * os.sysconf("SC_PAGESIZE")])


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("device", DEVICES)
def test_rounds_leak_nothing(device):
    contexts = [one_round(device, number) for number in range(WARM_UP)]
    before = footprint()
    for number in range(WARM_UP, WARM_UP + ROUNDS):
        one_round(device, number)
    objects, resident = footprint() - before
    print(f"{device}: {ROUNDS} rounds added {objects} objects and {resident >> 10} KiB")
    assert not any(context() for context in contexts)
    assert objects < ROUNDS  # A leak costs at least one object a round.
    assert resident < 2**22 + 2**12 * ROUNDS  # A round's convolution alone makes over 2**16 bytes.
