"""The judges' glue, against the tables of the plain-Python oracle."""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from tests import judges, oracle, records
from tests.conformance.test_own_tables import read_cases
from tests.helpers.graphs import ulps
from tests.oracle.graphs import read_tensor
from tests.oracle.scalars import mp, parse
from tests.records.judging import judge, output_type


@cache
def single_operator_cases():
    cases = defaultdict(list)
    for case in read_cases(oracle.FOLDER):
        step, *others = case["graph"]["operators"]
        if not others:
            cases[step["name"]].append(case)
    return cases


def array(entry):
    x = read_tensor(entry)
    return np.array(x.data, x.data_type).reshape(x.shape)


def values_of(graph):
    def resolve(key, value):
        if isinstance(value, list):
            return [resolve(key, item) for item in value]
        if key in ("minValue", "maxValue", "value"):
            return parse(value)
        return array(graph["inputs"][value]) if value in graph["inputs"] else value

    given = {key: x for item in graph["operators"][0]["arguments"] for key, x in item.items()}
    options = given.pop("options", {})
    if "type" in given:  # The tables keep the older name of cast's argument.
        given["dataType"] = given.pop("type")
    return {key: resolve(key, value) for key, value in (given | options).items()}


def agrees(judged, expected, tolerance):
    if judged.shape != expected.shape:
        return False
    if expected.dtype.kind != "f":
        return judged.dtype == expected.dtype and judged.tolist() == expected.tolist()
    close = ulps(expected, judged) <= (
        tolerance["value"] if tolerance["metricType"] == "ULP" else 0
    )
    return judged.dtype == np.float64 and close.all()


@pytest.mark.parametrize("operator", sorted(single_operator_cases()))
def test_judges_agree_with_the_tables(operator):
    wrong = []
    for case in single_operator_cases()[operator]:
        values = values_of(case["graph"])
        tables = list(map(array, case["graph"]["expectedOutputs"].values()))
        assert output_type(operator, values) == tables[0].dtype
        pairs = zip(judge(operator, values), tables, strict=True)
        if not all(agrees(judged, table, case["tolerance"]) for judged, table in pairs):
            wrong.append(case["name"])
    assert wrong == []


@pytest.mark.parametrize(
    ("operator", "exact"),
    [
        ("gelu", lambda x: x * mp.ncdf(x)),
        ("sigmoid", mp.sigmoid),
        ("softplus", lambda x: mp.log1p(mp.exp(x))),
        ("elu", lambda x: x if x > 0 else mp.expm1(x)),
        ("tanh", mp.tanh),
        ("erf", mp.erf),
        ("sin", mp.sin),
        ("tan", mp.tan),
    ],
)
def test_tails_are_accurate(operator, exact):
    sizes = np.float32([1e-45, 1e-20, 1e-8, 0.3, 5, 14, 21, 37, 104, 3e38])
    x = np.concatenate([sizes, -sizes])
    expected = [float(exact(mp.mpf(value))) for value in x.tolist()]
    np.testing.assert_allclose(judge(operator, {"input": x})[0], expected, rtol=1e-12)


def test_an_infinite_cell_state_has_no_judge():
    one, gates = np.ones((1, 1), np.float32), np.ones((4, 1), np.float32)
    values = {"input": one, "weight": gates, "recurrentWeight": gates, "hiddenState": one}
    assert judge("lstmCell", values | {"hiddenSize": 1, "cellState": one * np.inf}) is None


@pytest.mark.parametrize("package", [judges, records])
def test_judges_and_records_use_none_of_our_code(package):
    for path in Path(package.__file__).parent.glob("*.py"):
        text = path.read_text(encoding="utf-8")
        assert not re.search(r"(import|from) (webnn_py|tests(?!\.judges)|\.\.)", text), path
