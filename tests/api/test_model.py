"""`Model`: one reading, many graphs, shared weights, and values that are baked in."""

import gc
import weakref

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from tests.helpers.onnx_models import make_model
from webnn_py import Model, ValidationError, load, ml
from webnn_py.api.graph import executable_of, source_of

X = np.float32([[1, -2], [3, 4]])
BRANCHING = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
g (float[n, 2] x, float[n] z, bool flip, float[past, 2] cache, float idle) => (float[n, 2] y) {
    all = Concat<axis = 0>(cache, x)
    y = If(flip) <then_branch = a () => (float[n, 2] p) { p = Neg(all) },
                  else_branch = b () => (float[n, 2] q) { q = Add(all, z) }>
}""")
FEEDS = {"x": X, "z": X[0], "flip": np.array(True), "cache": X[:0], "idle": np.float32(0)}


def dense(dtype):
    weights = np.random.default_rng(0).normal(size=(256, 256)).astype(dtype)
    nodes = [make_node("Transpose", ["w"], ["t"]), make_node("MatMul", ["x", "t"], ["y"])]
    proto = make_model(nodes, {"x": weights[:1]}, ["y"], {"w": weights})
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    return proto, weights


def large_arrays(graph):
    return [
        x for x in executable_of(graph)._initial if x is not None and np.prod(x.shape) >= 256**2
    ]


@pytest.mark.parametrize("device", ["cpu", "gpu", "npu:float16"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_graphs_share_prepared_weights_and_outlive_each_other(device, dtype):
    (proto, weights), context = dense(dtype), ml.create_context(device_type=device)
    model = Model(proto)
    first, second = (model.build(context, {"n": n}) for n in (30, 40))
    assert source_of(first).constants[0].data is source_of(second).constants[0].data
    ((prepared,), (again,)) = map(large_arrays, (first, second))
    assert prepared is again
    first.destroy()
    x = np.eye(40, 256, dtype=dtype)
    np.testing.assert_allclose(context.compute(second, {"x": x})["y"], weights.T[:40], 1e-3, 1e-6)
    prepared, again = weakref.ref(prepared), second.destroy()
    gc.collect()
    assert prepared() is None


def test_each_kind_of_source_is_read_once(tmp_path):
    (proto, weights), context, path = dense("float32"), ml.create_context(), tmp_path / "m"
    onnx.save(proto, path)
    load(proto, context, {"n": 1}).save(tmp_path / "saved")
    models = [Model(source) for source in (path, str(path), path.read_bytes(), proto)]
    models.append(Model((tmp_path / "saved").read_bytes()))
    path.unlink()
    proto.Clear()
    for model, sizes in zip(models, [{"n": 1}] * 4 + [None], strict=True):
        y = context.compute(model.build(context, sizes), {"x": np.eye(1, 256, dtype="f")})["y"]
        assert (y == weights[:, 0]).all() and model.state == {}
    with pytest.raises(ValidationError, match="a path, bytes or an onnx"):
        Model(3)


def test_constants_are_baked_in_and_unused_inputs_accepted():
    model, context, sizes = Model(BRANCHING), ml.create_context(), {"n": 2, "past": 0}
    assert list(model.build(context, sizes).inputs) == ["x", "z", "flip"]
    graph = model.build(context, sizes, constants={"flip": True})
    assert list(graph.inputs) == ["x"] and (context.compute(graph, FEEDS)["y"] == -X).all()
    with pytest.raises(ValidationError, match="'flip' must keep the value"):
        context.compute(graph, FEEDS | {"flip": np.array(False)})
    with pytest.raises(ValidationError, match="no input 'flop'"):
        model.build(context, sizes, constants={"flop": True})


def test_commands_take_shapes_and_values_from_the_arrays(cli):
    onnx.save(BRANCHING, "m.onnx")
    np.savez("in.npz", **FEEDS)
    status, out, _ = cli("run", "m.onnx", "--input", "in.npz", "-o", "y.npy")
    assert status == 0 and "baked in the value given for flip" in out
    assert (np.load("y.npy") == -X).all()
    for command in (["compare"], ["check"], ["adapt", "-o", "a.onnx"]):
        assert cli(*command, "m.onnx", "--input", "in.npz", "--device", "cpu")[0] == 0
    np.savez("in.npz", **FEEDS | {"z": np.zeros(3, "f")})
    status, _, errors = cli("run", "m.onnx", "--input", "in.npz")
    assert status == 2 and "'n' is 2 at axis 0 of 'x', but 3 at axis 0 of 'z'" in errors
