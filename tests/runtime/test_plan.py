"""`build` prunes, folds, and frees."""

import tracemalloc

import numpy as np
import pytest

from tests.helpers.graphs import DEVICES, build, run
from webnn_py.api.graph import executable_of

X = np.array([1, -2, 3], np.float32)


def test_unused_nodes_and_inputs_are_pruned():
    def make(builder, x, unused):
        builder.exp(builder.add(x, unused))
        return builder.neg(x)

    _, graph = build("cpu", make, x=X, unused=X)
    assert list(graph.inputs) == ["x"]
    assert [node.operator for node in graph.placement] == ["neg"]


@pytest.mark.parametrize("device", DEVICES)
def test_constants_are_computed_at_build(device):
    def make(builder, x):
        weight = builder.cast(builder.constant(np.array([1, 2, 3], np.int8)), "float32")
        return builder.mul(x, builder.neg(weight))

    context, graph = build(device, make, x=X)
    assert len(executable_of(graph).steps) == 1
    assert context.compute(graph, {"x": X})["y"].tolist() == [-1, 4, -9]


@pytest.mark.parametrize("device", DEVICES)
def test_a_result_folded_at_build_cannot_be_changed_through_an_output(device):
    context, graph = build(device, lambda builder: builder.identity(builder.constant(X)))
    context.compute(graph, {})["y"][:] = 0
    assert context.compute(graph, {})["y"].tolist() == X.tolist()


def chain(length):
    def make(builder, x):
        one = builder.constant(1, data_type="float32")
        for _ in range(length):
            x = builder.add(x, one)
        return x

    return make


def test_depth_is_not_limited_by_recursion():
    assert run("cpu", chain(20_000), x=X).tolist() == [20_001, 19_998, 20_003]


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


LARGE = np.zeros(250_000, np.float32)
LENGTH = 40


def running_sums(builder, x):
    """No rewrite joins these nodes, and each makes a new array."""
    for _ in range(LENGTH):
        x = builder.cumulative_sum(x, 0, exclusive=True)
    return x


def test_intermediates_are_freed_after_their_last_use():
    context, graph = build("cpu", running_sums, x=LARGE)
    assert len(executable_of(graph).steps) == LENGTH
    assert peak_bytes(lambda: context.compute(graph, {"x": LARGE})) < LENGTH / 4 * LARGE.nbytes


def test_intermediates_of_constants_are_freed_during_the_build():
    def make(builder):
        return running_sums(builder, builder.constant(LARGE))

    assert peak_bytes(lambda: build("cpu", make)) < LENGTH / 4 * LARGE.nbytes


def test_an_output_that_nothing_reads_is_freed():
    def make(builder, x):
        for _ in range(LENGTH):
            x, _ = builder.split(builder.tile(x, [2]), 2)
        return x

    context, graph = build("cpu", make, x=LARGE)
    assert peak_bytes(lambda: context.compute(graph, {"x": LARGE})) < LENGTH / 4 * LARGE.nbytes
