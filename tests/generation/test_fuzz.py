"""`fuzz` finds planted faults, shrinks them, and raises no alarm on sound devices."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.generation.test_generate import HALF_ACCUMULATOR, assert_all_pass, cases
from tests.helpers.tables import outcomes
from webnn_py.devices import open_device
from webnn_py.errors import OperationError, RefusalError
from webnn_py.generation.fuzzing.findings import finding_of
from webnn_py.generation.fuzzing.folder import Folder
from webnn_py.generation.fuzzing.search import Search
from webnn_py.operators import OPERATORS


def changed(name, when=lambda node, graph: True, to=None, **options):
    def mend(node, graph):
        if node.op.name != name or not when(node, graph):
            return node
        return replace(node, op=OPERATORS[to](**options) if to else replace(node.op, **options))

    return lambda graph: replace(graph, nodes=tuple(mend(node, graph) for node in graph.nodes))


def raising(name, error, when):
    def fault(graph):
        if any(node.op.name == name and when(node) for node in graph.nodes):
            raise error("planted")
        return graph

    return fault


def reads(name):
    return lambda node, graph: any(
        other.op.name == name and node.inputs[0] in other.outputs for other in graph.nodes
    )


def has_constant(node, graph):
    return node.inputs[1].data is not None


def is_long(node, graph):
    return node.input.shape[-1:] >= (16,)


# By the operator that has it.
FAULTS = {
    "cumulativeSum": changed("cumulativeSum", lambda n, _: n.op.reversed, exclusive=False),
    "gemm": changed("gemm", lambda n, _: n.op.b_transpose, alpha=1.0),
    "triangular": changed("triangular", lambda n, _: n.op.diagonal < 0, diagonal=0),
    "greaterOrEqual": changed("greaterOrEqual", to="greater"),
    "roundEven": changed("roundEven", lambda n, _: n.input.data_type == "float16", to="floor"),
    "sub": changed("sub", has_constant, to="add"),
    "relu": changed("relu", reads("add"), to="abs"),
    "abs": changed("abs", is_long, to="identity"),
    "conv2d": raising("conv2d", RefusalError, lambda n: max(n.op.dilations) > 1),
    "transpose": raising("transpose", OperationError, lambda n: n.input.rank >= 5),
}


@pytest.mark.parametrize("operator", FAULTS)
def test_a_planted_fault_is_found_and_shrunk(whole, operator, tmp_path):
    whole.faults.append(FAULTS[operator])
    search = Search(whole, 1, [operator])
    finding = next(found for _ in range(3000) for found in search.advance())
    sketch = finding.solution.sketch
    assert sketch.steps[-1].operator == operator and len(sketch.steps) == 1 + (operator == "relu")
    assert max(x.size for x in sketch.tensors.values()) <= (16 if operator == "abs" else 4)
    path = Folder(tmp_path).add(finding_of(finding, whole)).path
    assert [outcome.status for outcome in outcomes(path, "cpu")] == ["pass"]
    assert outcomes(path, "whole")[0].status == ("error" if operator == "transpose" else "fail")
    path.with_suffix(".mjs").write_text("edited")
    assert Folder(tmp_path).add(finding_of(finding, whole)).path != path
    assert path.with_suffix(".mjs").read_text() == "edited"


def test_one_cause_makes_few_findings_and_a_seed_repeats_them(whole):
    whole.faults.append(FAULTS["greaterOrEqual"])

    def numbers():
        search = Search(whole, 7, ["greaterOrEqual"])
        return [found.number for _ in range(300) for found in search.advance()]

    assert 1 <= len(found := numbers()) <= 3 and numbers() == found


def test_a_failure_that_does_not_repeat_is_left_out(whole):
    whole.faults.append(raising("relu", OperationError, lambda n: len(whole.compiled) == 1))
    search = Search(whole, 1, ["relu"])
    assert not any(search.advance() for _ in range(20)) and search.unconfirmed == 1


@pytest.mark.parametrize("device", ["cpu", "gpu", "npu"])
def test_our_devices_have_no_fault(device):
    search = Search(open_device(device), 1)
    assert [found for _ in range(600) if (found := search.advance())] == []
    assert search.cases > 500


def test_the_command_writes_a_table_and_a_script(whole, cli):
    whole.faults.append(FAULTS["greaterOrEqual"])
    arguments = "--seconds", 2, "--seed", 3, "-o", "found", "greater_or_equal"
    assert cli("fuzz", "--device", "cpu", *arguments)[0] == 0
    status, out, _ = cli("fuzz", "--device", "whole", *arguments)
    table = min(Path("found").glob("*.json"))
    assert status == 1 and str(table) in out
    assert cli("test", "found", "--device", "whole")[0] == 1
    actual, expected = cli("js", table.with_suffix(".mjs"))[1].splitlines()
    assert actual.split()[1] == expected.split()[1]
    assert cli("fuzz", "--device", "cpu", "-o", "found", "conv")[0] == 2


def test_rich_cases_are_fair_and_have_what_plain_ones_lack(cli):
    assert cli("generate", "--rich", "--count", 1, "-o", "t.json")[0] == 0
    graphs = [case["graph"] for case in cases("t.json")]
    Path("rough.json").write_text(json.dumps(HALF_ACCUMULATOR))
    for device in ("cpu", "gpu", "npu:rough.json"):
        assert_all_pass("t.json", device, len(graphs))
    inputs = [list(graph["inputs"].values()) for graph in graphs]
    assert any(len(graph["operators"]) > 2 for graph in graphs)
    assert any(all(x.get("constant") for x in given) for given in inputs)
    assert any(np.prod(x["descriptor"]["shape"]) > 1024 for given in inputs for x in given)
    assert "Infinity" in json.dumps(inputs)
