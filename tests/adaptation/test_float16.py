"""Small networks with the troubles of real ones become accurate in float16."""

import json

import numpy as np
import pytest

from tests.helpers.graphs import build
from webnn_py import NotSupportedError, adapt, ml
from webnn_py.adaptation import float16
from webnn_py.api.graph import source_of
from webnn_py.evaluation.evidence import Evidence

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.normal(size=(3, 16, 16)).astype(np.float32) / 4
SETS = [{"x": x} for x in RANDOM.normal(size=(7, 4, 16)).astype(np.float32)]
UNSEEN = SETS.pop()


def number(b, value):
    return b.constant(value, data_type="float32")


def mean_square(b, x, square):
    return b.add(b.reduce_mean(square, axes=[1], keep_dimensions=True), number(b, 1e-6))


NORMS = {
    "div": lambda b, x: b.div(x, b.sqrt(mean_square(b, x, b.mul(x, x)))),
    "reciprocal": lambda b, x: b.mul(
        b.reciprocal(b.sqrt(mean_square(b, x, b.pow(x, number(b, 2))))), x
    ),
    "pow": lambda b, x: b.mul(x, b.pow(mean_square(b, x, b.mul(x, x)), number(b, -0.5))),
    "l2": lambda b, x: b.div(
        b.mul(x, number(b, 4)), b.reduce_l2(x, axes=[1], keep_dimensions=True)
    ),
}


def residual_network(norm, gain):
    def make(b, x):
        x = b.matmul(x, b.constant(WEIGHTS[0] * gain), label="embed")
        for layer, weights in enumerate(WEIGHTS[1:]):
            update = b.matmul(b.relu(NORMS[norm](b, x)), b.constant(weights * gain))
            x = b.add(x, update, label=f"sum{layer}")
        return NORMS[norm](b, x)

    return make


def expected_of_network(x, gain):
    def norm(x):
        return x / np.sqrt(np.square(x).mean(1, keepdims=True) + 1e-6)

    x = x.astype(np.float64) @ WEIGHTS[0] * gain
    for weights in WEIGHTS[1:]:
        x = x + np.maximum(norm(x), 0) @ weights * gain
    return norm(x)


def adapted(make, device="npu:float16", sets=SETS, **options):
    context = ml.create_context(device_type=device)
    result = adapt(build("cpu", make, **sets[0])[1], context, sets, **options)
    return context, result.graph, result.to_dict()


def error(actual, expected):
    return np.abs(actual - expected).max() / np.abs(expected).max()


def kinds(report):
    return {change["kind"] for change in report["changes"]}


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(("device", "float16"), [("npu:float16", False), ("npu", True)])
def test_overflow_is_scaled_away_however_the_norm_is_spelled(norm, device, float16):
    context, graph, report = adapted(residual_network(norm, 1e5), device, float16=float16)
    y = context.compute(graph, UNSEEN)["y"]
    assert y.dtype == "float32" and error(y, expected_of_network(UNSEEN["x"], 1e5)) < 0.004
    assert "scale" in kinds(report) and "float32" not in kinds(report)
    assert {"embed", "sum0", "sum1"} <= {node.label for node in graph.placement}
    assert len(report["unseen_sets"]) == 2 and report["error_unseen"] <= report["error"] < 0.004


def test_scaling_keeps_the_meaning_and_leaves_headroom():
    context, graph, _ = adapted(residual_network("div", 1e5))
    larger = {"x": UNSEEN["x"] * 1.3}
    expected = expected_of_network(larger["x"], 1e5)
    assert error(context.compute(graph, larger)["y"], expected) < 0.004
    cpu = ml.create_context()
    assert error(cpu.compute(adapt(graph, cpu).graph, larger)["y"], expected) < 1e-5


def test_small_values_are_scaled_up():
    def make(b, x):
        tiny = b.matmul(x, b.constant(WEIGHTS[0] * 1e-8))
        return b.matmul(tiny, b.constant(WEIGHTS[1] * 1e8))

    context, graph, _ = adapted(make)
    assert error(context.compute(graph, UNSEEN)["y"], UNSEEN["x"] @ WEIGHTS[0] @ WEIGHTS[1]) < 0.004


@pytest.mark.parametrize("norm", ["div", "reciprocal", "pow"])
def test_a_written_out_norm_is_joined_when_the_bound_is_tight(norm):
    """Numbers that float16 holds are then rounded only once."""
    sets = [{"x": inputs["x"].astype("float16").astype("float32")} for inputs in SETS]
    context, graph, _ = adapted(NORMS[norm], sets=sets, max_error=0.0005, metric="worst")
    assert "layerNormalization" in [node.operator for node in graph.placement]
    x = sets[0]["x"]
    expected = x / np.sqrt(np.square(x).mean(1, keepdims=True) + 1e-6)
    np.testing.assert_allclose(context.compute(graph, {"x": x})["y"], expected, rtol=2**-11)


def written_gelu(b, x):
    gate = b.add(b.erf(b.div(x, number(b, 2**0.5))), number(b, 1))
    return b.mul(b.mul(x, gate), number(b, 0.5))


@pytest.mark.parametrize(("function", "measurings"), [(written_gelu, 1), (NORMS["div"], 2)])
def test_a_joined_graph_is_measured_only_for_values_of_its_own(function, measurings, monkeypatch):
    """A joined RMS norm has the negatives of its operand. The scales come out alike."""

    def make(b, x):
        return b.sqrt(b.reduce_sum_square(b.mul(function(b, x), number(b, 512))))

    calls, measured = [], Evidence._measured
    monkeypatch.setattr(Evidence, "_measured", lambda *given: calls.append(0) or measured(*given))
    monkeypatch.setattr(float16, "_COMFORT", 0)
    report = adapted(make)[2]
    assert len(calls) == measurings and "scale" in kinds(report)
    monkeypatch.setattr(float16, "_carried_over", lambda *_: None)
    assert adapted(make)[2] == report and len(calls) == measurings + 2


def test_a_mask_is_replaced():
    hidden = np.float32(np.arange(16) > 9)

    def make(b, x):
        mask = b.mul(b.cast(b.greater(b.abs(x), number(b, 1)), "float32"), number(b, -3.4e38))
        return b.softmax(b.add(b.add(x, mask), b.constant(hidden * -1e9)), 1)

    context, graph, report = adapted(make)
    weights = np.exp(UNSEEN["x"]) * (np.abs(UNSEEN["x"]) <= 1) * (1 - hidden)
    assert error(context.compute(graph, UNSEEN)["y"], weights / weights.sum(1)[:, None]) < 0.004
    assert kinds(report) == {"mask"} and report["error_before"] not in (None, 0)


def test_a_huge_constant_that_reaches_the_output_is_no_mask():
    def make(b, x):
        return b.tanh(b.sub(b.div(b.mul(x, number(b, 1e6)), number(b, 2e6)), number(b, 0.5)))

    context, graph, report = adapted(make)
    assert error(context.compute(graph, UNSEEN)["y"], np.tanh(UNSEEN["x"] / 2 - 0.5)) < 0.004
    assert "mask" not in kinds(report)


def with_a_cancellation(b, x):
    for weights in WEIGHTS:
        x = b.tanh(b.matmul(x, b.constant(weights)))
    x = b.sub(b.add(x, number(b, 1000), label="up"), number(b, 1000), label="down")
    return b.tanh(b.matmul(x, b.constant(WEIGHTS[0])))


def test_only_what_must_stays_in_float32():
    _, graph, report = adapted(with_a_cancellation, "npu", float16=True)
    (kept,) = (change["places"] for change in report["changes"] if change["kind"] == "float32")
    assert kept == ["up", "down"] and report["error"] < 0.01
    wide = [n.label for n in source_of(graph).nodes if n.input.data_type == "float32"]
    assert {"up", "down"} <= set(wide) and report["fallback_nodes"] == 6


def test_if_no_change_is_enough_the_nodes_and_the_best_error_are_named():
    with pytest.raises(NotSupportedError, match=r"best reached is 0\.\d+ on .*\n.*(up|down)"):
        adapted(with_a_cancellation)


def test_a_set_that_fails_the_proof_is_learnt_from():
    sets = [*SETS[:2], {"x": SETS[2]["x"] * 3000}]
    _, _, report = adapted(lambda b, x: NORMS["div"](b, x), sets=sets)
    assert report["error"] < 0.01 and report["unseen_sets"] == []


@pytest.mark.parametrize(("device", "gain"), [("npu:float16", 1e5), ("npu", 1)])
def test_a_change_that_rests_on_ranges_needs_real_inputs(device, gain):
    graph = build("cpu", residual_network("div", gain), **UNSEEN)[1]
    with pytest.raises(NotSupportedError, match="Give real inputs for x"):
        adapt(graph, ml.create_context(device_type=device), float16=device == "npu")


def test_a_model_that_stays_unchanged_needs_no_inputs():
    graph = build("cpu", residual_network("div", 1), **UNSEEN)[1]
    with pytest.warns(UserWarning, match="random values for x"):
        assert not adapt(graph, ml.create_context(device_type="npu:float16")).to_dict()["changes"]


def limited_to(types, folder):
    limits = ml.create_context().op_support_limits()
    entries = [entry for entry in limits.values() if isinstance(entry, dict)]
    for row in (row for e in entries for row in ([e] if "dataTypes" in e else e.values())):
        row["dataTypes"] = [name for name in row["dataTypes"] if name in types]
    (folder / "limits.json").write_text(json.dumps(limits))
    return f"npu:{folder / 'limits.json'}"


def test_a_target_without_float32_gets_float16_at_its_edges(tmp_path):
    context, graph, report = adapted(
        residual_network("div", 1e5), limited_to(["float16"], tmp_path)
    )
    y = context.compute(graph, {"x": UNSEEN["x"].astype("float16")})["y"]
    assert error(y, expected_of_network(UNSEEN["x"], 1e5)) < 0.004 and "interface" in kinds(report)


def test_float16_cannot_be_asked_of_a_target_without_it(tmp_path):
    with pytest.raises(NotSupportedError, match="takes no float16"):
        adapted(residual_network("div", 1), limited_to(["float32"], tmp_path), float16=True)


def test_a_near_tie_excuses_only_the_set_that_it_explains():
    def make(b, x):
        drifting = b.floor(x)
        for _ in range(200):
            drifting = b.linear(drifting, beta=2**-12)
        return b.concat([b.linear(b.round_even(x), alpha=0.25), drifting], 0)

    tied, lost = {"x": np.float32([0.50001, 0])}, {"x": np.float32([1, 1.25])}
    graph, npu = build("cpu", make, **tied)[1], ml.create_context(device_type="npu:float16")
    near = build("cpu", lambda b, x: b.round_even(x), **tied)[1]
    assert adapt(near, npu, tied).to_dict()["excused_by_ties"]
    with pytest.raises(NotSupportedError, match="a value next to a rounding step"):
        adapt(near, npu, tied, max_error=0.01)
    assert adapt(graph, npu, tied).to_dict()["excused_by_ties"]
    for sets in ([tied, lost], [lost, tied]):
        with pytest.raises(NotSupportedError, match="slow drift"):
            adapt(graph, npu, sets)
