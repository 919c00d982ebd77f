"""An export stands in for the model that it was read from, and a second pass changes nothing."""

import json

import numpy as np
import onnx
import pytest

from tests.helpers.graphs import build
from tests.helpers.onnx_models import free_model, run_peer
from webnn_py import load, ml

MODEL = """(int64[n, 2] idle, bool[n, 2] keep, float[past, 2] cache, int64[n] ids, bool flip,
    float[2] same) => (bool[2, n] turned, float[?, 2] y, int64[n] next, bool[n, 2] big,
    float[2] same, bool[n, 2] kept) <float zero = {0}, int64 one = {1}> {
    rows = Gather(w, ids)
    big = Greater(rows, zero)
    turned = Transpose(big)
    both = And(big, keep)
    masked = Where(both, rows, zero)
    all = Concat<axis = 0>(cache, masked)
    y = If(flip) <then_branch = a () => (float[?, 2] p) { p = Neg(all) },
                  else_branch = b () => (float[?, 2] q) { q = Abs(all) }>
    next = Add(ids, one)
    kept = Identity(keep)
}"""
FEEDS = {
    "idle": np.zeros((3, 2), np.int64),
    "keep": np.array([[1, 0], [1, 1], [0, 1]], bool),
    "cache": np.zeros((0, 2), np.float32),
    "ids": np.int64([2, -1, 0]),
    "flip": np.array(True),
    "same": np.float32([5, 6]),
}
W = np.float32([[1, -2], [3, 4], [-5, 6], [7, 8]])
ABOUT = {"producer_name": "maker", "producer_version": "2", "model_version": 7, "doc_string": "Hi"}


@pytest.fixture
def model():
    model = free_model(MODEL, w=W)
    model.MergeFrom(onnx.ModelProto(**ABOUT))
    model.metadata_props.add(key="labels", value="cat,dog")
    return model


def edges(infos):
    return [(info.name, info.type.tensor_type.elem_type) for info in infos]


def assert_stands_in(path, model):
    onnx.checker.check_model(path, full_check=True)
    written = onnx.load(path)
    assert edges(written.graph.input) == edges(model.graph.input)
    assert edges(written.graph.output) == edges(model.graph.output)
    assert {name: getattr(written, name) for name in ABOUT} == ABOUT
    assert (written.metadata_props, written.graph.name) == (model.metadata_props, "test")
    for ours, theirs in zip(run_peer(written, FEEDS), run_peer(model, FEEDS), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_the_command_keeps_the_interface_and_says_what_is_fixed(cli, model):
    onnx.save(model, "m.onnx")
    np.savez("in.npz", **FEEDS)
    status, out, _ = cli("export", "m.onnx", "--input", "in.npz", "-o", "a.onnx")
    assert status == 0 and "flip stays an input, but its value is fixed" in out
    assert_stands_in("a.onnx", model)
    assert not {"Clip", "Min", "Max", "Abs"} & {n.op_type for n in onnx.load("a.onnx").graph.node}
    assert cli("export", "a.onnx", "-o", "b.onnx")[0] == 0
    assert onnx.load("b.onnx") == onnx.load("a.onnx")


def test_the_interface_outlives_saving_and_a_context_without_int64(model, tmp_path):
    row = {"dataTypes": ["float32", "int32", "uint8"]}
    profile = {"limits": {"*": {"*": row}, "input": row}, "unsupported": "refuse"}
    (tmp_path / "p.json").write_text(json.dumps(profile))
    context = ml.create_context(device_type=f"npu:{tmp_path / 'p.json'}")
    graph = load(model, context, {"n": 3, "past": 0})
    assert graph.inputs["ids"].data_type == "int32"
    graph.export(tmp_path / "a.onnx")
    assert_stands_in(tmp_path / "a.onnx", model)
    graph.save(tmp_path / "saved")
    load(tmp_path / "saved", context).export(tmp_path / "b.onnx")
    assert onnx.load(tmp_path / "b.onnx") == onnx.load(tmp_path / "a.onnx")


@pytest.mark.parametrize(
    ("method", "type_name"),
    [
        *(("gather", name) for name in ("int32", "uint32", "int64")),
        ("gather_nd", "int64"),
        ("scatter_nd", "int32"),
        ("scatter_elements", "int32"),
    ],
)
def test_built_graphs_clamp_once_in_a_way_that_chromium_takes(cli, shared, method, type_name):
    far = np.iinfo(type_name)
    indices = np.array([[far.max], [far.min], [1]], type_name)
    x = np.float32([[10], [20], [30], [40]])
    updates = [x[:3] * 2] * method.startswith("scatter")

    def make(b, x, indices):
        return getattr(b, method)(x, indices, *map(b.constant, updates))

    build("cpu", make, x=x, indices=indices)[1].export("a.onnx")
    (y,) = run_peer(onnx.load("a.onnx"), {"x": x, "indices": indices})
    assert y.ravel().tolist() == ([40, 60, 30, 20] if updates else [40, 10, 20])
    assert cli("check", "a.onnx", "--limits", shared / "limits/chromium-158-cpu.json")[0] == 0
    assert cli("export", "a.onnx", "-o", "b.onnx")[0] == 0
    assert onnx.load("b.onnx") == onnx.load("a.onnx")


def test_what_the_reader_splits_or_reshapes_is_not_joined_again(cli):
    text = """(float[1, 1, 2] x, float[1, 6, 2] w, float[1, 12] bias, int8[2, 3] q, float[3] scale)
        => (float[1, 1, 1, 2] y, float[2, 3] z) {
        y = GRU<hidden_size = 2>(x, w, w, bias)
        z = DequantizeLinear(q, scale)
    }"""
    onnx.save(free_model(text), "m.onnx")
    assert cli("export", "m.onnx", "-o", "a.onnx")[0] == 0
    nodes = onnx.load("a.onnx").graph.node
    assert [(node.op_type, node.name) for node in nodes] == [
        ("GRU", "y"),
        ("DequantizeLinear", "z"),
    ]


def test_onnx_runtime_as_a_device_clamps_a_models_indices_too():
    context = ml.create_context(device_type="onnxruntime")
    graph = load(free_model("(int64[1] i) => (float[1, 2] y) { y = Gather(w, i) }", w=W), context)
    assert context.compute(graph, {"i": np.int64([99])})["y"].tolist() == [[7, 8]]
