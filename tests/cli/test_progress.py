"""On a terminal, each command says what it is doing."""

import io

import numpy as np
import onnx
import pytest
from rich.console import Console

from webnn_py.cli import output

MODEL = '<ir_version: 10, opset_import: ["": 21]> g (float[2] x) => (float[2] y) { y = Relu(x) }'


@pytest.mark.parametrize(
    ("command", "steps"),
    [
        ("run m.onnx", ["starting cpu", "loading m.onnx", "running m.onnx"]),
        ("check m.onnx --device cpu", ["starting cpu", "asking cpu"]),
        ("compare m.onnx --device cpu", ["starting the devices", "probing how", "cpu: "]),
        ("export m.onnx -o n.onnx", ["loading m.onnx", "writing n.onnx"]),
        ("adapt m.onnx --device cpu --input x.npz -o n.onnx", ["starting cpu", "n.onnx"]),
    ],
)
def test_steps_are_shown_in_order(command, steps, cli, monkeypatch):
    onnx.save(onnx.parser.parse_model(MODEL), "m.onnx")
    np.savez("x.npz", x=np.float32([1, -1]))
    terminal = Console(file=io.StringIO(), force_terminal=True, force_interactive=True, width=200)
    monkeypatch.setattr(output, "stderr", terminal)
    assert cli(*command.split())[0] == 0
    shown = terminal.file.getvalue()
    places = [shown.rfind(step) for step in steps]
    assert -1 not in places and places == sorted(places)
