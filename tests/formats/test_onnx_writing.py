"""Graphs written as ONNX, checked by ONNX's own checker, and read back."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.helpers.graphs import build
from tests.judges.libraries import onnxruntime
from webnn_py import MLGraphBuilder, NotSupportedError, WebNNError, load, ml
from webnn_py.conformance.building import build_case
from webnn_py.conformance.checking import check_output
from webnn_py.conformance.running import built_in_tolerance
from webnn_py.conformance.suite import read_table
from webnn_py.formats.onnx import writer
from webnn_py.operators import OPERATORS

X = np.float32([[-1, 2], [3, -4]])


def round_trip(case, path):
    """What went wrong, if anything did."""
    context = ml.create_context()
    built = build_case(case, context)
    try:
        built.graph.export(path)
        onnx.checker.check_model(path, full_check=True)
        graph = load(path, context)
    except (WebNNError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    if (graph.inputs, graph.outputs) != (built.graph.inputs, built.graph.outputs):
        return "other inputs or outputs"
    outputs = context.compute(graph, built.inputs)
    tolerance = case.tolerance or built_in_tolerance(case, built.graph)
    verdicts = (check_output(k, outputs[k], y, tolerance) for k, y in case.expected.items())
    return "; ".join(verdict.problem for verdict in verdicts if verdict.problem)


def problems(paths, folder):
    cases = [case for path in paths for case in read_table(path).cases if not case.skip_reason]
    return cases, {c.name: why for c in cases if (why := round_trip(c, folder / "m.onnx"))}


def test_wpt_tables_go_out_and_come_back(shared, tmp_path):
    cases, found = problems((shared / "wpt/conformance").glob("*.json"), tmp_path)
    assert len(cases) == 1829
    assert list(found) == ["batchNormalization options.axis=0 + gelu"], found


def test_every_operator_and_type_goes_out_and_comes_back(cli, tmp_path):
    assert cli("generate", "--count", 2, "-o", "t.json")[0] == 0
    cases, found = problems([Path("t.json")], tmp_path)
    assert {call.operator for case in cases for call in case.calls} == set(OPERATORS)
    assert all(why.endswith("ONNX's Pow does not take uint64") for why in found.values()), found


def test_labels_become_names_and_an_output_may_be_named_as_an_input(tmp_path):
    context = ml.create_context()
    b = MLGraphBuilder(context)
    y = b.neg(b.relu(b.input("state", [2, 2], "float32"), label="twin"), label="twin")
    b.build({"state": b.abs(y, label="last"), "y": y, "again": y}).export(tmp_path / "m.onnx")
    names = [node.name for node in onnx.load(tmp_path / "m.onnx").graph.node]
    assert names[:3] == ["twin", "twin_1", "last"]
    outputs = context.compute(load(tmp_path / "m.onnx", context), {"state": X})
    assert {name: y[1, 0] for name, y in outputs.items()} == {"state": 3, "y": -3, "again": -3}


def test_weights_past_the_limit_go_to_a_second_file(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_INLINE_BYTES", 1000)
    w = np.arange(2048, dtype=np.float32).reshape(2, 1024)
    for device in ("onnxruntime", "cpu"):
        context, graph = build(device, lambda b, x: b.matmul(x, b.constant(w)), x=X)
        assert (context.compute(graph, {"x": X})["y"] == X @ w).all()
    graph.export(path := tmp_path / "m.onnx")
    assert path.stat().st_size < 1000 and (tmp_path / "m.onnx.data").stat().st_size == w.nbytes
    assert (onnxruntime.InferenceSession(path).run(None, {"x": X})[0] == X @ w).all()
    assert (context.compute(load(path, context), {"x": X})["y"] == X @ w).all()


def test_what_onnx_cannot_express_is_refused_by_name(tmp_path):
    def make(b, x):
        one, zero = b.constant(np.ones((1, 1), np.float32)), b.constant(np.zeros((1, 1), np.int8))
        return b.quantize_linear(x, one, zero, convention="tflite", label="steps")

    with pytest.raises(NotSupportedError, match=r"quantizeLinear \[steps\]: .*'tflite'"):
        build("cpu", make, extended=True, x=X)[1].export(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_the_command_never_overwrites_the_model(cli):
    build("cpu", lambda b, x: b.relu(x), x=X)[1].export("m.onnx")
    status, _, errors = cli("export", "m.onnx", "-o", "./m.onnx")
    assert status == 2 and "would overwrite" in errors
    assert cli("export", "m.onnx", "-o", "n.onnx")[0] == 0
