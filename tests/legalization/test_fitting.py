"""Which way the search takes, and what is tidied after it."""

import numpy as np
import pytest

from tests.helpers.small_graphs import floats, graph_of, names_in, result_of, scalar
from webnn_py.evaluation.subjects import folded
from webnn_py.legalization.fitting import Fitter
from webnn_py.legalization.retyping import with_edge_types, with_types
from webnn_py.legalization.tidying import tidied

X = np.arange(8, dtype=np.float32).reshape(2, 2, 2) * 40.3 - 99


def lacking(*names):
    return lambda node: "lacking" if node.op.name in names else None


def casts(*types):
    def make(b, x):
        for name in types:
            x = b.cast(x, name)
        return x

    return make


def turned(*orders):
    def make(b, x):
        for order in orders:
            x = b.transpose(x, permutation=order)
        return b.neg(x)

    return make


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (turned([1, 0, 2], [0, 2, 1]), ["transpose", "neg"]),
        (turned([1, 2, 0], [2, 0, 1]), ["neg"]),
        (turned([0, 1, 2]), ["neg"]),
        (lambda b, x: b.reshape(b.reshape(x, [8]), [2, 2, 2]), ["reshape"]),
        (lambda b, x: b.neg(b.reverse(b.tile(x, [1, 1, 1]))), ["reverse", "neg"]),
        (casts("float16", "float32"), ["cast"] * 2),
        (casts("int32", "float32"), ["cast"] * 2),
        (casts("float16", "float32", "int8"), ["cast"] * 2),
        (casts("int8", "int32", "float32"), ["cast"] * 2),
        (casts("int8", "uint32", "float32"), ["cast"] * 3),
        (casts("uint8", "int8", "float32"), ["cast"] * 3),
        (casts("uint8", "uint32", "float32"), ["cast"] * 2),
        (casts("int32", "float32", "int8"), ["cast"] * 3),
    ],
)
def test_tidying_joins_only_what_keeps_the_result(make, names):
    graph = graph_of(make, x=X)
    tidy = tidied(graph, (), lacking())
    assert names_in(tidy) == names
    np.testing.assert_array_equal(result_of(tidy, x=X), result_of(graph, x=X), strict=True)


def test_tidying_leaves_the_users_own_nodes_and_makes_nothing_that_is_refused():
    graph = graph_of(turned([1, 0, 2], [0, 2, 1]), x=X)
    assert len(tidied(graph, graph.nodes, lacking()).nodes) == 3
    assert len(tidied(graph, graph.nodes[:1], lacking()).nodes) == 2
    known = [node.op for node in graph.nodes]
    assert len(tidied(graph, (), lambda node: None if node.op in known else "new").nodes) == 3
    assert len(tidied(graph, (), lacking("transpose")).nodes) == 2
    idle = graph_of(turned([0, 1, 2]), x=X)
    assert len(tidied(idle, idle.nodes, lacking()).nodes) == 2


def test_a_transpose_goes_into_quantized_weights():
    def make(b, x):
        parts = np.int8(X), floats([[1, 2]], [[3, 4]]), np.int8([[[5, 6]], [[7, 8]]])
        weights = b.dequantize_linear(*map(b.constant, parts))
        return b.add(x, b.transpose(weights, permutation=[1, 2, 0]))

    graph = graph_of(make, x=X)
    tidy = tidied(graph, (), lacking())
    assert names_in(tidy) == ["dequantizeLinear", "add"]
    np.testing.assert_array_equal(result_of(tidy, x=X), result_of(graph, x=X))


def outer(length):
    def make(b, x):
        column, row = (b.constant(np.ones(shape, "f")) for shape in ((length, 1), (1, 128)))
        return b.add(b.reduce_sum(x), b.matmul(column, row))

    return make


@pytest.mark.parametrize(
    ("make", "absent", "words", "names"),
    [
        (lambda b, x: b.relu(x), ["relu"], "written with clamp", ["clamp"]),
        (lambda b, x: b.relu(x), ["relu", "clamp"], "written with clamp", ["max"]),
        (
            lambda b, x: b.relu(x),
            ["relu", "clamp", "max", "isNaN"],
            "written with clamp",
            ["greater", "notEqual", "logicalOr", "where"],
        ),
        (lambda b, x: b.sin(x), ["sin"], "", ["sin"]),
        (lambda b, x: b.neg(b.identity(x)), ["identity"], "dropped, as it does nothing", ["neg"]),
        (lambda b, x: b.identity(x), ["identity"], "written with reshape", ["reshape"]),
        (lambda b, x: b.add(x, b.neg(scalar(b, 2))), ["neg"], "folded into a constant", ["add"]),
        (outer(128), ["matmul"], "folded into a constant", ["reduceSum", "add"]),
        (outer(129), ["matmul"], "written with gemm", ["reduceSum", "gemm", "add"]),
        (outer(129), ["matmul", "gemm"], "folded into a constant", ["reduceSum", "add"]),
    ],
)
def test_the_least_intrusive_way_is_taken(make, absent, words, names):
    graph = graph_of(make, x=X)
    fitted, rewrites = Fitter(lacking(*absent), folded).fitted(graph)
    assert [(one.words, one.reason) for one in rewrites] == [(words, "lacking")]
    assert names_in(fitted) == names
    np.testing.assert_array_equal(result_of(fitted, x=X), result_of(graph, x=X))


def test_a_rule_that_is_to_be_avoided_is_passed_over():
    graph = graph_of(lambda b, x: b.greater_or_equal(x, b.neg(x)), x=X)
    avoided = ["its axes were joined"]
    for words in ("written with lesserOrEqual", "written with equal"):
        _, (found,) = Fitter(lacking()).rewritten(graph, {graph.nodes[1]: "wrong"}, avoided)
        assert found.words == words
        avoided.append(words)


def test_a_rule_that_rounds_more_often_works_in_float32_where_it_may():
    x = np.float16([300, 400])
    graph = graph_of(lambda b, x: b.reduce_l2(x), x=x)
    assert result_of(Fitter(lacking("reduceL2")).fitted(graph)[0], x=x) == 500
    narrow, _ = Fitter(lacking("reduceL2", "cast")).fitted(graph)
    assert names_in(narrow) == ["mul", "reduceSum", "sqrt", "reshape"]


def test_what_is_known_of_a_result_holds_for_its_replacement():
    graph = graph_of(lambda b, x: b.neg(x), x=np.int32([3]))
    fitter = Fitter(lacking("neg"), bounds={graph.outputs["y"]: (-5, 0)})
    assert fitter.bounds[fitter.fitted(graph)[0].outputs["y"]] == (-5, 0)


@pytest.mark.parametrize(
    ("role", "names"), [("input", ["cast", "neg"]), ("output", ["neg", "cast"])]
)
def test_only_the_edge_that_is_asked_for_changes_its_type(role, names):
    graph = graph_of(lambda b, x: b.neg(x), x=X)
    changed = with_edge_types(graph, lambda own, *_: "float16" if own == role else "float32")
    (edge,) = getattr(changed, f"{role}s").values()
    assert (names_in(changed), edge.descriptor.data_type) == (names, "float16")
    assert with_edge_types(graph, lambda *_: "float32") is graph


def test_options_and_constants_follow_a_change_of_type():
    def make(b, x):
        index = b.arg_max(b.reshape(x, [8]), 0, output_data_type="int64")
        return b.add(b.add(index, b.cast(b.reduce_min(x), "int64")), scalar(b, 2, "int64"))

    graph = with_types(graph_of(make, x=X), {"int64": "int32"})
    assert (graph.nodes[1].op.output_data_type, graph.nodes[3].op.data_type) == ("int32", "int32")
    np.testing.assert_array_equal(result_of(graph, x=X), np.int32(7 - 99 + 2), strict=True)
