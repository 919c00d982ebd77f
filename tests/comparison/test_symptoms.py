"""Each symptom of one node: when it shows, and the numbers in its message."""

from dataclasses import replace

import numpy as np
import pytest

from tests.helpers.small_graphs import INF, NAN, floats, graph_of, node_of, on_device, scalar
from webnn_py.comparison.blame import grouped
from webnn_py.comparison.judging import Judge
from webnn_py.comparison.survey import Survey
from webnn_py.comparison.symptoms import Symptom, is_ordinary, kernel_symptom, magnifying_symptom
from webnn_py.evaluation.measures import Difference, measure
from webnn_py.evaluation.subjects import WideSubject
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.nodes import part_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
PAST = "past float16's 65,504, and becomes"
BELOW = "below float16's smallest normal number, 6.1e-5, and becomes 0"
ULP = 2**-23


def surveyed(make, x):
    graph = graph_of(make, x=x)
    return Survey(on_device(graph), WideSubject(graph), {"x": x}, lambda: None)


def by(operator, number):
    return lambda b, x: getattr(b, operator)(x, scalar(b, number))


@pytest.mark.parametrize(
    ("make", "x", "message"),
    [
        (by("add", 4e4), [[1, 2], [3e4, 5e4]], f"the sum of 50,000 and 40,000 is {PAST} infinity"),
        (by("sub", 4e4), [-3e4, 1], f"the difference of -30,000 and 40,000 is {PAST} -infinity"),
        (by("div", 0.01), [[900], [-700]], f"the quotient of 900 and 0.01 is {PAST} infinity"),
        (by("mul", 300), [300, INF], f"the product of 300 and 300 is {PAST} infinity"),
        (lambda b, x: b.mul(x, x), [-300], f"the square of -300 is {PAST} infinity"),
        (by("pow", 2), [300], f"the square of 300 is {PAST} infinity"),
        (by("pow", 3), [50], f"50 to the power of 3 is {PAST} infinity"),
        (lambda b, x: b.exp(x), [[-30], [12]], f"the exponential of 12 is {PAST} infinity"),
        (lambda b, x: b.exp(x), [[-31, -30], [0, 1]], f"the exponential of -30 is {BELOW}"),
        (lambda b, x: b.reduce_sum(x), [4e4, 4e4], f"its result 80,000 is {PAST} infinity"),
        (lambda b, x: b.tanh(x), [1, -7e4], f"its input -70,000 is {PAST} -infinity"),
        (by("add", 1e-9), [1], f"its constant 1e-9 is {BELOW}"),
        (
            by("mul", 1e9),
            [0, 0, 1e-4],
            f"its constant 1e9 is {PAST} infinity; that makes NaN in 2 of its results",
        ),
        (by("add", 1), [65_510], None),
        (lambda b, x: b.exp(x), [-30, 1], None),
        (lambda b, x: b.neg(x), [2**-20], None),
        # What only passes an overflow on has no symptom of its own.
        (lambda b, x: b.neg(b.exp(x)), [12], f"the exponential of 12 is {PAST} infinity"),
        (lambda b, x: b.reciprocal(b.exp(x)), [30], f"the exponential of 30 is {PAST} infinity"),
    ],
)
def test_a_value_that_does_not_fit_is_described_where_it_starts(make, x, message):
    found = [(s.cause, s.message) for s in surveyed(make, np.float32(x)).symptoms.values()]
    assert found == ([("overflow" if PAST in message else "underflow", message)] if message else [])


def test_rounding_that_pushes_a_later_result_over_the_edge():
    def make(b, x):
        # Each sum is rounded up by 15, so 65,408 + 4 * 17 comes to 65,536.
        for _ in range(4):
            x = b.add(x, scalar(b, 17))
        return x

    ((index, symptom),) = surveyed(make, floats(65_408)).symptoms.items()
    assert (index, symptom.cause) == (3, "overflow")
    assert symptom.message == "earlier rounding pushes its result past float16's 65,504"


def test_a_nodes_own_error_is_told_from_what_it_inherits():
    survey = surveyed(lambda b, x: b.neg(by("sub", 2048)(b, x)), floats(2048.5, 2052))
    rows, accumulated = survey.rows, list(survey.accumulated())
    assert (accumulated[1].absolute, rows[1]["isolated"]["absolute"]) == (0.5, 0)


@pytest.mark.parametrize(
    ("operator", "operand", "cause", "words"),
    [
        ("sub", -8.1, "cancellation", "cancels operands of up to 8.1 down to 2"),
        ("add", 8.1, "cancellation", "cancels operands of up to 8.1 down to 2"),
        ("matmul", 8.1, "cancellation", "cancels operands of up to 8.1 down to 2"),
        ("sub", 8, "rounding", "magnifies the rounding of operands of up to 8"),
        ("div", 90, "rounding", "magnifies the rounding of operands of up to 90"),
    ],
)
def test_a_sum_cancels_if_it_comes_to_under_a_quarter(operator, operand, cause, words):
    node, live = node_of(operator, floats([1]), floats([operand]))
    found = magnifying_symptom(node, live, [floats(-2.1, 0.5, NAN)], [floats(-2, 1, NAN)])
    assert (found.cause, found.message) == (cause, f"{words}, so it gives 0.5 for 1")


def judge_of(operator, *arrays, device="cpu", **options):
    node, live = node_of(operator, *arrays, **options)
    subject = on_device(part_of([node], node.outputs), device)
    return subject, node, Judge(node, live, subject)


@pytest.mark.parametrize(
    ("operator", "arrays", "near", "far"),
    [
        # WPT allows an addition 1 ULP, and no more where it is large.
        ("add", [floats(4, 0), floats(0, 0)], [4 + 4 * ULP, 0], [4 + 8 * ULP, 0]),
        # Near zero it is an epsilon of the largest result, but of no more than 1.
        ("add", [floats(4, 0), floats(0, 0)], [4, -ULP], [4, -1.1 * ULP]),
        ("add", [floats(0.25, 0), floats(0, 0)], [0.25, ULP / 4], [0.25, ULP / 3]),
        ("add", [floats(0), floats(0)], [2**-126], [2**-125]),
        ("add", [np.int32([5]), np.int32([1])], [6], [8]),
        # A short sum has four roundings of its terms.
        ("reduce_sum", [floats(8, -8)], 64 * ULP, 65 * ULP),
        # Its tolerance is 2**-10, whatever the size.
        ("sin", [floats(0)], [2**-10], [1.1 * 2**-10]),
    ],
)
def test_how_far_off_a_kernel_may_be(operator, arrays, near, far):
    *_, judge = judge_of(operator, *arrays)
    verdicts = [judge.accepts([np.array(x, arrays[0].dtype)], judge.ideal) for x in (near, far)]
    assert verdicts == [True, False]


def test_a_result_may_be_right_for_the_inputs_as_given_or_as_rounded():
    *_, judge = judge_of("sub", floats(2048.5), floats(2048), device="npu:float16")
    verdicts = [judge.accepts([floats(y)], [floats(0.5)]) for y in (0.5, 0, 0.25)]
    assert verdicts == [True, True, False]


@pytest.mark.parametrize(("terms", "cancels"), [((33, -32), True), ((32, -31), False)])
def test_terms_cancel_if_they_are_past_64_times_their_sum(terms, cancels):
    assert judge_of("reduce_sum", floats(*terms))[2].cancels() == cancels


WRONG = "its kernel is wrong: on the baseline's inputs it gives"
IN_ULP = "WPT's tolerance of 0 ULP in float32"


@pytest.mark.parametrize(
    ("operator", "x", "given", "cause", "words"),
    [
        ("abs", [-3, 2], [3.5, 4], "tolerance", f"{WRONG} 4 for 2, past {IN_ULP}"),
        ("abs", [-3, 2], [3, 2.0009765625], "tolerance", f"{WRONG} 2.00097656 for 2, past"),
        ("abs", [-3, 2], [9, INF], "overflow", f"{WRONG} inf for 2"),
        ("abs", [-3, 2], [NAN, 9], "nan", f"{WRONG} nan for 3"),
        ("cos", [0], [1 - 2e-4], "inexact", "an error of 0.0002, more than rounding explains"),
        ("cos", [0], [1 - 0.9e-4], None, None),
        ("reduce_sum", [1] * 4096, 4096.5, "accumulator", "0.00012, as with a narrow accumulator"),
        ("reduce_sum", [1, -1] * 2048 + [1], 1.001, None, None),
    ],
)
def test_what_is_said_of_a_kernel(operator, x, given, cause, words):
    subject, node, judge = judge_of(operator, floats(*x))
    y = np.array(given, np.float32)
    isolated = measure(y, judge.ideal[0], "float32")
    found = kernel_symptom(subject, node, judge, [y], judge.ideal, isolated)
    assert (found and found.cause) == cause
    if found:
        assert words in found.message and found.is_wrong == words.startswith(WRONG)


@pytest.mark.parametrize(("name", "limit"), [("float16", 2**-8), ("float32", 1e-4), ("int8", 0)])
def test_what_ordinary_rounding_is(name, limit):
    assert is_ordinary(Difference(relative=limit, flushed=1), DATA_TYPES[name])
    for field in ("relative", "infinities", "nans", "saturated"):
        assert not is_ordinary(Difference(**{field: limit + 1e-6}), DATA_TYPES[name])


def test_symptoms_are_grouped_by_their_place_in_a_layer_unless_the_kernel_is_wrong():
    labels = "layer.0/a", "layer.0/b", "layer.1/a", "c", "d", "layer.2/a"
    node, _ = node_of("neg", floats(1))
    symptoms = [
        Symptom(replace(node, label=label, index=i), "nan" if i > 2 else "tie", "", i in (3, 4))
        for i, label in enumerate(labels)
    ]
    groups = [[symptom.node.index for symptom in group] for group in grouped(symptoms[::-1])]
    assert groups == [[0, 2], [1], [3, 4], [5]]
