"""Targets that compute float32 in bfloat16, or narrowly in only some operators."""

import json

import numpy as np
import pytest

from tests.adaptation.test_float16 import SETS, UNSEEN, WEIGHTS, adapted, error, kinds, number
from webnn_py import NotSupportedError
from webnn_py.adaptation import adapting

HALF, BRAIN = ({"operands": name, "results": name} for name in ("float16", "bfloat16"))
LOWEST = float(np.finfo(np.float32).min)
ENGINE = """
import ml_dtypes, numpy as np
OPERATORS = {"matmul": np.matmul, "mul": np.multiply, "add": np.add}

def limits(held):
    row = {"dataTypes": ["float32"]}
    return {name: {"*": row} for name in OPERATORS} | {"input": row, "constant": row}

def build(graph, constants, held):
    def rounded(x):
        return np.asarray(x).astype(held).astype(np.float32)

    def run(inputs):
        values = constants | {x["id"]: inputs[x["name"]] for x in graph["inputs"]}
        for node in graph["nodes"]:
            operands = [rounded(values[name]) for name in node["operands"].values()]
            values[node["outputs"][0]] = rounded(OPERATORS[node["operator"]](*operands))
        return {y["name"]: values[y["id"]] for y in graph["outputs"]}

    return np.errstate(all="ignore")(run)
"""


@pytest.fixture
def npu(tmp_path):
    def with_float32(table):
        (path := tmp_path / "p.json").write_text(json.dumps({"arithmetic": {"float32": table}}))
        return f"npu:{path}"

    return with_float32


@pytest.fixture
def engine(tmp_path):
    (tmp_path / "narrow.py").write_text(ENGINE)
    return f"engine:{tmp_path / 'narrow.py'},held="


def products(gain):
    def make(b, x):
        for weights in (WEIGHTS[0] * gain, WEIGHTS[1] * gain, WEIGHTS[2] / gain**2):
            x = b.matmul(x, b.constant(weights))
        return x

    return make


def error_of_products(context, graph):
    (y,) = context.compute(graph, UNSEEN).values()
    return error(y, np.linalg.multi_dot([UNSEEN["x"].astype(np.float64), *WEIGHTS]))


@pytest.mark.parametrize("table", [{"*": BRAIN}, {"matmul": {"operands": "bfloat16"}}])
def test_bfloat16_needs_no_scales(npu, table):
    context, graph, report = adapted(products(1000), npu(table))
    assert not report["changes"] and report["float32_nodes"] == 0
    assert error_of_products(context, graph) < 0.02


@pytest.mark.parametrize(
    "table",
    [
        {"matmul": HALF},
        {"*": {"operands": "float16"}},
        {"*": HALF | {"overflow": "saturate"}},
        {"*": HALF | {"rounding": "towardZero"}},
        {"*": HALF | {"flushSubnormals": True}},
        {"*": HALF, "fuses": "elementWise"},
        {"*": {"accumulator": "float16"}},
    ],
)
def test_float16_of_any_kind_gets_scales(npu, table):
    context, graph, report = adapted(products(1000), npu(table))
    assert kinds(report) == {"scale"}
    assert error_of_products(context, graph) < 0.005


def test_a_result_that_is_held_in_float32_needs_no_scale(npu):
    def make(b, x):
        return b.matmul(b.mul(x, number(b, 500)), b.constant(WEIGHTS[0] * 1000))

    assert not adapted(make, npu({"matmul": {"operands": "float16"}}))[2]["changes"]
    assert kinds(adapted(make, npu({"matmul": HALF}))[2]) == {"scale"}


def test_an_epsilon_survives_a_target_that_flushes_float32_as_float16(npu):
    def make(b, x):
        return b.div(x, b.add(b.reduce_l2(x, axes=[1], keep_dimensions=True), number(b, 1e-12)))

    sets = [*SETS, {"x": np.zeros((4, 16), np.float32)}][::-1]
    report = adapted(make, npu({"*": HALF | {"flushSubnormals": True}}), sets)[2]
    assert "an epsilon became 6.1e-5" in [change["change"] for change in report["changes"]]


def attention(b, x, hidden):
    scores = b.matmul(x, b.constant(WEIGHTS[0]))
    return b.softmax(b.add(scores, b.mul(hidden, number(b, LOWEST))), 1)


def test_a_mask_is_kept_finite_only_where_it_meets_bfloat16(npu):
    hidden = np.float32(np.arange(16) > 9)
    sets = [one | {"hidden": hidden} for one in SETS]
    context, graph, report = adapted(attention, npu({"*": BRAIN}), sets)
    assert kinds(report) == {"constant"} and "float16" not in json.dumps(report).split()
    (y,) = context.compute(graph, UNSEEN | {"hidden": hidden}).values()
    expected = np.exp(UNSEEN["x"] @ WEIGHTS[0]) * (1 - hidden)
    assert error(y, expected / expected.sum(1, keepdims=True)) < 0.02
    (y,) = context.compute(graph, UNSEEN | {"hidden": np.ones(16, np.float32)}).values()
    assert np.allclose(y, 1 / 16)
    for table in ({"matmul": BRAIN}, {"*": BRAIN | {"overflow": "saturate"}}):
        assert not adapted(attention, npu(table), sets)[2]["changes"]


def test_a_norm_is_joined_if_that_saves_enough_digits(npu):
    def make(b, x):
        centred = b.sub(x, b.reduce_mean(x, axes=[1], keep_dimensions=True))
        variance = b.reduce_mean(b.pow(centred, number(b, 2)), axes=[1], keep_dimensions=True)
        return b.div(centred, b.sqrt(b.add(variance, number(b, 1e-5))))

    device = npu({"*": BRAIN})
    assert not adapted(make, device)[2]["changes"]
    report = adapted(make, device, max_error=0.003)[2]
    assert kinds(report) == {"operator"} and report["error"] < 0.003 < report["error_before"]


@pytest.mark.parametrize(
    ("rule", "words"),
    [(BRAIN, "round to bfloat16"), ({"accumulator": "bfloat16"}, "sum in bfloat16")],
)
def test_lost_digits_are_reported_with_no_search_for_causes(npu, monkeypatch, rule, words):
    monkeypatch.delattr(adapting, "Assessment")
    device = npu({"*": rule})
    with pytest.raises(NotSupportedError, match=rf"(?s){words} \(3\).*--max-error.*--float16"):
        adapted(products(1), device, max_error=0.004)
    # The casts at its edges still round to bfloat16.
    report = adapted(products(1), device, max_error=0.004, float16=True)[2]
    assert kinds(report) == {"float16"}


def test_float16_is_not_advised_where_it_is_bfloat16_too(tmp_path):
    tables = {key: {"*": BRAIN} for key in ("float32", "float16")}
    (path := tmp_path / "p.json").write_text(json.dumps({"arithmetic": tables}))
    with pytest.raises(NotSupportedError, match=r"(?s)bfloat16.*of your task$"):
        adapted(products(1), f"npu:{path}", max_error=0.002)


def test_a_real_engine_in_float16_gets_scales(engine):
    context, graph, report = adapted(products(1000), engine + "float16")
    assert kinds(report) == {"scale"} and report["float32_nodes"] == 0
    assert error_of_products(context, graph) < 0.005


def test_a_real_engines_rounding_is_no_fault(engine):
    with pytest.raises(NotSupportedError, match=r"(?s)round to bfloat16 \(3\).*of your task$"):
        adapted(products(1), engine + "bfloat16", max_error=0.002)


def test_padding_is_kept_finite_on_its_way_to_bfloat16(npu):
    def make(b, x):
        padded = b.pad(x, [0, 0], [0, 1], value=LOWEST)
        return b.mul(padded, b.constant(np.float32(np.arange(17) < 16)))

    context, graph, _ = adapted(make, npu({"mul": BRAIN}))
    (y,) = context.compute(graph, UNSEEN).values()
    assert error(y, np.pad(UNSEEN["x"], [(0, 0), (0, 1)])) < 0.01
