"""The command line and its reports."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.helpers.tables import case, tensor, write_table
from webnn_py import ml

RIGHT = case(tensor([1]), tensor([1]), name="right")
WRONG = case(tensor([1]), tensor([1 + 2**-22]), name="wrong")


def test_json_report_has_every_case_on_every_device(cli, tmp_path):
    write_table(tmp_path / "t.json", RIGHT, WRONG)
    status, out, _ = cli("test", "t.json", "--device", "cpu", "--device", "npu", "--json", "o/r")
    report = json.loads((tmp_path / "o/r").read_text())
    keys = ("file", "name", "device", "status", "distance", "tolerance")
    assert status == 1
    assert [tuple(row[key] for key in keys) for row in report["results"]] == [
        ("t.json", "right", "cpu", "pass", 0, 0),
        ("t.json", "right", "npu", "pass", 0, 0),
        ("t.json", "wrong", "cpu", "fail", 2, 0),
        ("t.json", "wrong", "npu", "fail", 2, 0),
    ]
    really_ran = ml.create_context(device_type="npu").device
    assert report["devices"]["npu"] == really_ran
    assert really_ran in out
    assert "FAIL t.json: wrong [cpu, npu]: output 'y' at index 0" in out


def test_names_stay_text_in_every_report(cli, tmp_path):
    name = "[/bold]<b>&\x1b[31m\0\ud800:smile:"
    write_table(tmp_path / "[red].json", case(tensor([1]), tensor(["NaN"]), name=name))
    _, out, _ = cli("test", "[red].json", "--json", "r", "--junit", "x")
    escaped = r"[/bold]<b>&\x1b[31m\x00\ud800:smile:"
    assert f"[red].json: {escaped}" in out
    (row,) = json.loads((tmp_path / "r").read_text())["results"]
    assert (row["name"], row["distance"]) == (name, None)
    suite = ElementTree.parse(tmp_path / "x").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("1", "1")
    assert suite.find("properties/property").get("value") == ml.create_context().device
    assert suite.find("testcase").get("name") == escaped
    assert "expected nan" in suite.find("testcase/failure").get("message")


def test_a_bad_file_is_reported_once_and_the_others_run(cli, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a.json").write_text("{")
    (tmp_path / "notes.txt").write_text("not a table")
    write_table(tmp_path / "sub/b.json", RIGHT)
    status, out, err = cli("test", ".", "sub/b.json", "gone.js", "--device=cpu", "--device=npu")
    assert status == 2
    assert [line.split(":")[1] for line in err.splitlines()] == [" a.json", " gone.js"]
    assert "cpu: 1 passed, 2 in error" in out


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["-k", "RIGHT"], 0, "1 passed"),
        (["-k", "absent"], 2, "found no case whose name holds 'absent'"),
        (["--device", "tpu"], 2, "tpu"),
        (["--json", "t.json/r"], 2, "cannot be written"),
        (["--jsno"], 2, "No such option"),
    ],
)
def test_exit_status(cli, tmp_path, arguments, status, text):
    write_table(tmp_path / "t.json", RIGHT, WRONG)
    found, out, err = cli("test", "t.json", *arguments)
    assert found == status
    assert text in out + err


def test_a_run_without_cases_is_bad_input(cli, tmp_path):
    assert cli("test", ".")[0] == 2
    (tmp_path / "tensor.js").write_text("promise_test(async () => {});")
    status, out, _ = cli("test", ".")
    assert status == 2
    assert "SKIP tensor.js: the script has no case table" in out


def test_devices(cli):
    status, out, err = cli("devices")
    assert (status, err) == (0, "")
    assert {"cpu", "gpu", "npu"} <= {line.split()[0] for line in out.splitlines() if line.strip()}


def test_the_module_runs_and_warns_in_one_line(tmp_path):
    torch = pytest.importorskip("torch")
    path = write_table(tmp_path / "t.json", RIGHT)
    command = [sys.executable, "-m", "webnn_py", "test", path, "--device", "gpu"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    has_gpu = torch.cuda.is_available() or torch.backends.mps.is_available()
    assert [line[:8] for line in done.stderr.splitlines()] == ([] if has_gpu else ["warning:"])
