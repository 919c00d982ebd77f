"""Models come to fit a browser's limits, and what an engine refuses beyond those."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from tests.adaptation.test_checking import X, layers, without_edges
from tests.helpers.graphs import build
from tests.helpers.onnx_models import make_model, run_peer
from webnn_py import adapt, check, load, ml
from webnn_py.api.graph import source_of
from webnn_py.errors import OperationError

RANDOM = np.random.default_rng(0)


@pytest.fixture
def chromium(shared):
    return f"npu:{shared / 'limits/chromium-158-cpu.json'}"


def fitted(model, inputs, device, folder):
    """The adapted graph, which agrees with ONNX Runtime on the model."""
    onnx.save(model, folder / "m.onnx")
    context = ml.create_context(device_type=device)
    graph = adapt(load(folder / "m.onnx", ml.create_context()), context, inputs).graph
    fed = {name: x.astype(graph.inputs[name].data_type) for name, x in inputs.items()}
    for ours, theirs in zip(
        context.compute(graph, fed).values(), run_peer(model, inputs), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)
    return source_of(graph)


def four_bit_layers(count):
    names = [f"x{layer}" for layer in range(count + 1)]
    options = {"K": 32, "N": 32, "bits": 4, "block_size": 16, "domain": "com.microsoft"}
    nodes, constants = [], {"scales": RANDOM.random(64, np.float32) / 20}
    for layer in range(count):
        constants[f"w{layer}"] = RANDOM.integers(0, 256, (32, 2, 8), np.uint8)
        operands = [names[layer], f"w{layer}", "scales"]
        nodes.append(make_node("MatMulNBits", operands, [names[layer + 1]], f"m{layer}", **options))
    inputs = {"x0": RANDOM.random((2, 32), np.float32)}
    return make_model(nodes, inputs, names[-1:], constants), inputs


def test_constant_int64_indices_become_int32(chromium, tmp_path):
    inputs = {"x": X, "new": X[:1] * 5}
    node = make_node("ScatterND", ["x", "at", "new"], ["y"])
    model = make_model([node], inputs, ["y"], {"at": np.int64([[0]])})
    (scatter,) = fitted(model, inputs, chromium, tmp_path).nodes
    assert scatter.inputs[1].descriptor.data_type == "int32"


def test_uint4_becomes_int4(chromium, tmp_path):
    graph = fitted(*four_bit_layers(2), chromium, tmp_path)
    assert {value.descriptor.data_type for value in graph.constants} == {"int4", "float32"}


def test_a_quantization_in_a_wider_type_still_saturates(chromium):
    def make(b, x):
        return b.quantize_linear(x, b.constant(np.float32([1])), b.constant(0, [1], "int4"))

    context, small = ml.create_context(device_type=chromium), np.float32([1, -2, 3])
    graph = adapt(build("cpu", make, x=small)[1], context, {"x": small}).graph
    assert context.compute(graph, {"x": small * 9})["y"].tolist() == [7, -8, 7]


def test_a_cast_from_bool_to_bool_is_no_node(chromium, tmp_path):
    nodes = [
        make_node("Greater", ["x", "zero"], ["a"]),
        make_node("Cast", ["a"], ["b"], to=onnx.TensorProto.BOOL),
        make_node("Where", ["b", "x", "zero"], ["y"]),
    ]
    model = make_model(nodes, {"x": X}, ["y"], {"zero": np.float32(0)})
    graph = fitted(model, {"x": X}, chromium, tmp_path)
    assert [node.op.name for node in graph.nodes] == ["greater", "where"]


def test_check_gives_one_cause_and_the_command_that_mends_it(chromium, cli):
    onnx.save(four_bit_layers(30)[0], "m.onnx")
    status, out, _ = cli("check", "m.onnx", "--device", chromium)
    assert status == 1 and "(30)\n  m0, m1, m2, and 27 more" in out and len(out.splitlines()) <= 6
    _, program, *arguments = out.splitlines()[-1].split()
    assert program == "webnn-py" and cli(*arguments)[0] == 0
    assert cli("check", arguments[-1], "--device", chromium)[0] == 0


def test_int64_is_narrowed_where_the_target_lacks_it(tmp_path):
    limits = json.dumps(ml.create_context().op_support_limits()).replace('"int64", ', "")
    (tmp_path / "l.json").write_text(limits.replace(', "int64"', ""))
    context = ml.create_context(device_type=f"npu:{tmp_path / 'l.json'}")
    ids = np.int64([2, 0, 1])

    def make(b, ids):
        return b.gather(b.constant(np.float32([5, 6, 7, 8])), b.add(ids, b.constant(np.int64([1]))))

    graph = adapt(build("cpu", make, ids=ids)[1], context, {"ids": ids}).graph
    assert context.compute(graph, {"ids": ids.astype("int32")})["y"].tolist() == [8, 6, 7]


def test_what_only_the_engine_refuses_is_rewritten(whole):
    whole.faults.append(without_edges)
    context, (cpu, original) = ml.create_context(device_type="whole"), build("cpu", layers, x=X)
    result = adapt(original, context)
    assert [change["places"] for change in result.to_dict()["changes"]] == [
        ["pad1", "pad4", "pad7"]
    ]
    inputs = {"x": np.float32([[1, -2], [3, 4]])}
    assert (context.compute(result.graph, inputs)["y"] == cpu.compute(original, inputs)["y"]).all()


def test_an_engine_that_lacks_memory_gets_lighter_weights(whole):
    def crashing(graph):
        if sum(n.output.size for n in graph.nodes if n.op.name == "dequantizeLinear") > 60 * 64:
            raise OperationError("crashed")
        return graph

    def make(b, x):
        for _ in range(64):
            q = b.constant(RANDOM.integers(-8, 8, (8, 8)).astype(ml_dtypes.int4))
            scale, zero = b.constant(0.1, [8, 2], "float32"), b.constant(0, [8, 2], "int4")
            x = b.tanh(b.matmul(x, b.dequantize_linear(q, scale, zero)))
        return x

    whole.faults.append(crashing)
    context, graph = (
        ml.create_context(device_type="whole"),
        build("cpu", make, x=np.eye(8, dtype="f"))[1],
    )
    assert "may lack memory" in check(graph, context)[0].reason
    counts = {c["kind"]: c["count"] for c in adapt(graph, context).to_dict()["changes"]}
    assert counts == {"constant": 8, "layout": 56}


def test_a_model_that_fits_comes_out_unchanged(cli):
    build("cpu", layers, x=X)[1].save("g.safetensors")
    status, out, _ = cli("adapt", "g.safetensors", "--device", "npu:float16", "-o", "h.safetensors")
    assert status == 0 and "unchanged" in out
    assert Path("h.safetensors").read_bytes() == Path("g.safetensors").read_bytes()


def test_a_failure_writes_nothing_and_the_input_is_never_overwritten(cli):
    build("cpu", lambda b, x: b.sin(x, label="wave"), x=X)[1].save("g.safetensors")
    limits = ml.create_context().op_support_limits()
    del limits["sin"]
    Path("l.json").write_text(json.dumps(limits))
    Path("old.onnx").write_text("old")
    status, out, _ = cli("adapt", "g.safetensors", "--limits", "l.json", "-o", "old.onnx")
    assert status == 1 and "wave" in out and Path("old.onnx").read_text() == "old"
    assert cli("adapt", "g.safetensors", "--device", "cpu", "-o", "./g.safetensors")[0] == 2
    assert cli("adapt", "g.safetensors", "--device", "cpu", "-o", "g.txt")[0] == 2
