"""Kernel case manifests in `webnn-py test`."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest

from tests.helpers.tables import outcomes
from webnn_py import ml
from webnn_py.conformance.manifests.model import CaseModel
from webnn_py.conformance.suite import find_tables, read_table
from webnn_py.errors import DataError

pytest.importorskip("onnx")


def tensor(shape, dtype="float32", data=None, **extra):
    data = {"kind": "values", "values": data} if isinstance(data, list) else data
    return {"dtype": dtype, "shape": shape, **({"data": data} if data else {}), **extra}


def write(path, inputs, outputs, fixtures=None, **extra):
    case = {"name": "case", "inputs": inputs, "outputs": outputs, **extra}
    path.write_text(json.dumps({"fixtureArrays": fixtures or {}, "cases": [case]}))
    return path


@pytest.mark.filterwarnings("ignore:no CUDA")
@pytest.mark.parametrize("device", ["cpu", "gpu", "npu"])
def test_the_published_trilu_cases(shared, device):
    assert [o.status for o in outcomes(shared / "cases/trilu.json", device)] == ["pass"] * 63


X = tensor([2, 3], data=[1, 2, 3, 6, 5, 4])
OPERATORS = {
    "Sub": ({"b": tensor([], data=[1]), "a": X}, tensor([2, 3], data=[0, 1, 2, 5, 4, 3]), {}),
    "reduce_sum": ({"x": X}, tensor([2], data=[6, 15]), {"axes": [1.0], "keepdims": False}),
    "ArgMax": ({"x": X}, tensor([2, 1], "uint32", [2, 0]), {"axis": 1.0}),
    "Clip": ({"x": X, "max": tensor([], data=[2])}, tensor([2, 3], data=[1] + [2] * 5), {}),
    "Reshape": ({"data": X, "shape": tensor([1], "int32", [-1])}, tensor([6]), {}),
    "Greater": ({"a": X, "b": tensor([3])}, tensor([2, 3], "bool"), {}),
    "Concat": ({"p": X, "q": tensor([1, 3])}, tensor([3, 3]), {"axis": 0}),
    "LeakyRelu": ({"x": tensor([1], data=[-2])}, tensor([1], data=[-6]), {"alpha": 3}),
    "ai.onnx.Softmax": ({"x": X}, tensor([2, 3], relTolerance=0.01), {}),
    "Conv": (
        {"x": tensor([1, 2, 4, 4]), "w": tensor([3, 2, 3, 3]), "bias": tensor([3])},
        tensor([1, 3, 4, 4], tolerance=0.02),
        {"pads": [1, 1, 1, 1]},
    ),
    "com.microsoft.QuickGelu": ({"x": tensor([1], data=[0])}, tensor([1], data=[0]), {}),
}


@pytest.mark.parametrize("device", ["cpu", "npu"])
@pytest.mark.parametrize("name", OPERATORS)
def test_other_operators(tmp_path, name, device):
    inputs, output, attrs = OPERATORS[name]
    path = write(tmp_path / f"{name}.json", inputs, {"y": output}, attrs=attrs)
    assert [(o.status, o.message) for o in outcomes(path, device)] == [("pass", "")]


@pytest.mark.parametrize(
    ("dtype", "data", "expected"),
    [
        ("int64", ["9007199254740993", 0, -1], [2**53 + 1, 0, -1]),
        ("float32", {"kind": "values", "values": {"$ref": "#/fixtureArrays/a~1b"}}, [7, 8, 9]),
        ("bool", {"kind": "constant", "value": 1}, [True] * 3),
        ("int16", {"kind": "cycle", "values": [4, 5]}, [4, 5, 4]),
        ("int8", {"kind": "linspace", "start": -3, "end": 0}, [-3, -1, 0]),
        ("uint8", {"kind": "linspace", "start": -300, "end": 400}, [0, 50, 255]),
        (
            "float16",
            {"kind": "negativeInfinity", "nanStart": 2, "nanCount": 1},
            [-math.inf] * 2 + [math.nan],
        ),
        (
            "float32",
            {
                "kind": "fillFloat32",
                "sinStep": math.pi / 2,
                "cosStep": math.pi,
                "scale": 2,
                "offset": 1,
            },
            [3, 1, 3],
        ),
    ],
)
def test_data_kinds(tmp_path, dtype, data, expected):
    inputs, outputs = {"x": tensor([3], dtype, data)}, {"y": tensor([3], dtype)}
    path = write(tmp_path / "identity.json", inputs, outputs, {"a/b": [7, 8, 9]})
    array = read_table(path).cases[0].inputs["x"].make()
    np.testing.assert_array_equal(array, np.array(expected, dtype), strict=True)
    assert outcomes(path)[0].status == "pass"


def test_a_fill_runs_on_through_a_large_tensor(tmp_path):
    x = tensor([600_000], data={"kind": "linspace", "start": 0, "end": 599_999})
    path = write(tmp_path / "identity.json", {"x": x}, {"y": tensor([600_000])})
    array = read_table(path).cases[0].inputs["x"].make()
    np.testing.assert_array_equal(array, np.arange(600_000))


def test_k_is_baked_in_and_the_data_is_fed(tmp_path):
    inputs = {"k": tensor([], "int32", [1]), "input": X}
    (case,) = read_table(write(tmp_path / "trilu.json", inputs, {"y": tensor([2, 3])})).cases
    context = ml.create_context(extended=True)
    graph, feeds = CaseModel(case).build(context)
    assert list(feeds) == ["input"]
    result = context.compute(graph, {"input": np.ones((2, 3), np.float32)})["y"]
    assert result.tolist() == [[0, 1, 1], [0, 0, 1]]


@pytest.mark.parametrize(
    ("dtype", "expected", "on_case", "on_output", "status"),
    [
        ("float32", 8, {}, {}, "fail"),
        ("float32", 8, {"tolerance": 2}, {}, "pass"),
        ("float32", 8, {"tolerance": 2}, {"tolerance": 1}, "fail"),
        ("float32", 8, {"tolerance": 1}, {"relTolerance": 0.125}, "pass"),
        ("float32", 8, {"relTolerance": 0.24}, {}, "fail"),
        ("float32", "Infinity", {"relTolerance": 1}, {}, "fail"),
        ("float32", "NaN", {"relTolerance": 1}, {}, "fail"),
        ("int32", 8, {"tolerance": 5}, {}, "fail"),
    ],
)
def test_tolerances(tmp_path, dtype, expected, on_case, on_output, status):
    x, y = tensor([1], dtype, [10]), tensor([1], dtype, [expected], **on_output)
    path = write(tmp_path / "abs.json", {"x": x}, {"y": y}, **on_case)
    assert outcomes(path)[0].status == status


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, 2], r"\.values: has 2 values, but uint8 \[3\] needs 3"),
        ([1, 2, None], r"\.values\[2\]: must be a number"),
        ([1, 2, 256], r"\.values: holds a value outside"),
        ({"kind": "values", "values": {"$ref": "#/fixtureArrays/x"}}, r"\.values\.\$ref: .* none"),
        ({"kind": "cycle", "values": []}, r"\.values: has 0 values"),
        ({"kind": "linspace", "start": 0}, ": 'end' is a required"),
        ({"kind": "noise"}, r"\.kind: 'noise' is not one of"),
    ],
)
def test_bad_data_names_its_place(tmp_path, data, message):
    path = write(tmp_path / "abs.json", {"x": tensor([3], "uint8", data)}, {"y": X})
    with pytest.raises(DataError, match=rf"abs\.json: cases\[0\]\.inputs\.x\.data{message}"):
        read_table(path)


@pytest.mark.parametrize(
    ("name", "output", "attrs", "message"),
    [
        ("abs", tensor([3, 2]), {}, "declared float32 [3, 2], but onnx gives [2, 3]"),
        ("abs", tensor([2, 3], "int64"), {}, "is float32 [2, 3], expected int64"),
        ("trilu", X, {"uper": 1}, "attrs.uper"),
        ("trilu", X, {"upper": "yes"}, "attrs.upper"),
        ("QuickGelu", tensor([2, 3]), {}, "store the data of 'y'"),
    ],
)
def test_bad_cases(tmp_path, name, output, attrs, message):
    (outcome,) = outcomes(write(tmp_path / f"{name}.json", {"x": X}, {"y": output}, attrs=attrs))
    assert outcome.status != "pass"
    assert message in outcome.message


def test_where_the_operator_comes_from(tmp_path):
    inputs = {"second": tensor([1], data=[1]), "first": tensor([1], data=[3])}
    path = write(tmp_path / "test.json", inputs, {"y": tensor([1], data=[2])})
    with pytest.raises(DataError, match="--operator"):
        read_table(path)
    with pytest.raises(DataError, match="did you mean 'Trilu'"):
        read_table(path, "trillu")
    order = [{"name": "first"}, {"name": "second"}]
    description = {"domain": "ai.onnx", "name": "Sub", "sinceVersion": 14, "inputs": order}
    (tmp_path / "manifest.json").write_text(json.dumps(description))
    assert find_tables([tmp_path]) == [path]
    assert outcomes(path)[0].status == "pass"
    command = [sys.executable, "-m", "webnn_py", "test", tmp_path, "--operator", "Add"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 1
    assert "actual 4.0" in run.stdout
