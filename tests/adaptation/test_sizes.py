"""One set of decisions serves a model at all its sizes, also at those that no input had."""

import json

import numpy as np
import onnx
import pytest

from tests.helpers.onnx_models import free_model, run_peer
from webnn_py import Model, adapt, compare, ml
from webnn_py.adaptation.adapting import Job
from webnn_py.adaptation.fitting import LimitFitting
from webnn_py.adaptation.limits import Acceptance
from webnn_py.adaptation.plans import AdaptationPlan
from webnn_py.devices import open_device
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.inputs import InputSets, sizing_for

RANDOM = np.random.default_rng(0)
WIDTH = 64
WEIGHTS = (RANDOM.normal(size=(WIDTH, WIDTH)) / 8).astype(np.float32)

# The mean square overflows float16, and so does the mask's constant.
ATTENTION = free_model(
    """(float[1, n, 64] x, int64[1, n] keep) => (float[1, n, 64] y) {
        h = MatMul(x, w)
        square = Mul(h, h)
        mean = ReduceMean(square, last)
        total = Add(mean, epsilon)
        root = Sqrt(total)
        z = Div(h, root)
        keys = Transpose<perm = [0, 2, 1]>(z)
        products = MatMul(z, keys)
        scores = Mul(products, temperature)
        kept = Cast<to = 1>(keep)
        hidden = Sub(one, kept)
        fills = Mul(hidden, lowest)
        masked = Add(scores, fills)
        shares = Softmax(masked)
        y = MatMul(shares, z)
    }""",
    w=WEIGHTS * 900,
    last=np.int64([-1]),
    epsilon=1e-12,
    temperature=1 / 32,
    one=1.0,
    lowest=-3e38,
)
# The sum overflows only in a long row.
SHARES = free_model(
    """(float[n] x) => (float[n] y) {
        large = Mul(x, gain)
        total = ReduceSum(large)
        y = Div(large, total)
    }""",
    gain=1000.0,
)
# An empty cache needs no node that joins it to the new rows.
CACHED = free_model(
    """(float[past, 64] cache, float[n, 64] x) => (float[all, 64] y) {
        old = Mul(cache, gain)
        new = MatMul(x, w)
        both = Concat<axis = 0>(old, new)
        square = Mul(both, both)
        mean = ReduceMean(square, last)
        root = Sqrt(mean)
        y = Div(both, root)
    }""",
    gain=40_000.0,
    w=WEIGHTS * 40_000,
    last=np.int64([-1]),
)


def rows(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def sentence(length):
    return {"x": rows(1, length, WIDTH), "keep": np.int64([np.arange(length) <= length * 0.7])}


def row_of(length):
    return {"x": RANDOM.uniform(0.5, 1, length).astype(np.float32)}


def step(past, count):
    return {"cache": rows(past, WIDTH), "x": rows(count, WIDTH)}


def rms_error(actual, model, inputs):
    (expected,) = run_peer(model, inputs)
    return np.linalg.norm(actual.astype(float) - expected) / np.linalg.norm(expected)


class Planned:
    def __init__(self, model, sets, device="npu:float16", float16=False):
        self.model, self.sizing = model, sizing_for("model", Model(model))
        self.device = open_device(device)
        evidence = Evidence(InputSets.of(self.sizing, sets))
        self.plan, self.report = Job(evidence, self.device, False, float16).run()
        self.kinds = {change["kind"] for change in self.report["changes"]}

    def graph(self, inputs):
        return self.plan.applied(self.sizing(inputs))

    def error(self, inputs):
        graph = self.graph(inputs)
        fed = {name: inputs[name] for name in graph.inputs}
        return rms_error(self.device.compute(graph, fed)["y"], self.model, inputs)


TARGETS = pytest.mark.parametrize("target", [("npu:float16", False), ("npu", True)], ids=str)


def test_a_model_is_adapted_from_sets_of_several_sizes_and_built_for_the_first():
    sets, context = list(map(sentence, (5, 9, 1, 14))), ml.create_context(device_type="npu:float16")
    result = adapt(Model(ATTENTION), context, sets)
    report = result.to_dict()
    assert report["error_before"] is None or not float(report["error_before"]) < 0.01
    assert report["sizes_proved"] == 4
    assert report["input_shapes"] == {"x": [1, 5, WIDTH], "keep": [1, 5]}
    other = sentence(5)
    assert rms_error(context.compute(result.graph, other)["y"], ATTENTION, other) < 0.01


@TARGETS
@pytest.mark.parametrize("lengths", [(3, 200, 4), (3, 4, 200)], ids=["seen", "held back"])
def test_an_overflow_at_one_size_is_mended_at_all(target, lengths):
    short, mixed = (Planned(SHARES, list(map(row_of, n)), *target) for n in ((3, 4, 5), lengths))
    assert not short.error(row_of(200)) < 0.01
    assert max(mixed.error(row_of(length)) for length in (1, 3, 150, 200)) < 0.002
    assert "scale" in mixed.kinds


@TARGETS
def test_a_plan_is_replayed_at_sizes_that_it_did_not_see(target):
    planned = Planned(ATTENTION, list(map(sentence, (5, 9, 14))), *target)
    assert planned.kinds >= {"mask", "scale"}
    assert max(planned.error(sentence(length)) for length in (1, 2, 7, 90)) < 0.01
    graphs = [planned.graph(sentence(length)) for length in (5, 7, 90)]
    first, *others = (
        [(n.op.name, n.label, n.origin, n.output.data_type, n.outputs[0].origin) for n in g.nodes]
        for g in graphs
    )
    assert others == [first, first]
    places = {node.origin.in_file.path for node in graphs[0].nodes if node.origin.in_file}
    assert places >= {(0,), (1,), (13,), (14,)}
    weights = [max((v.data for v in graph.constants), key=np.size) for graph in graphs]
    assert weights[0].dtype == ("float16" if target[1] else "float32")
    assert all(np.shares_memory(weights[0], other) for other in weights)


@TARGETS
@pytest.mark.parametrize("pasts", [(0, 3, 0, 5), (3, 0, 5, 0), (0, 0, 0, 3), (2, 3, 4, 5)], ids=str)
def test_sizes_with_another_structure(target, pasts):
    planned = Planned(CACHED, [step(past, 2) for past in pasts], *target)
    empty, full = step(0, 4), step(6, 1)
    assert len(planned.sizing(empty).nodes) < len(planned.sizing(full).nodes)
    assert max(planned.error(empty), planned.error(full)) < 0.01


def test_scales_keep_the_meaning_of_nodes_that_no_set_had():
    planned = Planned(CACHED, [step(0, count) for count in (2, 3, 4)])
    assert "scale" in planned.kinds
    planned.device = open_device("reference")
    assert planned.error(step(5, 2)) < 1e-6


def test_scales_keep_the_meaning_of_a_node_whose_algebra_depends_on_the_size():
    model = free_model(
        """(float[n] x) => (float[n] y) {
            shape = Shape(x)
            length = Cast<to = 1>(shape)
            large = Mul(x, gain)
            power = Pow(large, length)
            total = ReduceSum(power)
            root = Sqrt(total)
            y = Div(large, root)
        }""",
        gain=1000.0,
    )
    planned = Planned(model, [row_of(2) for _ in range(3)])
    assert "scale" in planned.kinds
    planned.device = open_device("reference")
    assert planned.error(row_of(3)) < 1e-6


def test_a_node_that_no_set_had_joins_the_island_around_it():
    model = free_model(
        """(float[n, 64] x) => (float[few, 64] y) {
            far = Add(x, offset)
            first = Slice(far, start, end)
            y = Sub(first, offset)
        }""",
        offset=np.full(WIDTH, 1000, np.float32),
        start=np.int64([0]),
        end=np.int64([4]),
    )
    planned = Planned(model, [{"x": rows(n, WIDTH)} for n in (2, 3, 4)], "npu", True)
    assert len(planned.sizing({"x": rows(4, WIDTH)}).nodes) == 2  # The slice takes all.
    assert planned.error({"x": rows(9, WIDTH)}) < 0.01


def test_an_island_is_replayed():
    model = free_model(
        """(float[n, 64] x) => (float[n, 64] y) {
            h = MatMul(x, w)
            far = Add(h, offset)
            back = Sub(far, offset)
            a = Tanh(back)
            b = Neg(a)
            c = Abs(b)
            y = Sigmoid(c)
        }""",
        w=WEIGHTS,
        offset=np.full(WIDTH, 1000, np.float32),
    )
    planned = Planned(model, [{"x": rows(n, WIDTH)} for n in (2, 7, 1, 4)], "npu", True)
    inputs = {"x": rows(30, WIDTH)}
    types = {node.label: node.output.data_type for node in planned.graph(inputs).nodes}
    assert (types["far"], types["back"]) == ("float32", "float32")
    assert "float16" in types.values()
    assert planned.error(inputs) < 0.01


def test_a_rewrite_that_an_engine_forced_at_one_size_is_made_at_every_size():
    model = free_model("(float[n] x) => (float[n] y) { s = Sigmoid(x)\n y = Sigmoid(s) }")
    sizing, device = sizing_for("model", Model(model)), open_device("cpu")
    evidence = Evidence(InputSets.of(sizing, [row_of(3), row_of(5)]))
    fitting, second = LimitFitting(AdaptationPlan(), Acceptance(device, False), evidence), 1
    original = evidence.sets.graphs[second]
    assert fitting.avoid(original, {original.nodes[0]: "it is wrong"})
    graph = fitting.plan.applied(sizing(inputs := row_of(8)))
    assert [node.label for node in graph.nodes if node.op.name == "sigmoid"] == ["y"]
    assert rms_error(device.compute(graph, inputs)["y"], model, inputs) < 1e-6


def test_the_command_says_which_sizes_the_file_has(cli, tmp_path):
    onnx.save(SHARES, tmp_path / "shares.onnx")
    (tmp_path / "sets").mkdir()
    for place, length in enumerate((3, 200, 4)):
        np.savez(tmp_path / f"sets/{place}.npz", **row_of(length))
    flags = "--input", "sets", "--device", "npu:float16", "--metric", "cosine"
    status, out, _ = cli("adapt", "shares.onnx", *flags, "-o", "out.safetensors")
    assert status == 0
    assert "the file is fixed at n=3, as in the first set" in out
    assert "error by cosine" in out


def suggestion_for(model, sets):
    report = compare(Model(model), sets, ["npu:float16"], suggest_within=0.01).to_dict()
    return report["devices"]["npu:float16"]["suggestion"]


def test_a_suggested_profile_holds_at_every_size(tmp_path):
    profile = suggestion_for(SHARES, list(map(row_of, (3, 200, 4))))["profile"]
    assert set(profile["keepFloat32"]) == {"total", "y"}
    (path := tmp_path / "profile.json").write_text(json.dumps(profile))
    context, inputs = ml.create_context(device_type=f"npu:{path}"), row_of(300)
    actual = context.compute(Model(SHARES).build(context, {"n": 300}), inputs)["y"]
    assert rms_error(actual, SHARES, inputs) < 0.002


def test_no_profile_is_given_if_a_name_means_another_node_at_another_size():
    model = onnx.ModelProto()
    model.CopyFrom(CACHED)
    model.graph.node.append(onnx.helper.make_node("Tanh", ["y"], ["bounded"]))
    model.graph.output[0].name = "bounded"
    for node in model.graph.node:
        node.name = "same"
    assert suggestion_for(model, [step(3, 2), step(3, 2)])["profile"]
    found = suggestion_for(model, [step(0, 2), step(3, 2), step(4, 2)])
    assert found["profile"] is None
    assert "no label of its own" in found["message"]
