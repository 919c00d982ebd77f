"""Engines that compute float32 in bfloat16: rounding is no fault, and a fault is no rounding."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import webnn_py
from tests.helpers import narrow_engine
from webnn_py.devices import open_device
from webnn_py.generation.fuzzing.search import Search
from webnn_py.probing import calibrated
from webnn_py.reports.advice import next_steps

NARROW = ("everything", "products")
SAYING = "computes float32 in bfloat16"


def engine(narrow, gain=1):
    return f"engine:{Path(narrow_engine.__file__)},narrow={narrow},gain={gain}"


@cache
def probed(name):
    return calibrated(open_device(name))


@pytest.fixture
def probed_once(monkeypatch):
    monkeypatch.setattr("webnn_py.comparison.comparing.open_device", probed)


@cache
def layers():
    b, random = webnn_py.MLGraphBuilder(webnn_py.ml.create_context()), np.random.default_rng(0)

    def weights(*shape):
        return b.constant(np.float32(random.standard_normal(shape) / 16))

    x = b.matmul(b.input("x", [8, 256], "float32"), weights(256, 256), label="first")
    x = b.gemm(b.add(x, weights(256)), weights(256, 16), c=weights(16))
    return b.build({"y": b.add(x, weights(16))})


def judged(device, **options):
    report = webnn_py.compare(layers(), devices=[device], strict=True, **options).to_dict()
    return report, report["devices"][device]


@pytest.mark.parametrize(
    ("narrow", "others"), [("everything", {"add", "sub"}), ("products", set())]
)
def test_rounding_is_blamed_as_rounding(probed_once, narrow, others):
    report, found = judged(engine(narrow), max_error=1e-4)
    assert set(found["float32_narrowed"]["bfloat16"]) == {"matmul", "gemm", "conv2d"} | others
    assert {cause["cause"] for cause in found["causes"]} <= {"rounding", "drift"}
    assert not found["notes"]
    assert [*next_steps(report, found)][-1].startswith("this is the device's rounding")


@pytest.mark.parametrize("narrow", NARROW)
def test_a_product_that_is_three_percent_off_is_wrong(probed_once, narrow):
    report, found = judged(engine(narrow, 1.03))
    assert [(c["label"], c["cause"]) for c in found["causes"]] == [("first", "tolerance")]
    assert [*next_steps(report, found)][-1].startswith("report this fault")


def test_a_bias_may_be_rounded_like_the_factors():
    assert judged(engine("products") + ",bias=narrow")[1]["verdict"] == "pass"


@pytest.mark.parametrize(("gain", "is_wrong"), [(1, False), (1.03, True)])
def test_a_product_may_be_rounded_before_its_bias(gain, is_wrong):
    found = judged(engine("products") + f",product={gain}", max_error=1)[1]
    assert (found["verdict"] == "fail") == is_wrong


@pytest.mark.parametrize("gain", [1, 1.03])
def test_float16_may_be_computed_in_bfloat16_too(gain):
    b = webnn_py.MLGraphBuilder(webnn_py.ml.create_context())
    x, y = (b.input(name, shape, "float16") for name, shape in (("x", [64, 1]), ("y", [1, 64])))
    graph, device = b.build({"z": b.matmul(x, y)}), engine("products", gain) + ",half=yes"
    report = webnn_py.compare(graph, devices=[device], strict=True, max_error=1).to_dict()
    assert report["devices"][device]["verdict"] == ("pass" if gain == 1 else "fail")


def test_a_profile_adds_a_bias_to_a_wide_sum_as_it_is(tmp_path):
    arithmetic = {"float32": {"gemm": {"operands": "bfloat16"}}}
    (path := tmp_path / "narrow.json").write_text(json.dumps({"arithmetic": arithmetic}))
    context = webnn_py.ml.create_context(device_type=f"npu:{path}")
    b, near_one = webnn_py.MLGraphBuilder(context), np.float32([[1 + 2**-10]])
    x = b.input("x", [1, 1], "float32")
    graph = b.build({"y": b.gemm(x, x, c=b.constant(near_one))})
    assert context.compute(graph, {"x": near_one})["y"] == 2 + 2**-10


def test_narrow_values_between_wide_nodes_are_no_wrong_fusion():
    b = webnn_py.MLGraphBuilder(webnn_py.ml.create_context())
    x = b.input("x", [64, 64], "float32")
    graph, device = b.build({"y": b.add(b.add(x, x), x)}), engine("between")
    found = webnn_py.compare(graph, devices=[device], max_error=1e-4).to_dict()["devices"][device]
    assert [cause["cause"] for cause in found["causes"]] == ["drift"]


@pytest.mark.parametrize(
    ("results", "tolerance"), [("bfloat16", 2), ("float32", 512)], ids=["narrow", "wide"]
)
def test_a_profile_is_held_to_the_type_of_its_results(results, tolerance, tmp_path):
    rounding = {"matrices": {"operands": "bfloat16", "results": results}}
    (path := tmp_path / "narrow.json").write_text(json.dumps({"arithmetic": {"float32": rounding}}))
    _, found = judged(f"npu:{path}")
    assert found["verdict"] == "pass"
    assert found["nodes"][0]["tolerance"] == {"metric": "ULP", "value": tolerance}


def test_a_table_says_it_once_and_test_still_fails(cli, tmp_path):
    def case(size):
        def tensor(data, *shape):
            return {"data": data, "descriptor": {"shape": shape, "dataType": "float32"}}

        call = {"name": "matmul", "arguments": [{"a": "a"}, {"b": "b"}], "outputs": "y"}
        graph = {
            "inputs": {"a": tensor([1.001] * size, 1, size), "b": tensor([1] * size, size, 1)},
            "operators": [call],
            "expectedOutputs": {"y": tensor([1.001 * size], 1, 1)},
        }
        return {"name": f"{size} terms", "graph": graph}

    (table := tmp_path / "table.json").write_text(json.dumps({"tests": [case(2), case(3)]}))
    flags, page = (table, "--device", engine("products")), tmp_path / "page.html"
    status, text, _ = cli("compare", *flags, "--html", page)
    assert (status, text.count(SAYING), page.read_text("utf-8").count(SAYING)) == (0, 1, 1)
    assert cli("test", *flags)[0] == 1


@pytest.mark.parametrize("narrow", NARROW)
@pytest.mark.parametrize("gain", [1, 1.03])
def test_the_fuzzer_finds_only_what_rounding_does_not_explain(narrow, gain):
    device = probed(engine(narrow, gain))
    search = Search(device, 1, ["matmul"], None, lambda: False)
    found = [one for _ in range(8) for one in search.advance()]
    assert search.cases and {one.cause.failure.kind for one in found} == (
        {"wrong"} if gain != 1 else set()
    )


def test_the_fuzzer_says_it_once(cli, tmp_path):
    _, text, _ = cli("fuzz", "add", "--device", engine("products"), "--seconds", 1, "-o", tmp_path)
    assert text.count(SAYING) == 1
