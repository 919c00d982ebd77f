"""Each set of inputs runs at its own sizes."""

from pathlib import Path

import numpy as np
import pytest

from tests.comparison.test_verdicts import HALF, blamed
from webnn_py import Model, compare

onnx = pytest.importorskip("onnx")

TEXT = """
<ir_version: 10, opset_import: ["" : 18]>
g (float[batch, seq, 2] x, bool[batch, seq] keep) => (float[batch, seq, 2] y) {
    [square] s = Mul(x, x)
    [sum] total = ReduceSum(s, axes)
    [root] r = Sqrt(total)
    [scale] y = Div(x, r)
}
""".replace("{\n", "<int64[1] axes = {2}> {\n", 1)


def feeds(*rows):
    return {"x": np.float32([rows]), "keep": np.array([[row[0] < 100 for row in rows]])}


SETS = [feeds([3, 4]), feeds([1, 2], [2, 1], [0, 9]), feeds([1, 1], [400, 3]), feeds([5, 12])]


def test_the_set_that_fails_is_examined_at_its_size_and_ranges_cover_all():
    sets = [*SETS, feeds([0.25, 0.5], [1, 1], [1, 1], [1, 1])]
    report = compare(Model(onnx.parser.parse_model(TEXT)), sets, ["cpu", HALF]).to_dict()
    found = report["devices"][HALF]
    assert (found["worst_set"], blamed(found)) == ("inputs[2]", [("square", "overflow")])
    assert found["nodes"][0]["shape"] == [1, 2, 2]
    assert report["devices"]["cpu"]["nodes"][0]["range"] == [0, 160_000]
    assert report["devices"]["cpu"]["verdict"] == "pass" and "at 4 sizes" in report["coverage"]


def test_a_folder_of_several_sizes_with_an_original_and_a_mask_that_the_model_ignores(cli):
    onnx.save(onnx.parser.parse_model(TEXT), "m.onnx")
    Path("sets").mkdir()
    for place, arrays in enumerate(SETS):
        np.savez(f"sets/{place}.npz", **arrays)
    flags = "compare", "m.onnx", "--input", "sets", "--device", HALF
    assert cli(*flags)[0] == 1
    assert cli(*flags, "--mask", "keep")[0] == 0
    assert cli(*flags, "--mask", "keep", "--against", "m.onnx")[0] == 0
    status, _, err = cli(*flags, "--dim", "seq=1")
    assert status == 2 and "1.npz" in err and "'seq' is 1" in err
