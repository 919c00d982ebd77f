"""Measured ranges, the domain of the inputs, and the sets that they come from."""

import numpy as np
import pytest

from tests.helpers.small_graphs import INF, NAN, floats, graph_of, node_of, on_device, scalar
from webnn_py import ValidationError
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.intervals import interval_of
from webnn_py.evaluation.metrics import Tally
from webnn_py.evaluation.program import Program
from webnn_py.evaluation.ranges import Ranges, Sizes
from webnn_py.evaluation.sizing import counterparts, value_keys
from webnn_py.evaluation.subjects import WideSubject
from webnn_py.graph.data_types import DATA_TYPES


def same(b, x):
    return b.identity(x)


def looked_up(b, x):
    return b.gather(b.constant(floats(5, 9, 4, -9, 3, 2)), b.reshape(x, [1, *x.shape]))


def evidence_of(make, *arrays, ranges=None):
    graphs = {x.shape: graph_of(make, x=x) for x in arrays}
    sets = InputSets.of(lambda given: graphs[given["x"].shape], [{"x": x} for x in arrays])
    return Evidence(sets, stated_ranges=ranges and {"x": ranges})


@pytest.mark.parametrize(
    ("x", "interval"),
    [
        (floats(3, -2), (-2, 3, True)),
        (floats(3, 0.5, -2), (-2, 3, False)),
        (floats(3, INF), (3, INF, False)),
        (floats(3, NAN), (-INF, INF, False)),
        (np.int64([2**60 + 1, -1]), (-1, 2**60 + 1, True)),
    ],
)
def test_the_interval_of_an_array(x, interval):
    assert interval_of(x, DATA_TYPES[x.dtype.name]) == interval


def test_ranges_cover_all_finite_elements_and_the_least_set_and_row():
    node, _ = node_of("neg", floats([1, 1], [1, 1]))
    (value,), sizes = node.outputs, Sizes([])
    for x in ([[1, -3], [6, 6]], [[0, 0], [-9, 5]], [[8, INF], [NAN, 8]], [[5, 5], [5, 5]]):
        sizes.note(value, np.float32(x))
    assert (sizes.of_node(node), sizes.magnitude(value)) == ([-9, 8], 9)
    assert (sizes.typical[value], sizes.least_row[value]) == (4, 2)


@pytest.mark.parametrize(
    ("x", "addend", "by_data", "by_constant", "is_short"),
    [
        (16_376, 0, False, False, False),
        (-16_377, 0, True, False, True),
        (65_504, 0, True, False, True),
        (65_505, 0, True, False, False),
        (-20_000, -20_000, False, True, False),
        (-20_001, -20_000, True, False, True),
    ],
)
def test_what_crowds_float16(x, addend, by_data, by_constant, is_short):
    graph = graph_of(lambda b, x: b.add(x, scalar(b, addend)), x=floats(x))
    ranges, subject = Ranges(graph.constants), on_device(graph)
    ranges.observe(WideSubject(graph), {"x": floats(x)})
    assert [graph.outputs["y"] in one for one in ranges.crowded(subject)] == [by_data, by_constant]
    assert bool(ranges.short_of_headroom(subject)) == is_short


@pytest.mark.parametrize(
    ("make", "arrays", "stated", "whole", "half"),
    [
        (same, [floats(-4, 2, 3), floats(1, 8, INF)], None, (-4, 8, False), (-1, 5, False)),
        (same, [floats(1, 1)], None, (0, 1, True), (0, 1, True)),
        (same, [floats(0, 0.5, 1), floats(0, 1, 1)], None, (0, 1, False), (0, 1, False)),
        (same, [floats(-5000, -5000)], None, (-5000, 0, True), (-5000, 0, True)),
        (same, [floats(-4096, 0, 0)], None, (-4096, 0, False), (-2048, 0, False)),
        (same, [floats(-5000, 0, -2)], None, (-5000, 0, False), (-2501, -1, False)),
        (same, [floats(-5000), floats(-6000)], None, (-6000, -5000, False), (-5500, -5000, False)),
        (same, [np.int32([-5000, 0, 0])], None, (-5000, 0, True), (-2500, 0, True)),
        (same, [np.int32([-1, 1, 1])], None, (-1, 1, True), (0, 1, True)),
        (same, [np.int32([0, 2, 2])], None, (0, 2, True), (1, 2, True)),
        (same, [np.int32([1, 1])], (1, 1), (1, 1, True), (1, 1, True)),
        (same, [np.int32([2, 4, 5])], (0, 20), (0, 20, True), (2, 12, True)),
        (looked_up, [np.int32([2, 3])], None, (0, 5, True), (0, 5, True)),
        (looked_up, [np.int32([-2, 3])], None, (-2, 5, True), (-2, 5, True)),
        (looked_up, [np.int32([2, 3])], (1, 4), (1, 4, True), (1, 4, True)),
        (
            lambda b, x: {"y": looked_up(b, x), "z": b.neg(x)},
            [np.int32([2, 4, 6])],
            None,
            (2, 6, True),
            (3, 5, True),
        ),
    ],
)
def test_the_range_that_an_input_is_taken_to_have(make, arrays, stated, whole, half):
    domain = evidence_of(make, *arrays, ranges=stated).domain
    assert (domain.box()["x"], domain.box(0.5)["x"]) == (whole, half)


@pytest.mark.parametrize(
    ("make", "ends", "first_probes"),
    [
        (same, [-2, 2], [{-2, 2}, {-2}, {2}, {0}, {-2, -1, 0, 1, 2}]),
        (same, [3, 4], [{3, 4}, {3}, {4}, {3}, {3, 4}]),
        (same, [-4, -3], [{-4, -3}, {-4}, {-3}, {-3}, {-4, -3}]),
        (looked_up, [2, 3], [{*range(6)}, {3}, {1}, {0}, {*range(6)}]),
    ],
)
def test_probes_go_to_the_corners_and_to_a_tables_extreme_rows(make, ends, first_probes):
    domain = evidence_of(make, np.int32(ends * 50)).domain
    probes = [set(probe["x"].tolist()) for probe in domain.probes(domain.box(), 0)]
    assert (probes[:5], len(probes)) == (first_probes, 32)


@pytest.mark.parametrize("ranges", [(3, 5), (2, 4), (5, 2), (-129, 5), (2, 128), (2.0, 5), (2,)])
def test_a_stated_range_must_fit_the_type_and_hold_the_values(ranges):
    for sound in ((2, 5), (-128, 127)):
        evidence_of(same, np.int8([2, 5]), ranges=sound).domain.check_stated()
    with pytest.raises(ValidationError, match="the range of 'x'"):
        evidence_of(same, np.int8([2, 5]), ranges=ranges).domain.check_stated()


def test_probes_count_half_and_never_narrow_what_was_seen():
    def make(b, x):
        return {"y": b.reduce_sum(x), "z": b.neg(x)}

    evidence = evidence_of(make, floats(-2, 4, *[0] * 8), floats(*[1] * 10))
    ((graph, sizes),) = evidence.sizes(lambda graph: graph).items()
    y, z = graph.outputs.values()
    assert (sizes[y], sizes.probed[y], sizes.probed[z]) == ((2, 2), (-10, 20), (-4, 2))


def test_about_a_third_of_the_sets_is_held_back():
    unseen = [evidence_of(same, *[floats(1)] * count).unseen for count in range(1, 7)]
    assert unseen == [[], [1], [2], [3], [3, 4], [4, 5]]


@pytest.mark.parametrize("errors", [(0, 0.01), (0.02, 0.5)])
def test_nothing_is_learnt_if_all_holds_or_a_set_that_was_seen_fails(errors):
    evidence = evidence_of(same, floats(1), floats(2))
    evidence.learn(lambda: (None, [{"y": Tally(error)} for error in errors]), 0.01)
    assert evidence.seen == [0]


def test_sets_of_one_size_run_together_and_the_first_and_largest_are_probed():
    evidence = evidence_of(same, *(np.full(n, i + 1, "f") for i, n in enumerate([2, 5, 2, 3, 5])))
    assert evidence.sets.by_size() == [0, 2, 1, 4, 3]
    assert evidence.sets.to_probe(range(5)) == [0, 1]

    def zeroed(graph):
        x = np.zeros(graph.inputs["x"].descriptor.shape, "f")
        return WideSubject(graph_of(lambda b, x: b.sub(x, x), x=x))

    scale = np.sqrt((2 * 1 + 5 * 4 + 2 * 9 + 3 * 16 + 5 * 25) / 17)
    errors = [score["y"].error * scale for score in evidence.all_scores(zeroed)]
    assert errors == pytest.approx([1, 2, 3, 4, 5])


def test_one_set_with_numbers_is_enough_for_a_proof():
    assert evidence_of(same, floats(1), floats(NAN)).all_nan() == []
    assert evidence_of(same, floats(NAN), floats(NAN)).all_nan() == ["y"]


@pytest.mark.parametrize(("name", "ends"), [("int8", (-128, 127)), ("int32", (0, 1))])
def test_random_integers_fill_a_narrow_type_and_are_safe_indices_otherwise(name, ends):
    x = InputSets.of(graph_of(same, x=np.zeros(4000, name)), None)[0]["x"]
    assert (x.min(), x.max()) == ends


def test_counterparts_are_found_past_a_node_that_one_size_lacks():
    def make(b, x):
        x = b.add(x, scalar(b, 1))
        return b.add(b.relu(x) if x.shape[0] > 1 else x, scalar(b, 2))

    long, short = (graph_of(make, x=np.zeros(size, "f")) for size in (2, 1))
    assert {a.index: b.index for a, b in counterparts(long, short).items()} == {0: 0, 2: 1}
    assert len({*value_keys(short).values()} & {*value_keys(long).values()}) == 5


@pytest.mark.parametrize(
    ("cost", "best"),
    [(0.5, {}), (2, {"a": 3, "b": 6}), (INF, {"a": 3, "b": 6})],
)
def test_a_program_pays_for_passing_a_limit_only_where_that_is_cheaper(cost, best):
    program = Program()
    program.require([("a", 2), ("b", -1)])
    program.charge([("a", 1)], 0, 1)
    assert program.is_met_by_zeros
    program.charge([("a", -1)], -3, cost)
    assert not program.is_met_by_zeros and program.solve(-9, 9) == best
