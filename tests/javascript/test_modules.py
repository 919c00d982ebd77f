"""Exported modules: several sizes, `run` in each engine, and the pages of the guide."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.helpers.onnx_models import free_model
from tests.helpers.saved_graphs import TEXTS, named_graph
from tests.helpers.systems import symlink
from tests.judges.libraries import optional
from tests.test_docs import ROOT, blocks
from webnn_py import MLGraphBuilder, ml
from webnn_py.api.graph import source_of
from webnn_py.formats import export_graph

GUIDE = ROOT / "docs/shipping.md"
TABLE = np.random.default_rng(0).standard_normal((9000, 2), np.float32)

# A name that looks like the module's own code.
ODD = 'y "8" n[0] \\'
SCRIPT = """
import * as sized from "./sized.mjs";
import * as typed from "./typed.mjs";
import * as named from "./named.mjs";
import * as total from "./total.mjs";

const context = await navigator.ml.createContext();
let live = 0;
const createTensor = context.createTensor.bind(context);
context.createTensor = async (descriptor) => {
  const tensor = await createTensor(descriptor), destroy = tensor.destroy.bind(tensor);
  live++;
  return Object.assign(tensor, {destroy() { live--; destroy(); }});
};
const failure = (promise) => promise.then(() => "none", String);
const lists = (arrays) =>
  Object.fromEntries(Object.entries(arrays).map(([name, x]) => [name, Array.from(x, Number)]));
const answer = {sizes: sized.sizes, shape: sized.describe({rows: 3}).inputs.x.shape, sized: []};

const weights = await sized.fetchWeights();
for (const {rows} of sized.sizes) {
  const graph = await sized.build(context, weights, {rows});
  const x = Float32Array.from({length: 2 * rows}, (_, place) => place);
  answer.sized.push(lists(await sized.run(graph, {x, spare: [0]})));
}
answer.wrongSizes = await Promise.all([{rows: 2}, undefined, {row: 3}].map(
  (sizes) => failure(sized.build(context, weights, sizes))));

const graph = await typed.build(context);
const good = {half: Uint16Array.of(0x3c00, 0xc100), long: [2 ** 40, -3n], byte: [1, 2]};
const results = await typed.run(graph, good);
const halves = await typed.run(graph, globalThis.Float16Array ? {...good, half: [1, -2.5]} : good);
answer.halves = [results, halves].map(({half}) => [...new Uint16Array(half.buffer)]);
answer.long = [results.long.constructor.name, results.long.join()];
answer.isHalfTyped = results.half instanceof (globalThis.Float16Array ?? Uint16Array);
const wrong = [{long: Int32Array.of(1, 2)}, {long: [1]}, {long: [1, 0.5]}, {byte: [256, 0]},
  {byte: new ArrayBuffer(3)}, {other: [1]}];
answer.wrongInputs = await Promise.all([...wrong.map((x) => ({...good, ...x})), {}].map(
  (arrays) => failure(typed.run(graph, arrays))));
graph.destroy();
answer.destroyed = await failure(typed.run(graph, good));

const pairs = Object.keys(named.inputs).map((name) => [name, [1, 2]]);
answer.named = lists(await named.run(await named.build(context), Object.fromEntries(pairs)));

const sum = await total.build(context), x = new Float32Array(2);
const steps = [10, 100].map((step) => total.run(sum, {x: x.fill(step)}));
steps.push(total.run(sum, {x, ...await total.state()}), total.run(sum, {x}));
answer.totals = (await Promise.all(steps)).map(({total}) => [...total]);

const text = JSON.stringify({...answer, live});
if (globalThis.document) document.querySelector("output").textContent = text;
else console.log(text);
"""
# onnxruntime-web falls back to WebAssembly in silence, so only WebNN may give its page an output.
OUTPUT_ON_DISPATCH = """<script>
const {dispatch} = MLContext.prototype;
MLContext.prototype.dispatch = function (...given) {
  document.body.append(document.createElement("output"));
  return dispatch.apply(this, given);
};
</script><body>"""


@pytest.fixture(scope="module")
def chromium():
    """Started with the switch that the guide gives."""
    if not (program := os.environ.get("WEBNN_BROWSER")):
        pytest.skip("needs WEBNN_BROWSER, the program of a Chromium that has WebNN")
    switches = re.findall(r"`(--enable-features=\w+)`", GUIDE.read_text(encoding="utf-8"))
    with optional("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which(program), args=switches)


def shown_by(chromium, html):
    """Serves the current folder. Gives the text of the page's <output>, or of its first error."""
    Path("index.html").write_text(html, encoding="utf-8")
    handler = partial(SimpleHTTPRequestHandler, directory=Path.cwd())
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, chromium.new_page() as page:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        page.add_init_script("onerror = (text) => document.querySelector('output').append(text)")
        try:
            page.goto(f"http://127.0.0.1:{server.server_port}/")
            return page.text_content("output:not(:empty)", timeout=120_000)
        finally:
            server.shutdown()


def export_modules(cli):
    text = "(float[rows, 2] x, float[1] spare) => (float[rows, 2] y) { y = Mul(x, w) }"
    model = free_model(text, w=np.float32([2, 3]))
    model.graph.output[0].name = model.graph.node[0].output[0] = model.graph.node[0].name = ODD
    onnx.save(model, "sized.onnx")
    assert cli("export", "sized.onnx", "--dim", "rows=8,1,3")[0] == 0

    context = ml.create_context()
    export_graph(source_of(named_graph(context)), Path("named.mjs"))

    builder = MLGraphBuilder(context)
    types = {"half": "float16", "long": "int64", "byte": "uint8"}
    x = {name: builder.input(name, [2], data_type) for name, data_type in types.items()}
    results = {name: builder.add(x[name], x[name]) for name in ("half", "long")}
    builder.build(results | {"byte": builder.logical_not(x["byte"])}).export("typed.mjs")

    builder = MLGraphBuilder(context)
    total = builder.add(*(builder.input(name, [2], "float32") for name in ("total", "x")))
    graph = source_of(builder.build({"total": total}))
    export_graph(replace(graph, state={"total": np.float32([1, 2])}), Path("total.mjs"))


@pytest.mark.parametrize("engine", ["js", "node", "browser"])
def test_modules_run_on_arrays(engine, cli, request):
    export_modules(cli)
    Path("main.mjs").write_text(SCRIPT)
    if engine == "browser":
        html = '<output></output><script type="module" src="main.mjs"></script>'
        text = shown_by(request.getfixturevalue("chromium"), html)
    elif engine == "js":
        text = "".join(cli("js", "main.mjs")[1:])
    else:
        if not shutil.which("node"):
            pytest.skip("needs Node")
        command = [sys.executable, "-m", "webnn_py", "node", "--", "main.mjs"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
        text = done.stdout or done.stderr
    assert text.startswith("{"), text
    answer = json.loads(text)

    assert answer["sizes"] == [{"rows": 1}, {"rows": 3}, {"rows": 8}] and answer["shape"] == [3, 2]
    assert answer["sized"] == [
        {ODD: (np.arange(2 * rows).reshape(rows, 2) * [2, 3]).ravel().tolist()}
        for rows in (1, 3, 8)
    ]
    assert answer["wrongSizes"] == [
        f'RangeError: this module has {fault}; it has {{"rows":1}}, {{"rows":3}}, {{"rows":8}}'
        for fault in (
            'no graph for the sizes {"rows":2}',
            "several graphs for the sizes {}",
            'no graph for the sizes {"row":3}',
        )
    ]
    assert answer["halves"] == [np.float16([2, -5]).view(np.uint16).tolist()] * 2
    assert answer["isHalfTyped"] and answer["long"] == ["BigInt64Array", f"{2**41},-6"]
    faults = [
        'input "long" is int64 [2], so it takes BigInt64Array, not Int32Array',
        "takes 2 elements, not 1",
        "not the number 0.5 at index 1",
        "not the number 256 at index 0",
        "takes 2 bytes, not 3",
        '"other" is not an input; the inputs are ["half","long","byte"]',
        '"half" is missing',
    ]
    for fault, message in zip(faults, answer["wrongInputs"], strict=True):
        assert message.startswith("TypeError") and fault in message
    assert answer["named"] == {name: [1 + place, 2 + place] for place, name in enumerate(TEXTS)}
    assert answer["totals"] == [[11, 12], [111, 112], [101, 102], [201, 202]]
    assert answer["destroyed"].startswith("InvalidStateError") and answer["live"] == 0


def save_encoder(name):
    """It has the interface of the guide's model."""
    text = """(int64[batch, seq] input_ids, int64[batch, seq] attention_mask)
        => (float[batch, seq, 2] y) {
        rows = Gather(table, input_ids)
        mask = Cast<to = 1>(attention_mask)
        column = Unsqueeze(mask, last)
        y = Mul(rows, column)
    }"""
    onnx.save(free_model(text, table=TABLE, last=np.int64([2])), name)


def check_page(chromium, html):
    ids, mask = map(json.loads, re.findall(r"(?:input_ids|attention_mask): .*?(\[.*?\])", html))
    expected = TABLE[ids] * np.float32(mask)[:, None]
    np.testing.assert_array_equal(np.float32(shown_by(chromium, html).split()), expected.ravel())


def follow_guide(cli, output):
    """Runs the guide's command that writes `output`."""
    (command,) = re.findall(rf"webnn-py (.* -o {output})\n", GUIDE.read_text(encoding="utf-8"))
    status, *printed = cli(*command.split())
    assert status == 0, printed


@pytest.fixture
def adapted(chromium, cli):
    save_encoder("t5.onnx")
    Path("inputs").mkdir()
    for length in (5, 19):  # The pages use neither.
        ids = np.arange(length)[None] * 400
        np.savez(f"inputs/{length}.npz", input_ids=ids, attention_mask=np.ones_like(ids))
    follow_guide(cli, "t5-npu.onnx")


def test_the_guides_page_with_a_module(adapted, chromium, cli):
    follow_guide(cli, "t5.mjs")
    check_page(chromium, blocks(GUIDE, "html")[0])


def test_the_guides_page_with_onnxruntime_web(adapted, chromium):
    if not (packages := Path(__file__).with_name("node_modules")).is_dir():
        pytest.skip("needs `npm install` in tests/javascript")
    symlink(packages, "node_modules")
    check_page(chromium, blocks(GUIDE, "html")[1].replace("<output></output>", OUTPUT_ON_DISPATCH))


def test_sizes_share_their_weights_and_their_code(cli):
    save_encoder("m.onnx")
    assert cli("export", "m.onnx", "--dim", "batch=2,3", "--dim", "seq=4,5,6")[0] == 0
    assert TABLE.nbytes <= Path("m.bin").stat().st_size < TABLE.nbytes + 100
    assert Path("m.mjs").read_text().count("builder.gather(") == 1


def sizes_in(cli, module):
    script = f"import {{sizes}} from './{module}'; console.log(JSON.stringify(sizes))"
    Path("sizes.mjs").write_text(script)
    return json.loads(cli("js", "sizes.mjs")[1])


def test_examples_give_the_sizes_that_are_not_listed(cli):
    save_encoder("m.onnx")
    np.savez("x.npz", input_ids=np.ones((2, 7), np.int64))
    assert cli("export", "m.onnx", "--input", "x.npz", "--dim", "seq=4,5")[0] == 0
    assert sizes_in(cli, "m.mjs") == [{"batch": 2, "seq": 4}, {"batch": 2, "seq": 5}]
    assert cli("export", "m.onnx", "--input", "x.npz")[0] == 0
    assert sizes_in(cli, "m.mjs") == [{"batch": 2, "seq": 7}]


def save_sum():
    onnx.save(free_model("(float[a] x, float[b] z) => (float[a] y) { y = Add(x, z) }"), "m.onnx")


def test_combinations_that_the_model_refuses_are_left_out(cli):
    save_sum()
    status, _, errors = cli("export", "m.onnx", "--dim", "a=2,3", "--dim", "b=2,3")
    assert status == 0 and "left out a=2, b=3" in errors and "left out a=3, b=2" in errors
    assert sizes_in(cli, "m.mjs") == [{"a": 2, "b": 2}, {"a": 3, "b": 3}]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--dim a=2,3 --dim b=2", "at a=3: "),
        ("--dim a=2,3 --dim b=1 -o m2.onnx", "only a JavaScript module"),
        ("--dim a=2,,3 --dim b=1", "or NAME=A,B,C, not 'a=2,,3'"),
        ("--dim a=2,3", "--dim b=N"),
        ("--dim a=1 --dim b=1 --dim c=2,3", "no free dimension 'c'"),
        ("--dim a=1,2,3,4,5,6,7,8,9 --dim b=1,2,3,4,5,6,7,8", "72 combinations"),
    ],
)
def test_wrong_lists_write_nothing(flags, words, cli):
    save_sum()
    status, _, errors = cli("export", "m.onnx", *flags.split())
    assert status == 2 and words in " ".join(errors.split())
    assert os.listdir() == ["m.onnx"]
