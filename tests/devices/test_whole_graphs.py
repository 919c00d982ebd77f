"""A device needs only `compile` and a line in the table, and graphs exist without any device."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.graphs import build
from webnn_py import compare
from webnn_py.devices.local import LocalDevice
from webnn_py.operators.activations import Relu, Sigmoid, Tanh
from webnn_py.operators.elementwise import Add, Sub

X = np.float32([[-2, 0.5, 1, 3]])
Y = np.maximum(np.tanh(X + 1) * 2, 0)


def network(b, x):
    shifted = b.add(x, b.constant(1, data_type="float32"), label="shift")
    return b.relu(b.linear(b.tanh(shifted, label="squash"), alpha=2), label="last")


def replacing(old, new, when=lambda graph: True):
    def fault(graph):
        nodes = [replace(n, op=new) if isinstance(n.op, old) else n for n in graph.nodes]
        return replace(graph, nodes=tuple(nodes)) if when(graph) else graph

    return fault


def test_compute_and_dispatch(whole):
    context, graph = build("whole", network, x=X)
    np.testing.assert_allclose(context.compute(graph, {"x": X})["y"], Y, rtol=1e-6)
    x = context.create_tensor(X.shape, "float32", writable=True)
    y = context.create_tensor(X.shape, "float32", readable=True)
    assert not context.read_tensor(y).any()
    context.write_tensor(x, X)
    context.dispatch(graph, {"x": x}, {"y": y})
    np.testing.assert_allclose(context.read_tensor(y), Y, rtol=1e-6)
    assert whole.compiled == [4]
    assert {(place.device, place.reason) for place in graph.placement} == {("whole", None)}


def test_the_commands(whole, cli):
    table = Path(__file__).parents[2] / "wpt_cases/subgraphs.json"
    assert cli("test", table, "--device", "whole")[0] == 0
    build("cpu", network, x=X)[1].save("g.safetensors")
    np.save("x.npy", X)
    flags = "g.safetensors", "--device", "whole", "--input", "x.npy"
    status, out, _ = cli("run", *flags, "-o", "y.npy", "--profile")
    assert status == 0 and "the whole graph" in out and "a device for tests" in out
    np.testing.assert_allclose(np.load("y.npy"), Y, rtol=1e-6)
    assert cli("compare", *flags)[0] == 0
    assert "a device for tests" in cli("devices")[1]

    whole.faults.append(replacing(Tanh, Sigmoid()))
    assert cli("compare", *flags, "--json", "r.json")[0] == 1
    first = json.loads(Path("r.json").read_bytes())["devices"]["whole"]["first_divergence"]
    assert (first["label"], first["cause"]) == ("squash", "tolerance")
    whole.faults.append(replacing(Add, Sub()))
    assert cli("test", table, "--device", "whole")[0] == 1


def test_output_errors_are_those_of_the_whole_graph(whole):
    whole.faults.append(replacing(Relu, Sigmoid(), when=lambda graph: len(graph.nodes) > 1))
    found = compare(build("cpu", network, x=X)[1], {"x": X}, ["whole"]).to_dict()
    wrong = 1 / (1 + np.exp(-2 * np.tanh(X + 1)))
    error = found["devices"]["whole"]["outputs"]["y"]["absolute"]
    assert error == pytest.approx(np.abs(wrong - Y).max(), rel=1e-5)


def test_export_and_check_compile_nothing(cli, monkeypatch):
    build("cpu", network, x=X)[1].save("g.safetensors")
    Path("p.json").write_text('{"limits": {"*": {}}}')
    monkeypatch.delattr(LocalDevice, "assign")
    assert cli("export", "g.safetensors")[0] == 0
    assert cli("check", "g.safetensors", "--limits", "p.json")[0] == 0
