"""What differs between systems: shells, pipes, drives, and the libraries and hardware at hand."""

import json
import ntpath
import os
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.graphs import build
from tests.helpers.tables import case, tensor, write_table
from webnn_py import ValidationError, compare, extras, ml
from webnn_py.devices.browser import device as browsers
from webnn_py.devices.browser.switches import invocation_for
from webnn_py.files import command_line, names, short_names

X = np.float32([1, -2])
WORDS = ["a b", "C:\\my models\\", "it's", "a&b|c^d", "(x),y;z", "50%PATH%", 'say "hi" & go', "é$y"]


@pytest.fixture
def graph(cli):
    (graph := build("cpu", lambda b, x: b.relu(x), x=X)[1]).save("g.safetensors")
    return graph


def test_a_suggested_command_gives_the_shell_the_same_words(tmp_path):
    (script := tmp_path / "echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    line = command_line([sys.executable, str(script), *WORDS])
    done = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert json.loads(done.stdout) == WORDS


def test_files_on_two_drives_keep_their_whole_names(monkeypatch):
    monkeypatch.setattr(names, "os", types.SimpleNamespace(path=ntpath))
    assert list(short_names(["C:\\a\\b\\1.js", "C:\\a\\2.js"]).values()) == ["b\\1.js", "2.js"]
    assert list(short_names(["C:\\a\\1.js", "D:\\a\\2.js"]).values()) == [
        "C:\\a\\1.js",
        "D:\\a\\2.js",
    ]


def test_a_pipe_that_closes_is_no_error(cli):
    write_table(Path("t.json"), case(tensor([1]), tensor([1])))
    command, pipe = [sys.executable, "-m", "webnn_py", "test", "t.json"], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_without_torch_compare_goes_on_and_says_so(cli, graph, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr(extras, "import_module", __import__)
    status, out, _ = cli("compare", "g.safetensors", "--html", "page.html")
    assert status == 0 and out.count("PASS") == 3 and "left out: gpu: this needs torch" in out
    assert "gpu is left out" in Path("page.html").read_text("utf-8")
    with pytest.warns(UserWarning, match="gpu is left out"):
        assert list(compare(graph).to_dict()["devices"]) == ["cpu", "npu", "npu:float16"]
    assert cli("compare", "g.safetensors", "--device", "gpu")[0] == 2


@pytest.fixture
def reported(monkeypatch):
    """A browser that computes relu, and whose `graph.devices` is this list."""
    devices = []

    def ask(request, seconds, parts=()):
        facts = {
            "limits": ml.create_context().op_support_limits(),
            "devices": devices,
        }
        inputs = np.frombuffer(b"".join(parts), np.float32)
        return facts, bytearray(np.maximum(inputs, 0).tobytes())

    session = types.SimpleNamespace(ask=ask, release=id, browser="Chromium 1")
    monkeypatch.setattr(browsers, "_session", lambda source: session)
    monkeypatch.setattr(browsers, "_described", browsers._described.__wrapped__)
    monkeypatch.setattr(browsers, "require", lambda module, extra: None)
    return devices


@pytest.mark.parametrize(
    ("devices", "words"), [([], "hardware is unknown"), (["cpu"], "on cpu"), (["npu"], "")]
)
def test_the_verdict_s_line_says_what_is_known_of_the_hardware(
    cli, graph, reported, devices, words
):
    reported += devices
    write_table(Path("t.json"), *(case(tensor([1]), tensor([1]), "relu", name=n) for n in "ab"))
    for command, verdict in [
        ("compare g.safetensors --html one.html", "PASS"),
        ("compare t.json --html two.html", "PASS"),
        ("adapt g.safetensors -o h.safetensors", "accuracy:"),
        ("check g.safetensors", "g.safetensors:"),
        ("test t.json", "browser:npu:"),
    ]:
        status, out, _ = cli(*command.split(), "--device", "browser:npu")
        (line,) = (line for line in out.splitlines() if line.startswith(verdict))
        assert status == 0 and words in line and ("unknown" in line) == (not devices)
    assert all(words in Path(page).read_text("utf-8") for page in ("one.html", "two.html"))
    context, built = build("browser:npu", lambda b, x: b.relu(x), x=X)
    assert (built.devices, context.accelerated) == (devices, devices == ["npu"])


def test_an_accelerator_is_asked_for_with_no_fallback_and_with_the_user_s_switches(monkeypatch):
    monkeypatch.setenv("WEBNN_BROWSER_ARGS", '--enable-features=Mine --log-file="C:\\my logs\\a"')
    features, *others = invocation_for("npu").switches
    assert features.split(",")[1:] == ["WebNNCoreMLExplicitGPUOrNPU", "Mine"]
    assert others[-2:] == ["--webnn-ort-disable-cpu-fallback", "--log-file=C:\\my logs\\a"]
    assert not any("fallback" in switch for switch in invocation_for("cpu").switches)
    for text in ("--a 'b", "--log-file a"):
        monkeypatch.setenv("WEBNN_BROWSER_ARGS", text)
        with pytest.raises(ValidationError, match="WEBNN_BROWSER_ARGS"):
            invocation_for(None)


def test_a_user_s_switch_reaches_the_browser(browser, tmp_path):
    log = tmp_path / "my log.txt"
    environment = os.environ | {"WEBNN_BROWSER_ARGS": f'--log-net-log="{log}"'}
    command = [sys.executable, "-m", "webnn_py", "devices", "--device", "browser:npu"]
    assert subprocess.run(command, env=environment).returncode == 0 and log.exists()
