"""The less usual type, direction or axis of each rule for judging."""

import numpy as np
import pytest

from tests.comparison.test_verdicts import judge, rms
from tests.evaluation.test_default_metric import against
from tests.helpers.graphs import build
from webnn_py.api.graph import source_of
from webnn_py.evaluation.criterion import Criterion
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.metrics import Tally
from webnn_py.evaluation.padding import Padding


@pytest.mark.parametrize("data_type", ["int32", "uint32", "int64"])
def test_a_wide_integer_is_never_near(data_type):
    def shifted(by):
        return lambda b, x: b.add(x, b.constant(np.array([0, by], data_type)))

    found = against(shifted(2), shifted(1), np.array([5000, 9000], data_type))
    assert (found["verdict"], found["error"]) == ("fail", 1)


def test_a_near_tie_of_the_least_elements_is_excused():
    found = judge(lambda b, x: b.arg_min(x, 1), np.float32([[1.0002, 1.0001, 3]]))
    assert (found["verdict"], found["error"]) == ("pass", 1)


def test_the_largest_element_is_no_rival_of_the_least():
    # The squares overflow, so all is 0 and the first element is taken.
    found = judge(lambda b, x: b.arg_min(rms(b, x), 1), np.float32([[400, 300, 200, 100]]))
    assert found["verdict"] == "fail"


@pytest.mark.parametrize(("axis", "counted"), [(0, 12), (1, 12), (2, 8)])
def test_padding_counts_where_a_softmax_mixes_it_with_other_positions(axis, counted):
    x, keep = np.ones((1, 3, 4), np.float32), np.int32([[1, 1, 0]])
    graph = source_of(build("cpu", lambda b, x: b.softmax(x, axis), x=x)[1])
    padding = Padding(graph, Criterion(mask="keep"), {"x": x, "keep": keep})
    assert padding.without(graph.inputs["x"], x).size == counted


def test_only_the_worst_of_the_sets_held_back_is_learnt_from():
    x = np.float32([1])
    graph = source_of(build("cpu", lambda b, x: b.relu(x), x=x)[1])
    evidence, needs = Evidence(InputSets.of(graph, [{"x": x}] * 9)), [1, 1, 1, 1, 1, 1, 2, 3, 1]

    def choose():
        enough = max(needs[place] for place in evidence.seen)
        return enough, [{"y": Tally(max(need - enough, 0))} for need in needs]

    assert evidence.unseen == [6, 7, 8]
    assert evidence.learn(choose, 0.01)[0] == 3
    assert evidence.unseen == [6, 8]
