"""Every command's output and files: on a full disk, and over older files."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.tables import case, tensor, write_table
from webnn_py import MLGraphBuilder, ml

FULL = Path("/dev/full")
NO_SPACE = "cannot be written: No space left on device\n"
PRINTERS = [
    "",
    "--help",
    "run --help",
    "devices",
    "test t.json",
    "compare g.safetensors --device cpu",
    "check g.safetensors --limits limits.json",
    "run g.safetensors",
    "export g.safetensors",
    "generate relu --count 1",
    "js chatter.js",
]
WRITERS = {
    "test t.json --json out": "out",
    "test t.json --junit out": "out",
    "test t.json --html out": "out",
    "compare g.safetensors --device cpu --json out": "out",
    "compare g.safetensors --device cpu --html out": "out",
    "run g.safetensors -o out.npy": "out.npy",
    "run g.safetensors -o out.npz": "out.npz",
    "export g.safetensors -o out.mjs": "out.mjs",
    "export g.safetensors -o weights.mjs": "weights.bin",
    "generate relu --count 1 -o out": "out",
    "js graph.mjs --save out": "out",
}
GRAPH = """const builder = new MLGraphBuilder(await navigator.ml.createContext());
await builder.build({y: builder.relu(builder.input('x', {dataType: 'float32', shape: [2]}))});"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a POSIX shell and /dev/full")


@pytest.fixture(autouse=True)
def files(cli):
    write_table(Path("t.json"), case(tensor([1]), tensor([1])))
    builder = MLGraphBuilder(context := ml.create_context())
    y = builder.add(builder.input("x", [2], "float32"), builder.constant(np.float32([1, 2])))
    builder.build({"y": y}).save("g.safetensors")
    Path("limits.json").write_text(json.dumps(context.op_support_limits()))
    Path("graph.mjs").write_text(GRAPH)
    Path("chatter.js").write_text("for (;;) console.log('more');")
    Path("complaint.js").write_text("console.error('alas');")


def run(command, redirection="", setup=""):
    """In a process of its own, since Python flushes its buffers again as it exits."""
    line = ["sh", "-c", f'{setup} "$0" -m webnn_py {command} {redirection}', sys.executable]
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    done = subprocess.run(line, capture_output=True, text=True, env=environment)
    return done.returncode, done.stderr


@pytest.mark.parametrize("command", PRINTERS)
def test_full_standard_output(command):
    assert run(command, f">{FULL}") == (2, f"error: standard output: {NO_SPACE}")


@pytest.mark.parametrize("command", ["--jsno", "run absent.onnx", "js complaint.js"])
def test_full_standard_error(command):
    assert run(command, f"2>{FULL}") == (2, "")


def test_with_both_full_the_report_is_still_written():
    assert run("test t.json --json out", f">{FULL} 2>&1") == (2, "")
    assert json.loads(Path("out").read_text())["results"][0]["status"] == "pass"


def test_closed_standard_output_is_no_error():
    assert run("generate relu --count 1", ">&-") == (0, "")


@pytest.mark.parametrize(("command", "name"), WRITERS.items())
def test_full_file(cli, command, name):
    Path(name).symlink_to(FULL)
    status, _, errors = cli(*command.split())
    assert (status, errors) == (2, f"error: {name}: {NO_SPACE}")


@pytest.mark.parametrize(("command", "name"), WRITERS.items())
def test_a_replaced_file_keeps_its_mode(cli, command, name):
    Path(name).touch(0o600)
    assert cli(*command.split())[0] == 0
    assert Path(name).stat().st_size > 0
    assert Path(name).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["out.npy", "out.npz"])
def test_a_file_that_is_cut_short_does_not_replace_the_old_one(name):
    builder = MLGraphBuilder(ml.create_context())
    builder.build({"y": builder.relu(builder.input("x", [400], "float32"))}).save("g.safetensors")
    Path(name).write_text("old")
    status, errors = run(f"run g.safetensors -o {name}", setup="ulimit -f 1;")
    assert (status, Path(name).read_bytes()) == (2, b"old")
    assert errors.startswith(f"error: {name}: cannot be written: ")
