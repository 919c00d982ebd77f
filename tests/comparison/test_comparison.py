"""Comparison names the node that goes wrong, and stays quiet otherwise."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from tests.devices.test_profiles import quantized
from tests.helpers.graphs import build, run
from tests.helpers.tables import case, tensor, write_table
from tests.runtime.test_plan import chain
from webnn_py import compare, ml
from webnn_py.cli import main
from webnn_py.conformance.building import build_case
from webnn_py.conformance.suite import read_table
from webnn_py.devices import open_device

RANDOM = np.random.default_rng(1)


def report(make, devices=("cpu", "gpu", "npu", "npu:float16"), within=None, **arrays):
    _, graph = build("cpu", make, **arrays)
    return compare(graph, arrays, devices=devices, suggest_within=within, strict=True).to_dict()


def named(found):
    firsts = {name: device["first_divergence"] for name, device in found["devices"].items()}
    return {name: (first["label"], first["cause"]) for name, first in firsts.items() if first}


def rms_norm(builder, x):
    mean = builder.reduce_mean(builder.mul(x, x, label="square"), axes=[1], keep_dimensions=True)
    root = builder.sqrt(builder.linear(mean, beta=1e-6, label="epsilon"), label="root")
    return builder.div(x, root, label="scale")


def activations(outlier=None):
    x = np.random.default_rng(0).standard_normal((4, 64), np.float32)
    x[1, 7] = outlier or x[1, 7]
    return x


def test_an_overflow_that_a_later_node_hides_is_named():
    found = report(rms_norm, x=activations(400))
    assert named(found) == {"npu:float16": ("square", "overflow")}
    device = found["devices"]["npu:float16"]
    assert device["outputs"]["y"]["infinities"] == device["outputs"]["y"]["nans"] == 0
    assert device["outputs"]["y"]["relative"] == 1
    assert device["nodes"][0]["isolated"]["infinities"] == 1
    assert device["nodes"][3]["accumulated"]["infinities"] == 1
    assert device["nodes"][3]["isolated"]["infinities"] == 0
    json.dumps(found, allow_nan=False)


def test_without_the_outlier_nothing_is_named():
    assert named(report(rms_norm, x=activations())) == {}


def test_the_suggested_profile_repairs_it(tmp_path):
    x = activations(400)
    profile = report(rms_norm, within=0.01, x=x)["devices"]["npu:float16"]["suggestion"]["profile"]
    assert profile == {"extends": "npu:float16", "keepFloat32": ["square", 1]}
    (tmp_path / "p.json").write_text(json.dumps(profile))
    exact = x / np.sqrt((x.astype(float) ** 2).mean(1, keepdims=True) + 1e-6)
    np.testing.assert_allclose(run(f"npu:{tmp_path}/p.json", rms_norm, x=x), exact, atol=0.01)


def test_saturated_and_flushed_values_are_counted(tmp_path):
    arithmetic = {"overflow": "saturate", "flushSubnormals": True}
    (tmp_path / "p.json").write_text(
        json.dumps({"extends": "npu:float16", "arithmetic": arithmetic})
    )
    x = np.float32([400, 1e-3, 2e-3, 1])
    found = report(lambda b, x: b.mul(x, x, label="it"), [f"npu:{tmp_path}/p.json"], x=x)
    (device,) = found["devices"].values()
    assert (device["outputs"]["y"]["saturated"], device["outputs"]["y"]["flushed"]) == (1, 2)
    assert device["first_divergence"]["cause"] == "overflow"


def network(builder, x):
    w = builder.constant(RANDOM.standard_normal((64, 64), np.float32) / 8)
    for index in range(3):
        x = builder.layer_normalization(builder.add(x, builder.gelu(builder.matmul(x, w))))
        x = builder.tanh(x, label="planted") if index == 1 else builder.sub(builder.exp(x), x)
    return builder.softmax(builder.floor(x), 1)


def test_rounding_raises_no_alarm():
    assert named(report(network, x=activations())) == {}


def test_a_sum_that_cancels_is_no_wrong_kernel():
    a = RANDOM.standard_normal((1, 500), np.float32) * 10
    pair = {"a": np.hstack([a, a]), "b": np.vstack([a.T, -a.T])}
    hidden = report(lambda builder, a, b: builder.linear(builder.matmul(a, b), beta=1e3), **pair)
    assert named(hidden) == {}
    shown = report(lambda builder, a, b: builder.matmul(a, b), **pair)
    assert {cause for _, cause in named(shown).values()} <= {"cancellation"}


def test_a_planted_fault_is_traced_to_exactly_its_node(monkeypatch):
    backend = open_device("gpu").engine.backend
    monkeypatch.setattr(backend, "tanh", lambda x: x.tanh() * 1.01)
    found = report(network, x=activations())
    assert named(found) == {"gpu": ("planted", "tolerance")}
    assert [node["label"] for node in found["devices"]["gpu"]["nodes"] if node["cause"]] == [
        "planted"
    ]


def test_a_fault_that_only_loses_a_nan_is_found(monkeypatch):
    monkeypatch.setattr(open_device("gpu").engine.backend, "sqrt", lambda x: x.abs().sqrt())
    found = report(lambda b, x: b.sqrt(x, label="root"), x=np.float32([-1, 4]))
    assert named(found) == {"gpu": ("root", "tolerance")}


def test_an_integer_pattern_is_compared_as_the_npu_runs_it():
    x = np.full((1, 40_001), 255, np.uint8)
    found = report(quantized("matmul", x.T, 1, 2**20, np.int32(0)), ["cpu", "npu"], x=x)
    assert found["devices"]["npu"]["first_divergence"]["operator"] == "quantizeLinear"


def test_no_table_case_shows_a_wrong_kernel():
    """Some overflow or cancel on purpose, so their outputs are rightly far from the exact ones."""
    for path in sorted(Path(__file__).parents[2].glob("wpt_cases/*.json")):
        for entry in read_table(path).cases:
            built = build_case(entry, ml.create_context(extended=True))
            report = compare(built.graph, built.inputs, metric="worst", strict=True).to_dict()
            for name, device in report["devices"].items():
                causes = {cause["cause"] for cause in device["causes"]}
                assert causes <= {"overflow", "underflow", "cancellation", "rounding"}, entry.name
                assert all(c["error_alone"] is not None for c in device["causes"]), entry.name
                types = {x.descriptor.data_type for x in entry.inputs.values()}
                is_narrow = name == "npu:float16" or "float16" in types
                assert is_narrow or entry.extended or not causes or "cast" in entry.operators, (
                    entry.name
                )


@pytest.mark.parametrize(
    ("make", "x", "words"),
    [
        (lambda b, x: b.cast(x, "int8"), np.float32([127.9, 128, np.nan]), "range for int8 (2)"),
        (lambda b, x: b.gather(x, x), np.int32([-3, 3, 2]), "indices out of range (1)"),
        (lambda b, x: b.scatter_elements(x, x, x), np.int32([0, -3, 1]), "repeated indices (1)"),
        (lambda b, x: b.div(x, x), np.int32([0, 1]), "divisors that are zero (1)"),
        (lambda b, x: b.clamp(x, min_value=np.nan), np.float32([1]), "bounds that are NaN (1)"),
        (lambda b, x: b.mul(x, x), np.float16([400]), "infinities in float16"),
        (
            lambda b, x: b.max_pool2d(x, padding=[1, 0, 0, 0]),
            np.ones((1, 1, 1, 1), np.float32),
            "padding alone (1)",
        ),
    ],
)
def test_open_behaviour_is_warned_of(make, x, words):
    (warning,) = report(make, ["cpu"], x=x)["warnings"]
    assert words in warning["message"]


def test_inputs_are_checked_and_absent_ones_are_seeded():
    _, graph = build("cpu", rms_norm, x=activations())
    first, second = (compare(graph, devices=["npu:float16"]).to_dict() for _ in range(2))
    assert first == second and first["random_inputs"] == ["x"]
    with pytest.raises(TypeError, match=r"'x' must have shape \[4, 64\]"):
        compare(graph, {"x": np.ones(3, np.float32)})
    with pytest.raises(TypeError, match="'x' is missing, there is no input 'z'"):
        compare(graph, {"z": activations()})


def test_memory_follows_the_live_tensors():
    x = RANDOM.random(100_000, np.float32)
    _, graph = build("cpu", chain(100), x=x)
    tracemalloc.start()
    compare(graph, {"x": x}, ["cpu", "npu:float16"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * x.nbytes


def test_the_command_compares_each_case(tmp_path, capsys):
    fine = case(tensor([1]), tensor([2.7182817]), "exp", name="fine")
    large = case(tensor([20]), tensor([4.85e8]), "exp", name="[red]large\x1b")
    table, out = write_table(tmp_path / "t.json", fine, large), tmp_path / "out.json"
    with pytest.raises(SystemExit) as stop:
        main(["compare", str(table), "--suggest", "--json", str(out)])
    printed = capsys.readouterr().out
    assert stop.value.code == 1
    assert "DIVERGES [red]large\\x1b: npu:float16 at exp [y]" in printed
    assert '{"extends": "npu:float16", "keepFloat32": ["y"]}' in printed
    assert [bool(named(entry)) for entry in json.loads(out.read_bytes())["cases"]] == [False, True]
