"""Cases with "mustRefuse", and the forbidden calls that the fuzzer draws."""

import json
from dataclasses import dataclass
from pathlib import Path
from random import Random

import pytest

from webnn_py.api.context import MLContext
from webnn_py.conformance import parse_table
from webnn_py.conformance.running import run_case
from webnn_py.devices import open_device
from webnn_py.devices.device import Device
from webnn_py.errors import DataError, OperationError, RefusalError
from webnn_py.generation.fuzzing.folder import Folder
from webnn_py.generation.fuzzing.forbidden import ForbiddenSearch, draw_forbidden
from webnn_py.generation.fuzzing.scope import SearchScope
from webnn_py.operators.limits import Limits


@dataclass(frozen=True, eq=False)
class Builder(Device):
    answer: Exception | None = None

    def compile(self, graph):
        if self.answer:
            raise self.answer


def add_of(second_type, **entry):
    inputs = {
        name: {"data": 0, "descriptor": {"shape": [2], "dataType": data_type}}
        for name, data_type in (("a", "float32"), ("b", second_type))
    }
    call = {"name": "add", "arguments": [{"a": "a"}, {"b": "b"}], "outputs": "y"}
    return {"tests": [{"name": "add", "graph": {"inputs": inputs, "operators": [call]}, **entry}]}


def outcome_on(device, table):
    return run_case(parse_table(table, Path("t.json")).cases[0], MLContext(device))


@pytest.mark.parametrize(
    ("answer", "has_builder", "status"),
    [
        (None, True, "fail"),
        (RefusalError("no"), True, "pass"),
        (OperationError("it crashed"), True, "error"),
        (None, False, "skip"),
    ],
)
def test_only_a_refusal_passes(answer, has_builder, status):
    device = Builder("mock", "a mock", answer, has_builder=has_builder)
    outcome = outcome_on(device, add_of("float16", mustRefuse=True))
    assert outcome.status == status
    assert ("must be that of a" in outcome.message) == (status == "fail")


def test_our_own_builder_passes_and_an_allowed_call_is_the_tables_fault(cli):
    Path("t.json").write_text(json.dumps(add_of("float16", mustRefuse=True)))
    assert cli("test", "t.json")[0] == 0
    outcome = outcome_on(open_device("cpu"), add_of("float32", mustRefuse=True))
    assert outcome.status == "error" and "allows its call" in outcome.message


@pytest.mark.parametrize("entry", [{}, {"mustRefuse": False}])
def test_other_cases_still_need_expected_outputs(entry):
    with pytest.raises(DataError, match="expectedOutputs"):
        parse_table(add_of("float32", **entry), Path("t.json"))


def drawn(operators, count):
    calls = (
        draw_forbidden(Random(seed), operator, "float32", Limits())
        for operator in operators
        for seed in range(count)
    )
    return list(filter(None, calls))


def test_each_kind_of_mistake_is_drawn():
    causes = {call.cause for call in drawn(["add", "sqrt", "matmul", "softmax"], 20)}
    assert causes >= {
        "operands of different types",
        "a type that the operator does not take",
        "a rank that the operator does not take",
        "a size that overflows",
    }
    assert len(causes) <= 8  # The numbers in a rule make no other cause.


def test_the_real_browser_refuses_them_too(browser):
    calls = drawn(["add", "concat", "conv2d", "expand", "lstm", "pad", "reduceSum", "split"], 12)
    device = open_device("browser")
    assert len(calls) > 80 and not [call.rule for call in calls if call.failure_on(device)]


LAX_ENGINE = """
import os
import numpy as np

def build(graph, constants, mended=""):
    (node, *others), operands = graph["nodes"], graph["inputs"] + graph["constants"]
    if any(size > 2**15 for x in operands for size in x["shape"]):
        os._exit(3)
    np.broadcast_shapes(*(x["shape"] for x in operands))
    is_mixed = len({x["dataType"] for x in operands}) > 1
    if others or node["operator"] != "add" or (mended and is_mixed):
        raise TypeError("no")

    def run(inputs):
        arrays = constants | {x["id"]: inputs[x["name"]] for x in graph["inputs"]}
        return {graph["outputs"][0]["name"]: np.add(*map(arrays.get, node["operands"].values()))}

    return run
"""


def test_the_fuzzer_reports_each_once_and_test_replays_them(cli):
    Path("lax.py").write_text(LAX_ENGINE)
    device, folder = open_device("engine:lax.py"), Folder(Path("f"))
    search = ForbiddenSearch(device, 1, SearchScope([device.limits], ["add"]))
    found = [folder.add(finding) for _ in range(150) for finding in search.advance()]
    assert sorted(finding.title for finding in found) == [
        "accepted: operands of different types, as in add",
        "crashed: a size that overflows, as in add",
    ]
    out = cli("fuzz", "add", "--device", "engine:lax.py", "-o", "f", "--seconds=1")[1]
    assert "2 known" in out and "accepted" not in out and "overflows" not in out
    (accepted,) = Path("f").glob("*accepted*.json")
    assert cli("test", accepted, "--device", "engine:lax.py")[0] == 1
    assert cli("test", accepted, "--device", "engine:lax.py,mended=yes")[0] == 0
    status, _, errors = cli("js", accepted.with_suffix(".mjs"))
    assert status == 1 and "TypeError" in errors
