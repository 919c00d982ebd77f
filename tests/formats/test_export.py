"""`webnn-py export`: its modules run on a recording builder, in QuickJS and in Chromium."""

import json
import os
import queue
import shutil
import signal
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from tests.helpers.graphs import build
from tests.helpers.saved_graphs import (
    TEXTS,
    VERSION_1,
    extreme_graph,
    named_graph,
    recorded_graph,
    structure,
)
from tests.judges.libraries import optional
from webnn_py import DataError, MLGraphBuilder, load, ml
from webnn_py.api.graph import source_of
from webnn_py.cli import main
from webnn_py.formats import export_graph
from webnn_py.graph.names import snake_case

# Every call is recorded. An operand is [call, place among its results].
RECORDER = """
globalThis.calls = [];
const several = ["split", "gru", "lstm", "lstmCell"];
globalThis.MLGraphBuilder = function () {
  return new Proxy({}, {get: (_, name) => (...given) => {
    const call = calls.push([name, given]) - 1;
    const results = Array.from({length: 64}, (_, place) => ({$operand: [call, place]}));
    return several.includes(name) ? results : results[0];
  }});
};
globalThis.report = (value) => JSON.stringify(value, (_, v) => {
  if (v instanceof Uint8Array) return {$bytes: [...v], offset: v.byteOffset};
  if (typeof v === "bigint") return {$bigint: String(v)};
  if (typeof v === "number" && !(Number.isSafeInteger(v) && !Object.is(v, -0))) {
    return {$double: Object.is(v, -0) ? "-0" : String(v)};
  }
  return v;
});
"""

PAGE = """<!doctype html><script>%s</script><script type="module">
const answer = await import(%s).then((module) => module.build({})).then(() => calls, String);
fetch("/", {method: "POST", body: report(answer)});
</script>"""


def record(module):
    """Run a module in QuickJS. Gives its builder calls, and its `inputs` and `outputs`."""
    engine = optional("quickjs").Context()
    engine.eval(RECORDER)
    weights = list(module.with_suffix(".bin").read_bytes())
    engine.module(
        module.read_text(encoding="ascii")
        + f"build({{}}, new Uint8Array({weights}).buffer).then(() => [calls, inputs, outputs])"
        + ".catch(String).then((result) => { globalThis.answer = report(result); });"
    )
    while engine.execute_pending_job():
        pass
    answer = json.loads(engine.eval("answer"))
    assert isinstance(answer, list), answer
    return answer


def replay(calls, context):
    """Make the recorded calls on our own builder."""
    builder, results = MLGraphBuilder(context), []

    def revive(value):
        match value:
            case {"$operand": [call, place]}:
                return results[call][place]
            case {"$bytes": data, "offset": offset}:
                assert offset % 16 == 0
                return bytes(data)
            case {"$bigint": digits}:
                return int(digits)
            case {"$double": digits}:
                return float(digits)
            case dict():
                return {key: revive(item) for key, item in value.items()}
            case list():
                return list(map(revive, value))
        return value

    for name, given in calls:
        match name, revive(given):
            case "build", [outputs]:
                return builder.build(outputs)
            case ("input", [first, descriptor]) | ("constant", [descriptor, first]):
                result = getattr(builder, name)(first, descriptor["shape"], descriptor["dataType"])
            case _, arguments:
                options = arguments.pop() if isinstance(arguments[-1], dict) else {}
                options = {snake_case(key): value for key, value in options.items()}
                result = getattr(builder, snake_case(name))(*arguments, **options)
        results.append(result if isinstance(result, list) else [result])


def record_in_chromium(folder, url):
    """The calls, or the error, of a module that is left to fetch its own weights."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    answers = queue.Queue()

    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self):
            answers.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    (folder / "index.html").write_text(PAGE % (RECORDER, json.dumps(url)))
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
    flags += [f"--user-data-dir={folder}/user"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = ["chromium", *flags, f"http://127.0.0.1:{server.server_port}/"]
        with subprocess.Popen(command, start_new_session=True) as browser:
            try:
                return answers.get(timeout=120)
            finally:
                os.killpg(browser.pid, signal.SIGKILL)
                server.shutdown()


@pytest.mark.parametrize(
    "make", [partial(load, VERSION_1), recorded_graph, extreme_graph, named_graph]
)
def test_the_module_builds_the_same_graph(make, tmp_path):
    graph = make(ml.create_context())
    export_graph(source_of(graph), tmp_path / "m.mjs")
    calls, *descriptors = record(tmp_path / "m.mjs")
    *body, outputs = structure(replay(calls, ml.create_context()))
    *wanted_body, wanted_outputs = structure(graph)
    assert body == wanted_body
    assert dict(outputs) == dict(wanted_outputs)  # JavaScript puts keys such as "0" first
    assert descriptors == [
        {name: {"dataType": d.data_type, "shape": list(d.shape)} for name, d in side.items()}
        for side in (graph.inputs, graph.outputs)
    ]


def test_javascript_can_call_every_operator(cli, tmp_path):
    graph = recorded_graph(ml.create_context())
    export_graph(source_of(graph), tmp_path / "m.mjs")
    script = "import {build} from './m.mjs'; await build(await navigator.ml.createContext());"
    (tmp_path / "main.mjs").write_text(script)
    status, _, errors = cli("js", "main.mjs", "--save", "saved")
    assert status == 0, errors
    assert structure(load("saved", ml.create_context())) == structure(graph)


@pytest.mark.parametrize("data_type", ["float32", "float16"])
def test_defaults_are_left_out(data_type, tmp_path):
    def make(b, x):
        y = b.pad(b.leaky_relu(b.layer_normalization(x)), [0] * 4, [1] * 4)
        return b.max_pool2d(y, strides=[1, 1], output_shape_rounding="ceil")

    export_graph(
        source_of(build("cpu", make, x=np.ones((1, 1, 2, 2), data_type))[1]), tmp_path / "m.mjs"
    )
    options = [a for _, given in record(tmp_path / "m.mjs")[0][1:-1] for a in given[1:]]
    assert options == [[0] * 4, [1] * 4, {"outputShapeRounding": "ceil"}]


def test_a_browser_fetches_the_weights_beside_the_module(tmp_path):
    context = ml.create_context()
    module = tmp_path / "web/a #é.mjs"
    export_graph(source_of(named_graph(context)), module)
    graph = replay(record_in_chromium(tmp_path, "./web/a%20%23%C3%A9.mjs"), context)
    results = context.compute(graph, dict.fromkeys(TEXTS, np.float32([1, 2])))
    assert {name: y.tolist() for name, y in results.items()} == {
        text: [1 + place, 2 + place] for place, text in enumerate(TEXTS)
    }


def test_missing_or_wrong_weights_are_refused(tmp_path):
    export_graph(source_of(named_graph(ml.create_context())), tmp_path / "m.mjs")
    (tmp_path / "m.bin").write_bytes(b"short")
    with pytest.raises(AssertionError, match="weights must be an ArrayBuffer of 116 bytes"):
        record(tmp_path / "m.mjs")
    (tmp_path / "m.bin").unlink()
    assert record_in_chromium(tmp_path, "./m.mjs").endswith("m.bin: status 404")


def test_a_failed_export_leaves_the_old_module(tmp_path):
    (tmp_path / "m.mjs").write_text("old")
    (tmp_path / "m.bin").mkdir()
    with pytest.raises(DataError, match=r"m\.bin: cannot be written"):
        export_graph(source_of(named_graph(ml.create_context())), tmp_path / "m.mjs")
    assert (tmp_path / "m.mjs").read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "status", "written"),
    [
        ([VERSION_1], 0, {"version1.mjs", "version1.bin"}),
        (["saved.bin", "--output", "web/net.js"], 0, {"net.js", "net.bin"}),
        (["saved.bin"], 2, set()),
        (["saved.bin", "-o", "net.bin"], 2, set()),
        (["missing.onnx"], 2, set()),
    ],
)
def test_the_command(arguments, status, written, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(VERSION_1, "saved.bin")
    with pytest.raises(SystemExit, match=str(status)):
        main(["export", *map(str, arguments)])
    assert {path.name for path in tmp_path.rglob("*.*")} == {"saved.bin", *written}
    assert (tmp_path / "saved.bin").read_bytes() == VERSION_1.read_bytes()
