"""Outputs decide the verdict, and experiments decide the blame."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from tests.devices.test_whole_graphs import replacing
from tests.helpers.graphs import build, run
from tests.helpers.whole_device import Opaque
from webnn_py import ValidationError, compare
from webnn_py.operators.activations import Linear, Sigmoid, Tanh
from webnn_py.operators.elementwise import Add, Min

HALF = "npu:float16"
MASK = np.float32([[0, 0, 0, -3.4e38]])
SCORES = np.float32([[0.1, 0.7, -0.3, 0.2]])


def judge(make, x, device=HALF, **options):
    sets = [{"x": one} for one in x] if isinstance(x, list) else {"x": x}
    graph = build("cpu", make, x=x[0] if isinstance(x, list) else x)[1]
    report = compare(graph, sets, [device], **options).to_dict()
    json.dumps(report, allow_nan=False)
    found = report["devices"][device]
    assert (found["verdict"] == "fail") == bool(found["first_divergence"]) == bool(found["causes"])
    return found


def blamed(found):
    return [(cause["label"], cause["cause"]) for cause in found["causes"]]


def number(b, x, value):
    return b.constant(value, data_type=x.data_type)


def rms(b, x, name=""):
    mean = b.reduce_mean(b.mul(x, x, label=f"square{name}"), label=f"mean{name}")
    return b.div(x, b.sqrt(mean, label=f"root{name}"), label=f"scale{name}")


def masked(b, x):
    return b.softmax(b.add(x, b.constant(MASK), label="mask"), 1)


@pytest.fixture
def npu(tmp_path):
    def write(extends=HALF, **settings):
        (tmp_path / "p.json").write_text(json.dumps({"extends": extends, **settings}))
        return f"npu:{tmp_path}/p.json"

    return write


def test_a_mask_that_overflows_is_a_note():
    found = judge(masked, SCORES)
    assert (found["verdict"], found["warnings"]) == ("pass", [])
    assert [note["label"] for note in found["notes"]] == ["mask"]
    on_cpu = judge(masked, SCORES, "cpu")
    assert on_cpu["notes"] == on_cpu["warnings"] == []


def test_the_square_is_blamed_and_not_the_mask_before_it():
    found = judge(lambda b, x: rms(b, b.linear(masked(b, x), alpha=2000)), SCORES)
    assert blamed(found) == [("square", "overflow")]
    largest = 2000 * np.exp(0.7) / np.exp([0.1, 0.7, -0.3]).sum()
    assert f"the square of {largest:,.0f} is past float16's 65,504" in found["causes"][0]["message"]
    assert (
        found["causes"][0]["error_alone"] == pytest.approx(1)
        and found["causes"][0]["error_without"] < 0.01
    )
    assert [note["label"] for note in found["notes"]] == ["mask"]


def test_a_mask_that_makes_nan_is_blamed():
    def make(b, x):
        return b.softmax(b.mul(x, number(b, x, -3.4e38), label="mask"), 0)

    found = judge(make, np.float32([0, 0, 1]))
    assert blamed(found) == [("mask", "overflow")] and found["error"] > 1e300


def test_scores_that_overflow_are_blamed_although_they_meet_a_mask():
    def make(b, x):
        mask = b.expand(b.constant(MASK), [1, 4], label="mask")
        return b.softmax(b.add(b.linear(x, alpha=1e6, label="scores"), mask), 1)

    assert blamed(judge(make, SCORES)) == [("scores", "overflow")]


@pytest.mark.parametrize("data_type", ["float32", "float16"])
def test_cancellation_is_blamed_where_the_digits_are_lost(data_type):
    def make(b, x):
        shifted = b.reshape(b.add(x, number(b, x, 4096), label="up"), [2, 2])
        return b.sub(shifted, number(b, x, 4096), label="down")

    found = judge(make, np.array([0.1, 0.5, 0.9, 0.3], data_type))
    assert blamed(found) == [("up", "cancellation")] and found["error"] == pytest.approx(1)
    assert "sub [down]" in found["causes"][0]["message"]


def test_a_narrow_accumulator_is_named(npu):
    x = np.random.default_rng(0).uniform(0, 6, (384, 384)).astype(np.float16)
    device = npu("npu", arithmetic={"accumulator": "float16"})
    found = judge(lambda b, x: b.reduce_mean(x, label="mean"), x, device)
    assert blamed(found) == [("mean", "accumulator")] and found["error"] > 0.9
    assert "float16 accumulator" in found["first_divergence"]["message"]


@pytest.mark.parametrize("device", ["cpu", "gpu:cpu", "npu", HALF, "reference"])
def test_a_float16_graph_is_judged_in_wide_arithmetic(device):
    x = np.float16([1, 2, 3, 400])
    assert not run("reference", rms, x=x).any()
    found = judge(rms, x, device, suggest_within=0.01)
    assert blamed(found) == [("square", "overflow")] and found["error"] == pytest.approx(1)
    assert "already" not in found.get("suggestion", {}).get("message", "")


def test_underflow_is_blamed(npu):
    assert blamed(judge(rms, np.float32([1, 2, 3, 4]) * 1e-4)) == [("square", "underflow")]
    x = np.float32([1, 2, 3, 4]) * 1e-3
    assert judge(rms, x)["verdict"] == "pass"
    flushing = npu(arithmetic={"flushSubnormals": True})
    assert blamed(judge(rms, x, flushing)) == [("square", "underflow")]


def test_underflow_beside_large_values_is_found_by_search():
    def make(b, x):
        small = b.mul(b.tanh(x), b.constant(np.float32([1, 1e-4, 1])), label="first")
        smaller = b.mul(small, b.constant(np.float32([1, 1e-4, 1])), label="second")
        return b.log(b.relu(smaller))

    assert blamed(judge(make, np.float32([1, 2, 3]))) == [("second", "underflow")]


def test_causes_come_in_order_and_repeats_are_grouped():
    def make(b, x):
        parts = [
            rms(b, b.linear(x, alpha=factor), f".{i}") for i, factor in enumerate([1, 900, 800])
        ]
        lost = b.sub(b.add(x, number(b, x, 4096), label="up"), number(b, x, 4096))
        return b.concat([*parts, lost], 0)

    found = judge(make, np.float32([0.1, 0.5, 0.9, 0.3]))
    assert blamed(found) == [("square.1", "overflow"), ("up", "cancellation")]
    labels = [found["nodes"][index]["label"] for index in found["causes"][0]["nodes"]]
    assert labels == ["square.1", "square.2"]
    assert found["causes"][1]["error_alone"] == pytest.approx(1)  # Of its own part.
    assert found["remaining_error"] < 0.01


def test_drift_has_no_single_cause():
    def make(b, x):
        for _ in range(200):
            x = b.linear(x, beta=2**-12)
        return x

    found, lost = judge(make, np.float32([1, 1.5])), 200 * 2**-12
    assert [cause for _, cause in blamed(found)] == ["drift"]
    assert found["error"] == pytest.approx(
        lost / np.sqrt(np.mean((np.array([1, 1.5]) + lost) ** 2))
    )


def layers(b, x):
    for index in range(6):
        x = b.linear(b.tanh(x, label=f"squash{index}"), alpha=2, label=f"stretch{index}")
        x = b.sigmoid(x, label="gate") if index == 3 else x
    return x


def test_a_wrong_node_that_spoils_nothing_is_a_note_unless_strict(whole):
    whole.faults.append(replacing(Linear, Linear(2.0002, 0)))
    found = judge(layers, SCORES, "whole")
    assert found["verdict"] == "pass" and "--strict" in found["notes"][0]["message"]
    assert [(note["label"], note["cause"]) for note in found["notes"]] == [
        ("stretch0", "tolerance")
    ]
    found = judge(layers, SCORES, "whole", strict=True)
    assert (
        found["notes"] == []
        and found["error"] < 0.01
        and blamed(found) == [("stretch0", "tolerance")]
    )
    assert len(found["causes"][0]["nodes"]) == 6


def after_a_sigmoid(kind, op):
    """A fault that shows only where the sigmoid is compiled with its reader."""

    def fuse(graph):
        fed = {
            value for node in graph.nodes if isinstance(node.op, Sigmoid) for value in node.outputs
        }
        fed -= set(graph.outputs.values())
        nodes = [
            replace(n, op=op) if isinstance(n.op, kind) and n.inputs[0] in fed else n
            for n in graph.nodes
        ]
        return replace(graph, nodes=tuple(nodes))

    return fuse


def test_a_wrong_fusion_is_traced_to_its_nodes(whole):
    whole.faults.append(after_a_sigmoid(Tanh, Sigmoid()))
    found = judge(layers, SCORES, "whole")
    assert blamed(found) == [("squash4", "fusion")]
    assert found["first_divergence"]["message"].endswith("fuses it with sigmoid [gate]")


def test_a_mask_does_not_hide_a_wrong_fusion(whole):
    def make(b, x):
        mask = b.constant(np.float32([[0, 0, *[-3.4e38] * 6]]))
        return b.softmax(b.add(b.sigmoid(x), mask, label="mask"), 1)

    whole.faults.append(after_a_sigmoid(Add, Min()))
    assert blamed(judge(make, np.float32([[1, -1] * 4]), "whole")) == [("mask", "fusion")]


@pytest.mark.parametrize(("factor", "cause"), [(1 + 2**-22, "drift"), (1.001, "fusion")])
def test_a_fusion_that_only_rounds_otherwise_is_no_fault(whole, factor, cause):
    def make(b, x):
        kept = b.linear(b.sigmoid(x), label="kept")
        return b.sub(kept, b.constant(np.float32(1 / (1 + np.exp(-SCORES)) - 1e-6)))

    whole.faults.append(after_a_sigmoid(Linear, Linear(factor, 0)))
    found = judge(make, SCORES, "whole")
    assert found["error"] > 0.05 and blamed(found) == [("kept", cause)]


def quantized(b, x):
    scale, zero = b.constant(np.float32([1])), b.constant(np.int8([0]))
    return b.dequantize_linear(b.quantize_linear(x, scale, zero, label="step"), scale, zero)


@pytest.mark.parametrize(
    ("make", "x"),
    [
        (lambda b, x: b.round_even(x, label="step"), [2.5001, 1]),
        (lambda b, x: b.cast(b.identity(x), "int8", label="step"), [2.9999, 1]),
        (lambda b, x: b.arg_max(x, 0, label="step"), [0, 1, 1.0001]),
        (lambda b, x: b.greater(x, number(b, x, 1), label="step"), [1.0001, 3]),
        (quantized, [2.5001, 1]),
    ],
)
def test_a_near_tie_may_go_either_way_unless_the_user_sets_a_bound(make, x):
    found = judge(make, np.float32(x))
    assert found["verdict"] == "pass" and found["error"] > 0.1
    assert [(note["label"], note["cause"]) for note in found["notes"]] == [("step", "tie")]
    assert blamed(judge(make, np.float32(x), max_error=0.01)) == [("step", "tie")]


def test_a_step_does_not_excuse_an_error_before_it():
    def make(b, x):
        lost = b.sub(b.add(x, number(b, x, 4096), label="up"), number(b, x, 4096))
        return b.arg_max(lost, 0)

    assert blamed(judge(make, np.float32([0.1, 0.5, 0.9]))) == [("up", "cancellation")]
    table = np.arange(4096, dtype=np.float32) % 2

    def look_up(b, x):
        return b.gather(b.constant(table), b.cast(x, "int32", label="index"))

    assert blamed(judge(look_up, np.float32([2049, 1]))) == [("index", "rounding")]


def test_the_bound_is_the_users():
    x = np.float32([1, 2, 3, 4])
    assert judge(rms, x * 100, max_error=2)["verdict"] == "pass"
    assert judge(rms, x, max_error=1e-6)["verdict"] == "fail"
    assert judge(rms, x, "cpu", max_error=0)["verdict"] == "pass"
    with pytest.raises(ValidationError, match="max_error must not be negative"):
        judge(rms, x, max_error=-1)


def test_a_converted_graph_is_judged_by_its_original():
    def model(factor):
        return lambda b, x: b.relu(
            b.linear(b.tanh(x, label="a"), alpha=factor, label="b"), label="c"
        )

    original = build("cpu", model(2), x=SCORES)[1]
    assert judge(model(2), SCORES, against=original)["verdict"] == "pass"
    found = judge(model(2.5), SCORES, "cpu", against=original)
    assert blamed(found) == [("b", "conversion")] and found["error"] == pytest.approx(0.25)
    with pytest.raises(ValidationError, match=r"against has the input 'x' as float32 \[1, 4\]"):
        judge(model(2), SCORES[0], against=original)


def test_the_worst_set_is_reported_and_ranges_cover_all():
    sets = [np.float32([1, 2, 3, top]) for top in (4, 400, 5)]
    found = judge(rms, sets)
    assert (found["worst_set"], found["error"]) == ("inputs[1]", pytest.approx(1))
    assert blamed(found) == [("square", "overflow")]
    assert found["nodes"][0]["range"] == [1, 160_000]


def test_memory_does_not_grow_with_the_sets():
    x = np.random.default_rng(0).random(100_000, np.float32)

    def peak(count):
        tracemalloc.start()
        judge(layers, [x] * count)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(16) < peak(4) + 2 * x.nbytes


def test_little_headroom_is_warned_of_and_kept(npu):
    assert judge(rms, np.float32([1, 2, 3, 120]))["warnings"] == []
    found = judge(rms, np.float32([1, 2, 3, 130]), suggest_within=0.01)
    assert found["verdict"] == "pass"
    assert [warning["label"] for warning in found["warnings"]] == ["square"]
    assert "may not hold on others" in found["suggestion"]["message"]
    larger = np.float32([1, 2, 3, 300])
    kept = npu(**found["suggestion"]["profile"])
    exact = larger / np.sqrt(np.mean(larger**2))
    np.testing.assert_allclose(run(kept, rms, x=larger), exact, atol=0.01)


def test_a_remedy_is_proved_on_a_set_that_the_search_did_not_use():
    def remedy(*tops):
        sets = [np.float32([1, 2, 3, top]) for top in tops]
        return judge(rms, sets, suggest_within=0.01)["suggestion"]

    proved = remedy(400, 4, 700)
    assert proved["proved_on"] == "inputs[2]" and proved["error"] < 0.01
    assert proved["profile"]["keepFloat32"] == ["square", "mean", "root"]
    learnt = remedy(4, 5, 700)
    assert learnt["proved_on"] is None and learnt["profile"] == proved["profile"]
    assert "rests on sets that the search needed" in learnt["message"]


def test_a_remedy_for_rounding_keeps_only_the_sensitive_nodes():
    def make(b, x):
        for index in range(8):
            x = b.linear(b.tanh(x), alpha=1.5, label=f"stretch{index}")
        return b.sub(b.add(x, number(b, x, 4096), label="up"), number(b, x, 4096), label="down")

    found = judge(make, np.float32([0.1, 0.5, 0.9, 0.3]), suggest_within=0.01)["suggestion"]
    assert found["error"] < 0.01 and found["profile"]["keepFloat32"] == ["up", "down"]


def test_a_remedy_for_a_mask_keeps_only_the_node_that_makes_it():
    def make(b, x):
        mask = b.mul(b.floor(x), number(b, x, -3.4e38), label="mask")
        return b.softmax(b.add(x, mask), 0)

    found = judge(make, np.float32([0.2, 0.5, 1]), suggest_within=0.01)["suggestion"]
    assert found["error"] < 0.01 and found["profile"]["keepFloat32"] == ["mask"]


def test_a_long_sum_that_cancels_may_be_added_up_in_order(whole, monkeypatch):
    """Attention over 1,500 places, as in Whisper: a plain float32 loop is no wrong kernel."""
    random = np.random.default_rng(0)
    x = random.uniform(0.5, 1, (64, 1500)).astype(np.float32)
    x[:, 0] = x[:, -1] = 4096
    w = random.uniform(-1, 1, (1500, 64)).astype(np.float32) * np.float32(2e-4)
    w[0], w[-1] = 1, -1
    w[1:-1, 0] = 1  # So that the output has a size.

    def in_order(self, inputs, usual=Opaque.run):
        if inputs[0].shape != x.shape:  # One of the probes.
            return usual(self, inputs)
        return [np.add.accumulate(inputs[0][:, :, None] * w, 1)[:, -1]]

    monkeypatch.setattr("tests.helpers.whole_device.Opaque.run", in_order)
    assert (
        judge(lambda b, x: b.matmul(x, b.constant(w)), x, "whole", strict=True)["verdict"] == "pass"
    )
