"""Small tables for the tests of the harness and the command line."""

import json

from webnn_py import ml
from webnn_py.conformance.suite import run_file


def tensor(data, shape=None, data_type="float32", **extra):
    shape = [len(data)] if shape is None else shape
    return {"data": data, "descriptor": {"shape": shape, "dataType": data_type}, **extra}


def case(x, y, operator="identity", *arguments, name="case", tolerance=("ULP", 0), **inputs):
    """A case of one operator, from the input `x` to the output `y`."""
    call = {"name": operator, "arguments": [{"input": "x"}, *arguments], "outputs": "y"}
    graph = {"inputs": {"x": x, **inputs}, "operators": [call], "expectedOutputs": {"y": y}}
    entry = {"name": name, "graph": graph}
    if tolerance:
        entry["tolerance"] = {"metricType": tolerance[0], "value": tolerance[1]}
    return entry


def write_table(path, *cases):
    path.write_text(json.dumps({"tests": cases}), encoding="utf-8")
    return path


def outcomes(path, device="cpu"):
    contexts = {device: ml.create_context(device_type=device)}
    return [result.outcome for result in run_file(path, contexts)]
