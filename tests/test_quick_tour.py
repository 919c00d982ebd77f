"""A little of everything that differs between systems. CI runs it under wine and qemu too."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.backends import integers
from tests.conformance.test_subtests import TABLE, UTILS
from tests.helpers.graphs import run
from webnn_py import load, ml
from webnn_py.backends.llvm import settings

ROOT = Path(__file__).parents[1]
MODEL = """<ir_version: 10, opset_import: ["": 21]>
g (float[1, 4] x) => (float[1, 4] y) {
  square = Mul(x, x)  mean = ReduceMean(square)  root = Sqrt(mean)  y = Div(x, root)
}"""
needs_kernels = pytest.mark.skipif(not settings.host(), reason="needs llvmlite, and AVX2 or Arm")


@needs_kernels
@pytest.mark.parametrize("keyword", ["softmax", "matmul", "gelu", "conv2d float32"])
def test_generated_kernels_on_part_of_the_tables(cli, monkeypatch, keyword):
    monkeypatch.setenv("WEBNN_GENERATE", "always")
    status, out, _ = cli("test", ROOT / "wpt_cases", "-k", keyword)
    assert status == 0, out


@needs_kernels
def test_a_softmax_whose_constants_lie_before_their_symbol(monkeypatch):
    """LLVM's loader of Windows's own object format aborts on it, with AVX-512."""
    monkeypatch.setenv("WEBNN_GENERATE", "always")
    x, w = np.ones((24, 16), np.float32), np.ones((16, 1000), np.float32)
    y = run("cpu", lambda b, x: b.softmax(b.matmul(x, b.constant(w)), 1), x=x)
    np.testing.assert_allclose(y, 0.001, rtol=1e-6)


@needs_kernels
@pytest.mark.parametrize("seed", range(4))
def test_a_product_of_bytes_in_each_pairing(monkeypatch, seed):
    if not settings.chosen_vectors().dot:
        pytest.skip("needs Arm's dot product instructions")
    monkeypatch.setenv("WEBNN_GENERATE", "always")
    integers.check(seed, (13, 67, 45))


def test_a_script_in_a_checkout_and_one_beside_its_helper(cli):
    shutil.copytree(ROOT / "tests/fixtures", "my wpt/resources", copy_function=shutil.copyfile)
    files = {
        "webnn/resources/utils.js": UTILS.replace("value: 0", "value: 7"),
        "webnn/resources/required.json": '{"dropped": "odd"}',
        "webnn/tests/a.js": TABLE % "buildAndExecuteGraph",
    }
    for folder in ("my wpt", "alone"):
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)

    def rows(*arguments):
        assert cli("test", *arguments, "--json", "report")[0] == 0
        return {row["name"]: row for row in json.loads(Path("report").read_text())["results"]}

    assert rows("my wpt/webnn/tests", "--as-script")["[required] kept"]["status"] == "pass"
    assert rows("alone/webnn/tests")["kept"]["tolerance"] == 7


def test_a_script_of_wpt_s(cli, shared):
    status, out, _ = cli("test", shared / "cases/dequantizeLinear.https.any.js")
    assert status == 0 and "34 passed" in out


def test_compare_adapt_and_export(cli):
    onnx.save(onnx.parser.parse_model(MODEL), "my model.onnx")
    np.save("x.npy", x := np.float32([[100, 200, 300, 400]]))
    status, out, _ = cli("compare", "my model.onnx", "--input", "x.npy")
    assert status == 1 and "PASS cpu" in out and "FAIL npu:float16" in out
    flags = "--input", "x.npy", "--device", "npu:float16"
    assert cli("adapt", "my model.onnx", *flags, "-o", "fit.onnx")[0] == 0
    context = ml.create_context(device_type="npu:float16")
    y = context.compute(load("fit.onnx", context), {"x": x})["y"]
    np.testing.assert_allclose(y, x / np.sqrt(np.mean(x * x)), rtol=0.002)
    for _ in range(2):
        assert cli("export", "fit.onnx", "-o", "web/fit.mjs")[0] == 0
    assert sorted(path.name for path in Path("web").iterdir()) == ["fit.bin", "fit.mjs"]
