"""No command writes over a file that it reads, or over one that nobody named."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import typer.main
from onnx.helper import make_node

from tests.helpers.systems import symlink
from tests.helpers.tables import case, tensor, write_table
from webnn_py import DataError, load, ml
from webnn_py.cli.app import app

X = np.ones((1, 300), np.float32)
MODEL = "model.onnx", "model.bin"
INPUTS = "--input x=x.npy --input sets"
# Each command with all that it can read, the flags for its outputs, and the files that it reads.
COMMANDS = {
    "run": (
        "model.onnx --device npu:p.json --input x=x.npy --input sets/0.npz",
        {"--output": [".npz"]},
        [*MODEL, "p.json", "x.npy", "sets/0.npz"],
    ),
    "export": (
        "model.onnx --input x=x.npy --input sets/0.npz",
        {"--output": [".onnx", ".mjs", ".bin"]},
        [*MODEL, "x.npy", "sets/0.npz"],
    ),
    "adapt": (
        f"model.onnx --limits p.json {INPUTS}",
        {"--output": [".onnx", ".safetensors", ".mjs", ".bin"]},
        [*MODEL, "p.json", "x.npy", "sets/0.npz", "sets/1.npz"],
    ),
    "compare": (
        f"model.onnx --against g.safetensors --device npu:p.json --baseline npu:q.json {INPUTS}",
        {"--json": [".json"], "--html": [".html"]},
        [*MODEL, "g.safetensors", "p.json", "q.json", "x.npy", "sets/0.npz", "sets/1.npz"],
    ),
    "test": (
        "t.json tables --device npu:p.json --expectations e.json",
        {"--json": [".json"], "--junit": [".xml"], "--html": [".html"]},
        ["t.json", "tables/a.js", "tables/manifest.json", "utils.js", "p.json", "e.json"],
    ),
    "generate": ("--fill t.json", {"--output": [".json", ".js"]}, ["t.json"]),
    "devices": ("--device npu:p.json", {"--output": [".json"]}, ["p.json"]),
    "probe": ("--device npu:p.json", {"--output": [".json"]}, ["p.json"]),
    "js": (
        "main.mjs --device npu:p.json",
        {"--save": [".safetensors"]},
        ["main.mjs", "utils.js", "x.npy", "p.json"],
    ),
}
# These name folders, in which no file is ever replaced.
FOLDERS = {("fuzz", "--output"), ("node", "--save")}
SCRIPT = """import "./utils.js";
await fetch("x.npy").catch(() => {});
const builder = new MLGraphBuilder(await navigator.ml.createContext());
await builder.build({y: builder.relu(builder.input('x', {dataType: 'float32', shape: [2]}))});"""


@pytest.fixture(autouse=True)
def files(cli):
    nodes = [make_node("Add", ["x", "w"], ["t"]), make_node("Mul", ["t", "z"], ["y"])]
    ends = [onnx.helper.make_tensor_value_info(k, onnx.TensorProto.FLOAT, X.shape) for k in "xzy"]
    graph = onnx.helper.make_graph(
        nodes, "g", ends[:2], ends[2:], [onnx.numpy_helper.from_array(X, "w")]
    )
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 21)])
    onnx.save(model, "model.onnx", save_as_external_data=True, location="model.bin")
    load("model.onnx", ml.create_context()).save("g.safetensors")
    for folder in ("sets", "tables"):
        os.mkdir(folder)
    np.save("x.npy", X)
    for name in ("sets/0.npz", "sets/1.npz"):
        np.savez(name, z=X)
    entry = case(tensor([1]), tensor([1]))
    for name in ("t.json", "tables/t.json"):
        write_table(Path(name), entry)
    texts = {
        "p.json": '{"extends": "npu"}',
        "q.json": '{"extends": "npu"}',
        "e.json": '{"version": 1, "xfail": []}',
        "tables/manifest.json": "{}",
        "utils.js": "globalThis.helps = true;",
        "main.mjs": SCRIPT,
        "tables/a.js": "// META: script=../utils.js\nwebnn_conformance_test("
        f"[{json.dumps(entry)}], buildAndExecuteGraph, getZeroULPTolerance);",
    }
    for name, text in texts.items():
        Path(name).write_text(text)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_every_flag_for_an_output_is_tried():
    names = {"--output", "--json", "--junit", "--html", "--save"}
    commands = typer.main.get_command(app).commands
    flags = {(k, o) for k, c in commands.items() for p in c.params for o in p.opts if o in names}
    assert flags == FOLDERS | {(k, flag) for k, (_, own, _) in COMMANDS.items() for flag in own}


@pytest.mark.parametrize("link", ["none", "detour", "hard", "symbolic"])
@pytest.mark.parametrize("command", COMMANDS)
def test_no_output_replaces_what_the_command_reads(cli, command, link):
    arguments, flags, sources = COMMANDS[command]
    for flag, suffix in ((key, ending) for key in flags for ending in flags[key]):
        named = f"out{suffix}".replace(".bin", ".mjs")
        assert cli(command, *arguments.split(), flag, f"new/{named}")[0] == 0
        for source in sources:
            if link in ("hard", "symbolic"):
                (os.link if link == "hard" else symlink)(source, f"out{suffix}")
            before = contents()
            status, out, errors = cli(
                command,
                *arguments.split(),
                flag,
                {"none": source, "detour": f"nowhere/../{source}"}.get(link, named),
            )
            assert (status, out, contents()) == (2, "", before), (flag, source)
            assert "would overwrite" in errors or (
                link in ("none", "detour") and "must end in" in errors
            )
            Path(f"out{suffix}").unlink(missing_ok=True)


@pytest.mark.parametrize(
    "command", ["export model.onnx", "adapt model.onnx --device cpu -o model.mjs"]
)
def test_a_module_s_weights_do_not_replace_the_model_s(cli, command):
    before = contents()
    status, _, errors = cli(*command.split())
    assert (status, contents()) == (2, before) and "would overwrite the model's weights" in errors


@pytest.mark.parametrize("module", [None, "// mine", "of another model"])
def test_a_file_that_nobody_named_is_replaced_only_with_its_own_module(cli, module):
    assert cli("export", "g.safetensors")[0] == cli("export", "g.safetensors")[0] == 0
    shutil.copy("x.npy", "g.bin")
    if module is None:
        os.remove("g.mjs")
    elif module == "// mine":
        Path("g.mjs").write_text(module)
    before = contents()
    assert cli("export", "g.safetensors")[0] == 2
    assert cli("export", "g.safetensors", "-o", "nowhere/../g.mjs")[0] == 2
    with pytest.raises(DataError, match=r"would overwrite g\.bin"):
        load("g.safetensors", ml.create_context()).export("g.mjs")
    assert contents() == before


def test_the_same_holds_for_the_data_of_an_onnx_file(cli, monkeypatch):
    monkeypatch.setattr("webnn_py.formats.onnx.writer.MAX_INLINE_BYTES", 0)
    command = "export", "g.safetensors", "-o", "big.onnx"
    assert cli(*command)[0] == cli(*command)[0] == 0
    os.remove("big.onnx")
    before = contents()
    assert (cli(*command)[0], contents()) == (2, before)


def test_two_outputs_do_not_share_a_file(cli):
    status, _, errors = cli("test", "t.json", "--json", "report", "--html", "./report")
    assert status == 2 and "two outputs" in errors and not Path("report").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        "run model.onnx --input z=x.npy --input sets/0.npz",
        "run model.onnx --input sets/0.npz --input sets/1.npz",
        "compare model.onnx --input x=x.npy --input z=x.npy --input sets",
        "run model.onnx --dim z=1 --dim z=2",
    ],
)
def test_what_is_given_twice_is_named(cli, arguments):
    status, _, errors = cli(*arguments.split())
    assert status == 2 and "'z'" in errors and ("twice" in errors or "two sizes" in errors)
