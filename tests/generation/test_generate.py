"""`webnn-py generate`."""

import json
import os
import re
import shutil
from pathlib import Path
from random import Random

import pytest

from tests.conformance.test_own_tables import reproduces
from tests.generated.test_calls import assert_agrees
from tests.generated.test_judges import array, values_of
from tests.helpers.tables import case, outcomes, tensor, write_table
from tests.oracle.graphs import OPERATORS as KNOWN_TO_THE_ORACLE
from tests.oracle.graphs import evaluate
from tests.records import RECORD_OF
from tests.records.judging import judge
from webnn_py.generation.rich.chains import Drawer
from webnn_py.operators.limits import Limits

HALF_ACCUMULATOR = {
    "extends": "npu",
    "arithmetic": {"accumulator": "float16", "flushSubnormals": True},
}


def cases(path):
    return json.loads(Path(path).read_text())["tests"]


def operator_of(entry):
    return entry["graph"]["operators"][0]["name"]


def assert_all_pass(path, device, count):
    assert [outcome.message or outcome.status for outcome in outcomes(Path(path), device)] == [
        "pass"
    ] * count


def test_every_operator_and_type_agrees_with_its_judge_and_is_fair(cli):
    assert cli("generate", "--count", 2, "-o", "t.json")[0] == 0
    table = cases("t.json")
    assert set(map(operator_of, table)) == set(RECORD_OF)
    for entry in table:
        graph, tolerance = entry["graph"], entry["tolerance"].values()
        judged = judge(operator_of(entry), values_of(graph))
        for expected, exact in zip(graph["expectedOutputs"].values(), judged, strict=True):
            assert_agrees(array(expected), exact, tolerance, 0)
        if operator_of(entry) in KNOWN_TO_THE_ORACLE:
            assert reproduces(entry, evaluate(graph)[0]), entry["name"]
    Path("rough.json").write_text(json.dumps(HALF_ACCUMULATOR))
    for device in ("gpu", "npu:rough.json"):
        assert_all_pass("t.json", device, len(table))


def test_every_float16_case_passes_on_the_float16_npu(cli):
    assert cli("generate", "--type", "float16", "--count", 2, "-o", "t.json")[0] == 0
    assert_all_pass("t.json", "npu:float16", len(cases("t.json")))


def test_a_case_depends_on_its_seed_alone(cli):
    def table(*arguments):
        return json.loads(cli("generate", "--type", "float16", *arguments)[1])["tests"]

    few = table("conv_transpose2d", "--count", 2)
    assert few == table("add", "convTranspose2d")[5:7]
    assert few[0]["graph"] != table("convTranspose2d", "--seed", 1)[0]["graph"]


def test_a_script_holds_the_same_cases(cli):
    for name in ("t.json", "t.https.any.js"):
        cli("generate", "isNaN", "tile", "sin", "split", "-o", name)
    assert outcomes(Path("t.https.any.js")) == outcomes(Path("t.json"))
    assert_all_pass("t.https.any.js", "cpu", len(cases("t.json")))
    assert "n, " in Path("t.https.any.js").read_text()  # Large integers are BigInts.


@pytest.mark.skipif("WPT_ROOT" not in os.environ, reason="needs a WPT checkout in WPT_ROOT")
def test_a_script_runs_in_a_wpt_checkout(cli):
    for name in ("resources/testharness.js", "webnn/resources/utils.js"):
        Path(name).parent.mkdir(parents=True)
        shutil.copy(Path(os.environ["WPT_ROOT"], name), name)
    cli("generate", "--count", 2, "-o", "webnn/conformance_tests/all.https.any.js")
    table = outcomes(Path("webnn/conformance_tests/all.https.any.js"))
    status, out, _ = cli("test", "webnn/conformance_tests", "--as-script")
    # Older helpers of WPT lose the few cases of isNaN and isInfinite that have a float16 NaN.
    assert status == 0 and 0 <= len(table) - int(re.search(r"cpu: (\d+) passed \(", out)[1]) <= 4


def test_filling_in_a_table(cli):
    absent, shaped, whole = (
        case(tensor([0, -1, "Infinity"]), tensor(5, [3]), "exp") for _ in range(3)
    )
    del absent["graph"]["expectedOutputs"], absent["tolerance"]
    absent["graph"]["operators"].append(
        {"name": "neg", "arguments": [{"input": "y"}], "outputs": "z"}
    )
    del shaped["graph"]["expectedOutputs"]["y"]["data"]
    assert (
        cli(
            "generate", "--fill", write_table(Path("t.json"), absent, shaped, whole), "-o", "f.json"
        )[0]
        == 0
    )
    first, second, third = cases("f.json")
    assert first["graph"]["expectedOutputs"] == {
        "z": tensor([-1, pytest.approx(-0.36787944), "-Infinity"])
    }
    assert first["tolerance"] == {"metricType": "ULP", "value": 32}
    assert second["graph"]["expectedOutputs"]["y"]["data"][0] == 1
    assert third == whole


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["conv2D"], "did you mean 'conv2d'"),
        (["exp", "--type", "int8"], "exp takes float32, float16"),
        (["--type", "Float32"], "'float32'"),
        (["--count", 10**9], "limit"),
        (["--fill", "t.json"], "descriptor of 'y'"),
    ],
)
def test_bad_usage(cli, arguments, cause):
    write_table(Path("t.json"), case(tensor([1]), tensor(None, [2])))
    status, _, errors = cli("generate", *arguments)
    assert status == 2 and cause in errors


@pytest.mark.parametrize("operator", ["tanh", "instanceNormalization"])
def test_ordinary_data_is_fair_where_the_share_in_ulp_is_too_wide_to_use(operator):
    drawer = Drawer(Random(0), Limits(), 4)
    assert sum(drawer.draw_plain(operator, "float16") is not None for _ in range(20)) > 10
