"""The examples in the README and the docs run, and their links lead somewhere."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.helpers import operator_table
from tests.test_layers import LAYERS
from webnn_py import ml
from webnn_py.graph.names import snake_case
from webnn_py.operators import OPERATORS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
MODEL = """<ir_version: 10, opset_import: ["": 21]>
g (float[batch_size, 2] x) => (float[batch_size, 2] y) { y = Relu(x) }"""

pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [code for kind, code in found if kind == language]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pages
def test_links(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pages
def test_examples(page, cli):
    namespace = {}
    for example in blocks(page, "python"):
        exec(compile(example, page.name, "exec"), namespace)
    shutil.copytree(ROOT / "wpt_cases", "wpt_cases", copy_function=shutil.copyfile)
    onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")
    np.save("x.npy", np.ones((1, 2), np.float32))
    np.savez("inputs.npz", x=np.load("x.npy"))
    Path("chromium.json").write_text(json.dumps(ml.create_context().op_support_limits()))
    Path("square.mjs").write_text("".join(blocks(page, "js")[:1]))
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("webnn-py") and "~/wpt" not in line:
            _, command, *arguments = shlex.split(line, comments=True)
            status, _, errors = cli(command, *arguments)
            assert status == 0 or (status, command) == (1, "compare"), errors


@pytest.mark.parametrize(
    ("page", "place", "arguments"),
    [
        ("formats.md", 0, ["test", "example.json"]),
        (
            "formats.md",
            1,
            ["test", ROOT / "wpt_cases", "-k", "relu", "--expectations=example.json"],
        ),
        (
            "devices.md",
            0,
            ["test", ROOT / "wpt_cases", "-k", "logical", "--device=npu:example.json"],
        ),
        ("formats.md", 2, ["test", "example.json", "--operator", "Trilu"]),
    ],
)
def test_json_examples(page, place, arguments, cli):
    Path("example.json").write_text(blocks(ROOT / "docs" / page, "json")[place])
    assert cli(*arguments)[0] == 0


def test_the_operator_table_is_right_about_what_it_lists():
    written = operator_table.PAGE.read_text(encoding="utf-8")
    listed = [op for name, op in OPERATORS.items() if f"| `{snake_case(name)}(" in written]
    assert listed
    assert written == operator_table.page(listed), "run `python -m tests.helpers.operator_table`"


def test_the_architecture_shows_the_layers_that_are_enforced():
    written = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    section = written.partition("## Layers")[2].partition("\n## ")[0]
    rows = [re.findall(r"`(\w+)`", cell) for cell in re.findall(r"^\| (`.*?) \|", section, re.M)]
    assert [*reversed(rows), ["__init__", "__main__"]] == LAYERS
