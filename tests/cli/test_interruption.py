"""Signals and closed pipes, on the command line in a process group of its own."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.graphs import build

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

TABLE = str(Path(__file__).parents[2] / "wpt_cases" / "matrices.json")

# Runs a command with one function replaced by a stall, which first says that it has been reached.
STALLED = """
import os, pkgutil, signal, sys, time, numpy
from webnn_py.cli import main

def ready():
    os.write(1, b"ready\\n")

def computing(*arguments):
    ready()
    numpy.broadcast_to(1.0, (10**6, 10**6)).sum()

def running(graph, *arguments):
    pkgutil.resolve_name("webnn_py.backends.numpy.primitives:NUMPY").matmul = computing
    pkgutil.resolve_name("webnn_py.devices.cpu:CPU").compute(graph, {"x": numpy.ones((2, 2))})

def sleeping(*arguments):
    ready()
    time.sleep(100)

def swallowing(*arguments):
    class Finalized:
        __del__ = sleeping
    Finalized()
    time.sleep(100)

signal.signal(signal.SIGINT, signal.default_int_handler)
if sys.argv[1]:
    owner, name, stall = sys.argv[1].split()
    setattr(pkgutil.resolve_name(owner), name, globals()[stall])
main(sys.argv[2:])
"""
IN_KERNEL = "webnn_py.backends.numpy.primitives:NUMPY matmul computing"
CASES = {
    "test in a kernel": (IN_KERNEL, "test", TABLE, "--json=old.json"),
    "test in a report": (
        "webnn_py.cli.test render_json sleeping",
        "test",
        TABLE,
        "--json=old.json",
    ),
    "test in a finalizer": ("webnn_py.cli.test run_file swallowing", "test", TABLE),
    "compare in a kernel": (IN_KERNEL, "compare", "graph", "--device=cpu", "--json=old.json"),
    "run in a kernel": (IN_KERNEL, "run", "graph", "-o", "new.npz"),
    "export in the weights": (
        "webnn_py.formats.javascript.writer to_bytes sleeping",
        "export",
        "graph",
    ),
    "adapt in the proof of its file": (
        "webnn_py.adaptation.delivery is_same_graph running",
        *("adapt", "graph", "--device=cpu", "-o", "new.safetensors"),
    ),
    "js in a loop": ("", "js", "loop.js"),
    "js in a kernel": (IN_KERNEL, "js", "product.mjs"),
}
PRODUCT = """
const builder = new MLGraphBuilder(await navigator.ml.createContext());
const x = builder.constant({dataType: "float32", shape: [1, 1]}, new Float32Array(1));
await builder.build({y: builder.matmul(x, x)});
"""


@pytest.fixture
def folder(tmp_path):
    x = np.ones((2, 2), np.float32)
    build("cpu", lambda b, a: b.matmul(a, b.constant(x)), x=x)[1].save(tmp_path / "graph")
    (tmp_path / "old.json").write_text("{}")
    (tmp_path / "loop.js").write_text("console.log('ready'); for (;;);")
    (tmp_path / "chatter.js").write_text("for (;;) console.log('ready');")
    (tmp_path / "product.mjs").write_text(PRODUCT)
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@contextmanager
def started(folder, *arguments):
    """The process, of whose group nothing may be left at the end."""
    command, pipe = [sys.executable, "-c", STALLED, *arguments], subprocess.PIPE
    with subprocess.Popen(
        command, cwd=folder, stdout=pipe, stderr=pipe, start_new_session=True
    ) as process:
        try:
            yield process
            with pytest.raises(ProcessLookupError):
                os.killpg(process.pid, 0)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("case", "number", "send"),
    [
        *((case, signal.SIGINT, "kill") for case in CASES),
        ("js in a loop", signal.SIGINT, "killpg"),
        ("js in a loop", signal.SIGTERM, "kill"),
        ("js in a kernel", signal.SIGTERM, "kill"),
        ("export in the weights", signal.SIGTERM, "kill"),
    ],
)
def test_a_signal_ends_the_command_and_leaves_nothing(folder, case, number, send):
    before = contents(folder)
    with started(folder, *CASES[case]) as process:
        assert b"ready\n" in process.stdout
        getattr(os, send)(process.pid, number)
        assert process.wait(10) == 128 + number
        assert process.stderr.read() == b""
    assert contents(folder) == before


def test_with_no_reader_the_report_is_still_written(folder):
    with started(folder, "", "test", TABLE, "--json=new.json") as process:
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")
    results = json.loads((folder / "new.json").read_text())["results"]
    assert {result["status"] for result in results} == {"pass"}


def test_a_script_ends_with_its_reader(folder):
    with started(folder, "", "js", "chatter.js") as process:
        assert process.stdout.readline() == b"ready\n"
        process.stdout.close()
        assert (process.wait(10), process.stderr.read()) == (1, b"")
