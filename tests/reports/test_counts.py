"""Each report counts each status on each device."""

import io
import json
from pathlib import Path
from xml.etree import ElementTree

from rich.console import Console

from tests.helpers.tables import case, tensor, write_table
from webnn_py.conformance.cases import Outcome, Result, Run
from webnn_py.reports.results import render_json, render_junit
from webnn_py.reports.terminal import print_run

COUNTS = {
    "cpu": {"pass": 1, "fail": 2, "error": 3, "skip": 4, "xfail": 5},
    "npu": {"pass": 15, "fail": 0, "error": 0, "skip": 0, "xfail": 0},
}
RUN = Run(
    {"cpu": "one", "npu": "other"},
    [
        Result("t.json", f"{status} {n}", device, Outcome(status, "why"))
        for device, counts in COUNTS.items()
        for status, count in counts.items()
        for n in range(count)
    ],
)


def test_json():
    assert json.loads(render_json(RUN))["summary"] == COUNTS


def test_junit():
    root = ElementTree.fromstring(render_junit(RUN))
    keys = ("tests", "failures", "errors", "skipped")
    totals = [[int(element.get(key)) for key in keys] for element in (root, *root)]
    assert totals == [[30, 2, 3, 9], [15, 2, 3, 9], [15, 0, 0, 0]]
    tags = [child.tag for child in root.findall("testsuite/testcase/*")]
    assert tags == ["failure"] * 2 + ["error"] * 3 + ["skipped"] * 9


def test_terminal():
    console = Console(file=io.StringIO(), width=100, color_system=None)
    print_run(RUN, console)
    lines = console.file.getvalue().splitlines()
    assert ["t.json", "1/15", "15/15"] in map(str.split, lines)
    assert lines[-2:] == [
        "cpu: 1 passed, 2 failed, 3 in error, 4 skipped, 5 failed as expected (one)",
        "npu: 15 passed (other)",
    ]


def test_the_html_flag_writes_a_page(cli):
    write_table(Path("t.json"), case(tensor([1]), tensor([2]), name="the wrong one"))
    assert cli("test", "t.json", "--html", "page")[0] == 1
    page = Path("page").read_text(encoding="utf-8")
    assert page.lower().startswith("<!doctype html>")
    assert "the wrong one" in page
