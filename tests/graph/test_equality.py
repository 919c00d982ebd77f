"""`adapt` does not run a file whose graph is the same as one that it has proved."""

import numpy as np
import pytest

from webnn_py import MLGraphBuilder, ml
from webnn_py.api.graph import source_of
from webnn_py.graph.equality import is_same_graph


def graph(last=0.0, alpha=0.0, label="a", is_swapped=False, rows=2, gives_sum=False, name="y"):
    b = MLGraphBuilder(ml.create_context())
    x = b.input("x", [rows, 3], "float32")
    total = b.add(x, b.constant(np.float32([1, np.nan, last])), label=label)
    bent = b.leaky_relu(total, alpha=alpha)
    gap = b.sub(*((bent, total) if is_swapped else (total, bent)))
    return source_of(b.build({name: gap, "z": total if gives_sum else bent}))


def test_a_graph_that_is_built_twice_is_the_same():
    assert is_same_graph(graph(), graph())


@pytest.mark.parametrize(
    "change",
    [
        {"last": -0.0},
        {"alpha": -0.0},
        {"label": "b"},
        {"is_swapped": True},
        {"rows": 3},
        {"gives_sum": True},
        {"name": "w"},
    ],
    ids=str,
)
def test_any_difference_counts(change):
    assert not is_same_graph(graph(), graph(**change))
