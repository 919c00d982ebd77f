"""Tables in JavaScript."""

import json

import pytest

from tests.helpers.tables import case, outcomes, tensor
from webnn_py.conformance.suite import Settings, read_tests
from webnn_py.errors import DataError
from webnn_py.javascript.worker import ScriptLimits
from webnn_py.operators.tolerance import Tolerance

SIGMOID = json.dumps(case(tensor(0, [2, 3]), tensor(0.5, [2, 3]), "sigmoid", tolerance=None))
HEADER = f"// META: script=../resources/utils.js\n'use strict';\nconst tests = [{SIGMOID}];\n"
TODAY = "webnn_conformance_test(tests, buildAndExecuteGraph, {});"
OLDER = """if (navigator.ml) tests.filter(isTargetTest).forEach(
    (test) => webnn_conformance_test(buildAndExecuteGraph, {}, test, true));"""
UTILS = """'use strict';
const variant = new URLSearchParams(window.location.search).get('device') ?? location.search;
const buildAndExecuteGraph = async () => {};
const getPrecisionTolerance = (graph, operands) =>
    ({metricType: 'ULP', value: 100 + operands.y.shape[1]});
const webnn_conformance_test = () => promise_test(async () => {});
"""
conventions = pytest.mark.parametrize("convention", [TODAY, OLDER], ids=["today", "older"])


def read_script(path, limits):
    return read_tests(path, Settings(limits=limits))


@pytest.fixture
def script(tmp_path):
    def write(source, utils=None):
        for name, text in (("tests/a b.https.any.js", source), ("resources/utils.js", utils)):
            if text is not None:
                (tmp_path / name).parent.mkdir()
                (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
        return tmp_path / "tests/a b.https.any.js"

    return write


@conventions
@pytest.mark.parametrize(
    ("utils", "function", "tolerance"),
    [
        (None, "getPrecisionTolerance", ("ULP", 34)),
        (UTILS, "getPrecisionTolerance", ("ULP", 103)),
        (None, "() => ({metricType: 'ATOL', value: 1 / 4})", ("ATOL", 0.25)),
        (UTILS, "() => ({metricType: 'ATOL', value: 1 / 4})", ("ATOL", 0.25)),
        (None, "(g, o) => getSoftmaxPrecisionTolerance(g.operators[0], g, o)", ("ULP", 34)),
        (None, "(g) => ({metricType: 'ULP', value: getReducedElementCount(g)})", ("ULP", 6)),
        (None, "() => ({metricType: 'ULP', value: undefined})", ("ULP", 0)),
    ],
    ids=["alone", "tree", "own alone", "own in tree", "share", "helper", "undefined"],
)
def test_tolerances(script, convention, utils, function, tolerance):
    (outcome,) = outcomes(script(HEADER + convention.format(function), utils))
    assert (outcome.status, outcome.tolerance) == ("pass", Tolerance(*tolerance))


def test_without_its_helper_a_script_gets_no_more_than_wpt_allows(script):
    """WPT's sum has 34 for sigmoid, and nothing for exp."""
    first = (
        "tests[0].graph.operators.unshift({name: 'exp', arguments: [{input: 'x'}], outputs: 'e'});"
    )
    rest = "tests[0].graph.operators[1].arguments[0].input = 'e';"
    (outcome,) = outcomes(script(HEADER + first + rest + TODAY.format("getPrecisionTolerance")))
    assert outcome.tolerance == Tolerance("ULP", 34)


def test_values_that_json_lacks_arrive_exactly(script):
    source = """
    const make = (dataType, data) => {
      const tensor = {data, descriptor: {shape: [data.length], dataType}};
      const operators = [{name: 'identity', arguments: [{input: 'x'}, , ], outputs: 'y'}];
      const graph = {inputs: {x: tensor}, operators, expectedOutputs: {y: structuredClone(tensor)}};
      return {name: 'a\\0b', graph};
    };
    webnn_conformance_test(
        [make('uint64', [2n ** 64n - 1n, 2 ** 63]), , make('float32', Float32Array.of(-0, NaN))],
        () => {}, getZeroULPTolerance);"""
    table = read_script(script(source), ScriptLimits())
    integers, floats = (entry.inputs["x"].values.tolist() for entry in table.cases)
    assert integers == [2**64 - 1, 2**63]
    assert str(floats) == "[-0.0, nan]"
    assert table.cases[0].name == "a\0b"
    assert "hole" in table.notes[0]
    assert "standard runner" in table.cases[0].notes[-1]


@pytest.mark.parametrize(
    "source", ["promise_test(async () => {});", "validateUnary('abs');", "throw Error('no ?op=');"]
)
def test_a_script_without_a_table_is_skipped(script, source):
    (outcome,) = outcomes(script(source))
    assert outcome.status == "skip"
    assert "no case table" in outcome.message


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("\n\nconst = 1;", "line 3: SyntaxError"),
        (HEADER + TODAY.format("missing"), "line 4: ReferenceError: missing is not defined"),
        (HEADER + TODAY.format("(g) => g.no.such"), "tolerance function threw TypeError"),
        (HEADER + TODAY.format("() => ({metricType: 'RTOL', value: 1})"), "RTOL"),
        (HEADER + "tests[0].graph.loop = tests;" + TODAY.format("null"), "not plain data"),
        (HEADER + "delete tests[0].name;" + TODAY.format("null"), "tests[0]: 'name' is a required"),
        ("\n'\0';", "line 2: a NUL character"),
        ("const f = () => f() + 1; f();", "stack"),
        ("const kept = []; for (;;) kept.push(new Uint8Array(1e7));", "memory limit of 64 MiB"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_script_names_the_file_and_the_cause(script, source, cause):
    path = script(source)
    with pytest.raises(DataError) as error:
        read_script(path, ScriptLimits(mebibytes=64))
    assert str(error.value).startswith(f"{path}: ")
    assert cause in str(error.value)


@pytest.mark.parametrize(
    "source",
    [
        "for (;;) try { for (;;); } catch {}",
        "Array.prototype.indexOf.call({length: 2 ** 53 - 1}, 1);",
        HEADER + TODAY.format("() => { for (;;); }"),
    ],
    ids=["loop", "native loop", "tolerance function"],
)
def test_an_endless_script_is_stopped(script, source):
    with pytest.raises(DataError, match="time limit of 1 s"):
        read_script(script(source), ScriptLimits(seconds=1))


def test_a_broken_helper_is_blamed(script):
    (outcome,) = outcomes(script(HEADER + TODAY.format("getPrecisionTolerance"), "\nnope();"))
    assert outcome.status == "error"
    assert "utils.js: line 2: ReferenceError" in outcome.message
