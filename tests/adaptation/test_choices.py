"""Which types, islands and ranges `adapt` chooses, on targets made for each case."""

import json

import numpy as np
import pytest

from tests.adaptation.test_float16 import adapted, kinds
from tests.adaptation.test_ranges import without_int64
from tests.devices.test_whole_graphs import replacing
from tests.helpers.small_graphs import floats, scalar
from webnn_py import NotSupportedError
from webnn_py.operators.activations import Linear, Relu


@pytest.fixture
def target(tmp_path):
    def write(**settings):
        (tmp_path / "p.json").write_text(json.dumps({"unsupported": "refuse", **settings}))
        return f"npu:{tmp_path}/p.json"

    return write


def places(report, kind):
    return sorted(p for one in report["changes"] if one["kind"] == kind for p in one["places"])


@pytest.mark.parametrize(
    ("given", "types", "edge"),
    [
        ("int8", ["int32", "int64", "uint8"], "int32"),
        ("uint8", ["int8", "uint32"], "uint32"),
        ("uint32", ["int32", "int64"], "int64"),
        ("float16", ["float32"], "float32"),
    ],
)
def test_an_edge_gets_a_type_that_holds_all_of_its_own(target, given, types, edge):
    everything = {"dataTypes": [given, *types]}
    limits = {"*": {"*": everything}, "input": {"dataTypes": types}, "output": {"dataTypes": types}}
    x = np.array([1, 2], given)
    context, graph, report = adapted(lambda b, x: b.reverse(x), target(limits=limits), [{"x": x}])
    y = context.compute(graph, {"x": x.astype(edge)})["y"]
    np.testing.assert_array_equal(y, np.array([2, 1], edge), strict=True)
    assert places(report, "interface") == ["x", "y"]


@pytest.mark.parametrize(
    ("ends", "fits"),
    [((-(2**30), 2**30 - 1), True), ((-(2**30) - 1, 9), False), ((0, 2**30), False)],
)
def test_int64_is_narrowed_up_to_the_very_ends_of_int32(tmp_path, ends, fits):
    arguments = lambda b, x: b.add(x, x), without_int64(tmp_path), [{"x": np.int64([2, 7])}]
    if fits:
        context, graph, report = adapted(*arguments, ranges={"x": ends})
        assert context.compute(graph, {"x": np.int32(ends)})["y"].tolist() == [-(2**31), 2**31 - 2]
        assert report["input_ranges"] == {"x": list(ends)}
    else:
        with pytest.raises(NotSupportedError, match=r"smaller range than was given.*\n.*x=2:7\n"):
            adapted(*arguments, ranges={"x": ends})


def test_an_input_that_crosses_as_int32_is_said_to_hold_only_that(tmp_path):
    sets = [{"x": np.int64([2, 7])}]
    _, _, report = adapted(lambda b, x: b.reverse(x), without_int64(tmp_path), sets)
    assert report["input_ranges"] == {"x": [-(2**31), 2**31 - 1]}
    with pytest.raises(NotSupportedError, match="no change makes"):
        adapted(lambda b, x: b.reverse(x), without_int64(tmp_path), [{"x": np.int64([2**31])}])


def test_a_target_that_flushes_gets_an_epsilon_that_it_holds(target):
    def make(b, x):
        return b.div(x, b.add(b.abs(x), scalar(b, 1e-12)))

    for flushes, least in ((False, "5.96e-8"), (True, "6.1e-5")):
        device = target(extends="npu:float16", arithmetic={"flushSubnormals": flushes})
        context, graph, report = adapted(make, device, [{"x": floats(0, 4000, -8000)}])
        assert f"an epsilon became {least}" in [one["change"] for one in report["changes"]]
        assert context.compute(graph, {"x": floats(0, 50, -60)})["y"].tolist() == [0, 1, -1]


def two_roundings(b, x):
    """In float16 the first pair moves 5.25 by 0.25, and the second the result by about 1."""
    for name, offset in (("fine", 1024), ("coarse", 4096)):
        x = b.add(x, scalar(b, offset), label=f"{name} up")
        x = b.sub(x, scalar(b, offset), label=f"{name} down")
        for _ in range(4):
            x = b.abs(x)
    return x


@pytest.mark.parametrize(
    ("bound", "islands", "error"),
    [(0.3, [], 1.25), (0.1, ["coarse"], 0.25), (0.01, ["coarse", "fine"], 0)],
)
def test_only_the_islands_that_the_bound_needs(bound, islands, error):
    _, _, report = adapted(
        two_roundings, "npu", [{"x": floats(5.25)}], float16=True, max_error=bound
    )
    wide = [place for place in places(report, "float32") if not place.startswith("abs")]
    assert wide == [f"{name} {way}" for name in islands for way in ("down", "up")]
    assert (report["error"], report["error_before"]) == (pytest.approx(error / 5.25), 0)


def test_a_failure_has_the_worst_set_and_the_error_on_the_others():
    with pytest.raises(NotSupportedError) as failure:
        adapted(two_roundings, sets=[{"x": floats(x)} for x in (4, 5, 3.5, 4)])
    first, cause = str(failure.value).splitlines()
    # The scale is the root mean square of the four, 4.16.
    assert first == (
        "no change brings the error on npu:float16 within 0.01; the best reached is 0.24 "
        "on inputs[1] (at most 0.12 on the others), because of:"
    )
    assert cause.startswith("  add [coarse up]: rounding to float16 loses up to 1 of its result")


@pytest.mark.parametrize(("x", "is_scaled"), [(127, False), (128, True)])
def test_a_model_that_is_accurate_changes_only_if_it_lacks_headroom(x, is_scaled):
    _, _, report = adapted(lambda b, x: b.sqrt(b.mul(x, x)), sets=[{"x": floats(x, 100)}])
    assert (kinds(report) == {"scale"}, report["rests_on_ranges"]) == (is_scaled, is_scaled)
    assert report["input_ranges"] == {"x": [100, x]}


def test_what_the_engine_computes_wrongly_is_written_otherwise(whole):
    whole.faults.append(replacing(Relu, Linear(1.0, 0.0)))
    x = floats(-1, 2)
    context, graph, report = adapted(lambda b, x: b.relu(x), "whole", [{"x": x}])
    assert context.compute(graph, {"x": x})["y"].tolist() == [0, 2]
    (change,) = report["changes"]
    assert change["reason"] == "the target computes it wrongly"
    assert (report["error"], report["error_before"]) == (0, pytest.approx(0.5))
