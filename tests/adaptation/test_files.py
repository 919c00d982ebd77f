"""The file that `adapt` writes takes the original's place, and is itself what was proved."""

import json
import os
import stat
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.helpers.onnx_models import free_model, run_peer
from tests.helpers.systems import skip_without_the_js_command, symlink
from webnn_py import DataError, Model, NotSupportedError, adapt, load, ml
from webnn_py.adaptation import editions

RANDOM = np.random.default_rng(0)
TABLE = RANDOM.normal(size=(20, 32)).astype(np.float32)
ROWS = RANDOM.normal(size=(4, 2, 3)).astype(np.float32)
# The squares overflow float16.
NORM = free_model(
    """(float[n, 20] x) => (float[n, 32] y) {
        h = MatMul(x, w)
        square = Mul(h, h)
        mean = ReduceMean(square, last)
        root = Sqrt(mean)
        y = Div(h, root)
    }""",
    w=TABLE * 500,
    last=np.int64([-1]),
)
FLAGS = "--input", "sets", "--device", "npu:float16"


def with_metadata(model):
    model.opset_import[0].version, model.doc_string = 17, "mine"
    onnx.helper.set_model_props(model, {"labels": "cat,dog"})
    return model


FITTING = {
    "free dimensions and metadata": (
        with_metadata(free_model("(float[batch, 2, 3] x) => (float[batch, 2, 3] y) {y = Relu(x)}")),
        {"x": ROWS},
    ),
    "int64 ids": (
        free_model("(int64[n] ids) => (float[n, 32] y) {y = Gather(w, ids)}", w=TABLE),
        {"ids": np.int64([3, 19, 0])},
    ),
    "an unused input and an empty cache": (
        free_model(
            """(int64[n] token_type_ids, float[past, 2, 3] cache, float[n, 2, 3] x)
            => (float[all, 2, 3] y) {y = Concat<axis = 0>(cache, x)}"""
        ),
        {"token_type_ids": np.zeros(4, np.int64), "cache": ROWS[:0], "x": ROWS},
    ),
    "bool at the edges": (
        free_model("(bool[n] keep) => (bool[n] hidden) {hidden = Not(keep)}"),
        {"keep": np.array([True, False])},
    ),
    "a branch on an input": (
        free_model(
            """(bool[1] use_cache_branch, float[n, 2, 3] x) => (float[all, 2, 3] y) {
                y = If(use_cache_branch) <
                    then_branch = a () => (float[n, 2, 3] p) {p = Relu(x)},
                    else_branch = b () => (float[m, 2, 3] q) {q = Concat<axis = 0>(x, x)}
                >
            }"""
        ),
        {"use_cache_branch": np.array([True]), "x": ROWS},
    ),
}


def rows(count):
    return {"x": RANDOM.normal(size=(count, 20)).astype(np.float32)}


def error_of(actual, inputs):
    (expected,) = run_peer(NORM, inputs)
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def write_limits_without_an_int64_clamp():
    limits = ml.create_context().op_support_limits()
    for row in limits["clamp"].values():
        row["dataTypes"] = ["float32", "int32"]
    Path("limits.json").write_text(json.dumps(limits))


@pytest.fixture
def norm(cli):
    """Runs `adapt` on the model that overflows, with sets of three sizes."""
    onnx.save(NORM, "norm.onnx")
    os.mkdir("sets")
    for place, count in enumerate((5, 2, 9, 5)):
        np.savez(f"sets/{place}.npz", **rows(count))
    return lambda *flags: cli("adapt", "norm.onnx", *FLAGS, *flags)


@pytest.mark.parametrize("name", FITTING)
def test_a_model_that_fits_comes_out_as_it_went_in(cli, name):
    model, inputs = FITTING[name]
    onnx.save(model, "model.onnx")
    np.savez("set.npz", **inputs)
    write_limits_without_an_int64_clamp()
    flags = "--input", "set.npz", "--limits", "limits.json"
    status, out, _ = cli("adapt", "model.onnx", *flags, "-o", "out.onnx")
    assert status == 0 and "unchanged:" in out and "baked" not in out
    assert ("use_cache_branch stays an input" in out) == ("use_cache_branch" in inputs)
    assert onnx.load("out.onnx") == model
    assert cli("check", "out.onnx", *flags)[0] == 0


def test_a_dimension_stays_free_and_the_application_is_told_to_fix_it(norm, cli):
    status, out, _ = norm("-o", "out.onnx")
    assert status == 0 and "n stays free, and was proved at n=2,5,9" in out
    assert 'freeDimensionOverrides: {"n": 5}' in out
    adapted, inputs = onnx.load("out.onnx"), rows(40)
    assert adapted.graph.input == NORM.graph.input
    assert error_of(run_peer(adapted, inputs)[0], inputs) < 1e-5
    status, out, _ = cli("adapt", "out.onnx", *FLAGS, "-o", "again.onnx")
    assert status == 0 and "unchanged:" in out and onnx.load("again.onnx") == adapted


def test_without_sizes_it_says_how_they_stay_free(cli):
    onnx.save(NORM, "free.onnx")
    status, _, error = cli("adapt", "free.onnx", "--device", "npu", "-o", "out.onnx")
    assert status == 2 and "To keep them free" in error and "--dim n=N" in error


@pytest.mark.parametrize("suffix", [".onnx", ".safetensors", ".mjs"])
def test_the_report_names_a_condition_that_was_baked_in(tmp_path, suffix):
    model = free_model("""(float[n] x, bool[1] flag) => (float[n] y) { y = If(flag) <
        then_branch = a () => (u) {u = Neg(x)}, else_branch = b () => (v) {v = Abs(x)}> }""")
    result = adapt(Model(model), ml.create_context(), {"x": TABLE[0], "flag": np.array([True])})
    with warnings.catch_warnings(action="ignore"):  # A machine may not run modules.
        (note,) = result.export(tmp_path / f"out{suffix}")["notes"]
    assert "flag" in note


def test_a_scale_before_the_cast_of_an_input_is_not_adapted_again(tmp_path):
    model = free_model("(float[n] x) => (float[n] y) {square = Mul(x, x) y = Sqrt(square)}")
    context, inputs = ml.create_context(device_type="npu"), {"x": TABLE[0] * 300}
    assert adapt(Model(model), context, inputs, True).export(path := tmp_path / "a.onnx")["changes"]
    assert adapt(Model(path), context, inputs, True).to_dict()["changes"] == []


def test_a_harmless_overflow_before_a_sigmoid_is_not_adapted_again(tmp_path):
    body = "square = Mul(x, x) gate = Sigmoid(square) gated = Mul(square, gate) y = Sqrt(gated)"
    model = free_model(f"(float[n] x) => (float[n] y) {{{body}}}")
    context, inputs = ml.create_context(device_type="npu:float16"), {"x": TABLE[0] * 300}
    assert adapt(Model(model), context, inputs).export(path := tmp_path / "a.onnx")["changes"]
    assert adapt(Model(path), context, inputs).to_dict()["changes"] == []


@pytest.mark.parametrize("order", [[1, 0, 2], [1, 2, 0], [1, 2, 0, 3]])
def test_onnx_runtime_loads_a_product_after_a_transpose_with_its_defaults(order, tmp_path):
    ends = f"(float[{'20, ' * (len(order) - 1)} 20] x) => (float[{'?, ' * (len(order) - 1)} 32] y)"
    model = free_model(f"{ends} {{t = Transpose<perm={order}>(x) y = MatMul(t, w)}}", w=TABLE)
    x = np.random.default_rng(1).normal(size=[20] * len(order)).astype(np.float32)
    context, path = ml.create_context(device_type="npu"), tmp_path / "a.onnx"
    adapt(Model(model), context, {"x": x}, True).export(path)
    loading = f"import onnxruntime; onnxruntime.InferenceSession({str(path)!r})"
    subprocess.run([sys.executable, "-c", loading], check=True)
    (y,) = run_peer(onnx.load(path), {"x": x})
    np.testing.assert_allclose(y, x.transpose(order) @ TABLE, atol=0.05)
    assert adapt(Model(path), context, {"x": x}, True).to_dict()["changes"] == []


def test_a_dimension_that_is_named_is_fixed(norm, cli):
    flags = "--input", "sets/0.npz", "--device", "npu:float16", "--dim", "n=5"
    status, out, _ = cli("adapt", "norm.onnx", *flags, "-o", "out.onnx")
    assert status == 0 and "fixed at n=5" in out and "freeDimensionOverrides" not in out
    assert onnx.load("out.onnx").graph.input[0].type.tensor_type.shape.dim[0].dim_value == 5


def test_a_dimension_without_a_name_cannot_be_overridden(cli):
    onnx.save(free_model("(float[?, 3] x) => (float[?, 3] y) {y = Relu(x)}"), "model.onnx")
    np.save("x.npy", ROWS[0])
    _, out, _ = cli("adapt", "model.onnx", "--input", "x.npy", "--device", "cpu", "-o", "out.onnx")
    assert "x[0]=2" in out.partition("adapt with --dim")[2] and "Overrides" not in out


def test_external_data_is_named(norm):
    model = onnx.load("norm.onnx")
    onnx.save(model, "norm.onnx", save_as_external_data=True, location="norm.bin")
    status, out, _ = norm("-o", "new/out.onnx")
    assert status == 0 and 'externalData: [{path: "out.onnx.data"' in out
    assert sorted(os.listdir("new")) == ["out.onnx", "out.onnx.data"]
    inputs = rows(3)
    assert error_of(run_peer(onnx.load("new/out.onnx"), inputs)[0], inputs) < 1e-5


def test_a_type_that_changed_at_an_edge_is_named(cli):
    model, inputs = FITTING["int64 ids"]
    onnx.save(model, "model.onnx")
    np.savez("set.npz", **inputs)
    limits = ml.create_context().op_support_limits()
    limits["input"]["dataTypes"] = ["float32", "int32"]
    Path("limits.json").write_text(json.dumps(limits))
    flags = "--input", "set.npz", "--limits", "limits.json"
    status, out, _ = cli("adapt", "model.onnx", *flags, "-o", "out.onnx")
    assert status == 0 and "feed ids as int32" in out
    np.testing.assert_array_equal(
        run_peer(onnx.load("out.onnx"), {"ids": np.int32([7])})[0], TABLE[7:8]
    )


@pytest.mark.parametrize("name", ["out.safetensors", "out.mjs"])
def test_other_formats_have_the_size_of_the_first_set(norm, name):
    status, out, _ = norm("-o", name)
    assert status == 0 and "fixed at n=5, as in the first set" in out
    assert "it rests on 2 sets" in out and "hold on 2 of your sets that this file does not" in out


def test_one_module_serves_the_listed_sizes(norm, cli):
    skip_without_the_js_command()
    status, out, _ = norm("--dim", "n=2,5,9,12", "-o", "out.mjs")
    assert status == 0 and "serves n=2,5,9,12" in out and "no set has n=12" in out
    Path("main.mjs").write_text(
        'import {build} from "./out.mjs";\n'
        "await build(await navigator.ml.createContext(), undefined, {n: 12});"
    )
    assert cli("js", "main.mjs", "--save", "built.safetensors")[0] == 0
    context, inputs = ml.create_context(device_type="npu:float16"), rows(12)
    assert error_of(context.compute(load("built.safetensors", context), inputs)["y"], inputs) < 0.01


@pytest.mark.parametrize(
    ("sizes", "name", "words"),
    [
        ("2,5", "out.mjs", "2.npz: the dimension 'n' is 9, but --dim lists only 2,5"),
        ("2,5,9", "out.onnx", "only a JavaScript module"),
        ("2,5,9", "out.safetensors", "only a JavaScript module"),
    ],
)
def test_lists_that_cannot_be_served(norm, sizes, name, words):
    before = contents()
    status, _, errors = norm("--dim", f"n={sizes}", "-o", name)
    assert (status, contents()) == (2, before) and words in errors


@pytest.mark.parametrize("name", ["out.onnx", "out.safetensors", "out.mjs"])
def test_a_file_that_fails_its_proof_replaces_nothing(norm, monkeypatch, name):
    if name.endswith(".mjs"):
        skip_without_the_js_command()
    assert norm("-o", name)[0] == 0
    before, edition_for = contents(), editions.edition_for

    def without_the_changes(path, origin, sets, plan):
        return edition_for(path, origin, sets, type(plan)())

    monkeypatch.setattr("webnn_py.adaptation.delivery.edition_for", without_the_changes)
    for path in (name, f"new/{name}"):
        status, out, _ = norm("-o", path)
        assert (status, contents()) == (1, before)
        assert f"written as {name} it has an error of 1" in out and "mul [square]" in out


def test_a_file_that_the_target_refuses_is_not_written(cli, monkeypatch):
    onnx.save(free_model("(int64[2] x) => (int64[2] y) {y = Abs(x)}"), "model.onnx")
    clipped = free_model("(int64[2] x) => (int64[2] y) {y = Clip(x, low)}", low=np.int64(0))
    write_limits_without_an_int64_clamp()
    context = ml.create_context(device_type="npu:limits.json")
    result = adapt(load("model.onnx", ml.create_context()), context)
    monkeypatch.setattr(editions, "export_graph", lambda _, path: onnx.save(clipped, path))
    with pytest.raises(NotSupportedError, match=r"is refused by .*\n  clamp: .*int64"):
        result.export("out.onnx")
    assert not Path("out.onnx").exists()


@pytest.mark.parametrize("suffix", [".onnx", ".safetensors", ".js"])
def test_in_python_the_report_has_the_file_s_own_figures(tmp_path, suffix):
    context, sets = ml.create_context(device_type="npu:float16"), [rows(3), rows(8)]
    result = adapt(Model(NORM), context, sets)
    report = result.export(path := tmp_path / f"out{suffix}")
    assert report["files"][0] == str(path)
    assert report["free_dimensions"] == ["n"] * (suffix == ".onnx")
    assert report["sizes"] == [{"n": 3}, {"n": 8}][: 1 + (suffix == ".onnx")]
    if suffix == ".safetensors":
        actual = context.compute(load(path, context), sets[0])["y"]
        assert report["error"] == pytest.approx(error_of(actual, sets[0]), rel=0.01)
    with pytest.raises(DataError, match="must end in"):
        result.export(tmp_path / "out.txt")


def test_a_module_that_cannot_be_run_here_comes_with_a_warning(norm, monkeypatch):
    monkeypatch.setattr(editions, "runs_modules", lambda: False)
    status, out, errors = norm("-o", "out.mjs")
    assert status == 0 and "out.mjs was not read back" in out + errors


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_an_older_file_keeps_its_mode_and_its_links(norm):
    Path("old.onnx").touch(0o600)
    symlink("old.onnx", "link.onnx")
    for name in ("link.onnx", "old.onnx"):
        assert norm("-o", name)[0] == 0
        assert stat.S_IMODE(os.stat("old.onnx").st_mode) == 0o600
        assert Path("link.onnx").is_symlink() and onnx.load("old.onnx").graph.node


def test_the_suggested_command_writes_onnx_for_onnx(norm, cli):
    assert "-o norm-adapted.onnx" in cli("compare", "norm.onnx", *FLAGS)[1]
