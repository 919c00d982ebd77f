"""`browser:remote`, with a browser that the test opens as a user would."""

import json
import os
import queue
import re
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import pytest

from webnn_py import ValidationError, ml
from webnn_py.conformance.checkout import Script
from webnn_py.devices.browser.switches import WEBNN_SWITCH

# For each line that it reads, it runs a graph that was built once, on the device of that index.
PROGRAM = """
import sys
import numpy as np
from webnn_py import MLGraphBuilder, OperationError, ml

built, x = [], np.arange(20_000, dtype="float32")
for name in ("browser:remote", "browser:remote:cpu,timeout=1"):
    context = ml.create_context(device_type=name)
    builder = MLGraphBuilder(context)
    y = builder.add(builder.input("x", x.shape, "float32"), builder.constant(x))
    built.append((context, builder.build({"y": y})))
print(context.device)
for line in sys.stdin:
    context, graph = built[int(line)]
    try:
        print("right" if (context.compute(graph, {"x": x})["y"] == 2 * x).all() else "wrong")
    except OperationError as error:
        print(error)
"""
# The next result never comes, so that what the test then does happens in the middle of a call.
STALL = """() => {
  MLContext.prototype.readTensor = () => new Promise(() => (window.isStalled = true));
}"""


class Command:
    """A process, and the lines that it prints."""

    def __init__(self, process):
        self.process, self.lines = process, queue.SimpleQueue()
        threading.Thread(target=lambda: [*map(self.lines.put, process.stdout)], daemon=True).start()

    def expect(self, pattern):
        while not (match := re.search(pattern, self.lines.get(timeout=60))):
            pass
        return match[0]

    def call(self, device=0):
        print(device, file=self.process.stdin, flush=True)

    def outcome(self):
        return self.expect("^(right|wrong|the browser).*")


@contextmanager
def running(*arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-u", *arguments], text=True, **pipes) as process:
        try:
            yield Command(process)
        finally:
            process.kill()


@pytest.fixture
def chromium():
    if not (program := os.environ.get("WEBNN_BROWSER")):
        pytest.skip("needs WEBNN_BROWSER, the program of a Chromium that has WebNN")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[WEBNN_SWITCH])


def test_a_page_serves_a_command_through_every_mishap(chromium):
    def open_tab(script=""):
        tab = chromium.new_page()
        tab.add_init_script(script)
        tab.goto(url)
        return tab

    def stall(tab, device=0):
        tab.evaluate(STALL)
        command.call(device)
        tab.wait_for_function("window.isStalled")

    def works():
        command.call()
        return command.outcome() == "right"

    without_playwright = "import sys; sys.modules['playwright'] = None"
    with running("-c", without_playwright + PROGRAM) as command:
        url = command.expect(r"http://localhost:\d+/\w+")
        tab = open_tab("delete Navigator.prototype.ml")
        tab.get_by_text("WebNN is off").wait_for()
        command.expect("still waiting. WebNN is off")

        tab = open_tab()
        assert f"Chromium {chromium.version} on " in command.expect("browser:remote:cpu: .*")
        assert works()
        tab.get_by_text("Running 1 node: add").wait_for()

        tab.reload()  # Between calls, it costs none.
        assert works()

        stall(tab)
        tab.reload()
        assert "reloaded" in command.outcome() and works()

        stall(tab, device=1)  # The page reloads itself.
        assert "hung" in command.outcome() and works()

        brands = json.dumps([{"brand": "<b>Other</b>", "version": "7"}])
        other = open_tab(
            "NavigatorUAData.prototype.getHighEntropyValues = async () =>"
            f" ({{fullVersionList: {brands}, platform: 'Android', model: 'Phone'}})"
        )
        other.get_by_text("Waiting for its turn").wait_for()
        assert works()

        stall(tab)
        with suppress(Exception):  # Playwright reports the crash.
            tab.goto("chrome://crash")
        assert "crashed" in command.outcome()
        command.call()
        command.expect("waiting for its page to come back")
        other.get_by_text("cannot go on in <b>Other</b> 7 on Android (Phone)").wait_for()
        tab = open_tab()
        assert command.outcome() == "right"

        command.process.stdin.close()
        tab.get_by_text("The command has ended. You can close").wait_for()


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_it_says_how_to_reach_its_port_and_ctrl_c_ends_the_wait():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        arguments = "-m", "webnn_py", "devices", "--device", f"browser:remote:npu,port={port}"
        with running(*arguments) as command:
            command.expect(f"cannot listen on port {port}")
            assert command.process.wait(60) == 2
    with running(*arguments) as command:
        command.expect(f"http://localhost:{port}/")
        command.expect(f"adb reverse tcp:{port} tcp:{port}$")
        command.expect(f"ssh -N -L {port}:127.0.0.1:{port} ")
        command.process.send_signal(signal.SIGINT)
        assert command.process.wait(60) == 130


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("browser:npu,port=9000", "no option 'port'; it takes timeout=SECONDS$"),
        ("browser:remote,prot=9000", "takes timeout=SECONDS and port=NUMBER"),
        ("browser:remote,port=70000", "port= must be a whole number"),
        ("browser,timeout=0", "timeout= must be a positive number"),
        ("browser:npu:remote", "there is no device .* browser:remote"),
    ],
)
def test_a_bad_name_is_refused_before_any_wait(name, words):
    with pytest.raises(ValidationError, match=words):
        ml.create_context(device_type=name)


def test_a_script_s_variant_follows_the_kind_in_the_name(tmp_path):
    path = tmp_path / "a.js"
    path.write_text("".join(f"// META: variant=?{kind}\n" for kind in ("cpu", "gpu", "npu")))
    names = "browser:remote", "browser:gpu", "browser:remote:npu,port=9000"
    assert [Script.read(path).variants(name) for name in names] == [["?cpu"], ["?gpu"], ["?npu"]]
