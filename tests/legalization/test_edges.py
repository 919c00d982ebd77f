"""Values at the ends of a type's range, where a rewrite that looks harmless is not."""

import numpy as np
import pytest

from tests.helpers.graphs import build
from webnn_py.api.graph import source_of
from webnn_py.evaluation.subjects import WideSubject
from webnn_py.legalization.fitting import Fitter
from webnn_py.legalization.retyping import with_saturation, with_types
from webnn_py.legalization.tidying import tidied


def graph_of(make, x):
    return source_of(build("cpu", make, x=x)[1])


@pytest.mark.parametrize(("middle", "expected", "count"), [("int8", 44, 2), ("int64", 300, 1)])
def test_two_casts_are_joined_only_if_the_first_loses_nothing(middle, expected, count):
    x = np.int32([300])
    graph = graph_of(lambda b, x: b.cast(b.cast(x, middle), "float32"), x)
    tidy = tidied(graph, (), lambda node: None)
    assert WideSubject(tidy).outputs({"x": x})[0].tolist() == [expected]
    assert len(tidy.nodes) == count


@pytest.mark.parametrize(("data_type", "ends"), [("int8", [-128, 127]), ("uint8", [0, 255])])
def test_a_widened_quantization_saturates_at_both_of_its_old_ends(data_type, ends):
    def make(b, x):
        return b.quantize_linear(x, b.constant(np.float32([1])), b.constant(np.zeros(1, data_type)))

    x = np.float32([-1000, 1000])
    graph = graph_of(make, x)
    wide = with_saturation(with_types(graph, {data_type: "int32"}), graph)
    (y,) = WideSubject(wide).outputs({"x": x})
    assert (y.dtype, y.tolist()) == ("int32", ends)


def test_an_index_past_the_end_stays_in_its_own_row_of_a_flattened_gather():
    def make(b, places):
        return b.gather_elements(b.constant(np.float32([[1, 2, 3], [4, 5, 6]])), places, axis=1)

    places = np.int32([[3, 100], [-4, -1]])
    fitter = Fitter(lambda node: "lacking" if node.op.name == "gatherElements" else None)
    graph, rewrites = fitter.fitted(graph_of(make, places))
    assert [rewrite.words for rewrite in rewrites] == ["written with gather"]
    assert WideSubject(graph).outputs({"x": places})[0].tolist() == [[3, 3], [4, 6]]
