"""Scripts under a checkout's testharness.js, and expectations."""

import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import numpy_engine
from tests.helpers.systems import SLOWDOWN, symlink
from tests.helpers.tables import case, tensor, write_table
from webnn_py.javascript import worker

# In the manner of today's helper: it fetches a file, registers late, and drops a case silently.
UTILS = """
const buildAndExecuteGraph = () => {};
const getZeroULPTolerance = () => ({metricType: 'ULP', value: 0});
const webnn_conformance_test = (cases, runner) => promise_test(async () => {
  const {dropped} = await (await fetch('/webnn/resources/required.json')).json();
  for (const {name} of cases.filter(({name}) => name !== dropped)) {
    promise_test(async () => runner(), `[required] ${name}`);
  }
});"""
CASES = json.dumps([case(tensor([1]), tensor([1]), name=name) for name in ("kept", "odd")])
TABLE = f"""// META: title=whole
// META: script=../resources/utils.js
webnn_conformance_test({CASES}, %s, getZeroULPTolerance);"""


@pytest.fixture(params=["hosted", "portable"] if worker.has_c_interface() else ["portable"])
def wpt(tmp_path, cli, request, monkeypatch):
    """Runs scripts in a small checkout. Gives the exit status, the rows by name, and stderr."""
    monkeypatch.setattr(worker, "has_c_interface", lambda: request.param == "hosted")
    worker.require("quickjs", "js")
    for folder in ("wpt/resources", "wpt/webnn/resources", "wpt/webnn/tests"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "fixtures/testharness.js", "wpt/resources")
    Path("wpt/webnn/resources/utils.js").write_text(UTILS)
    Path("wpt/webnn/resources/required.json").write_text('{"dropped": "odd"}')

    def run(*flags, **sources):
        for name, source in sources.items():
            Path(f"wpt/webnn/tests/{name}.js").write_text(source, "utf-8-sig", newline="\r\n")
        status, _, errors = cli("test", "wpt/webnn/tests", "--json", "report", *flags)
        return status, {row["name"]: row for row in report()}, errors

    return run


def report():
    return json.loads(Path("report").read_text())["results"]


def statuses(rows):
    return {name: row["status"] for name, row in rows.items()}


def test_each_subtest_is_reported(wpt):
    source = """promise_test(() => navigator.ml.createContext(), 'passes');
    promise_test(async () => { await 0;
      assert_equals(1, 2); }, 'fails');
    promise_test(async () => { throw 'optional'; }, 'optional');
    promise_test(() => new Promise(() => {}), 'hangs');"""
    status, rows, _ = wpt(a=source)
    assert status == 1
    assert list(statuses(rows).values()) == ["pass", "fail", "skip", "error", "error"]
    place = Path("wpt/webnn/tests/a.js")
    assert rows["fails"]["message"] == f"{place}: line 3: Error: expected 2 but got 1"
    assert "never finished" in rows["hangs"]["message"]


def test_a_keyword_does_not_hide_an_error_outside_the_subtests(wpt):
    status, rows, _ = wpt("-k", "wanted", a="promise_test(async () => {}, 'wanted'); nothing();")
    assert (status, rows["(outside the subtests)"]["status"]) == (1, "error")


def test_variants_follow_the_device(wpt):
    queries = [f"?op={op}&device={device}" for op in ("add", "sub") for device in ("cpu", "npu")]
    source = "".join(f"// META: variant={query}\n" for query in queries)
    source += "promise_test(async () => {}, location.search); promise_test(async () => {}, 'both');"
    status, rows, _ = wpt("--device", "npu:float16", a=source)
    assert (status, list(rows)) == (0, [queries[1], "both (op=add)", queries[3], "both (op=sub)"])
    assert "no variant for gpu" in wpt("--device", "gpu")[1][""]["message"]


def test_a_table_takes_the_table_path_unless_asked(wpt):
    assert statuses(wpt(a=TABLE % "buildAndExecuteGraph")[1]) == {"kept": "pass", "odd": "pass"}
    wanted = {"whole": "pass", "[required] kept": "pass", "odd": "skip"}
    assert statuses(wpt("--as-script")[1]) == wanted


def test_a_script_runs_on_an_engine_with_options(wpt):
    source = """promise_test(async () => {
      const builder = new MLGraphBuilder(await navigator.ml.createContext());
      await builder.build({y: builder.neg(builder.input('x', {dataType: 'float32', shape: []}))});
    }, 'builds');"""
    device = f"engine:{numpy_engine.__file__},fault=exit,at=build"
    rows = wpt("--as-script", "--device", device, a=source)[1]
    assert "exited with status 3" in rows["builds"]["message"]


def test_a_runner_of_its_own_and_subtests_beside_a_table_are_run(wpt):
    assert wpt(a=TABLE % "() => assert_equals(1, 2)")[1]["[required] kept"]["status"] == "fail"
    beside = TABLE % "buildAndExecuteGraph" + "promise_test(async () => {}, 'beside');"
    assert wpt(a=beside)[1]["beside"]["status"] == "pass"


@pytest.mark.parametrize("extra", ["Promise.resolve();", "location.search;"])
def test_a_table_whose_code_waits_or_reads_the_variant_runs_as_a_script(wpt, extra):
    assert "[required] kept" in wpt(a=TABLE % "buildAndExecuteGraph" + extra)[1]


def test_the_table_path_skips_what_todays_helper_drops(wpt):
    rows = wpt(
        a=TABLE.replace("float32", "uint8").replace("identity", "sqrt") % "buildAndExecuteGraph"
    )[1]
    assert statuses(rows) == {"kept": "skip", "odd": "skip"}


LATE = "add_completion_callback(async () => nothing());"


@pytest.mark.parametrize("fault", ["nothing();", "(async () => nothing())();", LATE])
def test_what_nothing_catches_fails_the_run(wpt, fault):
    if "async" in fault and not worker.has_c_interface():
        pytest.skip("only quickjs's C interface tells of a rejection that nothing handles")
    status, rows, _ = wpt("-k", "fine", a=f"promise_test(async () => {{}}, 'fine');\n{fault}")
    assert status == 1
    assert "a.js: line 2: ReferenceError" in rows["(outside the subtests)"]["message"]


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("promise_test(async () => { for (;;); });", f"time limit of {SLOWDOWN} s"),
        ("for (;;); webnn_conformance_test();", f"time limit of {SLOWDOWN} s"),
        ("promise_test(async () => { for (a = []; ; ) a.push(new Uint8Array(1e7)); });", "64 MiB"),
    ],
)
def test_a_file_is_stopped_at_a_limit_and_the_others_run(wpt, source, limit):
    other = "promise_test(async () => {}, 'other');"
    status, rows, errors = wpt(f"--time-limit={SLOWDOWN}", "--memory-limit=64", a=source, b=other)
    assert (status, statuses(rows)["other"]) == (2, "pass")
    assert "a.js: stopped at the" in errors and limit in errors


@pytest.mark.parametrize("helper", ["../../../secret.js", "link.txt"])
def test_a_helper_outside_the_checkout_is_refused(wpt, helper):
    Path("secret.js").write_text("promise_test(async () => {}, 'secret');")
    if helper == "link.txt":
        symlink(Path("secret.js").absolute(), "wpt/webnn/tests/link.txt")
    status, rows, errors = wpt(a=f"// META: script={helper}\n")
    assert (status, list(rows)) == (2, [""])
    assert "no file outside" in errors


def expect(*entries):
    Path("known").write_text(json.dumps({"xfail": [{"reason": "why", **e} for e in entries]}))
    return "--expectations", "known"


def test_expected_failures_and_unexpected_passes(wpt):
    source = "for (const n of [1, 2]) promise_test(async () => assert_equals(n, 1), `is ${n}`);"
    status, rows, _ = wpt(*expect({"file": "tests/a.js", "subtests": ["is 2"]}), a=source)
    assert (status, rows["is 2"]["status"], rows["is 2"]["message"]) == (0, "xfail", "why")
    status, rows, _ = wpt(*expect({"file": "a.js", "subtests": ["is 1", "is 2"]}))
    assert status == 1 and "unexpected pass" in rows["is 1"]["message"]
    for narrower in ({"file": "b.js"}, {"file": "a.js", "devices": ["npu"]}):
        assert wpt(*expect({"subtests": ["is 2"], **narrower}))[1]["is 2"]["status"] == "fail"


def test_expectations_cover_tables_unless_they_are_for_scripts(cli):
    write_table(Path("t.json"), case(tensor([1]), tensor([2])))
    entry = {"file": "t.json", "subtests": ["case"]}
    assert cli("test", "t.json", *expect(entry))[0] == 0
    assert cli("test", "t.json", *expect({**entry, "asScript": True}))[0] == 1


def test_pytest_runs_subtests(wpt, tmp_path, pytester):
    source = "for (const n of [1, 2, 3]) promise_test(async () => assert_equals(n, 1), `is ${n}`);"
    (tmp_path / "wpt/webnn/tests/a.js").write_text(source)
    _, known = expect({"file": "a.js", "subtests": ["is 2"]})
    flags = ["--webnn-tables", f"--webnn-expectations={known}", "--rootdir=."]
    result = pytester.runpytest_subprocess(*flags, tmp_path / "wpt/webnn/tests")
    result.assert_outcomes(passed=1, xfailed=1, failed=1)
