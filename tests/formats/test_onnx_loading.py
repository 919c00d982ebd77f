"""Loading ONNX files, good and bad, and the commands that take models."""

import json

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from onnx.parser import parse_model

from tests.helpers.onnx_models import check_node, make_model, run_peer
from tests.helpers.systems import symlink
from webnn_py import DataError, NotSupportedError, ValidationError, load, ml
from webnn_py.cli import main
from webnn_py.onnx_backend import run_model

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
HEADER = '<ir_version: 10, opset_import: ["": 21, "own": 1]>'


@pytest.fixture
def saved(tmp_path):
    def save(model, **options):
        path = tmp_path / "a modèl.onnx"
        onnx.save(parse_model(HEADER + model) if isinstance(model, str) else model, path, **options)
        return path

    return save


def compute(path, device="cpu", dimensions=None, **inputs):
    context = ml.create_context(device_type=device)
    return context.compute(load(path, context, dimensions), inputs)["y"]


FLATTEN = """g (float[batch, 3, 4] x) => (float[batch, 12] y) {
    s = Shape<end = 1>(x)
    rest = Constant<value_ints = [-1]>()
    shape = Concat<axis = 0>(s, rest)
    [flatten] y = Reshape(x, shape) }"""


def test_free_dimensions_are_fixed_and_shapes_fold(saved):
    graph = load(saved(FLATTEN), ml.create_context(), {"batch": 2})
    assert graph.outputs["y"].shape == (2, 12)
    assert [(node.operator, node.label) for node in graph.placement] == [("reshape", "flatten")]
    with pytest.raises(ValidationError, match=r"no free dimension 'Batch'.*--dim batch=N"):
        load(saved(FLATTEN), ml.create_context(), {"Batch": 2})


def test_nodes_out_of_order_are_sorted_and_a_cycle_is_refused(saved):
    model = "g (float[2] x) => (float[2] y) { y = Sub(a, b)  b = Add(a, a)  a = Neg(%s) }"
    assert compute(saved(model % "x"), x=np.float32([1, 2])).tolist() == [1, 2]
    with pytest.raises(DataError, match="read before"):
        compute(saved(model % "b"), x=np.float32([1, 2]))


def test_run_profiles_each_node(saved, capsys):
    with pytest.raises(SystemExit) as exit:
        main(["run", str(saved(FLATTEN)), "--dim", "batch=2", "--profile"])
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert not exit.value.code
    assert ["flatten", "reshape", "100%"] in [row[:2] + row[-1:] for row in rows]


def test_all_that_is_unsupported_is_listed_at_once(saved):
    model = """g (float[2] x, int64[1] i) => (float[2] y) {
        [first] a = RandomUniformLike(x)
        [second] b = ScatterElements<reduction = "add">(a, i, a)
        [third] c = Relu<strange = 1>(b)
        [fourth] d = own.Mystery(c)
        [fifth] y = Unique(d) }"""
    with pytest.raises(NotSupportedError) as refusal:
        load(saved(model), ml.create_context())
    _, *lines, way_out = str(refusal.value).splitlines()
    assert "--via onnxruntime-web" in way_out
    wanted = ["Random.first", "reduction.second", "strange.third", "Mystery.fourth", "Unique.fifth"]
    for line, words in zip(lines, wanted, strict=True):
        assert all(word in line for word in words.split("."))


def test_functions_and_constant_branches_are_inlined(saved):
    model = """g (float[2] x) => (float[2] y) {
        a = own.Leak<slope = 0.5>(x)
        flag = Constant<value = bool {1}>()
        y = If(flag) <then_branch = t () => (float[2] b) { b = own.Leak(a) },
                      else_branch = e () => (float[2] c) { c = Asin(a) }> }
        <domain: "own", opset_import: ["": 21]>
        Leak <slope: float = 0.25> (p) => (q) { q = LeakyRelu<alpha: float = @slope>(p) }"""
    assert compute(saved(model), x=np.float32([-8, 1])).tolist() == [-1, 1]


def test_a_function_that_calls_itself_is_refused(saved):
    model = """g (float[2] x) => (float[2] y) { y = own.F(x) }
        <domain: "own", opset_import: ["own": 1]> F (p) => (q) { q = own.F(p) }"""
    with pytest.raises(DataError, match="nest"):
        load(saved(model), ml.create_context())


def test_int64_narrows_where_a_profile_lacks_it(saved, tmp_path):
    row = {"dataTypes": ["float32", "int32"]}
    profile = tmp_path / "p.json"
    profile.write_text(
        json.dumps({"limits": {"*": {"*": row}, "input": row}, "unsupported": "refuse"})
    )
    model = "g (int64[1] x) => (int64[1] y) <int64[1] c = {%d}> { y = Add(x, c) }"
    y = compute(saved(model % 5), f"npu:{profile}", x=np.int32([2]))
    assert (y.dtype, y.tolist()) == (np.int32, [7])
    with pytest.raises(NotSupportedError, match=f"int32.*{2**40}"):
        compute(saved(model % 2**40), f"npu:{profile}", x=np.int32([2]))


def adding_model():
    return make_model([make_node("Add", ["x", "w"], ["y"])], {"x": X}, ["y"], {"w": X})


def test_external_data_stays_inside_the_models_folder(saved, tmp_path):
    path = saved(adding_model(), save_as_external_data=True, location="w.bin", size_threshold=0)
    np.testing.assert_array_equal(compute(path, x=X), X + X)
    inner = tmp_path / "inner"
    inner.mkdir()
    symlink(tmp_path / "w.bin", inner / "link.bin")
    model = onnx.load(path, load_external_data=False)
    for location in ("../w.bin", str(tmp_path / "w.bin"), "link.bin"):
        model.graph.initializer[0].external_data[0].value = location
        (inner / "m.onnx").write_bytes(model.SerializeToString())
        with pytest.raises(DataError, match="outside the model's folder"):
            compute(inner / "m.onnx", x=X)
    (tmp_path / "w.bin").write_bytes(b"short")
    with pytest.raises(DataError, match="truncated"):
        compute(path, x=X)


def test_every_truncation_is_a_clear_error(saved):
    path = saved(adding_model())
    whole = path.read_bytes()
    for length in range(len(whole) - 30):
        path.write_bytes(whole[:length])
        with pytest.raises(DataError, match="truncated"):
            compute(path, x=X)
    path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    with pytest.raises(DataError, match="Git LFS"):
        compute(path, x=X)


@pytest.mark.parametrize("start", [-9, -2, 0, 3, 9])
@pytest.mark.parametrize("end", [-(2**63), -2, 2])
@pytest.mark.parametrize("step", [-3, -1, 2])
def test_slices(start, end, step):
    bounds = [np.int64([value]) for value in (start, end, -1, step)]
    nodes = [
        make_node("Slice", ["x", *"abcd"], ["s"]),
        make_node("Concat", ["s", "x"], ["y"], axis=2),
    ]

    model = make_model(nodes, {"x": X}, ["y"], dict(zip("abcd", bounds, strict=True)))
    np.testing.assert_array_equal(run_model(model, [X])[0], run_peer(model, {"x": X})[0])


def test_forms_that_onnxs_own_cases_leave_out():
    corner = np.int64([[[1, 0]], [[-1, 2]]])
    check_node("GatherElements", X, corner, axis=1)
    check_node("ScatterElements", X, corner, -X[:, :1, :2], axis=1)
    check_node("Pad", X, np.int64([0, -1, 2, 0, 1, -1]), np.float32(7), constant=[1])
    check_node("Pad", X, np.int64([0, 2, 1, 0, 1, 3]), constant=[1], mode="wrap")
    check_node("Softmax", X, opset=11)
    check_node("Clip", X, np.float32(9), np.float32(3), constant=[1, 2])
    check_node("Trilu", X, np.int64(2**40), constant=[1], upper=0)
    check_node("com.microsoft.FastGelu", X / 4 - 3, X[0, 0])
    check_node("com.microsoft.QuickGelu", X / 4 - 3)


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def test_run_and_compare_take_arrays_from_files(saved, tmp_path, capsys):
    model, out = saved(FLATTEN), tmp_path / "out.npz"
    np.save(tmp_path / "x.npy", X)
    np.savez(tmp_path / "all.npz", x=X)
    for flag in (f"x={tmp_path}/x.npy", tmp_path / "x.npy", tmp_path / "all.npz"):
        assert command("run", model, "--dim", "batch=2", "--input", flag, "-o", out) == 0
        np.testing.assert_array_equal(np.load(out)["y"], X.reshape(2, 12))
    assert command("run", model, "--dim", "batch=3", "--input", tmp_path / "x.npy") == 2
    assert "'batch' is 3 as it was fixed, but 2 at axis 0 of 'x'" in capsys.readouterr().err
    np.save(tmp_path / "code.npy", np.array([print], object))
    assert command("run", model, "--dim", "batch=2", "--input", tmp_path / "code.npy") == 2
    assert command("compare", model, "--dim", "batch=2", "--json", tmp_path / "r.json") == 0
    assert json.loads((tmp_path / "r.json").read_bytes())["random_inputs"] == ["x"]


def test_check_lists_refused_nodes_and_counts_the_rest(saved, shared, capsys):
    model = """g (int8[2] x) => (float[2] y) {
        [one] a = Abs(x)
        [two] b = Abs(a)
        [fine] y = Cast<to = 1>(b) }"""
    limits = shared / "limits/chromium-147-cpu.json"
    assert command("check", saved(model), "--limits", limits) == 1
    printed = capsys.readouterr().out
    assert "not int8 (2)\n  one, two\n" in printed and "fine" not in printed
    assert "1 nodes accepted, 2 refused" in printed
    assert command("check", saved(FLATTEN), "--limits", limits, "--dim", "batch=1") == 0
