"""The figures and the choices in a report, on graphs small enough to follow by hand."""

import numpy as np
import pytest

from tests.comparison.test_verdicts import HALF, blamed, judge
from tests.evaluation.test_default_metric import against
from tests.helpers.graphs import build
from tests.helpers.small_graphs import floats, graph_of, scalar
from webnn_py import MLGraphBuilder, ValidationError, compare, ml
from webnn_py.comparison.originals import Conversion, aligned
from webnn_py.comparison.outputs import OutputSummary
from webnn_py.evaluation.expectations import Expectation, Expected
from webnn_py.evaluation.makeup import LEFT_OUT
from webnn_py.evaluation.rms import Scale
from webnn_py.evaluation.subjects import WideSubject


def same(b, x):
    return b.identity(x)


def through(offset):
    """It gives x, but float16 rounds that to the steps that it has at the offset."""

    def make(b, x):
        raised = b.add(x, scalar(b, offset), label="up")
        return b.sub(b.identity(raised), scalar(b, offset), label="down")

    return make


def times(*factors):
    def make(b, x):
        for place, factor in enumerate(factors):
            x = b.mul(x, scalar(b, factor), label=f"step {'abcdefgh'[place]}")
        return x

    return make


def test_a_cancellation_has_its_loss_and_both_experiments():
    found = judge(through(2048), floats(2.5, 2.5))
    (cause,) = found["causes"]
    assert cause["message"] == (
        "rounding to float16 loses up to 0.5 of its result, and sub [down] then cancels "
        "operands of up to 2,050 down to 2.5, so it gives 2 for 2.5"
    )
    figures = found["error"], cause["error_alone"], cause["error_without"], found["remaining_error"]
    assert figures == pytest.approx([0.2, 0.2, 0, 0])


def test_two_causes_each_have_their_own_share():
    def make(b, x):
        small = b.sub(b.add(x, scalar(b, 1024), label="small"), scalar(b, 1024))
        return b.add(small, through(4096)(b, x))

    # float16 makes 5 and 4 of 5.25.
    causes = judge(make, floats(5.25))["causes"]
    assert [cause["label"] for cause in causes] == ["small", "up"]
    figures = [[cause[key] * 10.5 for key in ("error_alone", "error_without")] for cause in causes]
    np.testing.assert_allclose(figures, [[0.25, 1.25], [1.25, 0.25]], rtol=1e-6)


def test_digits_that_the_input_lost_are_blamed_on_its_reader():
    (cause,) = judge(lambda b, x: b.sub(x, scalar(b, 2048)), floats(2050.5))["causes"]
    assert cause["message"].startswith("it cancels operands of up to 2,050 down to 2.5")


@pytest.mark.parametrize(("bound", "verdict"), [(0.25, "pass"), (0.2499, "fail")])
def test_an_error_that_is_just_the_bound_passes(bound, verdict):
    found = judge(through(2048), floats(2.25), metric="absolute", max_error=bound)
    assert (found["error"], found["verdict"]) == (0.25, verdict)


def test_the_cause_is_sought_on_a_set_that_no_tie_explains():
    def make(b, x):
        return b.add(b.mul(b.floor(x), scalar(b, 10)), through(2048)(b, x))

    found = judge(make, [floats(2), floats(1.9999), floats(2.5)])
    assert (found["worst_set"], found["examined_set"]) == ("inputs[1]", "inputs[2]")
    assert blamed(found) == [("up", "cancellation")]
    (note,) = found["notes"]
    assert note["message"].startswith("a value next to a rounding step went the other way")
    assert "(1 in all)" in note["message"]


def test_the_worst_place_is_in_the_output_that_is_worst_for_its_scale():
    def outputs(first, second):
        b = MLGraphBuilder(ml.create_context())
        x = b.input("x", [2, 2], "float32")
        large, small = b.add(x, b.constant(first)), b.mul(x, b.constant(second))
        return b.build({"large": large, "small": small})

    x = np.ones((2, 2), np.float32)
    graph = outputs(floats(990, 999), floats([1, 1.25], [0.5, 1]))
    report = compare(graph, {"x": x}, ["cpu"], against=outputs(floats(999), floats(1))).to_dict()
    assert report["devices"]["cpu"]["worst_place"] == {
        "output": "small",
        "shape": [2, 2],
        "index": [1, 0],
        "actual": 0.5,
        "expected": 1,
        "picture": [[0, 0.25], [0.5, 0]],
    }


@pytest.mark.parametrize(
    ("others", "mask"),
    [
        ({"ids": np.int32([7, 8, 9, 0]), "keep": np.int32([1, 1, 0, 0])}, "keep"),
        ({"a": np.int32([0, 0, 0, 1]), "keep": floats(1, 1, 1, 0)}, "keep"),
        ({"ids": np.int32([7, 8, 9, 0]), "all": np.int32([1] * 4), "no": np.int32([0] * 4)}, "ids"),
        ({"short": np.int32([1, 0]), "real": floats(0, 0.5, 1, 1)}, None),
    ],
)
def test_the_likeliest_mask_is_named(others, mask):
    y, summary = np.ones((4, 2)), OutputSummary({"y": Scale()})
    marks = np.int32([[0], [0], [0], [LEFT_OUT]])
    for _ in range(2):
        summary.add([y], Expectation({"y": Expected(y, marks, kind="scores")}, ["y"], others))
    record = summary.record("y")
    assert (record["possible_mask"], record["masked"], record["rows"]) == (mask, 0.25, 6)


def test_the_layers_of_a_conversion_are_ranked_by_their_cost():
    found = against(times(1.01, 1, 1.2, 0.95), times(1, 1, 1, 1), floats(1, 2))
    layers = found["costliest_layers"]
    assert [layer["label"] for layer in layers] == ["step c", "step d", "step a"]
    figures = [[layer["error_alone"], layer["error_without"]] for layer in layers]
    expected = [[0.2, 1 - 1.01 * 0.95], [0.05, 1.01 * 1.2 - 1], [0.01, 1.2 * 0.95 - 1]]
    np.testing.assert_allclose(figures, expected, rtol=1e-4)
    assert found["first_divergence"]["message"] == (
        "even in wide arithmetic the error against the original is 0.15; "
        "of 3 layers that differ, this costs most"
    )
    assert found["remaining_error"] is None


def test_among_many_layers_the_five_costliest_are_found():
    def chain(shifts):
        def make(b, x):
            for shift in shifts:
                x = b.add(x, scalar(b, shift))
            return x

        return WideSubject(graph_of(make, x=inputs["x"]))

    def error(graph):
        return float(WideSubject(graph).outputs(inputs)[0][0])

    inputs, shifts = {"x": floats(0)}, np.ones(34)
    shifts[[33, 4, 5, 20, 11]] = 90, 80, 70, 60, 50
    costs = Conversion(chain(shifts), chain(np.zeros(34)), inputs).costs(error, error)
    assert [cost.node.index for cost in costs] == [33, 4, 5, 20, 11]
    assert costs[0][1:] == (90, shifts.sum() - 90)


@pytest.mark.parametrize(
    ("factors", "count"),
    [
        ((1 + 1e-6, 1), 0),
        ((1 + 4e-6, 1), 1),
        ((4, 0.25), 0),
        ((0.25, 4), 0),
        ((3, 1 / 3), 2),
        ((4, 0.5), 2),
    ],
)
def test_a_layer_differs_unless_by_rounding_or_by_a_power_of_two_that_is_undone(factors, count):
    x = floats(1, 3)
    subjects = (WideSubject(graph_of(times(*one), x=x)) for one in (factors, (1, 1)))
    assert len(Conversion(*subjects, {"x": x}).layers) == count


@pytest.mark.parametrize(
    ("ours", "theirs", "is_alike"),
    [
        (floats(1), np.float16([1]), True),
        (np.int32([1]), np.int64([1]), True),
        (np.int8([1]), np.int8([1]), True),
        (np.int8([1]), np.int32([1]), False),
        (floats(1), np.int32([1]), False),
        (floats(1), floats(1, 2), False),
    ],
)
def test_an_original_may_differ_only_in_the_width_of_its_edges(ours, theirs, is_alike):
    original = graph_of(lambda b, x: {"z": same(b, x), "y": same(b, x)}, x=theirs)
    graph = graph_of(lambda b, x: {"y": same(b, x), "z": same(b, x)}, x=ours)
    if is_alike:
        assert list(aligned(original, graph, "it").outputs) == ["y", "z"]
    else:
        with pytest.raises(ValidationError, match="it has the input 'x' as"):
            aligned(original, graph, "it")


@pytest.mark.parametrize(
    ("factor", "x", "causes"),
    [
        # Each of the two is named once it has half of the bound.
        (0.996, 50.5, ["cancellation"]),
        (0.994, 50.5, ["cancellation", "conversion"]),
        (0.992, 124.5, ["conversion"]),
    ],
)
def test_the_blame_is_shared_between_a_conversion_and_the_device(factor, x, causes):
    def scaled(factor):
        return lambda b, x: times(factor)(b, through(1024)(b, x))

    original = build("cpu", scaled(1), x=floats(x))[1]
    found = judge(scaled(factor), floats(x), against=original, max_error=0.01)
    assert [cause for _, cause in blamed(found)] == causes


def test_a_suggestion_counts_its_nodes_and_names_what_it_rests_on():
    def make(b, x):
        return b.relu(b.sqrt(b.mul(x, x, label="square"), label="root"), label="last")

    def suggested(*values):
        return judge(make, [floats(x) for x in values], HALF, suggest_within=0.01)["suggestion"]

    alone, proved, needless = suggested(512), suggested(512, 1024), suggested(2)
    assert alone["profile"]["keepFloat32"] == proved["profile"]["keepFloat32"] == ["square", "root"]
    assert alone["message"] == (
        "with 2 of 3 nodes kept in float32, a rerun's error is 0; "
        "that rests on one set of inputs, and may not hold on others"
    )
    assert (alone["proved_on"], proved["proved_on"]) == (None, "inputs[1]")
    assert needless["profile"] is None and "already within 0.01" in needless["message"]
    assert "(2 of them for headroom)" in suggested(128)["message"]


def test_no_profile_is_suggested_if_float32_is_no_remedy():
    # The output's own type cannot hold 512 squared.
    found = judge(lambda b, x: b.mul(x, x), np.float16([512]), suggest_within=0.01)["suggestion"]
    assert found["message"].startswith("even with every node kept in float32")
    assert found["profile"] is None
