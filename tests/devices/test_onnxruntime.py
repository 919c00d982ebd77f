"""ONNX Runtime as a device."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.graphs import apply, build, run
from tests.helpers.tables import outcomes
from tests.judges.libraries import onnxruntime
from webnn_py import NotSupportedError, ml

X = np.float32([[-1, 2], [3, -4]])


def statuses(folder):
    paths = sorted(folder.glob("*.json"))
    return Counter(outcome.status for path in paths for outcome in outcomes(path, "onnxruntime"))


def test_wpt_tables(shared):
    found = statuses(shared / "wpt/conformance")
    assert found["pass"] >= 1800 and not found["error"]


def test_our_own_tables():
    found = statuses(Path(__file__).parents[2] / "wpt_cases")
    assert found["pass"] >= 1000 and not found["error"]


def test_a_provider_is_named_in_any_case_and_a_missing_one_lists_those_present():
    context = ml.create_context(device_type="onnxruntime:cPu")
    assert f"{onnxruntime.__version__} with CPUExecutionProvider" in context.device
    with pytest.raises(NotSupportedError, match=r"no provider 'Abacus'; those present are .*CPU"):
        ml.create_context(device_type="onnxruntime:Abacus")


def test_nodes_that_go_to_the_cpu_are_reported():
    if "AzureExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs a provider that takes no node")
    context, graph = build("onnxruntime:Azure", lambda b, x: b.relu(x), x=X)
    assert [(place.device, "its CPU" in place.reason) for place in graph.placement] == [
        ("onnxruntime:CPU", True)
    ]
    assert context.compute(graph, {"x": X})["y"].tolist() == [[0, 2], [3, 0]]


def test_indices_clamp():
    assert apply("onnxruntime", "gather", X, np.int32([9, -9])).tolist() == [[3, -4], [-1, 2]]


@pytest.mark.parametrize("data_type", ["int4", "uint4"])
def test_four_bits_in_blocks_that_onnx_needs_reshaped(data_type):
    steps = np.arange(12).reshape(3, 4) % 5

    def make(b, x):
        scale = b.constant(np.float32([[2, 8]]))
        return b.quantize_linear(x, scale, b.constant(2, [1, 2], data_type))

    y = run("onnxruntime", make, x=np.float32(steps * [2, 2, 8, 8]))
    assert y.tolist() == (steps + 2).tolist()
