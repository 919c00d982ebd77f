"""`webnn-py node` and `check --via`, in real processes."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.helpers.systems import IS_UNDER_QEMU, symlink
from tests.judges.libraries import onnxruntime
from webnn_py import load, ml
from webnn_py.conformance.checkout import Script
from webnn_py.conformance.subtests import Subtests, run_subtests
from webnn_py.javascript.worker import ScriptLimits

HERE = Path(__file__).parent
pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX's signals and shell")
COMMAND = [sys.executable, "-m", "webnn_py"]
SQUARES = """
async function squares(values) {
  const context = await navigator.ml.createContext();
  const builder = new MLGraphBuilder(context);
  const descriptor = {dataType: 'float32', shape: [values.length]};
  const x = builder.input('x', descriptor);
  const graph = await builder.build({y: builder.mul(x, x, {label: 'square'})});
  const source = await context.createTensor({...descriptor, writable: true});
  const target = await context.createTensor({...descriptor, readable: true});
  context.writeTensor(source, Float32Array.from(values));
  context.dispatch(graph, {x: source}, {y: target});
  return [new Float32Array(await context.readTensor(target)), graph];
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def project():
    if not (HERE / "node_modules").is_dir():
        pytest.skip("needs `npm install` in tests/javascript")
    symlink(HERE / "node_modules", "node_modules")


def webnn_py(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    return done.returncode, done.stdout, done.stderr


def test_arguments_streams_and_the_status_pass_through():
    script = "console.log(process.argv[1], fs.readFileSync(0, 'utf8')); process.exit(7)"
    status, out, errors = webnn_py(
        "node", "--", "--throw-deprecation", "-e", script, "a $b", input="typed"
    )
    assert (status, out) == (7, "a $b typed\n") and "built no graph" in errors


def test_a_graph_runs_on_the_device_and_is_saved():
    script = """const [y, graph] = await squares(Array(1e6).fill(3).concat(300));
    console.log(y[0], y.at(-1), graph.devices);"""
    Path("a.mjs").write_text(SQUARES + script)
    for number in (1, 2):
        status, out, errors = webnn_py(
            "node", "--device", "npu:float16", "--save", "g", "--", "a.mjs"
        )
        assert (status, out) == (0, "9 Infinity [ 'npu' ]\n") and "1 graph on npu:float16" in errors
        graph = load(f"g/graph-00{number}.safetensors", ml.create_context())
        assert (graph.placement[0].label, graph.devices) == ("square", ["cpu"])


def test_errors_have_their_types_and_a_mistake_throws_at_the_call():
    Path("a.mjs").write_text("""
    const context = await navigator.ml.createContext(), builder = new MLGraphBuilder(context);
    const x = builder.input('x', {dataType: 'float32', shape: [2]});
    try { builder.softmax(x, 3); } catch (error) { console.log(error instanceof TypeError); }
    await builder.build({y: builder.relu(x)});
    try { builder.relu(x); } catch (e) { console.log(e instanceof DOMException, e.name); }
    """)
    assert webnn_py("node", "a.mjs")[1] == "true\ntrue InvalidStateError\n"


def test_under_nodes_own_runner():
    head = "import test from 'node:test'; import assert from 'node:assert';" + SQUARES
    for name in "ab":
        body = "test('square', async () => assert.equal((await squares([3]))[0][0], 9));"
        Path(f"{name}.test.mjs").write_text(head + body)
    status, _, errors = webnn_py("node", "--", "--test")
    assert status == 0 and "built 2 graphs" in errors


@pytest.mark.parametrize("pool", ["forks", "threads"])
def test_under_vitest(project, pool):
    body = "test('square', async () => expect((await squares([3]))[0][0]).toBe(9));"
    for name in "ab":
        Path(f"{name}.test.mjs").write_text("import {test, expect} from 'vitest';" + SQUARES + body)
    arguments = "node_modules/vitest/vitest.mjs", "run", f"--pool={pool}", "--no-cache"
    status, out, errors = webnn_py("node", "--", *arguments)
    assert status == 0 and "built 2 graphs" in errors, out + errors


def waiting(script=""):
    script += ";navigator.ml.createContext().then(() => console.log(process.pid));"
    script += "setInterval(() => {}, 99)"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
    # A background job ignores SIGINT, and its children would too.
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    process = subprocess.Popen([*COMMAND, "node", "--", "-e", script], text=True, **pipes)
    return process, int(process.stdout.readline())


@on_posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_node_decides_what_a_signal_does(name):
    process, _ = waiting(
        f"process.on('{name}', () => navigator.ml.createContext().then(() => process.exit(5)))"
    )
    process.send_signal(getattr(signal, name))
    process.communicate(timeout=30)
    assert process.returncode == 5


@on_posix
def test_if_either_side_dies_the_other_ends():
    process, node = waiting()
    os.kill(node, signal.SIGKILL)
    assert "ended by signal 9" in process.communicate(timeout=30)[1] and process.returncode == 137
    process, _ = waiting("process.on('SIGTERM', () => {})")
    process.kill()
    assert "webnn-py has ended" in process.communicate(timeout=30)[1]


def test_the_channel_is_private():
    script = """const file = process.env.WEBNN_NODE_RUN;
    const socket = net.connect(JSON.parse(fs.readFileSync(file)).address);
    console.log((fs.statSync(path.dirname(file)).mode & 0o777).toString(8));
    socket.on('data', () => console.log('answered')).on('close', () => console.log('closed'));
    socket.on('error', () => {}).write('0'.repeat(200));"""
    mode, ending = webnn_py("node", "--", "-e", script)[1].split()
    assert ending == "closed" and (mode == "700" or os.name != "posix")


@pytest.mark.skipif(IS_UNDER_QEMU, reason="Python is started by way of the PATH under qemu")
@on_posix
def test_what_is_missing_is_named(tmp_path):
    Path("old").mkdir()
    Path("old/node").write_text("#!/bin/sh\necho v18.19.0\n")
    Path("old/node").chmod(0o755)
    for path, words in ((tmp_path, "Node was not found"), (tmp_path / "old", "v18.19.0")):
        status, _, errors = webnn_py("node", "a.mjs", env=os.environ | {"PATH": str(path)})
        assert status == 2 and words in errors and "install Node 20" in errors
    status, _, errors = webnn_py("check", model("y = Relu(x)"), "--via", "onnxruntime-web")
    assert status == 2 and "npm install onnxruntime-web" in errors


def model(nodes):
    text = f"""<ir_version: 10, opset_import: ["": 19]>
    g (float[1, 2, 4, 4] x) => (float[a, b, c, d] y)
    <int64[4] sizes = {{1, 2, 9, 9}}> {{ {nodes} }}"""
    onnx.save(onnx.parser.parse_model(text), "m.onnx")
    return "m.onnx"


def test_via_tells_what_is_left_to_webassembly(project):
    path = model("a = Relu(x)\n [odds] b = LogSoftmax(a)\n y = Neg(b)")
    status, out, _ = webnn_py("check", path, "--via", "onnxruntime-web", "--device", "cpu")
    assert status == 1 and "WebAssembly: LogSoftmax (1)\n  odds" in out
    assert "2 on WebNN in 2 partitions, and 1 left" in out and "they agree" in out
    assert webnn_py("check", model("y = Relu(x)"), "--via", "onnxruntime-web")[0] == 0
    limits = ml.create_context().op_support_limits()
    del limits["relu"]
    Path("l.json").write_text(json.dumps(limits))
    out = webnn_py("check", "m.onnx", "--via", "onnxruntime-web", "--limits", "l.json")[1]
    assert "WebAssembly: Relu (1)" in out


def test_via_names_the_node_that_gives_other_values(project):
    resize = (
        'Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(a, , , sizes)'
    )
    path = model(f"a = Neg(x)\n [grow] b = {resize}\n y = Tanh(b)")
    status, out, _ = webnn_py("check", path, "--via", "onnxruntime-web", "--device", "cpu")
    assert status == 1 and "differs: Resize [grow] gives other values" in out and "Tanh" not in out


def via(*flags):
    return webnn_py("check", "m.onnx", "--via", "onnxruntime-web", *flags)


def save_model(text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 19]> {text}'), "m.onnx")


def test_via_judges_each_set_at_its_own_sizes_by_the_users_criterion(project):
    # float16 holds 2,049 as 2,048, so that y is wrong by 1 there. z is always right.
    save_model("""g (float[n] x, int32[n] keep) => (float[n] y, float[n] z) <float big = {2048}>
        { [shift] y = Sub(x, big)  z = Sign(x) }""")
    Path("sets").mkdir()
    np.savez("sets/a.npz", x=np.float32([2050, 2052]), keep=np.int32([1, 1]))
    np.savez("sets/b.npz", x=np.float32([2050, 2052, 2049]), keep=np.int32([1, 1, 0]))
    flags = "--device", "npu:float16", "--input", "sets"
    status, out, _ = via(*flags)
    expected = np.sqrt(1 / 3) / np.sqrt(np.mean(np.square([2, 4, 2, 4, 1])))
    assert status == 1 and f"reference is {expected:.2g}, past 0.01" in out
    assert f"the worst of 2 sets is {Path('sets/b.npz')}" in out and "differs: Sub [shift]" in out
    for more in (["--mask", "keep"], ["--only", "z"], ["--metric", "absolute", "--max-error", "1"]):
        assert via(*flags, *more)[0] == 0
    status, _, errors = via(*flags, "--only", "w")
    assert status == 2 and "no output matches 'w'" in errors
    np.savez("sets/c.npz", x=np.float32([1]))
    status, _, errors = via(*flags)
    assert status == 2 and "c.npz: input 'keep' is missing" in errors


def test_via_excuses_only_a_true_near_tie(project):
    save_model("""g (float[1, 2] x, float[1, 2] offset) => (int64[1] y)
        { scores = Sub(x, offset)  y = ArgMax<axis = 1, keepdims = 0>(scores) }""")
    flags = "--device", "npu:float16", "--input", "x.npz"
    np.savez("x.npz", x=np.float32([[1, 1.0001]]), offset=np.float32([[0, 0]]))
    status, out, _ = via(*flags)
    assert status == 0 and "only because near ties went the other way" in out
    assert via(*flags, "--max-error", "0.01")[0] == 1
    np.savez("x.npz", x=np.float32([[4096, 4097]]), offset=np.float32([[4095, 4095]]))
    status, out, _ = via(*flags)
    assert status == 1 and "the outputs have other values" in out


@pytest.mark.parametrize("flag", ["--metric=kl", "--max-error=0", "--only=y", "--mask=x"])
def test_check_judges_no_outputs_without_via(cli, flag):
    status, _, errors = cli("check", model("y = Relu(x)"), "--device", "cpu", flag)
    assert status == 2 and f"{flag.partition('=')[0]} is for judging outputs" in errors


def test_minilm_through_onnxruntime_web(project, minilm):
    path, ids = minilm("onnx/model.onnx"), [101, 7592, 2088, 102, 0, 0]
    inputs = {"input_ids": ids, "attention_mask": [1, 1, 1, 1, 0, 0], "token_type_ids": [0] * 6}
    Path("a.mjs").write_text(f"""import * as ort from 'onnxruntime-web';
    import fs from 'node:fs';
    const session = await ort.InferenceSession.create(fs.readFileSync({json.dumps(path)}), {{
      executionProviders: ['webnn'],
      freeDimensionOverrides: {{batch_size: 1, sequence_length: 6}}}});
    const feeds = Object.entries({json.dumps(inputs)}).map(
        ([name, x]) => [name, new ort.Tensor('int64', BigInt64Array.from(x, BigInt), [1, 6])]);
    const outputs = await session.run(Object.fromEntries(feeds));
    console.log(outputs.last_hidden_state.data.join(' '));""")
    arrays = {name: np.int64([x]) for name, x in inputs.items()}
    (expected,) = onnxruntime.InferenceSession(path).run(None, arrays)
    actual = np.float32(webnn_py("node", "a.mjs")[1].split())
    np.testing.assert_allclose(actual, expected.ravel(), atol=1e-4)
    assert "NaN" in webnn_py("node", "--device", "npu:float16", "--save", "g", "a.mjs")[1]
    np.savez("x.npz", **arrays)
    status, out, _ = webnn_py(
        "compare", "g/graph-001.safetensors", "--device", "npu:float16", "--input", "x.npz"
    )
    assert status == 1 and "/Mul" in out and "3.4e38" in out


def name_of(subtest):
    """Without the variant that the harness adds to a name that several variants share."""
    return subtest.partition(" (op=")[0]


@pytest.mark.skipif("WPT_ROOT" not in os.environ, reason="needs WPT_ROOT, a checkout of WPT")
def test_wpts_validation_scripts_give_the_same_results_as_in_quickjs():
    root, differences, total = Path(os.environ["WPT_ROOT"]), {}, 0
    for path in sorted(root.glob("webnn/validation_tests/*.js")):
        results = run_subtests(
            Subtests(Script.read(path)), "cpu", ml.create_context(), ScriptLimits()
        )
        expected = Counter((name_of(r.name), r.outcome.status == "pass") for r in results)
        rows = []
        for variant in Script.read(path).variants("cpu"):
            out = webnn_py("node", "--", HERE / "wpt_in_node.cjs", root, path, variant)[1]
            rows += json.loads(out or "[]")
        total += len(rows)
        if Counter((name_of(name), status == 0) for name, status, _ in rows) != expected:
            differences[path.name] = [row for row in rows if row[1]][:2]
    assert total > 800 and differences == {}
