"""`webnn-py js`, and the binding under it."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.graphs import DEVICES
from tests.helpers.saved_graphs import VERSION_1, structure
from tests.helpers.systems import SLOWDOWN, symlink
from webnn_py import load, ml

START = """const context = await navigator.ml.createContext();
const builder = new MLGraphBuilder(context), f32 = (...shape) => ({dataType: 'float32', shape});
const x = builder.input('x', f32(2, 2));
const tensor = await context.createTensor({...f32(2), readable: true, writable: true});
const value = async (y, View = Float32Array) => {
  const target = await context.createTensor({dataType: y.dataType, shape: y.shape, readable: true});
  context.dispatch(await builder.build({y: builder.identity(y)}), {}, {y: target});
  return new View(await context.readTensor(target)).join();
};
"""


@pytest.fixture
def js(cli):
    Path("my site").mkdir()

    def run(source, *flags, name="main.js"):
        Path("my site", name).write_text(source, "utf-8-sig", newline="\r\n")
        return cli("js", f"my site/{name}", *flags)

    return run


@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        ("builder.reshape(x, new Set([1.9, '4', {valueOf: () => 1}])).shape", "1,4,1"),
        ("builder.reduceSum(x, {axes: [0], keepDimensions: 'yes', unknown: 1}).shape", "1,2"),
        ("builder.split(x, 2).length + builder.split(x, [2], null).length", "3"),
        ("builder.cumulativeSum(x, 2 ** 32 + 1).shape", "2,2"),
        ("builder.softmax(x, 2 ** 32 + 1)", "TypeError"),
        ("builder.softmax(x, NaN)", "TypeError"),
        ("builder.softmax(x, 1n)", "TypeError"),
        ("builder.softmax(x)", "TypeError"),
        ("builder.elu(x, {alpha: Infinity})", "TypeError"),
        ("builder.relu(x, 1)", "TypeError"),
        ("builder.relu({dataType: 'float32', shape: [1]})", "TypeError"),
        ("builder.gemm(x, x, {c: null})", "TypeError"),
        ("builder.cast(x, 'bfloat16')", "TypeError"),
        ("builder.input('y', {shape: [1]})", "TypeError"),
        ("new MLOperand()", "TypeError"),
        ("[Object.isFrozen(x.shape), x instanceof MLOperand, x]", "true,true,[object MLOperand]"),
        ("value(builder.constant('uint64', 2n ** 64n - 3n), BigUint64Array)", str(2**64 - 3)),
        ("value(builder.constant('uint64', 2 ** 63), BigUint64Array)", str(2**63)),
        ("value(builder.reciprocal(builder.constant('float32', -0)))", "-Infinity"),
        ("value(builder.constant('int8', -(10n ** 5000n)), Int8Array)", "-128"),
        (
            "[...new URLSearchParams('a=100%&b=%C3%A9'), ...new URLSearchParams({c: 1})]",
            "a,100%,b,é,c,1",
        ),
        ("value(builder.constant('float16', NaN), Float16Array)", "NaN"),
        ("value(builder.constant(f32(2), Float32Array.of(1, 2, 3).subarray(1)))", "2,3"),
        ("value(builder.constant(f32(1), new SharedArrayBuffer(4)))", "0"),
        (
            "value(builder.constant({dataType: 'int4', shape: [2]}, Uint8Array.of(159)),"
            "Uint8Array)",
            "159",
        ),
        ("builder.constant(f32(1), new Int32Array(1))", "TypeError"),
        ("builder.constant(f32(1), new DataView(new ArrayBuffer(4)))", "TypeError"),
        ("(b => (b.transfer(), builder.constant(f32(1), b)))(new ArrayBuffer(4))", "TypeError"),
        ("context.writeTensor(tensor, new Int32Array(2))", "TypeError"),
        (
            "(async a => (await context.readTensor(tensor, a), a))(Float32Array.of(1, 2, 3))",
            "0,0,3",
        ),
        ("[context.readTensor(tensor), tensor.destroy()][0]", "InvalidStateError"),
        ("context.destroy() ?? context.lost.then(() => builder.relu(x))", "InvalidStateError"),
        ("builder.build({}).catch((error) => `later ${error.name}`)", "later TypeError"),
        ("navigator.ml.createContext({deviceType: 'npu:float16'})", "TypeError"),
        (
            "context.createConstantTensor(f32(1), Float32Array.of(7))"
            ".then((t) => value(builder.constant(t)))",
            "7",
        ),
        ("context.opSupportLimits().conv2d.input.rankRange.max", "4"),
    ],
)
def test_the_binding(js, expression, answer):
    source = (
        f"try {{ console.log(String(await ({expression}))); }} catch (e) {{ console.log(e.name); }}"
    )
    assert js(START + source) == (0, f"{answer}\n", "")


@pytest.mark.parametrize(
    ("device", "answer"), [*((d, 2049) for d in DEVICES), ("npu:float16", 2048)]
)
def test_the_device_flag_decides_what_runs(js, device, answer):
    source = "console.log(await value(builder.constant('float32', 2049)));"
    assert js(START + source, "--device", device)[:2] == (0, f"{answer}\n")


def test_timers_jobs_and_the_console(js):
    source = """#!/usr/bin/env webnn-py js
    let count = 0;
    const id = setInterval(() => ++count === 2 && clearInterval(id), 1);
    setTimeout((word) => console.log(word, count), 100, 'last');
    clearTimeout(setTimeout(() => console.log('never')));
    queueMicrotask(() => console.warn('%s is %d', 'job', 2.5));
    console.log({a: [1n, 'b'], c: Float32Array.of(-0)}, '[red]\\x1b[2J');"""
    out = '{a: [1n, "b"], c: Float32Array(1) [-0]} [red]\\x1b[2J\nlast 2\n'
    assert js(source) == (0, out, "job is 2\n")


def test_modules_and_files_under_the_folder(js):
    Path("my site/lib é").mkdir()
    Path("my site/lib é/a.json").write_text('{"n": 3}', "utf-8-sig")
    Path("my site/lib é/a.mjs").write_text(
        "export const {n} = await (await fetch(new URL('a.json', import.meta.url))).json();"
    )
    source = """import {n} from './lib é/a.mjs';
    const same = await import('/lib é/a.mjs'), text = await (await fetch('lib é/a.json')).text();
    console.log(n, same.n, text, (await fetch('none')).status);"""
    assert js(source) == (0, '3 3 {"n": 3} 404\n', "")


@pytest.mark.parametrize("call", ["fetch", "import"])
@pytest.mark.parametrize(
    "url",
    [
        "../secret.js",
        "./link.js",
        "./%2e%2e/secret.js",
        "/../secret.js",
        "FILE",
        "http://a.invalid/",
    ],
)
def test_nothing_outside_the_folder_is_reached(js, call, url):
    secret = Path("secret.js").absolute()
    secret.write_text("console.log('secret');")
    symlink(secret, "my site/link.js")
    status, out, errors = js(f"{call}('{url.replace('FILE', secret.as_uri())}');")
    assert (status, out) == (1, "")
    assert "no file outside" in errors or "no network" in errors


def test_a_folder_whose_name_begins_alike_is_outside(js):
    Path("my site 2").mkdir()
    Path("my site 2/a.txt").write_text("text")
    status, _, errors = js("fetch('../my site 2/a.txt');")
    assert status == 1
    assert "no file outside" in errors


def test_a_response_is_ok_only_if_the_file_is_there(js):
    source = "console.log((await fetch('main.js')).ok, (await fetch('none')).ok);"
    assert js(source) == (0, "true false\n", "")


def test_only_a_failed_assertion_is_printed(js):
    source = "console.assert(1, 'holds'); console.assert(0, 'broken');"
    assert js(source) == (0, "", "Assertion failed broken\n")


@pytest.mark.parametrize("name", ["main.js", "main.mjs"])
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("null.x;", "TypeError"),
        ("const = 1;", "SyntaxError"),
        ("(async () => { await 0; throw new Error('late'); })();", "Error: late"),
        ("setTimeout(() => nothing());", "ReferenceError"),
        ("queueMicrotask(() => nothing());", "ReferenceError"),
        ("Promise.reject(42);", "42"),
        ("Promise.reject(null);", "null"),
        ("navigator.ml.createContext().then((c) => new MLGraphBuilder(c).relu(1));", "TypeError"),
        ("const f = () => f() + 1; f();", "RangeError"),
    ],
)
def test_a_failure_shows_its_file_and_line(js, name, source, cause):
    status, _, errors = js(f"// one\n{source}", name=name)
    assert status == 1
    assert errors.startswith(f"error: my site/{name}: line 2: {cause}")


def test_a_missing_export_is_named(js):
    Path("my site/lib.mjs").write_text("export const a = 1;")
    assert "SyntaxError: Could not find export 'b'" in js("import {b} from './lib.mjs';")[2]


def test_a_rejection_that_is_handled_in_time_is_no_failure(js):
    assert js("const p = Promise.reject(1); await 0; p.catch(() => {});") == (0, "", "")


def test_an_await_that_never_ends_is_a_failure(js):
    status, _, errors = js("await new Promise(() => {});")
    assert status == 1 and "main.js: its top-level await never finished" in errors


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("for (;;) try { for (;;); } catch {}", f"time limit of {2 * SLOWDOWN} s"),
        ("setInterval(() => {}, 1);", f"time limit of {2 * SLOWDOWN} s"),
        ("for (;;) context.opSupportLimits(), await context.readTensor(tensor);", "time limit"),
        ("for (let a; ; ) a = [a];", "memory limit of 64 MiB"),
        ("let a; (async () => { await 0; for (;;) a = {a}; })().then(() => 1);", "memory limit"),
        ("(async () => { await 0; for (let a; ; ) a = [a]; })();", "memory limit of 64 MiB"),
        ("for (const a = []; ; ) a.push({}, new Array(1e4).fill(1));", "memory limit of 64 MiB"),
        ("for (const a = []; ; ) a.push(await context.createTensor(f32(1e6)));", "memory limit"),
        ("for (;;) try { builder.constant(f32(1e6), new Float32Array(1e6)); } catch {}", "memory"),
    ],
)
def test_limits(js, source, limit):
    status, _, errors = js(START + source, f"--time-limit={2 * SLOWDOWN}", "--memory-limit=64")
    assert status == 2
    assert errors.startswith(f"error: my site/main.js: stopped at the {limit}")


def test_tensors_that_a_script_drops_do_not_count(js):
    source = "for (let i = 0; i < 100; i++) await context.createTensor(f32(1e6));"
    assert js(START + source, "--memory-limit=64") == (0, "", "")


RUN_EXPORT = """import {build} from './model.mjs';
const context = await navigator.ml.createContext();
const graph = await build(context);
"""


def test_every_operator_comes_back_from_export_through_save(js, cli):
    assert cli("export", str(VERSION_1), "-o", "my site/model.mjs")[0] == 0
    assert js(RUN_EXPORT + "context.destroy();", "--save", "saved")[0] == 0
    graphs = [load(path, ml.create_context()) for path in (VERSION_1, "saved")]
    (*wanted, wanted_outputs), (*body, outputs) = map(structure, graphs)
    assert (body, dict(outputs)) == (wanted, dict(wanted_outputs))
    assert "built no graph" in js("", "--save", "saved")[2]


def test_exported_minilm_matches_python(js, cli, minilm):
    model, sizes = minilm("onnx/model.onnx"), {"batch_size": 1, "sequence_length": 4}
    flags = [f"--dim={name}={size}" for name, size in sizes.items()]
    assert cli("export", model, "-o", "my site/model.mjs", *flags)[0] == 0
    inputs = {
        "input_ids": [101, 7592, 2088, 102],
        "attention_mask": [1] * 4,
        "token_type_ids": [0] * 4,
    }
    source = f"""import {{inputs, outputs}} from './model.mjs';
    const sources = {json.dumps(inputs)};
    for (const [name, values] of Object.entries(sources)) {{
      sources[name] = await context.createTensor({{...inputs[name], writable: true}});
      context.writeTensor(sources[name], BigInt64Array.from(values, BigInt));
    }}
    const y = await context.createTensor({{...outputs.last_hidden_state, readable: true}});
    context.dispatch(graph, sources, {{last_hidden_state: y}});
    console.log(`[${{new Float32Array(await context.readTensor(y))}}]`);"""
    status, out, _ = js(RUN_EXPORT + source)
    context = ml.create_context()
    arrays = {name: np.int64([values]) for name, values in inputs.items()}
    expected = context.compute(load(model, context, sizes), arrays)["last_hidden_state"]
    assert (status, json.loads(out)) == (0, expected.ravel().tolist())
