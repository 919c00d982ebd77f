"""What is read from a graph: its outputs' makeup and kind, its hazards, padding and gradients."""

import numpy as np
import pytest

from tests.helpers.small_graphs import INF, NAN, computed, floats, graph_of, node_of, scalar
from webnn_py.evaluation.criterion import Criterion
from webnn_py.evaluation.evidence import expectation_from
from webnn_py.evaluation.hazards import hazards
from webnn_py.evaluation.makeup import EXACT, LEFT_OUT, Tracer
from webnn_py.evaluation.padding import Padding
from webnn_py.evaluation.sensitivity import sensitivities
from webnn_py.evaluation.subjects import WideSubject

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
X = floats([2, 3], [5, 7])


def makeup_of(make, x=X):
    graph = graph_of(make, x=x)
    tracer = Tracer(graph)
    (y,) = WideSubject(graph).watched({"x": x}, tracer.watch)
    found = tracer.of(graph.outputs["y"])
    return [np.broadcast_to(0 if a is None else a, y.shape).ravel().tolist() for a in found]


def pair(b):
    return b.constant(floats(10, 20))


def shifted(b, x):
    return b.add(x, pair(b))


def is_large(b, x):
    return b.greater(x, scalar(b, 4))


def switch(b, x):
    return b.cast(is_large(b, x), "float32")


@pytest.mark.parametrize(
    ("make", "constant"),
    [
        (lambda b, x: b.sub(pair(b), x), [10, 20, 10, 20]),
        (lambda b, x: b.sub(x, pair(b)), [-10, -20, -10, -20]),
        (lambda b, x: b.neg(b.cast(shifted(b, x), "float16")), [-10, -20, -10, -20]),
        (lambda b, x: b.linear(shifted(b, x), alpha=2, beta=1), [21, 41, 21, 41]),
        (lambda b, x: b.linear(b.neg(switch(b, x)), alpha=9, beta=1), [1, 1, -8, -8]),
        (lambda b, x: b.mul(scalar(b, 3), shifted(b, x)), [30, 60, 30, 60]),
        (lambda b, x: b.mul(shifted(b, x), b.reduce_max(x)), [70, 140, 70, 140]),
        (lambda b, x: b.div(shifted(b, x), pair(b)), [1, 1, 1, 1]),
        (lambda b, x: b.div(scalar(b, 5), shifted(b, x)), [0, 0, 0, 0]),
        (lambda b, x: b.mul(shifted(b, x), x), [0, 0, 0, 0]),
        (lambda b, x: b.mul(b.reduce_max(x), pair(b)), [0, 0]),
        (lambda b, x: b.mul(switch(b, x), pair(b)), [0, 0, 10, 20]),
        (lambda b, x: b.mul(pair(b), switch(b, x)), [0, 0, 10, 20]),
        (lambda b, x: b.where(is_large(b, x), x, b.exp(scalar(b, 0))), [1, 1, 0, 0]),
        (lambda b, x: b.pad(x, [0, 0], [1, 0], value=-9), [0, 0, 0, 0, -9, -9]),
        (lambda b, x: b.reduce_mean(shifted(b, x), axes=[1]), [15, 15]),
        (lambda b, x: b.reduce_sum(shifted(b, x), axes=[0]), [20, 40]),
        (lambda b, x: b.sqrt(shifted(b, x)), [0, 0, 0, 0]),
        (lambda b, x: b.gemm(x, x, c=pair(b), alpha=5, beta=3), [30, 60, 30, 60]),
        (
            lambda b, x: b.conv2d(
                b.reshape(x, [1, 2, 2, 1]), b.reshape(x, [2, 2, 1, 1]), bias=pair(b)
            ),
            [10, 10, 20, 20],
        ),
    ],
)
def test_how_much_of_each_element_is_a_constant(make, constant):
    assert makeup_of(make)[0] == constant


def joined(b, x):
    return b.concat([b.reduce_max(x, axes=[0]), b.cast(b.arg_max(x, 1), "float32")], 0)


@pytest.mark.parametrize(
    ("make", "parts"),
    [
        (joined, [1, 1, EXACT, EXACT]),
        (lambda b, x: b.concat([x, x], 1), [1, 1, 2, 2] * 2),
        (lambda b, x: b.concat([joined(b, x), pair(b)], 0), [1, 1, EXACT, EXACT, 4, 4]),
        (lambda b, x: b.pad(joined(b, x), [1], [0], value=9), [0, 1, 1, EXACT, EXACT]),
        (lambda b, x: b.sub(joined(b, x), scalar(b, 1)), [1, 1, EXACT, EXACT]),
        (lambda b, x: b.add(joined(b, x), scalar(b, 0.5)), [1, 1, 0, 0]),
        (lambda b, x: b.mul(scalar(b, 2), joined(b, x)), [1, 1, 0, 0]),
        (lambda b, x: b.reduce_sum(b.concat([x, x], 0), axes=[1]), [1, 1, 2, 2]),
        (lambda b, x: b.reduce_min(b.concat([x, x], 0), axes=[0]), [2, 2]),
        (lambda b, x: b.gather(b.constant(np.uint8([7, 9])), b.arg_max(x, 1)), [EXACT] * 2),
        (lambda b, x: b.gather(pair(b), b.arg_max(x, 1)), [0, 0]),
        (lambda b, x: b.gather(b.cast(x, "uint8"), b.arg_max(x, 1)), [0] * 4),
        (lambda b, x: b.reduce_sum(b.cast(is_large(b, x), "int32")), [EXACT]),
        (lambda b, x: b.arg_max(b.sqrt(b.linear(x, beta=-2.5)), 1), [LEFT_OUT, EXACT]),
        (lambda b, x: b.sigmoid(x), [0] * 4),
    ],
)
def test_which_part_each_element_belongs_to(make, parts):
    assert makeup_of(make)[1] == parts


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda b, x: b.arg_max(x, 1), "classes"),
        (lambda b, x: b.reshape(b.matmul(x, x), [4, 1]), "numbers"),
        (lambda b, x: b.softmax(x, 1), "scores"),
        (lambda b, x: b.reshape(shifted(b, b.gemm(x, x)), [1, 4]), "scores"),
        (lambda b, x: b.mul(b.tanh(b.matmul(x, x)), scalar(b, 30)), "scores"),
        (lambda b, x: b.tanh(b.matmul(x, x)), "vectors"),
        (lambda b, x: b.div(b.matmul(x, x), pair(b)), "vectors"),
        (lambda b, x: b.add(b.matmul(x, x), x), "vectors"),
        (lambda b, x: b.layer_normalization(b.matmul(x, x)), "vectors"),
    ],
)
def test_the_kind_of_an_output(make, kind):
    found = expectation_from(WideSubject(graph_of(make, x=X)), {"x": X}, Criterion())
    assert found.outputs["y"].kind == kind


WIDE, PLACES = np.zeros((2, 3), np.float32), np.int32([[0, -3, 2], [1, 5, -1]])


@pytest.mark.parametrize(
    ("operator", "arrays", "options", "messages"),
    [
        (
            "cast",
            [floats(-129, -128.9, 127.9, 128, NAN)],
            {"data_type": "int8"},
            ["values that are NaN or out of range for int8 (3)"],
        ),
        ("cast", [np.int32([300])], {"data_type": "int8"}, []),
        ("div", [np.int32([0, 0]), np.int32([0, 1])], {}, ["integer divisors that are zero (1)"]),
        ("div", [floats(1), floats(0)], {}, []),
        (
            "quantize_linear",
            [floats(1, 1, 1), floats(0, -1, 1), np.int8([0, 0, 0])],
            {},
            ["scales that are not positive (2)"],
        ),
        ("clamp", [X], {"max_value": NAN}, ["bounds that are NaN (1)"]),
        (
            "max_pool2d",
            [X[None, None]],
            {"window_dimensions": [1, 1], "padding": [1, 0, 0, 0]},
            ["windows of padding alone (2)"],
        ),
        ("gather", [WIDE, np.int32([-4, -3, 2, 2, 3])], {"axis": 1}, ["indices out of range (2)"]),
        ("gather_nd", [WIDE, np.int32([[2, 2], [-2, -3]])], {}, ["indices out of range (1)"]),
        (
            "scatter_nd",
            [WIDE, np.int32([[1, 2], [-1, -1], [1, 0]]), floats(1, 2, 3)],
            {},
            ["repeated indices (1)"],
        ),
        (
            "scatter_elements",
            [WIDE, PLACES, WIDE],
            {"axis": 1},
            ["indices out of range (1)", "repeated indices (2)"],
        ),
        (
            "exp",
            [np.float16([1, 12, 13])],
            {},
            ["finite inputs give infinities in float16, on every device (2)"],
        ),
        ("exp", [np.float16([1, 12, INF])], {}, []),
        ("exp", [floats(12, 100)], {}, []),
    ],
)
def test_what_the_specification_leaves_open_is_counted(operator, arrays, options, messages):
    node, live = node_of(operator, *arrays, **options)
    found = hazards(node, arrays, [computed([node], live)[node.outputs[0]]])
    assert [message.removesuffix("; browsers may differ here") for message in found] == messages


def square(b):
    return b.constant(np.ones((3, 3), np.float32))


@pytest.mark.parametrize(
    ("make", "is_apart"),
    [
        (lambda b, x: b.relu(b.reshape(x, [3, 3, 3, 1])), True),
        (lambda b, x: b.reshape(b.reshape(x, [9, 3]), [3, 3, 3]), False),
        (lambda b, x: b.add(x, b.constant(np.ones((3, 1, 1, 1), np.float32))), False),
        (lambda b, x: b.matmul(x, square(b)), True),
        (lambda b, x: b.matmul(square(b), x), False),
        (lambda b, x: b.reduce_sum(x, axes=[2]), True),
        (lambda b, x: b.reduce_sum(x, axes=[1]), False),
        (lambda b, x: b.layer_normalization(x, axes=[2]), True),
        (lambda b, x: b.layer_normalization(x, axes=[1, 2]), False),
        (lambda b, x: b.transpose(b.relu(x)), False),
        (lambda b, x: {"y": b.relu(x), "unjudged": b.transpose(x)}, True),
    ],
)
def test_padding_is_left_out_only_where_no_later_node_mixes_positions(make, is_apart):
    x, keep = np.arange(27, dtype=np.float32).reshape(3, 3, 3), np.eye(3, dtype=np.int32)
    graph = graph_of(make, x=x)
    padding = Padding(graph, Criterion(only=["y"], mask="keep"), {"keep": keep})
    expected = x[range(3), range(3)] if is_apart else x
    np.testing.assert_array_equal(padding.without(graph.inputs["x"], x), expected)


def weights(b, *shape):
    return b.constant(np.float32(np.random.default_rng(shape).normal(size=shape)))


@pytest.mark.parametrize(
    "make",
    [
        lambda b, x: b.add(b.mul(x, x), b.tanh(x)),
        lambda b, x: b.div(weights(b, 4, 1, 3), x),
        lambda b, x: b.mul(x, b.reduce_mean(x, axes=[1], keep_dimensions=True)),
        lambda b, x: b.add(x, b.reduce_sum(x, axes=[0])),
        lambda b, x: b.pad(b.concat([x, b.reverse(x)], 0), [1, 0], [0, 1], value=2),
        lambda b, x: b.gather(x, b.constant(np.int32([2, 2, 0])), axis=1),
        lambda b, x: b.sub(*b.split(x, 2)),
        lambda b, x: b.matmul(weights(b, 2, 5, 2), b.matmul(x, weights(b, 3, 4))),
        lambda b, x: b.gemm(x, weights(b, 2, 3), a_transpose=True, alpha=3),
        lambda b, x: b.gemm(weights(b, 3, 3), x, b_transpose=True),
        lambda b, x: b.gemm(weights(b, 2, 2), x, c=x, alpha=2, beta=-3),
        lambda b, x: b.softmax(x, 0),
        lambda b, x: b.layer_normalization(x, scale=weights(b, 3), epsilon=0.1),
    ],
)
def test_the_effect_of_rounding_an_input_follows_the_gradient(make):
    x = floats([0.3, -1.7, 0.9], [1.1, 2, -0.7])
    graph = graph_of(lambda b, x: make(b, b.identity(x)), x=x)
    subject = WideSubject(graph_of(make, x=x))
    error = np.random.default_rng(0).normal(size=graph.outputs["y"].descriptor.shape)

    def along(x):
        return np.sum(subject.outputs({"x": np.float32(x)})[0] * error)

    steps = np.eye(6).reshape(6, 2, 3) / 512
    gradient = np.reshape([(along(x + step) - along(x - step)) * 256 for step in steps], x.shape)
    lost = x.astype(np.float16) - x
    independent = np.square(gradient * x * (lost != 0) * 2**-11 / 2.4).sum()
    found = sensitivities(graph, {"x": x}, {"y": error})[0, graph.inputs["x"]]
    assert found == pytest.approx(independent + (lost * gradient).sum() ** 2 / 4, rel=0.003, abs=0)
