"""Which of a device's results a near tie excuses."""

import numpy as np
import pytest

from tests.helpers.graphs import build
from tests.helpers.small_graphs import computed, floats, graph_of, node_of, on_device
from webnn_py.api.graph import source_of
from webnn_py.devices import open_device
from webnn_py.evaluation.subjects import Subject, WideSubject
from webnn_py.evaluation.ties import Ties, last_steps, pinned_graph
from webnn_py.graph.nodes import part_of

X = np.float32([[1.001, 1, 0.5]])


def best(b, x):
    return b.reshape(b.cast(b.arg_max(b.relu(x), 1), "int64"), [1, 1])


@pytest.mark.parametrize(
    ("device", "chosen", "settled"),
    [("npu:float16", 1, 0), ("npu:float16", 2, 2), ("npu:float16", -1, -1), ("cpu", 1, 1)],
)
def test_only_a_rival_that_the_device_cannot_tell_from_the_winner(device, chosen, settled):
    graph = source_of(build("cpu", best, x=X)[1])
    ties = Ties(Subject(device, open_device(device), graph))
    (expected,) = WideSubject(graph).watched({"x": X}, ties.note)
    (node,) = last_steps(graph).values()
    assert ties.settle_output(node, np.int64([[chosen]]), expected).tolist() == [[settled]]


HALF = "npu:float16"
STEP_OF_TWO = [floats(2), np.int8([0])]


@pytest.mark.parametrize(
    ("device", "operator", "near", "far", "others", "given"),
    [
        # In float16 the reach is a hundredth of the size, and in float32 256 epsilons of it.
        (HALF, "arg_max", [10, 9.91, 0], [10, 9.89, 0], [], 1),
        (HALF, "arg_min", [-10, -9.91, 0], [-10, -9.89, 0], [], 1),
        ("cpu", "arg_max", [1, 1 - 250 * 2**-23, 0], [1, 1 - 260 * 2**-23, 0], [], 1),
        (HALF, "arg_max", [1, 0.9, -15], [1, 0.9, -17], [], 1),
        (HALF, "arg_max", [256, 255.1], [256, 254.9], [], 1),
        (HALF, "greater", [9.91], [9.89], [floats(10)], 1),
        (HALF, "lesser", [10], [10.02], [floats(9.91)], 1),
        (HALF, "greater", [0.85, 1, 1, 900], [0.83, 1, 1, 900], [floats(1)], 1),
        (HALF, "floor", [0.91, 10], [0.89, 10], [], 1),
        (HALF, "ceil", [1.09, -10], [1.11, -10], [], 1),
        (HALF, "floor", [0.76, 900], [0.74, 900], [], 1),
        (HALF, "floor", [500.9], [3000.9], [], None),
        (HALF, "sign", [-0.9, 100], [-1.1, 100], [], 1),
        (HALF, "quantize_linear", [0.51, 200], [0.49, 200], STEP_OF_TWO, 1),
    ],
)
def test_each_step_is_excused_only_within_its_reach(device, operator, near, far, others, given):
    for x, is_excused in ((near, True), (far, False)):
        options = {"axis": 0} if operator.startswith("arg") else {}
        node, live = node_of(operator, floats(*x), *others, **options)
        expected = computed([node], live)[node.outputs[0]]
        ties = Ties(on_device(part_of([node], node.outputs), device))
        ties.note(node, live, [expected])
        actual = np.array(expected)
        actual.flat[0] = given or expected.flat[0] + 1
        assert actual.flat[0] != expected.flat[0]
        np.testing.assert_array_equal(
            ties.settle(node, [actual])[0], expected if is_excused else actual
        )


def test_a_step_that_went_the_other_way_moves_no_later_one():
    x = floats(1.9999, 2.9999, 0.5)
    graph = graph_of(lambda b, x: b.neg(b.ceil(b.linear(b.floor(x), alpha=10.25))), x=x)
    ties = Ties(on_device(graph))
    WideSubject(graph).watched({"x": x}, ties.note)
    pinned = on_device(pinned_graph(graph))
    (y,), flips = ties.run_pinned(pinned, {"x": x})
    assert (y.tolist(), flips) == ([-11, -21, 0], {graph.nodes[0]: 2})
    assert ties.run_pinned(pinned, {"x": floats(1.9999, 2.9999, 1.5)}) is None
