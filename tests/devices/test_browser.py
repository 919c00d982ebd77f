"""WebNN in a real browser. All but the first tests need WEBNN_BROWSER."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.graphs import build, run
from webnn_py import MLGraphBuilder, NotSupportedError, OperationError, check, compare, ml
from webnn_py.devices.browser import device as browsers
from webnn_py.devices.browser.server import Server
from webnn_py.devices.browser.switches import invocation_for

X = np.float32([[-1, 2], [3, -4]])
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def relu_works():
    return run("browser", lambda b, x: b.relu(x), x=X).tolist() == [[0, 2], [3, 0]]


def processes():
    """The parent and the command of each process that is still alive."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                found[int(folder.name)] = int(parent), (folder / "cmdline").read_text()
        except OSError:
            continue
    return found


def descendants(root):
    table, found = processes(), {root: ""}
    while more := {p: c for p, (parent, c) in table.items() if parent in found and p not in found}:
        found |= more
    del found[root]
    return found


def own_webnn_processes():
    """Those of the device `browser`; accelerators have a browser of their own. WebNN runs in the
    one or the other, depending on the version."""
    session = browsers._session(invocation_for(None))
    commands = descendants(session._running.process_id).items()
    found = [p for p, command in commands if re.search("type=(gpu-process|renderer)", command)]
    assert found
    return found


@pytest.mark.parametrize("program", ["nowhere/chrome", ".", sys.executable])
def test_no_browser_says_what_to_install(program, monkeypatch):
    monkeypatch.setenv("WEBNN_BROWSER", program)
    with pytest.raises(NotSupportedError, match=r"WEBNN_BROWSER is .* install a recent Chrome"):
        ml.create_context(device_type="browser")


def test_the_server_gives_only_what_a_request_needs():
    server = Server()
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    assert server.server_address[0] == "127.0.0.1"
    origin, page = f"http://127.0.0.1:{server.port}", f"/{server.token}"
    with server.exchange([memoryview(b"weights")]) as exchange:
        assert fetch(origin + exchange.path).read() == b"weights"
    assert fetch(origin + page).read().startswith(b"<!doctype html>")
    paths = exchange.path, "/", "/page.js", page[:-1], f"{page}/..", f"{page}/server.py"
    sockets = [urllib.request.Request(origin + p, None, {"Sec-WebSocket-Key": "a"}) for p in paths]
    for request in [*(origin + path for path in paths), *sockets[:4]]:
        with pytest.raises(urllib.error.HTTPError, match="404") as refusal:
            fetch(request)
        refusal.value.close()
    server.shutdown()
    server.server_close()


def test_it_names_the_browser_and_has_its_limits(browser, cli):
    assert "WebNN in " in browser.device and any(map(str.isdigit, browser.device))
    assert cli("devices", "--device", "browser", "-o", "limits.json")[0] == 0
    saved = ml.create_context(device_type="npu:limits.json").op_support_limits()
    assert saved == browser.op_support_limits() != ml.create_context().op_support_limits()


def test_names_and_labels_stay_text(browser):
    name = "'\"`${a}</script>\\\n__proto__"
    builder = MLGraphBuilder(browser)
    y = builder.add(builder.input(name, [2, 2], "float32"), builder.constant(X), label=name)
    graph = builder.build({"__proto__": y})
    assert (browser.compute(graph, {name: X})["__proto__"] == 2 * X).all()


def test_large_tensors_and_weights_travel_as_bytes(browser):
    x, w = np.random.default_rng(0).standard_normal((2, 512, 1024), np.float32)
    assert (run("browser", lambda b, x: b.add(x, b.constant(w)), x=x) == x + w).all()


def test_a_wpt_table_from_the_command_line(browser, shared, cli):
    """tests/adaptation/test_in_browser.py runs all the tables."""
    table = shared / "wpt/conformance/relu.json"
    cli("test", table, "--device", "browser,timeout=60", "--json", "run.json")
    statuses = [case["status"] for case in json.loads(Path("run.json").read_text())["results"]]
    assert statuses == ["pass"] * 16


def test_check_asks_the_engine(browser):
    def make(b, x):
        return b.pad(b.relu(x), [1, 0], [0, 0], mode="edge", label="edges")

    found = check(build("cpu", make, x=X)[1], browser)
    try:
        build("browser", make, x=X)
    except NotSupportedError as error:
        assert [refusal.label for refusal in found] == ["edges"] and str(error) in found[0].reason
    else:
        assert found == []


def test_a_fault_in_the_middle_of_a_graph_is_named(browser):
    def pool(b, x):
        return b.l2_pool2d(x, window_dimensions=[1, 2], padding=[0, 0, 0, 1], label="pool")

    x = np.full((1, 1, 1, 1), 3, np.float32)
    is_faulty = run("browser", pool, x=x).item() != pytest.approx(3)
    graph = build("cpu", lambda b, x: b.neg(pool(b, b.relu(x))), x=x)[1]
    found = compare(graph, {"x": x}, ["browser"]).to_dict()["devices"]["browser"]
    assert [cause["label"] for cause in found["causes"]] == ["pool"] * is_faulty


@on_linux
def test_a_graph_outlives_a_crash(browser):
    context, graph = build("browser", lambda b, x: b.neg(x), x=X)
    for process in own_webnn_processes():
        os.kill(process, signal.SIGSTOP)
        threading.Timer(0.3, os.kill, [process, signal.SIGKILL]).start()
    with pytest.raises(OperationError, match="the browser"):
        context.compute(graph, {"x": X})
    assert (context.compute(graph, {"x": X})["y"] == -X).all()


@on_linux
def test_a_hang_costs_one_case(browser, monkeypatch):
    assert relu_works()
    with monkeypatch.context() as patch:
        patch.setenv("WEBNN_BROWSER_TIMEOUT", "1")
        stopped = own_webnn_processes()
        for process in stopped:
            os.kill(process, signal.SIGSTOP)
        with pytest.raises(OperationError, match="hung"):
            relu_works()
    assert relu_works()
    deadline = time.monotonic() + 10  # A killed process takes a moment to end.
    while not processes().keys().isdisjoint(stopped):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@on_linux
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_an_interrupted_command_leaves_no_process(browser, tmp_path, how):
    command = [sys.executable, "-m", "webnn_py", "fuzz", "--device", "browser", "-o", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as child:
        assert b"fuzzing" in child.stdout.readline()
        started = descendants(child.pid)
        (os.killpg if how == "SIGINT" else os.kill)(child.pid, signal.Signals[how])
    deadline = time.monotonic() + 30
    while started.keys() & processes().keys() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert len(started) > 2 and not started.keys() & processes().keys()
