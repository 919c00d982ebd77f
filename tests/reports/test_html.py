"""The HTML reports, as headless Chromium shows them."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from tests.helpers.graphs import build
from tests.helpers.tables import case, tensor, write_table
from webnn_py import compare, ml
from webnn_py.cli import main
from webnn_py.reports.html import render_comparison

HOSTILE = "</script><!--<script>\"'><img src=x onerror=document.title=1>{{7*7}}&amp;é"
PROBE = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((e) => e.textContent.trim().replace(/\\s+/g, " "));
const column = (i) => texts(`tbody td:nth-child(${i + 1})`);
const sortBy = (i) => all(".columns button")[i].click();
document.body.textContent = JSON.stringify((() => { %s })());
</script>"""


@pytest.fixture
def browse(tmp_path):
    """Open a page, run a function body in it, and give back what that returns."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")

    def browse(page, script):
        path = tmp_path / "probed.html"
        path.write_bytes(page + (PROBE % script).encode())
        flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
        document = subprocess.run(
            [*command, path.as_uri()], capture_output=True, check=True, timeout=120
        ).stdout.decode()
        return json.loads(html.unescape(re.search("<body>(.*)</body>", document, re.S)[1]))

    return browse


def error(relative=0, **counts):
    zeros = dict.fromkeys(["ulp", "absolute", "infinities", "nans", "saturated", "flushed"], 0)
    return {**zeros, "relative": relative, **counts}


def node(index, relative=0, **fields):
    return {
        "index": index,
        "label": f"n{index}",
        "operator": "relu",
        "data_type": "float32",
        "shape": [2],
        "precision": "float16",
        "device": "npu",
        "reason": None,
        "accumulated": error(relative),
        "isolated": error(),
        "tolerance": {"metric": "ULP", "value": 0},
        "cause": None,
        "range": [-1, 1],
        "limits": [2**-14, 65504],
        **fields,
    }


def cause(index, **fields):
    found = {"index": index, "label": "", "operator": "relu", "cause": "nan", "message": "NaN"}
    return {**found, "nodes": [index], "error_alone": 1, "error_without": 0, **fields}


def report(nodes, name="npu", causes=(), **fields):
    device = {"description": name, "error": 0, "warnings": [], "notes": [], "causes": causes}
    device |= {"outputs": {}, "worst_place": None, "costliest_layers": []}
    device |= {
        "verdict": "fail" if causes else "pass",
        "first_divergence": next(iter(causes), None),
    }
    return {
        "baseline": "reference",
        "baseline_description": "float64",
        "against_original": False,
        "metric": "rms",
        "max_error": 0.01,
        "input_sets": ["inputs"],
        "coverage": "one set",
        "warnings": [],
        "devices": {name: {**device, "nodes": nodes, **fields}},
    }


def test_a_real_overflow_is_named_and_its_device_is_shown_first(browse):
    x = np.float32([1, 400])
    _, graph = build("cpu", lambda builder, x: builder.mul(x, x, label="square"), x=x)
    found = compare(graph, {"x": x}, devices=["cpu", "npu:float16"]).to_dict()
    script = """const causes = column(13), select = all("select")[0];
        select.selectedIndex = 0;
        select.dispatchEvent(new Event("change"));
        return [texts(".verdict"), causes, column(13)]"""
    assert browse(render_comparison({"model": found}), script) == [
        ["cpu passes", "npu:float16 fails"],
        ["overflow"],
        [""],
    ]


def test_five_thousand_nodes_are_sorted_paged_and_filtered(browse):
    errors = 10 ** np.random.default_rng(0).uniform(-12, 3, 5000)
    page = render_comparison({"big": report([node(i, e) for i, e in enumerate(errors.tolist())])})
    script = """const seen = [];
        for (const step of [() => sortBy(5), () => all(".next")[0].click(), () => sortBy(5),
                            () => sortBy(1)]) {
            step();
            seen.push(column(0).map(Number));
        }
        all("input")[0].value = "N499";
        all("input")[0].dispatchEvent(new Event("input"));
        return [...seen, column(0).map(Number)]"""
    worst, second_page, best, by_label, filtered = browse(page, script)
    assert worst + second_page == np.argsort(-errors)[:200].tolist()
    assert best == np.argsort(errors)[:100].tolist()
    assert by_label == list(range(100))
    assert filtered == [499, *range(4990, 5000)]


def test_nodes_fold_by_their_labels_and_open_again(browse):
    labels = [
        f"/model/layers.{layer}/{part}" for layer in range(1, 4) for part in ("Add", "Add_1", "Pow")
    ]
    page = render_comparison(
        {"m": report([node(i, i / 16, label=x) for i, x in enumerate(labels)])}
    )
    script = """const seen = [], folding = all(".fold")[0];
        for (const way of ["repeats", "layers"]) {
            folding.value = way;
            folding.dispatchEvent(new Event("change"));
            seen.push(column(1), column(5));
        }
        all(".folded")[1].click();
        return [...seen, column(0)]"""
    assert browse(page, script) == [
        ["/model/layers/Add (6 nodes)", "/model/layers/Pow (3 nodes)"],
        ["0.438", "0.5"],
        [f"/model/layers.{layer} (3 nodes)" for layer in range(1, 4)],
        ["0.125", "0.313", "0.5"],
        ["0", "3", "3", "4", "5", "6"],
    ]


def points(browse, page, *selectors):
    script = f"""return {json.dumps(selectors)}.map(
        (selector) => all(selector).at(0).getAttribute("d").match(/[\\d.]+,[\\d.]+/g))"""
    return [np.array([xy.split(",") for xy in path], float) for path in browse(page, script)]


def test_ranges_are_shown_against_the_limit_and_a_mask_does_not_flatten_them(browse):
    sizes = [1, 100, 20_000, 1e5, 3e38]
    page = render_comparison({"m": report([node(i, range=[-x, 0]) for i, x in enumerate(sizes)])})
    selectors = ".dots.good", ".dots.warn", ".dots.bad", "figure + figure .limit"
    fits, near, past, limit = (path[:, 1] for path in points(browse, page, *selectors))
    assert fits[0] - 20 > fits[1] > near.item() > limit.item() > past[0] > past[1]


def test_the_plot_is_logarithmic_and_marks_the_right_nodes(browse):
    nodes = [node(0, 1e-6), node(1, 1e-4, reason="no"), node(2, 1e-2), node(3), node(4)]
    nodes[3]["accumulated"] = error(nans=1)
    page = render_comparison({"m": report(nodes, causes=[cause(2, nodes=[2, 3])])})
    trace, *marks = points(
        browse, page, ".dots.accumulated", ".first", ".repeats", ".dots.fallback"
    )
    x, y = trace.T
    assert y[4] > y[0] > y[1] > y[2] > y[3]
    assert y[0] - y[1] == pytest.approx(y[1] - y[2], abs=0.2)
    assert [mark[:, 0].tolist() for mark in marks] == [[x[2]], [x[3]], [x[1]]]


def test_of_many_cases_the_diverging_come_first_and_open_on_demand(browse):
    reports = {f"case {i}": report([node(0)]) for i in range(200)}
    reports["case 150"] = report([node(0, label="late")], causes=[cause(0)])
    script = """const before = column(1), section = all(".case")[0];
        section.open = true;
        section.dispatchEvent(new Event("toggle"));
        return [texts(".verdict")[0], texts("summary")[0], before, column(1)]"""
    assert browse(render_comparison(reports), script) == [
        "199 of 200 cases pass",
        "case 150 npu: relu #0",
        [],
        ["late"],
    ]


def test_text_in_a_comparison_stays_text(browse):
    text, shown = HOSTILE + "\u202e\0\ud800", HOSTILE + r"\u202e\x00\ud800"
    finding = cause(0, label=text, message=text)
    profile = {"keepFloat32": [text]}
    found = report(
        [node(0, label=text, reason=text)],
        text,
        causes=[finding],
        suggestion={"message": text, "profile": profile},
    )
    found |= {"warnings": [finding], "coverage": text}
    script = """return [all("img, [src], [href], [onerror]").length, texts("pre")[0],
        ...["summary b", ".verdict", "option", "figcaption", ".notice:not(div)", "li", ".coverage"]
            .map((s) => texts(s)[0]),
        ...column(1), ...column(14)]"""
    injected, pasted, *cells = browse(render_comparison({text: found}), script)
    assert injected == 0
    assert json.loads(pasted) == profile
    assert [shown in cell for cell in cells] == [True] * 9


def test_the_picture_shows_where_the_error_is(browse):
    x = np.ones((2, 4, 10), np.float32)
    x[1, 2, 7] = 400
    _, graph = build("cpu", lambda builder, x: builder.mul(x, x), x=x)
    found = compare(graph, {"x": x}, devices=["npu:float16"]).to_dict()
    device = found["devices"]["npu:float16"]
    device["worst_place"]["output"] = device["worst_set"] = HOSTILE
    script = """const box = (selector) => all(selector)[0].getBoundingClientRect();
        const frame = box(".picture .grid");
        const place = ({x, y, width, height}) => [
            (y + height / 2 - frame.y) / frame.height, (x + width / 2 - frame.x) / frame.width];
        return [place(box(".cells .bad")), place(box(".picture circle")), texts(".picture p")[0],
            texts(".picture .levels text"), all("img, .cells .accumulated").length]"""
    cell, ring, caption, rows, others = browse(render_comparison({"m": found}), script)
    assert cell == pytest.approx([6.5 / 8, 7.5 / 10], abs=0.01)
    assert ring == pytest.approx(cell, abs=0.01)
    assert f"{HOSTILE}[1, 2, 7]: inf where 160000 is expected" in caption and others == 0
    assert rows == [f"[{i}, {j}]" for i in range(2) for j in range(4)]


@pytest.mark.parametrize(("others", "labels"), [([], []), (["cpu"], ["clip"])])
def test_a_device_that_refuses_has_a_cause_and_no_plot(browse, tmp_path, others, labels):
    limits = ml.create_context().op_support_limits()
    del limits["relu"]
    profile = tmp_path / "l.json"
    profile.write_text(json.dumps({"limits": limits, "unsupported": "refuse"}))
    _, graph = build("cpu", lambda b, x: b.relu(x, label="clip"), x=np.float32([1]))
    found = compare(graph, devices=[f"npu:{profile}", *others]).to_dict()
    script = """return [texts("li")[0], all("figure").length, column(1)]"""
    cause, plots, shown = browse(render_comparison({"m": found}), script)
    assert cause.startswith("Refusal at relu [clip]") and "error" not in cause
    assert (plots, shown) == (2 * len(others), labels)


def test_the_conformance_page(browse, tmp_path):
    one, next_up = tensor([1]), tensor([1 + 2**-23])
    write_table(
        tmp_path / "a <b>.json",
        case(one, one, "relu", tolerance=("ULP", 1)),
        case(one, next_up, "relu", tolerance=("ULP", 4)),
        case(one, next_up, "abs", name=HOSTILE),
        case(one, one),
    )
    (tmp_path / "broken.json").write_text("{")
    page = tmp_path / "page.html"
    with pytest.raises(SystemExit, match="2"):
        main(["test", str(tmp_path), "--html", str(page)])
    script = """return [all("img, [src], [href], [onerror]").length,
        ...["#matrix td", "#usage td", "#fail td", ".card .dim"].map(texts)]"""
    injected, matrix, usage, failure, ran = browse(page.read_bytes(), script)
    assert injected == 0
    assert matrix == ["a <b>.json", "3/4", "broken.json", "bad file"]
    assert usage == [
        "abs",
        "over 1 of 0 ULP",
        "relu",
        "25% 1 of 4 ULP",
        "identity",
        "0% 0 of 0 ULP",
    ]
    assert failure[:3] == ["a <b>.json", HOSTILE, "cpu"]
    assert "distance 1 ULP" in failure[3]
    assert "numpy" in ran[0]


def test_a_run_without_cases_still_gives_a_page(tmp_path):
    with pytest.raises(SystemExit, match="2"):
        main(["test", str(tmp_path), "--html", str(tmp_path / "page.html")])
    assert "0 of 0 passed" in (tmp_path / "page.html").read_text(encoding="utf-8")
