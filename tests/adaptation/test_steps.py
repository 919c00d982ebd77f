"""The small steps of `adapt`, each on its own: what it changes, and what it must leave."""

import numpy as np
import pytest

from tests.helpers.small_graphs import INF, floats, graph_of, names_in, on_device, result_of, scalar
from webnn_py.adaptation.changes import Change, grouped_changes, some_of
from webnn_py.adaptation.constants import deciding_nodes, unscalable_nodes
from webnn_py.adaptation.epsilons import with_epsilons
from webnn_py.adaptation.exponents import ExponentProgram, exponents_at, site_keys
from webnn_py.adaptation.figures import error_figures, graph_figures
from webnn_py.adaptation.halving import halved
from webnn_py.adaptation.integer_sums import with_float_sums
from webnn_py.adaptation.lightening import lighter_graph
from webnn_py.adaptation.logarithms import with_stable_logarithms
from webnn_py.adaptation.needs import HalfNeeds
from webnn_py.adaptation.plans import AdaptationPlan
from webnn_py.adaptation.rescaling import rescaled
from webnn_py.adaptation.scaling import power_of
from webnn_py.adaptation.steps import standing_for
from webnn_py.devices import open_device
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.metrics import Tally
from webnn_py.evaluation.ranges import Sizes
from webnn_py.evaluation.subjects import WideSubject, folded
from webnn_py.legalization.fitting import Fitter

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
X = floats([0.5, -2, 3], [-1, 0.25, 4])


def measured(make, x):
    graph = graph_of(make, x=x)
    sizes = Sizes(graph.constants)
    sizes.observe(WideSubject(graph), {"x": x})
    sizes.probed.update(sizes)
    return graph, sizes


def everywhere(graph):
    return set(range(len(graph.nodes)))


@pytest.mark.parametrize(
    ("operator", "options", "raised"),
    [
        ("layer_normalization", {"epsilon": 1e-12}, "epsilon"),
        ("layer_normalization", {"epsilon": 0}, None),
        ("layer_normalization", {"epsilon": 2**-24}, None),
        ("clamp", {"min_value": 1e-12}, "min_value"),
        ("clamp", {"min_value": 1e-12, "max_value": 2**-24}, "min_value"),
        ("clamp", {"min_value": 1e-12, "max_value": 1e-10}, None),
        ("clamp", {"min_value": 0}, None),
        ("clamp", {"min_value": -1e-12}, None),
        ("clamp", {"min_value": 2**-24}, None),
    ],
)
def test_an_option_that_is_an_epsilon(operator, options, raised):
    graph = graph_of(lambda b, x: getattr(b, operator)(x, **options), x=X)
    guarded, changes = with_epsilons(graph, {0}, 2**-24)
    assert len(changes) == bool(raised) and not with_epsilons(graph, set(), 2**-24)[1]
    expected = options | ({raised: 2**-24} if raised else {})
    assert {name: getattr(guarded.nodes[0].op, name) for name in options} == pytest.approx(
        expected, abs=0, rel=1e-6
    )


@pytest.mark.parametrize(
    ("make", "largest", "nodes"),
    [
        (lambda b, x: b.greater(b.neg(x), scalar(b, 0)), 1025, {0, 1}),
        (lambda b, x: b.greater(b.neg(x), scalar(b, 0)), 1024, set()),
        (lambda b, x: b.cast(b.cumulative_sum(b.reverse(x), 0), "int32"), 1025, {0, 1, 2}),
        (lambda b, x: b.cast(b.reduce_max(x), "int32"), 1025, {0, 1}),
        (lambda b, x: b.cast(x, "float16"), 1025, set()),
        (lambda b, x: b.arg_min(b.matmul(b.abs(x), b.constant(floats([1]))), 0), 1025, {2}),
    ],
)
def test_the_nodes_that_decide_between_large_numbers(make, largest, nodes):
    assert deciding_nodes(*measured(make, floats([largest], [0]))) == nodes


def by(operator, number):
    return lambda b, x: getattr(b, operator)(x, scalar(b, number))


@pytest.mark.parametrize(
    ("make", "x", "forced", "nodes"),
    [
        (by("add", 2**27), 1, (), {0}),
        (by("add", -(2**26)), 1, (), set()),
        (by("add", 65_504), 1e-6, (), set()),
        (by("mul", 2**27), 1, (), set()),
        (lambda b, x: b.neg(b.tanh(b.neg(by("add", 2**27)(b, x)))), 1, (), {0, 1, 2}),
        (lambda b, x: b.pad(x, [1], [0], value=-(2**27)), 1, (), {0}),
        (lambda b, x: b.pad(x, [1], [0], value=-INF), 1, (), set()),
        (lambda b, x: b.add(x, by("mul", 2**27)(b, x)), 1, (), {1}),
        (lambda b, x: b.add(x, by("mul", 2**27)(b, x)), 1, (1,), set()),
    ],
)
def test_the_nodes_where_no_scale_suits_a_constant(make, x, forced, nodes):
    assert unscalable_nodes(*measured(make, floats(x)), set(forced), ()) == nodes


@pytest.mark.parametrize(("x", "nodes"), [(-65_505, {0}), (65_504, set())])
def test_no_scale_helps_an_input_that_is_rounded_first(x, nodes):
    graph, sizes = measured(lambda b, x: b.neg(b.tanh(x)), floats(x))
    assert unscalable_nodes(graph, sizes, set(), graph.inputs.values()) == nodes


@pytest.mark.parametrize(
    ("exponents", "power"),
    [([8, 8], 8), ([-0.25], -0.25), ([-9], None), ([0.125], None), ([2, 3], None)],
)
def test_which_powers_a_scale_passes_through(exponents, power):
    graph = graph_of(lambda b, x: b.pow(x, b.constant(floats(*exponents))), x=floats(1, 2))
    assert power_of(graph.nodes[0]) == power


def there_and_back(factor, middle=lambda b, x: b.neg(x)):
    return lambda b, x: by("div", factor)(b, middle(b, by("mul", factor)(b, x)))


@pytest.mark.parametrize(
    ("make", "x", "exponent"),
    [
        # A result has room up to 16,376, and is wanted above 2**-13.
        (there_and_back(4), [4094], 0),
        (there_and_back(4), [4095], -1),
        (there_and_back(1024), [-1000], -6),
        (there_and_back(2**-10), [2**-3], 0),
        (there_and_back(2**-10), [2**-6], 3),
        # The mean counts, unless each row will be divided by.
        (there_and_back(2**-10), [[1], [2**-6]], 0),
        (there_and_back(2**-10, lambda b, x: b.sqrt(b.mul(x, x))), [[1], [1]], 4),
        (there_and_back(2**-10, lambda b, x: b.div(x, x)), [[1], [2**-6]], 3),
        (there_and_back(2**-10, lambda b, x: b.layer_normalization(x)), [[1, -1]], 4),
        # An addend needs only the digits that show in the sum.
        (lambda b, x: b.add(by("mul", 2**-10)(b, x), x), [2**-6], 0),
        # Headroom comes before the digits of small values.
        (there_and_back(2**10, lambda b, x: b.div(x, x)), [[64], [2**-26]], -3),
    ],
)
def test_the_least_change_of_scale_that_fits(make, x, exponent):
    graph, sizes = measured(make, x := np.float32(x))
    program, peaks = ExponentProgram(), {value: sizes.magnitude(value) for value in sizes}
    narrow = {site for site in site_keys(graph) if graph.inputs["x"] not in np.ravel([site])}
    program.add(graph, narrow, peaks, sizes, 2**-13)
    exponents = exponents_at(graph, program.solve())
    assert exponents[graph.nodes[0].outputs[0]] == exponent
    np.testing.assert_array_equal(result_of(rescaled(graph, exponents), x=x), result_of(graph, x=x))


def test_a_large_change_of_scale_goes_in_steps_that_float16_holds_and_that_readers_share():
    graph = graph_of(lambda b, x: b.add(b.neg(x), b.abs(x)), x=X)
    (x,), (first, second, last) = graph.inputs.values(), graph.nodes
    sites = [
        (first, x),
        (second, x),
        *last.outputs,
        *last.inputs,
        *((last, v) for v in last.inputs),
    ]
    scaled = rescaled(graph, dict.fromkeys(sites, -20))
    assert [np.log2(value.data) for value in scaled.constants] == [-14, -6, 14, 6]
    np.testing.assert_array_equal(result_of(scaled, x=X), np.abs(X) - X)
    # A new node is in float16 only if the nodes on both sides of it are.
    assert standing_for({0, 1, 2}, scaled, graph) >= {2, 3, 4}
    assert standing_for({0}, scaled, graph) == {2}


@pytest.mark.parametrize(
    ("half", "edge", "types"),
    [
        ({0, 1, 2}, "float16", "hhh"),
        ({0, 1, 2}, "float32", "HhhhF"),
        ({1}, "float32", "fHhFf"),
        ({1, 2}, "float32", "fHhhF"),
        ({0, 2}, "float16", "hFfHh"),
    ],
)
def test_a_value_is_cast_once_where_an_island_ends(half, edge, types):
    """A capital is a cast, and the letter is the result's type."""
    graph = graph_of(lambda b, x: b.add(y := by("mul", 2)(b, x), b.neg(y)), x=X)
    nodes = halved(graph, {("input", "x"): edge, ("output", "y"): edge}, half).nodes
    letters = ("hfHF"[(n.output.data_type == "float32") + 2 * (n.op.name == "cast")] for n in nodes)
    assert "".join(letters) == types
    assert all(len({v.descriptor.data_type for v in node.inputs}) == 1 for node in nodes)


@pytest.mark.parametrize(
    ("device", "is_asked", "data_type", "typed", "forced", "must_convert"),
    [
        ("cpu", False, "float32", set(), set(), False),
        ("cpu", True, "float32", {0}, set(), True),
        ("cpu", False, "float16", {0}, set(), False),
        ("npu", True, "float32", {0}, set(), True),
        ("npu:float16", False, "float32", set(), {0}, False),
    ],
)
def test_what_has_to_be_in_float16(device, is_asked, data_type, typed, forced, must_convert):
    arrays = {"x": X.astype(data_type), "n": np.int8([1])}
    graph = graph_of(lambda b, x, n: {"y": b.neg(x), "z": b.neg(n)}, **arrays)
    needs = HalfNeeds(open_device(device), is_asked, graph)
    assert (needs.typed, needs.forced, needs.must_convert) == (typed, forced, must_convert)
    assert (needs.narrow, needs.least) == (typed | forced, 2**-24)
    assert (needs.rounds_inputs, needs.has_halves) == (bool(forced), data_type == "float16")
    assert list(needs.edges().values()) == [data_type, "int8"] * 2


def total(b, x, axis=1, keep=True):
    return b.reduce_sum(x, axes=[axis], keep_dimensions=keep)


def tiny(b):
    return scalar(b, 1e-12)


@pytest.mark.parametrize(
    ("make", "when"),
    [
        (lambda b, x: b.softmax(x, 0), "always"),
        (lambda b, x: b.sigmoid(x), "always"),
        (lambda b, x: b.exp(by("mul", -60)(b, b.abs(x))), "always"),
        (lambda b, x: b.div(y := b.exp(x), total(b, y)), "always"),
        (lambda b, x: b.mul(b.reciprocal(total(b, y := b.exp(x), 0)), y), "always"),
        (lambda b, x: b.mul(y := b.exp(x), b.div(scalar(b, 3), total(b, y))), "always"),
        (lambda b, x: b.div(y := b.mul(b.exp(x), b.relu(x)), total(b, y)), "always"),
        (
            lambda b, x: b.div(y := b.exp(b.gemm(x, x, b_transpose=True)), total(b, y, 1, False)),
            "always",
        ),
        (lambda b, x: b.div(scalar(b, 3), b.exp(x)), "always"),
        (lambda b, x: b.add(b.exp(x), b.sigmoid(x)), "always"),
        (lambda b, x: b.add(tiny(b), b.softmax(by("mul", 40)(b, x), 1)), "always"),
        (lambda b, x: b.pow(b.sqrt(b.exp(x)), scalar(b, -3)), "always"),
        (lambda b, x: b.clamp(b.exp(x), min_value=0.5, max_value=9), "always"),
        (lambda b, x: b.pad(b.reduce_min(b.exp(x), axes=[0]), [1], [0], value=2), "always"),
        (lambda b, x: b.pad(b.exp(x), [1, 0], [0, 0]), "always"),
        (lambda b, x: b.mul(x, x), "thorough"),
        (by("pow", 2), "thorough"),
        (lambda b, x: b.add(b.abs(x), tiny(b)), "thorough"),
        (lambda b, x: b.add(tiny(b), b.reduce_mean(b.relu(x))), "thorough"),
        (lambda b, x: b.max(x, tiny(b)), "thorough"),
        (lambda b, x: b.clamp(x, min_value=1e-12), "thorough"),
        (by("add", 3), "never"),
        (by("pow", 3), "never"),
        (by("max", 0), "never"),
        (lambda b, x: b.add(by("mul", -1)(b, b.abs(x)), scalar(b, 9)), "never"),
        (lambda b, x: b.add(b.pad(b.abs(x), [1, 0], [0, 0], value=-1), scalar(b, 9)), "never"),
        (lambda b, x: b.add(b.exp(x), scalar(b, -0.1)), "never"),
        (lambda b, x: b.mul(b.exp(x), x), "never"),
        (lambda b, x: b.triangular(b.exp(x)), "never"),
        (lambda b, x: b.pad(b.exp(x), [1, 0], [0, 0], value=-1), "never"),
        (lambda b, x: b.clamp(b.exp(x), max_value=-1), "never"),
    ],
)
@pytest.mark.parametrize("operator", ["log", "reduce_log_sum"])
def test_a_logarithm_is_joined_with_what_cannot_be_negative(make, when, operator):
    graph = graph_of(lambda b, x: getattr(b, operator)(make(b, x)), x=X)
    for is_thorough in (False, True):
        stable, changes = with_stable_logarithms(graph, everywhere(graph), is_thorough)
        assert len(changes) == (when == "always" or (when == "thorough" and is_thorough))
        np.testing.assert_allclose(result_of(stable, x=X), result_of(graph, x=X), 1e-5, 1e-5)
    assert with_stable_logarithms(graph, set(), True) == (graph, [])


@pytest.mark.parametrize(
    ("weight", "padding", "after", "is_kept"),
    [
        (3, 2, lambda b, y: b.sub(scalar(b, 7, "int32"), b.transpose(y)), True),
        (0.5, 0, lambda b, y: y, False),
        (3, 0.5, lambda b, y: y, False),
        (3, 0, lambda b, y: b.div(y, scalar(b, 4, "int32")), False),
        (3, 0, lambda b, y: b.cast(y, "int8"), False),
    ],
)
def test_only_a_sum_of_whole_numbers_stays_a_float(weight, padding, after, is_kept):
    def make(b, x):
        whole = b.pad(b.cast(x, "float32"), [0, 0], [0, 1], value=padding)
        product = b.matmul(whole, b.constant(np.full((3, 1), weight, "f")))
        return b.cast(after(b, b.cast(product, "int32")), "float32")

    x = np.int8([[100, 27], [-5, 2]])
    graph = graph_of(make, x=x)
    kept, changes = with_float_sums(graph, everywhere(graph))
    assert len(changes) == is_kept and not with_float_sums(graph, set())[1]
    assert all(node.output.type.is_float for node in kept.nodes) == is_kept
    np.testing.assert_array_equal(result_of(kept, x=x), result_of(graph, x=x))


@pytest.mark.parametrize(("share", "count"), [(0, 0), (1 / 4, 1), (1 / 2, 1), (0.51, 2), (1, 3)])
def test_just_enough_weights_are_folded_for_a_share(share, count):
    def make(b, x):
        return b.concat([x, *(b.neg(b.constant(np.ones(size, "f"))) for size in (1, 4, 3))], 0)

    fitter = Fitter(lambda node: None, folded)
    lighter, rewrites = lighter_graph(graph_of(make, x=floats(1)), fitter, "memory", share)
    assert (len(rewrites), names_in(lighter).count("neg")) == (count, 3 - count)


def test_changes_are_grouped_by_kind_and_listed_once_for_all_sizes():
    def change(kind, words, place):
        return Change(kind, "add" * (kind == "type"), words, "why", place)

    small, large = (graph_of(lambda b, x: b.neg(x), x=x) for x in (X[0], X))
    by_size = {
        small: [change("type", "a", "p"), change("scale", "b", "p"), change("type", "c", "q")],
        large: [change("type", "other", "p"), change("type", "a", "r")],
    }
    plan = AdaptationPlan().then(lambda stage: stage.after(stage.graph, by_size[stage.original]))
    groups = grouped_changes(plan.changes([small, large]))
    assert [(one["change"], one["count"], one["places"]) for one in groups] == [
        ("add: a", 2, ["p", "r"]),
        ("add: c", 1, ["q"]),
        ("b", 1, ["p"]),
    ]
    assert (some_of("abca"), some_of("abcde")) == ("a, b, c", "a, b, c, and 2 more")


def test_the_figures_cover_only_the_sets_that_ran():
    graph = graph_of(lambda b, x: b.neg(by("mul", 2)(b, x)), x=X)
    evidence = Evidence(InputSets.of(graph, [{"x": X}] * 5))
    before = [{"y": Tally(error)} for error in (4, 9, 9, 3, 9)]
    assert error_figures(evidence, before, {3: {"y": Tally(0.25)}, 0: {"y": Tally(0.5)}}) == {
        "error": 0.5,
        "error_before": 4,
        "error_unseen": 0.25,
        "input_sets": ["inputs[0]", "inputs[3]"],
        "unseen_sets": ["inputs[3]"],
        "sizes_proved": 1,
    }
    mixed = halved(graph, {("input", "x"): "float16", ("output", "y"): "float32"}, {0})
    figures = graph_figures(on_device(mixed, "npu"), graph)
    keys = "nodes", "nodes_before", "float32_nodes", "fallback_nodes", "weight_bytes"
    assert [figures[key] for key in (*keys, "weight_bytes_before")] == [3, 2, 2, 2, 2, 4]
