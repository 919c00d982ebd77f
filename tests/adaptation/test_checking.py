"""`check` finds what a device refuses, even where its limits do not say."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.graphs import build
from webnn_py import MLGraphBuilder, check, ml
from webnn_py.errors import RefusalError

X = np.ones((2, 2), np.float32)


def layers(b, x):
    for layer in range(8):
        mode = "edge" if layer % 3 == 1 else "constant"
        x = b.slice(b.pad(x, [1, 0], [0, 0], mode=mode, label=f"pad{layer}"), [0, 0], [2, 2])
        x = b.relu(b.tanh(x) if layer == 3 else x, label=f"relu{layer}")
    return x


def without_edges(graph):
    for node in graph.nodes:
        if getattr(node.op, "mode", "") == "edge":
            raise RefusalError(f"pad [{node.label}]: no edges here")
    return graph


def without_relu_of_tanh(graph):
    squashed = {node.outputs[0] for node in graph.nodes if node.op.name == "tanh"}
    if any(node.op.name == "relu" and node.inputs[0] in squashed for node in graph.nodes):
        raise RefusalError("cannot fuse")
    return graph


@pytest.mark.parametrize(
    ("faults", "labels"),
    [
        ([], []),
        ([without_edges], ["pad1", "pad4", "pad7"]),
        ([without_relu_of_tanh], ["relu3"]),
        ([without_relu_of_tanh, without_edges], ["pad1", "relu3", "pad4", "pad7"]),
    ],
)
def test_the_engine_is_asked(whole, faults, labels):
    whole.faults.extend(faults)
    found = check(build("cpu", layers, x=X)[1], ml.create_context(device_type="whole"))
    assert [refusal.label for refusal in found] == labels


def test_the_command_gives_one_line_for_each_cause(whole, cli):
    whole.faults.append(without_edges)
    build("cpu", layers, x=X)[1].save("g.safetensors")
    status, out, _ = cli("check", "g.safetensors", "--device", "whole")
    assert status == 1
    assert out.splitlines()[:2] == ["REFUSED pad: no edges here (3)", "  pad1, pad4, pad7"]
    assert cli("check", "g.safetensors")[0] == 2


def test_many_nodes_of_one_cause_are_counted_and_a_few_named(cli):
    build("cpu", layers, x=X)[1].save("g.safetensors")
    limits = ml.create_context().op_support_limits()
    del limits["relu"]
    Path("limits.json").write_text(json.dumps(limits))
    for flags in (["--limits", "limits.json"], ["--device", "npu:limits.json"]):
        status, out, _ = cli("check", "g.safetensors", *flags)
        assert status == 1 and "(8)\n  relu0, relu1, relu2, and 5 more\n" in out


def test_a_node_that_falls_back_is_not_refused(cli):
    graph = build("cpu", layers, x=X)[1]
    assert check(graph, ml.create_context(device_type="npu")) == []
    graph.save("g.safetensors")
    status, out, _ = cli("check", "g.safetensors", "--device", "npu")
    assert status == 0 and "falls back: relu" in out


def test_an_ordinary_context_refuses_what_webnn_lacks():
    extended = ml.create_context(extended=True)
    builder = MLGraphBuilder(extended)
    graph = builder.build({"y": builder.cast(builder.input("x", [1], "int8"), "int16")})
    assert check(graph, extended) == []
    assert [refusal.operator for refusal in check(graph, ml.create_context())] == ["cast"]
